//! Decides what to do with each of a program's requests, and records the result.

mod admission;
mod outgoing;
mod ticket;

use std::collections::{HashMap, HashSet};
use std::process::ExitStatus;

use loopscope_models::{Completion, Progress};
use loopscope_trace::{Body, End, EndStatus, Event, Line, OutcomeBasis};
use loopscope_wire::{Failure, FailureKind, Incoming, Reply, Request, StoredItems};
use serde_json::Value;
use tokio::sync::oneshot;

pub(super) use admission::{Admission, Arrival};
pub(super) use ticket::{Forward, Ticket};

use super::PassedOn;
use super::agents::Agents;
use super::exchanges::{Conversations, Exchange};
use super::keys::Keyer;
use super::own_replies::OwnReplies;
use super::recorded_calls::RecordedCalls;
use super::spans::{Export, adopt_names};
use crate::coding_agent::Callers;
use crate::fork::Replay;
use crate::journal::failed;
use crate::{CodingAgent, Ending, ForkKind, HostError, Journal};

/// Spans only give names, so there is no need to hold more of them than this.
const MOST_EXPORT_BYTES: usize = 128 << 20;

/// What the proxy tells the session. A message is acknowledged once what it changed is stored.
pub(super) enum ProxyMessage {
    Admit(Box<Arrival>, oneshot::Sender<Admission>),
    /// Acknowledged with the body that the program is to get.
    Finish(Box<Ticket>, Outcome, oneshot::Sender<Value>),
    /// The model of this name needs its server's other API. Answered with the call, translated.
    Bridge(Box<Incoming>, String, oneshot::Sender<Request>),
    /// The path, request and reply by which a stored conversation was created or added to.
    Conversation(String, Value, Value),
    Post(Vec<Line>, oneshot::Sender<()>),
    Export(Export),
    /// A request was refused, since it is not clear which server it is meant for.
    Misdirected(String),
    /// A request to this endpoint goes on unrecorded.
    PassedOn(String),
}

pub(super) enum Outcome {
    /// The server's own answer.
    Answered {
        status: u16,
        body: Value,
    },
    Translated(Box<Completion>),
    Failed {
        error: String,
        partial: String,
    },
}

pub(super) struct Session<'a> {
    journal: &'a mut Journal,
    fork: Option<&'a Replay<'a>>,
    keyer: Keyer,
    recorded_calls: RecordedCalls<'a>,
    agents: Agents,
    /// Set if the program is a coding agent, whose requests say who makes them.
    callers: Option<Callers>,
    conversations: Conversations,
    stored_items: StoredItems,
    own_replies: OwnReplies,
    /// What the program's provider has refused for each model, so that it is mended at once.
    refusals: HashMap<String, Vec<String>>,
    /// Whether we have changed any request.
    has_changed: bool,
    /// Agents that named themselves in a header.
    self_named: HashSet<String>,
    /// The branch of each agent whose latest call ran beside another.
    branches: HashMap<String, String>,
    begun: usize,
    in_flight: usize,
    /// How many of the events that the program posts again are in the prefix already.
    posts_to_skip: usize,
    exports: Vec<Export>,
    passed_on: PassedOn,
    /// Once this is set, no more calls are made.
    stop: Option<Ending>,
    has_refused: bool,
    is_closed: bool,
    last_error: Option<String>,
    own_end: Option<End>,
}

impl<'a> Session<'a> {
    pub fn new(
        journal: &'a mut Journal,
        fork: Option<&'a Replay<'a>>,
        coding_agent: Option<CodingAgent>,
    ) -> Self {
        let mut keyer = Keyer::new(coding_agent.is_some());
        let replayed = fork.filter(|plan| plan.kind == ForkKind::Program);
        let mut agents = Agents::default();
        for event in fork.iter().flat_map(|plan| &plan.recording.events) {
            if let Some((agent, call)) =
                event.agent.as_ref().zip(event.model_call()).filter(|it| !it.1.input.is_empty())
            {
                agents.learn(agent, &call.input.truncated(2));
            }
        }
        let posted = replayed.iter().flat_map(|plan| plan.prefix()).filter(|it| it.marks.posted);
        Self {
            recorded_calls: replayed
                .map(|plan| RecordedCalls::new(plan.recording, &mut keyer))
                .unwrap_or_default(),
            posts_to_skip: posted.count(),
            callers: coding_agent.map(Callers::new),
            conversations: Conversations::default(),
            stored_items: StoredItems::default(),
            own_replies: OwnReplies::default(),
            refusals: HashMap::new(),
            has_changed: false,
            self_named: HashSet::new(),
            branches: HashMap::new(),
            exports: Vec::new(),
            passed_on: PassedOn::default(),
            begun: 0,
            in_flight: 0,
            stop: None,
            has_refused: false,
            is_closed: false,
            last_error: None,
            own_end: None,
            journal,
            fork,
            keyer,
            agents,
        }
    }

    pub fn has_refused(&self) -> bool {
        self.has_refused
    }

    /// The program is gone, so nothing is asked any more, of a model or of the user.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub async fn handle(&mut self, message: ProxyMessage) -> Result<(), HostError> {
        match message {
            ProxyMessage::Admit(..) if self.is_closed => {}
            ProxyMessage::Admit(arrival, answer) => {
                let admission = self.admit(*arrival).await?;
                let _ = answer.send(admission);
            }
            ProxyMessage::Finish(ticket, outcome, answer) => {
                let body = self.record(*ticket, outcome);
                self.journal.save().await?;
                let _ = answer.send(body);
            }
            ProxyMessage::Bridge(request, model, answer) => {
                let text = format!(
                    "The server takes these calls to {model} only in its other API, so they are translated."
                );
                self.journal.notice("adapted", text);
                let _ = answer.send(self.translated(self.conversations.read(&request, ""), &model));
            }
            ProxyMessage::Conversation(path, request, reply) => {
                self.stored_items.add_to_conversation(&path, &request, &reply);
            }
            ProxyMessage::Post(lines, answer) => {
                lines.into_iter().for_each(|line| self.take_post(line));
                self.journal.save().await?;
                let _ = answer.send(());
            }
            ProxyMessage::Export(export) => {
                if self.exports.iter().map(|it| it.body.len()).sum::<usize>() < MOST_EXPORT_BYTES {
                    self.exports.push(export);
                }
            }
            ProxyMessage::Misdirected(why) => self.journal.notice("gateway", why),
            ProxyMessage::PassedOn(endpoint) => {
                self.passed_on.add(endpoint, self.journal);
                self.journal.save().await?;
            }
        }
        Ok(())
    }

    fn record(&mut self, ticket: Ticket, outcome: Outcome) -> Value {
        let model = ticket.model().to_owned();
        let Ticket { mut call, api, reply_id, sent, keys, began, in_older_conversation, .. } =
            ticket;
        let provider = Some(ticket.provider);
        let exchange =
            |status, reply| Exchange { api, status, reply, keys, provider, in_older_conversation };
        ticket.screen.show(Progress::Waiting(ticket.wait));
        ticket.adaptations.iter().for_each(|it| self.journal.notice("adapted", it.to_string()));
        let known = self.refusals.entry(model.clone()).or_default();
        for refusal in ticket.refusals {
            if !known.contains(&refusal) {
                known.push(refusal);
            }
        }
        self.in_flight -= 1;
        let agent = call.agent.clone().unwrap_or_default();
        if began.1 || began.0 != self.begun {
            call.branch.get_or_insert_with(|| reply_id.clone());
        }
        match &call.branch {
            Some(branch) => self.branches.insert(agent, branch.clone()),
            None => self.branches.remove(&agent),
        };
        let (status, body, reply) = match outcome {
            Outcome::Failed { error, partial } => return self.write_failure(call, error, &partial),
            Outcome::Translated(completion) => {
                let mut reply = self.journal.accept(*completion, &call);
                let offered = ticket.offered.as_deref().unwrap_or(&Value::Null);
                let body = reply.to_body_for(api, &model, &reply_id, offered);
                // The calls are stored in the form in which the program gets and restates them.
                if let Ok(given) = Reply::read(api, &body) {
                    reply.message.tool_calls = given.message.tool_calls;
                }
                self.own_replies.keep(&model, &reply.message);
                (200, body, reply)
            }
            Outcome::Answered { status: status @ 200..300, body } => {
                match Reply::read(api, &body) {
                    Ok(reply) => {
                        if self.journal.is_fork() {
                            self.journal.review(&call, &reply);
                        }
                        (status, body, reply)
                    }
                    Err(failure) => return self.write_failure(call, failure.message, ""),
                }
            }
            Outcome::Answered { status, body } => {
                let failure = Failure::from_status(status, &loopscope_trace::json::display(&body));
                // A permanent error is replayed too, so that a fork takes the same path.
                if matches!(failure.kind, FailureKind::Permanent | FailureKind::ContextOverflow) {
                    exchange(status, body).attach(&mut call);
                }
                return self.write_failure(call, format!("HTTP {status}: {failure}"), "");
            }
        };
        self.last_error = None;
        self.conversations.store(api.stored_reply_id(&body), &sent.0, sent.1, &reply.message);
        if let Some(items) = ticket.items {
            self.stored_items.add(items, &body);
        }
        let mut call = self.journal.answered(call, &reply);
        self.recorded_calls.note_live(&reply.message);
        let exchange = exchange(status, body);
        exchange.attach(&mut call);
        self.journal.push(call);
        self.conversations.expect_results(self.journal);
        exchange.reply
    }

    fn write_failure(&mut self, call: Event, error: String, partial: &str) -> Value {
        self.journal.push(failed(call, &error, partial));
        self.last_error = Some(error);
        Value::Null
    }

    fn take_post(&mut self, line: Line) {
        if let Some(posted) = line.header.filter(|_| self.fork.is_none()) {
            self.journal.amend_header(|header| {
                header.task = posted.task.or(header.task.take());
                header.tags.extend(posted.tags);
                header.ignore_keys.extend(posted.ignore_keys);
            });
        }
        let Some(posted) = line.event else { return };
        match posted.body {
            Body::End(end) => self.own_end = Some(end),
            _ if self.posts_to_skip > 0 => self.posts_to_skip -= 1,
            _ => {
                let now = self.journal.event(posted.body.clone());
                let mut event =
                    Event { origin: now.origin, time: posted.time.or(now.time), ..posted };
                event.marks.posted = true;
                self.journal.push(event);
            }
        }
    }

    /// How the run ended, given how the program did. `None` means that we ended it.
    pub fn finish(
        self,
        exit: Option<ExitStatus>,
        read_spans: fn(&[Export]) -> Vec<Event>,
    ) -> Ending {
        let Self { journal, recorded_calls, .. } = self;
        if journal.is_fork() {
            journal.set_aside_last_reply();
        }
        if !self.exports.is_empty() {
            adopt_names(journal, &read_spans(&self.exports), &self.self_named);
        }
        let (served, unserved) = (recorded_calls.served, recorded_calls.unserved().len());
        if served + unserved > 0 {
            let text = format!(
                "Calls answered from the recording: {served} of {}. Calls made live: {}.",
                served + unserved,
                self.begun
            );
            journal.notice("replayed", text);
        }
        self.passed_on.record(journal);
        if self.callers.is_some() && recorded_calls.other_results > 0 {
            let text = format!(
                "Tools that gave another result when the kept rounds ran again: {}. Live models see the new one.",
                recorded_calls.other_results
            );
            journal.notice("masked", text);
        } else if self.callers.is_none() && recorded_calls.masked > 0 {
            let text = format!(
                "Calls that matched only with ids, times and temporary paths masked: {}.",
                recorded_calls.masked
            );
            journal.notice("masked", text);
        }
        if self.begun + served == 0 && self.stop.is_none() {
            journal.notice("no_calls", "No model call reached the recorder. It sees only clients that take their address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL or AZURE_OPENAI_ENDPOINT. Bedrock and Vertex AI are not recorded.");
        }
        match (self.stop, exit) {
            (Some(ending), _) => ending,
            (None, None) => Ending::Cancelled,
            (None, Some(exit)) if !exit.success() => {
                let cause =
                    self.last_error.map(|error| format!(" after a model call failed: {error}"));
                Ending::Broke(format!("the program ended with {exit}{}", cause.unwrap_or_default()))
            }
            _ if unserved > 0 && self.begun == 0 => Ending::Broke(format!(
                "the program ended before the fork point, having made {served} of the {} calls that were kept",
                served + unserved
            )),
            _ if self.fork.is_some_and(|plan| plan.kind == ForkKind::Checkpoint) => {
                let reason = Some("The graph came to its end.".into());
                Ending::Done(self.own_end.unwrap_or(End { reason, ..End::default() }))
            }
            _ => Ending::Done(self.own_end.unwrap_or_else(|| End {
                status: EndStatus::Succeeded,
                reason: Some("The program exited with status 0.".into()),
                basis: Some(OutcomeBasis::Claimed),
                ..End::default()
            })),
        }
    }
}
