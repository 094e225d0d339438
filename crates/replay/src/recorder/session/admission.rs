//! Whether a request is replayed, refused, passed on or sent to another model.

use std::collections::HashSet;

use loopscope_models::{Completion, Model};
use loopscope_trace::{ChatMessage, Context, Event, ModelCall, Origin, Redactor, Role};
use loopscope_wire::{Incoming, Reply, Request};
use serde_json::Value;

use super::ticket::Screen;
use super::{Forward, Outcome, Session, Ticket};
use crate::coding_agent::{Caller, typed_text};
use crate::journal::{given_reply, now};
use crate::recorder::keys::Difference;
use crate::recorder::recorded_calls::{Lookup, RecordedCall};
use crate::{Abilities, Answer, Ending, Halt, HostError, OnMiss, Partial, Permit, Topic};

const OLDER_CONVERSATION: &str = "the program adds to a stored conversation that began before it \
    ran, which a fork would change; fork the trace alone (--trace-only)";

pub(in crate::recorder) struct Arrival {
    /// With its keys hidden, as it is stored and matched.
    pub request: Incoming,
    /// As the program sent it, if that holds keys. Its provider must get the same text in every fork.
    pub with_keys: Option<Incoming>,
    pub redactor: Redactor,
    /// The provider whose address the program was given.
    pub provider: String,
    /// The name that the agent gave itself in a header.
    pub agent: Option<String>,
    /// Who makes it, if the program is a coding agent.
    pub caller: Caller,
}

pub(in crate::recorder) enum Admission {
    Answer {
        status: u16,
        body: Value,
    },
    Refuse(String),
    /// To the program's own provider.
    Forward(Box<Ticket>, Box<Forward>),
    Translate(Box<Ticket>, Model, Box<Request>),
}

impl<'a> Session<'a> {
    pub(super) async fn admit(&mut self, arrival: Arrival) -> Result<Admission, HostError> {
        let Arrival { mut request, mut with_keys, redactor, provider, agent, caller } = arrival;
        let literal = self.conversations.read(&request, &provider);
        let whole = self.stored_items.written_out(&request);
        let is_completed = whole.is_some() && request.uses_stored_context();
        let mut sent = match &whole {
            Some(whole) if is_completed => self.conversations.read(whole, &provider),
            _ => literal.clone(),
        };
        self.self_named.extend(agent.clone());
        let agent = agent.or_else(|| Some(self.callers.as_mut()?.name(&caller)));
        let parent_agent = self.callers.as_ref().and_then(|callers| callers.parent_of(&caller));
        let is_helper = self.callers.is_some() && caller == Caller::Helper;
        let agent = agent.unwrap_or_else(|| self.agents.name(&sent.input));
        sent.input = self.agents.learn(&agent, &sent.input);
        self.conversations.recover_results(self.journal, &sent.input);
        if parent_agent.is_none() {
            self.note_task(&sent.input);
        }
        if self.stop.is_some() {
            return self.refuse(None).await;
        }
        let twin = match self.recorded_calls.look_up(
            &agent,
            request.api(),
            &sent,
            &literal,
            &mut self.keyer,
        ) {
            Lookup::Recorded(recorded) => return Ok(self.replay(recorded, &request, &sent.input)),
            Lookup::Live(twin) => twin,
            Lookup::Miss(_) if is_helper => None,
            Lookup::Miss(difference) => match self.miss(&agent, difference).await? {
                None => None,
                ending => return self.refuse(ending).await,
            },
        };

        let is_fork = self.journal.is_fork();
        let in_older_conversation = request.conversation().is_some() && whole.is_none();
        if in_older_conversation && is_fork {
            return self.refuse(Some(Ending::Broke(OLDER_CONVERSATION.into()))).await;
        }
        let follows_tool = sent.input.last().is_some_and(|last| last.role == Role::Tool);
        let branch = self.branches.get(&agent).filter(|_| follows_tool).cloned();
        let call = Event {
            branch,
            parent_agent,
            ..self
                .journal
                .event(ModelCall { input: sent.input.clone(), ..ModelCall::default() })
                .by(&agent)
        };
        let abilities = Abilities { can_resume: false, has_guards: false };
        let Permit { reminder, end, .. } = match self.journal.before_call(&call, abilities).await {
            Ok(permit) => permit,
            Err(Halt::Ending(ending)) => return self.refuse(Some(ending)).await,
            Err(Halt::Host(error)) => return Err(error),
        };
        let is_last = end.is_some();
        self.stop = end.map(Ending::Done);
        // A helper may be what reviews the agent's commands, so it keeps its prompt and its model.
        let changes = self.fork.filter(|_| !is_helper).map(|plan| &plan.changes);
        let has_prompt = request.prompt().is_some();
        let items = self.stored_items.pending(&request);
        // What the server stores lacks a fork's replayed calls, its edits and other models' replies.
        let is_written_out = is_fork && whole.is_some();
        if let Some(whole) = whole.filter(|_| is_fork) {
            with_keys.insert(whole.clone()).restore_keys(&redactor);
            request = whole;
        }
        let change = |request: &mut Incoming, keys: &Redactor| {
            let is_edited = changes.is_some_and(|it| it.apply_in_place(&agent, request, keys));
            reminder.iter().for_each(|reminder| request.remind(&keys.restore_known(reminder)));
            if is_last {
                request.forbid_tools();
            }
            is_edited || reminder.is_some()
        };
        let is_changed = change(&mut request, &Redactor::default());
        if let Some(with_keys) = &mut with_keys {
            change(with_keys, &redactor);
        }
        let model = changes.and_then(|changes| changes.model_for(&agent)?.as_ref().ok());
        let model = model.or_else(|| self.model_given_to_program(request.model()));
        let edit = changes.zip(twin).and_then(|(changes, twin)| changes.edit_of(twin));
        let label = model.map_or_else(|| sent.model.clone().unwrap_or_default(), Model::label);
        let elsewhere = model.filter(|model| model.provider.name != provider);
        if edit.is_none() {
            if let Err(ending) = self.journal.require_price(&label) {
                return self.refuse(Some(ending)).await;
            }
            if let Some(model) = elsewhere.filter(|_| sent.input_partial) {
                let reason = format!(
                    "part of the context is stored at {provider}, so {model} cannot get it"
                );
                return self.refuse(Some(Ending::Broke(reason))).await;
            }
        }
        let is_shown_changed = is_changed || is_completed || model.is_some() || edit.is_some();
        let keys = is_shown_changed.then(|| self.keyer.keys(&literal));
        let (messages, offered) = ((sent.input.clone(), has_prompt), sent.tools.clone());
        let mut outgoing =
            if is_changed { self.conversations.read(&request, &provider) } else { sent };
        outgoing.model = Some(label.clone()).filter(|label| !label.is_empty());

        self.begun += 1;
        self.has_changed |= is_changed;
        let host = is_fork.then(|| self.journal.host().clone());
        host.iter().for_each(|host| host.show(None));
        let mut ticket = Box::new(Ticket {
            call: call.at(now()),
            api: request.api(),
            provider,
            reply_id: format!("{}{}", self.journal.run_id(), self.begun),
            sent: messages,
            offered,
            items,
            in_older_conversation,
            keys,
            began: (self.begun, self.in_flight > 0),
            screen: Screen { host, call: Partial { agent, model: label, ..Partial::default() } },
            adaptations: Default::default(),
            refusals: Vec::new(),
            wait: None,
        });
        self.in_flight += 1;
        tracing::debug!(number = self.begun, in_flight = self.in_flight, "model call started");
        Ok(match (edit, elsewhere) {
            (Some(text), _) => self.give(*ticket, outgoing.input, text).await?,
            (None, Some(model)) => self.send_elsewhere(ticket, outgoing, model),
            (None, None) => {
                ticket.call.body = outgoing.into();
                let request = with_keys.unwrap_or(request);
                let forward =
                    self.forward(request, ticket.model(), model, is_changed, is_written_out);
                Admission::Forward(ticket, forward.into())
            }
        })
    }

    /// The fork's model, if a coding agent was started with it and so asks for it by `name`.
    fn model_given_to_program(&self, name: &str) -> Option<&'a Model> {
        let model = self.fork?.changes.model_for(self.callers.as_ref()?.agent.name())?;
        model.as_ref().ok().filter(|model| model.name() == name)
    }

    fn replay(
        &mut self,
        recorded: RecordedCall<'_>,
        request: &Incoming,
        input: &Context,
    ) -> Admission {
        tracing::debug!(position = recorded.index, "model call answered from the recording");
        let (status, mut body) = (recorded.exchange.status, recorded.exchange.reply);
        if let Ok(reply) = Reply::read(recorded.exchange.api, &body) {
            if recorded.exchange.api != request.api() {
                body = reply.to_body(request.api(), request.model(), &recorded.index.to_string());
            }
            let id = request.api().stored_reply_id(&body);
            if let Some(items) = self.stored_items.pending(request) {
                self.stored_items.add(items, &body);
            }
            self.conversations.store(id, input, request.prompt().is_some(), &reply.message);
        }
        Admission::Answer { status, body }
    }

    /// Answers with the user's own text.
    async fn give(
        &mut self,
        mut ticket: Ticket,
        input: Context,
        text: &str,
    ) -> Result<Admission, HostError> {
        let given = given_reply(input, None);
        let mut reply = Reply::from(ChatMessage::new(Role::Assistant, text));
        (reply.usage, reply.cost_usd) = (given.usage.clone(), given.cost_usd);
        (ticket.call.body, ticket.call.origin) = (given.into(), Origin::Simulated);
        let body = self.record(
            ticket,
            Outcome::Translated(Completion { reply, adaptations: Default::default() }.into()),
        );
        self.journal.save().await?;
        Ok(Admission::Answer { status: 200, body })
    }

    /// Handles a request that the recording lacks. Returns how the run ends, or `None` to go on live.
    async fn miss(
        &mut self,
        agent: &str,
        difference: Difference,
    ) -> Result<Option<Ending>, HostError> {
        let Difference { field, recorded, sent } = difference;
        let text = format!(
            "A request of {agent} is not in the recording. It differs in {field}:\n  recorded: {recorded}\n  sent:     {sent}"
        );
        let answer = match self.fork.map(|plan| plan.request.on_miss()) {
            Some(OnMiss::Live) => Some(Answer::Continue),
            _ => {
                self.journal
                    .ask(
                        agent,
                        text.clone(),
                        Topic::ReplayMiss { field: field.clone(), recorded, sent },
                        false,
                    )
                    .await?
            }
        };
        self.journal.notice("replay_miss", text);
        if answer != Some(Answer::Continue) {
            let reason = format!(
                "the replay stopped where a request differs in {field}; a fork can go on with live models from there (--on-miss live)"
            );
            return Ok(Some(Ending::Broke(reason)));
        }
        self.move_fork_point();
        Ok(None)
    }

    /// Removes from the prefix the calls that the program did not repeat this time.
    fn move_fork_point(&mut self) {
        let unserved: HashSet<String> =
            self.recorded_calls.unserved().map(|event| event.id.clone()).collect();
        let (events, inherited) = (self.journal.events(), self.journal.inherited());
        let first =
            events.iter().position(|event| unserved.contains(&event.id)).unwrap_or(inherited);
        let posted = (0..inherited).rev().filter(|&position| events[position].marks.posted);
        let unposted: HashSet<usize> =
            posted.take(std::mem::take(&mut self.posts_to_skip)).collect();
        let is_undone = |position: usize, event: &Event| {
            let is_call = unserved.contains(&event.id)
                || event.sources.iter().any(|id| unserved.contains(id));
            position < inherited && (is_call || unposted.contains(&position))
        };
        let undone = events
            .iter()
            .enumerate()
            .filter(|(position, event)| is_undone(*position, event))
            .count();
        let at_event = events.get(first).map(|event| event.id.clone());
        let at = self.journal.analysis().round_of(first).saturating_sub(1);
        self.journal.retain(|position, event| !is_undone(position, event));
        self.journal.amend_header(|header| {
            if let Some(origin) = &mut header.parent {
                (origin.at, origin.at_event, origin.inherited_events) =
                    (at, at_event, inherited - undone);
            }
        });
        self.recorded_calls.abandon();
    }

    /// Refuses the call, and from now on every call, because the run has this ending.
    async fn refuse(&mut self, ending: Option<Ending>) -> Result<Admission, HostError> {
        self.stop = self.stop.take().or(ending);
        self.has_refused = true;
        self.journal.save().await?;
        let reason = match &self.stop {
            Some(Ending::Done(end)) => end.reason.as_deref().unwrap_or_default(),
            Some(Ending::Broke(reason)) => reason,
            _ => "it was cancelled",
        };
        Ok(Admission::Refuse(format!("Loopscope stopped this run: {reason}")))
    }

    fn note_task(&mut self, input: &Context) {
        if self.journal.header().task.is_none() {
            let task = input.messages().into_iter().find_map(|message| match self.callers {
                Some(_) => typed_text(message),
                None => (message.role == Role::User).then(|| message.text().into()),
            });
            self.journal.amend_header(|header| header.task = task);
        }
    }
}
