//! Decides what to do with each of a program's requests, and records the result.

mod admission;

use std::collections::{HashMap, HashSet};
use std::process::ExitStatus;

use loopscope_models::Completion;
use loopscope_trace::{Body, Context, End, EndStatus, Event, Line, OutcomeBasis};
use loopscope_wire::{Dialect, Failure, FailureKind, Reply};
use serde_json::Value;
use tokio::sync::oneshot;

pub(super) use admission::{Admission, Arrival};

use super::PassedOn;
use super::agents::Agents;
use super::exchanges::{Conversations, Exchange};
use super::keys::{Keyer, Keys};
use super::recorded_calls::RecordedCalls;
use super::spans::{Export, adopt_names};
use crate::fork::Replay;
use crate::journal::{answered, failed};
use crate::{Ending, ForkKind, HostError, Journal};

/// Spans only give names, so there is no need to hold more of them than this.
const MOST_EXPORT_BYTES: usize = 128 << 20;

/// What the proxy tells the session. A message is acknowledged once what it changed is stored.
pub(super) enum ProxyMessage {
    Admit(Box<Arrival>, oneshot::Sender<Admission>),
    /// Acknowledged with the body that the program is to get.
    Finish(Box<Ticket>, Outcome, oneshot::Sender<Value>),
    Post(Vec<Line>, oneshot::Sender<()>),
    Export(Export),
    /// A request was refused, since it is not clear which server it is meant for.
    Misdirected(String),
    /// A request to this endpoint goes on unrecorded.
    PassedOn(String),
}

/// A call that is on its way to a model.
pub(super) struct Ticket {
    call: Event,
    pub api: &'static Dialect,
    /// The id of a reply that we write.
    pub reply_id: String,
    /// The messages as the program sent them, and whether the first stood outside their list.
    sent: (Context, bool),
    /// The keys of the program's request, if another one is sent.
    keys: Option<Keys>,
    /// How many calls had begun with this one, and whether another was in flight then.
    began: (usize, bool),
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
    conversations: Conversations,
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
    pub fn new(journal: &'a mut Journal, fork: Option<&'a Replay<'a>>) -> Self {
        let mut keyer = Keyer::default();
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
            conversations: Conversations::default(),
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
        let Ticket { mut call, api, reply_id, sent, keys, began } = ticket;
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
                let reply = self.journal.accept(*completion, &call);
                let model =
                    call.model_call().and_then(|call| call.model.as_deref()).unwrap_or_default();
                (200, reply.to_body(api, model, &reply_id), reply)
            }
            Outcome::Answered { status: status @ 200..300, body } => {
                match Reply::read(api, &body) {
                    Ok(reply) => (status, body, reply),
                    Err(failure) => return self.write_failure(call, failure.message, ""),
                }
            }
            Outcome::Answered { status, body } => {
                let failure = Failure::from_status(status, &loopscope_trace::json::display(&body));
                // A permanent error is replayed too, so that a fork takes the same path.
                if matches!(failure.kind, FailureKind::Permanent | FailureKind::ContextOverflow) {
                    Exchange { api, status, reply: body, keys }.attach(&mut call);
                }
                return self.write_failure(call, format!("HTTP {status}: {failure}"), "");
            }
        };
        self.last_error = None;
        self.conversations.store(api.stored_reply_id(&body), &sent.0, sent.1, &reply.message);
        let mut call = answered(call, &reply);
        self.recorded_calls.note_live(&reply.message);
        let exchange = Exchange { api, status, reply: body, keys };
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
        if recorded_calls.masked > 0 {
            let text = format!(
                "Calls that matched only with ids, times and temporary paths masked: {}.",
                recorded_calls.masked
            );
            journal.notice("masked", text);
        }
        if self.begun + served == 0 && self.stop.is_none() {
            journal.notice("no_calls", "No model call reached the recorder. It sees only clients that take their address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL.");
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
