//! The links of a claim's chain.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use crate::Place;
use crate::index::At;
use crate::words::Key;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "ChainLink")]
pub struct Link {
    #[serde(flatten)]
    pub place: Place,
    pub role: LinkRole,
    pub basis: LinkBasis,
    /// The position of the link that it most directly came from.
    pub from: Option<usize>,
    pub is_final_answer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LinkRole {
    /// An event that the origin says it rests on.
    Premise,
    /// The first time that an agent was shown the claim. This is not a use.
    Exposure,
    Origin,
    /// An agent wrote it again, or acted on it.
    Use,
    /// It came back in a tool's result, the user's words or the state. This grounds nothing.
    Echo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LinkBasis {
    /// The words match.
    Matched,
    /// The trace says so, in `sources` or as a read of the key.
    Declared,
    DeclaredAndMatched,
    /// The reviewer confirmed a rewording.
    Confirmed,
    /// In a model's opinion it is a rewording.
    Judged,
}

/// What a compaction did to the claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
#[ts(rename = "ClaimSurvival")]
pub struct Survival {
    pub event: String,
    pub index: usize,
    pub round: u32,
    /// Unknown where neither the summary nor the next input is recorded.
    pub survived: Option<bool>,
}

/// The sentences that carry a claim, each with its own keys if it is reworded, and how it is known.
pub(crate) type Carriers = BTreeMap<At, (Option<Vec<Key>>, LinkBasis)>;
