//! The state of a run that records none: its files, checks, outside effects and what it has read.

use foldhash::{HashMap, HashSet};
use loopscope_trace::effect::{Change, Edit, Effect};
use loopscope_trace::{Body, Event, ToolCall, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::KeyCounts;
use crate::agents::is_observation;
use crate::effects::{CallReading, Gain, ToolAnswer, subject};
use crate::text::fingerprint::hash;
use crate::text::wording::shortened;

/// One effect as a write to the derived state.
pub(super) struct Write<'a> {
    pub key: String,
    pub effect: &'a Effect,
    pub gain: Gain,
}

pub(super) fn writes<'a>(
    call: &'a ToolCall,
    reading: &'a CallReading,
) -> impl Iterator<Item = Write<'a>> {
    let whole_call = || match call.args["command"].as_str() {
        Some(command) => shortened(command, 300),
        None => subject(&call.tool, &json::unwrapped(&call.args)),
    };
    reading.effects.iter().zip(&reading.gains).map(move |(effect, &gain)| {
        let key = match effect {
            Effect::Read(read) => format!("read:{}", read.subject),
            Effect::Edit(Edit { path: Some(path), .. }) => format!("file:{path}"),
            Effect::Check(check) => format!("check:{}", check.command),
            Effect::Act(act) if act.on.starts_with(&act.what) => format!("act:{}", act.on),
            Effect::Act(act) => format!("act:{}({})", act.what, act.on),
            Effect::Note => format!("note:{}", call.tool),
            _ => format!("call:{}", whole_call()),
        };
        Write { key, effect, gain }
    })
}

impl Write<'_> {
    /// What the key holds after it. Only a file that was written whole is known here in full.
    pub fn value(&self, call: &ToolCall) -> Value {
        match self.effect {
            Effect::Edit(Edit { change: Change::Write { content }, .. }) => content.as_str().into(),
            Effect::Edit(edit) => serde_json::json!({ "last_edit": edit.change }),
            Effect::Check(check) => [check.summary()]
                .into_iter()
                .chain(check.failing.clone())
                .collect::<Vec<_>>()
                .join("\n")
                .into(),
            Effect::Note => json::unwrapped(&call.args).into_owned(),
            _ if call.answer().is_none() => Value::Null,
            _ => {
                let answer = ToolAnswer::of(call);
                answer.data.map_or_else(|| answer.text.into(), |data| data.into_owned())
            }
        }
    }

    pub fn is_rejected(&self) -> bool {
        matches!(self.effect, Effect::Edit(Edit { took: Some(false), .. }))
    }
}

/// The key that a user message writes, and its value.
pub(super) fn message_write(event: &Event) -> Option<(String, &Value)> {
    let Body::Message(message) = &event.body else { return None };
    let text = Some(&message.payload).filter(|_| event.is_from_user()).map(json::display)?;
    let key = match is_observation(event) {
        true => format!("observation: {}", crate::mask_volatile(&text)),
        false => format!("user: {text}"),
    };
    Some((key, &message.payload))
}

/// The keys that the open round has touched.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DerivedKeys {
    touched: HashMap<u64, Gain>,
    messages: HashSet<u64>,
}

impl DerivedKeys {
    pub fn touch(&mut self, key: &str, gain: Gain) {
        let best = self.touched.entry(hash(key)).or_default();
        *best =
            Gain { share: best.share.max(gain.share), is_novel: best.is_novel || gain.is_novel };
    }

    pub fn add_message(&mut self, key: &str) {
        let is_novel = self.messages.insert(hash(key));
        self.touch(key, Gain { share: is_novel.into(), is_novel });
    }

    pub fn changes(&self) -> KeyCounts {
        let count = |test: fn(&&Gain) -> bool| self.touched.values().filter(test).count() as u32;
        // Summed as integers, since a sum of floats would depend on the map's order.
        let moved: u32 = self.touched.values().map(|gain| (gain.share * 1e3).round() as u32).sum();
        let changed = count(|gain| gain.share > 0.0);
        KeyCounts {
            changed,
            novel: count(|gain| gain.is_novel),
            touched: self.touched.len() as u32,
            moved: Some(f64::from(moved.max(changed)) / 1e3),
        }
    }

    pub fn begin_round(&mut self) {
        self.touched.clear();
        self.touched.shrink_to(64);
    }
}
