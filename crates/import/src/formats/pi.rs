//! Sessions of pi, and of OpenClaw, which is built on it; and the output of `pi --mode json`.

mod database;
mod message;

use loopscope_trace::{ChatMessage, Compaction, Context, ModelCall, Role, SideCall, json};
use loopscope_wire::CutShort;
use serde::Deserialize;
use serde_json::Value;

pub(super) use self::database::records;
use self::message::{COUNTS, Message, Prompt, chat_message, spend};
use super::{Container, Format, Reader};
use crate::agent_log;
use crate::conversation::{Branches, Conversation, Place, ToolStatus};
use crate::counts::{Use, nested};
use crate::draft::{Draft, Drafts};
use crate::fields::{doubts_about, text};
use crate::repeats::Repeats;
use crate::typed::{self, Text, Time};

pub(super) const FORMAT: Format =
    Format { name: "pi", recognises, reader: |_| Box::<Sessions>::default() };

/// Settings, extensions' own state, and the progress that the command prints. That repeats a
/// message, and its usage so far, as it grows.
const SKIPPED: &str = "model_change thinking_level_change thinking_level_changed custom label \
    session_info_changed entry_appended message_start* message_update* turn_* agent_* \
    tool_execution_* compaction_* auto_compaction_* auto_retry_* queue_update";

fn recognises(records: &[Value]) -> bool {
    let is_entry = |record: &Value| {
        let message = &record["message"];
        matches!(text(&record["type"]), "message" | "message_end")
            && (message["role"] == "toolResult"
                || message["api"].is_string() && message["stopReason"].is_string())
    };
    records.iter().any(|it| is_header(it) && it["cwd"].is_string() || is_entry(it))
}

fn is_header(record: &Value) -> bool {
    record["type"] == "session" && record["id"].is_string()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    r#type: Text,
    id: Text,
    parent_id: Text,
    timestamp: Time,
    message: Value,
    cwd: Text,
    name: Text,
    content: Value,
    summary: Text,
    first_kept_entry_id: Text,
    /// What the first version has instead, where entries have no ids.
    first_kept_entry_index: Value,
    tokens_before: Value,
    kind: Text,
    model: Text,
    usage: Value,
}

#[derive(Default)]
struct Sessions {
    session: Session,
    repeats: Repeats,
}

impl Reader for Sessions {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        Container::check(&record)?;
        let entry: Entry = typed::parse(&record, "an entry of a pi session")?;
        if entry.r#type.is_empty() {
            return Err("an entry of a pi session needs a `type`".into());
        }
        if is_header(&record) && *entry.id != self.session.id {
            self.session = Session { id: entry.id.0.clone(), ..Session::default() };
            self.repeats = Repeats::default();
        }
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        let doubts = doubts_about(&entry.message["usage"], &COUNTS, &record["timestamp"]);
        doubts.into_iter().for_each(|doubt| drafts.report(doubt));
        let is_root = record.get("parentId").is_some_and(Value::is_null);
        let kind = nested(&entry.r#type, text(&entry.message["role"]));
        drafts.set_kind(&kind);
        let is_read = self.session.add(drafts.run(&self.session.id.clone()), &entry, is_root)?;
        drafts.count(Use::of(is_read, &kind, SKIPPED), &kind);
        Ok(())
    }
}

struct Session {
    id: String,
    chat: Conversation,
    prompt: Prompt,
    branches: Branches,
    entries: usize,
    last_reply: Option<usize>,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            id: String::new(),
            chat: Conversation::new("pi"),
            prompt: Prompt::default(),
            branches: Branches::default(),
            entries: 0,
            last_reply: None,
        }
    }
}

impl Session {
    /// Returns whether the entry was read.
    fn add(&mut self, draft: &mut Draft, entry: &Entry, is_root: bool) -> Result<bool, String> {
        let place = Place { id: entry.id.0.clone(), time: entry.timestamp.0, source_index: None };
        if let Some(context) = self.branches.after(&entry.parent_id) {
            self.chat.context = context.clone();
        } else if is_root {
            self.chat.context = Context::default();
        }
        let mut added = Ok(true);
        match &*entry.r#type {
            "session" => {
                agent_log::begin_session(draft, &entry.id, place.time, &entry.cwd);
                agent_log::note_fresh_shells(draft);
            }
            "session_info" => draft.header.name = entry.name.given().or(draft.header.name.take()),
            "message" | "message_end" => {
                added = typed::parse(&entry.message, "a message of a pi session")
                    .and_then(|message| self.add_message(draft, place, &message))
                    .map(|()| true);
            }
            "custom_message" => {
                self.chat.observe(draft, &place, chat_message(Role::User, &entry.content));
            }
            "branch_summary" => {
                self.chat.observe(draft, &place, ChatMessage::new(Role::User, &*entry.summary));
            }
            "compaction" => self.compact(draft, &place, entry),
            "usage" => {}
            "message_start" | "message_update" | "turn_end" => added = Ok(false),
            other if entry.message["role"].is_string() => {
                added = Err(format!("a message's `type` should be `message`, not {other:.40}"));
            }
            _ => added = Ok(false),
        }
        if matches!(&*entry.r#type, "usage" | "compaction" | "branch_summary") {
            let purpose = entry.kind.given().unwrap_or_else(|| entry.r#type.0.clone());
            self.add_side_call(draft, purpose, entry.model.given(), &entry.usage);
        }
        let name = entry.id.given().unwrap_or_else(|| self.entries.to_string());
        self.branches.remember(&name, &self.chat.context);
        self.entries += 1;
        added
    }

    fn add_message(
        &mut self,
        draft: &mut Draft,
        at: Place,
        message: &Message,
    ) -> Result<(), String> {
        let place = Place { time: at.time.or(message.timestamp.0), ..at };
        match &*message.role {
            "system" => {
                self.chat.add(draft, &place, self.prompt.amend(message), ModelCall::default());
            }
            "user" => {
                let words = message.chat_message(Role::User);
                self.chat.ask(draft, &place, &words.text());
                self.chat.context.push(words);
            }
            // OpenClaw writes what it delivered to a chat as a reply, though no model was called.
            "assistant"
                if &*message.provider == "openclaw" || &*message.model == "delivery-mirror" =>
            {
                let delivered = message.chat_message(Role::Assistant);
                self.chat.notice(draft, &place, "program", &delivered.text());
            }
            "assistant" => self.add_reply(draft, &place, at.time.is_some(), message),
            "toolResult" => {
                let answer = ChatMessage {
                    tool_call_id: message.tool_call_id.given(),
                    ..message.chat_message(Role::Tool)
                };
                // OpenClaw's tools report a failure only in their details.
                let failed = message.is_error.0
                    || message.details["status"] == "error"
                    || json::number(&message.details["exitCode"]).is_some_and(|code| code != 0.0);
                self.chat.answer(draft, &place, answer, ToolStatus::of(failed));
                self.add_side_call(draft, message.tool_name.0.clone(), None, &message.usage);
            }
            "bashExecution" if message.exclude_from_context.0 => {}
            "bashExecution" => {
                let ran = format!("$ {}\n{}", &*message.command, &*message.output);
                self.chat.observe(draft, &place, ChatMessage::new(Role::User, ran));
            }
            "custom" | "hookMessage" => {
                self.chat.observe(draft, &place, message.chat_message(Role::User));
            }
            "compactionSummary" | "branchSummary" => {}
            other => return Err(format!("a message has the unknown role `{other:.40}`")),
        }
        Ok(())
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, has_end: bool, message: &Message) {
        let (usage, cost_usd) = spend(&message.usage);
        let is_broken = matches!(&*message.stop_reason, "error" | "aborted");
        let error = match &*message.stop_reason {
            reason if is_broken => message.error_message.given().or(Some(reason.into())),
            reason => CutShort::named(reason).map(|it| it.to_string()),
        };
        let call = ModelCall {
            model: message.response_model.given().or(message.model.given()),
            tools: self.prompt.schemas.clone(),
            usage,
            cost_usd,
            error,
            ..ModelCall::default()
        };
        let before = self.chat.context.clone();
        let (began, reply) =
            (message.timestamp.0.filter(|_| has_end), message.chat_message(Role::Assistant));
        self.last_reply = self.chat.reply(draft, place, began, reply, call);
        // pi does not send a broken reply again.
        if is_broken {
            self.chat.context = before;
        }
        if &*message.stop_reason == "aborted" {
            self.chat.interrupt(draft, &place.beside("stop"), "The reply was stopped.");
        }
    }

    /// The prompt stays, and the summary takes the place of all before the first kept entry.
    fn compact(&mut self, draft: &mut Draft, place: &Place, entry: &Entry) {
        let first_kept =
            entry.first_kept_entry_id.given().or(json::name(&entry.first_kept_entry_index));
        let kept = first_kept.and_then(|id| self.branches.after(&id));
        let kept = kept.map(|start| self.chat.context_from(start)).unwrap_or_default();
        let prompts = self.chat.context.messages().into_iter().filter(|it| it.role.is_prompt());
        let mut context: Context = prompts.cloned().collect();
        context.push(ChatMessage::new(Role::User, &*entry.summary));
        kept.into_iter().filter(|it| !it.role.is_prompt()).for_each(|it| context.push(it));
        let compaction = Compaction {
            tokens_before: json::count(&entry.tokens_before),
            tokens_after: None,
            summary: entry.summary.given(),
        };
        self.chat.compact(draft, place, compaction, context);
    }

    fn add_side_call(
        &self,
        draft: &mut Draft,
        purpose: String,
        model: Option<String>,
        usage: &Value,
    ) {
        let (usage, cost_usd) = spend(usage);
        if !usage.is_unknown() {
            let side = SideCall { purpose, model, usage };
            agent_log::add_side_call(draft, self.last_reply, side, cost_usd);
        }
    }
}
