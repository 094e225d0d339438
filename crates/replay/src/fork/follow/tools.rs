//! Answers to a live model's tool calls: from the recording, the user or a stand-in model.

use loopscope_trace::{
    AnsweredBy, Body, ChatMessage, Event, ModelCall, Origin, ToolCall, ToolRequest,
};
use loopscope_wire::{ToolSchema, portable_name};
use serde_json::json;

use super::{ABILITIES, Follower};
use crate::fork::OnMiss;
use crate::fork::answers::{action_key, key, simulation};
use crate::fork::context::Taken;
use crate::fork::script::said;
use crate::{Answer, Ending, Flow, Halt, Topic};

/// The subagent under whose name the stand-in model's calls are counted.
pub(super) const SIMULATOR: &str = "tool simulator";

/// What the recording must hold of a tool call, for the fork to go on without asking.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// The reply is the recorded one, so the recorded input that follows has whatever came of it.
    Nothing,
    /// The call ends its turn, and such a call often has no result.
    RecordedCall,
    Result,
}

impl Follower<'_> {
    /// Answers a request of the live call `call_id`, which stands for the call at `index`. Says
    /// too whether the answer is the recorded one.
    pub(super) async fn answer(
        &mut self,
        index: usize,
        call_id: &str,
        request: &ToolRequest,
        tools: &[ToolSchema],
        need: Need,
    ) -> Flow<(Option<ChatMessage>, bool)> {
        let events = &self.recording.events;
        let schema = tools.iter().find(|tool| portable_name(&tool.name) == request.name);
        let mut call = ToolCall {
            tool: schema.map_or(&request.name, |schema| &schema.name).clone(),
            args: request.args(),
            call_id: Some(request.id.clone()),
            ..ToolCall::default()
        };
        let accepts = |found: usize| need != Need::Result || said(&events[found]).is_some();
        let found = self.answers.take(&key(&call.tool, &call.args), self.position, accepts);
        let edit = found.and_then(|found| self.replay.changes.edit_of(found));
        let mut event =
            match found.and_then(|found| Some((&events[found], events[found].tool_call()?))) {
                Some(_) if edit.is_some() => {
                    call.set_answer(edit.into(), None);
                    self.made_up(call, AnsweredBy::User)
                }
                Some((twin, recorded)) => {
                    let call = ToolCall { call_id: call.call_id, ..recorded.clone() };
                    let mut event = Event { origin: Origin::Replayed, ..self.event(call) };
                    event.marks.replayed_from = Some(twin.id.clone());
                    event
                }
                None if need == Need::Nothing => return Ok((None, true)),
                None => self.miss(index, call, schema).await?,
            };
        (event.agent, event.parent_agent) =
            (events[index].agent.clone(), events[index].parent_agent.clone());
        event.sources = vec![call_id.into()];
        let event = self.emit(event)?;
        self.new_ids.extend(found.map(|found| (events[found].id.clone(), event.id.clone())));
        let is_recorded = event.origin == Origin::Replayed;
        tracing::debug!(event = event.id, is_recorded, "tool call answered");
        if !is_recorded {
            self.part();
        }
        let is_error = event.tool_call().is_some_and(ToolCall::failed).then_some(true);
        let result = said(&event)
            .map(|text| ChatMessage { is_error, ..ChatMessage::tool_result(&request.id, text) });
        Ok((result, is_recorded))
    }

    /// Gives what the environment says to a `reply` that acts in plain text, where the recorded
    /// call at `index` got the event at `observation`.
    pub(super) async fn observe(
        &mut self,
        index: usize,
        observation: usize,
        reply: &ChatMessage,
    ) -> Flow<()> {
        let events = &self.recording.events;
        let event = match self.answers.take(&action_key(reply), self.position, |_| true) {
            Some(found) => {
                let round = self.round;
                let event = Event { round, ..self.replayed(found) };
                self.round = round;
                event
            }
            None => {
                let tool = events[observation].tool_call().map_or("environment", |call| &call.tool);
                let args = json!({"action": action_key(reply).trim()});
                let call = ToolCall { tool: tool.into(), args, ..ToolCall::default() };
                self.miss(index, call, None).await?.by(self.recording.agent(index))
            }
        };
        let live_text = said(&self.emit(event)?).unwrap_or_default();
        let recorded_text = said(&events[observation]).unwrap_or_default();
        self.taken.push(Taken {
            is_same: live_text == recorded_text,
            recorded_text,
            live_text,
            ..Taken::default()
        });
        Ok(())
    }

    /// The event for a call that the recording cannot answer.
    async fn miss(
        &mut self,
        index: usize,
        mut call: ToolCall,
        schema: Option<&ToolSchema>,
    ) -> Flow<Event> {
        if !self.done.is_empty() {
            return Ok(self.event(call));
        }
        let agent = self.recording.agent(index);
        let answer = match self.replay.request.on_miss() {
            OnMiss::Simulate => Some(Answer::Simulate),
            _ => {
                let text = format!(
                    "{agent} called {} with {}, and the recording has no result for that.",
                    call.tool, call.args
                );
                let topic = Topic::ToolResult { tool: call.tool.clone(), args: call.args.clone() };
                self.journal.ask(agent, text, topic, false).await?
            }
        };
        let (text, failed, author) = match answer {
            None => return Err(Halt::Ending(Ending::Waiting)),
            Some(Answer::Text { text }) => (text, Some(false), AnsweredBy::User),
            Some(Answer::Error { text }) => (text, Some(true), AnsweredBy::User),
            Some(Answer::Simulate) => {
                (self.simulate(index, &call, schema).await?, None, AnsweredBy::Model)
            }
            Some(_) => return Err(Halt::Ending(Ending::Cancelled)),
        };
        call.set_answer(text.into(), failed);
        Ok(self.made_up(call, author))
    }

    async fn simulate(
        &mut self,
        index: usize,
        call: &ToolCall,
        schema: Option<&ToolSchema>,
    ) -> Flow<String> {
        let event = Event {
            origin: Origin::Simulated,
            parent_agent: Some(self.recording.agent(index).into()),
            ..self.event(Body::from(ModelCall::default())).by(SIMULATOR)
        };
        // The stand-in is no agent, so it has no use for a reminder or for a last word.
        if let Some(end) = self.journal.before_call(&event, ABILITIES).await?.end {
            return Err(Ending::Done(end).into());
        }
        let mut request = simulation(self.recording, &call.tool, &call.args, schema);
        request.max_output_tokens = self.replay.changes.max_output_tokens;
        let model = self.model(index)?;
        let (_, reply) = self.journal.call_model(event, &model, &request).await?;
        Ok(reply.message.text().into())
    }

    fn made_up(&self, call: ToolCall, author: AnsweredBy) -> Event {
        let mut event = Event { origin: Origin::Simulated, ..self.event(call) };
        event.marks.answered_by = Some(author);
        event
    }
}
