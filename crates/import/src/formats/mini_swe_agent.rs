//! mini-swe-agent's trajectories: a list of messages, in an envelope or bare.

use std::collections::VecDeque;
use std::sync::LazyLock;

use loopscope_trace::{
    ChatMessage, End, EndStatus, ErrorKind, EscalationSource, ModelCall, Role, Timestamp, ToolCall,
    json, read_usage,
};
use loopscope_wire::read_messages;
use regex::Regex;
use serde_json::Value;

use super::Format;
use super::log_reader::{self, Log};
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::fields::{dollars, field, list, text};

pub(super) const FORMAT: Format =
    Format { name: "mini-swe-agent", recognises, reader: log_reader::reader::<Run> };

static COMMAND: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let fenced = r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```";
    Regex::new(&format!("(?s){fenced}|<mswea_bash_command>(.*?)</mswea_bash_command>")).ok()
});

fn recognises(records: &[Value]) -> bool {
    is_transcript(records) || records.iter().any(is_envelope)
}

fn is_envelope(record: &Value) -> bool {
    text(&record["trajectory_format"]).starts_with("mini-swe-agent")
        || record["info"]["mini_version"].is_string()
        || is_transcript(list(&record["messages"]))
}

fn is_transcript(messages: &[Value]) -> bool {
    messages.iter().any(|message| {
        let content = &message["content"];
        let words = content.as_str().unwrap_or(text(&content[0]["text"]));
        message["role"].is_string()
            && (words.starts_with("<returncode>") || message["extra"]["actions"].is_array())
    })
}

impl Log for Run {
    fn is_whole(record: &Value) -> bool {
        record["messages"].is_array()
    }

    fn read_whole(draft: &mut Draft, record: &Value, title: Option<String>) {
        let info = &record["info"];
        let mut run = Self::new(draft, json::name(&record["instance_id"]).or(title));
        agent_log::note_instance(draft, &record["instance_id"]);
        run.model = json::name(&info["config"]["model"]["model_name"]);
        let folder = json::name(&info["config"]["environment"]["cwd"]);
        draft.header.environment = folder.map(|cwd| serde_json::json!({ "cwd": cwd }));
        list(&record["messages"]).iter().for_each(|message| run.read(draft, message));
        // The file is saved after every step, and has no exit status until the last.
        if !text(&info["exit_status"]).is_empty() {
            agent_log::finish(draft, end(info));
        }
    }

    fn check_entry(record: &Value) -> Result<(), String> {
        if field(record, &["role", "type", "object"]).is_null() {
            return Err("not a mini-swe-agent message: it has no `role`".into());
        }
        Ok(())
    }

    fn begin_bare(draft: &mut Draft, title: Option<String>) -> Self {
        Self::new(draft, title)
    }

    fn read_entry(&mut self, draft: &mut Draft, message: &Value) {
        if message["role"] == "exit" {
            agent_log::finish(draft, end(&message["extra"]));
        }
        self.read(draft, message);
    }
}

struct Run {
    chat: Conversation,
    model: Option<String>,
    messages: usize,
    last_time: Option<Timestamp>,
    /// The commands that were written as text and have no answer yet.
    waiting: VecDeque<usize>,
}

impl Run {
    fn new(draft: &mut Draft, name: Option<String>) -> Self {
        draft.header.name = name;
        draft.header.escalations = EscalationSource::Derived;
        let chat = Conversation::new("mini-swe-agent");
        Self { chat, model: None, messages: 0, last_time: None, waiting: VecDeque::new() }
    }

    fn read(&mut self, draft: &mut Draft, recorded: &Value) {
        let extra = &recorded["extra"];
        let time = Some(&extra["timestamp"]).filter(|it| !it.is_null());
        let id = format!("message-{}", self.messages);
        let place = agent_log::place(id, time.unwrap_or(&recorded["timestamp"]), self.messages);
        self.messages += 1;
        draft.count(Use::Read, text(field(recorded, &["role", "type", "object"])));
        if recorded["role"] == "exit" {
            return;
        }
        let mut message = chat_message(recorded);
        match message.role {
            Role::Assistant => self.add_reply(draft, &place, message, recorded),
            Role::User if draft.header.task.is_some() => {
                self.add_answer(draft, &place, message, extra)
            }
            role => {
                message.is_error = failed(&message, extra).filter(|_| role == Role::Tool);
                self.chat.add(draft, &place, message, ModelCall::default());
            }
        }
        self.last_time = place.time;
    }

    fn call(&self, response: &Value, extra: &Value) -> ModelCall {
        ModelCall {
            model: json::name(&response["model"]).or(self.model.clone()),
            usage: read_usage(&response["usage"]),
            cost_usd: dollars(&extra["cost"]),
            error: agent_log::cut_short(response),
            ..ModelCall::default()
        }
    }

    fn add_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        reply: ChatMessage,
        recorded: &Value,
    ) {
        let extra = &recorded["extra"];
        let commands =
            if reply.tool_calls.is_empty() { commands(&reply, extra) } else { Vec::new() };
        // With the Responses API, the message is the response itself.
        let response = if extra["response"].is_object() { &extra["response"] } else { recorded };
        let call = self.call(response, extra);
        let position = self.chat.add(draft, place, reply, call);
        agent_log::set_span(draft, position, self.last_time, place.time);
        self.waiting.clear();
        for command in commands {
            let args = serde_json::json!({ "command": command });
            let call = ToolCall { tool: "bash".into(), args, ..ToolCall::default() };
            self.waiting
                .push_back(agent_log::add_command(draft, &self.chat, place, position, call));
        }
    }

    /// After the task, user messages carry commands' output, format errors, and what a person at
    /// the terminal said.
    fn add_answer(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        message: ChatMessage,
        extra: &Value,
    ) {
        let (words, kind) = (message.text(), text(&extra["interrupt_type"]));
        if kind == "UserNewTask" || words.starts_with("The user added a new task") {
            self.chat.add(draft, place, message, ModelCall::default());
            return;
        }
        if kind == "FormatError" && extra["response"].is_object() {
            // The reply was paid for and then left out of the conversation.
            let call = ModelCall {
                input: self.chat.context.clone(),
                output: read_messages(&extra["response"]).pop().map(Into::into),
                error: Some("The reply held no command that could be run.".into()),
                ..self.call(&extra["response"], extra)
            };
            let place = Place { id: format!("{}.reply", place.id), ..place.clone() };
            draft.push(self.chat.event(&place, call));
        }
        let is_denial =
            kind == "UserRejection" || words.starts_with("Command not executed. The user");
        if kind == "UserInterruption" || words.starts_with("Interrupted by user") {
            agent_log::tell(draft, &self.chat, place, INTERRUPT, &words);
        } else if is_denial || !self.waiting.is_empty() {
            let last = draft.events().len().checked_sub(1);
            let position = self.waiting.pop_front().or(last);
            if let Some(call) = agent_log::tool_call_at(draft, position) {
                call.set_answer(words.as_ref().into(), failed(&message, extra));
                let timed_out =
                    words.starts_with("The last command") && words.contains("timed out");
                let kind = timed_out.then_some(ErrorKind::Timeout);
                agent_log::fail(draft, position, is_denial.then_some(ErrorKind::Denied).or(kind));
                agent_log::set_span(draft, position, self.last_time, place.time);
                if let Some(event) = position.and_then(|position| draft.edit(position)) {
                    event.source_index = place.source_index;
                }
            }
        } else if !words.is_empty() {
            agent_log::tell(draft, &self.chat, place, OBSERVATION, &words);
        }
        self.chat.context.push(message);
    }
}

/// The message without the bookkeeping beside it, which is not sent to the model.
fn chat_message(recorded: &Value) -> ChatMessage {
    let mut pieces = read_messages(recorded).into_iter();
    let mut message = pieces.next().unwrap_or_default();
    pieces.for_each(|piece| message.tool_calls.extend(piece.tool_calls));
    message.extra.clear();
    message
}

/// Version 1 does not list a reply's actions. It runs a command only if there is exactly one.
fn commands(reply: &ChatMessage, extra: &Value) -> Vec<String> {
    if let Some(actions) = extra["actions"].as_array() {
        return actions.iter().map(|action| text(&action["command"]).to_owned()).collect();
    }
    let words = reply.text();
    let found = COMMAND.iter().flat_map(|pattern| pattern.captures_iter(&words));
    let found: Vec<_> = found.map(|it| it.extract::<1>().1[0].trim().to_owned()).collect();
    if found.len() == 1 { found } else { Vec::new() }
}

fn failed(answer: &ChatMessage, extra: &Value) -> Option<bool> {
    let stated = || answer.text().strip_prefix("<returncode>")?.split_once('<')?.0.parse().ok();
    json::number(&extra["returncode"]).or_else(stated).map(|code| code != 0.0)
}

fn end(info: &Value) -> End {
    let exit = text(&info["exit_status"]);
    let status = match exit.to_ascii_lowercase().as_str() {
        "submitted" => EndStatus::Succeeded,
        "keyboardinterrupt" | "userinterruption" => EndStatus::Cancelled,
        limit if limit.contains("exceeded") => EndStatus::BudgetExceeded,
        _ => EndStatus::Failed,
    };
    let cost_usd = dollars(&info["model_stats"]["instance_cost"]);
    End { cost_usd, ..agent_log::ending(status, exit) }
}
