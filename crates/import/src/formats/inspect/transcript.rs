//! A sample's events, and the agents that its spans stand for.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    Arbitration, ArbitrationLevel, ChatMessage, Compaction, ContentHash, Context, ErrorKind, Event,
    ModelCall, Notice, Role, Timestamp, ToolCall, Usage, json,
};
use serde_json::Value;

use super::messages::{References, with_content};
use super::outcome;
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::{REPEAT, Use};
use crate::fields::{dollars, list, text};
use crate::repeats::Repeats;

/// The agent of a solver that names none.
const AGENT: &str = "agent";
const SETTINGS: [&str; 5] = ["temperature", "top_p", "max_tokens", "seed", "reasoning_effort"];
/// Events of the harness, and those that only repeat the sample's outcome.
const SKIPPED: &str = "sample_init span_end state store sandbox logger info input error score \
    score_edit approval interrupt anchor branch checkpoint";

/// Whose work the events of a span are.
#[derive(Clone, Default)]
struct Scope {
    agent: Option<String>,
    parent: Option<String>,
    is_in_tool: bool,
    is_scoring: bool,
}

impl Scope {
    fn agent(&self) -> &str {
        self.agent.as_deref().unwrap_or(AGENT)
    }

    /// `main` is the top-level agent that called a model last.
    fn inner(&self, kind: &str, name: &str, main: &str) -> Self {
        let below = |parent: &str, is_scoring| Self {
            agent: Some(if name == parent { format!("{name} subagent") } else { name.into() }),
            parent: Some(parent.into()),
            is_in_tool: false,
            is_scoring,
        };
        match kind {
            // A grader is not part of the loop, so it must not start rounds of its own.
            "scorer" => below(main, true),
            "agent" if self.is_in_tool || self.parent.is_some() => {
                below(self.agent(), self.is_scoring)
            }
            "agent" => Self { agent: Some(name.into()), ..self.clone() },
            "tool" => Self { is_in_tool: true, ..self.clone() },
            _ => self.clone(),
        }
    }
}

pub(super) struct Transcript<'a, 'b> {
    draft: &'a mut Draft,
    references: &'a mut References<'b>,
    spans: HashMap<String, Scope>,
    main: String,
    /// Each agent's last input.
    contexts: HashMap<String, Context>,
    /// The model call that asked for each tool call, by the call's id.
    askers: HashMap<String, String>,
    /// The place of each of the sample's final messages, by its id or that of the call it answers.
    indexes: HashMap<&'a str, u32>,
    /// The places of the user's messages among them, which often have no id.
    listed_requests: HashMap<ContentHash, VecDeque<u32>>,
    /// The requests that have become events, each with its place in the input.
    requests: HashSet<(ContentHash, usize)>,
    repeats: Repeats,
    events: usize,
}

impl<'a, 'b> Transcript<'a, 'b> {
    pub fn new(draft: &'a mut Draft, references: &'a mut References<'b>) -> Self {
        Self {
            draft,
            references,
            spans: HashMap::default(),
            main: AGENT.into(),
            contexts: HashMap::default(),
            askers: HashMap::default(),
            indexes: HashMap::default(),
            listed_requests: HashMap::default(),
            requests: HashSet::default(),
            repeats: Repeats::default(),
            events: 0,
        }
    }

    pub fn read(mut self, sample: &'a Value, model: Option<String>) {
        for (index, message) in (0..).zip(list(&sample["messages"])) {
            let ids = [&message["id"], &message["tool_call_id"]].into_iter();
            self.indexes.extend(ids.filter_map(Value::as_str).map(|id| (id, index)));
            if message["role"] == "user" {
                let hash = self.references.message(message).hash();
                self.listed_requests.entry(hash).or_default().push_back(index);
            }
        }
        let lists = [&sample["events"], &sample["transcript"]["events"]];
        lists.into_iter().for_each(|events| self.read_events(list(events), &Scope::default()));
        if self.contexts.is_empty() {
            self.read_messages(sample, model);
        }
    }

    /// Without model events, the final conversation is all that there is.
    fn read_messages(&mut self, sample: &Value, model: Option<String>) {
        let has_tool_events = self.draft.events().iter().any(|event| event.tool_call().is_some());
        let messages = if has_tool_events { &[] } else { list(&sample["messages"]) };
        let (mut chat, mut last_reply) = (Conversation::new(AGENT), None);
        for (index, recorded) in messages.iter().enumerate() {
            let message = ChatMessage::clone(&self.references.message(recorded));
            let place = agent_log::place(format!("message-{index}"), &Value::Null, index);
            self.draft.count(Use::Read, text(&recorded["role"]));
            let is_reply = message.role == Role::Assistant;
            if is_reply && recorded["source"] == "input" {
                chat.context.push(message);
                continue;
            }
            let call = ModelCall { model: model.clone(), ..ModelCall::default() };
            let position = chat.add(self.draft, &place, message, call);
            last_reply = position.filter(|_| is_reply).or(last_reply);
        }
        if let Some(call) = agent_log::model_call_at(self.draft, last_reply) {
            call.usage = usage(&sample["output"]["usage"]);
        }
    }

    /// Newer logs give each event a span. Older ones mark steps, and nest a tool's events in it.
    fn read_events(&mut self, events: &[Value], outer: &Scope) {
        let mut steps: Vec<Scope> = Vec::new();
        for event in events {
            if !event["uuid"].is_null() && self.repeats.is_repeat(&event["uuid"]) {
                self.draft.count(Use::Skipped, REPEAT);
                continue;
            }
            let kind = text(&event["event"]);
            let span = text(&event[if kind == "span_begin" { "parent_id" } else { "span_id" }]);
            let scope = self.spans.get(span).or(steps.last()).unwrap_or(outer).clone();
            let name = format!("{:.200}", text(&event["name"]));
            let inner = scope.inner(text(&event["type"]), &name, &self.main);
            let before = self.draft.len();
            match kind {
                "span_begin" => drop(self.spans.insert(text(&event["id"]).into(), inner)),
                "step" if event["action"] == "begin" => steps.push(inner),
                "step" => drop(steps.pop()),
                "subtask" => self.read_events(list(&event["events"]), &scope),
                _ => self.read_event(kind, event, &scope),
            }
            let is_read =
                self.draft.len() > before || matches!(kind, "span_begin" | "step" | "subtask");
            self.draft.count(Use::of(is_read, kind, SKIPPED), kind);
            self.events += 1;
        }
    }

    fn read_event(&mut self, kind: &str, event: &Value, scope: &Scope) {
        let id = json::name(&event["uuid"]).unwrap_or_else(|| format!("event-{}", self.events));
        let place =
            Place { id, time: Timestamp::from_json(&event["timestamp"]), source_index: None };
        let mut chat = Conversation::new(scope.agent());
        chat.parent_agent.clone_from(&scope.parent);
        let made = match kind {
            "model" => self.model_call(event, scope, &mut chat, &place),
            "tool" => self.tool_call(event, &chat, &place),
            "approval" if let Some(decision) = arbitration(event, scope) => {
                chat.event(&place, decision)
            }
            "compaction" => {
                let (tokens_before, tokens_after) =
                    (json::count(&event["tokens_before"]), json::count(&event["tokens_after"]));
                chat.event(&place, Compaction { tokens_before, tokens_after, summary: None })
            }
            "score" if event["intermediate"] == true => {
                let score = self.references.resolved(&event["score"]);
                chat.event(&place, outcome::verification(text(&event["scorer"]), &score))
            }
            "sample_limit" => chat.event(&place, Notice::new("limit", text(&event["message"]))),
            "interrupt" if event["source"] == "user_cancel" => {
                return agent_log::tell(
                    self.draft,
                    &chat,
                    &place,
                    INTERRUPT,
                    "Interrupted by the user.",
                );
            }
            _ => return,
        };
        let position = self.draft.push(made);
        let seconds = json::number(&event["output"]["time"]).filter(|&seconds| seconds >= 0.0);
        let ended = place.time.zip(seconds).map(|(began, took)| began.plus_millis(took * 1000.0));
        let ended = Timestamp::from_json(&event["completed"]).or(ended);
        agent_log::set_span(self.draft, Some(position), place.time, ended);
        if kind == "tool" && !list(&event["events"]).is_empty() {
            let agent = json::name(&event["agent"]);
            let inner = Scope { is_in_tool: true, ..scope.clone() };
            let inner = agent.map_or(inner.clone(), |name| inner.inner("agent", &name, &self.main));
            self.events += 1;
            self.read_events(list(&event["events"]), &inner);
        }
    }

    fn model_call(
        &mut self,
        event: &Value,
        scope: &Scope,
        chat: &mut Conversation,
        place: &Place,
    ) -> Event {
        // A model that a tool or a monitor asks is not the agent taking a turn.
        let role = json::name(&event["role"]).filter(|_| scope.agent.is_none());
        if scope.is_in_tool {
            let helper = role.unwrap_or_else(|| format!("{} tool", scope.agent()));
            chat.parent_agent = Some(std::mem::replace(&mut chat.agent, helper));
        } else if let Some(role) = role {
            chat.agent = role;
        }
        if chat.parent_agent.is_none() {
            self.main.clone_from(&chat.agent);
        }
        let before = self.contexts.get(&chat.agent).cloned().unwrap_or_default();
        let input = self.references.input(event, &before);
        self.contexts.insert(chat.agent.clone(), input.clone());
        if !scope.is_scoring {
            self.add_requests(&input, chat, place);
        }
        let output = &event["output"];
        let recorded = &output["choices"][0]["message"];
        let reply = recorded.is_object().then(|| self.references.message(recorded));
        let asked = reply.iter().flat_map(|reply| &reply.tool_calls);
        self.askers.extend(asked.map(|request| (request.id.clone(), place.id.clone())));
        let settings =
            SETTINGS.into_iter().map(|key| (key.to_owned(), event["config"][key].clone()));
        let params: json::Object = settings.filter(|(_, value)| !value.is_null()).collect();
        let call = ModelCall {
            model: json::name(&event["model"]),
            input_partial: input.is_empty(),
            input,
            output: reply,
            params: Some(params).filter(|params| !params.is_empty()),
            tools: self.references.tools(&event["tools"]),
            usage: usage(&output["usage"]),
            cost_usd: dollars(&output["usage"]["total_cost"]),
            error: json::name(&event["error"])
                .or(json::name(&output["error"]))
                .or_else(|| agent_log::cut_short(output)),
        };
        let source_index = self.indexes.get(text(&recorded["id"])).copied();
        Event { source_index, ..chat.event(place, call) }
    }

    /// Inspect has no event for a user's message. It shows as the end of the next input.
    fn add_requests(&mut self, input: &Context, chat: &mut Conversation, place: &Place) {
        let is_request = |it: &&Context| it.last().is_some_and(|last| last.role == Role::User);
        let mut requests: Vec<_> = input.prefixes().take_while(is_request).collect();
        requests.reverse();
        for prefix in requests {
            let Some(request) = prefix.last() else { continue };
            if self.requests.insert((request.hash(), prefix.len()))
                && self.references.can_afford(request.text().len())
            {
                let listed = self.listed_requests.get_mut(&request.hash());
                let source_index =
                    listed.filter(|_| chat.parent_agent.is_none()).and_then(VecDeque::pop_front);
                let id = format!("{}.input-{}", place.id, prefix.len() - 1);
                let place = Place { id, source_index, ..place.clone() };
                if is_nudge(&request.text()) {
                    agent_log::tell(self.draft, chat, &place, OBSERVATION, &request.text());
                } else {
                    chat.add(self.draft, &place, ChatMessage::clone(request), ModelCall::default());
                }
            }
        }
    }

    fn tool_call(&mut self, event: &Value, chat: &Conversation, place: &Place) -> Event {
        let id = text(&event["id"]);
        let mut call = ToolCall {
            tool: text(&event["function"]).into(),
            args: self.references.resolved(&event["arguments"]),
            call_id: json::name(&event["id"]),
            ..ToolCall::default()
        };
        let error = &event["error"];
        if error.is_object() {
            call.error = Some(self.references.resolved(&error["message"]));
            call.error_kind = Some(match text(&error["type"]) {
                "timeout" => ErrorKind::Timeout,
                "parsing" => ErrorKind::Invalid,
                "approval" => ErrorKind::Denied,
                _ => ErrorKind::Failed,
            });
        } else if event["pending"] != true {
            let result = with_content(Role::Tool, &self.references.resolved(&event["result"]));
            call.set_answer(result.text().into(), Some(event["failed"] == true));
        }
        // An agent's tools run under its name, which may come from a model's role.
        let agent = if chat.parent_agent.is_none() && chat.agent == AGENT {
            &self.main
        } else {
            &chat.agent
        };
        Event {
            sources: self.askers.get(id).cloned().into_iter().collect(),
            source_index: self.indexes.get(id).copied(),
            ..chat.event(place, call).by(agent)
        }
    }
}

/// Whether Inspect's own agents wrote this in the user's role, to keep a loop going.
fn is_nudge(words: &str) -> bool {
    let openings = ["Please proceed to the next step using", "Your submission was incorrect."];
    openings.iter().any(|opening| words.trim_start().starts_with(opening))
        || words.ends_with(" agent has completed its work.")
}

/// The arbitration for an approval event. A rejection is already counted through the denied tool
/// call, and an automatic approval is not a dispute.
fn arbitration(approval: &Value, scope: &Scope) -> Option<Arbitration> {
    let decision = text(&approval["decision"]);
    let is_human = approval["approver"] == "human";
    (decision != "reject" && (is_human || decision != "approve")).then(|| Arbitration {
        dispute: Some(approval["call"]["function"].clone()),
        level: if is_human { ArbitrationLevel::Human } else { ArbitrationLevel::Rule },
        parties: vec![scope.agent().into(), text(&approval["approver"]).into()],
        verdict: Some(decision.into()),
    })
}

/// Whether `input_tokens` includes the cache depends on the provider and the version. The total
/// always does.
fn usage(recorded: &Value) -> Usage {
    let count = |key: &str| json::count(&recorded[key]);
    let (input, output) = (count("input_tokens"), count("output_tokens"));
    let (read, written) = (count("input_tokens_cache_read"), count("input_tokens_cache_write"));
    let from_total = count("total_tokens").and_then(|total| total.checked_sub(output?));
    let from_parts = input.map(|input| input + read.unwrap_or(0) + written.unwrap_or(0));
    Usage {
        input_tokens: from_total.filter(|_| from_total >= input).or(from_parts),
        output_tokens: output,
        cache_read_tokens: read,
        cache_write_tokens: written,
        ..Usage::default()
    }
}
