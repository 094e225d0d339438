//! Tasks of Cline and of Roo Code, which grew from it: a task's `api_conversation_history.json`,
//! and the `.messages.json` of newer versions of Cline.

mod usage;
mod wording;

use std::collections::VecDeque;
use std::path::Path;

use loopscope_trace::{
    ChatMessage, Compaction, Context, ModelCall, Role, Timestamp, ToolRequest, json,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::usage::{COUNTS, Requests};
use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place, ToolStatus};
use crate::counts::Use;
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{between, doubts_about, field, is_uuid, list, text};
use crate::repeats::Repeats;
use crate::source::read_beside;
use crate::typed::{self, Flag, Text, Time};

pub(super) const FORMAT: Format = Format { name: "cline", recognises, reader };

const HISTORY: &str = "api_conversation_history.json";
const ENVIRONMENT: &str = "<environment_details>";

fn recognises(records: &[Value]) -> bool {
    let is_marked = |message: &Value| {
        let has_environment = |block: &Value| text(&block["text"]).starts_with(ENVIRONMENT);
        message["role"] == "assistant" && message["modelInfo"].is_object()
            || message["role"] == "user" && list(&message["content"]).iter().any(has_environment)
    };
    records.iter().any(|it| {
        is_marked(it)
            || is_session(it)
            || list(&it["messages"]).iter().any(|it| it["modelInfo"].is_object())
    }) || matches!(records, [only] if is_other_file(only))
}

fn is_session(record: &Value) -> bool {
    record["messages"].is_array()
        && matches!(text(&record["agent"]), "lead" | "subagent" | "teammate")
        && record["sessionId"].is_string()
}

/// The files beside a conversation that hold no events of their own.
fn is_other_file(record: &Value) -> bool {
    record["files_in_context"].is_array()
        || record["messages_path"].is_string() && record["session_id"].is_string()
        || record["source_prefix_hash"].is_string()
        || record["task"].is_string()
            && record["tokensIn"].is_number()
            && record["totalCost"].is_number()
}

/// An entry of `ui_messages.json`, which shows the same task to the person.
pub(super) fn is_display_entry(record: &Value) -> bool {
    matches!(text(&record["type"]), kind @ ("say" | "ask") if record[kind].is_string())
        && !record["ts"].is_null()
}

/// Whether this is a task's display log, and the conversation that it shows is beside it.
pub(super) fn is_read_with_its_task(path: &Path, records: &[Value]) -> bool {
    records.iter().any(is_display_entry) && path.with_file_name(HISTORY).is_file()
}

/// Roo Code, and Cline before it kept metrics, have their usage only in the display log.
pub(super) fn records_beside(history: &Path) -> Vec<Value> {
    if history.file_name().is_none_or(|name| name != HISTORY) {
        return Vec::new();
    }
    let beside = |name| read_beside(&history.with_file_name(name));
    let item = beside("history_item.json").pop().unwrap_or_default();
    let metadata = beside("task_metadata.json").pop().unwrap_or_default();
    let task =
        json!({"parentTaskId": item["parentTaskId"], "model_usage": metadata["model_usage"]});
    let requests = beside("ui_messages.json").into_iter().filter_map(|it| usage::request_in(&it));
    let says_something = item.is_object() || metadata.is_object();
    requests.chain(says_something.then_some(task)).collect()
}

/// A task's id is the name of its folder.
fn reader(path: &Path) -> Box<dyn Reader> {
    let folder = path.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap_or_default();
    let is_id = is_uuid(folder) || folder.len() == 13 && folder.parse::<u64>().is_ok();
    let id = if is_id && path.ends_with(HISTORY) { folder } else { "" };
    Box::new(Tasks { task: Task::new(id), lists: 0, repeats: Repeats::default() })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    role: Text,
    r#type: Text,
    content: Value,
    ts: Time,
    model_info: Value,
    metrics: Value,
    is_summary: Flag,
    is_truncation_marker: Flag,
}

struct Tasks {
    task: Task,
    lists: usize,
    repeats: Repeats,
}

impl Reader for Tasks {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let has_identity = !field(&record, &["ts", "sessionId"]).is_null();
        if has_identity && self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        if is_other_file(&record) {
            drafts.count(Use::Skipped, "metadata");
        } else if record.get("api_req_started").is_some() {
            drafts.set_kind("api_req_started");
            self.task.requests.0.push_back(record);
        } else if record.get("parentTaskId").is_some() {
            drafts.set_kind("metadata");
            self.task.parent = json::name(&record["parentTaskId"]);
            self.task.models = list(&record["model_usage"]).to_vec();
        } else if let Some(messages) = record["messages"].as_array() {
            let mut task = Task::new(text(&record["sessionId"]));
            task.parent = json::name(&record["origin"]["parentThreadId"])
                .filter(|_| record["agent"] != "lead");
            if let Some(prompt) = record["system_prompt"].as_str() {
                task.folder = wording::working_folder(prompt).unwrap_or_default().into();
                task.chat.context.push(ChatMessage::new(Role::System, prompt));
            }
            let run = format!("session {}", drafts.all().len());
            for (index, message) in messages.iter().enumerate() {
                if let Err(cause) = task.read(message, &run, drafts) {
                    drafts.count_entry(Use::Unknown, text(&message["role"]));
                    drafts.report(format!("message {index}: {cause}"));
                }
            }
        } else {
            self.task.read(&record, &self.lists.to_string(), drafts)?;
        }
        Ok(())
    }

    fn begin_list(&mut self) {
        (self.task, self.lists) = (Task::new(""), self.lists + 1);
    }
}

#[derive(Default)]
struct Task {
    id: String,
    parent: Option<String>,
    folder: String,
    chat: Conversation,
    messages: usize,
    requests: Requests,
    /// Each model that was chosen, and when.
    models: Vec<Value>,
    /// The model that Roo Code last told the model that it is.
    model: Option<String>,
    /// The id and the tool of each call of the last reply that has no answer yet.
    unanswered: VecDeque<(String, String)>,
}

impl Task {
    fn new(id: &str) -> Self {
        Self { id: id.into(), chat: Conversation::new("cline"), ..Self::default() }
    }

    fn read(&mut self, record: &Value, run: &str, drafts: &mut Drafts) -> Result<(), String> {
        let index = self.messages;
        self.messages += 1;
        let message: Message = typed::parse(record, "a message of a Cline task")?;
        doubts_about(&message.metrics, &COUNTS, &record["ts"])
            .into_iter()
            .for_each(|it| drafts.report(it));
        let (place, draft) =
            (agent_log::place(format!("m{index}"), &record["ts"], index), drafts.run(run));
        let mut counted = (Use::Read, &*message.role);
        match &*message.role {
            _ if message.is_summary.0 => {
                let summary = agent_log::message(Role::User, &message.content);
                let compaction =
                    Compaction { summary: Some(summary.text().into()), ..Compaction::default() };
                self.chat.compact(draft, &place, compaction, Context::from_iter([summary]));
            }
            _ if message.is_truncation_marker.0 => counted = (Use::Skipped, "truncation marker"),
            _ if &*message.r#type == "reasoning" => counted = (Use::Skipped, "reasoning"),
            "user" => self.add_input(draft, &place, &message.content),
            "assistant" => self.add_reply(draft, &place, index, &message),
            _ => {
                return Err("a message of a Cline task needs the role `user` or `assistant`".into());
            }
        }
        draft.count(counted.0, counted.1);
        if index == 0 {
            agent_log::begin_session(draft, &self.id, message.ts.0, &self.folder);
            agent_log::note_fresh_shells(draft);
            let spawn_hints = Vec::from_iter(draft.header.task.clone());
            draft.subagent_of =
                self.parent.take().map(|parent| SubagentLink { parent, spawn_hints });
        }
        Ok(())
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, index: usize, message: &Message) {
        let mut reply = agent_log::message(Role::Assistant, &message.content);
        let whole = reply.text().into_owned();
        let (words, written) = wording::split_calls(&whole);
        if reply.tool_calls.is_empty() && !written.is_empty() {
            let request = |(number, (name, arguments)): (usize, (String, Value))| ToolRequest {
                id: format!("{}-{number}", place.id),
                name,
                arguments: arguments.to_string(),
            };
            let tool_calls = written.into_iter().enumerate().map(request).collect();
            reply = ChatMessage {
                tool_calls,
                reasoning: reply.reasoning,
                ..ChatMessage::new(Role::Assistant, words)
            };
        }
        self.unanswered =
            reply.tool_calls.iter().map(|it| (it.id.clone(), it.name.clone())).collect();

        let request = self.requests.take(message.ts.0, index);
        let began = Timestamp::from_json(&request["ts"]);
        let was_chosen = |it: &&Value| Timestamp::from_json(&it["ts"]) <= message.ts.0.or(began);
        let chosen =
            self.models.iter().rfind(was_chosen).or(self.models.first()).unwrap_or(&Value::Null);
        let info = if message.model_info.is_object() { &message.model_info } else { chosen };
        let provider = text(field(info, &["providerId", "provider", "model_provider_id"]));
        let (usage, cost_usd) = usage::spend(&message.metrics, &request, provider);
        let model = json::name(field(info, &["modelId", "id", "model_id"])).or(self.model.clone());
        let error = whole.trim_end().ends_with("[Response interrupted by API Error]");
        let error = error.then(|| "the reply was interrupted by an error of the API".into());
        let call = ModelCall { model, usage, cost_usd, error, ..ModelCall::default() };
        let began = began.or_else(|| agent_log::latest_time(draft));
        self.chat.reply(draft, place, began, reply, call);
        if whole.trim_end().ends_with("[Response interrupted by user]") {
            self.chat.interrupt(draft, &place.beside("stop"), "The reply was stopped.");
        }
    }

    /// A user's message holds tools' answers, the person's words, and much that the program adds.
    fn add_input(&mut self, draft: &mut Draft, place: &Place, content: &Value) {
        let lone = [json!({"type": "text", "text": content})];
        let blocks = if content.is_string() { &lone[..] } else { list(content) };
        let is_environment = |block: &Value| text(&block["text"]).starts_with(ENVIRONMENT);
        // Where the program adds nothing, it does not tag the person's words either.
        let is_plain = matches!(blocks, [only] if !is_environment(only));
        let (mut blocks, mut others, mut typed) =
            (blocks.iter().peekable(), Vec::new(), Vec::new());
        while let Some(block) = blocks.next() {
            let words = text(&block["text"]);
            let result =
                wording::result_in(words).or(Some(words).filter(|it| wording::is_skipped_call(it)));
            if block["type"] == "tool_result" {
                typed.extend(self.add_native_answer(draft, place, block));
            } else if let Some(result) = result.filter(|_| !self.unanswered.is_empty()) {
                // Earlier versions put the answer in a block of its own.
                let own = blocks.next_if(|it| result.is_empty() && !is_environment(it));
                let result = own.map_or(result, |block| text(&block["text"]));
                let id = self.unanswered.front().map(|(id, _)| id.clone()).unwrap_or_default();
                typed.extend(self.add_answer(
                    draft,
                    place,
                    &id,
                    result,
                    wording::status_of(result),
                ));
            } else {
                if is_environment(block) {
                    self.folder = wording::working_folder(words).unwrap_or(&self.folder).into();
                    self.model = between(words, "<model>", "</model>")
                        .map(str::to_owned)
                        .or(self.model.take());
                } else if let Some(words) = wording::typed_in(words) {
                    typed.push(words.to_owned());
                } else if wording::is_reminder(words) {
                    agent_log::tell(
                        draft,
                        &self.chat,
                        &place.beside("reminder"),
                        agent_log::OBSERVATION,
                        words,
                    );
                } else if is_plain {
                    typed.push(words.to_owned());
                }
                others.push(block.clone());
            }
        }
        if !typed.is_empty() {
            self.chat.ask(draft, place, &typed.join("\n"));
        }
        if !others.is_empty() {
            self.chat.context.push(agent_log::message(Role::User, &others.into()));
        }
    }

    fn add_native_answer(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        block: &Value,
    ) -> Option<String> {
        let (said, status) = wording::outcomes(&block["content"]).unwrap_or_else(|| {
            let whole = agent_log::message(Role::User, &block["content"]).text().into_owned();
            let said = wording::result_in(&whole).unwrap_or(&whole);
            (said.to_owned(), wording::status_of(said))
        });
        let is_flagged = json::flag(&block["is_error"]) == Some(true) && status == ToolStatus::Ok;
        let status = if is_flagged { ToolStatus::Failed } else { status };
        self.add_answer(draft, place, text(&block["tool_use_id"]), &said, status)
    }

    /// Returns the person's words, where the tool was one that waits for them.
    fn add_answer(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        id: &str,
        said: &str,
        status: ToolStatus,
    ) -> Option<String> {
        self.chat.answer(
            draft,
            &place.beside("answer"),
            ChatMessage::tool_result(id, said),
            status,
        );
        let (_, tool) =
            self.unanswered.remove(self.unanswered.iter().position(|(it, _)| it == id)?)?;
        let waits = ["attempt_completion", "ask_followup_question", "plan_mode_respond"]
            .contains(&tool.as_str());
        wording::typed_in(said).filter(|_| waits || status == ToolStatus::Denied).map(str::to_owned)
    }
}
