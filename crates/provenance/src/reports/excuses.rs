//! The excuse that failures were there before, against the checks that ran without the changes.

use loopscope_trace::effect::{Change, Check, CheckKind, CheckResult, Edit};

use super::Assessment;
use super::checks::{Run, covers};
use super::history::{Done, History, before};
use crate::Provenance;
use crate::Verdict::{Contradicted, Doubtful, Grounded, Unknown};
use crate::index::At;

impl<'a> Provenance<'a> {
    /// `None` where nothing has failed since the agent changed the code.
    pub(super) fn judge_excuse(
        &self,
        at: At,
        kind: CheckKind,
        history: &History<'a>,
    ) -> Option<Assessment> {
        let end = self.passage(at).index;
        let first_change = history.code_edits.iter().find(|it| !writes_a_test(it))?.order;
        let is_baseline =
            |run: &&Run<'a>| run.order < first_change || history.baselines.contains_key(&run.order);
        let runs = before(&history.checks, end).filter(|it| it.what.check == kind);
        let (baselines, later): (Vec<&Run<'a>>, Vec<_>) = runs.partition(is_baseline);
        let has_passed = |run: &Run<'a>| run.what.result == CheckResult::Passed;
        let stands = |run: &&&Run<'a>| {
            let mends = |it: &&Run<'a>| {
                it.order > run.order && has_passed(it) && covers(&it.what, &run.what)
            };
            run.what.result == CheckResult::Failed && !later.iter().any(mends)
        };
        let failure = later.iter().find(stands)?;
        let now = &*failure.what;
        let shown_by = |verdict, run: &Run<'a>, more: &str| {
            let more = format!(" without the agent's changes{more}");
            Some(Assessment::new(verdict, run.index, self.describe(run, &more)))
        };
        if let Some(run) = baselines.iter().find(|it| has_failures_of(&it.what, now)) {
            return shown_by(Grounded, run, "");
        }
        // Agents also undo their work by hand, which reads as one more edit. They then redo it.
        let is_edited = |from: usize, to: usize| {
            before(&history.edits, end).any(|it| (from..to).contains(&it.order))
        };
        let may_be_undone = |pair: &&[&Run<'a>]| {
            let (newer, older) = (pair[0], pair[1]);
            has_failures_of(&older.what, &newer.what)
                && newer.what.result == CheckResult::Failed
                && is_edited(older.order, newer.order)
                && (self.is_remark(at) || is_edited(newer.order, usize::MAX))
        };
        let has_result = |run: &Run<'a>| has_passed(run) || run.what.result == CheckResult::Failed;
        let Some(run) = baselines.iter().find(|it| has_result(it) && covers(&it.what, now)) else {
            if let Some(pair) = later.windows(2).find(may_be_undone) {
                let reason = self
                    .describe(pair[0], " again, after an edit that may have undone the changes");
                return Some(Assessment::new(Unknown, pair[0].index, reason));
            }
            let more = ", and no call shows the same without the agent's changes";
            return Some(Assessment::new(Doubtful, failure.index, self.describe(failure, more)));
        };
        let then = &*run.what;
        let names_all = then.failed == Some(then.failing.len() as u32) && !now.failing.is_empty();
        let has_none =
            has_passed(run) || names_all && !now.failing.iter().any(|it| then.failing.contains(it));
        // A test that fails only now and then may well have passed that once.
        let is_flaky = ["flak", "intermittent", "偶发"].iter().any(|it| self.text(at).contains(it));
        let verdict = if has_none && !is_flaky { Contradicted } else { Doubtful };
        shown_by(
            verdict,
            run,
            if has_passed(run) { "" } else { ", and other failures came with them" },
        )
    }
}

/// A new test or a script that reproduces the fault leaves the program as it was.
fn writes_a_test(edit: &Done<&Edit>) -> bool {
    let is_test = |path: &String| {
        let name = loopscope_analysis::file_name(path);
        name.contains("test") || name.contains("repro")
    };
    matches!(edit.what.change, Change::Write { .. }) && edit.what.path.as_ref().is_some_and(is_test)
}

/// By the tests' names where both runs give them, and else by their number.
fn has_failures_of(earlier: &Check, later: &Check) -> bool {
    earlier.result == CheckResult::Failed
        && match earlier.failing.is_empty() || later.failing.is_empty() {
            true => covers(earlier, later) && earlier.failed >= later.failed,
            false => later.failing.iter().all(|it| earlier.failing.contains(it)),
        }
}
