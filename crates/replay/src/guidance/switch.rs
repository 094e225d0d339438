//! A guard's setting, as a form or the command line gives it.

use loopscope_trace::json::{self, Object};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::DEFAULT_STALL_ROUNDS;

/// One guard, as forms and help texts describe it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct GuardSwitch {
    pub key: String,
    #[ts(inline)]
    pub kind: GuardKind,
    pub description: String,
    /// What it is set to. `null`, `false` and an empty list are off.
    pub value: Value,
}

/// The kind of value that a guard takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum GuardKind {
    Flag,
    Count,
    Share,
    Text,
    List,
}

impl GuardKind {
    fn off(self) -> Value {
        match self {
            Self::Flag => false.into(),
            Self::List => Value::Array(Vec::new()),
            Self::Count | Self::Share | Self::Text => Value::Null,
        }
    }
}

impl GuardSwitch {
    /// A guard that is off.
    pub fn new(key: &str, kind: GuardKind, description: &str) -> Self {
        Self { key: key.into(), kind, description: description.into(), value: kind.off() }
    }

    /// The guards that every kind of fork has.
    pub fn for_any_run() -> [Self; 3] {
        use GuardKind::{Count, Flag};
        [
            ("north_star", Flag, "Restate the goal, the scores and what failed in each round"),
            ("consult", Count, "Seek other views after this many rounds without progress"),
            ("reframe", Flag, "Seek those views on the original task, without the history"),
        ]
        .map(|(key, kind, description)| Self::new(key, kind, description))
    }

    /// This guard as `values` sets it. It is off if they do not, or not to a value that it takes.
    pub fn set_from(&self, values: &Object) -> Self {
        let value = values.get(&self.key).and_then(|value| self.read(value).ok());
        Self { value: value.unwrap_or(self.kind.off()), ..self.clone() }
    }

    /// The values of those `guards` that are on, by key.
    pub fn values_of(guards: impl IntoIterator<Item = Self>) -> Object {
        guards.into_iter().filter(Self::is_on).map(|guard| (guard.key, guard.value)).collect()
    }

    pub fn is_on(&self) -> bool {
        self.value != self.kind.off()
    }

    /// Reads a value as a form or the command line gives it, or says what was expected.
    pub(crate) fn read(&self, value: &Value) -> Result<Value, &'static str> {
        use GuardKind::{Count, Flag, List, Share, Text};
        let is_off = value.is_null() || *value == false || *value == "false" || *value == "off";
        let is_on = *value == true || *value == "true" || *value == "on";
        match self.kind {
            kind if is_off => Ok(kind.off()),
            Flag | Share if is_on => Ok(true.into()),
            Flag => Err("true or false"),
            Count if is_on && self.key == "consult" => Ok(DEFAULT_STALL_ROUNDS.into()),
            Count => json::count(value).map(Value::from).ok_or("a whole number"),
            Share => json::number(value).map(Value::from).ok_or("a share from 0 to 1"),
            List if value.is_array() => Ok(value.clone()),
            List => Ok(value.as_str().ok_or("a list")?.split(',').map(str::trim).collect()),
            Text => value.as_str().map(Value::from).ok_or("a name"),
        }
    }
}
