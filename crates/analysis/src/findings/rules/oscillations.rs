//! Recorded keys that keep going back to an earlier value.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{Body, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Rule;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;
use crate::text::wording::{quoted, round_span, shortened};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Oscillations(BTreeMap<String, Swings>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Swings {
    now: Option<u64>,
    values: HashSet<u64>,
    /// The writes that went back to an earlier value since the key last had a new one.
    returns: Vec<usize>,
    longest: Vec<usize>,
}

impl Oscillations {
    fn set(&mut self, index: usize, key: &str, value: &Value) {
        let swings = match self.0.get_mut(key) {
            Some(swings) => swings,
            None => self.0.entry(key.to_owned()).or_default(),
        };
        let hash = fingerprint::exact(value);
        if swings.now.replace(hash) == Some(hash) {
            return;
        }
        if !swings.values.insert(hash) {
            swings.returns.push(index);
        } else if swings.returns.len() > swings.longest.len() {
            swings.longest = std::mem::take(&mut swings.returns);
        } else {
            swings.returns.clear();
        }
    }
}

impl Rule for Oscillations {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        match &case.events[index].body {
            Body::StateWrite(write) if write.rejected.is_none() => {
                self.set(index, &write.key, &write.value)
            }
            Body::Snapshot(it) => {
                it.state.iter().for_each(|(key, value)| self.set(index, key, value))
            }
            _ => {}
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let keys = self.0.iter().filter(|(key, _)| !case.analysis.ignored_keys().contains(key));
        let leads = keys.filter_map(|(key, swings)| {
            oscillation(
                case,
                key,
                [&swings.longest, &swings.returns].into_iter().max_by_key(|it| it.len())?,
            )
        });
        leads.collect()
    }
}

fn oscillation(case: &Case<'_>, key: &str, returns: &[usize]) -> Option<Lead> {
    let &[start, next, ..] = returns else { return None };
    let value = |index: usize| match &case.events[index].body {
        Body::StateWrite(write) => Some(json::display(&write.value)),
        Body::Snapshot(snapshot) => snapshot.state.get(key).map(json::display),
        _ => None,
    };
    let rounds: Vec<u32> = returns.iter().map(|&index| case.analysis.round_of(index)).collect();
    let (first, last) = (*rounds.first()?, *rounds.last()?);
    let stands_still = |round: &&u32| {
        case.round(**round).is_some_and(|it| it.novel_changes == Some(0)) && !case.learns(**round)
    };
    // A flag such as `busy` swings in a healthy run too, while other keys move on.
    let (one, other) = (value(start)?, value(next)?);
    let is_content = one.len().min(other.len()) > 16;
    let severity = case.loop_severity(last);
    let is_loop = 2 * rounds.iter().filter(stands_still).count() > rounds.len()
        || is_content && returns.len() >= 3 && severity == Severity::High;
    let message = format!(
        "`{}` went back to an earlier value {} times in {}, between {} and {}.",
        shortened(key, 60),
        returns.len(),
        round_span(first, last),
        quoted(&one),
        quoted(&other),
    );
    let lead =
        Lead::new(case, FindingKind::Oscillation, severity, start, returns.to_vec(), message);
    // A key that swings within each round looks like a stall from outside, and explains it.
    let lead = Lead { ranks_as: FindingKind::StaleRead, ..lead.about(key) };
    is_loop.then(|| lead.wasting_from(first).braked_by(&["no_novelty=2", "no_novelty=3"]))
}
