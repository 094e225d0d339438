//! Qwen Code's chats, and the logs of its subagents. The lines are linked like Claude Code's, and
//! their messages have Gemini's shape.

mod stream;

use std::path::Path;

use loopscope_trace::{
    ChatMessage, Compaction, Context, ModelCall, ReportedTokens, Role, SideCall, Timestamp, Usage,
    json,
};
use loopscope_wire::read_messages;
use serde::Deserialize;
use serde_json::{Value, json};

use self::stream::Stream;
use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Branches, Conversation, Place, ToolStatus};
use crate::counts::{Use, nested};
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{doubts_about, field, list, text};
use crate::repeats::Repeats;
use crate::source::read_beside;
use crate::typed::{self, Text, Time};

pub(super) const FORMAT: Format = Format { name: "qwen-code", recognises, reader };

const MAIN_AGENT: &str = "qwen";
/// The program's bookkeeping, and the progress that the command prints.
const SKIPPED: &str = "system system/* stream_event control_*";
/// Input, output, thinking, cache reads and the total, under the names of each kind of line.
type CountNames = [&'static str; 5];
const OF_REPLY: CountNames = [
    "promptTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "cachedContentTokenCount",
    "totalTokenCount",
];
const OF_TELEMETRY: CountNames = [
    "input_token_count",
    "output_token_count",
    "thoughts_token_count",
    "cached_content_token_count",
    "total_token_count",
];
const OF_SUBAGENT: CountNames =
    ["inputTokens", "outputTokens", "thoughtTokens", "cachedTokens", "totalTokens"];

pub(super) fn recognises(records: &[Value]) -> bool {
    let is_line = |record: &Value| {
        record["sessionId"].is_string()
            && record["uuid"].is_string()
            && (record["message"]["parts"].is_array() || record["systemPayload"].is_object())
    };
    records.iter().any(|it| is_line(it) || is_subagent_file(it) || stream::is_line(it))
}

/// The `.meta.json` beside a subagent's log, which holds no events.
fn is_subagent_file(record: &Value) -> bool {
    record["type"].is_null()
        && record["agentType"].is_string()
        && record["parentSessionId"].is_string()
}

/// A subagent's log names neither its model nor the call that started it.
pub(super) fn records_beside(log: &Path) -> Vec<Value> {
    let files = read_beside(&log.with_extension("meta.json"));
    // Its other fields change while the subagent works.
    let lasting = |it: &Value| {
        json!({
            "agentType": it["agentType"], "parentSessionId": it["parentSessionId"],
            "toolUseId": it["toolUseId"], "model": it["persistedCliFlags"]["model"],
        })
    };
    files.iter().filter(|it| is_subagent_file(it)).map(lasting).collect()
}

fn reader(_: &Path) -> Box<dyn Reader> {
    Box::new(Chat { chat: Conversation::new(MAIN_AGENT), ..Chat::default() })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    r#type: Text,
    subtype: Text,
    provenance: Text,
    uuid: Text,
    parent_uuid: Text,
    session_id: Text,
    agent_id: Text,
    timestamp: Time,
    cwd: Text,
    model: Text,
    message: Value,
    usage_metadata: Value,
    tool_call_result: Value,
    system_payload: Value,
}

#[derive(Default)]
struct Chat {
    chat: Conversation,
    branches: Branches,
    repeats: Repeats,
    subagent_file: Value,
    /// The position of the last reply, and its parts while no tool has answered.
    last_reply: Option<usize>,
    open_parts: Option<Vec<Value>>,
    /// The telemetry of the last call, until its reply comes.
    response: Option<Value>,
    stream: Stream,
}

impl Reader for Chat {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if is_subagent_file(&record) {
            self.subagent_file = record;
            return Ok(());
        }
        if !record["type"].is_string() {
            return Err("a line of a Qwen Code log needs a `type`".into());
        }
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        let is_read = if record["session_id"].is_string() {
            self.stream.add(drafts.run(""), &typed::parse(&record, "a line of Qwen Code's output")?)
        } else {
            let line: Line = typed::parse(&record, "a line of a Qwen Code log")?;
            let doubts = doubts_about(&line.usage_metadata, &OF_REPLY, &record["timestamp"]);
            doubts.into_iter().for_each(|doubt| drafts.report(doubt));
            self.add(drafts.run(""), &line, record["parentUuid"].is_null())?
        };
        let kind = nested(text(&record["type"]), text(&record["subtype"]));
        drafts.count(Use::of(is_read, &kind, SKIPPED), &kind);
        Ok(())
    }
}

impl Chat {
    /// Returns whether the line was read.
    fn add(&mut self, draft: &mut Draft, line: &Line, is_root: bool) -> Result<bool, String> {
        if draft.declared_id.is_none() {
            self.begin(draft, line);
        }
        let place = Place { id: line.uuid.0.clone(), time: line.timestamp.0, source_index: None };
        let (payload, mut is_read) = (&line.system_payload, true);
        match (&*line.r#type, &*line.subtype) {
            ("user", _) => self.add_words(draft, &place, line),
            ("assistant", _) => self.add_reply(draft, &place, line),
            ("tool_result", _) => self.add_answers(draft, &place, line),
            (_, "ui_telemetry") => self.add_telemetry(draft, &place, &payload["uiEvent"]),
            (_, "custom_title") => {
                draft.header.name =
                    json::name(&payload["customTitle"]).or(draft.header.name.take());
            }
            (_, "chat_compression") => {
                let context: Context =
                    read_messages(&payload["compressedHistory"]).into_iter().collect();
                let compaction = Compaction {
                    tokens_before: json::count(&payload["info"]["originalTokenCount"]),
                    tokens_after: json::count(&payload["info"]["newTokenCount"]),
                    summary: context.messages().first().map(|first| first.text().into()),
                };
                self.chat.compact(draft, &place, compaction, context);
            }
            (_, "rewind") => {
                let kept = self.branches.after(&line.parent_uuid).cloned();
                let kept = kept.or(is_root.then(Context::default));
                self.chat.context = kept.unwrap_or_else(|| self.chat.context.clone());
                self.chat.notice(
                    draft,
                    &place,
                    "rewind",
                    "The user went back to an earlier message.",
                );
            }
            (kind, _) if line.message.is_object() => {
                return Err(format!("a message has the unknown type `{kind:.40}`"));
            }
            _ => is_read = false,
        }
        self.branches.remember(&line.uuid, &self.chat.context);
        Ok(is_read)
    }

    fn begin(&mut self, draft: &mut Draft, line: &Line) {
        let Some(agent) = line.agent_id.given() else {
            return agent_log::begin_session(draft, &line.session_id, line.timestamp.0, &line.cwd);
        };
        self.chat.agent = format!("agent-{agent}");
        let id = format!("agent-{agent}-{:.8}", &*line.session_id);
        agent_log::begin_session(draft, &id, line.timestamp.0, &line.cwd);
        let hints = [&self.subagent_file["toolUseId"], &line.message["parts"][0]["text"]];
        let spawn_hints = hints.into_iter().filter_map(json::name).collect();
        draft.subagent_of =
            line.session_id.given().map(|parent| SubagentLink { parent, spawn_hints });
    }

    fn add_words(&mut self, draft: &mut Draft, place: &Place, line: &Line) {
        self.open_parts = None;
        let message = agent_log::message(Role::User, &line.message["parts"]);
        let is_typed = matches!(&*line.subtype, "" | "mid_turn_user_message" | "realtime_message")
            && matches!(&*line.provenance, "" | "real_user");
        if !is_typed {
            return self.chat.observe(draft, place, message);
        }
        let typed = json::name(&line.system_payload["displayText"]);
        self.chat.ask(draft, place, &typed.unwrap_or_else(|| message.text().into()));
        self.chat.context.push(message);
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, line: &Line) {
        let parts = list(&line.message["parts"]);
        // A subagent's tool calls follow its reply, each on a line without usage.
        let is_piece = !line.agent_id.is_empty() && line.usage_metadata.is_null();
        if let Some((position, open)) =
            self.last_reply.zip(self.open_parts.as_mut()).filter(|_| is_piece)
        {
            open.extend_from_slice(parts);
            let whole = agent_log::message(Role::Assistant, &open.as_slice().into());
            return self.chat.revise_reply(draft, place, position, whole);
        }
        let response = self.response.take().unwrap_or_default();
        let took = json::number(&response["duration_ms"]);
        let began =
            place.time.zip(took).map(|(ended, took): (Timestamp, f64)| ended.plus_millis(-took));
        let mut usage = usage(&line.usage_metadata, OF_REPLY);
        usage.complete_with(&self::usage(&response, OF_TELEMETRY));
        let model = line.model.given().or_else(|| json::name(&self.subagent_file["model"]));
        let call = ModelCall { model, usage, ..ModelCall::default() };
        let reply = agent_log::message(Role::Assistant, &parts.into());
        let began = began.or_else(|| agent_log::latest_time(draft));
        self.last_reply = self.chat.reply(draft, place, began, reply, call);
        self.open_parts = Some(parts.to_vec());
    }

    fn add_answers(&mut self, draft: &mut Draft, place: &Place, line: &Line) {
        self.open_parts = None;
        let result = &line.tool_call_result;
        let responses =
            list(&line.message["parts"]).iter().filter_map(|it| it.get("functionResponse"));
        for response in responses {
            let said = &response["response"];
            let words =
                [field(said, &["error", "output"]), said].into_iter().find(|it| !it.is_null());
            let words = words.map(json::display).unwrap_or_default();
            let failed = !said["error"].is_null()
                || matches!(text(&result["status"]), "error" | "cancelled");
            let answer = ChatMessage::tool_result(text(&response["id"]), &*words);
            let position = self.chat.answer(draft, place, answer, status_of(failed, &words));
            let before = json::name(&result["resultDisplay"]["originalContent"]);
            if let Some(call) = agent_log::tool_call_at(draft, position) {
                call.file_before = before;
            }
        }
        // Versions that keep no log of a subagent give only its totals.
        let shown = &result["resultDisplay"];
        let usage = usage(&shown["executionSummary"], OF_SUBAGENT);
        if field(shown, &["executionMode", "subagentSessionReady"]).is_null() && !usage.is_unknown()
        {
            let side = SideCall { purpose: "subagent".into(), model: None, usage };
            agent_log::add_side_call(draft, self.last_reply, side, None);
        }
    }

    fn add_telemetry(&mut self, draft: &mut Draft, place: &Place, event: &Value) {
        // A prompt's id is `SESSION########N`, and a subagent's has its name in the middle.
        let is_subagents =
            text(&event["prompt_id"]).split('#').nth(1).is_some_and(|it| !it.is_empty());
        match text(&event["event.name"]).rsplit('.').next() {
            _ if is_subagents => {}
            Some("api_response") => {
                // No reply followed the call before this one, as with a summary or a retry.
                if let Some(unanswered) = self.response.replace(event.clone()) {
                    let (model, usage) =
                        (json::name(&unanswered["model"]), usage(&unanswered, OF_TELEMETRY));
                    let side = SideCall { purpose: "background".into(), model, usage };
                    agent_log::add_side_call(draft, self.last_reply, side, None);
                }
            }
            Some("api_error") => {
                let cause = text(field(event, &["error_message", "error"]));
                self.chat.notice(draft, place, "api_error", cause);
            }
            _ => {}
        }
    }
}

/// The output includes thinking for some providers and not for others, which the total shows.
fn usage(counts: &Value, names: CountNames) -> Usage {
    let [input, output, reasoning, cache_read, total] =
        names.map(|name| json::count(&counts[name]));
    agent_log::counted(ReportedTokens {
        input,
        output,
        reasoning,
        cache_read,
        total,
        ..ReportedTokens::default()
    })
}

fn status_of(failed: bool, answer: &str) -> ToolStatus {
    let opening = format!("{answer:.200}");
    let refusals = ["User did not allow", "User denied", "permission was declined", "denied by"];
    match failed && refusals.iter().any(|words| opening.contains(words)) {
        true => ToolStatus::Denied,
        false => ToolStatus::of(failed),
    }
}
