//! Constructors for the events that a loop writes.

use loopscope_trace::{AgentMessage, Body, Event, Recipients, Reminder, ReminderKind, StateWrite};
use serde_json::Value;

/// The intents that mean something to the runner.
pub(crate) mod intent {
    pub const TASK: &str = "task";
    pub const INPUT: &str = "input";
    pub const ANSWER: &str = "answer";
    pub const REQUEST: &str = "request";
    pub const REPLY: &str = "reply";
    /// Asks for no answer, and gives a peer no turn.
    pub const INFORM: &str = "inform";
    pub const RESULT: &str = "result";
    pub const FAILURE: &str = "failure";
    pub const DENIAL: &str = "denial";
    pub const DISPUTE: &str = "dispute";
    pub const DELEGATE: &str = "delegate";

    /// Those that only the runner sends.
    pub const RESERVED: [&str; 8] =
        [TASK, INPUT, ANSWER, RESULT, FAILURE, DENIAL, DISPUTE, DELEGATE];
}

/// An event whose id, round and time are given when it is stored.
pub(crate) fn draft(body: impl Into<Body>) -> Event {
    Event::new("", body)
}

pub(crate) fn reminder(kind: ReminderKind, agent: &str, text: String) -> Event {
    draft(Reminder { kind, to: Some(Recipients::One(agent.into())), text, then: None })
}

pub(crate) fn reminder_to_all(kind: ReminderKind, agents: Vec<String>, text: String) -> Event {
    draft(Reminder { kind, to: Some(Recipients::Many(agents)), text, then: None })
}

pub(crate) fn message(
    from: &str,
    to: impl Into<Value>,
    intent: &str,
    payload: impl Into<Value>,
) -> Event {
    let to = match to.into() {
        Value::Array(mut one) if one.len() == 1 => one.remove(0),
        other => other,
    };
    draft(AgentMessage { to: Some(to), intent: Some(intent.into()), ..AgentMessage::new(payload) })
        .by(from)
}

pub(crate) fn write(key: impl Into<String>, value: impl Into<Value>) -> Event {
    draft(StateWrite { key: key.into(), value: value.into(), ..StateWrite::default() })
}

/// A name, or a list of names.
pub(crate) fn names(value: Option<&Value>) -> Vec<&str> {
    match value {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        other => other.and_then(Value::as_str).into_iter().collect(),
    }
}
