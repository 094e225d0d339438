//! Field types for the records of typed readers. They take a value however it is spelled.

use std::ops::Deref;

use loopscope_trace::{Timestamp, json};
use serde::Deserialize;
use serde_json::Value;

/// Null is empty, and any other value that is no string is its JSON.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Text(pub String);

impl Text {
    /// The text, unless it is empty.
    pub fn given(&self) -> Option<String> {
        Some(self.0.clone()).filter(|text| !text.is_empty())
    }
}

impl From<Value> for Text {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        })
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Flag(pub bool);

impl From<Value> for Flag {
    fn from(value: Value) -> Self {
        Self(json::flag(&value) == Some(true))
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Time(pub Option<Timestamp>);

impl From<Value> for Time {
    fn from(value: Value) -> Self {
        Self(Timestamp::from_json(&value))
    }
}

/// For `deserialize_with`: null reads like a field that is left out.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Reads a record as a `T`. `what` names it in the error, as in "a tau2-bench task".
pub(crate) fn parse<'a, T: Deserialize<'a>>(record: &'a Value, what: &str) -> Result<T, String> {
    T::deserialize(record).map_err(|error| format!("not {what}: {:.200}", error.to_string()))
}
