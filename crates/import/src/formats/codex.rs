//! Codex's rollout files: one line for each item of a session, and for each count of tokens.

mod items;
mod reply;
mod usage;

use loopscope_trace::{
    ChatMessage, Compaction, Context, EscalationSource, ModelCall, Notice, Role, Timestamp, Usage,
    json,
};
use loopscope_wire::read_messages;
use serde_json::Value;

use self::items::{Exits, Speaker};
use self::reply::Reply;
use super::{Format, Reader};
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::{Use, nested};
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{field, list, text};
use crate::repeats::Repeats;

pub(super) const FORMAT: Format =
    Format { name: "codex", recognises, reader: |_| Box::<Rollout>::default() };

const AGENT: &str = "codex";
/// Events that show the person what the items hold, and the program's bookkeeping.
const SKIPPED: &str = "state token_usage_record timing_record world_state security_risk_score \
    inter_agent_communication_metadata response_item/ghost_snapshot response_item/compaction \
    response_item/context_compaction response_item/additional_tools event_msg/user_message \
    event_msg/agent_* event_msg/collab_* event_msg/sub_agent_activity event_msg/item_* \
    event_msg/context_compacted event_msg/entered_review_mode event_msg/exited_review_mode \
    event_msg/undo_* event_msg/turn_* event_msg/thread_goal_updated event_msg/web_search_* \
    event_msg/image_generation_* event_msg/view_image_tool_call event_msg/guardian_* \
    event_msg/dynamic_tool_call_* event_msg/exec_* event_msg/patch_apply_* event_msg/mcp_* \
    event_msg/hook_* event_msg/plan_update event_msg/warning event_msg/session_configured";

fn recognises(records: &[Value]) -> bool {
    let is_line = |record: &Value| {
        let kind = text(&record["type"]);
        matches!(kind, "session_meta" | "response_item" | "turn_context" | "event_msg")
            && record["payload"].is_object()
    };
    records.iter().any(|record| is_line(record) || record["record_type"] == "state")
        || records.first().is_some_and(is_bare_header)
}

/// Until September 2025, the header and the items stood in the file without an envelope.
fn is_bare_header(record: &Value) -> bool {
    record["id"].is_string()
        && record["timestamp"].is_string()
        && record.get("instructions").is_some()
        && field(record, &["type", "object"]).is_null()
}

#[derive(Default)]
struct Rollout {
    session: Session,
    repeats: Repeats,
}

impl Reader for Rollout {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let (kind, payload) = match &record["payload"] {
            Value::Object(_) => (text(&record["type"]), &record["payload"]),
            _ if is_bare_header(&record) => ("session_meta", &record),
            _ if record["type"].is_string() => ("response_item", &record),
            _ if record["record_type"].is_string() => {
                let kind = text(&record["record_type"]);
                drafts.count(Use::of(false, kind, SKIPPED), kind);
                return Ok(());
            }
            _ => return Err("not a line of a Codex session: it has no `type`".into()),
        };
        let time = Timestamp::from_json(&record["timestamp"]);
        if time.is_some() && self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        let session = &mut self.session;
        if kind == "session_meta" {
            let id = text(&payload["id"]);
            // A fork copies its ancestors' headers straight after its own.
            if !session.id.is_empty() && session.id != id && session.lines == 0 {
                session.is_inheriting = true;
            } else if session.id != id && !session.is_inheriting {
                *session = Session::begin(payload, drafts.run(id));
            }
            return Ok(());
        }
        session.lines += 1;
        session.is_bare = record["payload"].is_null();
        let place = Place { id: format!("line-{}", session.lines), time, source_index: None };
        let draft = drafts.run(&session.id);
        session.reply.take_if(|reply| reply.mark.is_sealed(draft));
        let mut is_read = true;
        match kind {
            "response_item" => is_read = session.read_item(draft, place, payload),
            "event_msg" => is_read = session.read_event(draft, place, payload),
            "token_count" => session.count(draft, &place, &payload["info"]),
            "turn_context" => session.begin_turn(payload),
            "compacted" => session.compact(draft, &place, payload),
            _ => is_read = false,
        }
        if !is_read && session.is_inheriting {
            drafts.count(Use::Skipped, "inherited");
        } else {
            let kind = nested(kind, text(&payload["type"]));
            drafts.count(Use::of(is_read, &kind, SKIPPED), &kind);
        }
        Ok(())
    }
}

struct Session {
    id: String,
    chat: Conversation,
    /// The base instructions, which outlast a compaction.
    prompt: Context,
    /// The model and settings of this turn's calls.
    call: ModelCall,
    lines: usize,
    items: u32,
    is_bare: bool,
    /// Whether we are reading the part of a fork that was copied from its parent.
    is_inheriting: bool,
    total: Option<Usage>,
    billing: usage::Billing,
    /// When the model was last given something new.
    asked_at: Option<Timestamp>,
    reply: Option<Reply>,
    /// A finished reply of this turn whose token count has not come yet.
    uncounted: Option<usize>,
    exits: Exits,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            id: String::new(),
            chat: Conversation::new(AGENT),
            prompt: Context::default(),
            call: ModelCall { input_partial: true, ..ModelCall::default() },
            lines: 0,
            items: 0,
            is_bare: false,
            is_inheriting: false,
            total: None,
            billing: usage::Billing::default(),
            asked_at: None,
            reply: None,
            uncounted: None,
            exits: Exits::default(),
        }
    }
}

impl Session {
    fn begin(meta: &Value, draft: &mut Draft) -> Self {
        let mut session = Self {
            id: text(&meta["id"]).into(),
            is_inheriting: meta["forked_from_id"].is_string(),
            ..Self::default()
        };
        draft.declared_id = json::name(&meta["id"]);
        draft.header.time = Timestamp::from_json(&meta["timestamp"]);
        draft.header.escalations = EscalationSource::Derived;
        draft.header.environment = Some(serde_json::json!({
            "cwd": meta["cwd"], "version": meta["cli_version"], "branch": meta["git"]["branch"],
        }));
        let subagent = &meta["source"]["subagent"];
        let spawn = &subagent["thread_spawn"];
        let parent = json::name(&spawn["parent_thread_id"]);
        if let Some(parent) = parent.or_else(|| json::name(&meta["parent_thread_id"])) {
            let hints = [&meta["id"], &spawn["agent_path"]].into_iter().filter_map(json::name);
            draft.subagent_of = Some(SubagentLink { parent, spawn_hints: hints.collect() });
        }
        let names = [&meta["agent_nickname"], &spawn["agent_nickname"], subagent];
        let unnamed = draft.subagent_of.as_ref().map(|_| "subagent".to_owned());
        if let Some(name) = names.into_iter().find_map(json::name).or(unnamed) {
            session.chat.agent = name;
        }
        let base = &meta["base_instructions"];
        if let Some(prompt) = base["text"].as_str().or(base.as_str()) {
            let prompt = ChatMessage::new(Role::System, prompt);
            session.chat.add(draft, &Place::default(), prompt, ModelCall::default());
            session.prompt = session.chat.context.clone();
            session.call.input_partial = false;
        }
        // The thread, or the one that it was forked from, began in another file.
        if meta["history_base"].is_object() {
            session.call.input_partial = true;
            draft.continues_file = draft.subagent_of.is_none();
        }
        session
    }

    fn begin_turn(&mut self, turn: &Value) {
        self.is_inheriting &= items::is_older(text(&turn["turn_id"]), &self.id);
        (self.reply, self.uncounted) = (None, None);
        self.billing.note_settings(turn);
        self.call.model = json::name(&turn["model"]).or(self.call.model.take());
        self.call.params = json::name(&turn["effort"])
            .map(|effort| [("reasoning_effort".to_owned(), effort.into())].into_iter().collect());
    }

    fn close_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            self.uncounted = reply.position.filter(|_| !reply.is_counted());
        }
    }

    /// Returns whether it was read, as `read_event` does.
    fn read_item(&mut self, draft: &mut Draft, place: Place, item: &Value) -> bool {
        let place = Place { source_index: Some(self.items), ..place };
        self.items += 1;
        let Some(speaker) = items::speaker(item) else { return false };
        if self.is_inheriting {
            self.remember(item);
            return true;
        }
        self.billing.note_item(item);
        match speaker {
            Speaker::Model => {
                self.add_to_reply(draft, &place, item);
                return true;
            }
            Speaker::Tool => {
                let answer = self.exits.answer(item, place.clone());
                answer.add(draft, &mut self.chat);
                self.reply.iter_mut().for_each(|reply| reply.answers.push(answer.clone()));
            }
            Speaker::Other => {
                self.close_reply();
                // After a subagent's task, messages from other agents are not requests from a
                // person.
                let is_relayed = item["type"] == "agent_message" && draft.header.task.is_some();
                self.add_message(draft, &place, items::message(item), is_relayed);
            }
        }
        self.asked_at = place.time;
        true
    }

    /// Adds an item to the context alone.
    fn remember(&mut self, item: &Value) {
        if items::speaker(item).is_some() && item["type"] != "reasoning" {
            read_messages(item).into_iter().for_each(|message| self.chat.context.push(message));
        }
    }

    fn add_message(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        message: ChatMessage,
        is_relayed: bool,
    ) {
        let words = message.text();
        if is_relayed || message.role == Role::User && items::is_report(&words) {
            agent_log::tell(draft, &self.chat, place, OBSERVATION, &words);
        } else if self.chat.context == self.prompt && self.is_prompt(&message) {
            // In code mode the base instructions are also the first message, and are sent once.
            return;
        } else if message.role != Role::User || !items::is_scaffolding(&words) {
            self.chat.add(draft, place, message, ModelCall::default());
            return;
        }
        self.chat.context.push(message);
    }

    fn is_prompt(&self, message: &ChatMessage) -> bool {
        message.role.is_prompt() && self.prompt.last().is_some_and(|it| it.text() == message.text())
    }

    fn add_to_reply(&mut self, draft: &mut Draft, place: &Place, item: &Value) {
        let has_turns = self.call.model.is_some();
        if !self.reply.as_ref().is_some_and(|reply| reply.takes(item, has_turns)) {
            self.open_reply(draft, place);
        }
        if let Some(reply) = &mut self.reply {
            reply.add(place, item);
            reply.derive(draft, &mut self.chat);
        }
    }

    fn open_reply(&mut self, draft: &Draft, place: &Place) {
        let mut reply = Reply::new(draft, &self.chat, place, self.call.clone(), self.asked_at);
        reply.may_be_history = !self.is_bare && self.call.model.is_none();
        (self.reply, self.uncounted) = (Some(reply), None);
    }

    fn read_event(&mut self, draft: &mut Draft, place: Place, event: &Value) -> bool {
        match text(&event["type"]) {
            "token_count" => {
                self.billing.note_settings(event);
                self.count(draft, &place, &event["info"]);
            }
            "thread_settings_applied" => {
                self.billing.note_settings(&event["thread_settings"]);
            }
            _ if self.is_inheriting => return false,
            "exec_command_end" | "patch_apply_end" | "mcp_tool_call_end" => {
                self.exits.note(event);
            }
            "item_completed" => self.exits.note_item(&event["item"]),
            "thread_name_updated" => {
                draft.header.name = json::name(&event["thread_name"]);
            }
            _ => return self.read_break(draft, &place, event),
        }
        true
    }

    /// Reads an event that ends the reply before it, and returns whether it is one.
    fn read_break(&mut self, draft: &mut Draft, place: &Place, event: &Value) -> bool {
        match text(&event["type"]) {
            "task_started" | "task_complete" | "turn_started" | "turn_complete" => {}
            "turn_aborted" if event["reason"] == "interrupted" => {
                agent_log::tell(draft, &self.chat, place, INTERRUPT, "Interrupted by the user.");
            }
            "error" => {
                draft.push(self.chat.event(place, Notice::new("error", text(&event["message"]))));
            }
            "thread_rolled_back" => {
                let turns = json::count(&event["num_turns"]).unwrap_or(1);
                self.chat.context = items::without_turns(&self.chat.context, turns);
                let words = format!("The user took back {turns} of their turns.");
                draft.push(self.chat.event(place, Notice::new("rewind", words)));
            }
            _ => return false,
        }
        self.close_reply();
        true
    }

    /// Depending on the version, a call's count comes before its items, after them, or after the
    /// answers of its tools. It is also written again whenever the rate limits change.
    fn count(&mut self, draft: &mut Draft, place: &Place, info: &Value) {
        // Without its input, a total cannot be told from a repeat of the last.
        let total =
            Some(usage::counts(&info["total_token_usage"])).filter(|it| it.input_tokens.is_some());
        let before = self.total.take();
        self.total = total.clone().or(before.clone());
        let Some(total) = total.filter(|_| self.total != before && !self.is_inheriting) else {
            if self.reply.as_ref().is_some_and(|reply| !reply.answers.is_empty()) {
                self.close_reply();
            }
            return;
        };
        let usage = Some(usage::counts(&info["last_token_usage"])).filter(|it| !it.is_unknown());
        let usage = usage.unwrap_or_else(|| total.without(&before.unwrap_or_default()));
        let usage = self.billing.bill(usage);
        if let Some(call) = agent_log::model_call_at(draft, self.uncounted.take()) {
            call.usage = usage;
            return;
        }
        let follows_reply = self.reply.as_ref().is_some_and(|reply| !reply.is_counted());
        if !follows_reply {
            self.open_reply(draft, place);
        }
        if let Some(reply) = &mut self.reply {
            reply.call.usage = usage;
            reply.derive(draft, &mut self.chat);
        }
        if follows_reply {
            self.close_reply();
        }
    }

    fn compact(&mut self, draft: &mut Draft, place: &Place, compacted: &Value) {
        self.close_reply();
        let summary = json::name(field(compacted, &["message", "summary"]));
        let history = list(&compacted["replacement_history"]);
        self.chat.context = self.prompt.clone();
        history.iter().for_each(|item| self.remember(item));
        if history.is_empty() {
            summary.iter().for_each(|it| self.chat.context.push(ChatMessage::new(Role::User, it)));
        }
        // A summary that the provider made is encrypted, and older logs omit what was kept.
        self.call.input_partial = self.prompt.is_empty() || history.is_empty() || summary.is_none();
        if !self.is_inheriting {
            let tokens_before = json::count(&compacted["preTokens"]).or_else(|| {
                draft
                    .events()
                    .iter()
                    .rev()
                    .take(64)
                    .find_map(|it| it.model_call()?.usage.input_tokens)
            });
            let compaction = Compaction { tokens_before, tokens_after: None, summary };
            draft.push(self.chat.event(place, compaction));
        }
    }
}
