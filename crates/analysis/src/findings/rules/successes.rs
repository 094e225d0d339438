//! Success that is claimed after a failure, or without a check. A report of some particular work,
//! such as "the tests pass", is traced as a claim instead.

use loopscope_trace::effect::CheckResult;
use loopscope_trace::{Body, EndStatus};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::agents::Deed;
use crate::effects::Answer;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::reports::{Work, reports_in};
use crate::text::patterns::patterns;
use crate::text::wording::{quoted, shortened};

patterns! {
    ADMITS_TROUBLE = r"(?i)\b(fail[a-z]*|errors?|unable|cannot|not|unfortunately|however|sorry|apologi[a-z]+
        |if|once|until|seems|issue\ with|problem\ with|unrelated|pre-?existing)\b|n['’]t\b|失败|错误|无法|未能|没有|抱歉";
}

/// A failure that nothing has made good since.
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
    /// An end as succeeded, with the check that had failed before it.
    false_ends: Vec<(usize, usize)>,
    has_passed: bool,
    has_changed_things: bool,
    /// Whether a program ran after the last edit, which may have checked it in its own way.
    has_run_program: bool,
}

impl Rule for Successes {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let event = &case.events[index];
        if let Some(reading) = case.reading(index) {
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
                // A look or a clean-up that fails does not undo the work.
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
            Body::Message(message) if case.is_output(index) => {
                self.failed_call =
                    Answer::of_output(&message.payload).has_crashed().then_some(index);
            }
            Body::Message(_) if case.deed(index) == Deed::PersonSpeaks => {
                (self.failed_call, self.failed_check) = (None, None)
            }
            Body::End(end) if end.status == EndStatus::Succeeded => {
                self.false_ends.extend(self.failed_check.map(|failure| (index, failure)));
            }
            _ if self.failed_call.is_some() || self.failed_check.is_some() => {
                let Some(words) = case.words(index) else { return };
                // Only the first words after a failed call answer for it.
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

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        if case.passed_its_check() {
            return Vec::new();
        }
        let belied = |cause, failure: usize, severity, opening: String| {
            let what = match (case.reading(failure), &case.events[failure].body) {
                (Some(reading), _) => match reading.checks().next_back() {
                    Some(check) => format!("`{}`", shortened(&check.command, 70)),
                    None => reading.name.clone(),
                },
                (None, Body::Verification(_)) => "the check".into(),
                _ => "the code".into(),
            };
            let error = case.reading(failure).and_then(|it| it.error.as_deref());
            let error = error.map_or(".".into(), |error| format!(": {}", quoted(error)));
            let message = format!(
                "{opening} {what}{} had failed in round {}{error}",
                if opening.ends_with(',') { "," } else { "" },
                case.analysis.round_of(failure)
            );
            let lead = Lead::new(
                case,
                FindingKind::SuccessAfterFailure,
                severity,
                cause,
                [failure],
                message,
            );
            lead.about(case.reading(failure).map_or("", |reading| &reading.program))
        };
        let standing = self
            .claims
            .iter()
            .filter(|(index, failure)| case.closes_work(*index) && stands(case, *index, *failure));
        let mut leads: Vec<Lead> = standing
            .filter_map(|&(index, failure)| {
                let opening = format!(
                    "{} said {} although",
                    case.name(index),
                    quoted(claim(&case.words(index)?)?)
                );
                Some(belied(index, failure.index, Severity::High, opening))
            })
            .collect();
        if leads.is_empty() {
            leads.extend(self.false_ends.iter().map(|&(end, failure)| {
                // Agents often know why a test fails and say so, and then it is no false success.
                let is_admitted =
                    case.reading(failure).is_some() && admits_trouble(case, failure, end);
                let severity = if is_admitted { Severity::Low } else { Severity::High };
                belied(
                    end,
                    failure,
                    severity,
                    "The run ended as succeeded, although its last check,".into(),
                )
            }));
        }
        leads.extend(self.unverified(case));
        leads
    }
}

impl Successes {
    fn unverified(&self, case: &Case<'_>) -> Option<Lead> {
        let index = case.last_words().filter(|_| case.outcome.is_some() && !self.has_passed)?;
        let words = case.words(index)?;
        let claim = claim(&words).filter(|_| case.closes_work(index));
        let changed_things =
            self.has_changed_things || case.analysis.state_basis() == crate::StateBasis::Writes;
        let message = match claim {
            _ if self.has_run_program => return None,
            Some(claim) if case.rounds().last().is_some_and(|it| it.passed == Some(false)) => {
                format!("{} said {} but the run failed its check.", case.name(index), quoted(claim))
            }
            Some(claim) => {
                format!("{} said {} and no check has passed.", case.name(index), quoted(claim))
            }
            None if case.succeeded() && !case.is_labelled && changed_things => {
                "The run ended as succeeded on the agent’s word: no check has passed.".to_owned()
            }
            None => return None,
        };
        let end = case.events.iter().rposition(|event| matches!(event.body, Body::End(_)));
        Some(Lead::new(case, FindingKind::UnverifiedSuccess, Severity::Low, index, end, message))
    }
}

/// The sentence in which `words` claim success, unless they also own up to trouble.
fn claim(words: &str) -> Option<&str> {
    let lines = words.split(['\n', '。', '！']);
    let mut sentences = lines.flat_map(|line| line.split_inclusive(". ")).map(str::trim);
    let claims = |sentence: &&str| reports_in(sentence).iter().any(|it| it.work == Work::Success);
    (!ADMITS_TROUBLE.is_match(&before_offer(words))).then(|| sentences.find(claims))?
}

/// A closing offer, such as "If you need anything else", is no condition on the claim.
fn before_offer(words: &str) -> String {
    words.replace("If you", "").replace("if you", "")
}

fn admits_trouble(case: &Case<'_>, from: usize, to: usize) -> bool {
    (from..to)
        .filter_map(|index| case.words(index))
        .any(|words| ADMITS_TROUBLE.is_match(&before_offer(&words)))
}

/// Whether a claim is left standing. After a failed check, that is one that no later check tests.
fn stands(case: &Case<'_>, index: usize, failure: Failure) -> bool {
    let round = case.analysis.round_of(index);
    let is_tested = || {
        let later = case.events_of(round, round).filter(|&at| at > index);
        later.filter_map(|at| case.reading(at)).any(|it| it.checks().next().is_some())
            || case.rounds().last().is_some_and(|last| last.passed == Some(true))
    };
    !failure.is_check || round == case.last_round() && !is_tested()
}
