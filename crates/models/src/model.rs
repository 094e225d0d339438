//! A model on a server, and one call to it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use loopscope_trace::{Message, Redaction, Usage};
use loopscope_wire::{Adaptation, Reply, Request, ToolSchema, read_tools};
use tracing::{Instrument, debug, debug_span};

use crate::client::{Client, Progress};
use crate::error::ModelError;
use crate::provider::Provider;

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct Model {
    pub provider: Provider,
    name: String,
    naming: Naming,
    client: Arc<OnceLock<Result<Client, ModelError>>>,
    /// Set if its provider must not learn the run's secrets.
    redaction: Option<Arc<Redaction>>,
}

/// How a model's name leads to its provider.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// Only `PROVIDER/NAME` does.
    Qualified,
    /// The bare name begins like the provider's own models.
    KnownMaker,
    /// The bare name is unknown, so it goes to the server in `OPENAI_BASE_URL`.
    DefaultServer,
}

/// A model's reply, and how the request had to change to get it.
#[derive(Clone, Debug)]
pub struct Completion {
    pub reply: Reply,
    pub adaptations: BTreeSet<Adaptation>,
}

impl Model {
    pub(crate) fn new(provider: Provider, name: &str, naming: Naming) -> Self {
        Self { provider, name: name.into(), naming, client: Arc::default(), redaction: None }
    }

    /// This model, sent placeholders for secrets. Its replies get the secrets back, so a tool call
    /// that uses one still works.
    pub fn redacted(&self, redaction: Arc<Redaction>) -> Self {
        Self { redaction: Some(redaction), ..self.clone() }
    }

    /// Whether the two names surely lead to the same company or server.
    pub fn shares_provider_with(&self, other: &Self) -> bool {
        let is_sure = |model: &Self| model.naming != Naming::DefaultServer;
        self.provider.name == other.provider.name
            && (self.name == other.name || (is_sure(self) && is_sure(other)))
    }

    /// The name without the provider's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name under which its calls are recorded and priced.
    pub fn label(&self) -> String {
        if self.naming == Naming::Qualified { self.to_string() } else { self.name.clone() }
    }

    /// Fails if the provider lacks a valid address, or a key that it needs.
    pub fn check(&self) -> Result<(), ModelError> {
        self.provider.url("").and(self.provider.check_key())
    }

    /// Calls the model, with retries. Dropping the future cancels it.
    pub async fn complete(
        &self,
        request: &Request,
        mut on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Completion, ModelError> {
        let Some((hidden, redaction)) =
            self.redaction.as_ref().and_then(|it| redacted(request, it))
        else {
            return self.send(request, on_progress).await;
        };
        // A placeholder can be split between two pieces of a stream, so the reply is given whole.
        let only_waits = |progress: Progress<'_>| {
            if matches!(progress, Progress::Waiting(_)) {
                on_progress(progress);
            }
        };
        let mut completion = self.send(&hidden, only_waits).await?;
        redaction.restore(&mut completion.reply.message);
        completion.adaptations.extend(request.tool_adaptations());
        Ok(completion)
    }

    async fn send(
        &self,
        request: &Request,
        on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Completion, ModelError> {
        let client = self.client.get_or_init(|| Client::new(self.provider.clone()));
        let client = client.as_ref().map_err(Clone::clone)?;
        let span =
            debug_span!("model_call", model = self.to_string(), api = self.provider.api.name);
        let done = client.complete(request, &self.name, on_progress).instrument(span.clone()).await;
        let done = done.inspect_err(|it| debug!(parent: &span, "failed: {}", it.for_log()))?;
        let Usage { input_tokens, output_tokens, .. } = done.reply.usage;
        debug!(parent: &span, input_tokens, output_tokens, "the model replied");
        Ok(done)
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
