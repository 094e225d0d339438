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
use crate::refusal::Refusal;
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
    /// Whether no later request will build on it, so that it is not worth writing to a cache.
    pub is_one_off: bool,
}

/// A request as a dialect gets it: each tool call has its result, and the settings are parsed.
pub(crate) struct Prepared<'a> {
    pub model: &'a str,
    pub messages: Vec<ChatMessage>,
    pub tools: &'a [ToolSchema],
    pub settings: Settings,
    pub is_one_off: bool,
}

/// A request in one provider's shape.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub(crate) api: &'static Dialect,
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
    ReasoningRefused,
    LimitLowered(u64),
    ToolRewritten(String),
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
            Self::ReasoningRefused => {
                "The server refused earlier reasoning, which is bound to its model and to the exact \
                 conversation before it. The model goes on without that reasoning."
            }
            Self::LimitLowered(tokens) => &format!(
                "The output limit is lowered to {tokens} tokens, the most that the model takes."
            ),
            Self::ToolRewritten(name) => &format!(
                "The tool `{name}` has a type of its provider's own; it is offered as a plain function."
            ),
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
    /// How its tools were changed when they were read.
    pub fn tool_adaptations(&self) -> BTreeSet<Adaptation> {
        let rewritten = self.tools.iter().filter(|tool| tool.is_rewritten);
        rewritten.map(|tool| Adaptation::ToolRewritten(tool.name.clone())).collect()
    }

    /// The request that asks `model` for a streamed reply.
    pub fn encode(&self, api: &'static Dialect, model: &str) -> Encoded {
        let mut adaptations = self.tool_adaptations();
        let prepared = Prepared {
            model,
            messages: pairing::paired(self, &api.requests.call_id_rules(), &mut adaptations),
            tools: &self.tools,
            settings: Settings::read(&self.params, self.max_output_tokens, !self.tools.is_empty()),
            is_one_off: self.is_one_off,
        };
        let mut out = Encoded { api, route: api.routes.call(model), body: json!({}), adaptations };
        api.requests.encode(&prepared, &mut out);
        out
    }
}

impl Encoded {
    pub fn api(&self) -> &'static Dialect {
        self.api
    }

    /// Mends what a server's `error` says that it does not take. Returns whether anything changed,
    /// and so whether to ask again. What a model takes changes with every release, so we go by the
    /// server's answer and keep no table.
    pub fn repair(&mut self, error: &str) -> bool {
        let (refusal, codec) = (Refusal::new(error), self.api.requests);
        self.lower_output_limit(&refusal)
            || (!refusal.is_overflow()
                && (codec.repair_reasoning(&refusal, self)
                    || codec.repair_settings(&refusal, self)))
    }

    /// The same for earlier reasoning alone, which any change to a conversation can invalidate.
    pub fn repair_reasoning(&mut self, error: &str) -> bool {
        self.api.requests.repair_reasoning(&Refusal::new(error), self)
    }

    /// A header that the body needs. It adds to any list that the request has under that name.
    pub fn beta_header(&self) -> Option<(&'static str, &'static str)> {
        self.api.requests.beta_header(&self.body)
    }

    fn lower_output_limit(&mut self, refusal: &Refusal<'_>) -> bool {
        for pointer in self.api.requests.output_limit_fields() {
            if let Some(limit) = self.body.pointer_mut(pointer)
                && let Some(allowed) = limit.as_u64().and_then(|sent| refusal.output_limit(sent))
            {
                *limit = allowed.into();
                self.adaptations.insert(Adaptation::LimitLowered(allowed));
                return true;
            }
        }
        false
    }

    /// Removes the first of the `optional` settings that is set and that `refusal` names.
    pub(crate) fn drop_first_named(&mut self, refusal: &Refusal<'_>, optional: &[&str]) -> bool {
        optional.iter().any(|name| refusal.names(name) && self.drop_setting(name))
    }

    pub(crate) fn drop_setting(&mut self, name: &str) -> bool {
        remove(&mut self.body, name).inspect(|_| self.note_dropped(name)).is_some()
    }

    /// Notes that reasoning was taken out, if it `was`, and returns that.
    pub(crate) fn note_refused_reasoning(&mut self, was: bool) -> bool {
        self.adaptations.extend(was.then_some(Adaptation::ReasoningRefused));
        was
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
