//! The `[guards]` table, which a fork can change.

use loopscope_replay::GuardKind::{self, Count, Flag, List, Share, Text};
use loopscope_replay::GuardSwitch;
use loopscope_trace::json::Object;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::LoopError;

const DEFAULT_SHARE: f64 = 0.75;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Guards {
    pub versions: bool,
    pub gate: bool,
    /// On where the verifier names files, unless this says otherwise.
    pub protect: Option<bool>,
    pub max_blocking: Option<u32>,
    pub max_splits: Option<u32>,
    pub rule: Option<String>,
    pub arbiter: Option<String>,
    #[serde(deserialize_with = "share")]
    pub compact: Option<f64>,
    pub spill_over: Option<u64>,
    pub north_star: bool,
    pub consult: Option<u32>,
    pub reframe: bool,
    pub advisers: Vec<String>,
}

fn share<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match Value::deserialize(from)? {
        Value::Bool(true) => Ok(Some(DEFAULT_SHARE)),
        Value::Bool(false) | Value::Null => Ok(None),
        other => match other.as_f64().filter(|share| *share > 0.0 && *share <= 1.0) {
            Some(share) => Ok(Some(share)),
            None => Err(serde::de::Error::custom(format!(
                "{other} is not a share of the context window, expected true or a number from 0 to 1"
            ))),
        },
    }
}

/// The guards that only a loop file has: key, kind and what it does.
const OWN: [(&str, GuardKind, &str); 10] = [
    ("versions", Flag, "Reject a write that rests on an outdated version"),
    ("gate", Flag, "A fact needs evidence from a source, and a decision a second party"),
    ("protect", Flag, "Keep the files that the verifier relies on as they were"),
    ("max_blocking", Count, "A review raises at most this many blocking points"),
    ("max_splits", Count, "A task is split this often, and then a person clarifies it"),
    ("rule", Text, "What settles a dispute first: evidence, owner, or an agent's name"),
    ("arbiter", Text, "The agent who hears a dispute before a person does"),
    ("compact", Share, "Summarise a context that fills this share of the window"),
    ("spill_over", Count, "Put a tool result of more than this many tokens in a file"),
    ("advisers", List, "The other models that are consulted"),
];

impl Guards {
    /// Every guard that a loop can have, switched off.
    pub fn switches() -> Vec<GuardSwitch> {
        let own = OWN.iter().map(|(key, kind, text)| GuardSwitch::new(key, *kind, text));
        own.chain(GuardSwitch::for_any_run()).collect()
    }

    /// The guards of a spec, which lists those that are on.
    pub fn of(values: &Object) -> Result<Self, LoopError> {
        let switches = Self::switches().into_iter().map(|switch| switch.set_from(values));
        serde_json::from_value(switches.map(|switch| (switch.key, switch.value)).collect())
            .map_err(|error| LoopError::new(error.to_string(), "give the guard a smaller value"))
    }

    /// Those that are on, as a spec lists them.
    pub fn values(&self, has_verifier_files: bool) -> Object {
        let protect = Some(self.protect.unwrap_or(has_verifier_files));
        let values = serde_json::to_value(Self { protect, ..self.clone() }).unwrap_or_default();
        let set =
            |switch: GuardSwitch| GuardSwitch { value: values[&switch.key].clone(), ..switch };
        GuardSwitch::values_of(Self::switches().into_iter().map(set))
    }
}
