//! Gemini CLI's chats: one document, or a header and lines that add and revise messages.

mod messages;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    Compaction, Context, ErrorKind, EscalationSource, ModelCall, Notice, Role, Timestamp, json,
};
use serde_json::Value;

use self::messages::{chat_messages, finished_calls, is_made_by_program, usage};
use super::{Format, Reader};
use crate::agent_log::{self, INTERRUPT};
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{list, text};
use crate::mark::Mark;
use crate::repeats::Repeats;

pub(super) const FORMAT: Format = Format { name: "gemini-cli", recognises, reader };

fn recognises(records: &[Value]) -> bool {
    let is_reply = |message: &Value| message["type"] == "gemini" && message["id"].is_string();
    records.iter().any(|record| {
        is_header(record) && !record["projectHash"].is_null()
            || is_reply(record)
            || list(&record["messages"]).iter().any(is_reply)
    })
}

fn is_header(record: &Value) -> bool {
    record["type"].is_null() && (record["sessionId"].is_string() || record["messages"].is_array())
}

fn reader(path: &Path) -> Box<dyn Reader> {
    let folder = path.parent().and_then(Path::file_name).map(|name| name.to_string_lossy().into());
    Box::new(Chats { folder, session: Session::new(""), repeats: Repeats::default() })
}

struct Chats {
    /// A subagent's file lies in a folder named after its parent's session.
    folder: Option<String>,
    session: Session,
    repeats: Repeats,
}

impl Reader for Chats {
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        if is_header(&record) && text(&record["sessionId"]) != self.session.id {
            self.session = Session::new(text(&record["sessionId"]));
        }
        let session = &mut self.session;
        let draft = drafts.run(&session.id);
        draft.header.escalations = EscalationSource::Derived;
        if is_header(&record) {
            session.read_header(draft, &record, self.folder.as_deref());
            draft.count(Use::Read, "header");
            for message in list(&record["messages"]) {
                count(draft, message);
                session.put(draft, message);
            }
        } else if record["$set"].is_object() {
            draft.count(Use::Read, "$set");
            read_summary(draft, &record["$set"]);
            if let Some(messages) = record["$set"]["messages"].as_array() {
                session.replace_history(draft, messages);
            }
        } else if let Some(id) = record["$rewindTo"].as_str() {
            draft.count(Use::Read, "$rewindTo");
            let kept =
                session.positions.get(id).map(|&at| session.steps[at].1.chat.context.clone());
            session.add(draft, HistoryEntry::Rewind(kept.unwrap_or_default(), session.messages));
        } else if record["type"].is_string() {
            count(draft, &record);
            session.put(draft, &record);
        } else if record["$patch"].is_object() {
            draft.count(Use::Read, "$patch");
            session.patch(draft, &record["$patch"]);
        } else {
            return Err("not a line of a Gemini CLI chat: it has no `type`".into());
        }
        Ok(())
    }
}

fn count(draft: &mut Draft, message: &Value) {
    let kind = text(&message["type"]);
    let is_read = matches!(kind, "user" | "gemini" | "info" | "error" | "warning");
    draft.count(if is_read { Use::Read } else { Use::Unknown }, kind);
}

fn read_summary(draft: &mut Draft, fields: &Value) {
    let Some(summary) = json::name(&fields["summary"]) else { return };
    match &mut draft.subagent_of {
        // A subagent's summary is its answer, which its parent's tool call holds too.
        Some(link) => link.spawn_hints.push(summary),
        None => draft.header.name = Some(summary),
    }
}

/// Each step comes with the number of messages before it.
enum HistoryEntry {
    Message(Value, usize),
    /// The user went back to this context. The undone calls still count towards the cost.
    Rewind(Context, usize),
    Compaction(Context, usize),
}

struct Session {
    id: String,
    chat: Conversation,
    steps: Vec<(HistoryEntry, Mark)>,
    messages: usize,
    /// The step of each message, by its id.
    positions: HashMap<String, usize>,
    /// The ids of the messages that the model is still given.
    remembered: HashSet<String>,
}

impl Session {
    fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            chat: Conversation::new("gemini"),
            steps: Vec::new(),
            messages: 0,
            positions: HashMap::default(),
            remembered: HashSet::default(),
        }
    }

    fn read_header(&mut self, draft: &mut Draft, header: &Value, folder: Option<&str>) {
        draft.declared_id = json::name(&header["sessionId"]);
        draft.header.time = Timestamp::from_json(&header["startTime"]);
        if header["kind"] == "subagent" {
            self.chat.agent = format!("subagent {:.8}", self.id);
            let (parent, spawn_hints) = (folder.unwrap_or_default().into(), vec![self.id.clone()]);
            draft.subagent_of = Some(SubagentLink { parent, spawn_hints });
        }
        read_summary(draft, header);
    }

    /// Adds a message, or replaces the earlier version of it.
    fn put(&mut self, draft: &mut Draft, message: &Value) {
        let id = json::name(&message["id"]);

        let Some(&start) = id.as_ref().and_then(|id| self.positions.get(id)) else {
            if let Some(id) = id {
                if matches!(text(&message["type"]), "user" | "gemini") {
                    self.remembered.insert(id.clone());
                }
                self.positions.insert(id, self.steps.len());
            }
            self.messages += 1;
            return self.add(draft, HistoryEntry::Message(message.clone(), self.messages - 1));
        };
        if let HistoryEntry::Message(earlier, _) = &mut self.steps[start].0 {
            earlier.clone_from(message);
        }
        self.steps[start].1.clone().redo(draft, &mut self.chat, |draft, chat| {
            for (step, mark) in self.steps.iter_mut().skip(start) {
                *mark = Mark::new(draft, chat);
                derive(draft, chat, step);
            }
        });
    }

    fn add(&mut self, draft: &mut Draft, step: HistoryEntry) {
        let mark = Mark::new(draft, &self.chat);
        derive(draft, &mut self.chat, &step);
        self.steps.push((step, mark));
    }

    /// Newer versions say what a compression removed, and in what order the rest now stands.
    fn patch(&mut self, draft: &mut Draft, patch: &Value) {
        let removed: HashSet<_> = list(&patch["removeIds"]).iter().map(text).collect();
        if !removed.iter().any(|id| self.remembered.contains(*id)) {
            return;
        }
        let place = |id: &str| self.positions.get(id).copied();
        let mut kept: Vec<_> =
            list(&patch["orderIds"]).iter().filter_map(|id| place(text(id))).collect();
        if kept.is_empty() {
            kept.extend(
                self.remembered
                    .iter()
                    .filter(|id| !removed.contains(id.as_str()))
                    .filter_map(|id| place(id)),
            );
            kept.sort_unstable();
        }
        let mut seen = HashSet::default();
        kept.retain(|&at| seen.insert(at));
        let messages = kept.into_iter().filter_map(|at| match &self.steps[at].0 {
            HistoryEntry::Message(message, _) => Some(message),
            _ => None,
        });
        let context = self.chat.context.restated(messages.flat_map(chat_messages).map(Into::into));
        self.remembered.retain(|id| !removed.contains(id.as_str()));
        self.add(draft, HistoryEntry::Compaction(context, self.messages));
    }

    /// The whole history is written again when it is first set, and after it was compressed.
    fn replace_history(&mut self, draft: &mut Draft, messages: &[Value]) {
        let kept: HashSet<_> = messages.iter().filter_map(|it| json::name(&it["id"])).collect();
        let is_compaction = !self.remembered.is_subset(&kept);
        for message in messages {
            let is_new = !self.positions.contains_key(text(&message["id"]));
            if is_new && (!is_compaction || message["tokens"].is_object()) {
                self.put(draft, message);
            }
        }
        if is_compaction {
            self.add(
                draft,
                HistoryEntry::Compaction(
                    messages.iter().flat_map(chat_messages).collect(),
                    self.messages,
                ),
            );
            self.remembered = kept;
        }
    }
}

fn derive(draft: &mut Draft, chat: &mut Conversation, step: &HistoryEntry) {
    let after =
        |index: &usize, kind: &str| Place { id: format!("{kind}-{index}"), ..Place::default() };
    match step {
        HistoryEntry::Message(message, index) => {
            let id = json::name(&message["id"]).unwrap_or_else(|| format!("message-{index}"));
            add_message(draft, chat, &agent_log::place(id, &message["timestamp"], *index), message);
        }
        HistoryEntry::Rewind(context, index) => {
            chat.context = context.clone();
            let notice = Notice::new("rewind", "The user went back to an earlier message.");
            draft.push(chat.event(&after(index, "rewind"), notice));
        }
        HistoryEntry::Compaction(context, index) => {
            chat.context = context.clone();
            draft.push(chat.event(&after(index, "compaction"), Compaction::default()));
        }
    }
}

fn add_message(draft: &mut Draft, chat: &mut Conversation, place: &Place, recorded: &Value) {
    let mut messages = chat_messages(recorded).into_iter();
    let Some(message) = messages.next() else {
        let words = agent_log::message(Role::User, &recorded["content"]).text().into_owned();
        if words.starts_with("Request cancelled") || words.starts_with("User cancelled") {
            agent_log::tell(draft, chat, place, INTERRUPT, &words);
        } else if matches!(text(&recorded["type"]), "error" | "warning") {
            draft.push(chat.event(place, Notice::new(text(&recorded["type"]), words)));
        }
        return;
    };
    if is_made_by_program(recorded, &message) {
        return chat.context.push(message);
    }
    let is_reply = message.role == Role::Assistant;
    let asked_at = agent_log::latest_time(draft);
    let (model, usage) = (json::name(&recorded["model"]), usage(&recorded["tokens"]));
    let position =
        chat.add(draft, place, message, ModelCall { model, usage, ..Default::default() });
    agent_log::set_span(draft, position.filter(|_| is_reply), asked_at, place.time);
    for (call, answer) in finished_calls(recorded).zip(messages) {
        let place = Place { time: Timestamp::from_json(&call["timestamp"]), ..place.clone() };
        let is_refused = ["User denied", "did not allow", "denied by policy"];
        let is_denied = call["status"] != "success"
            && is_refused.iter().any(|words| answer.text().contains(words));
        let position = chat.add(draft, &place, answer, ModelCall::default());
        agent_log::fail(draft, position, is_denied.then_some(ErrorKind::Denied));
    }
}
