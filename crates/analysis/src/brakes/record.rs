//! A run's brake points before they are priced, which is how they are stored.

use serde::{Deserialize, Serialize};

use super::{BrakeHistory, BrakePoint};
use crate::ledger::Bill;
use crate::{Analysis, Outcome, PriceBook, RunUsage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BrakeRecord {
    /// Each with what was spent since the one before.
    pub points: Vec<(BrakePoint, Bill)>,
    overlaps: Vec<Option<f64>>,
    elapsed_ms: Option<f64>,
    pub usage: RunUsage,
    end: Option<BrakePoint>,
    outcome: Option<Outcome>,
}

impl BrakeRecord {
    pub fn of(analysis: &Analysis) -> Self {
        Self {
            points: analysis.measures.points.iter().cloned().collect(),
            overlaps: analysis.measures.closed.iter().map(|round| round.overlap).collect(),
            ..Self::without_points(analysis)
        }
    }

    /// Enough for a what-if whose stop is already known, once that point is added.
    pub fn without_points(analysis: &Analysis) -> Self {
        Self {
            points: Vec::new(),
            overlaps: Vec::new(),
            elapsed_ms: analysis.measures.elapsed_ms,
            usage: analysis.usage.clone(),
            end: analysis.measures.end,
            outcome: analysis.outcome(),
        }
    }

    pub fn priced(self, prices: &PriceBook) -> BrakeHistory {
        let mut spent = Bill::default();
        let price = |(point, since): (BrakePoint, Bill)| {
            spent.add(&since);
            point.having_spent(&spent, prices)
        };
        BrakeHistory {
            points: self.points.into_iter().map(price).collect(),
            overlaps: self.overlaps,
            elapsed_ms: self.elapsed_ms,
            run_totals: self.usage.run_totals(prices),
            end: self.end,
            outcome: self.outcome,
        }
    }
}

impl Analysis {
    /// What brakes would have seen at each brake point, from which any what-if can be computed.
    pub fn brake_history(&self) -> BrakeHistory {
        BrakeRecord::of(self).priced(&self.prices)
    }
}
