//! The set-up of a run that Loopscope executes. A fork's is its parent's with an overlay.

mod earlier;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use loopscope_trace::json::{self, Object};
use loopscope_trace::{BrakeAction, Event, RoundRule, RunHeader};
use serde::{Deserialize, Serialize};
use serde_json::json;
use ts_rs::TS;

use crate::Brakes;

/// The field of the header that holds what the trace format has no field for.
const HEADER_FIELD: &str = "run_spec";

/// Where it names no model or prompt, the recording or the program decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    /// Each as `PROVIDER/NAME`.
    #[serde(skip_serializing_if = "ByAgent::is_empty")]
    pub models: ByAgent,
    /// System prompts.
    #[serde(skip_serializing_if = "ByAgent::is_empty")]
    pub prompts: ByAgent,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// Stored as the header's `brakes`.
    #[serde(skip)]
    pub brakes: Brakes,
    pub on_brake: BrakeAction,
    /// The value of each guard that is on.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub guards: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Default limits and an experiment's budget. They stop the run whatever `on_brake` says.
    #[serde(skip_serializing_if = "Brakes::is_empty")]
    pub limits: Brakes,
    /// Stored as the header's `rounds`.
    #[serde(skip)]
    pub rounds: Option<RoundRule>,
    /// Whether a forked program runs today's code in place of the code that was recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub runs_todays_code: bool,
}

/// A text for each of some agents, and under [`Self::EVERY_AGENT`] one for all the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ByAgent(pub BTreeMap<String, String>);

/// New text for a message, a tool's result or a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "ForkEdit")]
pub struct Edit {
    pub event: String,
    pub text: String,
}

/// A shell command whose exit status decides the outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub timeout_ms: u64,
    /// Where it runs, for a fork of a trace. Other runs have a folder of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
}

impl RunSpec {
    /// The spec of any run, whether we executed it, an earlier release did, or it was imported.
    pub fn of(header: &RunHeader, events: &[Event]) -> Self {
        Self::stored_in(header)
            .unwrap_or_else(|| earlier::read(header, events).with_fields_of(header))
    }

    /// The spec that [`Self::write_to`] put in `header`.
    pub fn stored_in(header: &RunHeader) -> Option<Self> {
        Some(Self::deserialize(header.extra.get(HEADER_FIELD)?).ok()?.with_fields_of(header))
    }

    pub fn write_to(&self, header: &mut RunHeader) {
        header.brakes = Some(self.brakes.to_object()).filter(|it| !it.is_empty());
        header.rounds = self.rounds;
        header.extra.retain(|field, _| !earlier::FIELDS.contains(&field.as_str()));
        header.extra.insert(HEADER_FIELD.into(), json!(self));
    }

    fn with_fields_of(mut self, header: &RunHeader) -> Self {
        for (key, value) in header.brakes.iter().flatten() {
            // A trace may name brakes of its own, which we cannot enforce.
            let _ = self.brakes.set(key, &json::display(value));
        }
        Self { rounds: header.rounds, ..self }
    }
}

impl ByAgent {
    pub const EVERY_AGENT: &str = "*";

    pub fn new(for_all: Option<String>, mut named: BTreeMap<String, String>) -> Self {
        named.extend(for_all.map(|text| (Self::EVERY_AGENT.into(), text)));
        Self(named)
    }

    pub fn get(&self, agent: &str) -> Option<&String> {
        self.0.get(agent).or(self.0.get(Self::EVERY_AGENT))
    }

    /// The agents that have an entry of their own.
    pub fn agents(&self) -> impl Iterator<Item = &String> {
        self.0.keys().filter(|name| *name != Self::EVERY_AGENT)
    }

    /// Takes `changes` over. A change for every agent replaces all earlier entries.
    pub fn update(&mut self, changes: &Self) {
        if changes.0.contains_key(Self::EVERY_AGENT) {
            self.0.clear();
        }
        self.0.extend(changes.0.clone());
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Check {
    /// Long enough for a large test suite, and short enough that a hung check ends unattended.
    const DEFAULT_TIMEOUT_MS: u64 = 60 * 60 * 1000;

    pub fn new(command: String) -> Self {
        Self { command, timeout_ms: Self::DEFAULT_TIMEOUT_MS, folder: None }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// The timeout as users write it, such as `1h`.
    pub fn shown_timeout(&self) -> String {
        humantime::format_duration(self.timeout()).to_string()
    }
}
