//! A test or a program that keeps failing in the same way, whatever the agent edits.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::agents::Deed;
use crate::findings::FindingKind;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::text::fingerprint::hash;
use crate::text::mask::mask_volatile;
use crate::text::wording::{counted, quoted, round_span};

/// A hard fault takes several honest tries, so this is well above the count for a plain repeat.
const TIMES: usize = 7;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct UnmovedFailures {
    /// For each call that failed last time: how it failed, and its tries that failed so.
    open: HashMap<u64, (u64, Vec<usize>)>,
    closed: Vec<Vec<usize>>,
}

impl Rule for UnmovedFailures {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let is_long = |tries: &Vec<usize>| tries.len() >= TIMES;
        if case.deed(index) == Deed::PersonSpeaks {
            self.closed.extend(self.open.drain().map(|(_, (_, tries))| tries).filter(is_long));
        }
        let tests = |it: &&crate::CallReading| it.runs_program || it.checks().next().is_some();
        let Some(reading) = case.reading(index).filter(tests) else { return };
        let manner = hash((
            reading.error.as_deref().map(mask_volatile),
            reading.checks().collect::<Vec<_>>(),
        ));
        let mut tries = match self.open.remove(&reading.exchange.call) {
            Some((before, tries)) if before == manner => tries,
            other => {
                self.closed.extend(other.map(|(_, tries)| tries).filter(is_long));
                Vec::new()
            }
        };
        if reading.failed {
            tries.push(index);
            self.open.insert(reading.exchange.call, (manner, tries));
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let open = self.open.values().map(|(_, tries)| tries).filter(|tries| tries.len() >= TIMES);
        let mut leads: Vec<Lead> =
            self.closed.iter().chain(open).filter_map(|tries| lead(case, tries)).collect();
        leads.sort_by_key(|lead| lead.cause);
        leads
    }
}

fn lead(case: &Case<'_>, tries: &[usize]) -> Option<Lead> {
    let (first, last) = (*tries.first()?, *tries.last()?);
    let between = (first..last).filter_map(|index| case.reading(index));
    let edits = between.filter(|it| it.advances && it.applied_edits().next().is_some()).count();
    let reading = case.reading(last).filter(|_| 2 * edits >= tries.len())?;
    let error = reading.error.as_deref()?;
    let rounds = (case.analysis.round_of(first), case.analysis.round_of(last));
    let message = format!(
        "{} failed in the same way {} times in {}, and {} between did not change that: {}",
        reading.name,
        tries.len(),
        round_span(rounds.0, rounds.1),
        counted(edits, "new edit"),
        quoted(error),
    );
    let lead = Lead::new(
        case,
        FindingKind::Plateau,
        case.loop_severity(rounds.1),
        first,
        tries.to_vec(),
        message,
    );
    let lead = lead.about(&format!("{} {error}", reading.program));
    Some(lead.wasting_from(rounds.0 + 1).braked_by(&["same_failure=5", "same_failure=7"]))
}
