//! Our messages as the body of a request to a provider.

mod anthropic;
mod openai;
mod pairing;
mod params;
mod responses;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use loopscope_trace::json::Object;
use loopscope_trace::{ContentHash, Context};
use serde_json::Value;

use crate::{Api, ToolSchema};
pub(crate) use openai::arguments_object;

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

/// A request in one provider's shape.
#[derive(Clone, Debug)]
pub struct Encoded {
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
    /// The body that asks `model` for a streamed reply.
    pub fn encode(&self, api: Api, model: &str) -> Encoded {
        let mut adaptations = BTreeSet::new();
        let messages = pairing::paired(self, api, &mut adaptations);
        let mut body = Object::new();
        body.insert("model".into(), model.into());
        match api {
            Api::OpenAi => openai::write(&messages, &self.tools, &mut body, &mut adaptations),
            Api::Anthropic => anthropic::write(&messages, &self.tools, &mut body, &mut adaptations),
            Api::Responses => responses::write(&messages, &self.tools, &mut body, &mut adaptations),
        }
        params::write(self, api, &mut body, &mut adaptations);
        Encoded { body: body.into(), adaptations }
    }
}

impl Encoded {
    /// Takes out or renames the optional setting that a server's complaint names. Returns whether
    /// there was one, and so whether it is worth asking again.
    pub fn give_way(&mut self, complaint: &str) -> bool {
        let Some(body) = self.body.as_object_mut() else { return false };
        params::give_way(body, complaint, &mut self.adaptations)
    }
}

type Adaptations = BTreeSet<Adaptation>;

/// The note that stands in for a part that the API cannot take.
fn left_out(part: &Value, adaptations: &mut Adaptations) -> Value {
    let kind = part["type"].as_str().unwrap_or("unknown");
    adaptations.insert(Adaptation::PartDropped(kind.into()));
    loopscope_trace::Part::text(format!("[{kind} left out]")).0
}
