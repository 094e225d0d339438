//! What `codex exec --json` prints. It lists what the agent said and did, and not its model calls,
//! so those are inferred.

use foldhash::HashMap;
use loopscope_trace::effect::{Change, Edit, Effect};
use loopscope_trace::{
    ChatMessage, Content, End, EndStatus, ErrorKind, EscalationSource, ModelCall, Notice,
    Reasoning, Role, ToolRequest, Usage, json, read_usage,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::nested;
use crate::draft::{Draft, Drafts};
use crate::fields::{doubts, list, text};
use crate::typed::{Text, or_default, parse};

pub(super) const FORMAT: Format =
    Format { name: "codex-exec", recognises, reader: |_| Box::<Stream>::default() };

/// A reply is copied for each of its items, so their number needs a bound.
const MAX_ITEMS: usize = 256;

fn recognises(records: &[Value]) -> bool {
    records.iter().any(|record| match text(&record["type"]) {
        "thread.started" => record["thread_id"].is_string(),
        "item.completed" => text(&record["item"]["id"]).starts_with("item_"),
        _ => false,
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: Text,
    #[serde(alias = "session_id")]
    thread_id: Text,
    #[serde(deserialize_with = "or_default")]
    item: Item,
    usage: Value,
    error: Value,
    message: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: Text,
    #[serde(alias = "item_type")]
    r#type: Text,
    status: Text,
    #[serde(alias = "message")]
    text: Text,
    command: Value,
    aggregated_output: Text,
    exit_code: Value,
    changes: Value,
    server: Text,
    tool: Text,
    arguments: Value,
    result: Value,
    error: Value,
    prompt: Value,
    agents_states: Value,
    query: Value,
    items: Value,
}

#[derive(Default)]
struct Stream {
    thread_id: String,
    thread: Thread,
}

struct Thread {
    chat: Conversation,
    /// Items are numbered from 0 in each turn.
    turn: usize,
    /// The reply that the next item may belong to: its position, its items' number and itself.
    reply: Option<(usize, usize, ChatMessage)>,
    /// The position of each tool call of this turn that has started and not completed.
    running: HashMap<String, usize>,
    /// The thread's total after its last turn.
    usage: Usage,
    /// The position of the ending, which goes if the thread is resumed.
    end: Option<usize>,
}

impl Default for Thread {
    fn default() -> Self {
        Self {
            chat: Conversation::new("codex"),
            turn: 0,
            reply: None,
            running: HashMap::default(),
            usage: Usage::default(),
            end: None,
        }
    }
}

impl Reader for Stream {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        const WHAT: &str = "a line of `codex exec --json`";
        let line: Line = parse(&record, WHAT)?;
        doubts(&line.usage, &Value::Null).for_each(|doubt| drafts.report(doubt));
        drafts.set_kind(&nested(&line.r#type, &line.item.r#type));
        let thread = &mut self.thread;
        match &*line.r#type {
            "" => return Err(format!("not {WHAT}: it has no `type`")),
            "thread.started" | "session.created" => {
                if self.thread_id != *line.thread_id {
                    *self = Self { thread_id: line.thread_id.0, thread: Thread::default() };
                }
                // The thread's id names the run of its rollout file, which holds more.
                let header = &mut drafts.run(&self.thread_id).header;
                header.environment = Some(json!({"thread_id": self.thread_id}));
                header.escalations = EscalationSource::Derived;
            }
            "turn.started" => {
                (thread.turn, thread.reply) = (thread.turn + 1, None);
                thread.running.clear();
                thread.reopen(drafts.run(&self.thread_id));
            }
            "turn.completed" | "turn.failed" => thread.end_turn(drafts.run(&self.thread_id), &line),
            "item.started" | "item.updated" | "item.completed" | "error" => {
                let draft = drafts.run(&self.thread_id);
                thread.reopen(draft);
                return thread.read_item(draft, &line);
            }
            kind => return Err(format!("a line of the type `{kind:.40}` is not read")),
        }
        Ok(())
    }
}

impl Thread {
    fn reopen(&mut self, draft: &mut Draft) {
        self.end.take().into_iter().for_each(|position| draft.truncate(position));
    }

    fn end_turn(&mut self, draft: &mut Draft, line: &Line) {
        self.reopen(draft);
        if line.usage.is_object() {
            self.usage = read_usage(&line.usage);
        }
        let status =
            if &*line.r#type == "turn.failed" { EndStatus::Failed } else { EndStatus::Unknown };
        let end = agent_log::ending(status, text(&line.error["message"]));
        self.end = Some(draft.len());
        agent_log::finish(draft, End { usage: self.usage.clone(), ..end });
    }

    fn read_item(&mut self, draft: &mut Draft, line: &Line) -> Result<(), String> {
        let item = &line.item;
        let place = Place { id: format!("turn{}.{}", self.turn, &*item.id), ..Place::default() };
        let is_completed = &*line.r#type == "item.completed";
        match &*item.r#type {
            "" | "error" => {
                let words = item.text.given().unwrap_or_else(|| line.message.0.clone());
                draft.push(self.chat.event(&place, Notice::new("error", words)));
            }
            "reasoning" | "agent_message" | "assistant_message" if !is_completed => {}
            "reasoning" | "agent_message" | "assistant_message" => {
                // Words after a tool call are the next reply.
                self.reply.take_if(|(.., reply)| !reply.tool_calls.is_empty());
                self.add_to_reply(draft, &place, |reply| item.add_words_to(reply));
            }
            // The plan is an item that lasts the whole turn, and each change to it is a call.
            "todo_list" if is_completed => {}
            "todo_list" => {
                let position = self.add_call(draft, &place, item)?;
                self.answer(draft, &place, item, position);
            }
            _ if is_completed => {
                let started = self.running.remove(&*item.id);
                let position = started.map_or_else(|| self.add_call(draft, &place, item), Ok)?;
                self.answer(draft, &place, item, position);
            }
            _ if self.running.contains_key(&*item.id) => {}
            _ => {
                let position = self.add_call(draft, &place, item)?;
                self.running.insert(item.id.0.clone(), position);
            }
        }
        Ok(())
    }

    fn add_to_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        add: impl FnOnce(&mut ChatMessage),
    ) {
        let is_open = |(position, items, _): &(usize, usize, _)| {
            *items < MAX_ITEMS && draft.get(*position).is_some()
        };
        if let Some((position, items, mut reply)) = self.reply.take().filter(is_open) {
            add(&mut reply);
            self.chat.revise_reply(draft, place, position, reply.clone());
            self.reply = Some((position, items + 1, reply));
            return;
        }
        let mut reply = ChatMessage { role: Role::Assistant, ..ChatMessage::default() };
        add(&mut reply);
        let position = self.chat.add(draft, place, reply.clone(), ModelCall::default());
        position.and_then(|at| draft.edit(at)).into_iter().for_each(|call| call.derived = true);
        self.reply = position.map(|position| (position, 1, reply));
    }

    /// Returns the position of the tool call.
    fn add_call(&mut self, draft: &mut Draft, place: &Place, item: &Item) -> Result<usize, String> {
        let unknown = || format!("an item of the type `{:.40}` is not read", &*item.r#type);
        let (name, args) = item.call().ok_or_else(unknown)?;
        let request = ToolRequest { id: place.id.clone(), name, arguments: args.to_string() };
        self.add_to_reply(draft, place, |reply| reply.tool_calls.push(request));
        Ok(draft.len().saturating_sub(1))
    }

    fn answer(&mut self, draft: &mut Draft, place: &Place, item: &Item, position: usize) {
        // The model is asked again once a tool has answered.
        self.reply = None;
        let failure = match &*item.status {
            "declined" => Some(ErrorKind::Denied),
            "failed" => Some(ErrorKind::Failed),
            _ => None,
        };
        let mut answer = ChatMessage::tool_result(&place.id, item.answer());
        answer.is_error = Some(failure.is_some());
        self.chat.add(draft, place, answer, ModelCall::default());
        agent_log::fail(draft, Some(position), failure.filter(|it| *it == ErrorKind::Denied));
        if let Some(call) = agent_log::tool_call_at(draft, Some(position)) {
            call.effects = list(&item.changes).iter().map(edit).collect();
            // What a search looked for is known only once it is done, and what it found never.
            if &*item.r#type == "web_search" {
                (call.args, call.result) = (json!({"query": item.query}), None);
            }
        }
    }
}

impl Item {
    fn add_words_to(&self, reply: &mut ChatMessage) {
        if &*self.r#type == "reasoning" {
            reply.reasoning.push(Reasoning { text: self.text.0.clone(), ..Reasoning::default() });
        } else {
            let words = format!("{}\n\n{}", reply.text(), &*self.text);
            reply.content = Some(Content::Text(words.trim_start().into()));
        }
    }

    /// The name and arguments of the tool that the item stands for.
    fn call(&self) -> Option<(String, Value)> {
        Some(match &*self.r#type {
            "command_execution" => ("shell".into(), json!({"command": self.command})),
            // The patch is left out, and two edits of one file must not pass for the same.
            "file_change" => {
                ("apply_patch".into(), json!({"changes": self.changes, "item": &*self.id}))
            }
            "mcp_tool_call" => {
                (format!("mcp__{}__{}", &*self.server, &*self.tool), self.arguments.clone())
            }
            "collab_tool_call" => (self.tool.0.clone(), json!({"prompt": self.prompt})),
            "web_search" => ("web_search".into(), json!({"query": self.query})),
            "todo_list" => ("update_plan".into(), json!({"plan": self.items})),
            _ => return None,
        })
    }

    fn answer(&self) -> String {
        let output = &*self.aggregated_output;
        match (&*self.r#type, json::number(&self.exit_code)) {
            (_, Some(code)) => format!("Exit code: {code}\nOutput:\n{output}"),
            ("command_execution", None) => output.into(),
            ("collab_tool_call", _) => self.agents_states.to_string(),
            _ if self.error["message"].is_string() => text(&self.error["message"]).into(),
            _ if self.result.is_object() => {
                agent_log::message(Role::Tool, &self.result["content"]).text().into()
            }
            _ => self.status.0.clone(),
        }
    }
}

fn edit(change: &Value) -> Effect {
    let kind = text(&change["kind"]);
    Effect::Edit(Edit {
        path: json::name(&change["path"]),
        change: if kind == "delete" { Change::Delete } else { Change::Unknown },
        took: None,
        created: Some(kind == "add"),
    })
}
