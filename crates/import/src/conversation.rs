//! Turns one agent's chat messages into events, keeping the context that each call was given.

mod branches;
mod turns;

use std::collections::VecDeque;

use loopscope_trace::{
    AgentMessage, Body, ChatMessage, Context, ErrorKind, Event, Message, ModelCall, Role,
    Timestamp, ToolCall, USER,
};

pub(crate) use self::branches::Branches;
pub(crate) use self::turns::{SubagentNames, ToolStatus};
use crate::Draft;

/// Far more calls than ever run in parallel. The bound keeps reading linear for a log that records
/// no answers.
const MOST_UNANSWERED: usize = 1024;

/// A message's id, time and position in its source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    /// The id of the event that the message becomes.
    pub id: String,
    pub time: Option<Timestamp>,
    pub source_index: Option<u32>,
}

impl Place {
    /// The place of a further event that the same message makes.
    pub fn beside(&self, what: &str) -> Self {
        let id = if self.id.is_empty() { String::new() } else { format!("{}-{what}", self.id) };
        Self { id, ..self.clone() }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Conversation {
    pub agent: String,
    pub parent_agent: Option<String>,
    /// What the next model call is given.
    pub context: Context,
    /// Whether `context` holds everything that the model was given. A system prompt is taken as
    /// evidence of that.
    pub is_whole: bool,
    /// The call id and position of each tool call that has no answer yet, oldest first.
    unanswered: VecDeque<(String, usize)>,
}

impl Conversation {
    pub fn new(agent: impl Into<String>) -> Self {
        Self { agent: agent.into(), ..Self::default() }
    }

    /// Adds a message by its role. For an assistant's message, `call` supplies the model, usage
    /// and so on. Returns the position of the event that the message made or answered.
    pub fn add(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        message: ChatMessage,
        call: ModelCall,
    ) -> Option<usize> {
        let message = Message::from(message);
        let position = match message.role {
            Role::System | Role::Developer => {
                self.is_whole = true;
                None
            }
            Role::User => Some(self.add_request(draft, place, &message)),
            Role::Assistant => Some(self.add_reply(draft, place, &message, call)),
            Role::Tool => Some(self.add_answer(draft, place, &message)),
        };
        self.context.push(message);
        position
    }

    /// The messages from the last of `earlier`, a past state of the context, to the end.
    pub fn context_from(&self, earlier: &Context) -> Vec<Message> {
        let mut messages = self.context.messages();
        // After a compaction in between, the message stands elsewhere.
        let start = match self.context.truncated(earlier.len()) == *earlier {
            true => Some(earlier.len().saturating_sub(1)),
            false => messages.iter().position(|message| Some(*message) == earlier.last()),
        };
        messages.drain(start.unwrap_or(messages.len())..).cloned().collect()
    }

    /// An event of this conversation's agent.
    pub fn event(&self, place: &Place, body: impl Into<Body>) -> Event {
        Event {
            parent_agent: self.parent_agent.clone(),
            source_index: place.source_index,
            ..Event::new(&place.id, body).by(&self.agent).at(place.time)
        }
    }

    /// What a subagent is told comes from its parent, not from the user.
    fn add_request(&self, draft: &mut Draft, place: &Place, message: &Message) -> usize {
        let text = message.text();
        draft.header.task.get_or_insert_with(|| text.to_string());
        let said = AgentMessage { to: Some(self.agent.as_str().into()), ..AgentMessage::new(text) };
        let sender = self.parent_agent.as_deref().unwrap_or(USER);
        draft.push(Event { parent_agent: None, ..self.event(place, said).by(sender) })
    }

    fn add_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        message: &Message,
        call: ModelCall,
    ) -> usize {
        let call = ModelCall {
            input: self.context.clone(),
            input_partial: call.input_partial || !self.is_whole,
            output: Some(message.clone()),
            ..call
        };
        let position = draft.push(self.event(place, call));
        self.add_tool_calls(draft, place, position, message, 0);
        position
    }

    /// Replaces the output of the model call at `position` with a fuller one, for a source that
    /// writes a reply in pieces. What followed the reply in the context still follows it.
    pub fn revise_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        position: usize,
        message: ChatMessage,
    ) {
        let Some(Body::ModelCall(call)) = draft.edit(position).map(|event| &mut event.body) else {
            return;
        };
        let message = Message::from(message);
        let known = call.output.replace(message.clone()).map_or(0, |old| old.tool_calls.len());
        if self.context.truncated(call.input.len()) == call.input {
            let later = self.context.messages_from(call.input.len() + 1);
            let mut context = call.input.clone();
            std::iter::once(&message).chain(later).for_each(|one| context.push(one.clone()));
            self.context = context;
        }
        self.add_tool_calls(draft, place, position, &message, known);
    }

    /// Adds the calls that the reply at `position` asks for, after the first `known` of them.
    fn add_tool_calls(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        position: usize,
        message: &Message,
        known: usize,
    ) {
        let Some(model_call_id) = draft.get(position).map(|call| call.id.clone()) else { return };
        for (number, request) in message.tool_calls.iter().enumerate().skip(known) {
            let call = ToolCall {
                tool: request.name.clone(),
                args: request.args(),
                call_id: Some(request.id.clone()).filter(|id| !id.is_empty()),
                ..ToolCall::default()
            };
            let event = Event {
                id: format!("{model_call_id}.{number}"),
                sources: vec![model_call_id.clone()],
                ..self.event(place, call)
            };
            // Ids can repeat, and the answer then belongs to the newest call.
            self.unanswered.retain(|(id, earlier)| *id != request.id || *earlier > position);
            if self.unanswered.len() == MOST_UNANSWERED {
                self.unanswered.pop_front();
            }
            self.unanswered.push_back((request.id.clone(), draft.push(event)));
        }
    }

    fn add_answer(&mut self, draft: &mut Draft, place: &Place, message: &Message) -> usize {
        let waiting = match message.tool_call_id.as_deref().filter(|id| !id.is_empty()) {
            Some(answered) => self.unanswered.iter().position(|(id, _)| id == answered),
            None => Some(0),
        };
        let call = waiting.and_then(|index| self.unanswered.remove(index));
        let Some((_, position)) = call.filter(|(_, position)| draft.get(*position).is_some())
        else {
            let text = format!("A tool's answer has no call in this source: {}", message.text());
            return draft.push(self.event(place, loopscope_trace::Notice::new("orphan", text)));
        };
        if let Some(event) = draft.edit(position) {
            let took = event.time.zip(place.time).map(|(began, ended)| ended.millis_since(began));
            event.duration_ms = took.filter(|&millis| millis >= 0.0);
            event.source_index = place.source_index.or(event.source_index);
            if let Body::ToolCall(call) = &mut event.body {
                call.set_answer(message.text().into(), message.is_error);
                // In the trace format an empty error is none, so the kind has to carry the failure.
                if call.error.as_ref().is_some_and(|error| error == "") {
                    call.error_kind.get_or_insert(ErrorKind::Failed);
                }
            }
        }
        position
    }
}
