//! Reads the loosely typed fields that several formats have.

use base64::Engine;
pub(crate) use loopscope_trace::json::{field, text};
use loopscope_trace::{Timestamp, json};
use serde_json::Value;

/// The items of a list. Anything else has none.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A recorded cost. Zero is how other tools say that they had no price.
pub(crate) fn dollars(value: &Value) -> Option<f64> {
    json::number(value).filter(|&dollars| dollars > 0.0)
}

pub(crate) const TRACE_ID_BYTES: usize = 16;
pub(crate) const SPAN_ID_BYTES: usize = 8;

/// An id of `len` bytes as lower-case hex, whether it was written as hex, base64 or an integer.
/// Any other text stays as it is. Nothing, and all zeros, is no id.
pub(crate) fn read_id(value: &Value, len: usize) -> Option<String> {
    let digits = 2 * len;
    let id = match value {
        Value::Number(number) => match number.as_u64() {
            Some(whole) => format!("{whole:0digits$x}"),
            // JSON readers round a 128-bit integer, but alike wherever it is written.
            None => format!("{:0digits$x}", number.as_f64()?.abs() as u128),
        },
        Value::String(text) => {
            let bare = text.strip_prefix("0x").unwrap_or(text);
            let bytes = || base64::engine::general_purpose::STANDARD.decode(text).ok();
            if bare.len() <= digits && bare.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                format!("{:0>digits$}", bare.to_ascii_lowercase())
            } else {
                bytes().filter(|bytes| bytes.len() == len).map_or_else(|| text.clone(), hex::encode)
            }
        }
        _ => return None,
    };
    id.bytes().any(|byte| byte != b'0').then_some(id)
}

/// Nanoseconds since the epoch, from a time in any spelling. An unknown time is 0.
pub(crate) fn read_nanos(value: &Value) -> u64 {
    const SMALLEST_IN_NANOS: u64 = 100_000_000_000_000_000;
    let whole = value.as_u64().or_else(|| value.as_str()?.parse().ok());
    // JavaScript's SDK writes a time as seconds and nanoseconds.
    let pair = || value[0].as_u64()?.checked_mul(1_000_000_000)?.checked_add(value[1].as_u64()?);
    let other = || Timestamp::from_json(value)?.micros().unsigned_abs().checked_mul(1000);
    whole.filter(|&nanos| nanos >= SMALLEST_IN_NANOS).or_else(pair).or_else(other).unwrap_or(0)
}

/// Respells a record's `type` as one of `known` that differs only in case, spaces or dashes.
pub(crate) fn tidy_type(record: &mut Value, known: &[&str]) {
    let Some(Value::String(kind)) = record.get_mut("type") else { return };
    if !known.contains(&kind.as_str()) {
        let tidy = kind.trim().to_ascii_lowercase().replace([' ', '-'], "_");
        if known.contains(&tidy.as_str()) {
            *kind = tidy;
        }
    }
}

/// A sentence for each token count, and for a time, that is there and cannot be read.
pub(crate) fn doubts(usage: &Value, time: &Value) -> impl Iterator<Item = String> + use<> {
    let counts = usage.as_object().into_iter().flatten();
    let odd =
        counts.filter(|(name, count)| name.ends_with("_tokens") && json::count(count).is_none());
    let names: Vec<_> = odd.map(|(name, _)| name.as_str()).collect();
    doubts_about(usage, &names, time).into_iter()
}

/// The same for the counts with these names.
pub(crate) fn doubts_about(usage: &Value, names: &[&str], time: &Value) -> Vec<String> {
    let is_given = |value: &Value| !value.is_null() && value != "";
    let counts = names.iter().map(|name| (name, &usage[name]));
    let counts = counts.filter(|(_, count)| is_given(count) && json::count(count).is_none());
    let counts = counts.map(|(name, count)| {
        format!("`{name:.40}` should be a whole number from 0, not {:.40}", count.to_string())
    });
    let time = Some(time).filter(|time| is_given(time) && Timestamp::from_json(time).is_none());
    let time =
        time.map(|time| format!("`timestamp` should be a time, not {:.40}", time.to_string()));
    counts.chain(time).collect()
}

/// What stands between the first `opening` and the next `closing`.
pub(crate) fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1.split_once(closing)?.0)
}

pub(crate) fn is_uuid(name: &str) -> bool {
    name.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && name.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
