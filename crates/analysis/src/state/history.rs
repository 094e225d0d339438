//! The state at any round, the difference between two rounds, and the history of a key.

use std::borrow::Cow;

use foldhash::HashMap;
use loopscope_trace::json::Object;
use loopscope_trace::{Body, Event};
use serde::Serialize;
use serde_json::Value;
use strum::Display;
use ts_rs::TS;

use super::derived;
use crate::text::fingerprint;
use crate::{Analysis, Events, StateBasis};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct KeyChange {
    pub key: String,
    pub kind: ChangeKind,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Whether the state-change rate leaves this key out.
    pub ignored: bool,
}

/// One write to a key, or a snapshot that shows it changed.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct KeyWrite {
    /// The event's position in the run.
    pub index: usize,
    pub event: String,
    pub round: u32,
    pub agent: Option<String>,
    /// Absent where a snapshot no longer has the key.
    pub value: Option<Value>,
    /// How many writes the key had accepted, this one included.
    pub version: u64,
    pub based_on: Option<u64>,
    pub kind: Option<String>,
    /// Why the write was refused.
    pub rejected: Option<String>,
    /// Whether the key held something else before.
    pub changed: bool,
}

/// A key's value and, in derived state, the tool whose call wrote it.
struct Held<'a> {
    value: Cow<'a, Value>,
    tool: Option<&'a str>,
}

impl<'a> From<&'a Value> for Held<'a> {
    fn from(value: &'a Value) -> Self {
        Self { value: Cow::Borrowed(value), tool: None }
    }
}

impl Analysis {
    /// The whole state at the end of `round`, ignored keys included.
    pub fn state_at<'a>(&'a self, events: impl Into<Events<'a>>, round: u32) -> Object {
        let values = self.values_at(events.into(), round);
        values.into_iter().map(|(key, held)| (key.into_owned(), held.value.into_owned())).collect()
    }

    /// What changed between the ends of two rounds. Before round 0 there is nothing: pass `None`.
    pub fn state_diff<'a>(
        &'a self,
        events: impl Into<Events<'a>>,
        from: impl Into<Option<u32>>,
        to: u32,
    ) -> Vec<KeyChange> {
        let events = events.into();
        let before = from.into().map(|from| self.values_at(events, from)).unwrap_or_default();
        let after = self.values_at(events, to);
        let mut both: HashMap<&str, (Option<&Held<'_>>, Option<&Held<'_>>)> = HashMap::default();
        both.extend(before.iter().map(|(key, held)| (&**key, (Some(held), None))));
        for (key, held) in &after {
            both.entry(key).or_default().1 = Some(held);
        }
        let mut changes: Vec<KeyChange> = both
            .into_iter()
            .filter(|(_, (before, after))| match before.zip(*after) {
                Some((before, after)) => self.differ(Some(&before.value), Some(&after.value)),
                None => true,
            })
            .map(|(key, (before, after))| KeyChange {
                kind: match (before, after) {
                    (None, _) => ChangeKind::Added,
                    (_, None) => ChangeKind::Removed,
                    _ => ChangeKind::Changed,
                },
                before: before.map(|held| held.value.as_ref().clone()),
                after: after.map(|held| held.value.as_ref().clone()),
                ignored: self.ignores(key)
                    || after.and_then(|it| it.tool).is_some_and(|it| self.ignores(it)),
                key: key.to_owned(),
            })
            .collect();
        changes.sort_unstable_by(|first, second| first.key.cmp(&second.key));
        changes
    }

    /// Every write to `key`, rejected ones included, oldest first.
    pub fn key_history(&self, events: &[Event], key: &str) -> Vec<KeyWrite> {
        if self.derives_state() {
            return self.derived_history(events, key);
        }
        let mut history = Vec::new();
        let (mut held, mut version) = (None, 0);
        for (index, event) in self.in_order(events.into()) {
            let (value, write) = match &event.body {
                Body::Snapshot(snapshot) => (snapshot.state.get(key), None),
                Body::StateWrite(write) if write.key == key => (Some(&write.value), Some(write)),
                _ => continue,
            };
            let rejected = write.and_then(|write| write.rejected.clone());
            let changed = rejected.is_none() && self.differ(held, value);
            if matches!(event.body, Body::Snapshot(_)) {
                if !changed {
                    continue;
                }
            } else if rejected.is_none() {
                version += 1;
            }
            held = if rejected.is_none() { value } else { held };
            history.push(KeyWrite {
                index,
                event: event.id.clone(),
                round: self.round_of(index),
                agent: event.agent.clone(),
                value: value.cloned(),
                version,
                based_on: write.and_then(|write| write.based_on),
                kind: write.and_then(|write| Some(write.kind.as_ref()?.to_string())),
                rejected,
                changed,
            });
        }
        history
    }

    fn derived_history(&self, events: &[Event], key: &str) -> Vec<KeyWrite> {
        let mut history: Vec<KeyWrite> = Vec::new();
        for (index, event) in self.in_order(events.into()) {
            let (value, rejected, changed) = match self.call(events, index) {
                Some((call, reading)) => {
                    let write = derived::writes(call, reading).filter(|it| it.key == key).last();
                    let Some(write) = write else { continue };
                    let why = || reading.error.clone().unwrap_or_default();
                    (write.value(call), write.is_rejected().then(why), write.gain.share > 0.0)
                }
                None => match derived::message_write(event).filter(|it| it.0 == key) {
                    Some((_, value)) => (value.clone(), None, history.is_empty()),
                    None => continue,
                },
            };
            history.push(KeyWrite {
                index,
                event: event.id.clone(),
                round: self.round_of(index),
                agent: event.agent.clone(),
                value: Some(value),
                version: history.last().map_or(0, |it| it.version) + u64::from(rejected.is_none()),
                based_on: None,
                kind: None,
                rejected,
                changed,
            });
        }
        history
    }

    /// Keys and values, sorted by key.
    fn values_at<'a>(&'a self, events: Events<'a>, round: u32) -> Vec<(Cow<'a, str>, Held<'a>)> {
        let so_far = self.ordered(self.measures.places_of(0, round));
        let so_far = so_far.filter_map(|index| Some((index, events.get(index)?)));
        let mut state: HashMap<Cow<'a, str>, Held<'a>> = HashMap::default();
        // From the end, so that nothing before the latest snapshot is read.
        for (index, event) in so_far.rev() {
            match (&event.body, self.call(events, index)) {
                (_, Some((call, reading))) if self.derives_state() => {
                    let writes: Vec<_> = derived::writes(call, reading).collect();
                    for write in writes.into_iter().rev().filter(|it| !it.is_rejected()) {
                        let tool = Some(call.tool.as_str());
                        let held = || Held { value: Cow::Owned(write.value(call)), tool };
                        state.entry(write.key.clone().into()).or_insert_with(held);
                    }
                }
                _ if self.derives_state() => {
                    if let Some((key, value)) = derived::message_write(event) {
                        state.entry(key.into()).or_insert(value.into());
                    }
                }
                (Body::Snapshot(snapshot), _) => {
                    for (key, value) in &snapshot.state {
                        state.entry(key.into()).or_insert(value.into());
                    }
                    break;
                }
                (Body::StateWrite(write), _) if write.rejected.is_none() => {
                    state.entry((&write.key).into()).or_insert((&write.value).into());
                }
                _ => {}
            }
        }
        let mut values: Vec<_> = state.into_iter().collect();
        values.sort_unstable_by(|first, second| first.0.cmp(&second.0));
        values
    }

    fn derives_state(&self) -> bool {
        self.state_basis() == StateBasis::Derived
    }

    fn differ(&self, first: Option<&Value>, second: Option<&Value>) -> bool {
        let hash = if self.derives_state() { fingerprint::masked } else { fingerprint::exact };
        first != second && first.map(hash) != second.map(hash)
    }

    fn ignores(&self, key: &str) -> bool {
        self.ignored_keys().iter().any(|ignored| ignored == key)
    }
}
