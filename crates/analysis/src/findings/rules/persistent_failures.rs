//! A test or a program that keeps failing in the same way, whatever the agent edits.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::Activity;
use crate::findings::FindingKind;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::text::fingerprint::hash;
use crate::text::mask::mask_volatile;
use crate::text::wording::{counted, quoted, round_span};

/// A hard bug takes several real attempts, so this is well above the count for a plain repeat.
const TIMES: usize = 7;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PersistentFailures {
    /// For each call that failed last time: the hash of the failure, and the attempts that failed
    /// that way.
    open: HashMap<u64, (u64, Vec<usize>)>,
    closed: Vec<Vec<usize>>,
}

impl PerEventRule for PersistentFailures {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let is_long = |tries: &Vec<usize>| tries.len() >= TIMES;
        if run.activity(index) == Activity::UserMessage {
            self.closed.extend(self.open.drain().map(|(_, (_, tries))| tries).filter(is_long));
        }
        let tests = |it: &&crate::CallReading| it.runs_program || it.checks().next().is_some();
        let Some(reading) = run.reading(index).filter(tests) else { return };
        let failure = hash((
            reading.error.as_deref().map(mask_volatile),
            reading.checks().collect::<Vec<_>>(),
        ));
        let mut tries = match self.open.remove(&reading.exchange.call) {
            Some((before, tries)) if before == failure => tries,
            other => {
                self.closed.extend(other.map(|(_, tries)| tries).filter(is_long));
                Vec::new()
            }
        };
        if reading.failed {
            tries.push(index);
            self.open.insert(reading.exchange.call, (failure, tries));
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let open = self.open.values().map(|(_, tries)| tries).filter(|tries| tries.len() >= TIMES);
        let mut findings: Vec<RawFinding> =
            self.closed.iter().chain(open).filter_map(|tries| finding(run, tries)).collect();
        findings.sort_by_key(|finding| finding.cause);
        findings
    }
}

fn finding(run: &RunView<'_>, tries: &[usize]) -> Option<RawFinding> {
    let (first, last) = (*tries.first()?, *tries.last()?);
    let between = (first..last).filter_map(|index| run.reading(index));
    let edits =
        between.filter(|it| it.is_new_change && it.applied_edits().next().is_some()).count();
    let reading = run.reading(last).filter(|_| 2 * edits >= tries.len())?;
    let error = reading.error.as_deref()?;
    let rounds = (run.analysis.round_of(first), run.analysis.round_of(last));
    let message = format!(
        "{} failed in the same way {} times in {}, and {} between did not change that: {}",
        reading.name,
        tries.len(),
        round_span(rounds.0, rounds.1),
        counted(edits, "new edit"),
        quoted(error),
    );
    let finding = RawFinding::new(
        run,
        FindingKind::Plateau,
        run.loop_severity(rounds.1),
        first,
        tries.to_vec(),
        message,
    );
    let finding = finding.about(&format!("{} {error}", reading.program));
    Some(finding.wasting_from(rounds.0 + 1).braked_by(&["same_failure=5", "same_failure=7"]))
}
