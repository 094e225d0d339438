//! Merges what the rules found by cause, and puts the likeliest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::run_view::{RunView, sample};
use super::{FindingKind, Severity};
use crate::Tally;
use crate::text::patterns::patterns;
use crate::text::wording::shortened;

const MAX_EVENTS: usize = 20;
const LONGEST_SUBJECT: usize = 100;

patterns! {
    /// What differs between two runs with the same trouble: quoted values, paths, ids and numbers.
    PARTICULARS = r#"\B'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|[\w.~-]*/[\w./-]+|\b[\w-]+\.[a-z]{1,4}\b|\b[A-Za-z_]*\d[\w.]*"#;
}

/// What one rule found, before it is merged with others, ranked and priced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RawFinding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub message: String,
    /// What it is about, for its signature.
    pub subject: String,
    /// The event at which it went wrong.
    pub cause: usize,
    /// In order, and never empty. Of many, it has the first and the last.
    pub proof: Vec<usize>,
    pub round: u32,
    pub last_round: u32,
    pub agent: Option<String>,
    /// The first and the last round that were wasted on it.
    pub wasted: Option<(u32, u32)>,
    /// What was wasted on it, if that is not a range of whole rounds.
    pub spent: Option<Box<Tally>>,
    /// Tokens that it added to later calls.
    pub carried_tokens: Option<u64>,
    /// Brakes that might have stopped it, the best first, with commas between.
    pub brakes: String,
    /// The kind that it is sorted as, in the order of causes and symptoms.
    pub ranks_as: FindingKind,
    /// Of two findings of one kind, the one with more impact is worse. Their lengths only break a
    /// tie.
    pub impact: usize,
    pub occurrences: u32,
    pub also: Vec<RawSymptom>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RawSymptom {
    pub kind: FindingKind,
    pub message: String,
    pub round: u32,
    pub step: usize,
}

/// What the model calls behind some events used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spent {
    pub tally: Tally,
    latest_call: Option<usize>,
}

impl Spent {
    pub fn add(&mut self, run: &RunView<'_>, index: usize) {
        let call = run.decision_behind(index);
        if self.latest_call.replace(call) != Some(call) {
            self.tally.add(&run.analysis.facts_of(call).tally);
        }
    }
}

impl RawFinding {
    pub fn new(
        run: &RunView<'_>,
        kind: FindingKind,
        severity: Severity,
        cause: usize,
        proof: impl IntoIterator<Item = usize>,
        message: String,
    ) -> Self {
        let mut proof: Vec<usize> = proof.into_iter().chain([cause]).collect();
        proof.sort_unstable();
        proof.dedup();
        let round = run.analysis.round_of(cause);
        let last_round = sample(&proof).map(|&index| run.analysis.round_of(index)).max();
        if proof.len() > MAX_EVENTS {
            proof.drain(MAX_EVENTS - 4..proof.len() - 4);
            proof.shrink_to_fit();
        }
        Self {
            kind,
            severity,
            message,
            cause,
            round,
            last_round: last_round.unwrap_or(round),
            proof,
            agent: run.author(cause).map(str::to_owned),
            subject: String::new(),
            wasted: None,
            spent: None,
            carried_tokens: None,
            brakes: String::new(),
            ranks_as: kind,
            impact: 0,
            occurrences: 1,
            also: Vec::new(),
        }
    }

    pub fn about(self, subject: &str) -> Self {
        // The first word is a tool's name, and is kept even if it has digits. Only a file name is
        // masked.
        let (name, rest) = subject.split_once(' ').unwrap_or((subject, ""));
        let name =
            if name.contains('.') { PARTICULARS.replace_all(name, "*") } else { name.into() };
        Self {
            subject: shortened(
                &format!("{name} {}", PARTICULARS.replace_all(rest, "*")),
                LONGEST_SUBJECT,
            ),
            ..self
        }
    }

    /// Counts the rounds from `first` to its last as wasted.
    pub fn wasting_from(self, first: u32) -> Self {
        Self { wasted: Some((first, self.last_round)).filter(|it| it.0 <= it.1), ..self }
    }

    pub fn wasting(self, spent: &Spent) -> Self {
        Self { spent: Some(spent.tally.clone().into()), ..self }
    }

    pub fn braked_by(self, brakes: &[&str]) -> Self {
        Self { brakes: brakes.join(","), ..self }
    }

    pub fn brakes(&self) -> impl Iterator<Item = &str> {
        self.brakes.split_terminator(',')
    }

    fn extent(&self) -> (usize, u32, u64) {
        (self.impact, self.last_round - self.round, self.carried_tokens.unwrap_or(0))
    }

    fn absorb(&mut self, other: Self) {
        self.severity = self.severity.min(other.severity);
        self.wasted = self.wasted.or(other.wasted);
        let (kind, message, round, step) = (other.kind, other.message, other.round, other.cause);
        let symptom = RawSymptom { kind, message, round, step };
        for symptom in [symptom].into_iter().chain(other.also) {
            if symptom.kind != self.kind && self.also.iter().all(|it| it.kind != symptom.kind) {
                self.also.push(symptom);
            }
        }
    }
}

/// A text as it stands in a signature.
pub(super) fn masked(text: &str) -> String {
    shortened(&PARTICULARS.replace_all(text, "*"), LONGEST_SUBJECT)
}

pub(super) fn rank(findings: Vec<RawFinding>) -> Vec<RawFinding> {
    let mut findings = merge_by_cause(findings);
    findings.sort_by_key(|finding| {
        (finding.severity, finding.ranks_as, Reverse(finding.extent()), finding.round)
    });
    let mut ranked: Vec<RawFinding> = Vec::new();
    for finding in findings {
        let is_alike = |worse: &&mut RawFinding| {
            worse.kind == finding.kind
                && (!finding.kind.lists_each() || worse.subject == finding.subject)
        };
        match ranked.iter_mut().find(is_alike) {
            Some(worse) => worse.occurrences += 1,
            None => ranked.push(finding),
        }
    }
    ranked
}

/// Merges findings about the same loop or the same event, each symptom into its cause.
pub(super) fn merge_by_cause(mut findings: Vec<RawFinding>) -> Vec<RawFinding> {
    findings.sort_by_key(|finding| {
        (finding.ranks_as, finding.kind, finding.severity, Reverse(finding.extent()))
    });
    let mut merged: Vec<RawFinding> = Vec::new();
    let mut loops_by_start: BTreeMap<u32, usize> = BTreeMap::new();
    let mut by_cause: BTreeMap<usize, usize> = BTreeMap::new();
    for finding in findings {
        let same_loop = || {
            let earlier = loops_by_start.range(..=finding.last_round).rev().map(|(_, &at)| at);
            let mut overlapping = earlier.take_while(|&at| merged[at].last_round >= finding.round);
            overlapping.find(|&at| explains(&merged[at], &finding))
        };
        let follows_from_loop = matches!(
            finding.kind,
            FindingKind::NoFinalReply | FindingKind::OpenDispute | FindingKind::RepeatedEscalation
        );
        let same_loop = (finding.kind.is_loop() || follows_from_loop).then(same_loop).flatten();
        let same_event =
            by_cause.get(&finding.cause).copied().filter(|_| !finding.kind.lists_each());
        match same_loop.or(same_event) {
            Some(at) => merged[at].absorb(finding),
            None => {
                if finding.kind.is_loop() {
                    loops_by_start.entry(finding.round).or_insert(merged.len());
                } else {
                    by_cause.insert(finding.cause, merged.len());
                }
                merged.push(finding);
            }
        }
    }
    merged
}

/// Whether a loop covers at least a third of another finding's rounds.
fn explains(cause: &RawFinding, symptom: &RawFinding) -> bool {
    let shared = cause.last_round.min(symptom.last_round) + 1 - cause.round.max(symptom.round);
    3 * shared > symptom.last_round - symptom.round
}
