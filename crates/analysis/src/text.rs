//! What agents wrote, as tokens, shingles and differences.

mod diff;
pub(crate) mod fingerprint;
pub(crate) mod mask;
pub(crate) mod overlap;
pub(crate) mod patterns;
mod stem;
pub(crate) mod tokens;
pub(crate) mod wording;

use std::borrow::Cow;

pub use diff::{DiffKind, DiffSpan, word_diff, word_diff_if_similar};
use loopscope_trace::{Body, Event, json};
pub use mask::mask_volatile;
pub use overlap::OverlapSpan;
use serde_json::Value;
pub use stem::with_stem;

use crate::effects::has_content;

/// A JSON value's strings and numbers, in the order of its sorted keys.
pub(crate) fn json_text(value: &Value) -> Cow<'_, str> {
    if let Value::String(text) = value {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    append_json(value, &mut text);
    Cow::Owned(text)
}

fn append_json(value: &Value, text: &mut String) {
    let mut append = |piece: &str| {
        if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(piece);
    };
    match value {
        Value::String(string) => append(string),
        Value::Number(_) => append(&json::canonical(value)),
        Value::Array(items) => items.iter().for_each(|item| append_json(item, text)),
        Value::Object(object) => {
            json::sorted(object).into_iter().for_each(|(_, item)| append_json(item, text));
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// A tool's name, then its arguments.
pub(crate) fn call_text(tool: &str, args: &Value) -> String {
    let mut text = tool.to_owned();
    append_json(&json::unwrapped(args), &mut text);
    text
}

/// A message's payload or a model output's content, whoever wrote it.
pub(crate) fn said(event: &Event) -> Option<Cow<'_, str>> {
    match &event.body {
        Body::Message(message) => Some(json_text(&message.payload)),
        Body::ModelCall(call) => call.output.as_ref().map(|output| output.text()),
        _ => None,
    }
}

/// The texts of an event that count towards message overlap.
pub(crate) fn written(event: &Event) -> impl Iterator<Item = Cow<'_, str>> {
    let event = Some(event).filter(|event| !event.is_from_user());
    let output = event.and_then(Event::model_call).and_then(|call| call.output.as_ref());
    // Some sources record a request and no call. Shingles are distinct, so both do no harm.
    let requests = output.into_iter().flat_map(|output| &output.tool_calls);
    let requests = requests.map(|request| call_text(&request.name, &request.args()));
    let call = event.and_then(Event::tool_call).filter(|call| has_content(call));
    let call = call.map(|call| call_text(&call.tool, &call.args));
    event.and_then(said).into_iter().chain(requests.chain(call).map(Cow::Owned))
}
