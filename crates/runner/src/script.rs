//! Scripted models. A reply depends only on the messages that are sent.

use std::collections::BTreeMap;
use std::time::Duration;

use loopscope_trace::json::{self, Object};
use loopscope_trace::{ChatMessage, Content, Context, Role, ToolRequest};
use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::file::duration;

pub(crate) const PREFIX: &str = "scripted/";

/// The script that `model` names, if it is a scripted model.
pub(crate) fn name_in(model: &str) -> Option<&str> {
    model.strip_prefix(PREFIX)
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Script {
    /// A real model, at whose prices the estimated tokens are counted.
    pub priced_as: Option<String>,
    #[serde(deserialize_with = "duration")]
    pub delay: Option<Duration>,
    replies: Vec<Reply>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reply {
    /// Matched against what came after the model's last reply.
    when: Patterns,
    /// Matched against the whole conversation.
    seen: Patterns,
    unseen: Patterns,
    say: String,
    calls: Vec<ScriptedCall>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    tool: String,
    #[serde(default)]
    args: Object,
}

#[derive(Clone, Debug, Default)]
struct Patterns(Vec<Regex>);

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let patterns = match Value::deserialize(from)? {
            Value::Array(patterns) => patterns,
            one => vec![one],
        };
        let compile = |pattern: &Value| {
            Regex::new(&json::display(pattern)).map_err(|error| {
                let why = error.to_string();
                let why = why.rsplit("error: ").next().unwrap_or_default();
                D::Error::custom(format!(
                    "{why}, expected a regular expression, with \\ before ( or ["
                ))
            })
        };
        patterns.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }
}

type Captures = BTreeMap<String, String>;

impl Patterns {
    /// Whether all are in `text`. Named groups take the value of their last match.
    fn capture(&self, text: &str, captures: &mut Captures) -> bool {
        self.0.iter().all(|pattern| {
            let Some(found) = pattern.captures_iter(text).last() else { return false };
            let names = pattern.capture_names().flatten();
            captures
                .extend(names.filter_map(|it| Some((it.into(), found.name(it)?.as_str().into()))));
            true
        })
    }
}

impl Script {
    /// The first reply whose conditions hold. With none, the model says nothing.
    pub fn reply(&self, input: &Context, has_tools: bool) -> ChatMessage {
        let messages = input.messages();
        let new = messages.iter().rposition(|it| it.role == Role::Assistant).map_or(0, |it| it + 1);
        let texts: Vec<String> = messages.iter().map(|message| as_text(message)).collect();
        let (all, latest) = (texts.join("\n"), texts[new..].join("\n"));
        let usable = self.replies.iter().filter(|reply| has_tools || reply.calls.is_empty());
        for reply in usable {
            let mut captures = Captures::new();
            if reply.seen.capture(&all, &mut captures)
                && reply.when.capture(&latest, &mut captures)
                && !reply.unseen.0.iter().any(|pattern| pattern.is_match(&all))
            {
                return reply.written(&captures, input.len());
            }
        }
        ChatMessage::new(Role::Assistant, "")
    }
}

impl Reply {
    fn written(&self, captures: &Captures, position: usize) -> ChatMessage {
        let request = |(index, call): (usize, &ScriptedCall)| ToolRequest {
            id: format!("call_{position}_{index}"),
            name: call.tool.clone(),
            arguments: filled_in(&call.args.clone().into(), captures).to_string(),
        };
        let text = fill(self.say.trim(), captures);
        ChatMessage {
            role: Role::Assistant,
            content: (!text.is_empty() || self.calls.is_empty()).then_some(Content::Text(text)),
            tool_calls: self.calls.iter().enumerate().map(request).collect(),
            ..ChatMessage::default()
        }
    }
}

fn as_text(message: &ChatMessage) -> String {
    let calls = message.tool_calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
    std::iter::once(message.text().into_owned()).chain(calls).collect()
}

fn fill(text: &str, captures: &Captures) -> String {
    captures.iter().fold(text.into(), |text, (name, it)| text.replace(&format!("${{{name}}}"), it))
}

fn filled_in(value: &Value, captures: &Captures) -> Value {
    match value {
        Value::String(text) => fill(text, captures).into(),
        Value::Array(items) => items.iter().map(|item| filled_in(item, captures)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), filled_in(it, captures))).collect()
        }
        other => other.clone(),
    }
}
