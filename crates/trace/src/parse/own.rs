//! Reads Loopscope's own marks and the loop runner's events.
//!
//! Other programs' traces may use the same names for something else. So a field is taken only if
//! it is written exactly as we write it, and otherwise it stays an unknown field, with no warning.

use std::mem::take;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fields::Fields;
use crate::{Body, LazyMarks, Question, Reminder, ToolStarted};

/// Takes no field unless it returns a body.
pub(super) fn loop_event(kind: &str, fields: &mut Fields) -> Option<Body> {
    let has_text = |key| fields.peek(key).is_some_and(Value::is_string);
    Some(match kind {
        "reminder" if has_text("text") => Body::Reminder(Reminder {
            kind: fields.take_if("guard", variant)?,
            to: fields.take_if("to", lossless),
            text: fields.take_if("text", text)?,
            then: fields.take_if("then", variant),
        }),
        "question" if has_text("text") => Body::Question(Question {
            key: fields.take_if("question", text)?,
            text: fields.take_if("text", text)?,
            reusable: fields.take_if("reusable", flag).is_some(),
        }),
        "tool_started" if has_text("idempotency_key") => Body::ToolStarted(ToolStarted {
            tool: fields.take_if("tool", text)?,
            idempotency_key: fields.take_if("idempotency_key", text)?,
        }),
        _ => return None,
    })
}

/// Moves `value` into `marks`, if it is a mark that an event with this body can have.
pub(super) fn mark(marks: &mut LazyMarks, body: &Body, key: &str, value: &mut Value) -> Option<()> {
    let has_intent =
        |intent| matches!(body, Body::Message(it) if it.intent.as_deref() == Some(intent));
    match (body, key) {
        (_, "replayed_from") => marks.replayed_from = Some(text(value)?),
        (_, "reused_after_parting") => marks.reused_after_parting = flag(value)?,
        (_, "posted") => marks.posted = flag(value)?,
        (Body::Message(_), "name") if has_intent("input") => marks.name = Some(text(value)?),
        (Body::Message(_), "source") if has_intent("input") => marks.source = Some(text(value)?),
        (Body::Message(_), "hash") if has_intent("input") => marks.hash = Some(text(value)?),
        (Body::Message(_), "question") if has_intent("answer") => {
            marks.question = Some(text(value)?)
        }
        (Body::Message(_), "is_reply") => marks.is_reply = flag(value)?,
        (Body::Message(_) | Body::ModelCall(_), "purpose") => marks.purpose = Some(variant(value)?),
        (Body::ModelCall(_), "edited") => marks.edited = flag(value)?,
        (Body::ModelCall(_), "scripted") => marks.scripted = flag(value)?,
        (Body::ModelCall(_), "priced_as") => marks.priced_as = Some(text(value)?),
        (Body::ModelCall(_), "estimated_input_tokens") => {
            marks.estimated_input_tokens = Some(count(value)?)
        }
        (Body::ModelCall(_), "estimated_output_tokens") => {
            marks.estimated_output_tokens = Some(count(value)?)
        }
        (Body::ModelCall(_), "unfinished") => marks.unfinished = flag(value)?,
        (Body::ModelCall(_), "response_id") => marks.response_id = Some(text(value)?),
        (Body::ModelCall(_), "exchange") => marks.exchange = Some(take(value.as_object_mut()?)),
        (Body::ToolCall(_), "log") => marks.log = Some(text(value)?),
        (Body::ToolCall(_), "shown") => marks.shown = Some(text(value)?),
        (Body::ToolCall(_), "spilled_to") => marks.spilled_to = Some(text(value)?),
        (Body::ToolCall(_), "answered_by") => marks.answered_by = Some(variant(value)?),
        (Body::ToolCall(_), _) if *value == true && marks.handling.is_none() => {
            marks.handling = Some(key.parse().ok()?);
        }
        (Body::StateWrite(_), "source") => marks.source = Some(text(value)?),
        (Body::StateWrite(_), "evidence") => marks.evidence = Some(text(value)?),
        (Body::StateWrite(_), "checked") => marks.checked = flag(value)?,
        (Body::StateWrite(_), "base64") => marks.base64 = Some(text(value)?),
        (Body::StateWrite(_), "executable") => marks.executable = flag(value)?,
        (Body::Snapshot(_), "partial") => marks.partial = flag(value)?,
        (Body::Snapshot(_), "checkpoint") => marks.checkpoint = Some(lossless(value)?),
        (Body::Arbitration(_), "undecided") => marks.undecided = Some(text(value)?),
        (Body::Verification(_), "relies_on") => marks.relies_on = Some(lossless(value)?),
        (Body::Verification(_), "tampered") => marks.tampered = Some(lossless(value)?),
        (Body::Compaction(_), "open_items") => marks.open_items = Some(text(value)?),
        (Body::Notice(_), "requests") => marks.requests = Some(lossless(value)?),
        (Body::End(_), "reply") => marks.reply = Some(text(value)?),
        (Body::End(_), "best_round") => marks.best_round = Some(lossless(value)?),
        (Body::End(_), "outcome") => marks.outcome = Some(variant(value)?),
        _ => return None,
    }
    Some(())
}

fn text(value: &mut Value) -> Option<String> {
    if let Value::String(text) = value { Some(take(text)) } else { None }
}

/// A flag that is off is never written, so `false` is not ours.
fn flag(value: &mut Value) -> Option<bool> {
    value.as_bool().filter(|&flag| flag)
}

fn count(value: &mut Value) -> Option<u64> {
    value.as_u64().and(crate::json::count(value))
}

fn variant<T: FromStr>(value: &mut Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

/// `value` as a `T`, if writing that gives `value` again.
fn lossless<T: Serialize + DeserializeOwned>(value: &mut Value) -> Option<T> {
    T::deserialize(&*value).ok().filter(|read| json!(read) == *value)
}
