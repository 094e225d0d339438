//! A model on a server, and one call to it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use loopscope_trace::{Message, Redaction};
use loopscope_wire::{Adaptation, Reply, Request, ToolSchema, read_tools};

use crate::client::{Client, Progress};
use crate::error::ModelError;
use crate::providers::{Provider, has_known_maker};

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct Model {
    pub provider: Provider,
    name: String,
    /// Whether the name alone leads to this provider.
    is_evident: bool,
    client: Arc<OnceLock<Result<Client, ModelError>>>,
    /// Set where its provider is not to learn the run's secrets.
    redaction: Option<Arc<Redaction>>,
}

/// A model's reply, and how the request had to change to get it.
#[derive(Clone, Debug)]
pub struct Completion {
    pub reply: Reply,
    pub adaptations: BTreeSet<Adaptation>,
}

impl Model {
    pub(crate) fn new(provider: Provider, name: &str, is_evident: bool) -> Self {
        Self { provider, name: name.into(), is_evident, client: Arc::default(), redaction: None }
    }

    /// This model, sent placeholders for secrets. Its replies get the secrets back, so a tool call
    /// that uses one still works.
    pub fn redacted(&self, redaction: Arc<Redaction>) -> Self {
        Self { redaction: Some(redaction), ..self.clone() }
    }

    /// Whether the two names surely lead to the same company or server.
    pub fn shares_provider_with(&self, other: &Self) -> bool {
        // A bare name of no known family only goes to the default server for want of another.
        let is_sure = |model: &Self| !model.is_evident || has_known_maker(&model.name);
        self.provider.name == other.provider.name
            && (self.name == other.name || (is_sure(self) && is_sure(other)))
    }

    /// The name without the provider's.
    pub fn name(&self) -> &str {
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
    pub fn or_key(&self, key: &str) -> Self {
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
        let Some((hidden, redaction)) =
            self.redaction.as_ref().and_then(|it| redacted(request, it))
        else {
            return self.send(request, on_progress).await;
        };
        // A placeholder can be split between two pieces of a stream, so the reply is given whole.
        let mut completion = self.send(&hidden, |_| {}).await?;
        redaction.restore(&mut completion.reply.message);
        Ok(completion)
    }

    async fn send(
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

/// The request without its secrets, and what restores them. `None` if there are none.
fn redacted(request: &Request, known: &Redaction) -> Option<(Request, Redaction)> {
    let (messages, mut redaction) = (request.messages.messages(), known.clone());
    messages.iter().for_each(|message| redaction.learn_message(message));
    for tool in &request.tools {
        redaction.learn_json(&tool.to_openai());
    }
    if redaction.is_empty() {
        return None;
    }
    let mut hidden = Request { messages: Default::default(), ..request.clone() };
    for message in messages {
        let copy = Message::from(redaction.message(message));
        if request.own_messages.contains(&message.hash()) {
            hidden.own_messages.insert(copy.hash());
        }
        hidden.messages.push(copy);
    }
    let mut tools = request.tools.iter().map(ToolSchema::to_openai).collect();
    redaction.json(&mut tools);
    hidden.tools = read_tools(&tools);
    redaction.object(&mut hidden.params);
    Some((hidden, redaction))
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
