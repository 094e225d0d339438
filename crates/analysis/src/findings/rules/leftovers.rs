//! What a coding run leaves behind: untested edits, stray files, and missing tools.

use std::collections::BTreeMap;

use loopscope_trace::Body;
use loopscope_trace::effect::{Change, CheckResult, Edit, Effect};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::changes::StrayFiles;
use crate::effects::paths::{covers, is_prose, is_temporary};
use crate::findings::ranking::{RawFinding, Spent};
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{counted, listed};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Leftovers {
    /// The files edited since a check or a program last ran, each with its first such edit.
    untested: BTreeMap<String, usize>,
    /// The last check that ran, if it failed and no program has run since.
    failed_check: Option<usize>,
    has_tested: bool,
    last_check: Option<usize>,
    strays: StrayFiles,
    missing: BTreeMap<String, (Vec<usize>, Spent)>,
}

impl Leftovers {
    fn mark_tested(&mut self, failed_check: Option<usize>) {
        self.untested.clear();
        (self.has_tested, self.failed_check) = (true, failed_check);
    }

    fn edit(&mut self, index: usize, edit: &Edit) {
        let Some(path) = edit.path.as_ref().filter(|path| !is_prose(path) && !is_temporary(path))
        else {
            return;
        };
        match edit.change {
            Change::Delete | Change::Restore => {
                self.untested.retain(|untested, _| !covers(path, untested))
            }
            Change::Output => {}
            _ => _ = self.untested.entry(path.clone()).or_insert(index),
        }
    }

    fn unchecked_edits(&self, run: &RunView<'_>) -> Option<RawFinding> {
        let strays: Vec<&str> = self.strays.found(run.header).map(|it| it.0).collect();
        let untested = || self.untested.iter().filter(|(path, _)| !strays.contains(&path.as_str()));
        let first = untested().map(|it| *it.1).min().filter(|_| !run.passed_its_check())?;
        let files = listed(&untested().map(|it| it.0).collect::<Vec<_>>());
        let round = run.analysis.round_of(first);
        let (severity, before) = match self.failed_check {
            Some(at) => {
                let check = run.reading(at)?.checks().next_back()?;
                let round = run.analysis.round_of(at);
                (
                    Severity::Medium,
                    format!("The last check, `{}` in round {round}, had failed.", check.command),
                )
            }
            None if self.has_tested => {
                (Severity::Low, "No check or program ran after that.".into())
            }
            None => (Severity::Low, "No check or program ran at all.".into()),
        };
        let message = format!(
            "{} finished after editing {files} from round {round} on. {before}",
            run.name(first)
        );
        let proof = untested().map(|it| *it.1).chain(self.failed_check);
        Some(RawFinding::new(run, FindingKind::UncheckedEdits, severity, first, proof, message))
    }

    fn stray_files(&self, run: &RunView<'_>) -> Option<RawFinding> {
        let (paths, steps): (Vec<&str>, Vec<usize>) = self.strays.found(run.header).unzip();
        let first = *steps.iter().min()?;
        let message = format!(
            "{} left {} {}: {}.",
            run.name(first),
            counted(paths.len(), "throwaway file"),
            if self.strays.is_submitted { "in the patch" } else { "behind" },
            listed(&paths)
        );
        let severity = if self.strays.is_submitted { Severity::Medium } else { Severity::Low };
        Some(RawFinding::new(run, FindingKind::StrayFiles, severity, first, steps, message))
    }

    fn missing_tool(&self, run: &RunView<'_>, tool: &str, calls: &[usize]) -> Option<RawFinding> {
        let (first, last) = (*calls.first()?, *calls.last()?);
        let was_check = run.reading(last)?.checks().next().is_some();
        let is_unchecked = was_check && self.last_check.is_none() && run.is_over();
        let times = if calls.len() > 1 { format!(" {} times", calls.len()) } else { String::new() };
        let outcome = if is_unchecked { " No check ran in its place." } else { "" };
        let message =
            format!("{} called `{tool}`{times}, which is not there.{outcome}", run.name(first));
        let severity = if calls.len() >= 3 || is_unchecked && !self.has_tested {
            Severity::Medium
        } else {
            Severity::Low
        };
        let finding = RawFinding::new(
            run,
            FindingKind::MissingTool,
            severity,
            first,
            calls.to_vec(),
            message,
        );
        Some(finding.about(tool))
    }
}

impl PerEventRule for Leftovers {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        self.strays.step(run.events, run.analysis, index);
        if matches!(&run.events[index].body, Body::Verification(it) if it.passed == Some(true)) {
            self.mark_tested(None);
        }
        let Some(reading) = run.reading(index) else { return };
        if let Some(tool) = &reading.missing_tool {
            let (calls, spent) = self.missing.entry(tool.clone()).or_default();
            calls.push(index);
            spent.add(run, index);
        }
        if reading.follows_baseline {
            self.failed_check = None;
        }
        // Restoring edits that were tested before they were undone does not make them untested.
        let is_back = |edit: &Edit| {
            !reading.is_new_change
                || reading.follows_baseline && matches!(edit.change, Change::Copy { .. })
        };
        for effect in &reading.effects {
            match effect {
                Effect::Edit(edit)
                    if edit.took != Some(false) && !(self.has_tested && is_back(edit)) =>
                {
                    self.edit(index, edit)
                }
                Effect::Check(check) if check.result != CheckResult::CouldNotRun => {
                    self.mark_tested((check.result == CheckResult::Failed).then_some(index));
                    self.last_check = Some(index);
                }
                Effect::Unknown if reading.runs_program && reading.missing_tool.is_none() => {
                    self.mark_tested(None)
                }
                _ => {}
            }
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let missing = self.missing.iter().map(|(tool, (calls, spent))| {
            Some(self.missing_tool(run, tool, calls)?.wasting(spent))
        });
        let left = run.has_finished().then(|| [self.unchecked_edits(run), self.stray_files(run)]);
        missing.chain(left.into_iter().flatten()).flatten().collect()
    }
}
