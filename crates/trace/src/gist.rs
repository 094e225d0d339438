//! Any event as three pieces of text, for lists and tables.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Body, Event, json};

pub struct Gist<'a> {
    /// The model, tool, key, intent, level, brake, guard or status, whichever the event has.
    pub title: Option<Cow<'a, str>>,
    /// What was said, or a tool's arguments.
    pub text: Cow<'a, str>,
    /// A tool's answer, a verdict, or why something was refused.
    pub answer: Option<Cow<'a, str>>,
}

impl Event {
    /// Whether it is a call that failed, a write that was refused or a check that did not pass.
    pub fn failed(&self) -> bool {
        match &self.body {
            Body::ModelCall(call) => call.error.is_some(),
            Body::ToolCall(call) => call.failed(),
            Body::StateWrite(write) => write.rejected.is_some(),
            Body::Verification(check) => check.passed == Some(false),
            _ => false,
        }
    }

    pub fn gist<'a>(&'a self) -> Gist<'a> {
        let text = |text: &'a Option<String>| text.as_deref().map(Cow::from);
        let value = |value: &'a Option<Value>| value.as_ref().map(json::display);
        let (title, text, answer) = match &self.body {
            Body::Message(it) => (text(&it.intent), Some(json::display(&it.payload)), None),
            Body::ModelCall(it) => {
                (text(&it.model), it.output.as_ref().map(|it| it.text()), text(&it.error))
            }
            Body::ToolCall(it) => {
                let args = Some(&it.args).filter(|args| !args.is_null()).map(json::display);
                (Some(it.tool.as_str().into()), args, it.answer().map(json::display))
            }
            Body::StateRead(it) => {
                let version = it.version.map(|version| format!("version {version}").into());
                (Some(it.key.as_str().into()), version, None)
            }
            Body::StateWrite(it) => {
                (Some(it.key.as_str().into()), Some(json::display(&it.value)), text(&it.rejected))
            }
            Body::Snapshot(it) => {
                let keys: Vec<_> = it.state.keys().map(String::as_str).collect();
                (None, Some(keys.join(", ").into()), None)
            }
            Body::Arbitration(it) => (name(it.level), value(&it.dispute), value(&it.verdict)),
            Body::Verification(it) => {
                let verdict =
                    it.passed.map(|passed| if passed { "passed" } else { "failed" }.into());
                let problems = it.problems.iter().map(|problem| problem.text.as_str().into());
                let lines: Vec<_> = value(&it.detail).into_iter().chain(problems).collect();
                let score = it.score.map(|score| format!("score {score}").into());
                (verdict, Some(lines.join("\n").into()), score)
            }
            Body::Compaction(it) => {
                let sizes = it.tokens_before.zip(it.tokens_after);
                let sizes =
                    sizes.map(|(before, after)| format!("{before} → {after} tokens").into());
                (sizes, text(&it.summary), None)
            }
            Body::Brake(it) => (
                Some(it.brake.as_str().into()),
                value(&it.detail),
                it.action.as_ref().and_then(name),
            ),
            Body::Notice(it) => {
                (Some(it.kind.as_str().into()), Some(it.text.as_str().into()), None)
            }
            Body::Reminder(it) => (name(it.kind), Some(it.text.as_str().into()), None),
            Body::Question(it) => (None, Some(it.text.as_str().into()), None),
            Body::ToolStarted(it) => (Some(it.tool.as_str().into()), None, None),
            Body::End(it) => (name(it.status), text(&it.reason), None),
            Body::Unknown { .. } => {
                (None, serde_json::to_string(&self.extra).ok().map(Cow::from), None)
            }
        };
        Gist { title, text: text.unwrap_or_default(), answer }
    }
}

fn name(variant: impl ToString) -> Option<Cow<'static, str>> {
    Some(variant.to_string().into())
}
