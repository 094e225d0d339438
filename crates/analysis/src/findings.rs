//! Why a run went wrong: findings from small rules, and the steps that caused them.

mod kinds;
mod memo;
mod profile;
mod ranking;
mod rules;
mod run_view;
mod stops;
mod suspects;
mod unpriced;

pub use kinds::FindingKind;
use loopscope_trace::json::Object;
use loopscope_trace::{EndStatus, RunHeader};
pub use profile::{CostKind, CostPart, CostSplit, Occurrence, Profile, Trouble, UnpricedProfile};
use ranking::RawFinding;
use rules::Rules;
pub use rules::{ClaimFault, FlaggedClaim};
use run_view::RunView;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stops::Stops;
use strum::Display;
pub use suspects::{EndState, Suspect};
use ts_rs::TS;
pub use unpriced::UnpricedDiagnosis;

use crate::{Analysis, ChangedFiles, CostBasis, Events, WhatIf};

/// Both lists have the likeliest cause first.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// The steps at which the high and medium findings began.
    pub suspects: Vec<Suspect>,
    /// The state in which the run ended. It is given only if there are no suspects.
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
    /// The kind and its subject, without paths, ids and numbers, so that it matches across runs.
    pub signature: String,
    /// Whether it reports repetition without progress.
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

/// How many of a run's claims are considered. Those with the most consequences come first.
const MOST_CLAIMS: usize = 100;

/// A run with its analysis, and the outcome that a person gave it, if any.
#[derive(Clone, Copy)]
pub struct AnalysedRun<'a> {
    pub header: &'a RunHeader,
    pub events: Events<'a>,
    pub analysis: &'a Analysis,
    pub label: Option<EndStatus>,
}

/// The rules' state after reading a run so far. It can be saved, and continued when the run has
/// grown. It must be dropped if earlier events were revised.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings(Rules);

impl Findings {
    /// Reads up to `most` more events, and gives what the rules find if that was all of them. It
    /// remembers the findings so far, so that those events need not be read again.
    pub fn advance(&mut self, run: AnalysedRun<'_>, most: usize) -> Option<Found> {
        let view = RunView::new(run);
        let is_done = self.0.advance(&view, most);
        Some(self.0.found(view)).filter(|_| is_done)
    }

    /// Reads the events that are new, and gives what the rules find if the run ends here.
    pub fn found(&mut self, run: AnalysedRun<'_>) -> Found {
        let view = RunView::new(run);
        self.0.advance(&view, usize::MAX);
        self.0.found(view)
    }
}

/// What the rules have found in a run, before its claims are added.
#[derive(Clone, Debug)]
pub struct Found {
    findings: Vec<RawFinding>,
    stops: Stops,
    /// The events that reject a reply for its format.
    rejections: Vec<usize>,
}

impl Found {
    /// `claims` are the run's flagged claims, without those that a reviewer dismissed. `files` may
    /// have read any of the run's first events.
    pub fn diagnose(
        &self,
        run: AnalysedRun<'_>,
        claims: &[FlaggedClaim],
        files: &ChangedFiles,
    ) -> UnpricedDiagnosis {
        let view = RunView::new(run);
        let mut findings = self.findings.clone();
        let of_claims = rules::unsupported_claims(&view, &claims[..claims.len().min(MOST_CLAIMS)]);
        // "Done" and a false report next to it are the same problem. Keep the report, which is more
        // specific.
        findings.retain(|finding| {
            !of_claims.iter().any(|it| {
                it.kind == finding.kind
                    && it.severity <= finding.severity
                    && it.cause <= finding.cause
            })
        });
        findings.extend(of_claims);
        let ranked = ranking::rank(findings);
        let suspects = suspects::behind(&view, &ranked);
        let known = suspects.is_empty().then(|| EndState::of(&view, files));
        UnpricedDiagnosis::new(&view, ranked, &self.stops, (suspects, known))
    }

    /// The kinds of the high and medium findings, worst first, for lists of many runs. Findings
    /// that need claims are left out.
    pub fn kinds(&self) -> Vec<FindingKind> {
        let mut kinds = Vec::new();
        let ranked = ranking::rank(self.findings.clone());
        for finding in ranked.iter().filter(|finding| finding.severity != Severity::Low) {
            for kind in [finding.kind].into_iter().chain(finding.also.iter().map(|it| it.kind)) {
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
        }
        kinds
    }
}
