//! Keeps credentials that instrumentation recorded by accident out of the store.

use std::sync::{Arc, LazyLock};

use loopscope_trace::json::Object;
use regex::Regex;
use serde_json::Value;

use super::Span;

const REMOVED: &str = "[removed]";
const NAMES: [&str; 5] = ["authorization", "api_key", "api-key", "apikey", "cookie"];
/// Attributes that hold a client's settings, as JSON or as Python text.
const SETTINGS: [&str; 5] = ["headers", "parameters", "params", "metadata", "llm_request"];

static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?i)((?:authorization|api[-_]?key|cookie)["']\s*:\s*["'])[^"'\\]+"#).ok()
});

pub(crate) fn remove_from_span(span: &mut Span) {
    remove(&mut span.attributes);
    span.events.iter_mut().for_each(|event| remove(&mut event.attributes));
}

/// A resource's attributes, ready to be shared by its spans.
pub(crate) fn cleared(mut resource: Object) -> Arc<Object> {
    remove(&mut resource);
    Arc::new(resource)
}

/// Replaces credentials in attributes that are named after one or that hold a client's settings.
/// Prompts and tool results are what the user came to see, and stay as they are.
pub(crate) fn remove(attributes: &mut Object) {
    for (key, value) in attributes {
        let ends_with = |ending: &&str| {
            let start = key.len().saturating_sub(ending.len());
            key.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
        };
        if NAMES.iter().any(ends_with) && !value.is_null() {
            *value = REMOVED.into();
        } else if SETTINGS.iter().any(ends_with) {
            match (value, &*SETTING) {
                (Value::Object(settings), _) => remove(settings),
                (Value::String(text), Some(setting)) if setting.is_match(text) => {
                    *text = setting.replace_all(text, format!("${{1}}{REMOVED}")).into_owned();
                }
                _ => {}
            }
        }
    }
}
