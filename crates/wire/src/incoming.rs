//! A request as a program sent it, to be read or edited in its own API's shape.

use loopscope_trace::json::{Object, text};
use loopscope_trace::{ChatMessage, Redactor};
use serde_json::Value;

use crate::{Dialect, Encoded, PathParams};

/// Fields that are not settings of the model in any API: they hold the conversation, or say how to
/// deliver the reply or whom to bill. A replay matches requests by their settings, so a change to
/// this list makes stored recordings miss.
const NOT_SETTINGS: [&str; 17] = [
    "model",
    "messages",
    "input",
    "system",
    "instructions",
    "tools",
    "previous_response_id",
    "conversation",
    "stream",
    "stream_options",
    "store",
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "api_key",
    "mcp_servers",
];

/// The path of a call to a model, recognised by [`dialects::route`](crate::dialects::route).
#[derive(Clone, Debug)]
pub struct Route {
    pub api: &'static Dialect,
    /// As the SDK sent it, without its query.
    pub path: String,
    pub params: PathParams,
}

/// How a program wants its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Whole,
    Stream { with_usage: bool },
}

#[derive(Clone, Debug)]
pub struct Incoming {
    route: Route,
    /// Always an object.
    pub(crate) body: Value,
}

impl Incoming {
    /// `None` unless `body` is a JSON object.
    pub fn parse(route: &Route, body: &[u8]) -> Option<Self> {
        let body = Value::Object(serde_json::from_slice(body).ok()?);
        Some(Self { route: route.clone(), body })
    }

    /// The request, to be sent on. Its route is the path as an SDK writes it.
    pub fn into_outgoing(self) -> Encoded {
        let Route { api, path, .. } = self.route;
        Encoded { api, route: path, body: self.body, adaptations: Default::default() }
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn api(&self) -> &'static Dialect {
        self.route.api
    }

    pub fn model(&self) -> &str {
        self.route.params.model.as_deref().unwrap_or(text(&self.body["model"]))
    }

    pub fn delivery(&self) -> Delivery {
        if self.route.params.is_streamed.unwrap_or(self.body["stream"] == true) {
            Delivery::Stream { with_usage: self.api().requests.streams_usage(&self.body) }
        } else {
            Delivery::Whole
        }
    }

    /// The id of the reply that this request continues, whose messages the server holds.
    pub fn previous_reply(&self) -> Option<&str> {
        self.api().requests.stored_context(&self.body).previous_reply
    }

    /// The id of the stored conversation that this request reads and adds to.
    pub fn conversation(&self) -> Option<&str> {
        self.api().requests.stored_context(&self.body).conversation
    }

    /// Whether the server adds a stored conversation, message, prompt or cache.
    pub fn uses_stored_context(&self) -> bool {
        let stored = self.api().requests.stored_context(&self.body);
        stored.has_unseen_part || stored.has_references || stored.conversation.is_some()
    }

    /// The system prompt, if it stands outside the list of messages.
    pub fn prompt(&self) -> Option<ChatMessage> {
        self.api().requests.prompt(&self.body)
    }

    pub fn messages(&self) -> Vec<ChatMessage> {
        let mut messages = self.api().requests.messages(&self.body);
        messages.iter_mut().for_each(|message| message.extra.clear());
        messages
    }

    /// The tools on offer, without the credentials that a hosted tool may carry.
    pub fn tools(&self) -> Option<Value> {
        let tools = self.api().requests.tools(&self.body).into_iter().map(|tool| {
            let mut tool = tool.as_object().cloned().unwrap_or_default();
            tool.retain(|field, _| {
                !matches!(field.as_str(), "authorization" | "headers" | "server_url")
            });
            Value::Object(tool)
        });
        (tools.len() > 0).then(|| tools.collect())
    }

    pub fn params(&self) -> Object {
        let conversation = self.api().requests.conversation_fields();
        let is_setting =
            |name: &str| !NOT_SETTINGS.contains(&name) && !conversation.contains(&name);
        let settings = self.body.as_object().into_iter().flatten().filter(|it| is_setting(it.0));
        settings.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Adds a user's message at the end.
    pub fn remind(&mut self, reminder: &str) {
        self.api().requests.add_user_message(&mut self.body, reminder);
    }

    /// The tools stay listed, because servers refuse tool calls in a context without them.
    pub fn forbid_tools(&mut self) {
        if !self.api().requests.tools(&self.body).is_empty() {
            self.api().requests.forbid_tools(&mut self.body);
        }
    }

    pub fn set_model(&mut self, model: &str) {
        if let Some(path) = self.api().routes.with_model(&self.route.path, model) {
            (self.route.path, self.route.params.model) = (path, Some(model.into()));
        }
        if self.route.params.model.is_none() || self.body.get("model").is_some() {
            self.body["model"] = model.into();
        }
    }

    /// Makes a streamed reply report its usage.
    pub fn ask_for_usage(&mut self) {
        self.api().requests.ask_for_usage(&mut self.body);
    }

    /// Puts back the keys that `redactor` hid.
    pub fn restore_keys(&mut self, redactor: &Redactor) {
        redactor.restore_known_in(&mut self.body);
    }

    pub fn set_prompt(&mut self, prompt: &str) {
        self.api().requests.set_prompt(&mut self.body, prompt);
    }

    /// Rewrites every text in the messages for which `change` gives a new one.
    pub fn rewrite(&mut self, change: &impl Fn(&str) -> Option<String>) {
        self.api().requests.rewrite_texts(&mut self.body, change);
    }

    pub fn limit_output(&mut self, tokens: u64) {
        self.api().requests.limit_output(&mut self.body, tokens);
    }
}
