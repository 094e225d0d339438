//! The `[guards]` table, which a fork can change.

use loopscope_replay::GuardSwitch;
use loopscope_trace::json::{self, Object};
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
const OWN: [(&str, &str, &str); 10] = [
    ("versions", "flag", "Reject a write that rests on an outdated version"),
    ("gate", "flag", "A fact needs evidence from a source, and a decision a second party"),
    ("protect", "flag", "Keep the files that the verifier relies on as they were"),
    ("max_blocking", "count", "A review raises at most this many blocking points"),
    ("max_splits", "count", "A task is split this often, and then a person clarifies it"),
    ("rule", "text", "What settles a dispute first: evidence, owner, or an agent's name"),
    ("arbiter", "text", "The agent who hears a dispute before a person does"),
    ("compact", "share", "Summarise a context that fills this share of the window"),
    ("spill_over", "count", "Put a tool result of more than this many tokens in a file"),
    ("advisers", "list", "The other models that are consulted"),
];

impl Guards {
    /// Every guard, with its present value.
    pub fn switches(&self, has_verifier_files: bool) -> Vec<GuardSwitch> {
        let protect = Some(self.protect.unwrap_or(has_verifier_files));
        let values = serde_json::to_value(Self { protect, ..self.clone() }).unwrap_or_default();
        let own = OWN.iter().map(|(key, kind, text)| GuardSwitch::new(key, kind, text));
        let mut switches: Vec<_> = own.chain(GuardSwitch::for_any_run()).collect();
        switches.iter_mut().for_each(|switch| switch.value = values[&switch.key].clone());
        switches
    }

    /// These guards, with `changes` in place of their own values.
    pub fn with(&self, changes: &Object) -> Result<Self, LoopError> {
        let switches = self.switches(false);
        let mut values = serde_json::to_value(self).unwrap_or_default();
        for (key, value) in changes {
            let key = key.replace('-', "_");
            let known = switches.iter().map(|switch| switch.key.as_str());
            let switch = switches.iter().find(|switch| switch.key == key);
            let switch = switch.ok_or_else(|| LoopError::unknown("guard", &key, known))?;
            values[&key] = switch.read(value).map_err(|expected| {
                let what = format!("the guard `{key}` cannot be `{}`", json::display(value));
                LoopError::new(what, format!("give it {expected}"))
            })?;
        }
        serde_json::from_value(values)
            .map_err(|error| LoopError::new(error.to_string(), "give the guard a smaller value"))
    }
}
