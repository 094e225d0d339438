//! The Agent Trajectory Interchange Format, which Harbor and other harnesses write.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    ChatMessage, Compaction, End, EscalationSource, Event, ModelCall, Notice, Reasoning, Role,
    SharedJson, Timestamp, ToolCall, ToolRequest, Usage, json, read_usage,
};
use serde_json::Value;

use super::log_reader::file_title;
use super::{Format, Reader};
use crate::agent_log::{self, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::{REPEAT, Use};
use crate::draft::{Draft, Drafts};
use crate::fields::{dollars, field, list, text};
use crate::repeats::Repeats;

pub(super) const FORMAT: Format = Format {
    name: "atif",
    recognises: |records| records.iter().any(is_trajectory),
    reader: |path| Box::new(Runs { title: title(path), repeats: Repeats::default() }),
};

/// A step may state that it made several calls. The bound stops a tiny file from creating millions.
const MAX_CALLS_IN_STEP: u64 = 100;

fn is_trajectory(record: &Value) -> bool {
    text(&record["schema_version"]).starts_with("ATIF")
        || record["agent"]["name"].is_string() && !record["steps"][0]["step_id"].is_null()
}

/// Harbor writes every run to `<trial>/agent/trajectory.json`.
fn title(path: &Path) -> Option<String> {
    let title = file_title(path)?;
    let trial = path.parent().filter(|folder| folder.ends_with("agent")).and_then(Path::parent);
    match (title.strip_prefix("trajectory"), trial.and_then(Path::file_name)) {
        (Some(part), Some(trial)) => Some(format!("{}{part}", trial.to_string_lossy())),
        _ => Some(title),
    }
}

struct Runs {
    title: Option<String>,
    repeats: Repeats,
}

impl Reader for Runs {
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if !record["steps"].is_array() {
            return Err("not an ATIF trajectory: it has no list of `steps`".into());
        }
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        // No id is declared: a run's continuations and subagents all share its `session_id`.
        let draft = drafts.another_run();
        draft.header.name.clone_from(&self.title);
        draft.header.escalations = EscalationSource::Unknown;
        draft.header.environment = Some(serde_json::json!({
            "session": record["session_id"], "version": record["agent"]["version"],
        }));
        Trajectory::new(&record, None, String::new()).read(draft);
        let end = end(draft, &record["final_metrics"]);
        match json::name(&record["continued_trajectory_ref"]) {
            Some(file) => {
                let words =
                    format!("The run goes on in {file}, which is read as a run of its own.");
                draft.push(Event::new("continued", Notice::new("continued", words)));
            }
            None => agent_log::finish(draft, end),
        }
        Ok(())
    }
}

/// The stated totals can cover other files too, so they are used only for what no step records.
fn end(draft: &Draft, totals: &Value) -> End {
    let mut calls = draft.events().iter().filter_map(Event::model_call);
    let mut end = End::default();
    if calls.clone().all(|call| call.usage.is_unknown()) {
        end.usage = Usage {
            input_tokens: json::count(&totals["total_prompt_tokens"]),
            output_tokens: json::count(&totals["total_completion_tokens"]),
            cache_read_tokens: json::count(&totals["total_cached_tokens"]),
            ..Usage::default()
        };
    }
    if calls.all(|call| call.cost_usd.is_none()) {
        end.cost_usd = dollars(&totals["total_cost_usd"]);
    }
    end
}

struct Trajectory<'a> {
    record: &'a Value,
    chat: Conversation,
    /// Goes before the ids of a subagent's events.
    prefix: String,
    tools: Option<SharedJson>,
    /// The embedded subagents that have been read, by position.
    subagents_read: HashSet<usize>,
    sidechains: HashMap<String, Conversation>,
}

impl<'a> Trajectory<'a> {
    fn new(record: &'a Value, parent: Option<&str>, prefix: String) -> Self {
        let name = json::name(&record["agent"]["name"]).unwrap_or_else(|| "agent".into());
        let mut chat = Conversation::new(match parent {
            Some(parent) if parent == name => format!("{name} subagent"),
            _ => name,
        });
        chat.parent_agent = parent.map(str::to_owned);
        let tools = Some(&record["agent"]["tool_definitions"]).filter(|it| !list(it).is_empty());
        let tools = tools.cloned().map(SharedJson::new);
        Self {
            record,
            chat,
            prefix,
            tools,
            subagents_read: HashSet::default(),
            sidechains: HashMap::default(),
        }
    }

    fn read(mut self, draft: &mut Draft) {
        let mut repeats = Repeats::default();
        for (index, step) in list(&self.record["steps"]).iter().enumerate() {
            let number = json::name(&step["step_id"]);
            if number.is_some() && repeats.is_repeat(step) {
                draft.count(Use::Skipped, REPEAT);
                continue;
            }
            let source = text(&step["source"]);
            let is_known = source == "agent" || Role::parse(source).is_some();
            draft.count(if is_known { Use::Read } else { Use::Unknown }, source);
            let id = format!("{}step-{}", self.prefix, number.unwrap_or((index + 1).to_string()));
            let mut place = agent_log::place(id, &step["timestamp"], index);
            place.source_index = place.source_index.filter(|_| self.prefix.is_empty());
            if step["extra"]["is_sidechain"] == true {
                self.read_sidechain_step(draft, &place, step);
            } else {
                self.read_step(draft, &place, step);
            }
        }
        for position in 0..list(&self.record["subagent_trajectories"]).len() {
            self.read_subagent(draft, position);
        }
    }

    /// Harbor lists the steps of Claude Code's subagents among their parent's.
    fn read_sidechain_step(&mut self, draft: &mut Draft, place: &Place, step: &Value) {
        let name =
            format!("subagent {:.8}", text(&step["extra"]["agent_id"])).trim_end().to_owned();
        let mut chat = self.sidechains.remove(&name).unwrap_or_else(|| Conversation::new(&name));
        chat.parent_agent = Some(self.chat.agent.clone());
        let parent = std::mem::replace(&mut self.chat, chat);
        self.read_step(draft, place, step);
        self.sidechains.insert(name, std::mem::replace(&mut self.chat, parent));
    }

    fn read_step(&mut self, draft: &mut Draft, place: &Place, step: &Value) {
        let role = match text(&step["source"]) {
            "agent" => Role::Assistant,
            source => Role::parse(source).filter(|role| *role != Role::Tool).unwrap_or_default(),
        };
        let message = chat_message(role, step);
        let answers = answers(step, &message.tool_calls);
        if step["is_copied_context"] == true {
            if role == Role::User {
                draft.header.task.get_or_insert_with(|| message.text().into());
            }
            self.chat.context.push(message);
            return answers.into_iter().for_each(|answer| self.chat.context.push(answer));
        }
        let management = &step["extra"]["context_management"];
        if management.is_object() {
            self.compact(draft, place, management, answers);
        } else if role == Role::Assistant && json::count(&step["llm_call_count"]) == Some(0) {
            self.dispatch(draft, place, message, answers);
        } else {
            if role == Role::Assistant {
                self.add_reply(draft, place, message, step);
            } else {
                self.chat.add(draft, place, message, ModelCall::default());
            }
            self.add_answers(draft, place, answers, step);
        }
        let results = list(&step["observation"]["results"]).iter();
        for reference in results.flat_map(|result| list(&result["subagent_trajectory_ref"])) {
            self.follow(draft, place, reference);
        }
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, reply: ChatMessage, step: &Value) {
        let model =
            json::name(&step["model_name"]).or(json::name(&self.record["agent"]["model_name"]));
        let calls = json::count(&step["llm_call_count"]).unwrap_or(1).min(MAX_CALLS_IN_STEP);
        for number in 1..calls {
            let call = ModelCall { model: model.clone(), ..ModelCall::default() };
            let id = format!("{}.call-{number}", place.id);
            draft.push(Event { id, derived: true, ..self.chat.event(place, call) });
        }
        let metrics = &step["metrics"];
        let written =
            field(&metrics["extra"], &["cache_creation_input_tokens", "cache_write_tokens"]);
        let usage = Usage {
            input_tokens: json::count(&metrics["prompt_tokens"]),
            output_tokens: json::count(&metrics["completion_tokens"]),
            cache_read_tokens: json::count(&metrics["cached_tokens"]),
            cache_write_tokens: json::count(written),
            ..read_usage(&metrics["extra"])
        };
        let (cost_usd, tools) = (dollars(&metrics["cost_usd"]), self.tools.clone());
        let call = ModelCall { model, usage, cost_usd, tools, ..ModelCall::default() };
        let position = self.chat.add(draft, place, reply, call);
        set_invocation(draft, position, step);
    }

    fn add_answers(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        answers: Vec<ChatMessage>,
        step: &Value,
    ) {
        for (number, answer) in answers.into_iter().enumerate() {
            let id = format!("{}.result-{number}", place.id);
            let place = Place { id, time: None, ..place.clone() };
            if let Some(call_id) = answer.tool_call_id.clone() {
                let position = self.chat.add(draft, &place, answer, ModelCall::default());
                let call =
                    list(&step["tool_calls"]).iter().find(|it| it["tool_call_id"] == call_id);
                set_invocation(draft, position, call.unwrap_or(&Value::Null));
            } else {
                agent_log::tell(draft, &self.chat, &place, OBSERVATION, &answer.text());
                self.chat.context.push(answer);
            }
        }
    }

    /// A step in which the program called tools without asking a model.
    fn dispatch(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        step: ChatMessage,
        answers: Vec<ChatMessage>,
    ) {
        if !step.text().is_empty() {
            draft.push(self.chat.event(place, loopscope_trace::AgentMessage::new(step.text())));
        }
        for (number, request) in step.tool_calls.iter().enumerate() {
            let mut call = ToolCall {
                tool: request.name.clone(),
                args: request.args(),
                call_id: Some(request.id.clone()),
                ..ToolCall::default()
            };
            if let Some(answer) = answers.iter().find(|it| it.tool_call_id == call.call_id) {
                call.set_answer(answer.text().into(), answer.is_error);
            }
            let id = format!("{}.{number}", place.id);
            draft.push(Event { id, ..self.chat.event(place, call) });
        }
        std::iter::once(step).chain(answers).for_each(|message| self.chat.context.push(message));
    }

    fn compact(&mut self, draft: &mut Draft, place: &Place, how: &Value, kept: Vec<ChatMessage>) {
        let summary = kept.iter().map(ChatMessage::text).collect::<Vec<_>>().join("\n");
        let summary = Some(summary).filter(|summary| !summary.is_empty());
        draft.push(self.chat.event(place, Compaction { summary, ..Compaction::default() }));
        if how["boundary"] == "replace" {
            let messages = self.chat.context.messages();
            let prompts = messages.iter().take_while(|message| message.role.is_prompt()).count();
            self.chat.context = self.chat.context.truncated(prompts);
        }
        kept.into_iter().for_each(|message| self.chat.context.push(message));
    }

    fn follow(&mut self, draft: &mut Draft, place: &Place, reference: &Value) {
        let key =
            if reference["trajectory_id"].is_string() { "trajectory_id" } else { "session_id" };
        let mut embedded = list(&self.record["subagent_trajectories"]).iter();
        match embedded.position(|it| it[key].is_string() && it[key] == reference[key]) {
            Some(position) => self.read_subagent(draft, position),
            None => {
                let file = text(field(reference, &["trajectory_path", key]));
                let words = format!("A subagent's work is in {file}, and is not counted here.");
                let place = Place { id: format!("{}.{file}", place.id), ..place.clone() };
                draft.push(self.chat.event(&place, Notice::new("subagent_elsewhere", words)));
            }
        }
    }

    fn read_subagent(&mut self, draft: &mut Draft, position: usize) {
        if self.subagents_read.insert(position) {
            let record = &self.record["subagent_trajectories"][position];
            let id = json::name(&record["trajectory_id"]).unwrap_or(format!("subagent-{position}"));
            let prefix = format!("{}{id:.64}/", self.prefix);
            Trajectory::new(record, Some(&self.chat.agent), prefix).read(draft);
        }
    }
}

/// NeMo Agent Toolkit records when each call began and ended.
fn set_invocation(draft: &mut Draft, position: Option<usize>, call: &Value) {
    let time = |key: &str| Timestamp::from_json(&call["extra"]["invocation"][key]);
    agent_log::set_span(draft, position, time("start_timestamp"), time("end_timestamp"));
}

fn chat_message(role: Role, step: &Value) -> ChatMessage {
    let mut message = ChatMessage { role, ..agent_log::message(role, &step["message"]) };
    if role == Role::Assistant {
        let thought = json::name(&step["reasoning_content"]);
        message.reasoning.extend(thought.map(|text| Reasoning { text, ..Reasoning::default() }));
        message.tool_calls.extend(list(&step["tool_calls"]).iter().map(|call| ToolRequest {
            id: json::name(&call["tool_call_id"]).unwrap_or_default(),
            name: text(&call["function_name"]).into(),
            arguments: json::display(&call["arguments"]).into(),
        }));
    }
    message
}

/// A step's results. Those without a call id go to the last calls that have no other result, as
/// when one screen of output follows several commands. Any left over become user messages.
fn answers(step: &Value, calls: &[ToolRequest]) -> Vec<ChatMessage> {
    let results = list(&step["observation"]["results"]).iter();
    let results: Vec<_> = results.filter(|result| !result["content"].is_null()).collect();
    let source = |result: &Value| json::name(&result["source_call_id"]);
    let named: HashSet<_> = results.iter().filter_map(|result| source(result)).collect();
    let called: HashSet<_> = calls.iter().map(|call| &call.id).collect();
    let open: Vec<_> = calls.iter().filter(|call| !named.contains(&call.id)).collect();
    let unnamed = results.iter().filter(|result| source(result).is_none()).count();
    let mut open = open[open.len().saturating_sub(unnamed)..].iter();
    let answers = results.into_iter().map(|result| {
        let call_id = source(result).or_else(|| open.next().map(|call| call.id.clone()));
        let tool_call_id = call_id.filter(|id| called.contains(id));
        let role = if tool_call_id.is_some() { Role::Tool } else { Role::User };
        let is_error = json::flag(field(&result["extra"], &["is_error", "tool_result_is_error"]));
        ChatMessage { role, tool_call_id, is_error, ..agent_log::message(role, &result["content"]) }
    });
    answers.collect()
}
