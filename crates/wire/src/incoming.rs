//! A request as a program sent it, to be read or edited in its own API's shape.

use loopscope_trace::ChatMessage;
use loopscope_trace::json::{Object, text};
use serde_json::Value;

use crate::{Dialect, PathParams, items};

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
    body: Value,
}

impl Incoming {
    /// `None` unless `body` is a JSON object.
    pub fn parse(route: &Route, body: &[u8]) -> Option<Self> {
        let body = Value::Object(serde_json::from_slice(body).ok()?);
        Some(Self { route: route.clone(), body })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.body.to_string().into_bytes()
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

    /// Whether the server adds a stored conversation or prompt.
    pub fn uses_stored_context(&self) -> bool {
        self.api().requests.stored_context(&self.body).has_unseen_part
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
        let tools = items(&self.body["tools"]).iter().map(|tool| {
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
        if !items(&self.body["tools"]).is_empty() {
            self.api().requests.forbid_tools(&mut self.body);
        }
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
