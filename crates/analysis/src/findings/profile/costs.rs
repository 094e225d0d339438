//! Where the money of a run, or of many, went.

use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use crate::CostBasis;

/// Each model call is counted once, in the first of these that fits it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, TS,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CostKind {
    Loops,
    FailedCalls,
    Subagents,
    LargeResults,
    CacheMisses,
    OtherWork,
    /// What a run's total has beyond its calls.
    Unrecorded,
}

impl CostKind {
    pub const ALL: [Self; 7] = [
        Self::Loops,
        Self::FailedCalls,
        Self::Subagents,
        Self::LargeResults,
        Self::CacheMisses,
        Self::OtherWork,
        Self::Unrecorded,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Loops => "Loops",
            Self::FailedCalls => "Failed and rejected calls",
            Self::Subagents => "Subagents",
            Self::LargeResults => "Large results carried in the context",
            Self::CacheMisses => "Cache misses",
            Self::OtherWork => "Other work",
            Self::Unrecorded => "Not recorded call by call",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct CostPart {
    pub kind: CostKind,
    pub title: &'static str,
    /// Unknown if no run has a cost, or if none records what this part needs.
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    /// Whether it is a share of some calls' cost that had to be estimated.
    pub is_estimate: bool,
}

impl CostPart {
    /// Most runs record every call, so a table leaves out that row where it is empty.
    pub fn has_row(&self) -> bool {
        self.kind != CostKind::Unrecorded || self.cost_usd > Some(0.0) || self.tokens > Some(0)
    }
}

/// The parts add up to the total, in dollars and in tokens.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct CostSplit {
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub tokens: Option<u64>,
    /// Whether some tokens were counted from the text.
    pub tokens_estimated: bool,
    /// One for each kind, in their order.
    pub parts: Vec<CostPart>,
    pub runs: u32,
    /// These runs are in no amount of dollars.
    pub runs_without_cost: u32,
    /// The cache misses of these runs are counted as other work.
    pub runs_without_cache_counts: u32,
}

impl Default for CostSplit {
    fn default() -> Self {
        let part = |kind: CostKind| CostPart {
            kind,
            title: kind.title(),
            cost_usd: None,
            tokens: None,
            is_estimate: false,
        };
        Self {
            cost_usd: None,
            cost_basis: CostBasis::Unknown,
            tokens: None,
            tokens_estimated: false,
            parts: CostKind::ALL.map(part).into(),
            runs: 0,
            runs_without_cost: 0,
            runs_without_cache_counts: 0,
        }
    }
}

impl CostSplit {
    pub fn sum<'a>(splits: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut all, mut weakest) = (Self::default(), None);
        for split in splits {
            weakest = weakest.max(split.cost_usd.map(|_| split.cost_basis));
            (all.cost_usd, all.tokens) =
                (plus(all.cost_usd, split.cost_usd), plus(all.tokens, split.tokens));
            all.tokens_estimated |= split.tokens_estimated;
            all.runs += split.runs;
            all.runs_without_cost += split.runs_without_cost;
            all.runs_without_cache_counts += split.runs_without_cache_counts;
            for (sum, part) in all.parts.iter_mut().zip(&split.parts) {
                (sum.cost_usd, sum.tokens) =
                    (plus(sum.cost_usd, part.cost_usd), plus(sum.tokens, part.tokens));
                sum.is_estimate |= part.is_estimate;
            }
        }
        let least =
            if all.runs_without_cost > 0 { CostBasis::Partial } else { CostBasis::Recorded };
        Self { cost_basis: weakest.map_or(CostBasis::Unknown, |it| it.max(least)), ..all }
    }

    /// A part's share of the cost, or of the tokens where no cost is known.
    pub fn share_of(&self, part: &CostPart) -> Option<f64> {
        let (part, whole) = match self.cost_usd {
            Some(whole) => (part.cost_usd?, whole),
            None => (part.tokens? as f64, self.tokens? as f64),
        };
        (whole > 0.0).then(|| part / whole)
    }
}

fn plus<T: std::ops::Add<Output = T> + Copy>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.zip(other).map(|(one, other)| one + other).or(one).or(other)
}
