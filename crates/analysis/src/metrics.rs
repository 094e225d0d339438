//! The figures of one round.

use serde::Serialize;
use ts_rs::TS;

use crate::{EscalationLevels, Totals};

/// A figure that is not known is `None`, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct RoundMetrics {
    pub round: u32,
    /// Keys changed over keys touched.
    pub state_change_rate: Option<f64>,
    pub state_changes: Option<u32>,
    /// The changes that neither restore nor only reword an earlier value of their key.
    pub novel_changes: Option<u32>,
    pub keys_touched: Option<u32>,
    /// The share of the round's distinct word sequences (shingles) that also occur in the three
    /// rounds before.
    pub message_overlap: Option<f64>,
    /// The same figure for each agent that wrote something.
    pub agent_overlap: Vec<AgentOverlap>,
    pub escalations: Option<u32>,
    pub escalation_levels: Option<EscalationLevels>,
    #[serde(flatten)]
    pub totals: Totals,
    /// The round's largest model input, in recorded or else estimated tokens.
    pub context_tokens: Option<u64>,
    /// The round's last score.
    pub score: Option<f64>,
    /// Whether the round's last check passed.
    pub passed: Option<bool>,
}

impl RoundMetrics {
    /// The mean over the rounds that have the figure.
    pub fn mean(rounds: &[Self], figure: fn(&Self) -> Option<f64>) -> Option<f64> {
        let known = rounds.iter().filter_map(figure);
        let count = known.clone().count();
        (count > 0).then(|| known.sum::<f64>() / count as f64)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct AgentOverlap {
    pub agent: String,
    pub overlap: f64,
}
