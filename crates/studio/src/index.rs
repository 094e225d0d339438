//! The index: what is computed from runs and kept in the store, so that it is computed once.
//!
//! Every run has its summary there, and its findings, claims and brake points once they have been
//! needed. A long run also has its analysis, in pages, and a checkpoint of the state that made it.
//! None of it holds a price, and all of it is keyed by the version of the rules.

mod background;
mod events;
mod follower;
mod pages;
mod progress;
mod results;

use loopscope_analysis::PriceBook;
use loopscope_store::DerivedData;
use loopscope_trace::ContentHash;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) use self::background::Indexer;
pub(crate) use self::events::StoredEvents;
pub(crate) use self::follower::{EVENTS_KEPT, Follower, Inputs, Parts};
pub(crate) use self::pages::StoredPages;
pub use self::progress::IndexProgress;
pub(crate) use self::progress::ProgressReporter;
pub(crate) use self::results::{Derived, Rows};
use crate::{Error, Result};

/// A hash of the source of all the rules, which the build script computes.
const RULES_VERSION: &str = env!("LOOPSCOPE_RULES_VERSION");

/// The key of results that were computed by this build's rules, given `inputs`.
pub(crate) fn basis_of(inputs: &impl Serialize) -> i64 {
    let hash = ContentHash::of(json!([RULES_VERSION, inputs]).to_string().as_bytes());
    i128::from_le_bytes(hash.0) as i64
}

/// The key of the results that depend on a run's revision, which covers its settings.
pub(crate) fn results_basis(prices: &PriceBook) -> i64 {
    basis_of(&prices.context_windows())
}

fn encode(value: &impl Serialize) -> Result<DerivedData> {
    Ok(DerivedData::new(&rmp_serde::to_vec(value).map_err(Error::failed)?)?)
}

/// What cannot be read is computed again.
pub(crate) fn decode<T: DeserializeOwned>(data: DerivedData) -> Option<T> {
    let value = rmp_serde::from_slice(&data.into_bytes().ok()?);
    value.inspect_err(|error| tracing::warn!("a stored result is unreadable: {error}")).ok()
}
