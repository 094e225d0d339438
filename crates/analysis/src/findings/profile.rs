//! What a run adds to the patterns of a batch: its troubles by signature, and where its money went.
//!
//! The rules are not told how the run was judged. Some of them excuse a run that passed, and what
//! only failed runs can have would always seem to explain failure.

mod costs;
mod spending;

use std::borrow::Cow;
use std::collections::BTreeMap;

use loopscope_trace::effect::CheckResult;
use loopscope_trace::{Body, EndStatus, OutcomeBasis};
use serde::{Deserialize, Serialize};

pub use self::costs::{CostKind, CostPart, CostSplit};
use self::spending::{Spend, Spending};
use super::ranking::{RawFinding, Spent, masked, merge_by_cause};
use super::rules::Rules;
use super::run_view::RunView;
use super::{AnalysedRun, FindingKind, Found};
use crate::text::wording::{quoted, shortened};
use crate::{CallReading, CostBasis, Outcome, PriceBook, Totals};

/// A run keeps this many signatures of tool errors: those that it met most often.
const MOST_ERRORS: usize = 40;
const LONGEST_MESSAGE: usize = 260;

/// What a pattern is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trouble {
    Finding(FindingKind),
    ToolError,
    /// A model's answer to the user's own question.
    Answer,
}

impl Trouble {
    /// Stands for any script in the signature of a tool error.
    pub const SCRIPT: &str = "script";

    pub fn key(self) -> &'static str {
        match self {
            Self::Finding(kind) => kind.key(),
            Self::ToolError => "tool_error",
            Self::Answer => "question",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Finding(kind) => kind.title(),
            Self::ToolError => "Tool error",
            Self::Answer => "Your question",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Finding(kind) => kind.advice(),
            Self::ToolError => {
                "Mend the tool or its environment, or tell the agent how to avoid the error."
            }
            Self::Answer => "Read the examples to see whether the model is right.",
        }
    }
}

/// One signature in one run.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub trouble: Trouble,
    pub signature: String,
    /// The length of the start of the signature that it shares with others of its sort.
    group_len: usize,
    pub message: String,
    /// Where it first happened.
    pub step: usize,
    pub round: u32,
    /// The last round that a fork may keep if it is to avoid it.
    pub fork_at: u32,
    pub times: u32,
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
}

impl Occurrence {
    /// `subject` may be empty.
    pub fn new(trouble: Trouble, subject: &str, message: String, step: usize, round: u32) -> Self {
        let kind = trouble.key();
        let signature = if subject.is_empty() { kind.into() } else { format!("{kind}:{subject}") };
        let group_len = match trouble {
            Trouble::ToolError => signature.find(' ').unwrap_or(signature.len()),
            Trouble::Finding(finding) if !finding.lists_each() => kind.len(),
            Trouble::Finding(_) | Trouble::Answer => signature.len(),
        };
        let (cost_usd, cost_basis) = (None, CostBasis::Unknown);
        let fork_at = round.saturating_sub(1);
        Self {
            trouble,
            signature,
            group_len,
            message,
            step,
            round,
            fork_at,
            times: 1,
            cost_usd,
            cost_basis,
        }
    }

    /// The wider signature that it also has: that of any error of its tool, or of any finding of
    /// its kind.
    pub fn group(&self) -> &str {
        &self.signature[..self.group_len]
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    /// In the order in which they began.
    pub occurrences: Vec<Occurrence>,
    pub costs: CostSplit,
}

impl Profile {
    /// Where the run first has this signature.
    pub fn first(&self, signature: &str) -> Option<&Occurrence> {
        self.occurrences.iter().find(|it| it.signature == signature || it.group() == signature)
    }
}

/// A profile before it is priced, which is how it is stored. What a fork inherits is left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnpricedProfile {
    occurrences: Vec<UnpricedOccurrence>,
    spending: Spending,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct UnpricedOccurrence {
    trouble: Trouble,
    subject: String,
    message: String,
    step: usize,
    round: u32,
    /// Whether it was left undone. That shows at the run's end, but goes wrong nobody knows where.
    is_omission: bool,
    times: u32,
    spend: Spend,
}

impl UnpricedProfile {
    /// `found` is what the rules find in the run as it was judged.
    pub fn new(run: AnalysedRun<'_>, found: &Found) -> Self {
        let is_verified =
            run.analysis.outcome().is_some_and(|it| it.basis == OutcomeBasis::Verified);
        let found = match is_verified || run.label.is_some() {
            true => Cow::Owned(found_unjudged(run, is_verified)),
            false => Cow::Borrowed(found),
        };
        let view = RunView::new(run);
        let first = run.header.parent.as_ref().map_or(0, |parent| parent.inherited_events);
        let (loops, others): (Vec<_>, Vec<_>) =
            found.findings.iter().cloned().partition(|finding| finding.kind.is_loop());
        let loops = merge_by_cause(loops);
        let spending = Spending::of(&view, first, &loops, &found.rejections);
        let mut occurrences = of_findings(&view, first, loops.into_iter().chain(others), &spending);
        occurrences.extend(of_errors(&view, first, &found.rejections));
        occurrences.sort_by_key(|it| it.step);
        Self { occurrences, spending }
    }

    /// `totals` are what the run itself used.
    pub fn priced(self, prices: &PriceBook, totals: &Totals) -> Profile {
        let pricer = self.spending.pricer(prices, totals);
        let priced = |it: UnpricedOccurrence| {
            let (cost_usd, cost_basis) = pricer.cost_of(&it.spend);
            let new = Occurrence::new(it.trouble, &it.subject, it.message, it.step, it.round);
            let fork_at = if it.is_omission { 0 } else { new.fork_at };
            Occurrence { fork_at, times: it.times, cost_usd, cost_basis, ..new }
        };
        let occurrences = self.occurrences.into_iter().map(priced).collect();
        Profile { occurrences, costs: pricer.split(&self.spending) }
    }
}

/// What the rules find in a run that is over, without its label or its final check.
fn found_unjudged(run: AnalysedRun<'_>, is_verified: bool) -> Found {
    let mut view = RunView::new(AnalysedRun { label: None, ..run });
    let over = Outcome { status: EndStatus::Unknown, basis: OutcomeBasis::Unknown, reason: None };
    view.outcome = view.outcome.take().filter(|_| !is_verified).or(Some(over));
    let verdict = view.latest().take_while(|(_, event)| {
        is_verified && matches!(event.body, Body::Verification(_) | Body::End(_))
    });
    let (mut rules, judged) = (Rules::default(), run.analysis.len() - verdict.count());
    rules.advance(&view, judged);
    rules.found(view)
}

fn of_findings(
    run: &RunView<'_>,
    first: usize,
    findings: impl Iterator<Item = RawFinding>,
    spending: &Spending,
) -> Vec<UnpricedOccurrence> {
    let mut by_signature: BTreeMap<(FindingKind, String), UnpricedOccurrence> = BTreeMap::new();
    for finding in findings {
        let mut steps = [finding.cause].into_iter().chain(finding.proof.iter().copied());
        let Some(step) = steps.find(|&step| step >= first) else { continue };
        let subject = match finding.kind {
            // Which field was wrong is in the message. The tool is what a batch has in common.
            FindingKind::WrongAction => finding.subject.split(' ').next().unwrap_or_default(),
            _ => &finding.subject,
        };
        let new = UnpricedOccurrence {
            trouble: Trouble::Finding(finding.kind),
            subject: subject.into(),
            message: shortened(&finding.message, LONGEST_MESSAGE),
            step,
            round: run.analysis.round_of(step),
            is_omission: finding.kind == FindingKind::WrongAction
                && finding.subject.ends_with(" missing"),
            times: 1,
            spend: spending.on_finding(run, first, &finding),
        };
        let key = (finding.kind, new.subject.clone());
        let merged = match by_signature.remove(&key) {
            Some(old) if old.step < new.step => old.and(new),
            Some(old) => new.and(old),
            None => new,
        };
        by_signature.insert(key, merged);
    }
    by_signature.into_values().collect()
}

impl UnpricedOccurrence {
    fn and(mut self, later: Self) -> Self {
        self.times += later.times;
        self.spend.add(&later.spend);
        self
    }
}

/// Whether a call went wrong. A check that finds faults has done its job.
fn is_error(reading: &CallReading) -> bool {
    reading.failed && reading.checks().all(|check| check.result != CheckResult::Failed)
}

/// The tool or the program that an error came from. Scripts are an agent's own, and named anew in
/// each run.
fn source_of_error(reading: &CallReading) -> String {
    let is_script = !reading.scripts.is_empty() || reading.program.contains(['.', '/']);
    if reading.is_shell && is_script {
        Trouble::SCRIPT.into()
    } else {
        reading.program.replace(' ', "_")
    }
}

fn of_errors(run: &RunView<'_>, first: usize, rejections: &[usize]) -> Vec<UnpricedOccurrence> {
    let mut by_subject: BTreeMap<String, (UnpricedOccurrence, Spent)> = BTreeMap::new();
    for step in first..run.analysis.len() {
        // A missing tool and unreadable arguments are findings.
        let reading = run.reading(step).filter(|it| is_error(it) && it.missing_tool.is_none());
        let Some(reading) = reading.filter(|_| !rejections.contains(&step)) else { continue };
        let error = reading.error.as_deref().unwrap_or("without a message");
        let subject = format!("{} {}", source_of_error(reading), masked(error));
        let (occurrence, spent) = by_subject.entry(subject.clone()).or_insert_with(|| {
            let message = format!("{} failed: {}", shortened(&reading.name, 80), quoted(error));
            let occurrence = UnpricedOccurrence {
                trouble: Trouble::ToolError,
                subject,
                message: shortened(&message, LONGEST_MESSAGE),
                step,
                round: run.analysis.round_of(step),
                is_omission: false,
                times: 0,
                spend: Spend::default(),
            };
            (occurrence, Spent::default())
        });
        occurrence.times += 1;
        spent.add(run, step);
    }
    let with_spend =
        |(it, spent): (_, Spent)| UnpricedOccurrence { spend: Spend::of(&spent.tally), ..it };
    let mut errors: Vec<_> = by_subject.into_values().map(with_spend).collect();
    errors.sort_by_key(|it| std::cmp::Reverse(it.times));
    errors.truncate(MOST_ERRORS);
    errors
}
