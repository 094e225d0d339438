//! A model on a server, and one call to it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use loopscope_wire::{Adaptation, Reply, Request};

use crate::client::{Client, Progress};
use crate::error::ModelError;
use crate::providers::Provider;

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct Model {
    pub(crate) provider: Provider,
    name: String,
    /// Whether the name alone leads to this provider.
    is_evident: bool,
    client: Arc<OnceLock<Result<Client, ModelError>>>,
}

/// A model's reply, and how the request had to change to get it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    pub reply: Reply,
    pub adaptations: BTreeSet<Adaptation>,
}

impl Model {
    pub(crate) fn new(provider: Provider, name: &str, is_evident: bool) -> Self {
        Self { provider, name: name.into(), is_evident, client: Arc::default() }
    }

    /// The name without the provider's.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The name under which its calls are recorded and priced.
    pub fn label(&self) -> String {
        if self.is_evident { self.name.clone() } else { self.to_string() }
    }

    /// Fails if no request could succeed, for want of an address or a key.
    pub fn check(&self) -> Result<(), ModelError> {
        self.provider.url("").and(self.provider.check_key())
    }

    /// This model with the key that a program sent, if we have none of our own for it.
    pub(crate) fn or_key(&self, key: &str) -> Self {
        if self.provider.key.is_some() {
            return self.clone();
        }
        let mut provider = self.provider.clone();
        provider.key = Some(key.into());
        Self::new(provider, &self.name, self.is_evident)
    }

    /// Asks the model, and asks again while a failure can pass. Dropping the future cancels it.
    pub async fn complete(
        &self,
        request: &Request,
        on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Completion, ModelError> {
        let client = self.client.get_or_init(|| Client::new(self.provider.clone()));
        let client = client.as_ref().map_err(Clone::clone)?;
        let mut encoded = request.encode(self.provider.api, &self.name);
        let reply = client.complete(&mut encoded, on_progress).await?;
        Ok(Completion { reply, adaptations: encoded.adaptations })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider.name, self.name)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
