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

/// Attempts that failed in the same way.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tries {
    failure: u64,
    steps: Vec<usize>,
    /// How many new edits the run had made before the first and before the last.
    edits: (usize, usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PersistentFailures {
    /// By the hash of each call that failed last time.
    open: HashMap<u64, Tries>,
    closed: Vec<Tries>,
    new_edits: usize,
}

fn is_long(tries: &Tries) -> bool {
    tries.steps.len() >= TIMES
}

impl PerEventRule for PersistentFailures {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        if run.activity(index) == Activity::UserMessage {
            self.closed.extend(self.open.drain().map(|(_, tries)| tries).filter(is_long));
        }
        let Some(reading) = run.reading(index) else { return };
        let edits = self.new_edits;
        self.new_edits +=
            usize::from(reading.is_new_change && reading.applied_edits().next().is_some());
        if !reading.runs_program && reading.checks().next().is_none() {
            return;
        }
        let failure = hash((
            reading.error.as_deref().map(mask_volatile),
            reading.checks().collect::<Vec<_>>(),
        ));
        let mut tries = match self.open.remove(&reading.exchange.call) {
            Some(tries) if tries.failure == failure => tries,
            other => {
                self.closed.extend(other.filter(is_long));
                Tries { failure, steps: Vec::new(), edits: (edits, edits) }
            }
        };
        if reading.failed {
            tries.steps.push(index);
            tries.edits.1 = edits;
            self.open.insert(reading.exchange.call, tries);
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let all = self.closed.iter().chain(self.open.values().filter(|tries| is_long(tries)));
        let remembered = |Tries { steps, edits, .. }: &Tries| {
            let key = (FindingKind::Plateau, steps);
            run.remembered(key, *steps.last()?, || finding(run, steps, edits.1 - edits.0))
        };
        let mut findings: Vec<RawFinding> = all.filter_map(remembered).collect();
        findings.sort_by_key(|finding| finding.cause);
        findings
    }
}

fn finding(run: &RunView<'_>, tries: &[usize], edits: usize) -> Option<RawFinding> {
    let (first, last) = (*tries.first()?, *tries.last()?);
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
