//! The output of `qwen --output-format stream-json`. It has the shape of Claude Code's, but each
//! piece of a reply has its own id, and the input count includes the cache.

use foldhash::HashMap;
use loopscope_trace::{End, EndStatus, Event, ModelCall, Role, json, read_usage};
use loopscope_wire::read_messages;
use serde::Deserialize;
use serde_json::Value;

use super::{MAIN_AGENT, status_of};
use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place, SubagentNames};
use crate::fields::{list, text};
use crate::typed::{Flag, Text};

pub(super) fn is_line(record: &Value) -> bool {
    let message = &record["message"];
    record["qwen_code_version"].is_string()
        || record["type"] == "assistant"
            && record["session_id"].is_string()
            && message["id"] == record["uuid"]
            && !message["usage"]["total_tokens"].is_null()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Line {
    r#type: Text,
    subtype: Text,
    uuid: Text,
    session_id: Text,
    parent_tool_use_id: Text,
    cwd: Text,
    message: Value,
    is_error: Flag,
    usage: Value,
}

#[derive(Default)]
pub(super) struct Stream {
    /// By the tool call that started each.
    threads: HashMap<String, Thread>,
    /// What each call that starts a subagent calls it.
    descriptions: HashMap<String, String>,
    names: SubagentNames,
}

struct Thread {
    chat: Conversation,
    /// The reply whose usage has not come yet, and its blocks.
    open: Option<(usize, Vec<Value>)>,
}

impl Stream {
    /// Returns whether the line was read.
    pub fn add(&mut self, draft: &mut Draft, line: &Line) -> bool {
        if draft.declared_id.is_none() {
            agent_log::begin_session(draft, &line.session_id, None, &line.cwd);
        }
        let place = Place { id: line.uuid.0.clone(), ..Place::default() };
        let call = &line.parent_tool_use_id.0;
        let thread = self.threads.entry(call.clone()).or_insert_with(|| {
            let description = self.descriptions.remove(call).unwrap_or_default();
            let chat = match call.is_empty() {
                true => Conversation::new(MAIN_AGENT),
                false => Conversation::subagent(&description, MAIN_AGENT, &mut self.names),
            };
            Thread { chat, open: None }
        });
        match &*line.r#type {
            "assistant" => {
                let spawns = list(&line.message["content"]).iter();
                let spawns = spawns.filter(|it| it["input"]["subagent_type"].is_string());
                let named =
                    |it: &Value| (text(&it["id"]).into(), text(&it["input"]["description"]).into());
                self.descriptions.extend(spawns.map(named));
                thread.add_piece(draft, &place, &line.message);
            }
            "user" => thread.add_input(draft, &place, &line.message),
            "result" => {
                let status = if line.is_error.0 { EndStatus::Failed } else { EndStatus::Succeeded };
                let usage = Some(read_usage(&line.usage)).filter(|it| it.input_tokens > Some(0));
                let end = End {
                    usage: usage.unwrap_or_default(),
                    ..agent_log::ending(status, &line.subtype)
                };
                draft.push(Event::new("end", end));
            }
            _ => return false,
        }
        true
    }
}

impl Thread {
    fn add_piece(&mut self, draft: &mut Draft, place: &Place, message: &Value) {
        let (open, mut blocks) =
            self.open.take().map_or((None, Vec::new()), |it| (Some(it.0), it.1));
        blocks.extend_from_slice(list(&message["content"]));
        let reply = agent_log::message(Role::Assistant, &blocks.as_slice().into());
        match open {
            Some(position) => self.chat.revise_reply(draft, place, position, reply),
            None => {
                let call =
                    ModelCall { model: json::name(&message["model"]), ..ModelCall::default() };
                self.open = self.chat.reply(draft, place, None, reply, call).zip(Some(Vec::new()));
            }
        }
        let position = open.or(self.open.take().map(|it| it.0));
        let mut usage = read_usage(&message["usage"]);
        if usage.input_tokens > Some(0) {
            usage.input_tokens = json::count(&message["usage"]["input_tokens"]);
            agent_log::model_call_at(draft, position)
                .into_iter()
                .for_each(|it| it.usage = usage.clone());
        } else {
            self.open = position.zip(Some(blocks));
        }
    }

    fn add_input(&mut self, draft: &mut Draft, place: &Place, message: &Value) {
        self.open = None;
        for message in read_messages(message) {
            if message.role == Role::Tool {
                let status = status_of(message.is_error == Some(true), &message.text());
                self.chat.answer(draft, place, message, status);
            } else {
                self.chat.ask(draft, place, &message.text());
                self.chat.context.push(message);
            }
        }
    }
}
