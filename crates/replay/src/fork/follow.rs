//! Runs a fork of a bare trace: live models take the recording's turns.

mod events;
mod secrets;
mod tools;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use loopscope_models::Model;
use loopscope_trace::{
    AgentMessage, Body, ChatMessage, ContentHash, Context, End, EndStatus, Event, Message,
    ModelCall, Origin, OutcomeBasis, Redaction, Redactor, Role,
};
use loopscope_wire::{CutShort, Reply, Request, ToolSchema};

use super::answers::{Answers, tools_of};
use super::context::{Taken, rebuilt, rewritten};
use super::script::{Step, Turn, output, said};
use super::{Recording, Replay};
use crate::journal::is_unfinished;
use crate::{Abilities, Ending, Flow, Halt, Journal, given_reply};
use tools::Need;

/// A turn that goes on for this many calls more than its recording is stuck.
const MOST_EXTRA_CALLS: usize = 100;

const ABILITIES: Abilities = Abilities { can_resume: true, has_guards: false };

struct Follower<'a> {
    replay: &'a Replay<'a>,
    recording: &'a Recording,
    journal: &'a mut Journal,
    answers: Answers,
    redactor: &'a Redactor,
    /// The recording's secrets, once a model has had to be kept from them.
    redaction: Option<Arc<Redaction>>,
    models: HashMap<String, Model>,
    taken: Vec<Taken>,
    own_messages: HashMap<String, HashSet<ContentHash>>,
    /// The fork's ids of the recorded events that it has done again.
    new_ids: HashMap<String, String>,
    /// What a resumed fork did before. It goes through the script again, and takes each event
    /// from here until none is left.
    done: VecDeque<Event>,
    has_parted: bool,
    /// How many rounds the fork is ahead of the recording, where that numbers its rounds.
    lead: i64,
    /// The number of the round in progress, where the recording numbers its rounds.
    round: Option<u32>,
    /// How far the fork has come in the recording.
    position: usize,
}

pub(super) async fn follow(
    replay: &Replay<'_>,
    journal: &mut Journal,
    redactor: &Redactor,
) -> Flow<Ending> {
    let is_step = |event: &&Event| match event.body {
        Body::Notice(_) | Body::Brake(_) => false,
        Body::ModelCall(_) => {
            !is_unfinished(event) && event.agent.as_deref() != Some(tools::SIMULATOR)
        }
        _ => true,
    };
    let mut follower = Follower {
        done: journal
            .events()
            .iter()
            .skip(replay.recording.kept.len())
            .filter(is_step)
            .cloned()
            .collect(),
        answers: Answers::of(replay.recording),
        recording: replay.recording,
        redactor,
        redaction: None,
        models: HashMap::new(),
        taken: Vec::new(),
        own_messages: HashMap::new(),
        new_ids: replay.prefix().map(|event| (event.id.clone(), event.id.clone())).collect(),
        has_parted: false,
        lead: 0,
        round: None,
        position: 0,
        replay,
        journal,
    };
    for step in &replay.steps {
        let flow = match step {
            Step::Turn(turn) => follower.take_turn(turn).await,
            Step::Speech(index) => follower.speak(*index),
            Step::Side(index) => follower.replay_side(*index),
        };
        match flow {
            // A run that a brake stopped is still checked.
            Err(Halt::Ending(ending)) => return Ok(ending),
            flow => flow?,
        }
    }
    let reason = match replay.fork.spec.check {
        Some(_) => "The recording has no more turns.",
        None => "The recording has no more turns. Nothing checked the outcome.",
    };
    Ok(Ending::Done(End {
        reason: Some(reason.into()),
        basis: Some(OutcomeBasis::Unknown),
        ..End::default()
    }))
}

impl Follower<'_> {
    async fn take_turn(&mut self, turn: &Turn) -> Flow<()> {
        let events = &self.recording.events;
        let is_recorded = turn.repeats_after.is_none();
        let replies: Vec<Option<ChatMessage>> =
            turn.calls.iter().map(|call| recorded_reply(&events[call.index])).collect();
        let mut taken = Taken::expecting(if is_recorded { &replies } else { &[] });
        let mut context = Context::default();
        let mut last_reply = ChatMessage::default();
        for number in 0.. {
            let place = number.min(turn.calls.len() - 1);
            let call = &turn.calls[place];
            let twin = (is_recorded && number == place).then_some(call.index);
            self.enter_round(turn, number);
            self.position = self.position.max(call.index);
            let input =
                events[call.index].model_call().map(|call| &call.input).filter(|it| !it.is_empty());
            match input.filter(|_| twin.is_some() && taken.is_same) {
                Some(input) => context = rewritten(input, &self.taken),
                None if number == 0 => context = self.rebuild(&turn.agent),
                None => {}
            }
            if number == 0
                && input == Some(&context)
                && self.taken.last().is_some_and(|it| !it.is_same)
            {
                let text = format!(
                    "The recorded input of {} does not quote the reply before it, so it is sent unchanged although that reply differs.",
                    turn.agent
                );
                self.notice("stale_context", &text);
            }
            let tools = tools_of(self.recording, &events[call.index]).0;
            let (id, reply, wrapped_up) =
                self.reply(call.index, twin, &mut context, &tools).await?;
            let recorded = replies[place].as_ref().filter(|_| twin.is_some());
            if recorded.is_none_or(|recorded| recorded.meaning() != reply.meaning()) {
                taken.is_same = false;
                self.part();
            }
            if let Some(end) = wrapped_up {
                return Err(Halt::Ending(Ending::Done(end)));
            }
            let is_last = match taken.is_same && !turn.is_open {
                true => place + 1 == turn.calls.len(),
                false => reply.tool_calls.is_empty() || hands_over(turn, &replies, &reply),
            };
            let need = match (taken.is_same && (is_last || place + 1 < turn.calls.len()), is_last) {
                (true, _) => Need::Nothing,
                (false, true) => Need::RecordedCall,
                (false, false) => Need::Result,
            };
            let mut exchange = vec![reply.clone()];
            for request in &reply.tool_calls {
                let (result, is_recorded) =
                    self.answer(call.index, &id, request, &tools, need).await?;
                taken.is_same &= is_recorded;
                exchange.extend(result.map(Message::from));
            }
            exchange.iter().for_each(|message| context.push(message.clone()));
            if taken.is_same && place + 1 < turn.calls.len() {
                taken.same_steps += 1;
            } else {
                taken.live.extend(exchange);
            }
            last_reply = ChatMessage::clone(&reply);
            if is_last {
                break;
            }
            call.then
                .iter()
                .filter(|_| twin.is_some())
                .try_for_each(|&side| self.replay_side(side))?;
            if number >= turn.calls.len() + MOST_EXTRA_CALLS {
                let reason = format!(
                    "{} made {MOST_EXTRA_CALLS} calls more in one turn than were recorded.",
                    turn.agent
                );
                let status = EndStatus::BudgetExceeded;
                return Err(Halt::Ending(Ending::Done(End {
                    status,
                    reason: Some(reason),
                    ..End::default()
                })));
            }
        }
        taken.live_text = last_reply.text().into();
        let last = &turn.calls[turn.calls.len() - 1];
        if let Some(round) = self.round {
            self.lead = i64::from(round)
                - i64::from(self.recording.rounds[last.index] + turn.repeats_after.unwrap_or(0));
        }
        if let Body::Message(message) = &events[last.index].body {
            let said = AgentMessage { payload: taken.live_text.as_str().into(), ..message.clone() };
            self.emit(Event { derived: true, ..self.event(said).by(&turn.agent) })?;
        }
        self.taken.push(taken);
        match last.observation {
            Some(observation) => self.observe(last.index, observation, &last_reply).await,
            None => Ok(()),
        }
    }

    /// Gets the reply to `context` in place of the call at `index`. Also gives the call's id, and
    /// the run's end if a brake made this call the last.
    async fn reply(
        &mut self,
        index: usize,
        twin: Option<usize>,
        context: &mut Context,
        tools: &[ToolSchema],
    ) -> Flow<(String, Message, Option<End>)> {
        let recorded = &self.recording.events[index];
        let agent = self.recording.agent(index);
        let mut call = Event {
            parent_agent: recorded.parent_agent.clone(),
            branch: recorded.branch.clone(),
            ..self.event(ModelCall::default()).by(agent)
        };
        let mut wrapped_up = None;
        let mut params =
            recorded.model_call().and_then(|call| call.params.clone()).unwrap_or_default();
        if self.done.is_empty() {
            let permit = self.journal.before_call(&call, ABILITIES).await?;
            permit
                .reminder
                .into_iter()
                .for_each(|it| context.push(ChatMessage::new(Role::User, it)));
            params.extend(permit.end.as_ref().map(|_| ("tool_choice".into(), "none".into())));
            wrapped_up = permit.end;
        }
        let messages = self.replay.changes.apply(agent, context);
        let edit = twin.and_then(|twin| self.replay.changes.edit_of(twin));
        let (id, reply) = if edit.is_some() || !self.done.is_empty() {
            let given = edit.map(|text| ChatMessage::new(Role::Assistant, text).into());
            call.body = given_reply(messages, given).into();
            let event = self.emit(Event { origin: Origin::Simulated, ..call })?;
            (
                event.id.clone(),
                event
                    .model_call()
                    .and_then(|call| call.output.clone())
                    .unwrap_or_else(|| ChatMessage::default().into()),
            )
        } else {
            let model = self.model(index)?;
            let own_messages =
                self.own_messages.get(&model.to_string()).cloned().unwrap_or_default();
            let max_output_tokens = self.replay.changes.max_output_tokens;
            let request = Request {
                messages,
                tools: tools.to_vec(),
                params,
                max_output_tokens,
                own_messages,
                is_one_off: false,
            };
            let position = self.journal.events().len();
            let called = self.journal.call_model(call, &model, &request).await;
            let is_added = self.journal.events().len() > position;
            let is_partial = |call: &ModelCall| call.input_partial || call.input.is_empty();
            if is_added && recorded.model_call().is_none_or(is_partial) {
                self.journal.amend(self.journal.events().len() - 1, mark_partial);
            }
            let unusable = called.as_ref().ok().and_then(|it| unusable(&it.1, max_output_tokens));
            if is_added && (called.is_err() || unusable.is_some()) {
                self.journal.set_aside_last_reply();
            }
            if let Some(why) = unusable {
                return Err(Halt::broke(format!("{model} gave no reply to go on with. {why}")));
            }
            let (id, reply) = called?;
            let reply = Message::from(reply.message);
            self.own_messages.entry(model.to_string()).or_default().insert(reply.hash());
            (id, reply)
        };
        self.new_ids.insert(recorded.id.clone(), id.clone());
        Ok((id, reply, wrapped_up))
    }

    /// The model for the call at `index`. Calls to one model share its connections.
    fn model(&mut self, index: usize) -> Flow<Model> {
        let model = self
            .replay
            .model_at(index)
            .ok_or_else(|| Halt::broke("the trace names no model for this call"))?;
        let model = model.map_err(Halt::broke)?;
        let model = self.models.entry(model.to_string()).or_insert(model).clone();
        Ok(self.kept_from_secrets(model, index))
    }

    fn rebuild(&mut self, agent: &str) -> Context {
        let (events, header) = (self.journal.events().to_vec(), self.journal.header().clone());
        rebuilt(&events, self.journal.analysis(), agent, &header)
    }

    /// Sets the round of a turn's call. One past the recorded ones starts a round only if they did.
    fn enter_round(&mut self, turn: &Turn, number: usize) {
        let rounds: Vec<u32> =
            turn.calls.iter().map(|call| self.recording.rounds[call.index]).collect();
        let place = number.min(rounds.len() - 1);
        let is_round_a_call = turn.is_open || rounds[0] != rounds[rounds.len() - 1];
        let extra = if is_round_a_call { (number - place) as u32 } else { 0 };
        self.set_round(rounds[place] + extra + turn.repeats_after.unwrap_or(0));
    }

    fn set_round(&mut self, recorded: u32) {
        let round = u32::try_from(i64::from(recorded) + self.lead).ok().max(self.round);
        self.round = round.filter(|_| self.recording.is_numbered);
    }
}

/// Why the fork cannot go on from `reply`. Text that is cut at the `limit` which the user set will do.
fn unusable(reply: &Reply, limit: Option<u64>) -> Option<String> {
    let ChatMessage { tool_calls, .. } = &reply.message;
    let has_content = !reply.message.text().is_empty() || !tool_calls.is_empty();
    let is_sound = has_content && tool_calls.iter().all(|call| call.args().is_object());
    match reply.cut_short? {
        CutShort::TokenLimit if limit.is_some() && is_sound => None,
        why @ CutShort::TokenLimit => {
            Some(format!("{why} Fork with a higher limit on the reply (--max-output-tokens)."))
        }
        why => Some(why.to_string()),
    }
}

fn mark_partial(event: &mut Event) {
    if let Body::ModelCall(call) = &mut event.body {
        call.input_partial = true;
    }
}

fn recorded_reply(event: &Event) -> Option<ChatMessage> {
    output(event).cloned().or_else(|| Some(ChatMessage::new(Role::Assistant, said(event)?)))
}

/// Whether the tool calls in `reply` end the turn, as a call to submit or to hand over does.
fn hands_over(turn: &Turn, recorded: &[Option<ChatMessage>], reply: &ChatMessage) -> bool {
    let Some((Some(last), earlier)) = recorded.split_last() else { return false };
    let uses =
        |message: &ChatMessage, tool: &str| message.tool_calls.iter().any(|it| it.name == tool);
    let is_closing =
        |tool: &str| uses(last, tool) && !earlier.iter().flatten().any(|it| uses(it, tool));
    !turn.is_open
        && !last.tool_calls.is_empty()
        && (earlier.is_empty() || reply.tool_calls.iter().any(|it| is_closing(&it.name)))
}
