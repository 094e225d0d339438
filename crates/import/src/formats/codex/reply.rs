//! One model call, put together from the lines that Codex spreads it over.

use loopscope_trace::{
    AgentMessage, ChatMessage, Content, ModelCall, Role, Timestamp, ToolCall, ToolRequest, json,
};
use loopscope_wire::read_messages;
use serde_json::Value;

use super::items::ToolOutput;
use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::fields::{field, text};
use crate::mark::Mark;

/// A reply is derived again for each of its items, so their number needs a bound.
const MAX_ITEMS: usize = 256;

pub(super) struct Reply {
    pub call: ModelCall,
    pub answers: Vec<ToolOutput>,
    /// Codex names the model before it calls one. Plain text before that is history that the
    /// session was seeded with, unless it has a token count.
    pub may_be_history: bool,
    pub position: Option<usize>,
    pub mark: Mark,
    place: Place,
    asked_at: Option<Timestamp>,
    message: ChatMessage,
    /// Tools that the provider ran itself, which get no answer in the log.
    hosted: Vec<ToolCall>,
    items: usize,
}

impl Reply {
    pub fn new(
        draft: &Draft,
        chat: &Conversation,
        place: &Place,
        call: ModelCall,
        asked_at: Option<Timestamp>,
    ) -> Self {
        Self {
            call,
            answers: Vec::new(),
            may_be_history: false,
            position: None,
            mark: Mark::new(draft, chat),
            place: place.clone(),
            asked_at,
            message: ChatMessage { role: Role::Assistant, ..ChatMessage::default() },
            hosted: Vec::new(),
            items: 0,
        }
    }

    pub fn is_counted(&self) -> bool {
        !self.call.usage.is_unknown()
    }

    /// Whether `item` belongs to this reply. Some versions write each of a reply's calls next to
    /// its answer, which can be told from a new reply only if the log marks its turns.
    pub fn takes(&self, item: &Value, has_turns: bool) -> bool {
        let is_call = text(&item["type"]).ends_with("_call");
        self.items < MAX_ITEMS && (self.answers.is_empty() || (is_call && has_turns))
    }

    pub fn add(&mut self, place: &Place, item: &Value) {
        self.items += 1;
        self.place.source_index = self.place.source_index.or(place.source_index);
        if self.answers.is_empty() {
            self.place.time = place.time;
        }
        let Some(kind) = text(&item["type"]).strip_suffix("_call") else {
            return read_messages(item).into_iter().for_each(|piece| self.add_words(piece));
        };
        let name = json::name(&item["name"]).unwrap_or_else(|| kind.to_owned());
        let args = field(item, &["arguments", "input", "action", "revised_prompt"]);
        match json::name(&item["call_id"]) {
            Some(id) => {
                let arguments = json::display(args).into();
                self.message.tool_calls.push(ToolRequest { id, name, arguments });
            }
            None => {
                self.hosted.push(ToolCall { tool: name, args: args.clone(), ..ToolCall::default() })
            }
        }
    }

    fn add_words(&mut self, piece: ChatMessage) {
        if piece.content.is_some() {
            let both = [self.message.text(), piece.text()].join("\n\n");
            let words = if self.message.content.is_some() { both } else { piece.text().into() };
            self.message.content = Some(Content::Text(words));
        }
        self.message.reasoning.extend(piece.reasoning);
    }

    pub fn derive(&mut self, draft: &mut Draft, chat: &mut Conversation) {
        self.position = self.mark.redo(draft, chat, |draft, chat| {
            let position = self.add_events(draft, chat);
            self.answers.iter().for_each(|answer| answer.add(draft, chat));
            position
        });
    }

    fn add_events(&self, draft: &mut Draft, chat: &mut Conversation) -> Option<usize> {
        let Self { message, place, .. } = self;
        let is_plain =
            message.tool_calls.is_empty() && message.reasoning.is_empty() && self.hosted.is_empty();
        if self.may_be_history && is_plain && !self.is_counted() {
            chat.context.push(message.clone());
            draft.push(chat.event(place, AgentMessage::new(message.text())));
            return None;
        }
        let position = if self.items == 0 {
            let call = ModelCall { input: chat.context.clone(), ..self.call.clone() };
            Some(draft.push(chat.event(place, call)))
        } else {
            chat.add(draft, place, message.clone(), self.call.clone())
        };
        agent_log::set_span(draft, position, self.asked_at, place.time);
        for call in &self.hosted {
            agent_log::add_command(draft, chat, place, position, call.clone());
        }
        position
    }
}
