//! Reads a duration in a loop file: seconds, or text such as "5m".

use std::time::Duration;

use loopscope_trace::json;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let value = Value::deserialize(from)?;
    let seconds = json::number(&value).and_then(|it| Duration::try_from_secs_f64(it).ok());
    let read = seconds.or_else(|| humantime::parse_duration(value.as_str()?).ok());
    let unreadable =
        || format!("{value} is not a duration, expected one such as \"90s\" or \"5m\"");
    read.map(Some).ok_or_else(|| D::Error::custom(unreadable()))
}
