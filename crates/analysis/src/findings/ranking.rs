//! Merges what the rules found by cause, and puts the likeliest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::run_view::RunView;
use super::{Finding, FindingKind, Remedy, Severity, Symptom};
use crate::text::patterns::patterns;
use crate::text::wording::shortened;
use crate::{Brakes, Standing};

const MAX_EVENTS: usize = 20;
/// The guards that a fork of any run has. The others belong to loop files.
const COMMON_GUARDS: [&str; 3] = ["north_star", "consult", "reframe"];

patterns! {
    /// What differs between two runs with the same trouble: quoted values, paths, ids and numbers.
    PARTICULARS = r#"\B'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|[\w.~-]*/[\w./-]+|\b[\w-]+\.[a-z]{1,4}\b|\b[A-Za-z_]*\d[\w.]*"#;
}

/// What one rule found, before it is merged with others, ranked and priced.
#[derive(Clone, Debug)]
pub(super) struct RawFinding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub message: String,
    /// What it is about, for its signature.
    pub subject: String,
    /// The event at which it went wrong.
    pub cause: usize,
    /// In order, and never empty.
    pub proof: Vec<usize>,
    pub round: u32,
    pub last_round: u32,
    pub agent: Option<String>,
    /// The first and the last round that were wasted on it.
    pub wasted: Option<(u32, u32)>,
    /// The model calls that were wasted on it, if they are not a range of whole rounds.
    pub spent: Vec<usize>,
    /// Tokens that it added to later calls.
    pub carried_tokens: Option<u64>,
    /// Brakes that might have stopped it, the best first.
    pub brakes: &'static [&'static str],
    /// The kind that it is sorted as, in the order of causes and symptoms.
    pub ranks_as: FindingKind,
    /// Of two findings of one kind, the one with more impact is worse. Their lengths only break a
    /// tie.
    pub impact: usize,
    pub occurrences: u32,
    pub also: Vec<Symptom>,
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
        let rounds = proof.iter().map(|&index| run.analysis.round_of(index));
        Self {
            kind,
            severity,
            message,
            cause,
            round,
            last_round: rounds.max().unwrap_or(round),
            proof,
            agent: run.author(cause).map(str::to_owned),
            subject: String::new(),
            wasted: None,
            spent: Vec::new(),
            carried_tokens: None,
            brakes: &[],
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
            subject: shortened(&format!("{name} {}", PARTICULARS.replace_all(rest, "*")), 100),
            ..self
        }
    }

    /// Counts the rounds from `first` to its last as wasted.
    pub fn wasting_from(self, first: u32) -> Self {
        Self { wasted: Some((first, self.last_round)).filter(|it| it.0 <= it.1), ..self }
    }

    pub fn braked_by(self, brakes: &'static [&'static str]) -> Self {
        Self { brakes, ..self }
    }

    fn extent(&self) -> (usize, u32, u64) {
        (self.impact, self.last_round - self.round, self.carried_tokens.unwrap_or(0))
    }

    fn absorb(&mut self, other: Self) {
        self.severity = self.severity.min(other.severity);
        self.wasted = self.wasted.or(other.wasted);
        let (kind, message, round, step) = (other.kind, other.message, other.round, other.cause);
        let symptom = Symptom { kind, title: kind.title(), message, round, step };
        for symptom in [symptom].into_iter().chain(other.also) {
            if symptom.kind != self.kind && self.also.iter().all(|it| it.kind != symptom.kind) {
                self.also.push(symptom);
            }
        }
    }

    pub fn into_finding(mut self, run: &RunView<'_>) -> Finding {
        if self.proof.len() > MAX_EVENTS {
            self.proof.drain(MAX_EVENTS - 4..self.proof.len() - 4);
        }
        let spent = match self.wasted {
            Some((first, last)) => run.analysis.totals_of(run.events_of(first, last)),
            None => run.analysis.totals_of(self.spent.iter().copied()),
        };
        let mut brakes =
            self.brakes.iter().filter_map(|pairs| Brakes::parse(pairs.split(' ')).ok());
        // A brake that trips before the trouble or after it, or that ends a success, is no remedy.
        let stop = brakes.find_map(|brakes| {
            let mut what_if = run.analysis.brake_history().what_if(&brakes);
            // The outcome may be a person's label, which the brake history does not have.
            let standing = run.outcome.as_ref().map(|it| Standing::of(it.status, it.basis));
            what_if.success_lost = standing.is_some_and(|standing| what_if.loses(standing));
            let in_time = (self.round..=self.last_round).contains(&what_if.stop_round?);
            (in_time && !what_if.success_lost).then(|| (brakes.to_object(), what_if))
        });
        let (brakes, what_if) = stop.unzip();
        let has_content = |(index, event): (usize, &loopscope_trace::Event)| {
            let call = event.model_call();
            run.activity(index).is_work()
                && call.is_none_or(|it| it.output.is_some() || !it.input.is_empty())
        };
        let can_fork = run.in_order().any(has_content);
        let is_loop_file = run.header.extra.contains_key("loop");
        let applies =
            |(guard, _): &(&str, &str)| can_fork && (is_loop_file || COMMON_GUARDS.contains(guard));
        let (guard, value) = self.kind.guard().filter(applies).unzip();
        let (cost_usd, cost_basis) = match self.carried_tokens {
            Some(tokens) => cost_of_carrying(run, tokens),
            None => (spent.cost_usd, spent.cost_basis),
        };
        Finding {
            kind: self.kind,
            title: self.kind.title(),
            severity: self.severity,
            signature: match self.subject.as_str() {
                "" => self.kind.key().into(),
                subject => format!("{}:{subject}", self.kind),
            },
            is_loop: self.kind.is_loop(),
            message: self.message,
            round: self.round,
            last_round: self.last_round,
            agent: self.agent,
            events: self.proof.iter().map(|&index| run.events[index].id.clone()).collect(),
            steps: self.proof,
            occurrences: self.occurrences,
            cost_usd,
            cost_basis,
            tokens: self.carried_tokens.or(spent.tokens()),
            remedy: Remedy {
                advice: self.kind.advice(),
                brakes,
                what_if,
                guard,
                guard_value: value
                    .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into())),
                fork_at: can_fork.then(|| self.round.saturating_sub(1)),
            },
            also: self.also,
        }
    }
}

/// The cost of `tokens` at the run's average price per token, which reflects its cache discounts.
fn cost_of_carrying(run: &RunView<'_>, tokens: u64) -> (Option<f64>, crate::CostBasis) {
    let totals = run.analysis.totals(..);
    let all_tokens = totals.tokens().filter(|&all| all > 0);
    let cost = totals
        .cost_usd
        .zip(all_tokens)
        .map(|(cost, all)| cost * tokens.min(all) as f64 / all as f64);
    (cost, if cost.is_some() { crate::CostBasis::Estimated } else { crate::CostBasis::Unknown })
}

pub(super) fn rank(mut findings: Vec<RawFinding>) -> Vec<RawFinding> {
    findings.sort_by_key(|finding| {
        (finding.ranks_as, finding.kind, finding.severity, Reverse(finding.extent()))
    });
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

/// Merges findings about the same loop or the same event. Causes must come before their symptoms.
fn merge_by_cause(findings: Vec<RawFinding>) -> Vec<RawFinding> {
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
