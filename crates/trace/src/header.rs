//! What is known about a run as a whole: the `run` line of the trace format.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;
use strum::Display;
use ts_rs::TS;

use crate::Timestamp;
use crate::effect::ExpectedAction;
use crate::json::Object;

/// A longer text is cut, and told apart from others by a hash.
const LONGEST_TASK_KEY: usize = 60;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct RunHeader {
    pub name: Option<String>,
    pub task: Option<String>,
    pub time: Option<Timestamp>,
    /// The brakes that the run had, by setting.
    pub brakes: Option<Object>,
    pub tags: Vec<String>,
    /// State keys that the state-change rate leaves out.
    pub ignore_keys: Vec<String>,
    pub environment: Option<Value>,
    /// The round rule, where the run fixed one at its start.
    pub rounds: Option<RoundRule>,
    pub escalations: EscalationSource,
    pub parent: Option<ForkOrigin>,
    /// The calls that a right run makes. An empty list says that it changes nothing.
    pub expected_actions: Option<Vec<ExpectedAction>>,
    /// Fields that we do not know, kept to be shown.
    #[serde(flatten)]
    #[ts(skip)]
    pub extra: Object,
}

impl RunHeader {
    /// The fields of `extra` that name its batch and its task. Traces have had their own fields of
    /// these names, so a value that is no name is kept, and is no error.
    pub const BATCH: &str = "batch";
    pub const TASK_ID: &str = "task_id";

    pub fn batch(&self) -> Option<String> {
        crate::json::name(self.extra.get(Self::BATCH)?)
    }

    pub fn set_batch(&mut self, batch: Option<String>) {
        self.extra.extend(batch.map(|batch| (Self::BATCH.into(), batch.into())));
    }

    pub fn set_task_id(&mut self, id: Option<String>) {
        self.extra.extend(id.map(|id| (Self::TASK_ID.into(), id.into())));
    }

    /// What trials of one task share: the benchmark's id, or else the task's text. A tag
    /// `task=ID` among the `user_tags` wins over both.
    pub fn task_key(&self, user_tags: &[String]) -> Option<String> {
        let tagged = |tags: &[String]| {
            let given = tags.iter().find_map(|tag| tag.strip_prefix("task="));
            given.map(str::to_owned)
        };
        let own = tagged(&self.tags);
        let changed = tagged(user_tags).filter(|tag| Some(tag) != own.as_ref());
        let id = self.extra.get(Self::TASK_ID).and_then(crate::json::name);
        changed.or(id).or(own).or_else(|| {
            let text = self.task.as_ref()?.split_whitespace().collect::<Vec<_>>().join(" ");
            let start = crate::first_chars(&text, LONGEST_TASK_KEY);
            match start.len() {
                0 => None,
                length if length == text.len() => Some(text),
                _ => Some(format!("{start}… #{:.8}", crate::ContentHash::of(&text).short())),
            }
        })
    }

    /// The header as the `run` line of a trace without references, which is version 1.
    pub fn to_line(&self) -> Object {
        let mut line = Object::new();
        line.insert("type".into(), "run".into());
        line.insert("version".into(), 1.into());
        if let Ok(Value::Object(fields)) = serde_json::to_value(self) {
            line.extend(fields);
        }
        line
    }
}

/// How events fall into rounds where the source recorded none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RoundRule {
    /// Each model call of a top-level agent starts a round.
    Call,
    /// A round ends when an agent that has had its turn begins another.
    Turn,
}

/// What a run's source can show of escalations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EscalationSource {
    /// The source has arbitration events.
    #[default]
    Recorded,
    /// It would show hand-overs to a person, denied permissions or interruptions.
    Derived,
    /// It can show none of these.
    Unknown,
}

/// Where a fork left its parent.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct ForkOrigin {
    pub run: String,
    /// The last round that was kept whole.
    pub at: u32,
    /// The model call that the fork starts before, if it was not made at a snapshot.
    pub at_event: Option<String>,
    /// How many of the fork's first events are the parent's.
    #[serde(default)]
    pub inherited_events: usize,
}
