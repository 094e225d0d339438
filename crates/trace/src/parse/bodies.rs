//! The fields of each kind of event.

use serde::Deserialize;
use serde_json::Value;

use super::fields::Fields;
use super::{ParseError, chat, own};
use crate::json::{self, Object};
use crate::{
    AgentMessage, Arbitration, Body, BrakeTrip, Compaction, End, Message, ModelCall, Notice, Role,
    SharedJson, Snapshot, StateRead, StateWrite, ToolCall, Usage, Verification,
    VerificationProblem, read_usage,
};

const COUNTS: [&str; 9] = [
    "input_tokens",
    "prompt_tokens",
    "output_tokens",
    "completion_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "audio_tokens",
    "web_searches",
];

pub(super) fn read(kind: String, fields: &mut Fields) -> Result<Body, ParseError> {
    let missing = |kind, field| ParseError::Missing { kind, field };
    Ok(match kind.as_str() {
        "message" => Body::Message(AgentMessage {
            to: fields.value("to"),
            intent: fields.name("intent"),
            payload: fields.raw("payload").unwrap_or_default(),
            reference_version: fields.value("reference_version"),
            timeout: fields.value("timeout"),
        }),
        "model_call" => Body::ModelCall(model_call(fields)),
        "tool_call" => Body::ToolCall(tool_call(fields)),
        "state_read" => Body::StateRead(StateRead {
            key: fields.text("key").ok_or(missing("state_read", "key"))?,
            version: fields.count("version"),
        }),
        "state_write" => Body::StateWrite(StateWrite {
            key: fields.text("key").ok_or(missing("state_write", "key"))?,
            value: fields.raw("value").unwrap_or_default(),
            based_on: fields.count("based_on"),
            kind: fields.name("kind").and_then(|kind| kind.parse().ok()),
            confidence: fields.number("confidence"),
            rejected: stated(fields.value("rejected")).map(|why| json::display(&why).into()),
        }),
        "snapshot" => Body::Snapshot(Snapshot {
            state: fields.object("state").ok_or(missing("snapshot", "state"))?,
        }),
        "arbitration" => Body::Arbitration(Arbitration {
            dispute: fields.value("dispute"),
            level: fields.choice("level", "`rule`, `arbiter` or `human`").unwrap_or_default(),
            parties: fields.names("parties"),
            verdict: fields.value("verdict"),
        }),
        "verification" => Body::Verification(Verification {
            passed: fields.flag("passed"),
            score: fields.number("score"),
            detail: fields.value("detail"),
            problems: fields.read("problems", "a list", problems).unwrap_or_default(),
        }),
        "compaction" => Body::Compaction(Compaction {
            tokens_before: fields.count("tokens_before"),
            tokens_after: fields.count("tokens_after"),
            summary: fields.text("summary"),
        }),
        "brake" => Body::Brake(BrakeTrip {
            brake: fields.text("brake").unwrap_or_default(),
            action: fields.name("action").map(Into::into),
            detail: fields.value("detail"),
        }),
        "notice" => Body::Notice(Notice {
            kind: fields.text("kind").unwrap_or_default(),
            text: fields.text("text").unwrap_or_default(),
        }),
        "end" => Body::End(end(fields)),
        _ => own::loop_event(&kind, fields).unwrap_or(Body::Unknown { r#type: kind }),
    })
}

/// Writers that always include a field say "none" with `false` or an empty string.
fn stated(value: Option<Value>) -> Option<Value> {
    value.filter(|value| value != false && value != "")
}

fn model_call(fields: &mut Fields) -> ModelCall {
    ModelCall {
        model: fields.name("model"),
        input: fields.read("input", "a list of chat messages", chat::context).unwrap_or_default(),
        input_partial: fields.flag("input_partial").unwrap_or(false),
        output: fields
            .value("output")
            .map(|output| Message::from(chat::message(&output, Role::Assistant))),
        params: fields.object("params"),
        tools: fields.value("tools").map(SharedJson::new),
        usage: usage(fields),
        cost_usd: fields.amount("cost_usd"),
        error: stated(fields.value("error")).map(|error| json::display(&error).into()),
    }
}

fn tool_call(fields: &mut Fields) -> ToolCall {
    let kinds = "`timeout`, `invalid`, `denied`, `conflict`, `failed` or `unknown_outcome`";
    ToolCall {
        tool: fields.text("tool").unwrap_or_default(),
        args: fields.raw("args").unwrap_or_default(),
        call_id: fields.text("call_id"),
        result: fields.raw("result"),
        error: stated(fields.value("error")),
        error_kind: fields.choice("error_kind", kinds),
        error_derived: fields.flag("error_derived").unwrap_or(false),
        idempotency_key: fields.name("idempotency_key"),
        effects: fields
            .read("effects", "a list of effects, each with a `kind`", |effects| {
                serde_json::from_value(effects.clone()).ok()
            })
            .unwrap_or_default(),
        file_before: fields.text("file_before"),
    }
}

fn end(fields: &mut Fields) -> End {
    let statuses = "`succeeded`, `failed`, `cancelled`, `budget_exceeded` or `blocked`";
    End {
        status: fields.choice("status", statuses).unwrap_or_default(),
        reason: fields.text("reason"),
        basis: fields.choice("basis", "`verified`, `labelled`, `claimed` or `unknown`"),
        usage: usage(fields),
        cost_usd: fields.amount("cost_usd"),
    }
}

fn usage(fields: &mut Fields) -> Usage {
    let Some(recorded) = fields.object("usage").map(Value::from) else { return Usage::default() };
    if let Ok(usage) = Usage::deserialize(&recorded) {
        return usage;
    }
    // People pass their provider's usage object straight through.
    let usage = read_usage(&recorded);
    let (ours, mut details) = (serde_json::json!(usage), Object::new());
    for (name, value) in recorded.as_object().into_iter().flatten() {
        let is_count = COUNTS.contains(&name.as_str());
        if is_count && json::count(value).is_none() && !value.is_null() {
            fields.refuse(&format!("usage.{name}"), "a whole number from 0", value.clone());
        } else if !is_count && ours.get(name) != Some(value) {
            details.insert(name.clone(), value.clone());
        }
    }
    if !details.is_empty() {
        fields.put("usage_details", details.into());
    }
    usage
}

fn problems(value: &Value) -> Option<Vec<VerificationProblem>> {
    let problem = |item: &Value| match item.as_object().cloned() {
        Some(mut extra) => VerificationProblem {
            text: extra
                .shift_remove("text")
                .map(|it| json::display(&it).into())
                .unwrap_or_default(),
            blocking: extra.shift_remove("blocking").as_ref().and_then(json::flag),
            extra,
        },
        None => VerificationProblem { text: json::display(item).into(), ..Default::default() },
    };
    Some(value.as_array()?.iter().map(problem).collect())
}
