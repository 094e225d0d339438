//! Lays a run out as passages of text, in the order in which they came to exist.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    AgentMessage, Body, Content, ContentHash, Event, Message, ModelCall, Role, RunHeader, json,
};
use regex::Regex;
use serde_json::Value;

use crate::EventPart;
use crate::text::Text;
use crate::words::pattern;
use loopscope_analysis::Analysis;

/// In a log of messages alone, a browsing agent such as Magentic-One's has seen pages that the log lacks.
static BROWSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bI (typed|clicked|scrolled|navigated)\b|\b[Ss]creenshot\b|\b[Vv]iewport\b|我(点击|滚动)了",
    )
});

#[derive(Debug)]
pub(crate) struct Passage {
    /// The position of its event.
    pub index: usize,
    pub part: EventPart,
    pub text: Text,
    /// Whether its writer may have been given something that the record lacks.
    pub input_incomplete: bool,
}

/// The passages, and for the hash of each raw text the first passage that holds it.
pub(crate) fn lay_out<'a>(
    header: &'a RunHeader,
    events: &'a [Event],
    analysis: &'a Analysis,
) -> (Vec<Passage>, HashMap<u64, usize>) {
    let has_models = events.iter().any(|event| event.model_call().is_some());
    let mut layout = Layout {
        events,
        analysis,
        passages: Vec::new(),
        by_text: HashMap::default(),
        contexts: HashMap::default(),
        schemas: HashSet::default(),
        incomplete_inputs: HashMap::default(),
        state: HashMap::default(),
        delegated: Vec::new(),
        has_acted: false,
        has_models,
        is_only_talk: !has_models && events.iter().all(|event| event.tool_call().is_none()),
        siblings_end: 0,
    };
    if let Some(task) = header.task.as_deref().filter(|task| !is_said(task, events)) {
        layout.add_new(0, EventPart::Task, task);
    }
    // A log of messages has no model calls to carry its agents' prompts.
    let prompts = header.environment.as_ref().and_then(|it| it.get("system_prompts"));
    if let Some(prompts) = prompts.filter(|_| !events.is_empty()) {
        layout.add_value(0, EventPart::Prompt, prompts);
    }
    for (index, event) in events.iter().enumerate() {
        layout.add_event(index, event);
    }
    layout.release(None);
    (layout.passages, layout.by_text)
}

pub(crate) fn text_hash(text: &str) -> u64 {
    FixedState::default().hash_one(text.trim())
}

/// Whether the task needs no passage of its own, as an early message holds it.
fn is_said(task: &str, events: &[Event]) -> bool {
    events.is_empty()
        || events.iter().take(50).any(|event| {
            matches!(&event.body, Body::Message(said) if said.payload.as_str() == Some(task))
        })
}

struct Layout<'a> {
    events: &'a [Event],
    analysis: &'a Analysis,
    passages: Vec<Passage>,
    by_text: HashMap<u64, usize>,
    /// The inputs read so far, and whether each holds something that is not text.
    contexts: HashMap<ContentHash, bool>,
    schemas: HashSet<ContentHash>,
    /// Whether the input of each agent's latest call is incomplete.
    incomplete_inputs: HashMap<Option<&'a str>, bool>,
    state: HashMap<&'a str, &'a Value>,
    /// Tool calls whose answers wait for a subagent's events.
    delegated: Vec<usize>,
    has_acted: bool,
    has_models: bool,
    /// Whether the run records neither model calls nor tool calls.
    is_only_talk: bool,
    /// Where the present series of tool calls by one agent ends.
    siblings_end: usize,
}

impl<'a> Layout<'a> {
    fn add_event(&mut self, index: usize, event: &'a Event) {
        let agent = self.analysis.agent_of(index).filter(|_| !event.is_from_user());
        let by_agent = |part, otherwise| if agent.is_some() { part } else { otherwise };
        match &event.body {
            Body::Message(message) => self.add_message(index, message, agent),
            Body::ModelCall(call) => {
                self.release(agent);
                self.add_model_call(index, call, agent);
            }
            Body::ToolCall(call) => {
                let part =
                    if event.is_from_user() { EventPart::UserWords } else { EventPart::ToolCall };
                self.add(index, part, Text::of_args(&call.args));
                if self.starts_subagent(index) {
                    self.delegated.push(index);
                } else {
                    self.add_answer(index);
                }
            }
            // The loop runner records a binary or large file by its hash, which nobody claimed.
            Body::StateWrite(write)
                if write.key.starts_with("file:") && write.value["hash"].is_string() =>
            {
                self.state.insert(&write.key, &write.value);
            }
            Body::StateWrite(write) => {
                self.state.insert(&write.key, &write.value);
                // A named writer need not have called a model or sent a message.
                let is_agents = agent.is_some()
                    || event.agent.is_some() && !event.is_from_user() && !self.has_models;
                let part =
                    if is_agents { EventPart::StateWrite } else { self.unowned_state(event) };
                self.add(index, part, Text::flattened(&write.key, &write.value));
            }
            Body::Snapshot(snapshot) => {
                for (key, value) in &snapshot.state {
                    if self.state.insert(key, value) != Some(value) {
                        self.add(index, self.unowned_state(event), Text::flattened(key, value));
                    }
                }
            }
            Body::Arbitration(ruling) => {
                let is_persons = ruling.level == loopscope_trace::ArbitrationLevel::Human;
                let part = if is_persons { EventPart::UserWords } else { EventPart::Ruling };
                ruling.dispute.iter().for_each(|it| self.add_value(index, EventPart::Ruling, it));
                ruling.verdict.iter().for_each(|it| self.add_value(index, part, it));
            }
            Body::Verification(check) => {
                let part = by_agent(EventPart::Ruling, EventPart::Check);
                check.detail.iter().for_each(|it| self.add_value(index, part, it));
                for problem in &check.problems {
                    self.add_str(index, part, &problem.text);
                }
            }
            Body::Compaction(compaction) => {
                if let Some(summary) = &compaction.summary {
                    self.add_str(index, EventPart::Summary, summary);
                }
            }
            Body::Notice(notice) if notice.kind == "orphan" => {
                self.add_str(index, EventPart::ToolResult, &notice.text);
            }
            _ => {}
        }
        self.has_acted |= agent.is_some();
    }

    fn add_message(&mut self, index: usize, message: &'a AgentMessage, agent: Option<&'a str>) {
        // A code executor may speak under a name of its own.
        let part = match (message.intent.as_deref(), agent) {
            (Some("observation" | "execution_result"), _) => EventPart::ToolResult,
            (_, Some(_)) => EventPart::Message,
            (_, None) => EventPart::UserWords,
        };
        let browses = |text: &str| BROWSES.is_match(&text[..text.floor_char_boundary(300)]);
        if self.is_only_talk && message.payload.as_str().is_some_and(browses) {
            self.incomplete_inputs.insert(agent, true);
        }
        self.add_value(index, part, &message.payload);
    }

    fn unowned_state(&self, event: &Event) -> EventPart {
        let is_start = !self.has_acted && event.round.unwrap_or(0) == 0;
        let is_outsiders = event.agent.is_some() && matches!(event.body, Body::StateWrite(_));
        if is_start || is_outsiders { EventPart::GivenState } else { EventPart::Snapshot }
    }

    fn add_model_call(&mut self, index: usize, call: &'a ModelCall, agent: Option<&'a str>) {
        if let Some(tools) = call.tools.as_ref().filter(|tools| self.schemas.insert(tools.hash())) {
            self.add_value(index, EventPart::Prompt, tools);
        }
        let unread: Vec<_> = call
            .input
            .prefixes()
            .take_while(|it| !self.contexts.contains_key(&it.hash()))
            .collect();
        let known = call.input.prefixes().nth(unread.len());
        let mut has_media = known.is_some_and(|known| self.contexts[&known.hash()]);
        for context in unread.into_iter().rev() {
            if let Some(message) = context.last() {
                has_media |= holds_media(message);
                self.add_input(index, message);
            }
            self.contexts.insert(context.hash(), has_media);
        }
        self.incomplete_inputs
            .insert(agent, call.input_partial || call.input.is_empty() || has_media);
        let Some(output) = &call.output else { return };
        for thought in &output.reasoning {
            self.add_str(index, EventPart::Reasoning, &thought.text);
        }
        // A simulated user is still the user.
        let part = if agent.is_some() { EventPart::Reply } else { EventPart::UserWords };
        self.add_str(index, part, &output.text());
        for request in &output.tool_calls {
            self.add(index, EventPart::ToolRequest, Text::of_args(&request.args()));
        }
    }

    fn add_input(&mut self, index: usize, message: &'a Message) {
        let part = match message.role {
            Role::System | Role::Developer => EventPart::Prompt,
            Role::Tool => EventPart::ToolResult,
            Role::Assistant => EventPart::History,
            Role::User => EventPart::Input,
        };
        self.add_new(index, part, &message.text());
    }

    /// A subagent's events follow the call that started it, but its answer comes after them. Read
    /// in the order of the events, what the subagent invented would look like a tool's word.
    fn starts_subagent(&mut self, index: usize) -> bool {
        let caller = &self.events[index].agent;
        let is_sibling = |event: &&Event| event.tool_call().is_some() && event.agent == *caller;
        if self.siblings_end <= index {
            self.siblings_end = index + self.events[index..].iter().take_while(is_sibling).count();
        }
        let mut next = self.events[self.siblings_end..].iter().take(3);
        let worker = next.find(|it| it.model_call().is_some() || it.parent_agent == *caller);
        caller.is_some() && worker.is_some_and(|event| event.parent_agent == *caller)
    }

    /// Adds the answers that waited for `caller` to go on, or all of them.
    fn release(&mut self, caller: Option<&str>) {
        for index in std::mem::take(&mut self.delegated) {
            if caller.is_none() || self.analysis.agent_of(index) == caller {
                self.add_answer(index);
            } else {
                self.delegated.push(index);
            }
        }
    }

    fn add_answer(&mut self, index: usize) {
        if let Some(answer) = self.events[index].tool_call().and_then(|call| call.answer()) {
            self.add_value(index, EventPart::ToolResult, answer);
        }
    }

    /// Adds a text unless it only restates an earlier one.
    fn add_new(&mut self, index: usize, part: EventPart, text: &str) {
        if !self.by_text.contains_key(&text_hash(text)) {
            self.add_str(index, part, text);
        }
    }

    fn add_str(&mut self, index: usize, part: EventPart, text: &str) {
        self.add_known(index, part, text_hash(text), Text::of_str(text));
    }

    fn add_value(&mut self, index: usize, part: EventPart, value: &'a Value) {
        self.add_known(index, part, text_hash(&json::display(value)), Text::of_value(value));
    }

    fn add_known(&mut self, index: usize, part: EventPart, hash: u64, text: Text) {
        if !text.body.trim().is_empty() {
            self.by_text.entry(hash).or_insert(self.passages.len());
            self.add(index, part, text);
        }
    }

    fn add(&mut self, index: usize, part: EventPart, text: Text) {
        if text.body.trim().is_empty() {
            return;
        }
        let input_incomplete = match part {
            EventPart::History | EventPart::Snapshot => true,
            // A summary at the start of a log tells of steps that the log lacks.
            EventPart::Summary => !self.has_acted || self.incomplete_inputs.values().any(|&it| it),
            _ => self.incomplete_inputs.get(&self.analysis.agent_of(index)) == Some(&true),
        };
        self.passages.push(Passage { index, part, text, input_incomplete });
    }
}

fn holds_media(message: &Message) -> bool {
    matches!(&message.content, Some(Content::Parts(parts))
        if message.role != Role::Assistant && parts.iter().any(|part| part.as_text().is_none()))
}
