//! Success that is claimed after a failure, or without a check. A report of some particular work,
//! such as "the tests pass", is traced as a claim instead.

use loopscope_trace::effect::CheckResult;
use loopscope_trace::{Body, EndStatus};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::Activity;
use crate::effects::ToolAnswer;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{RunView, SAMPLED_EVENTS, ends, sample};
use crate::findings::{FindingKind, Severity};
use crate::reports::{Work, reports_in};
use crate::text::patterns::patterns;
use crate::text::wording::{quoted, shortened};

patterns! {
    ADMITS_TROUBLE = r"(?i)\b(fail[a-z]*|errors?|unable|cannot|not|unfortunately|however|sorry|apologi[a-z]+
        |if|once|until|seems|issue\ with|problem\ with|unrelated|pre-?existing)\b|n['’]t\b|失败|错误|无法|未能|没有|抱歉";
}

/// A failure that no later success has superseded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Failure {
    index: usize,
    is_check: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Successes {
    failed_call: Option<usize>,
    failed_check: Option<usize>,
    /// Words that claim success, with the failure before them.
    claims: Vec<(usize, Failure)>,
    /// Each `end` with the status succeeded, and the check that had failed before it.
    false_ends: Vec<(usize, usize)>,
    has_passed: bool,
    has_changed_things: bool,
    /// Whether a program ran after the last edit, which may have checked it in its own way.
    has_run_program: bool,
}

impl PerEventRule for Successes {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        if let Some(reading) = run.reading(index) {
            let has = |result| reading.checks().any(|check| check.result == result);
            let edits = reading.applied_edits().next().is_some();
            self.has_passed |= has(CheckResult::Passed);
            self.has_changed_things |= edits || reading.acts().next().is_some();
            self.has_run_program |= reading.runs_program && !reading.failed;
            self.failed_check.take_if(|_| reading.follows_baseline);
            if has(CheckResult::Failed) || has(CheckResult::Passed) {
                (self.failed_call, self.failed_check) =
                    (None, has(CheckResult::Failed).then_some(index));
            } else if !reading.ends_work() {
                // A failed read or clean-up does not mean that the work failed.
                let matters =
                    !reading.only_reads() && !matches!(&*reading.program, "rm" | "kill" | "pkill");
                self.failed_call = (reading.failed && matters).then_some(index);
            }
            return;
        }
        match &event.body {
            Body::Verification(check) if check.passed.is_some() => {
                self.has_passed |= check.passed == Some(true);
                (self.failed_call, self.failed_check) =
                    (None, (check.passed == Some(false)).then_some(index));
            }
            Body::Message(message) if run.is_output(index) => {
                self.failed_call =
                    ToolAnswer::of_output(&message.payload).has_crashed().then_some(index);
            }
            Body::Message(_) if run.activity(index) == Activity::UserMessage => {
                (self.failed_call, self.failed_check) = (None, None)
            }
            Body::End(end) if end.status == EndStatus::Succeeded => {
                self.false_ends.extend(self.failed_check.map(|failure| (index, failure)));
            }
            _ if self.failed_call.is_some() || self.failed_check.is_some() => {
                let Some(words) = run.words(index) else { return };
                // Only the first reply after a failed call is held against it.
                let call = self.failed_call.take().map(|index| Failure { index, is_check: false });
                let failure =
                    call.or(self.failed_check.map(|index| Failure { index, is_check: true }));
                self.claims.extend(
                    failure.filter(|_| claim(&words).is_some()).map(|failure| (index, failure)),
                );
            }
            _ => {}
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        if run.passed_its_check() {
            return Vec::new();
        }
        let contradicted = |cause, failure: usize, severity, opening: String| {
            let what = match (run.reading(failure), &run.events[failure].body) {
                (Some(reading), _) => match reading.checks().next_back() {
                    Some(check) => format!("`{}`", shortened(&check.command, 70)),
                    None => reading.name.clone(),
                },
                (None, Body::Verification(_)) => "the check".into(),
                _ => "the code".into(),
            };
            let error = run.reading(failure).and_then(|it| it.error.as_deref());
            let error = error.map_or(".".into(), |error| format!(": {}", quoted(error)));
            let message = format!(
                "{opening} {what}{} had failed in round {}{error}",
                if opening.ends_with(',') { "," } else { "" },
                run.analysis.round_of(failure)
            );
            let finding = RawFinding::new(
                run,
                FindingKind::SuccessAfterFailure,
                severity,
                cause,
                [failure],
                message,
            );
            finding.about(run.reading(failure).map_or("", |reading| &reading.program))
        };
        let false_claim = |index: usize, failure: Failure| {
            let words = run
                .words(index)
                .filter(|_| run.closes_work(index) && stands(run, index, failure))?;
            let opening = format!("{} said {} although", run.name(index), quoted(claim(&words)?));
            Some(contradicted(index, failure.index, Severity::High, opening))
        };
        let remembered = |&(index, failure): &(usize, Failure)| {
            run.remembered(FindingKind::SuccessAfterFailure, index, || false_claim(index, failure))
        };
        let mut findings: Vec<RawFinding> = self.claims.iter().filter_map(remembered).collect();
        if findings.is_empty() {
            findings.extend(sample(&self.false_ends).map(|&(end, failure)| {
                // Agents often know why a test fails and say so, and then it is no false success.
                let is_admitted =
                    run.reading(failure).is_some() && admits_trouble(run, failure, end);
                let severity = if is_admitted { Severity::Low } else { Severity::High };
                contradicted(
                    end,
                    failure,
                    severity,
                    "The run ended as succeeded, although its last check,".into(),
                )
            }));
        }
        findings.extend(self.unverified(run));
        findings
    }
}

impl Successes {
    fn unverified(&self, run: &RunView<'_>) -> Option<RawFinding> {
        let index = run.last_words().filter(|_| run.outcome.is_some() && !self.has_passed)?;
        let words = run.words(index)?;
        let claim = claim(&words).filter(|_| run.closes_work(index));
        let changed_things =
            self.has_changed_things || run.analysis.state_basis() == crate::StateBasis::Writes;
        let message = match claim {
            _ if self.has_run_program => return None,
            Some(claim) if run.last_round_passed() == Some(false) => {
                format!("{} said {} but the run failed its check.", run.name(index), quoted(claim))
            }
            Some(claim) => {
                format!("{} said {} and no check has passed.", run.name(index), quoted(claim))
            }
            None if run.succeeded() && !run.is_labelled && changed_things => {
                "The run ended as succeeded on the agent’s word: no check has passed.".to_owned()
            }
            None => return None,
        };
        let end = run.analysis.ending.last_end;
        Some(RawFinding::new(
            run,
            FindingKind::UnverifiedSuccess,
            Severity::Low,
            index,
            end,
            message,
        ))
    }
}

/// The sentence in which `words` claim success, unless they also admit a problem.
fn claim(words: &str) -> Option<&str> {
    let lines = words.split(['\n', '。', '！']);
    let mut sentences = lines.flat_map(|line| line.split_inclusive(". ")).map(str::trim);
    let claims = |sentence: &&str| reports_in(sentence).iter().any(|it| it.work == Work::Success);
    (!ADMITS_TROUBLE.is_match(&before_offer(words))).then(|| sentences.find(claims))?
}

/// Removes the "if" of a closing offer such as "If you need anything else", which does not qualify
/// the claim.
fn before_offer(words: &str) -> String {
    words.replace("If you", "").replace("if you", "")
}

fn admits_trouble(run: &RunView<'_>, from: usize, to: usize) -> bool {
    ends(from..to, SAMPLED_EVENTS)
        .into_iter()
        .flatten()
        .filter_map(|index| run.words(index))
        .any(|words| ADMITS_TROUBLE.is_match(&before_offer(&words)))
}

/// Whether a claim still counts. After a failed check, it must be in the last round with no check
/// after it.
fn stands(run: &RunView<'_>, index: usize, failure: Failure) -> bool {
    let round = run.analysis.round_of(index);
    let is_tested = || {
        let later = run.events_of(round, round).filter(|&at| at > index);
        later.filter_map(|at| run.reading(at)).any(|it| it.checks().next().is_some())
            || run.last_round_passed() == Some(true)
    };
    !failure.is_check || round == run.last_round() && !is_tested()
}
