//! Shared state that is used when it is out of date, or for more than it is worth.

use foldhash::HashMap;
use loopscope_trace::{Body, StateWrite, WriteKind, json};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint::{self, hash};
use crate::text::wording::{quoted, shortened};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Key {
    version: u64,
    last_write: Option<usize>,
}

/// A read or a write that rests on the version `seen` of a key that had moved on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StaleUse {
    index: usize,
    seen: u64,
    key: Key,
    read_at: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct StaleUses {
    keys: HashMap<u64, Key>,
    /// The version that each agent last read of each key, and where.
    reads: HashMap<u64, (u64, usize)>,
    refused: HashMap<u64, StaleUse>,
    uses: Vec<StaleUse>,
}

impl Rule for StaleUses {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let event = &case.events[index];
        match &event.body {
            Body::StateRead(read) => {
                let key = self.keys.entry(hash(&read.key)).or_default();
                let seen = read.version.unwrap_or(key.version);
                self.reads.insert(hash((&event.agent, &read.key)), (seen, index));
                self.uses.extend((seen < key.version).then_some(StaleUse {
                    index,
                    seen,
                    key: *key,
                    read_at: None,
                }));
                key.version = key.version.max(seen);
            }
            Body::StateWrite(write) if !case.analysis.ignored_keys().contains(&write.key) => {
                let (key, own) = (
                    self.keys.entry(hash(&write.key)).or_default(),
                    hash((&event.agent, &write.key)),
                );
                let (read, read_at) = self.reads.remove(&own).unzip();
                let seen = write.based_on.or(read);
                let stale = seen.filter(|&seen| seen < key.version).map(|seen| StaleUse {
                    index,
                    seen,
                    key: *key,
                    read_at,
                });
                if write.rejected.is_some() {
                    return self
                        .refused
                        .extend(stale.map(|stale| (own, StaleUse { read_at: None, ..stale })));
                }
                self.refused.remove(&own);
                self.uses.extend(stale);
                *key = Key {
                    version: key.version.max(seen.unwrap_or(0)) + 1,
                    last_write: Some(index),
                };
            }
            _ => {}
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        // A refusal is the guard at work. It matters only if the writer never got through.
        let refused = self.refused.values().filter(|_| case.outcome.is_some() && !case.succeeded());
        let lead = |stale: &StaleUse| match write_at(case, stale.index) {
            Some(write) => stale_write(case, write, stale),
            None => stale_read(case, stale),
        };
        let mut leads: Vec<Lead> = self.uses.iter().chain(refused).filter_map(lead).collect();
        leads.sort_by_key(|lead| lead.cause);
        leads
    }
}

fn write_at<'a>(case: &Case<'a>, index: usize) -> Option<&'a StateWrite> {
    if let Body::StateWrite(write) = &case.events[index].body { Some(write) } else { None }
}

fn stale_read(
    case: &Case<'_>,
    &StaleUse { index, seen: version, key, .. }: &StaleUse,
) -> Option<Lead> {
    let written_at = key.last_write?;
    let write = write_at(case, written_at)?;
    let message = format!(
        "{} read version {version} of `{}`, although {} had written version {} in round {}.",
        case.name(index),
        shortened(&write.key, 60),
        case.author(written_at).unwrap_or("another"),
        key.version,
        case.analysis.round_of(written_at),
    );
    let severity = if case.succeeded() { Severity::Medium } else { Severity::High };
    Some(
        Lead::new(case, FindingKind::StaleRead, severity, index, [written_at], message)
            .about(&write.key),
    )
}

fn stale_write(case: &Case<'_>, write: &StateWrite, stale: &StaleUse) -> Option<Lead> {
    let &StaleUse { index, seen, key, read_at } = stale;
    let lost_at = key.last_write?;
    let lost = write_at(case, lost_at)?;
    let is_own = case.author(lost_at).is_some() && case.author(lost_at) == case.author(index);
    if write.rejected.is_none() && is_own || lost.value == write.value {
        return None;
    }
    let (agent, name) = (case.name(index), shortened(&write.key, 60));
    let (severity, message) = match write.rejected {
        Some(_) => (
            Severity::Low,
            format!(
                "{agent}’s write to `{name}` rested on version {seen} of {}. It was rejected and never made again.",
                key.version
            ),
        ),
        None => (
            Severity::High,
            format!(
                "{agent} overwrote `{name}` on the basis of version {seen}, and so lost version {}, which {} wrote in round {}: {}",
                key.version,
                case.author(lost_at).unwrap_or("another"),
                case.analysis.round_of(lost_at),
                quoted(&json::display(&lost.value)),
            ),
        ),
    };
    let proof = read_at.into_iter().chain([lost_at]);
    Some(
        Lead::new(case, FindingKind::StaleWrite, severity, index, proof, message).about(&write.key),
    )
}

/// A fact that rests on inferences alone: by its `sources`, or by restating one with no source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DraftsAsFacts {
    /// Drafts by the id of their write or of a read of them, by their key, and by their wording.
    by_id: HashMap<u64, usize>,
    by_key: HashMap<u64, usize>,
    /// A tool call may have confirmed a draft, so each one clears this.
    by_wording: HashMap<u64, usize>,
    /// Each fact with its draft.
    promoted: Vec<(usize, usize)>,
}

impl Rule for DraftsAsFacts {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let event = &case.events[index];
        let cited = |by_id: &HashMap<u64, usize>| {
            let mut drafts = event.sources.iter().map(|id| by_id.get(&hash(id)).copied());
            drafts.next().flatten().filter(|_| drafts.all(|draft| draft.is_some()))
        };
        let draft = match &event.body {
            Body::ToolCall(_) if case.reading(index).is_some() => return self.by_wording.clear(),
            Body::StateRead(read) => {
                return self.by_id.extend(
                    self.by_key.get(&hash(&read.key)).map(|&draft| (hash(&event.id), draft)),
                );
            }
            Body::StateWrite(write) if write.rejected.is_none() => match &write.kind {
                Some(kind) if is_draft(kind) => {
                    self.by_id.insert(hash(&event.id), index);
                    self.by_key.insert(hash(&write.key), index);
                    return self.by_wording.extend(wording(write).map(|gist| (gist, index)));
                }
                kind => {
                    self.by_key.remove(&hash(&write.key));
                    let restated = || {
                        let is_bare = event.sources.is_empty() && !self.by_wording.is_empty();
                        self.by_wording.get(&is_bare.then(|| wording(write))??).copied()
                    };
                    (*kind == Some(WriteKind::Fact))
                        .then(|| cited(&self.by_id).or_else(restated))
                        .flatten()
                }
            },
            Body::Message(_) if states_facts(case.intent(index)) => cited(&self.by_id),
            _ => None,
        };
        self.promoted.extend(draft.map(|draft| (index, draft)));
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let lead = |&(index, drafted_at): &(usize, usize)| {
            let draft = write_at(case, drafted_at)?;
            let message = format!(
                "{} gave as fact what {} had only inferred in round {}: {}",
                case.name(index),
                case.author(drafted_at).unwrap_or("another"),
                case.analysis.round_of(drafted_at),
                quoted(&json::display(&draft.value)),
            );
            let lead = Lead::new(
                case,
                FindingKind::DraftAsFact,
                Severity::High,
                index,
                [drafted_at],
                message,
            );
            Some(lead.about(&draft.key))
        };
        self.promoted.iter().filter_map(lead).collect()
    }
}

/// A value that is long enough not to recur by chance.
fn wording(write: &StateWrite) -> Option<u64> {
    (json::display(&write.value).len() >= 12).then(|| fingerprint::gist(&write.value))
}

fn is_draft(kind: &WriteKind) -> bool {
    *kind == WriteKind::Inference || matches!(kind, WriteKind::Other(word) if word == "draft")
}

fn states_facts(intent: Option<&str>) -> bool {
    let stating = ["fact", "final", "result", "report", "answer", "inform"];
    intent.is_some_and(|intent| stating.iter().any(|word| intent.contains(word)))
}
