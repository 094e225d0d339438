//! What a coding run leaves behind: edits that nothing has tried, stray files, and missing tools.

use std::collections::BTreeMap;

use loopscope_trace::Body;
use loopscope_trace::effect::{Change, CheckResult, Edit, Effect};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::changes::StrayFiles;
use crate::effects::paths::{covers, is_prose, is_temporary};
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{counted, listed};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Handover {
    /// The files edited since a check or a program last ran, each with its first such edit.
    untried: BTreeMap<String, usize>,
    /// The last check that ran, if it failed and no program has run since.
    failed_check: Option<usize>,
    has_tried: bool,
    last_check: Option<usize>,
    strays: StrayFiles,
    missing: BTreeMap<String, Vec<usize>>,
}

impl Handover {
    fn tried(&mut self, failed_check: Option<usize>) {
        self.untried.clear();
        (self.has_tried, self.failed_check) = (true, failed_check);
    }

    fn edit(&mut self, index: usize, edit: &Edit) {
        let Some(path) = edit.path.as_ref().filter(|path| !is_prose(path) && !is_temporary(path))
        else {
            return;
        };
        match edit.change {
            Change::Delete | Change::Restore => {
                self.untried.retain(|untried, _| !covers(path, untried))
            }
            Change::Output => {}
            _ => _ = self.untried.entry(path.clone()).or_insert(index),
        }
    }

    fn unchecked_edits(&self, case: &Case<'_>) -> Option<Lead> {
        let strays: Vec<&str> = self.strays.found(case.header).map(|it| it.0).collect();
        let untried = || self.untried.iter().filter(|(path, _)| !strays.contains(&path.as_str()));
        let first = untried().map(|it| *it.1).min().filter(|_| !case.passed_its_check())?;
        let files = listed(&untried().map(|it| it.0).collect::<Vec<_>>());
        let round = case.analysis.round_of(first);
        let (severity, before) = match self.failed_check {
            Some(at) => {
                let check = case.reading(at)?.checks().next_back()?;
                let round = case.analysis.round_of(at);
                (
                    Severity::Medium,
                    format!("The last check, `{}` in round {round}, had failed.", check.command),
                )
            }
            None if self.has_tried => (Severity::Low, "No check or program ran after that.".into()),
            None => (Severity::Low, "No check or program ran at all.".into()),
        };
        let message = format!(
            "{} finished after editing {files} from round {round} on. {before}",
            case.name(first)
        );
        let proof = untried().map(|it| *it.1).chain(self.failed_check);
        Some(Lead::new(case, FindingKind::UncheckedEdits, severity, first, proof, message))
    }

    fn stray_files(&self, case: &Case<'_>) -> Option<Lead> {
        let (paths, steps): (Vec<&str>, Vec<usize>) = self.strays.found(case.header).unzip();
        let first = *steps.iter().min()?;
        let message = format!(
            "{} left {} {}: {}.",
            case.name(first),
            counted(paths.len(), "throwaway file"),
            if self.strays.is_submitted { "in the patch" } else { "behind" },
            listed(&paths)
        );
        let severity = if self.strays.is_submitted { Severity::Medium } else { Severity::Low };
        Some(Lead::new(case, FindingKind::StrayFiles, severity, first, steps, message))
    }

    fn missing_tool(&self, case: &Case<'_>, tool: &str, calls: &[usize]) -> Option<Lead> {
        let (first, last) = (*calls.first()?, *calls.last()?);
        let was_check = case.reading(last)?.checks().next().is_some();
        let is_unchecked = was_check && self.last_check.is_none() && case.is_over();
        let times = if calls.len() > 1 { format!(" {} times", calls.len()) } else { String::new() };
        let outcome = if is_unchecked { " No check ran in its place." } else { "" };
        let message =
            format!("{} called `{tool}`{times}, which is not there.{outcome}", case.name(first));
        let severity = if calls.len() >= 3 || is_unchecked && !self.has_tried {
            Severity::Medium
        } else {
            Severity::Low
        };
        let lead =
            Lead::new(case, FindingKind::MissingTool, severity, first, calls.to_vec(), message);
        Some(Lead {
            spent: calls.iter().map(|&it| case.decision_behind(it)).collect(),
            ..lead.about(tool)
        })
    }
}

impl Rule for Handover {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        self.strays.step(case.events, case.analysis, index);
        if matches!(&case.events[index].body, Body::Verification(it) if it.passed == Some(true)) {
            self.tried(None);
        }
        let Some(reading) = case.reading(index) else { return };
        if let Some(tool) = &reading.missing_tool {
            self.missing.entry(tool.clone()).or_default().push(index);
        }
        if reading.follows_baseline {
            self.failed_check = None;
        }
        // Putting back work that was tried before it was undone leaves nothing untried.
        let is_back = |edit: &Edit| {
            !reading.advances
                || reading.follows_baseline && matches!(edit.change, Change::Copy { .. })
        };
        for effect in &reading.effects {
            match effect {
                Effect::Edit(edit)
                    if edit.took != Some(false) && !(self.has_tried && is_back(edit)) =>
                {
                    self.edit(index, edit)
                }
                Effect::Check(check) if check.result != CheckResult::CouldNotRun => {
                    self.tried((check.result == CheckResult::Failed).then_some(index));
                    self.last_check = Some(index);
                }
                Effect::Unknown if reading.runs_program && reading.missing_tool.is_none() => {
                    self.tried(None)
                }
                _ => {}
            }
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let missing = self.missing.iter().map(|(tool, calls)| self.missing_tool(case, tool, calls));
        let left =
            case.has_handed_over().then(|| [self.unchecked_edits(case), self.stray_files(case)]);
        missing.chain(left.into_iter().flatten()).flatten().collect()
    }
}
