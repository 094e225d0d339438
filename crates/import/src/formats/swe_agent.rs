//! SWE-agent's `.traj` files: the steps that were taken, and the history that restates them.

use loopscope_trace::{
    ChatMessage, Context, End, EndStatus, EscalationSource, Message, ModelCall, Role, ToolCall,
    Usage, json,
};
use loopscope_wire::read_messages;
use serde_json::Value;

use super::log_reader::file_title;
use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::draft::{Draft, Drafts};
use crate::fields::{dollars, field, list, text};
use crate::repeats::Repeats;

pub(super) const FORMAT: Format = Format {
    name: "swe-agent",
    recognises: |records| records.iter().any(is_run),
    reader: |path| Box::new(Runs { title: file_title(path), repeats: Repeats::default() }),
};

/// How many observations SWE-agent's usual settings show the model whole.
const OBSERVATIONS_KEPT: usize = 5;
/// How far ahead in the history a step's reply is sought, past replies that could not be parsed.
const MESSAGES_SEARCHED: usize = 64;

fn is_run(record: &Value) -> bool {
    let is_step = |step: &Value| step["action"].is_string() && step.get("observation").is_some();
    let is_reply =
        |message: &Value| message["role"] == "assistant" && message["action"].is_string();
    let has_steps = list(&record["trajectory"]).first().is_some_and(is_step);
    has_steps && !field(record, &["history", "info", "environment"]).is_null()
        || record["trajectory"].is_array() && record["info"]["model_stats"].is_object()
        || list(&record["history"]).iter().any(is_reply)
        || list(&record["attempts"]).first().is_some_and(is_run)
}

struct Runs {
    title: Option<String>,
    repeats: Repeats,
}

impl Reader for Runs {
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if !is_run(&record) {
            return Err("not a SWE-agent run: it has no `trajectory` or `history`".into());
        }
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        let name = json::name(&record["instance_id"]).or(self.title.clone());
        let attempts = list(&record["attempts"]);
        if attempts.is_empty() {
            read_run(drafts.another_run(), &record, name.clone());
        }
        for (number, attempt) in (1..).zip(attempts) {
            let name = name.as_ref().map(|name| format!("{name}, attempt {number}"));
            read_run(drafts.another_run(), attempt, name);
        }
        Ok(())
    }
}

fn read_run(draft: &mut Draft, record: &Value, name: Option<String>) {
    draft.header.name = name;
    crate::agent_log::note_instance(draft, &record["instance_id"]);
    draft.header.escalations = EscalationSource::Unknown;
    let config = json::unwrapped(&record["replay_config"]);
    draft.header.task = json::name(&config["problem_statement"]["text"]);
    let processors = field(&config["agent"], &["history_processors", "history_processor"]);
    let mut run = Run {
        draft,
        chat: Conversation::new("swe-agent"),
        history: list(&record["history"]),
        next: 0,
        model: json::name(&config["agent"]["model"]["name"]),
        may_elide: processors.is_null() || processors.to_string().contains("last_n"),
    };
    let steps = list(&record["trajectory"]);
    let first_reply = run.history.iter().position(is_own_reply).unwrap_or(run.history.len());
    run.read_opening(first_reply);
    steps.iter().for_each(|_| run.draft.count(Use::Read, "step"));
    run.history.iter().for_each(|message| run.draft.count(Use::Read, text(&message["role"])));
    if steps.is_empty() {
        let replies = run.history.iter().enumerate().filter(|(_, message)| is_own_reply(message));
        for (number, (index, _)) in replies.enumerate() {
            run.read_step(number, &Value::Null, Some(index));
        }
    }
    for (number, step) in steps.iter().enumerate() {
        run.read_step(number, step, run.find_reply(step));
    }
    if record["info"].is_object() {
        agent_log::finish(draft, end(&record["info"]));
    }
}

fn is_own_reply(message: &Value) -> bool {
    message["role"] == "assistant" && message["is_demo"] != true
}

struct Run<'a> {
    draft: &'a mut Draft,
    chat: Conversation,
    history: &'a [Value],
    /// The first message of the history that is not yet in the context.
    next: usize,
    model: Option<String>,
    may_elide: bool,
}

impl Run<'_> {
    /// The prompt, any worked example, and the task.
    fn read_opening(&mut self, len: usize) {
        for (index, recorded) in self.history.iter().enumerate().take(len) {
            let message = chat_message(recorded);
            if recorded["is_demo"] == true || message.role == Role::Tool {
                self.chat.context.push(message);
            } else {
                let place = agent_log::place(format!("message-{index}"), &Value::Null, index);
                self.chat.add(self.draft, &place, message, ModelCall::default());
            }
        }
        self.next = len;
    }

    fn find_reply(&self, step: &Value) -> Option<usize> {
        let ahead = self.history.iter().enumerate().skip(self.next).take(MESSAGES_SEARCHED);
        let same = |ours: &Value, theirs: &Value| {
            ours.is_string() && text(ours).trim() == text(theirs).trim()
        };
        let mut replies = ahead.filter(|(_, message)| is_own_reply(message));
        let found = replies.find(|(_, message)| {
            same(&step["action"], &message["action"])
                || same(&step["response"], &message["content"])
        });
        found.map(|(index, _)| index)
    }

    /// `index` is the place of the step's reply in the history, if it is there.
    fn read_step(&mut self, number: usize, step: &Value, index: Option<usize>) {
        let (mut recorded, mut restated) = (&Value::Null, &Value::Null);
        if let Some(index) = index {
            for skipped in self.history.get(self.next..index).unwrap_or_default() {
                self.chat.context.push(chat_message(skipped));
            }
            recorded = &self.history[index];
            let after = self.history.get(index + 1).filter(|it| it["role"] != "assistant");
            restated = after.unwrap_or(&Value::Null);
            self.next = index + 1 + usize::from(after.is_some());
        }
        let source_index = index.and_then(|index| index.try_into().ok());
        let place = Place { id: format!("step-{number}"), time: None, source_index };
        let reply = match recorded {
            Value::Null => {
                ChatMessage::new(Role::Assistant, text(field(step, &["response", "thought"])))
            }
            recorded => chat_message(recorded),
        };
        let call_id = reply.tool_calls.first().map(|request| request.id.clone());
        let position = self.add_reply(&place, reply, step, number);

        let observation = match &step["observation"] {
            Value::Null => {
                Some(chat_message(restated).text().into_owned()).filter(|_| !restated.is_null())
            }
            observation => Some(json::display(observation).into_owned()),
        };
        let mut shown = match restated {
            Value::Null => ChatMessage::new(Role::User, observation.clone().unwrap_or_default()),
            restated => chat_message(restated),
        };
        let action = text(&step["action"]).trim();
        let action = if action.is_empty() { text(&recorded["action"]).trim() } else { action };
        let command = if call_id.is_some() {
            (shown.role, shown.tool_call_id) = (Role::Tool, call_id);
            position.map(|position| position + 1)
        } else {
            action.split_whitespace().next().map(|program| {
                let args = serde_json::json!({ "command": action });
                let call =
                    ToolCall { tool: tool_name(program).into(), args, ..ToolCall::default() };
                agent_log::add_command(self.draft, &self.chat, &place, position, call)
            })
        };
        let Some(observation) = observation else { return };
        if shown.role == Role::Tool && command.is_some() {
            self.chat.add(self.draft, &place, shown, ModelCall::default());
        } else {
            self.chat.context.push(shown);
        }
        if let Some(call) = agent_log::tool_call_at(self.draft, command) {
            let is_refused_edit = observation.starts_with("Your proposed edit has introduced new");
            call.set_answer(observation.into(), is_refused_edit.then_some(true));
            call.error_derived |= is_refused_edit;
        }
        if let Some(event) = command.and_then(|position| self.draft.edit(position)) {
            event.duration_ms = json::number(&step["execution_time"]).map(|it| it * 1000.0);
            event.source_index =
                source_index.map(|index: u32| index + u32::from(!restated.is_null()));
        }
    }

    fn add_reply(
        &mut self,
        place: &Place,
        reply: ChatMessage,
        step: &Value,
        number: usize,
    ) -> Option<usize> {
        let input_partial = self.may_elide && number > OBSERVATIONS_KEPT;
        let call = ModelCall { model: self.model.clone(), input_partial, ..ModelCall::default() };
        let position = self.chat.add(self.draft, place, reply, call);
        // Since version 1.1 a step holds exactly what was sent.
        let sent = list(&step["query"]).iter().filter(|it| it["role"].is_string());
        let sent: Vec<Message> = sent.map(|message| chat_message(message).into()).collect();
        if let Some(call) =
            agent_log::model_call_at(self.draft, position).filter(|_| !sent.is_empty())
        {
            (call.input, call.input_partial) = (Context::restated(&call.input, sent), false);
        }
        position
    }
}

/// A command is known by its first word, unless that is a path, a variable or a comment.
fn tool_name(program: &str) -> &str {
    let is_name = program.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if is_name && program.len() <= 40 { program } else { "bash" }
}

fn chat_message(recorded: &Value) -> ChatMessage {
    let bare = serde_json::json!({
        "role": recorded["role"].as_str().unwrap_or("user"),
        "content": recorded["content"],
        "tool_calls": recorded["tool_calls"],
        "tool_call_id": recorded["tool_call_ids"][0],
    });
    read_messages(&bare).pop().unwrap_or_default()
}

fn end(info: &Value) -> End {
    let exit = text(&info["exit_status"]);
    // At a limit SWE-agent submits what it has, as in `submitted (exit_cost)`.
    let status = match exit {
        "" => EndStatus::Unknown,
        "submitted" => EndStatus::Succeeded,
        _ if ["cost", "context", "execution_time"].iter().any(|limit| exit.contains(limit)) => {
            EndStatus::BudgetExceeded
        }
        _ => EndStatus::Failed,
    };
    let stats = &info["model_stats"];
    // Replays and demonstrations write zeros for what they did not measure.
    let measured = |key: &str| json::count(&stats[key]).filter(|&count| count > 0);
    let (input_tokens, output_tokens) = (measured("tokens_sent"), measured("tokens_received"));
    End {
        usage: Usage { input_tokens, output_tokens, ..Usage::default() },
        cost_usd: dollars(&stats["instance_cost"]),
        ..agent_log::ending(status, exit)
    }
}
