//! What a run is doing, judging by its last event.

use loopscope_trace::{Body, Event};
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "LoopActivity")]
pub enum Activity {
    Created,
    Running,
    WaitingForTool,
    WaitingForPerson,
    Ended,
}

impl Activity {
    pub fn of(events: &[Event]) -> Self {
        let last = events.iter().rfind(|event| !matches!(event.body, Body::Notice(_)));
        match last.map(|event| &event.body) {
            None => Self::Created,
            Some(Body::End(_)) => Self::Ended,
            Some(Body::ToolStarted(_)) => Self::WaitingForTool,
            Some(Body::Question(_)) => Self::WaitingForPerson,
            Some(_) => Self::Running,
        }
    }
}
