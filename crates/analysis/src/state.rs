//! A run's state: how much of it each round changed, and what it held.

mod derived;
mod history;
mod keys;

use derived::DerivedKeys;
use foldhash::HashSet;
pub use history::{ChangeKind, KeyChange, KeyWrite};
use keys::{Keys, Version};
use loopscope_trace::{Body, Event, Notice, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;
use ts_rs::TS;

use crate::agents::is_observation;
use crate::effects::CallReading;
use crate::text::fingerprint::{self, hash};

/// Where a run's state comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StateBasis {
    /// Recorded writes, with or without snapshots.
    Writes,
    /// Snapshots alone.
    Snapshots,
    /// The effects of tool calls, and the user's messages, stand in for state.
    Derived,
    /// There is neither state nor a tool call.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeyCounts {
    pub changed: u32,
    pub novel: u32,
    pub touched: u32,
    /// The changes, each weighted by its share of new content. Only derived state has this.
    pub moved: Option<f64>,
}

impl KeyCounts {
    pub fn rate(&self) -> f64 {
        self.moved.unwrap_or(self.changed.into()) / f64::from(self.touched.max(1))
    }
}

/// A round's changes under each [`StateBasis`], as later events can change which one applies.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RoundChanges {
    written: Option<KeyCounts>,
    between_snapshots: Option<KeyCounts>,
    derived: Option<KeyCounts>,
}

impl RoundChanges {
    pub fn under(&self, basis: StateBasis) -> Option<KeyCounts> {
        match basis {
            StateBasis::Writes => self.written,
            StateBasis::Snapshots => self.between_snapshots,
            StateBasis::Derived => self.derived,
            StateBasis::Unknown => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StateTracker {
    pub basis: StateBasis,
    ignored: HashSet<u64>,
    recorded: Keys,
    derived: DerivedKeys,
    round_has_snapshot: bool,
    round_has_blank_call: bool,
    unobserved: bool,
    round_is_unobserved: bool,
}

impl StateTracker {
    pub fn new(ignored: &[String]) -> Self {
        Self { ignored: ignored.iter().map(hash).collect(), ..Self::default() }
    }

    pub fn add(&mut self, event: &Event, reading: Option<&CallReading>) {
        let derives = matches!(self.basis, StateBasis::Unknown | StateBasis::Derived);
        let call = reading.and_then(|it| it.written.as_ref()).or(event.tool_call());
        if let Some(call) = call {
            if derives && !self.ignored.contains(&hash(&call.tool)) {
                self.add_call(call, reading);
            }
            return;
        }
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
            Body::Message(_) if derives => {
                let write = derived::message_write(event);
                if let Some((key, _)) = write.filter(|it| !self.ignored.contains(&hash(&it.0))) {
                    self.derived.add_message(&key);
                    if is_observation(event) {
                        self.basis = StateBasis::Derived;
                    }
                }
            }
            _ => {}
        }
    }

    /// The changes of the round so far.
    pub fn changes(&self) -> RoundChanges {
        let (written, removed) = self.recorded.changes();
        let every_key = KeyCounts { touched: self.recorded.len() + removed, ..written };
        RoundChanges {
            written: Some(written).filter(|_| !self.round_is_unobserved),
            between_snapshots: Some(every_key).filter(|_| self.round_has_snapshot),
            derived: Some(self.derived.changes()).filter(|_| !self.round_has_blank_call),
        }
    }

    pub fn begin_round(&mut self) {
        self.recorded.commit();
        self.derived.begin_round();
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

    fn add_call(&mut self, call: &ToolCall, reading: Option<&CallReading>) {
        let Some(reading) = reading else { return self.round_has_blank_call = true };
        for write in derived::writes(call, reading) {
            if !self.ignored.contains(&hash(&write.key)) {
                self.basis = StateBasis::Derived;
                self.derived.touch(&write.key, write.gain);
            }
        }
    }
}
