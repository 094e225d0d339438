//! Brakes: limits that stop a loop. Recorded and live runs go through the same check.

mod audit;
mod check;
mod inputs;
mod live;
mod point;
mod record;
mod warning;
mod what_if;

use std::fmt;

pub use audit::Unjudged;
pub use check::Trip;
pub(crate) use inputs::{BrakeInputs, Clock, RepeatCounts, Streaks};
pub use live::LiveBrakes;
use loopscope_trace::EndStatus;
use loopscope_trace::json::{self, Object};
pub(crate) use point::BrakePoint;
pub(crate) use record::BrakeRecord;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use ts_rs::TS;
pub use warning::Warning;
pub use what_if::{BrakeHistory, WhatIf};

/// A set of limits. It is written as an object of settings, such as `{"max_rounds": 20}`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Brakes {
    pub max_rounds: Option<u32>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_tool_calls: Option<u32>,
    pub max_round_tokens: Option<u64>,
    pub deadline: Option<std::time::Duration>,
    pub no_progress: Option<u32>,
    pub no_novelty: Option<u32>,
    pub no_improvement: Option<u32>,
    pub max_overlap: Option<f64>,
    /// Two, where it is not set.
    pub overlap_rounds: Option<u32>,
    pub same_call: Option<u32>,
    pub same_failure: Option<u32>,
    pub max_escalations: Option<u32>,
    pub stop_when_verified: Option<bool>,
}

/// One setting, as forms and help texts describe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
pub struct BrakeSetting {
    pub key: &'static str,
    #[ts(type = r#""count" | "usd" | "duration" | "share" | "flag""#)]
    pub kind: &'static str,
    pub example: &'static str,
    pub description: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrakeError {
    #[error("there is no brake `{key}`; the settings are {}", setting_keys())]
    Unknown { key: String },
    #[error("`{key}` takes {expected}, not `{value}`")]
    BadValue { key: String, value: String, expected: &'static str },
    #[error("a brake is written as SETTING=VALUE, such as max_rounds=20, not `{0}`")]
    NotAPair(String),
}

fn setting_keys() -> String {
    Brakes::SETTINGS.iter().map(|setting| setting.key).collect::<Vec<_>>().join(", ")
}

macro_rules! settings {
    ($($key:ident: $kind:literal, $read:ident, $write:expr, $example:literal, $text:literal;)*) => {
        impl Brakes {
            pub const SETTINGS: &[BrakeSetting] = &[$(BrakeSetting {
                key: stringify!($key),
                kind: $kind,
                example: $example,
                description: $text,
            },)*];

            /// Sets one limit from its text.
            pub fn set(&mut self, key: &str, value: &str) -> Result<(), BrakeError> {
                let bad = |expected| {
                    BrakeError::BadValue { key: key.to_owned(), value: value.to_owned(), expected }
                };
                match key.trim().replace('-', "_").as_str() {
                    $(stringify!($key) => self.$key = Some($read(value.trim()).map_err(bad)?),)*
                    _ => return Err(BrakeError::Unknown { key: key.to_owned() }),
                }
                Ok(())
            }

            /// Takes one limit away, if there is such a setting.
            pub fn unset(&mut self, key: &str) {
                match key.replace('-', "_").as_str() {
                    $(stringify!($key) => self.$key = None,)*
                    _ => {}
                }
            }

            /// These limits, and those of `other` where these set none.
            pub fn or(&self, other: &Self) -> Self {
                Self { $($key: self.$key.or(other.$key),)* }
            }

            /// The settings that are set, as [`Self::from_object`] reads them.
            pub fn to_object(&self) -> Object {
                let settings = [$((stringify!($key), self.$key.map($write)),)*];
                let set = settings.into_iter();
                set.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
            }
        }
    };
}

settings! {
    max_rounds: "count", count, Value::from, "20", "This many rounds are complete";
    max_cost: "usd", dollars, Value::from, "2.50", "The run has spent this many US dollars";
    max_tokens: "count", count, Value::from, "500000", "The run has used this many tokens";
    max_tool_calls: "count", count, Value::from, "100", "The run has made this many tool calls";
    max_round_tokens: "count", count, Value::from, "50000", "One round has used this many tokens";
    deadline: "duration", duration, duration_text, "30m", "This much time has passed";
    no_progress: "count", times, Value::from, "3", "This many rounds in a row changed no state";
    no_novelty: "count", times, Value::from, "3",
        "This many rounds in a row only restored or reworded state";
    no_improvement: "count", times, Value::from, "3",
        "This many scored rounds in a row did not beat the best score";
    max_overlap: "share", share, Value::from, "0.8",
        "Message overlap was at least this for overlap_rounds rounds in a row";
    overlap_rounds: "count", times, Value::from, "2",
        "How many rounds in a row max_overlap needs; 2 unless set";
    same_call: "count", times, Value::from, "3",
        "An agent made the same tool call, with the same result, this many times in a row";
    same_failure: "count", times, Value::from, "3", "The same tool call has failed this many times";
    max_escalations: "count", times, Value::from, "2", "There were this many escalations";
    stop_when_verified: "flag", flag, Value::from, "true", "A verification has passed";
}

type Expected = &'static str;

fn count<N: TryFrom<u64>>(text: &str) -> Result<N, Expected> {
    let count = json::count(&text.replace('_', "").into());
    // A comma is a decimal point in much of the world, so `1,000` is not guessed at.
    let expected =
        if text.contains(',') { "a whole number without commas" } else { "a whole number" };
    count.and_then(|count| count.try_into().ok()).ok_or(expected)
}

fn times(text: &str) -> Result<u32, Expected> {
    count(text).ok().filter(|&times| times > 0).ok_or("a whole number from 1")
}

fn dollars(text: &str) -> Result<f64, Expected> {
    let amount = json::number(&text.trim_start_matches('$').into());
    amount.filter(|&amount| amount >= 0.0).ok_or("an amount in US dollars, such as 2.50")
}

fn share(text: &str) -> Result<f64, Expected> {
    let share = json::number(&text.into());
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("a share from 0 to 1")
}

fn flag(text: &str) -> Result<bool, Expected> {
    json::flag(&text.into()).ok_or("true or false")
}

fn duration(text: &str) -> Result<std::time::Duration, Expected> {
    let seconds = || std::time::Duration::try_from_secs_f64(text.parse().ok()?).ok();
    humantime::parse_duration(text).ok().or_else(seconds).ok_or("a duration, such as 90s or 30m")
}

fn duration_text(duration: std::time::Duration) -> Value {
    humantime::format_duration(duration).to_string().replace(' ', "").into()
}

impl Brakes {
    /// Reads an object of settings. A `null` leaves its setting unset.
    pub fn from_object(settings: &Object) -> Result<Self, BrakeError> {
        let mut brakes = Self::default();
        for (key, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
            brakes.set(key, &json::display(value))?;
        }
        Ok(brakes)
    }

    /// Reads `SETTING=VALUE` pairs.
    pub fn parse(pairs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, BrakeError> {
        let mut brakes = Self::default();
        for pair in pairs {
            let pair = pair.as_ref();
            let (key, value) =
                pair.split_once('=').ok_or_else(|| BrakeError::NotAPair(pair.to_owned()))?;
            brakes.set(key, value)?;
        }
        Ok(brakes)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// As on the command line: `max_rounds=20 no_progress=3`.
impl fmt::Display for Brakes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = self.to_object();
        let pairs = settings.iter().map(|(key, value)| format!("{key}={}", json::display(value)));
        formatter.write_str(&pairs.collect::<Vec<_>>().join(" "))
    }
}

impl Serialize for Brakes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_object().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Brakes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_object(&Object::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

macro_rules! brakes {
    ($($variant:ident = $key:literal, $status:ident;)*) => {
        /// A brake that can trip.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
        #[serde(rename_all = "snake_case")]
        pub enum Brake {
            $($variant,)*
        }

        impl Brake {
            /// The name of its setting.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            /// The end status of a run that it stops.
            pub fn status(self) -> EndStatus {
                match self {
                    $(Self::$variant => EndStatus::$status,)*
                }
            }
        }
    };
}

brakes! {
    StopWhenVerified = "stop_when_verified", Succeeded;
    MaxRounds = "max_rounds", BudgetExceeded;
    MaxCost = "max_cost", BudgetExceeded;
    MaxTokens = "max_tokens", BudgetExceeded;
    MaxToolCalls = "max_tool_calls", BudgetExceeded;
    MaxRoundTokens = "max_round_tokens", BudgetExceeded;
    Deadline = "deadline", BudgetExceeded;
    NoProgress = "no_progress", Blocked;
    NoNovelty = "no_novelty", Blocked;
    NoImprovement = "no_improvement", Blocked;
    MaxOverlap = "max_overlap", Blocked;
    SameCall = "same_call", Blocked;
    SameFailure = "same_failure", Blocked;
    MaxEscalations = "max_escalations", Blocked;
}

impl fmt::Display for Brake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.key())
    }
}
