//! Why a run went wrong: findings from small rules, and the steps most likely at fault.

mod case;
mod kinds;
mod ranking;
mod rules;
mod suspects;
mod tools;
mod wording;

use case::Case;
pub use kinds::FindingKind;
use loopscope_trace::json::Object;
use loopscope_trace::{EndStatus, Event, RunHeader};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use suspects::Suspect;
use ts_rs::TS;

use crate::provenance::{Claim, Provenance};
use crate::{Analysis, CostBasis, WhatIf};

/// Both lists have the likeliest first.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[non_exhaustive]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    pub suspects: Vec<Suspect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It can explain a failure, or make a success false.
    High,
    /// It cost something, and the run went on.
    Medium,
    /// It is worth knowing.
    Low,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    /// The kind in a few words.
    pub title: &'static str,
    pub severity: Severity,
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
#[non_exhaustive]
pub struct Remedy {
    pub advice: &'static str,
    /// Brake settings that trip on this run.
    pub brakes: Option<Object>,
    /// What those brakes would have done.
    pub what_if: Option<WhatIf>,
    /// A guard that a fork can switch on.
    pub guard: Option<&'static str>,
    /// The setting for that guard.
    pub guard_value: Option<Value>,
    /// The last snapshot before the trouble.
    pub fork_at: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[non_exhaustive]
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

pub fn diagnose(header: &RunHeader, events: &[Event], analysis: &Analysis) -> Diagnosis {
    let claims = || Provenance::new(header, events, analysis).claims(CLAIMS_WEIGHED).claims;
    diagnose_reviewed(header, events, analysis, None, claims)
}

/// The same for a run whose outcome a person may have labelled, and whose claims the caller
/// lists, leaving out those that were dismissed. They are listed while the rules are applied.
pub fn diagnose_reviewed(
    header: &RunHeader,
    events: &[Event],
    analysis: &Analysis,
    label: Option<EndStatus>,
    list_claims: impl FnOnce() -> Vec<Claim>,
) -> Diagnosis {
    let case = Case::new(header, events, analysis, label);
    let mut leads = Vec::new();
    let claims = rayon::in_place_scope(|scope| {
        scope.spawn(|_| leads = rules::apply(&case));
        list_claims()
    });
    let claims = &claims[..claims.len().min(CLAIMS_WEIGHED)];
    leads.extend(rules::unsupported_claims(&case, claims));
    let ranked = ranking::rank(leads);
    let suspects = suspects::rank(&case, &ranked, claims);
    Diagnosis { findings: ranked.into_iter().map(|it| it.into_finding(&case)).collect(), suspects }
}

/// The kinds of a run's findings, worst first, for lists of many runs. It traces no claims and
/// leaves out findings of low severity.
pub fn finding_kinds(
    header: &RunHeader,
    events: &[Event],
    analysis: &Analysis,
    label: Option<EndStatus>,
) -> Vec<FindingKind> {
    let case = Case::new(header, events, analysis, label);
    let mut kinds = Vec::new();
    let ranked = ranking::rank(rules::apply(&case));
    for lead in ranked.iter().filter(|lead| lead.severity != Severity::Low) {
        for kind in [lead.kind].into_iter().chain(lead.also.iter().map(|it| it.kind)) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
    }
    kinds
}
