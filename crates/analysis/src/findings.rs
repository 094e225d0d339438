//! Why a run went wrong: findings from small rules, and the steps that stand behind them.

mod kinds;
mod ranking;
mod rules;
mod run_view;
mod suspects;

pub use kinds::FindingKind;
use loopscope_trace::json::Object;
use loopscope_trace::{EndStatus, Event, RunHeader};
use rules::Rules;
pub use rules::{ClaimFault, FlaggedClaim};
use run_view::Case;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;
pub use suspects::{EndState, Suspect};
use ts_rs::TS;

use crate::{Analysis, CostBasis, WhatIf};

/// Both lists have the likeliest first.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// The steps at which the high and medium findings began.
    pub suspects: Vec<Suspect>,
    /// How the run left things, where no finding gives a suspect.
    pub known: Option<EndState>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, TS,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// It can explain a failure, or make a success false.
    High,
    /// It cost something, and the run went on.
    Medium,
    /// It is worth knowing.
    Low,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Finding {
    pub kind: FindingKind,
    /// The kind in a few words.
    pub title: &'static str,
    pub severity: Severity,
    /// The kind and what it is about, without what differs from run to run.
    pub signature: String,
    /// Whether it says that the run went round without getting anywhere.
    pub is_loop: bool,
    pub message: String,
    /// Where it began.
    pub round: u32,
    pub last_round: u32,
    pub agent: Option<String>,
    /// The ids of the events that prove it: the first and the last, where there are many.
    pub events: Vec<String>,
    /// The positions of the same events.
    pub steps: Vec<usize>,
    /// How many separate times this kind of thing happened. The worst is described.
    pub occurrences: u32,
    /// What was spent on it, where that can be told.
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub tokens: Option<u64>,
    pub remedy: Remedy,
    /// Other findings with the same cause.
    pub also: Vec<Symptom>,
}

/// What would have helped.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Remedy {
    pub advice: &'static str,
    /// Brake settings that trip on this run.
    pub brakes: Option<Object>,
    /// What those brakes would have done.
    pub what_if: Option<WhatIf>,
    /// A guard that a fork of this run can switch on.
    pub guard: Option<&'static str>,
    /// The setting for that guard.
    pub guard_value: Option<Value>,
    /// The last snapshot before the trouble, if the run can be forked.
    pub fork_at: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Symptom {
    pub kind: FindingKind,
    pub title: &'static str,
    pub message: String,
    pub round: u32,
    /// The position of its first event.
    pub step: usize,
}

/// How many of a run's claims are weighed. Those with the most consequences come first.
const CLAIMS_WEIGHED: usize = 100;

/// A run with its analysis, and the outcome that a person gave it, if any.
#[derive(Clone, Copy)]
pub struct AnalysedRun<'a> {
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
    pub label: Option<EndStatus>,
}

/// What the rules have gathered from a run so far. It can be saved, and carries on when the run
/// has grown. It must be dropped if earlier events were revised.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings(Rules);

impl Findings {
    /// Reads the events that are new since the last call.
    pub fn catch_up(&mut self, run: AnalysedRun<'_>) {
        self.0.catch_up(&Case::new(run));
    }

    /// `claims` are the run's flagged claims, without those that a reviewer dismissed.
    pub fn diagnose(&mut self, run: AnalysedRun<'_>, claims: &[FlaggedClaim]) -> Diagnosis {
        let case = Case::new(run);
        let mut leads = self.0.leads(&case);
        let of_claims =
            rules::unsupported_claims(&case, &claims[..claims.len().min(CLAIMS_WEIGHED)]);
        // "Done" and a false report beside it are one occurrence, which the report describes better.
        leads.retain(|lead| {
            !of_claims.iter().any(|it| {
                it.kind == lead.kind && it.severity <= lead.severity && it.cause <= lead.cause
            })
        });
        leads.extend(of_claims);
        let ranked = ranking::rank(leads);
        let suspects = suspects::behind(&case, &ranked);
        Diagnosis {
            findings: ranked.into_iter().map(|it| it.into_finding(&case)).collect(),
            known: suspects.is_empty().then(|| EndState::of(&case)),
            suspects,
        }
    }

    /// The kinds of the high and medium findings, worst first, for lists of many runs. It weighs
    /// no claims.
    pub fn kinds(&mut self, run: AnalysedRun<'_>) -> Vec<FindingKind> {
        let mut kinds = Vec::new();
        let ranked = ranking::rank(self.0.leads(&Case::new(run)));
        for lead in ranked.iter().filter(|lead| lead.severity != Severity::Low) {
            for kind in [lead.kind].into_iter().chain(lead.also.iter().map(|it| it.kind)) {
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
        }
        kinds
    }
}
