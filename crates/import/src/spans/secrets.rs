//! Keeps credentials that instrumentation recorded by accident out of the store.

use std::borrow::Cow;
use std::sync::Arc;

use loopscope_trace::Redactor;
use loopscope_trace::json::Object;
use serde_json::Value;

use super::Span;

const REMOVED: &str = "[removed]";
/// Attributes that hold a client's settings, as JSON or as Python text.
const SETTINGS: [&str; 5] = ["headers", "parameters", "params", "metadata", "llm_request"];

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
        if Redactor::is_client_credential(key) && !value.is_null() {
            *value = REMOVED.into();
        } else if SETTINGS.iter().any(ends_with) {
            match value {
                Value::Object(settings) => remove(settings),
                Value::String(text) => {
                    if let Cow::Owned(left) = Redactor::without_client_credentials(text, REMOVED) {
                        *text = left;
                    }
                }
                _ => {}
            }
        }
    }
}
