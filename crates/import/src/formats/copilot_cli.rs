//! The events of a Copilot CLI session, from its `events.jsonl` or `--output-format json`.

use foldhash::HashMap;
use loopscope_trace::{
    ChatMessage, Compaction, Context, End, EndStatus, ModelCall, Reasoning, ReportedTokens, Role,
    SideCall, Timestamp, ToolRequest, Usage, json,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place, SubagentNames, ToolStatus};
use crate::counts::Use;
use crate::draft::{Draft, Drafts};
use crate::fields::{doubts_about, field, list, text};
use crate::repeats::Repeats;
use crate::typed::{self, Flag, Text, Time, or_default};

pub(super) const FORMAT: Format =
    Format { name: "copilot-cli", recognises, reader: |_| Box::<Session>::default() };

const MAIN_AGENT: &str = "copilot";
const COUNTS: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
/// Progress, settings and prompts for the person. So is every event that is marked `ephemeral`.
const SKIPPED: &str = "assistant.turn_end assistant.reasoning assistant.intent assistant.usage \
    tool.execution_* tool.user_requested subagent.* hook.* permission.* skill.* command.* \
    external_tool.* elicitation.* exit_plan_mode.* user_input.* pending_messages.* capabilities.* \
    session.info session.warning session.idle session.handoff session.truncation session.usage_* \
    session.compaction_* session.context_changed session.mode_changed session.plan_changed \
    session.task_complete session.workspace_file_changed session.tools_updated session.mcp_* \
    session.skills_loaded session.permissions_changed result";

fn recognises(records: &[Value]) -> bool {
    let kinds = [
        "session.start",
        "session.tools_updated",
        "user.message",
        "assistant.message",
        "tool.execution_complete",
    ];
    records.iter().any(|it| {
        kinds.contains(&text(&it["type"])) && it["data"].is_object() || is_tracking_file(it)
    })
}

/// `tracking.json` in a session's folder, which holds no events.
fn is_tracking_file(record: &Value) -> bool {
    record["tracking"].is_boolean() && record["schema"].is_number()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    r#type: Text,
    id: Text,
    timestamp: Time,
    agent_id: Text,
    #[serde(deserialize_with = "or_default")]
    data: Data,
}

/// The fields of all the kinds of event that are read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    session_id: Text,
    context: Value,
    selected_model: Text,
    new_model: Text,
    title: Text,
    content: Text,
    transformed_content: Text,
    source: Text,
    is_autopilot_continuation: Flag,
    model: Text,
    reasoning_text: Text,
    tool_requests: Value,
    api_call_id: Text,
    output_tokens: Value,
    usage: Value,
    parent_tool_call_id: Text,
    tool_call_id: Text,
    success: Value,
    result: Value,
    error: Value,
    shell_execution: Value,
    agent_display_name: Text,
    agent_name: Text,
    message: Text,
    reason: Text,
    summary_content: Text,
    pre_compaction_tokens: Value,
    post_compaction_tokens: Value,
    shutdown_type: Text,
    model_metrics: Value,
}

#[derive(Default)]
struct Session {
    /// By the tool call that started each, which is none for the main one.
    threads: HashMap<String, Thread>,
    /// That call, by the subagent's id.
    calls_of_agents: HashMap<String, String>,
    /// The caller and the description of each call that may start a subagent.
    spawns: HashMap<String, (String, String)>,
    names: SubagentNames,
    repeats: Repeats,
    has_usage_records: bool,
    /// What the processes that have ended used.
    totals: Usage,
}

#[derive(Default)]
struct Thread {
    chat: Conversation,
    model: Option<String>,
    turn_began: Option<Timestamp>,
    /// The usage record that waits for its reply.
    usage: Option<Value>,
    last_reply: Option<usize>,
    /// The provider's id of the last reply, which may come in pieces, and the reply so far.
    pieces: Option<(String, ChatMessage)>,
}

impl Reader for Session {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if is_tracking_file(&record) {
            drafts.count(Use::Skipped, "tracking");
            return Ok(());
        }
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        let line: Line = typed::parse(&record, "an event of Copilot CLI")?;
        if line.r#type.is_empty() {
            return Err("an event of Copilot CLI needs a `type`".into());
        }
        let doubts = doubts_about(&line.data.usage, &COUNTS, &record["timestamp"]);
        doubts.into_iter().for_each(|doubt| drafts.report(doubt));
        let is_read = self.add(drafts.run(""), &line);
        let known = if record["ephemeral"] == true { "*" } else { SKIPPED };
        drafts.count(Use::of(is_read, &line.r#type, known), &line.r#type);
        Ok(())
    }
}

impl Session {
    /// Returns whether the line was read.
    fn add(&mut self, draft: &mut Draft, line: &Line) -> bool {
        let Line { data, .. } = line;
        let place = Place { id: line.id.0.clone(), time: line.timestamp.0, source_index: None };
        if self.threads.is_empty() || &*line.r#type == "session.start" {
            agent_log::begin_session(
                draft,
                &data.session_id,
                place.time,
                text(&data.context["cwd"]),
            );
        }
        match &*line.r#type {
            "session.title_changed" => {
                draft.header.name = data.title.given().or(draft.header.name.take())
            }
            "session.shutdown" => {
                self.shut_down(draft, data);
                return true;
            }
            "subagent.started" => {
                self.calls_of_agents.extend(line.agent_id.given().zip(data.tool_call_id.given()));
                let name = data.agent_display_name.given().unwrap_or(data.agent_name.0.clone());
                self.spawns.entry(data.tool_call_id.0.clone()).or_insert((MAIN_AGENT.into(), name));
                return true;
            }
            "session.usage_record" => self.has_usage_records = true,
            _ => {}
        }
        let call = data.parent_tool_call_id.given();
        let call = call.or_else(|| self.calls_of_agents.get(&*line.agent_id).cloned());
        let thread = self.threads.entry(call.unwrap_or_default()).or_insert_with_key(|call| {
            let chat = match self.spawns.remove(call) {
                _ if call.is_empty() => Conversation::new(MAIN_AGENT),
                Some((parent, name)) => Conversation::subagent(&name, &parent, &mut self.names),
                None => Conversation::subagent("", MAIN_AGENT, &mut self.names),
            };
            Thread { chat, ..Thread::default() }
        });
        for request in list(&data.tool_requests).iter().filter(|it| it["name"] == "task") {
            let spawn =
                (thread.chat.agent.clone(), text(&request["arguments"]["description"]).into());
            self.spawns.insert(text(&request["toolCallId"]).into(), spawn);
        }
        thread.add(draft, &place, &line.r#type, data) || &*line.r#type == "session.title_changed"
    }

    /// Before calls had usage records, input was counted only here, afresh in each process.
    fn shut_down(&mut self, draft: &mut Draft, data: &Data) {
        self.threads.values_mut().for_each(|thread| thread.settle_usage(draft));
        if !self.has_usage_records {
            let models = data.model_metrics.as_object().into_iter().flat_map(|it| it.values());
            models.for_each(|model| self.totals += usage(&model["usage"]));
        }
        let status =
            if &*data.shutdown_type == "error" { EndStatus::Failed } else { EndStatus::Unknown };
        let usage = if self.has_usage_records { Usage::default() } else { self.totals.clone() };
        if status == EndStatus::Failed || !usage.is_unknown() {
            agent_log::finish(draft, End { usage, ..agent_log::ending(status, "") });
        }
    }
}

impl Thread {
    fn add(&mut self, draft: &mut Draft, place: &Place, kind: &str, data: &Data) -> bool {
        match kind {
            "session.start" | "session.resume" | "session.model_change" => {
                self.model =
                    data.new_model.given().or(data.selected_model.given()).or(self.model.take());
            }
            "system.message" => self.set_prompt(&data.content),
            "user.message" | "system.notification" => {
                let given = data.transformed_content.given().unwrap_or(data.content.0.clone());
                let given = ChatMessage::new(Role::User, given);
                let is_typed =
                    matches!(&*data.source, "" | "user") && !data.is_autopilot_continuation.0;
                if kind == "user.message" && (is_typed || self.chat.parent_agent.is_some()) {
                    self.chat.ask(draft, place, &data.content);
                    self.chat.context.push(given);
                } else {
                    self.chat.observe(draft, place, given);
                }
            }
            "assistant.turn_start" => self.turn_began = place.time,
            "session.usage_record" => {
                self.settle_usage(draft);
                self.usage = Some(data.usage.clone());
            }
            "assistant.message" => self.add_reply(draft, place, data),
            "tool.execution_complete" => self.add_answer(draft, place, data),
            "abort" => self.chat.interrupt(draft, place, &data.reason),
            "session.error" => self.chat.notice(draft, place, "api_error", &data.message),
            "session.compaction_complete" if json::flag(&data.success) != Some(false) => {
                let prompts =
                    self.chat.context.messages().into_iter().filter(|it| it.role.is_prompt());
                let mut context: Context = prompts.cloned().collect();
                context.push(ChatMessage::new(Role::User, &*data.summary_content));
                let compaction = Compaction {
                    tokens_before: json::count(&data.pre_compaction_tokens),
                    tokens_after: json::count(&data.post_compaction_tokens),
                    summary: data.summary_content.given(),
                };
                self.chat.compact(draft, place, compaction, context);
            }
            _ => return false,
        }
        true
    }

    /// The prompt is logged after the message that it comes before, and again when it changes.
    fn set_prompt(&mut self, prompt: &str) {
        let others = self.chat.context.messages().into_iter().filter(|it| !it.role.is_prompt());
        let messages =
            std::iter::once(ChatMessage::new(Role::System, prompt).into()).chain(others.cloned());
        self.chat.context = self.chat.context.restated(messages);
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, data: &Data) {
        let earlier = self.pieces.take().filter(|(id, _)| *id == *data.api_call_id);
        let is_piece = earlier.is_some();
        let earlier = earlier.map(|(_, reply)| reply).unwrap_or_default();
        let texts = [&*earlier.text(), &*data.content].map(str::to_owned);
        let texts: Vec<_> = texts.into_iter().filter(|text| !text.is_empty()).collect();
        let mut reply = ChatMessage::new(Role::Assistant, texts.join("\n"));
        (reply.tool_calls, reply.reasoning) = (earlier.tool_calls, earlier.reasoning);
        reply.tool_calls.extend(list(&data.tool_requests).iter().map(|request| ToolRequest {
            id: text(&request["toolCallId"]).into(),
            name: text(&request["name"]).into(),
            arguments: request.get("arguments").map_or("{}".into(), |it| json::display(it).into()),
        }));
        reply.reasoning.extend(
            data.reasoning_text.given().map(|text| Reasoning { text, ..Reasoning::default() }),
        );
        self.pieces = data.api_call_id.given().map(|id| (id, reply.clone()));
        if let Some(position) = self.last_reply.filter(|_| is_piece) {
            return self.chat.revise_reply(draft, place, position, reply);
        }
        let record = self.usage.take().unwrap_or_default();
        let mut usage = usage(&record);
        usage.output_tokens = usage.output_tokens.or(json::count(&data.output_tokens));
        self.model = data.model.given().or(json::name(&record["model"])).or(self.model.take());
        let call = ModelCall { model: self.model.clone(), usage, ..ModelCall::default() };
        let began = self.turn_began.take().or_else(|| agent_log::latest_time(draft));
        self.last_reply = self.chat.reply(draft, place, began, reply, call);
    }

    fn add_answer(&mut self, draft: &mut Draft, place: &Place, data: &Data) {
        self.pieces = None;
        let exit_code = json::number(&data.shell_execution["exitCode"]);
        let failed =
            json::flag(&data.success) == Some(false) || exit_code.is_some_and(|code| code != 0.0);
        let status = match text(&data.error["code"]) {
            "denied" | "rejected" => ToolStatus::Denied,
            _ => ToolStatus::of(failed),
        };
        let said = [
            &data.error["message"],
            field(&data.result, &["content", "detailedContent"]),
            &data.error,
            &data.result,
        ];
        let said = said.into_iter().find(|it| !it.is_null()).map(json::display).unwrap_or_default();
        self.chat.answer(draft, place, ChatMessage::tool_result(&*data.tool_call_id, said), status);
        // Some versions name the model only here.
        if let Some(model) = data.model.given().filter(|model| Some(model) != self.model.as_ref()) {
            if let Some(call) = agent_log::model_call_at(draft, self.last_reply) {
                call.model = Some(model.clone());
            }
            self.model = Some(model);
        }
    }

    /// A usage record that no reply followed is that of a summary or a retry.
    fn settle_usage(&mut self, draft: &mut Draft) {
        if let Some(record) = self.usage.take() {
            let (model, usage) = (json::name(&record["model"]), usage(&record));
            let side = SideCall { purpose: "background".into(), model, usage };
            agent_log::add_side_call(draft, self.last_reply, side, None);
        }
    }
}

/// The input includes the cache. The `cost` beside it counts premium requests, not dollars.
fn usage(counts: &Value) -> Usage {
    let [input, output, cache_read, cache_write] = COUNTS.map(|name| json::count(&counts[name]));
    agent_log::counted(ReportedTokens {
        input,
        output,
        cache_read,
        cache_write,
        ..ReportedTokens::default()
    })
}
