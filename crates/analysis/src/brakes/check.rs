//! Decides which brake trips, and words the reason.

use std::time::Duration;

use loopscope_trace::{BrakeAction, BrakeTrip, End, EndStatus, OutcomeBasis, TripAction};
use serde::Serialize;
use ts_rs::TS;

use super::{Brake, BrakeInputs, BrakePoint, Brakes};
use crate::CostBasis;

const DEFAULT_OVERLAP_ROUNDS: u32 = 2;

/// A brake that tripped.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Trip {
    pub brake: Brake,
    /// The last round that ran.
    pub round: u32,
    /// What the brake saw, as a sentence.
    pub detail: String,
}

impl Trip {
    pub fn status(&self) -> EndStatus {
        self.brake.status()
    }

    /// The `brake` event that records this stop.
    pub fn to_event(&self) -> BrakeTrip {
        BrakeTrip {
            brake: self.brake.key().to_owned(),
            action: Some(TripAction::Known(BrakeAction::Stop)),
            detail: Some(self.detail.as_str().into()),
        }
    }

    /// The `end` of a run that this stop ends.
    pub fn to_end(&self) -> End {
        End {
            status: self.status(),
            reason: Some(format!("{}: {}", self.brake, self.detail)),
            basis: (self.brake == Brake::StopWhenVerified).then_some(OutcomeBasis::Verified),
            ..End::default()
        }
    }
}

fn reached<N: PartialOrd>(limit: Option<N>, value: impl Into<Option<N>>) -> bool {
    limit.is_some_and(|limit| value.into().is_some_and(|value| value >= limit))
}

impl Brakes {
    /// The first brake that trips. `overlap_of` gives the overlap of a closed round.
    #[inline]
    pub(crate) fn check(
        &self,
        inputs: &BrakeInputs,
        overlap_of: impl Fn(u32) -> Option<f64>,
    ) -> Option<Brake> {
        // A run that has passed its check is a success, whichever limit it reached as well.
        Some(if self.stop_when_verified == Some(true) && inputs.verified {
            Brake::StopWhenVerified
        } else if reached(self.max_rounds, inputs.rounds) {
            Brake::MaxRounds
        } else if reached(self.max_cost, inputs.cost_usd) {
            Brake::MaxCost
        } else if reached(self.max_tokens, inputs.tokens) {
            Brake::MaxTokens
        } else if reached(self.max_tool_calls, inputs.tool_calls) {
            Brake::MaxToolCalls
        } else if reached(self.max_round_tokens, inputs.round_tokens) {
            Brake::MaxRoundTokens
        } else if reached(self.deadline.map(|it| it.as_secs_f64() * 1e3), inputs.elapsed_ms) {
            Brake::Deadline
        } else if reached(self.no_progress, inputs.rounds_without_progress) {
            Brake::NoProgress
        } else if reached(self.no_novelty, inputs.rounds_without_novelty) {
            Brake::NoNovelty
        } else if reached(self.no_improvement, inputs.rounds_without_improvement) {
            Brake::NoImprovement
        } else if reached(self.max_overlap, inputs.overlap) && self.overlap_held(inputs, overlap_of)
        {
            Brake::MaxOverlap
        } else if reached(self.same_call, inputs.same_call) {
            Brake::SameCall
        } else if reached(self.same_failure, inputs.same_failure) {
            Brake::SameFailure
        } else if reached(self.max_escalations, inputs.escalations) {
            Brake::MaxEscalations
        } else {
            return None;
        })
    }

    /// Whether the overlap also reached the limit in enough rounds just before the last completed
    /// one.
    fn overlap_held(&self, inputs: &BrakeInputs, overlap_of: impl Fn(u32) -> Option<f64>) -> bool {
        let needed = self.overlap_rounds.unwrap_or(DEFAULT_OVERLAP_ROUNDS);
        let Some(before_streak) = inputs.rounds.checked_sub(needed) else { return false };
        (before_streak + 1..inputs.rounds).all(|round| reached(self.max_overlap, overlap_of(round)))
    }

    pub(super) fn explain(&self, brake: Brake, point: &BrakePoint) -> Trip {
        let inputs = &point.inputs;
        let rounds = |count: u32| counted(count.into(), "round");
        let detail = match brake {
            Brake::StopWhenVerified => "a verification passed".to_owned(),
            Brake::MaxRounds => format!("the run completed {}", rounds(inputs.rounds)),
            Brake::MaxCost => format!(
                "the run spent {}${:.4}, and its limit is ${}",
                match inputs.cost_basis {
                    CostBasis::Estimated => "an estimated ",
                    CostBasis::Partial => "at least ",
                    CostBasis::Recorded | CostBasis::Priced | CostBasis::Unknown => "",
                },
                inputs.cost_usd.unwrap_or_default(),
                self.max_cost.unwrap_or_default()
            ),
            Brake::MaxTokens => {
                format!("the run used {}", counted(inputs.tokens.unwrap_or_default(), "token"))
            }
            Brake::MaxToolCalls => {
                format!("the run made {}", counted(inputs.tool_calls.into(), "tool call"))
            }
            Brake::MaxRoundTokens => {
                format!("one round used {}", counted(inputs.round_tokens.unwrap_or(0), "token"))
            }
            Brake::Deadline => {
                let millis = inputs.elapsed_ms.unwrap_or_default() as u64;
                let shown = if millis < 10_000 { millis } else { millis / 1000 * 1000 };
                format!("the run took {}", humantime::format_duration(Duration::from_millis(shown)))
            }
            Brake::NoProgress => {
                format!("no state changed for {}", rounds(inputs.rounds_without_progress))
            }
            Brake::NoNovelty => {
                format!("no change was new for {}", rounds(inputs.rounds_without_novelty))
            }
            Brake::NoImprovement => format!(
                "the best score stood for {}",
                counted(inputs.rounds_without_improvement.into(), "scored round")
            ),
            Brake::MaxOverlap => format!(
                "message overlap was at least {} for {}",
                self.max_overlap.unwrap_or_default(),
                rounds(self.overlap_rounds.unwrap_or(DEFAULT_OVERLAP_ROUNDS))
            ),
            Brake::SameCall => format!(
                "one tool call gave the same result {} in a row",
                counted(inputs.same_call.into(), "time")
            ),
            Brake::SameFailure => {
                format!("one tool call failed {}", counted(inputs.same_failure.into(), "time"))
            }
            Brake::MaxEscalations => {
                format!("the run had {}", counted(inputs.escalations.into(), "escalation"))
            }
        };
        Trip { brake, round: point.last_round, detail }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
