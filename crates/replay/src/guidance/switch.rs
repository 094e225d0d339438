//! A guard's setting, as a form or the command line gives it.

use loopscope_trace::json;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::USUAL_PATIENCE;

/// One guard, as forms and help texts describe it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct GuardSwitch {
    pub key: String,
    #[ts(type = r#""flag" | "count" | "share" | "text" | "list""#)]
    pub kind: String,
    pub description: String,
    /// What it is set to. `null`, `false` and an empty list are off.
    pub value: Value,
}

impl GuardSwitch {
    pub fn new(key: &str, kind: &str, description: &str) -> Self {
        let value = if kind == "flag" { false.into() } else { Value::Null };
        Self { key: key.into(), kind: kind.into(), description: description.into(), value }
    }

    /// The guards that every kind of fork has.
    pub fn for_any_run() -> [Self; 3] {
        [
            Self::new(
                "north_star",
                "flag",
                "Restate the goal, the scores and what failed in each round",
            ),
            Self::new(
                "consult",
                "count",
                "Seek other views after this many rounds without progress",
            ),
            Self::new(
                "reframe",
                "flag",
                "Seek those views on the original task, without the history",
            ),
        ]
    }

    /// Reads a value as a form or the command line gives it, or says what was expected.
    pub fn read(&self, value: &Value) -> Result<Value, &'static str> {
        let is_off = value.is_null() || *value == false || *value == "false" || *value == "off";
        let is_on = *value == true || *value == "true" || *value == "on";
        match self.kind.as_str() {
            "flag" if is_off || is_on => Ok(is_on.into()),
            "flag" => Err("true or false"),
            "list" if is_off => Ok(Value::Array(Vec::new())),
            _ if is_off => Ok(Value::Null),
            "count" if is_on && self.key == "consult" => Ok(USUAL_PATIENCE.into()),
            "count" => json::count(value).map(Value::from).ok_or("a whole number"),
            "share" if is_on => Ok(true.into()),
            "share" => json::number(value).map(Value::from).ok_or("a share from 0 to 1"),
            "list" if value.is_array() => Ok(value.clone()),
            "list" => Ok(value.as_str().ok_or("a list")?.split(',').map(str::trim).collect()),
            _ => value.as_str().map(Value::from).ok_or("a name"),
        }
    }
}
