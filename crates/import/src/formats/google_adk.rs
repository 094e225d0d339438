//! Sessions of Google's Agent Development Kit: the events of the user and of each agent.

mod database;
mod event;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    AgentMessage, ChatMessage, Compaction, Context, EscalationSource, ModelCall, Notice, Role,
    StateWrite, ToolCall, USER, json, read_usage,
};
use loopscope_wire::CutShort;
use serde_json::Value;

pub(super) use self::database::records;
use self::event::{Answer, Event};
use super::Format;
use super::history_reader::{self, History};
use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::fields::{field, list};

pub(super) const FORMAT: Format = Format {
    name: "google-adk",
    recognises: history_reader::recognises::<Session>,
    reader: history_reader::reader::<Session>,
};

/// A shorter id was chosen by a person, as `s1` is, and names other sessions too.
const SHORTEST_UNIQUE_ID: usize = 16;
/// Tools that only steer the loop.
const STEERING_TOOLS: [&str; 3] = ["transfer_to_agent", "exit_loop", "set_model_response"];

#[derive(Default)]
struct Session {
    chat: Conversation,
    /// The context outside any branch, and within each branch that has begun since it last grew.
    trunk: Context,
    branches: HashMap<String, Context>,
    /// The trunk before each invocation, to which a rewind goes back.
    before: HashMap<String, Context>,
    /// For each agent that is at work in a branch, the event with which it began.
    stretches: HashMap<String, String>,
    /// The agent that waits for each tool's answer.
    callers: HashMap<String, String>,
    /// The calls whose answer the conversation does not wait for: a long-running tool's, which may
    /// answer twice, and those that no model made.
    open_calls: HashMap<String, usize>,
    /// Whether replies show that a model made them. Those of the first versions do not.
    marks_replies: bool,
    keys: HashSet<String>,
    /// The state keys that hold an agent's output, while no tool has done any work.
    outputs: HashSet<String>,
    uses_tools: bool,
    /// The position of the user's last message, until an agent takes it up.
    request: Option<usize>,
}

impl History for Session {
    type Entry = Event;
    const ENTRY: &str = "an event of an ADK session";
    const LISTS: &[&str] = &["events"];

    fn is_own(value: &Value) -> bool {
        value["author"].is_string()
            && field(value, &["invocationId", "invocation_id"]).is_string()
            && (value["actions"].is_object() || value["content"]["parts"].is_array())
    }

    fn kind(event: &Event) -> (Use, &str) {
        if event.partial.0 { (Use::Skipped, "partial") } else { (Use::Read, "event") }
    }

    fn begin(draft: &mut Draft, session: &Value) -> Self {
        draft.declared_id = json::name(&session["id"]).filter(|id| id.len() >= SHORTEST_UNIQUE_ID);
        draft.header.escalations = EscalationSource::Derived;
        let app = json::name(field(session, &["appName", "app_name"]));
        draft.header.name = app.or(draft.header.name.take());
        let has_usage = |event| field(event, &["usageMetadata", "usage_metadata"]).is_object();
        Self { marks_replies: list(&session["events"]).iter().any(has_usage), ..Self::default() }
    }

    fn read(&mut self, draft: &mut Draft, event: Event, index: usize) -> Result<(), String> {
        // A streamed piece is followed by an event with the whole reply.
        if event.partial.0 {
            return Ok(());
        }
        let place = Place {
            id: event.id.given().unwrap_or_else(|| format!("event-{index}")),
            time: event.timestamp.0,
            source_index: index.try_into().ok(),
        };
        self.before.entry(event.invocation_id.0.clone()).or_insert_with(|| self.trunk.clone());
        self.enter(draft, &event);
        let first = draft.len();
        let is_call = self.add_message(draft, &place, &event);
        event.answers().for_each(|answer| self.add_answer(draft, &place, answer));
        self.write_state(draft, &place, &event, is_call);
        self.revise_context(draft, &place, &event);
        self.leave(draft, &event, first);
        Ok(())
    }
}

impl Session {
    /// Takes up the conversation as the event's author, with the context of its branch.
    fn enter(&mut self, draft: &mut Draft, event: &Event) {
        let branch = &*event.branch;
        let outer = branch.rmatch_indices('.').map(|(dot, _)| &branch[..dot]);
        let context = [branch].into_iter().chain(outer).find_map(|it| self.branches.get(it));
        self.chat.context = context.unwrap_or(&self.trunk).clone();
        if &*event.author == USER {
            self.chat.parent_agent = None;
            return;
        }
        self.chat.agent.clone_from(&event.author.0);
        // An agent that another calls as a tool works for it.
        let caller = self.callers.get(&self.chat.agent);
        self.chat.parent_agent = caller.filter(|caller| **caller != self.chat.agent).cloned();
        if let Some(request) = self.request.take().and_then(|position| draft.edit(position))
            && let loopscope_trace::Body::Message(said) = &mut request.body
        {
            said.to = Some(self.chat.agent.as_str().into());
        }
    }

    fn leave(&mut self, draft: &mut Draft, event: &Event, first: usize) {
        let Some(branch) = event.branch.given() else {
            self.trunk = self.chat.context.clone();
            return self.branches.clear();
        };
        self.branches.insert(branch, self.chat.context.clone());
        let stretch = self.stretches.entry(self.chat.agent.clone()).or_insert(event.id.0.clone());
        for position in first..draft.len() {
            draft.edit(position).into_iter().for_each(|it| it.branch = Some(stretch.clone()));
        }
        if event.message(Role::Assistant).is_some_and(|reply| reply.tool_calls.is_empty()) {
            self.stretches.remove(&self.chat.agent);
        }
    }

    /// Returns whether the event is a model's reply.
    fn add_message(&mut self, draft: &mut Draft, place: &Place, event: &Event) -> bool {
        if &*event.author == USER {
            if let Some(said) = event.message(Role::User) {
                self.request = self.chat.add(draft, place, said, ModelCall::default());
            }
            return false;
        }
        self.marks_replies |= event.usage_metadata.is_object();
        let said = event.message(Role::Assistant);
        let error = event.error_message.given().or(event.error_code.given());
        let is_call = event.shows_model() || said.is_some() && !self.marks_replies;
        if let Some(error) = error.as_ref().filter(|_| !is_call) {
            draft.push(self.chat.event(place, Notice::new("error", error)));
        }
        let requests = said.iter().flat_map(|said| &said.tool_calls);
        for request in requests.clone() {
            self.callers.insert(request.name.clone(), self.chat.agent.clone());
            self.uses_tools |= !STEERING_TOOLS.contains(&request.name.as_str());
        }
        if is_call {
            let call = ModelCall {
                model: event.model_version.given(),
                usage: read_usage(&event.usage_metadata),
                error: error.or(CutShort::named(&event.finish_reason).map(|why| why.to_string())),
                ..ModelCall::default()
            };
            let empty = || ChatMessage { role: Role::Assistant, ..ChatMessage::default() };
            let position = self.chat.add(draft, place, said.clone().unwrap_or_else(empty), call);
            for (number, request) in requests.enumerate() {
                if event.long_running_tool_ids.iter().any(|id| **id == request.id) {
                    self.open_calls
                        .extend(position.map(|at| (request.id.clone(), at + 1 + number)));
                }
            }
        } else if let Some(said) = said {
            // A callback or an agent without a model speaks, or calls a tool.
            if said.content.is_some() {
                draft.push(self.chat.event(place, AgentMessage::new(said.text())));
            }
            for (number, request) in said.tool_calls.iter().enumerate() {
                let call = ToolCall {
                    tool: request.name.clone(),
                    args: request.args(),
                    call_id: Some(request.id.clone()),
                    ..ToolCall::default()
                };
                let place = Place { id: format!("{}.{number}", place.id), ..*place };
                let position = draft.push(self.chat.event(&place, call));
                self.open_calls.insert(request.id.clone(), position);
            }
            self.chat.context.push(said);
        }
        is_call
    }

    /// An event's time is when its work began or ended, depending on the version, so nothing says
    /// how long a tool took.
    fn add_answer(&mut self, draft: &mut Draft, place: &Place, answer: Answer) {
        let Answer { tool, message, failure } = answer;
        let id = message.tool_call_id.as_deref().unwrap_or_default();
        self.callers.remove(&tool);
        let mut position = self.open_calls.get(id).copied();
        if let Some(call) = agent_log::tool_call_at(draft, position) {
            call.error_kind = None;
            call.set_answer(message.text().into(), message.is_error);
            self.chat.context.push(message);
        } else {
            let untimed = Place { time: None, ..place.clone() };
            position = self.chat.add(draft, &untimed, message, ModelCall::default());
        }
        agent_log::fail(draft, position, failure);
    }

    /// Recorded state replaces the state that is derived from tool calls, and a session's state is
    /// often a mere side note. So it counts only where it holds the outputs of agents without tools.
    fn write_state(&mut self, draft: &mut Draft, place: &Place, event: &Event, is_call: bool) {
        for (key, value) in &event.actions.state_delta {
            let write = StateWrite { key: key.clone(), value: value.clone(), ..Default::default() };
            let place = Place { id: format!("{}.state.{key}", place.id), ..*place };
            draft.push(self.chat.event(&place, write).by(&*event.author));
            let ignored = &mut draft.header.ignore_keys;
            let is_new = self.keys.insert(key.clone());
            if !is_call || self.uses_tools {
                ignored.extend(is_new.then(|| key.clone()));
            } else if self.outputs.insert(key.clone()) && !is_new {
                ignored.retain(|other| other != key);
            }
        }
        if self.uses_tools {
            let mut outputs: Vec<_> = self.outputs.drain().collect();
            outputs.sort();
            draft.header.ignore_keys.append(&mut outputs);
        }
    }

    fn revise_context(&mut self, draft: &mut Draft, place: &Place, event: &Event) {
        if let Some(compacted) = &event.actions.compaction {
            let summary = compacted.text();
            self.chat.context = Context::default();
            summary.iter().for_each(|it| self.chat.context.push(ChatMessage::new(Role::User, it)));
            draft.push(self.chat.event(place, Compaction { summary, ..Compaction::default() }));
        }
        let rewound = event.actions.rewind_before_invocation_id.given();
        if let Some(context) = rewound.and_then(|invocation| self.before.get(&invocation)) {
            self.chat.context = context.clone();
            draft.push(self.chat.event(place, Notice::new("rewind", "The session was rewound.")));
        }
    }
}
