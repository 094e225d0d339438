//! References, by which a trace of version 2 holds each message and each list of tools once.
//!
//! Every model call restates its conversation, so whole inputs make a trace quadratic. Instead,
//! messages have numbers and an input is a few ranges of them. No range depends on another call's
//! ranges, so a damaged line costs later inputs only the messages that were written on it.

mod numbering;
mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::read::{Refs, Resolver};
pub use self::write::lines_with_refs;

/// The field of a `run` line that says how many events follow, by which a cut trace is known.
pub const EVENT_COUNT: &str = "$events";
/// The field of a model call that holds its references.
const REFS: &str = "$refs";

/// The numbers from the first up to, and without, the second.
type Span = [u32; 2];

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    input: Vec<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<u32>,
    /// The number by which later calls name this call's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<u32>,
    /// What `input` and `tools` name for the first time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    new: BTreeMap<u32, Value>,
    /// What no later call names, so that a reader can let go of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forget: Vec<Span>,
}

/// Adds the next number of a list that is held as spans.
fn extend(spans: &mut Vec<Span>, number: u32) {
    match spans.last_mut() {
        Some([_, end]) if *end == number => *end += 1,
        _ => spans.push([number, number + 1]),
    }
}
