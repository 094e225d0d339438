//! A run's status: how it ended, or why it has not.

use loopscope_trace::{EndStatus, OutcomeBasis};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use crate::Standing;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, TS,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "Status")]
pub enum RunStatus {
    Running,
    /// It has asked a question.
    Waiting,
    /// The process that executed it is gone.
    Interrupted,
    /// Its import has not finished, so some of it may be missing.
    Incomplete,
    Failed,
    Blocked,
    BudgetExceeded,
    Cancelled,
    Succeeded,
    Unknown,
}

impl From<EndStatus> for RunStatus {
    fn from(status: EndStatus) -> Self {
        match status {
            EndStatus::Succeeded => Self::Succeeded,
            EndStatus::Failed => Self::Failed,
            EndStatus::Cancelled => Self::Cancelled,
            EndStatus::BudgetExceeded => Self::BudgetExceeded,
            EndStatus::Blocked => Self::Blocked,
            EndStatus::Unknown => Self::Unknown,
        }
    }
}

impl RunStatus {
    pub fn standing(self, basis: OutcomeBasis) -> Standing {
        let ended = match self {
            Self::Succeeded => EndStatus::Succeeded,
            Self::Failed => EndStatus::Failed,
            Self::Blocked => EndStatus::Blocked,
            Self::BudgetExceeded => EndStatus::BudgetExceeded,
            Self::Cancelled => EndStatus::Cancelled,
            Self::Running
            | Self::Waiting
            | Self::Interrupted
            | Self::Incomplete
            | Self::Unknown => EndStatus::Unknown,
        };
        Standing::of(ended, basis)
    }
}
