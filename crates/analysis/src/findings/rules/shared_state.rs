//! Misuse of shared state: stale reads and writes, and drafts that are cited as facts.

use foldhash::HashMap;
use loopscope_trace::{Body, StateWrite, WriteKind, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint::{self, hash};
use crate::text::wording::{quoted, shortened};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Key {
    version: u64,
    last_write: Option<usize>,
}

/// A read or a write based on version `seen` of a key that already had a newer one.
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

impl PerEventRule for StaleUses {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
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
            Body::StateWrite(write) if !run.analysis.ignored_keys().contains(&write.key) => {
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

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        // A rejected write means that the guard worked. It matters only if the writer never
        // succeeded.
        let refused = self.refused.values().filter(|_| run.outcome.is_some() && !run.succeeded());
        let finding = |stale: &StaleUse| match write_at(run, stale.index) {
            Some(write) => stale_write(run, write, stale),
            None => stale_read(run, stale),
        };
        let key = (FindingKind::StaleRead, run.succeeded());
        let remembered = |it: &StaleUse| run.remembered(key, it.index, || finding(it));
        let mut findings: Vec<RawFinding> =
            self.uses.iter().chain(refused).filter_map(remembered).collect();
        findings.sort_by_key(|finding| finding.cause);
        findings
    }
}

fn write_at<'a>(run: &RunView<'a>, index: usize) -> Option<&'a StateWrite> {
    if let Body::StateWrite(write) = &run.events.at(index).body { Some(write) } else { None }
}

fn stale_read(
    run: &RunView<'_>,
    &StaleUse { index, seen: version, key, .. }: &StaleUse,
) -> Option<RawFinding> {
    let written_at = key.last_write?;
    let write = write_at(run, written_at)?;
    let message = format!(
        "{} read version {version} of `{}`, although {} had written version {} in round {}.",
        run.name(index),
        shortened(&write.key, 60),
        run.author(written_at).unwrap_or("another"),
        key.version,
        run.analysis.round_of(written_at),
    );
    let severity = if run.succeeded() { Severity::Medium } else { Severity::High };
    Some(
        RawFinding::new(run, FindingKind::StaleRead, severity, index, [written_at], message)
            .about(&write.key),
    )
}

fn stale_write(run: &RunView<'_>, write: &StateWrite, stale: &StaleUse) -> Option<RawFinding> {
    let &StaleUse { index, seen, key, read_at } = stale;
    let lost_at = key.last_write?;
    let lost = write_at(run, lost_at)?;
    let is_own = run.author(lost_at).is_some() && run.author(lost_at) == run.author(index);
    if write.rejected.is_none() && is_own || lost.value == write.value {
        return None;
    }
    let (agent, name) = (run.name(index), shortened(&write.key, 60));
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
                run.author(lost_at).unwrap_or("another"),
                run.analysis.round_of(lost_at),
                quoted(&json::display(&lost.value)),
            ),
        ),
    };
    let proof = read_at.into_iter().chain([lost_at]);
    Some(
        RawFinding::new(run, FindingKind::StaleWrite, severity, index, proof, message)
            .about(&write.key),
    )
}

/// Finds facts based only on drafts: either all their `sources` are drafts, or they have none and
/// restate a draft.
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

impl PerEventRule for DraftsAsFacts {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        let cited = |by_id: &HashMap<u64, usize>| {
            let mut drafts = event.sources.iter().map(|id| by_id.get(&hash(id)).copied());
            drafts.next().flatten().filter(|_| drafts.all(|draft| draft.is_some()))
        };
        let draft = match &event.body {
            Body::ToolCall(_) if run.reading(index).is_some() => return self.by_wording.clear(),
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
            Body::Message(_) if states_facts(run.intent(index)) => cited(&self.by_id),
            _ => None,
        };
        self.promoted.extend(draft.map(|draft| (index, draft)));
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let finding = |&(index, drafted_at): &(usize, usize)| {
            let draft = write_at(run, drafted_at)?;
            let message = format!(
                "{} gave as fact what {} had only inferred in round {}: {}",
                run.name(index),
                run.author(drafted_at).unwrap_or("another"),
                run.analysis.round_of(drafted_at),
                quoted(&json::display(&draft.value)),
            );
            let finding = RawFinding::new(
                run,
                FindingKind::DraftAsFact,
                Severity::High,
                index,
                [drafted_at],
                message,
            );
            Some(finding.about(&draft.key))
        };
        let remembered = |it: &(usize, usize)| {
            run.remembered((FindingKind::DraftAsFact, it.1), it.0, || finding(it))
        };
        self.promoted.iter().filter_map(remembered).collect()
    }
}

/// The fingerprint of a value, if it is long enough not to recur by chance.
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
