//! What a round is, in the runs that brakes were chosen on.

use loopscope_trace::RoundRule;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Brakes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RoundBasis {
    Call,
    Turn,
    /// Some runs count by call and some by turn.
    Mixed,
}

impl RoundBasis {
    /// `None` for no runs.
    pub fn of(rules: impl IntoIterator<Item = RoundRule>) -> Option<Self> {
        let join = |all: Self, next: Self| if all == next { all } else { Self::Mixed };
        rules.into_iter().map(Self::from).reduce(join)
    }

    pub fn rule(self) -> Option<RoundRule> {
        match self {
            Self::Call => Some(RoundRule::Call),
            Self::Turn => Some(RoundRule::Turn),
            Self::Mixed => None,
        }
    }

    /// This basis, if any of `brakes` depends on how rounds are counted.
    pub fn where_needed_by(self, brakes: &Brakes) -> Option<Self> {
        let counts =
            [brakes.max_rounds, brakes.no_progress, brakes.no_novelty, brakes.no_improvement];
        let is_needed = counts.iter().any(Option::is_some)
            || brakes.max_round_tokens.is_some()
            || brakes.max_overlap.is_some();
        is_needed.then_some(self)
    }
}

impl From<RoundRule> for RoundBasis {
    fn from(rule: RoundRule) -> Self {
        match rule {
            RoundRule::Call => Self::Call,
            RoundRule::Turn => Self::Turn,
        }
    }
}

/// Completes the phrase "counts rounds …".
impl std::fmt::Display for RoundBasis {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Call => "by call",
            Self::Turn => "by turn",
            Self::Mixed => "by call in some runs and by turn in others",
        })
    }
}
