//! What happens in a coding agent's session, each as its event and its change to the context.

use foldhash::HashSet;
use loopscope_trace::{
    AgentMessage, ChatMessage, Compaction, Context, ErrorKind, Event, ModelCall, Notice, Role,
    Timestamp, USER,
};

use super::{Conversation, Place};
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolStatus {
    Ok,
    Failed,
    Denied,
}

impl ToolStatus {
    pub fn of(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Ok }
    }
}

/// The names of a run's subagents, which must differ even where their descriptions do not.
#[derive(Default)]
pub(crate) struct SubagentNames(HashSet<String>);

impl SubagentNames {
    pub fn claim(&mut self, description: &str, parent: &str) -> String {
        let mut name = agent_log::headline(description);
        if name.is_empty() {
            name = "subagent".into();
        }
        if name == parent || name == USER || self.0.contains(&name) {
            name = format!("{name} ({})", self.0.len() + 1);
        }
        self.0.insert(name.clone());
        name
    }
}

impl Conversation {
    pub fn subagent(description: &str, parent: &str, names: &mut SubagentNames) -> Self {
        Self { parent_agent: Some(parent.into()), ..Self::new(names.claim(description, parent)) }
    }

    /// Records what the person, or a subagent's parent, asked for. The caller adds the message to
    /// the context, since the model is often given more than these words.
    pub fn ask(&self, draft: &mut Draft, place: &Place, words: &str) {
        if self.parent_agent.is_none() && draft.header.task.is_none() && !words.is_empty() {
            draft.header.task = Some(words.into());
            draft.header.name.get_or_insert_with(|| agent_log::headline(words));
        }
        let said =
            AgentMessage { to: Some(self.agent.as_str().into()), ..AgentMessage::new(words) };
        let sender = self.parent_agent.as_deref().unwrap_or(USER);
        draft.push(Event { parent_agent: None, ..self.event(place, said).by(sender) });
    }

    /// Adds text that the program, not the person, put in the user's role.
    pub fn observe(&mut self, draft: &mut Draft, place: &Place, message: ChatMessage) {
        agent_log::tell(draft, self, place, OBSERVATION, &message.text());
        self.context.push(message);
    }

    /// Records that the person stopped the agent.
    pub fn interrupt(&self, draft: &mut Draft, place: &Place, words: &str) {
        agent_log::tell(draft, self, place, INTERRUPT, words);
    }

    /// Adds a reply that ended at the place's time, and returns its position.
    pub fn reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        began: Option<Timestamp>,
        message: ChatMessage,
        mut call: ModelCall,
    ) -> Option<usize> {
        // A request that failed before any reply was not served, so no usage is estimated for it.
        let is_blank = message.text().is_empty()
            && message.tool_calls.is_empty()
            && message.reasoning.is_empty();
        if is_blank && call.error.is_some() && call.usage.is_unknown() {
            (call.usage.input_tokens, call.usage.output_tokens) = (Some(0), Some(0));
            call.cost_usd = Some(0.0);
        }
        let position =
            self.add(draft, place, ChatMessage { role: Role::Assistant, ..message }, call);
        agent_log::set_span(draft, position, began, place.time);
        position
    }

    /// Adds a tool's answer, and returns the position of its call.
    pub fn answer(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        answer: ChatMessage,
        status: ToolStatus,
    ) -> Option<usize> {
        let answer =
            ChatMessage { role: Role::Tool, is_error: Some(status != ToolStatus::Ok), ..answer };
        let position = self.add(draft, place, answer, ModelCall::default());
        let denial = (status == ToolStatus::Denied).then_some(ErrorKind::Denied);
        agent_log::fail(draft, position, denial);
        position
    }

    /// Records a compaction, after which the model is given `context`.
    pub fn compact(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        compaction: Compaction,
        context: Context,
    ) {
        draft.push(self.event(place, compaction));
        self.context = context;
    }

    pub fn notice(&self, draft: &mut Draft, place: &Place, kind: &str, text: &str) {
        draft.push(self.event(place, Notice::new(kind, text)));
    }
}
