//! The figures of one round.

use serde::Serialize;
use ts_rs::TS;

use crate::agents::AgentId;
use crate::{Analysis, CostBasis, EscalationLevels, Totals};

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

impl Analysis {
    /// The number of the last round, which is also how many rounds there are.
    pub fn last_round(&self) -> u32 {
        self.measures.last_round()
    }

    /// Rounds 1 to N, with none left out.
    pub fn rounds(&self) -> Vec<RoundMetrics> {
        (1..=self.last_round()).filter_map(|round| self.round(round)).collect()
    }

    /// The start, round 0, has no figures.
    pub fn round(&self, round: u32) -> Option<RoundMetrics> {
        let (counts, available) = (self.measures.round(round)?, self.measures.availability);
        let changes = counts.changes.under(available.state);
        let escalation_levels = Some(counts.levels).filter(|_| available.escalations);
        let mut totals = counts.tally.totals(&self.prices);
        if available.model_calls && totals.model_calls == 0 {
            (totals.cost_usd, totals.cost_basis) = (Some(0.0), CostBasis::Recorded);
        }
        let by_name = |&(agent, overlap): &(AgentId, f64)| AgentOverlap {
            agent: self.agents[agent as usize].name.clone(),
            overlap,
        };
        (round > 0).then(|| RoundMetrics {
            round,
            state_change_rate: changes.map(|it| it.rate()),
            state_changes: changes.map(|it| it.changed),
            novel_changes: changes.map(|it| it.novel),
            keys_touched: changes.map(|it| it.touched),
            message_overlap: counts.overlap,
            agent_overlap: counts.agent_overlap.iter().map(by_name).collect(),
            escalations: escalation_levels.map(|levels| levels.escalations()),
            escalation_levels,
            totals,
            context_tokens: counts.context_tokens,
            score: counts.score,
            passed: counts.passed,
        })
    }
}
