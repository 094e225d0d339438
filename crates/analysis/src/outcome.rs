//! How a run ended, and how far that can be trusted.

use loopscope_trace::{Body, EndStatus, Event, OutcomeBasis};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agents::Actor;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Outcome {
    pub status: EndStatus,
    pub basis: OutcomeBasis,
    pub reason: Option<String>,
}

/// Whether a run succeeded. Every success rate and success count uses this definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Confirmed by a check or by the user's label.
    Success,
    /// Only the agent says so.
    ClaimedSuccess,
    /// It failed its check, gave up or broke, or a brake or a limit stopped it.
    Failure,
    Unknown,
}

impl Standing {
    pub fn of(status: EndStatus, basis: OutcomeBasis) -> Self {
        match status {
            EndStatus::Succeeded if is_checked(basis) => Self::Success,
            EndStatus::Succeeded => Self::ClaimedSuccess,
            // Nobody knows how a cancelled run would have ended.
            EndStatus::Cancelled if !is_checked(basis) => Self::Unknown,
            EndStatus::Unknown => Self::Unknown,
            EndStatus::Failed
            | EndStatus::Blocked
            | EndStatus::BudgetExceeded
            | EndStatus::Cancelled => Self::Failure,
        }
    }

    /// `None` if the run is left out of success rates.
    pub fn passed(self) -> Option<bool> {
        match self {
            Self::Success => Some(true),
            Self::Failure => Some(false),
            Self::ClaimedSuccess | Self::Unknown => None,
        }
    }
}

fn is_checked(basis: OutcomeBasis) -> bool {
    matches!(basis, OutcomeBasis::Verified | OutcomeBasis::Labelled)
}

/// The successes among some runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct SuccessCount {
    pub successes: u32,
    /// The successes and the failures.
    pub judged: u32,
    unjudged: u32,
    has_checked: bool,
}

impl SuccessCount {
    pub fn of(runs: impl IntoIterator<Item = (Standing, OutcomeBasis)>) -> Self {
        let mut count = Self::default();
        for (standing, basis) in runs {
            let passed = standing.passed();
            count.successes += u32::from(passed == Some(true));
            count.judged += u32::from(passed.is_some());
            count.unjudged += u32::from(passed.is_none());
            count.has_checked |= passed.is_some() && is_checked(basis);
        }
        count
    }

    /// The share of the judged runs that succeeded. Failures are known without a check but
    /// successes are not, so a group with no checked run has no rate, unless all of its runs
    /// failed.
    pub fn rate(self) -> Option<f64> {
        let is_known = self.judged > 0 && (self.has_checked || self.unjudged == 0);
        is_known.then(|| f64::from(self.successes) / f64::from(self.judged))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ending {
    /// The status, basis and reason of the run's `end`.
    end: Option<(EndStatus, Option<OutcomeBasis>, Option<String>)>,
    /// The position of the last `end`, also if the run was resumed after it.
    pub last_end: Option<usize>,
    last_check: Option<bool>,
}

impl Ending {
    pub fn add(&mut self, index: usize, event: &Event, actor: Actor) {
        match &event.body {
            Body::End(end) => {
                self.end = Some((end.status, end.basis, end.reason.clone()));
                self.last_end = Some(index);
            }
            Body::Verification(check) => self.last_check = check.passed.or(self.last_check),
            // The run was resumed.
            Body::ModelCall(_) if actor.activity.is_work() => self.end = None,
            _ => {}
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        use EndStatus::{Failed, Succeeded};
        let (status, basis, reason) = self.end.clone()?;
        let basis = basis.unwrap_or(match (status, self.last_check) {
            (Succeeded, Some(true)) | (Failed, Some(false)) => OutcomeBasis::Verified,
            (Succeeded | Failed, _) => OutcomeBasis::Claimed,
            _ => OutcomeBasis::Unknown,
        });
        Some(Outcome { status, basis, reason })
    }
}
