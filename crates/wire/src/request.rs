//! Our messages as the body of a request to a provider.

mod pairing;
mod settings;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use loopscope_trace::json::Object;
use loopscope_trace::{ChatMessage, ContentHash, Context, Part};
use serde_json::{Value, json};

pub(crate) use self::pairing::CallIdRules;
pub(crate) use self::settings::{Effort, Settings, ToolChoice};
use crate::{Dialect, ToolSchema, remove};

/// What to ask a model, in no provider's shape.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub messages: Context,
    pub tools: Vec<ToolSchema>,
    /// Sampling settings under any provider's names.
    pub params: Object,
    /// Overrides the limit in `params`.
    pub max_output_tokens: Option<u64>,
    /// The messages that the model being asked wrote itself. Only their reasoning is sent back,
    /// because providers refuse another model's signatures.
    pub own_messages: HashSet<ContentHash>,
}

/// A request as a dialect gets it: each tool call has its result, and the settings are parsed.
pub(crate) struct Prepared<'a> {
    pub model: &'a str,
    pub messages: Vec<ChatMessage>,
    pub tools: &'a [ToolSchema],
    pub settings: Settings,
}

/// A request in one provider's shape.
#[derive(Clone, Debug)]
pub struct Encoded {
    api: &'static Dialect,
    /// Where it goes, below the API's root.
    pub route: String,
    pub body: Value,
    /// Every way in which the body departs from the request.
    pub adaptations: BTreeSet<Adaptation>,
}

/// A change that the target API forces on a request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Adaptation {
    ReasoningDropped,
    ParamDropped(String),
    PartDropped(String),
    ResultMissing,
    ResultOrphaned,
    PromptMoved,
    UserTurnAdded,
}

impl fmt::Display for Adaptation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::ReasoningDropped => {
                "Recorded reasoning and its signatures are left out: only the model that wrote \
                 them accepts them."
            }
            Self::ParamDropped(name) => {
                &format!("The setting `{name}` is left out: the model does not accept it.")
            }
            Self::PartDropped(kind) => {
                &format!("Content of type `{kind}` cannot be sent here; a note takes its place.")
            }
            Self::ResultMissing => {
                "A tool call in the context has no recorded result; a note takes its place."
            }
            Self::ResultOrphaned => {
                "A tool result in the context has no call; it is sent as a user's message."
            }
            Self::PromptMoved => {
                "A system message in mid-conversation is sent as a user's message."
            }
            Self::UserTurnAdded => {
                "The API wants a user's message first and last; a short one is added."
            }
        };
        formatter.write_str(text)
    }
}

impl Request {
    /// The request that asks `model` for a streamed reply.
    pub fn encode(&self, api: &'static Dialect, model: &str) -> Encoded {
        let mut adaptations = BTreeSet::new();
        let prepared = Prepared {
            model,
            messages: pairing::paired(self, &api.requests.call_id_rules(), &mut adaptations),
            tools: &self.tools,
            settings: Settings::read(&self.params, self.max_output_tokens, !self.tools.is_empty()),
        };
        let mut out = Encoded { api, route: api.routes.call(model), body: json!({}), adaptations };
        api.requests.encode(&prepared, &mut out);
        out
    }
}

impl Encoded {
    /// Removes or renames the optional setting that a server's error message names. Returns whether
    /// there was one, and so whether to ask again. Which settings a model takes changes with every
    /// release, so we go by the server's answer and keep no table.
    pub fn drop_refused(&mut self, error: &str) -> bool {
        let words: Vec<&str> = error.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        self.api.requests.drop_refused(&words, self)
    }

    /// Removes the first of the `optional` settings that is set and is among `words`.
    pub(crate) fn drop_first_named(&mut self, words: &[&str], optional: &[&str]) -> bool {
        let mut named = optional.iter().filter(|name| words.contains(name));
        let removed = named.find(|name| remove(&mut self.body, name).is_some());
        removed.inspect(|name| self.note_dropped(name)).is_some()
    }

    /// Writes the verbatim settings that are `accepted`, and notes the others as left out.
    pub(crate) fn put_verbatim(&mut self, settings: &Settings, accepted: &[&str]) {
        for (name, value) in &settings.verbatim {
            if accepted.contains(&name.as_str()) {
                self.body[name] = value.clone();
            } else {
                self.note_dropped(name);
            }
        }
    }

    pub(crate) fn note_dropped(&mut self, setting: &str) {
        self.adaptations.insert(Adaptation::ParamDropped(setting.into()));
    }

    /// The text part that takes the place of a `part` that the API does not accept.
    pub(crate) fn placeholder_for(&mut self, part: &Part) -> Value {
        let kind = part.0["type"].as_str().unwrap_or("unknown");
        self.adaptations.insert(Adaptation::PartDropped(kind.into()));
        Part::text(format!("[{kind} left out]")).0
    }
}
