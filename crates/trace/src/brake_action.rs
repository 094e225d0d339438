//! What a run does when a brake trips.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use ts_rs::TS;

/// What a tripped brake does.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BrakeAction {
    #[default]
    Stop,
    /// Remind the agent to change course, and stop if that does not help.
    Nudge,
    /// Allow one last call, without tools, for a final answer.
    WrapUp,
    /// Ask the user.
    Pause,
    /// Put the run before a loop file's arbiter, or else a person.
    Escalate,
    /// Have the agent weigh other views, and stop if that does not help.
    Consult,
}

impl BrakeAction {
    /// Only a loop file has an arbiter, so any other run escalates straight to a person.
    pub fn without_arbiter(self) -> Self {
        if self == Self::Escalate { Self::Pause } else { self }
    }
}

/// The `action` of a `brake` event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum TripAction {
    Known(BrakeAction),
    /// A trace may use a word of its own.
    Other(String),
}

impl TripAction {
    pub fn known(&self) -> Option<BrakeAction> {
        if let Self::Known(action) = self { Some(*action) } else { None }
    }
}

impl From<String> for TripAction {
    fn from(name: String) -> Self {
        name.parse().map_or(Self::Other(name), Self::Known)
    }
}

impl fmt::Display for TripAction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(action) => action.fmt(formatter),
            Self::Other(name) => name.fmt(formatter),
        }
    }
}
