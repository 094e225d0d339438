//! What follows when a brake has tripped and the run was allowed to go on.

use super::{Brake, Brakes, Trip};

/// A brake that nudged, or that the user waved on, stays off for this many rounds, since the
/// rounds that tripped it would trip it again at once.
const GRACE_ROUNDS: u32 = 2;
/// A round may never end, so the grace also ends after this many calls.
const GRACE_CALLS: u32 = 12;

/// A brake that tripped earlier and let the run go on.
pub struct Warning {
    pub brake: String,
    pub rounds_since: u32,
    pub calls_since: u32,
}

impl Warning {
    /// After this many model calls, it no longer matters.
    pub const LONGEST_CALLS: u32 = 2 * GRACE_CALLS;

    /// Whether its brake would stop the run by tripping again.
    pub fn is_recent(&self) -> bool {
        self.is_within(2)
    }

    fn is_within(&self, graces: u32) -> bool {
        self.rounds_since < graces * GRACE_ROUNDS && self.calls_since < graces * GRACE_CALLS
    }
}

impl Brakes {
    /// These brakes, without those that are in their grace.
    pub fn armed_after(mut self, warnings: &[Warning]) -> Self {
        warnings.iter().filter(|it| it.is_within(1)).for_each(|it| self.unset(&it.brake));
        self
    }
}

impl Trip {
    /// Whether a warning would be of no use: one was ignored, or the money is spent.
    pub fn is_past_warning(&self, warnings: &[Warning]) -> bool {
        matches!(self.brake, Brake::MaxCost | Brake::MaxTokens)
            || warnings.iter().any(|it| it.brake == self.brake.key() && it.is_recent())
    }

    /// What a nudge tells the agent.
    pub fn reminder(&self) -> String {
        format!(
            "Reminder: {}. Do not repeat what you have tried. Change course, or finish and say \
             what stands in the way.",
            self.detail
        )
    }
}
