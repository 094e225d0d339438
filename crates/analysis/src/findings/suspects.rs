//! Where to look first: the steps behind the findings, or else the state in which the run ended.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Severity;
use super::ranking::RawFinding;
use super::run_view::RunView;
use crate::text::wording::shortened;
use crate::{ChangedFiles, CheckRun};

const MOST_SUSPECTS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Suspect {
    pub event: String,
    /// The event's position in the run.
    pub step: usize,
    pub round: u32,
    pub agent: Option<String>,
    /// The position in the source's message list, where it has one.
    pub source_index: Option<u32>,
    /// 5 for each high finding that began here and 2 for each medium one, halved for a loop. It is
    /// not a probability.
    pub score: f64,
    /// The messages of those findings.
    pub reasons: Vec<String>,
}

pub(super) fn behind(run: &RunView<'_>, findings: &[RawFinding]) -> Vec<Suspect> {
    let mut suspects: Vec<Suspect> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.severity != Severity::Low) {
        let weight = if finding.severity == Severity::High { 5.0 } else { 2.0 };
        // A loop shows that something had already gone wrong, more than it shows where.
        let score = if finding.kind.is_loop() { weight / 2.0 } else { weight };
        let step = run.decision_behind(finding.cause);
        match suspects.iter_mut().find(|suspect| suspect.step == step) {
            Some(suspect) => {
                suspect.score += score;
                suspect.reasons.push(finding.message.clone());
            }
            None => suspects.push(Suspect {
                event: run.events[step].id.clone(),
                step,
                round: run.analysis.round_of(step),
                agent: run.author(step).map(str::to_owned),
                source_index: run.events[step].source_index,
                score,
                reasons: vec![finding.message.clone()],
            }),
        }
    }
    suspects.sort_by(|first, second| {
        second.score.total_cmp(&first.score).then(first.step.cmp(&second.step))
    });
    suspects.truncate(MOST_SUSPECTS);
    suspects
}

/// What is known of a run's end, without a guess at its cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct EndState {
    pub last_check: Option<CheckRun>,
    /// The files that differ at the end.
    pub changed_files: Vec<String>,
    pub last_words: Option<LastWords>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct LastWords {
    pub step: usize,
    pub round: u32,
    pub agent: Option<String>,
    /// The start of the reply.
    pub text: String,
}

impl EndState {
    pub(super) fn of(run: &RunView<'_>, files: &ChangedFiles) -> Self {
        let mut files = files.clone();
        files.catch_up(run.analysis, run.events);
        let last_words = run.last_words().map(|step| LastWords {
            step,
            round: run.analysis.round_of(step),
            agent: run.author(step).map(str::to_owned),
            text: shortened(&run.words(step).unwrap_or_default(), 300),
        });
        Self {
            last_check: run.analysis.last_check(),
            changed_files: files.into_paths(run.analysis),
            last_words,
        }
    }
}
