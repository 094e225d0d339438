//! Reading loosely typed JSON, and the canonical form in which JSON is compared.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// A JSON object, in its recorded order.
pub type Object = Map<String, Value>;

/// Compact JSON with keys sorted by code point, and `1.0` written as `1`.
pub fn canonical(value: &Value) -> String {
    let mut text = String::new();
    write_canonical(value, &mut text);
    text
}

fn write_canonical(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                write_canonical(item, text);
            }
            text.push(']');
        }
        Value::Object(object) => {
            text.push('{');
            for (index, (key, item)) in sorted(object).into_iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                write_string(key, text);
                text.push(':');
                write_canonical(item, text);
            }
            text.push('}');
        }
        Value::String(string) => write_string(string, text),
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => {
                text.push_str(&(float as i64).to_string());
            }
            _ => text.push_str(&number.to_string()),
        },
        other => text.push_str(&other.to_string()),
    }
}

fn write_string(string: &str, text: &mut String) {
    // Serialising a string cannot fail.
    text.push_str(&serde_json::to_string(string).unwrap_or_default());
}

/// An object's entries, by the code points of their keys.
pub fn sorted(object: &Object) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = object.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

/// The same as `&value[key]`. In a small object, comparing the keys is quicker than hashing one.
#[inline]
pub fn get<'a>(value: &'a Value, key: &str) -> &'a Value {
    let found = match value {
        Value::Object(object) if object.len() <= 16 => {
            object.iter().find_map(|(name, item)| (name == key).then_some(item))
        }
        other => other.get(key),
    };
    found.unwrap_or(&Value::Null)
}

/// The first of `keys` that `value` has, or null.
pub fn field<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| get(value, key)).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

/// A string's text. Any other value has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The object or array that a string holds, or else the value itself.
pub fn unwrapped(value: &Value) -> Cow<'_, Value> {
    match value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            serde_json::from_str(text).map_or(Cow::Borrowed(value), Cow::Owned)
        }
        _ => Cow::Borrowed(value),
    }
}

/// The first object in a model's reply that `is_wanted`. Models put words and fences around their
/// JSON, and some their thoughts before it.
pub fn object_in_reply(reply: &str, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
    let answer = reply.rsplit("</think>").next().unwrap_or(reply);
    answer.match_indices('{').find_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&answer[start..]).into_iter();
        values.next()?.ok().filter(&is_wanted)
    })
}

/// A string as it is, and any other value as compact JSON.
pub fn display(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}

/// A finite number, held in a string or not.
pub fn number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok()?,
        other => other.as_f64()?,
    };
    number.is_finite().then_some(number)
}

/// The largest count that is read. It is exact in JavaScript, and sums of many stay within `u64`.
const LARGEST_COUNT: f64 = 1e13;

/// A whole number that is not negative, however it is written: `12`, `12.0` or `"12"`.
pub fn count(value: &Value) -> Option<u64> {
    number(value)
        .filter(|number| (0.0..=LARGEST_COUNT).contains(number) && number.fract() == 0.0)
        .map(|number| number as u64)
}

/// A truth value: `true`, `"True"` or `1`, and their opposites.
pub fn flag(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) if text.eq_ignore_ascii_case("true") => Some(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Some(false),
        other => count(other).filter(|&number| number <= 1).map(|number| number == 1),
    }
}

/// A name or an id, which some writers give as a number. An empty string is no name.
pub fn name(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) => Some(canonical(value)),
        _ => None,
    }
}
