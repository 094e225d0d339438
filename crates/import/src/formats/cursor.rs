//! Cursor's agent transcripts. They hold what was said and which tools were called, but no ids,
//! answers, models or usage.

use std::path::Path;

use loopscope_trace::{ModelCall, Role, Timestamp, json};
use loopscope_wire::read_content;
use serde::Deserialize;
use serde_json::Value;

use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place, ToolStatus};
use crate::counts::Use;
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{between, is_uuid};
use crate::typed::{self, Text};

pub(super) const FORMAT: Format = Format { name: "cursor", recognises, reader };

fn recognises(records: &[Value]) -> bool {
    records.iter().any(|record| {
        (record["role"] == "user" || record["role"] == "assistant")
            && record["message"]["content"].is_array()
            && record["type"].is_null()
            || record["type"] == "turn_ended" && record["status"].is_string()
    })
}

/// Only the path says which chat a transcript is: `ID/ID.jsonl`, or `ID/subagents/OTHER.jsonl`.
fn reader(path: &Path) -> Box<dyn Reader> {
    let mut names = path.iter().rev().map(|name| name.to_str().unwrap_or_default());
    let id = names.next().and_then(|name| name.split('.').next()).filter(|name| is_uuid(name));
    let parent = names.next().filter(|folder| *folder == "subagents").and(names.next());
    let agent = parent.map_or("cursor".into(), |_| format!("agent-{:.8}", id.unwrap_or("cursor")));
    Box::new(Transcript {
        id: id.unwrap_or_default().into(),
        parent: parent.map(str::to_owned),
        chat: Conversation::new(agent),
        messages: 0,
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    role: Text,
    message: Value,
    r#type: Text,
    status: Text,
    error: Text,
}

struct Transcript {
    id: String,
    parent: Option<String>,
    chat: Conversation,
    messages: usize,
}

impl Reader for Transcript {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let line: Line = typed::parse(&record, "a line of a Cursor transcript")?;
        let place = agent_log::place(format!("m{}", self.messages), &Value::Null, self.messages);
        // A chat that was left before its first reply has only the end of its turn.
        if self.messages == 0 && &*line.r#type == "turn_ended" {
            drafts.count(Use::Skipped, &line.r#type);
            return Ok(());
        }
        let draft = drafts.run("");
        if self.messages == 0 {
            agent_log::begin_session(draft, &self.id, None, "");
        }
        match (&*line.role, &*line.r#type) {
            ("user", _) => self.add_input(draft, &place, &line.message["content"]),
            ("assistant", _) => {
                let reply = agent_log::message(Role::Assistant, &line.message["content"]);
                let call =
                    ModelCall { model: json::name(&line.message["model"]), ..ModelCall::default() };
                self.chat.reply(draft, &place, None, reply, call);
            }
            ("", "") => return Err("a line of a Cursor transcript needs a `role`".into()),
            ("", _) => {
                let place = place.beside("end");
                if &*line.status == "aborted" || line.error.starts_with("User aborted") {
                    self.chat.interrupt(draft, &place, "The turn was stopped.");
                } else if !line.error.is_empty() {
                    self.chat.notice(draft, &place, "api_error", &line.error);
                } else {
                    drafts.count(Use::of(false, &line.r#type, "turn_ended"), &line.r#type);
                }
                return Ok(());
            }
            (other, _) => return Err(format!("a message has the unknown role `{other:.40}`")),
        }
        self.messages += 1;
        Ok(())
    }
}

impl Transcript {
    fn add_input(&mut self, draft: &mut Draft, place: &Place, content: &Value) {
        for message in read_content(Role::User, content) {
            if message.role == Role::Tool {
                let status = ToolStatus::of(message.is_error == Some(true));
                self.chat.answer(draft, place, message, status);
                continue;
            }
            let whole = message.text().into_owned();
            if self.messages == 0 {
                draft.header.time =
                    between(&whole, "<timestamp>", "</timestamp>").and_then(time_of);
            }
            // Cursor wraps the person's words, and anything that it adds, in tags.
            let untagged = Some(whole.as_str()).filter(|it| !it.trim_start().starts_with('<'));
            let Some(typed) = between(&whole, "<user_query>", "</user_query>").or(untagged) else {
                self.chat.observe(draft, place, message);
                continue;
            };
            if let Some(parent) = self.parent.take() {
                draft.subagent_of =
                    Some(SubagentLink { parent, spawn_hints: vec![typed.trim().into()] });
            }
            self.chat.ask(draft, place, typed.trim());
            self.chat.context.push(message);
        }
    }
}

/// Reads `Tuesday, Jun 16, 2026, 8:41 PM (UTC-4)`, which Cursor tells the model with each request.
fn time_of(told: &str) -> Option<Timestamp> {
    let words: Vec<_> = told.split([' ', ',', '(', ')']).filter(|it| !it.is_empty()).collect();
    let [_, month, day, year, clock, half, zone] = words[..] else { return None };
    let (hour, minute) = clock.split_once(':')?;
    let hour = hour.parse::<u8>().ok()? % 12 + if half == "PM" { 12 } else { 0 };
    let (sign, offset) = zone.strip_prefix("UTC")?.split_at_checked(1).unwrap_or(("+", "0"));
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
    Timestamp::parse(&format!(
        "{day} {month:.3} {year} {hour:02}:{minute} {sign}{hours:0>2}{minutes}"
    ))
}
