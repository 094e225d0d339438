//! The shared state: a version for each key, and the version that each agent has seen.

use std::collections::BTreeMap;

use loopscope_trace::json::Object;
use loopscope_trace::{Event, StateWrite, USER, WriteKind};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct SharedState {
    entries: BTreeMap<String, SharedEntry>,
    seen: BTreeMap<(String, String), u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct SharedEntry {
    pub value: Value,
    pub version: u64,
    /// `None` for what the loop file, a person or the runner set.
    pub writer: Option<String>,
    /// The id of the write.
    pub event: String,
    /// Whether the gate let it through as a fact or a decision.
    pub is_checked: bool,
    pub kind: Option<WriteKind>,
    pub source: Option<String>,
    pub evidence: Option<String>,
}

impl SharedState {
    pub fn get(&self, key: &str) -> Option<&SharedEntry> {
        self.entries.get(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &SharedEntry)> {
        self.entries.iter().map(|(key, entry)| (key.as_str(), entry))
    }

    /// A key that was never written is at version 0.
    pub fn version(&self, key: &str) -> u64 {
        self.get(key).map_or(0, |entry| entry.version)
    }

    /// The version that `agent` last read or wrote. Everyone knows of what no agent wrote.
    pub fn seen_by(&self, agent: &str, key: &str) -> u64 {
        self.seen.get(&(agent.into(), key.into())).copied().unwrap_or_else(|| {
            self.seen.get(&(String::new(), key.into())).copied().unwrap_or_default()
        })
    }

    pub fn values(&self) -> Object {
        self.entries.iter().map(|(key, entry)| (key.clone(), entry.value.clone())).collect()
    }

    pub(super) fn note_read(&mut self, agent: &str, key: &str) {
        self.seen.insert((agent.into(), key.into()), self.version(key));
    }

    pub(super) fn put(&mut self, event: &Event, write: &StateWrite) {
        let writer = event.agent.clone().filter(|agent| agent != USER);
        let entry = SharedEntry {
            value: write.value.clone(),
            version: self.version(&write.key) + 1,
            writer: writer.clone(),
            event: event.id.clone(),
            is_checked: event.marks.checked,
            kind: write.kind.clone(),
            source: event.marks.source.clone(),
            evidence: event.marks.evidence.clone(),
        };
        self.entries.insert(write.key.clone(), entry);
        self.note_read(&writer.unwrap_or_default(), &write.key);
    }
}
