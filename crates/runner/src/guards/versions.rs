//! A write that is based on an outdated version is rejected, and the writer reads the key again.

use loopscope_trace::{Body, ErrorKind, Event, json};

use crate::state::LoopState;
use crate::tools::{ToolError, ToolOutcome, shared_state};

/// The rejection of `event`, if it is a stale write.
pub(crate) fn conflict(state: &LoopState, event: &Event) -> Option<ToolOutcome> {
    let Body::StateWrite(write) = &event.body else { return None };
    let (entry, based_on) = (state.shared.get(&write.key)?, write.based_on?);
    if !state.spec.guards.versions || based_on == entry.version {
        return None;
    }
    let why = format!(
        "stale write: you saw version {based_on} of `{}`, and {} has written version {}",
        write.key,
        entry.writer.as_deref().unwrap_or("the runner"),
        entry.version,
    );
    let mut outcome =
        shared_state::rejected(event.clone(), ToolError::new(ErrorKind::Conflict, why));
    if let Err(error) = &mut outcome.answer {
        let now = json::display(&entry.value);
        error.text.push_str(&format!(". Make your change to what it holds now:\n{now}"));
    }
    outcome.events.push(shared_state::read_of(state, &write.key));
    Some(outcome)
}
