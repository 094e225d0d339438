//! A run's state: how much of it each round changed, and what it held.

pub(crate) mod answers;
mod history;
mod keys;

use foldhash::HashSet;
pub use history::{ChangeKind, KeyChange, KeyWrite};
use keys::{Keys, Version};
use loopscope_trace::{Body, Event, Notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::agents::is_observation;
use crate::text::fingerprint::{self, hash, mix};
use answers::Exchange;

/// Where a run's state comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StateBasis {
    /// Recorded writes, with or without snapshots.
    Writes,
    /// Snapshots alone.
    Snapshots,
    /// Tool results and the user's messages stand in for state.
    Derived,
    /// There is neither state nor a tool call.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Changes {
    pub changed: u32,
    pub novel: u32,
    pub touched: u32,
}

/// A round's changes under every basis, as later events can change which one applies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RoundChanges {
    written: Option<Changes>,
    between_snapshots: Option<Changes>,
    derived: Option<Changes>,
}

impl RoundChanges {
    pub fn under(&self, basis: StateBasis) -> Option<Changes> {
        match basis {
            StateBasis::Writes => self.written,
            StateBasis::Snapshots => self.between_snapshots,
            StateBasis::Derived => self.derived,
            StateBasis::Unknown => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StateTracker {
    pub basis: StateBasis,
    ignored: HashSet<u64>,
    recorded: Keys,
    derived: Keys,
    round_has_snapshot: bool,
    round_has_blank_call: bool,
    unobserved: bool,
    round_is_unobserved: bool,
}

impl StateTracker {
    pub fn new(ignored: &[String]) -> Self {
        Self { ignored: ignored.iter().map(hash).collect(), ..Self::default() }
    }

    pub fn add(&mut self, event: &Event, exchange: Option<Exchange>) {
        match &event.body {
            Body::StateWrite(write) if !self.ignored.contains(&hash(&write.key)) => {
                self.basis = StateBasis::Writes;
                (self.unobserved, self.round_is_unobserved) = (false, false);
                self.recorded.touch(hash(&write.key));
                if write.rejected.is_none() {
                    self.record(hash(&write.key), &write.value);
                }
            }
            Body::Snapshot(snapshot) => {
                let mut present = HashSet::default();
                for (key, value) in &snapshot.state {
                    if !self.ignored.contains(&hash(key)) {
                        present.insert(hash(key));
                        self.record(hash(key), value);
                    }
                }
                if !present.is_empty() && self.basis != StateBasis::Writes {
                    self.basis = StateBasis::Snapshots;
                }
                self.recorded.keep_only(&present);
                self.round_has_snapshot = true;
                (self.unobserved, self.round_is_unobserved) = (false, false);
            }
            Body::Notice(notice) => self.unobserved |= notice.kind == Notice::STATE_UNOBSERVED,
            Body::ModelCall(_) => self.round_is_unobserved |= self.unobserved,
            Body::Message(message) if is_observation(event) => {
                self.derive(mix(1, fingerprint::masked(&message.payload)), 0, true);
            }
            Body::Message(message) if event.is_from_user() => {
                self.derive(mix(2, fingerprint::exact(&message.payload)), 0, false);
            }
            Body::ToolCall(call) if !self.ignored.contains(&hash(&call.tool)) => match exchange {
                Some(exchange) => self.derive(exchange.call, exchange.answer, true),
                None => self.round_has_blank_call = true,
            },
            _ => {}
        }
    }

    /// The changes of the round so far.
    pub fn changes(&self) -> RoundChanges {
        let (written, removed) = self.recorded.changes();
        let every_key = Changes { touched: self.recorded.len() + removed, ..written };
        RoundChanges {
            written: Some(written).filter(|_| !self.round_is_unobserved),
            between_snapshots: Some(every_key).filter(|_| self.round_has_snapshot),
            derived: Some(self.derived.changes().0).filter(|_| !self.round_has_blank_call),
        }
    }

    pub fn begin_round(&mut self) {
        self.recorded.commit();
        self.derived.commit();
        self.round_has_snapshot = false;
        self.round_has_blank_call = false;
        self.round_is_unobserved = self.unobserved;
    }

    fn record(&mut self, key: u64, value: &Value) {
        let exact = fingerprint::exact(value);
        if !self.recorded.holds(key, exact) {
            self.recorded.set(key, Some(Version { exact, gist: fingerprint::gist(value) }));
        }
    }

    fn derive(&mut self, key: u64, value: u64, from_tool: bool) {
        if from_tool && self.basis == StateBasis::Unknown {
            self.basis = StateBasis::Derived;
        }
        if matches!(self.basis, StateBasis::Unknown | StateBasis::Derived) {
            self.derived.touch(key);
            self.derived.set(key, Some(Version { exact: value, gist: value }));
        }
    }
}
