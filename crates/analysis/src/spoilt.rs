//! Replies that were filtered, cut or discarded. One that is asked for again is not a round.

use loopscope_trace::{Body, ContentHash, Event, Role};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use crate::agents::{Activity, Actor, AgentId, failed_without_output};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct SpoiltReply {
    /// The position of its model call.
    pub step: usize,
    pub round: u32,
    /// Whether the agent never went on with it, so that it comes after `round` and begins no other.
    pub is_unfinished: bool,
    pub kind: SpoiltKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SpoiltKind {
    Filtered,
    Cut,
    Discarded,
}

impl SpoiltReply {
    pub(crate) fn of(step: usize, round: u32, event: &Event) -> Option<Self> {
        let reason = event.model_call().filter(|it| !failed_without_output(it))?.error.clone()?;
        let kind = match &reason {
            _ if reason.contains("token limit") => SpoiltKind::Cut,
            _ if reason.contains("filter") => SpoiltKind::Filtered,
            _ => SpoiltKind::Discarded,
        };
        Some(Self { step, round, is_unfinished: event.marks.unfinished, kind, reason })
    }
}

/// The last call, while its reply is spoilt and nothing has come of it: its agent, and the length
/// and hash of its input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Retry(Option<(AgentId, usize, ContentHash)>);

impl Retry {
    /// Whether `event` asks for that reply again. A call that restates the reply goes on from it.
    pub fn is(&self, agent: AgentId, event: &Event) -> bool {
        let Some(((asker, length, hash), call)) = self.0.zip(event.model_call()) else {
            return false;
        };
        asker == agent
            && call.input.truncated(length).hash() == hash
            && call.input.messages_from(length).iter().all(|it| it.role != Role::Assistant)
    }

    pub fn note(&mut self, event: &Event, actor: Actor) {
        match &event.body {
            _ if actor.by_subagent => {}
            Body::ModelCall(call) if actor.activity == Activity::Call => {
                let asker = actor.agent.filter(|_| call.error.is_some());
                self.0 = asker.map(|asker| (asker, call.input.len(), call.input.hash()));
            }
            Body::ToolCall(call) if call.answer().is_some() => self.0 = None,
            // Without inputs, only the user's answer shows that the reply was taken.
            _ if actor.activity == Activity::UserMessage => self.0 = self.0.filter(|it| it.1 > 0),
            _ => {}
        }
    }
}
