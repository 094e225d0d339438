//! Recorded keys that keep going back to an earlier value.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{Body, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PerEventRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{RunView, sample};
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;
use crate::text::wording::{quoted, round_span, shortened};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Oscillations(BTreeMap<String, KeyValues>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct KeyValues {
    now: Option<u64>,
    values: HashSet<u64>,
    /// The writes that went back to an earlier value since the key last had a new one.
    returns: Vec<usize>,
    longest: Vec<usize>,
}

impl Oscillations {
    fn set(&mut self, index: usize, key: &str, value: &Value) {
        let history = match self.0.get_mut(key) {
            Some(history) => history,
            None => self.0.entry(key.to_owned()).or_default(),
        };
        let hash = fingerprint::exact(value);
        if history.now.replace(hash) == Some(hash) {
            return;
        }
        if !history.values.insert(hash) {
            history.returns.push(index);
        } else if history.returns.len() > history.longest.len() {
            history.longest = std::mem::take(&mut history.returns);
        } else {
            history.returns.clear();
        }
    }
}

impl PerEventRule for Oscillations {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        match &run.events[index].body {
            Body::StateWrite(write) if write.rejected.is_none() => {
                self.set(index, &write.key, &write.value)
            }
            Body::Snapshot(it) => {
                it.state.iter().for_each(|(key, value)| self.set(index, key, value))
            }
            _ => {}
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let keys = self.0.iter().filter(|(key, _)| !run.analysis.ignored_keys().contains(key));
        let findings = keys.filter_map(|(key, history)| {
            let returns =
                [&history.longest, &history.returns].into_iter().max_by_key(|it| it.len())?;
            let id = (FindingKind::Oscillation, key, returns.len());
            run.remembered(id, *returns.get(1..)?.last()?, || oscillation(run, key, returns))
        });
        findings.collect()
    }
}

fn oscillation(run: &RunView<'_>, key: &str, returns: &[usize]) -> Option<RawFinding> {
    let &[start, next, ..] = returns else { return None };
    let value = |index: usize| match &run.events[index].body {
        Body::StateWrite(write) => Some(json::display(&write.value)),
        Body::Snapshot(snapshot) => snapshot.state.get(key).map(json::display),
        _ => None,
    };
    let rounds: Vec<u32> = sample(returns).map(|&index| run.analysis.round_of(index)).collect();
    let (first, last) = (*rounds.first()?, *rounds.last()?);
    let is_stalled = |round: &&u32| {
        run.round(**round).is_some_and(|it| it.novel_changes == Some(0))
            && !run.has_new_input(**round)
    };
    // A flag such as `busy` alternates in a healthy run too, while other keys make progress.
    let (one, other) = (value(start)?, value(next)?);
    let is_content = one.len().min(other.len()) > 16;
    let severity = run.loop_severity(last);
    let is_loop = 2 * rounds.iter().filter(is_stalled).count() > rounds.len()
        || is_content && returns.len() >= 3 && severity == Severity::High;
    let message = format!(
        "`{}` went back to an earlier value {} times in {}, between {} and {}.",
        shortened(key, 60),
        returns.len(),
        round_span(first, last),
        quoted(&one),
        quoted(&other),
    );
    let finding =
        RawFinding::new(run, FindingKind::Oscillation, severity, start, returns.to_vec(), message);
    // A key that alternates within each round looks like a stall, so it is ranked as that stall's
    // cause.
    let finding = RawFinding { ranks_as: FindingKind::StaleRead, ..finding.about(key) };
    is_loop.then(|| finding.wasting_from(first).braked_by(&["no_novelty=2", "no_novelty=3"]))
}
