//! Reads a spec from a header that has none: one that an earlier release stored, or an import's.

use std::collections::BTreeMap;

use loopscope_trace::json::Object;
use loopscope_trace::{Body, BrakeAction, Event, RunHeader};
use serde::Deserialize;

use super::{ByAgent, Check, Edit, RunSpec};

const ON_BRAKE: &str = "on_brake";
const GUARDS: &str = "guards";
/// The fields of the header that the spec has replaced.
pub(super) const FIELDS: [&str; 2] = [ON_BRAKE, GUARDS];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Program {
    verify: Option<String>,
    /// What the forks that led to the run had changed.
    carried: Carried,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Carried {
    model: Option<String>,
    agent_models: BTreeMap<String, String>,
    prompts: ByAgent,
    edits: Vec<Edit>,
    max_output_tokens: Option<u64>,
}

pub(super) fn read(header: &RunHeader, events: &[Event]) -> RunSpec {
    let Program { verify, carried } = field(header, "program").unwrap_or_default();
    RunSpec {
        models: ByAgent::new(carried.model, carried.agent_models),
        prompts: carried.prompts,
        edits: carried.edits,
        max_output_tokens: carried.max_output_tokens,
        on_brake: field(header, ON_BRAKE)
            .or_else(|| first_action(header, events))
            .unwrap_or_default(),
        guards: field::<Object>(header, GUARDS).unwrap_or_default(),
        check: verify.map(Check::new),
        ..RunSpec::default()
    }
}

fn field<'a, T: Deserialize<'a>>(header: &'a RunHeader, name: &str) -> Option<T> {
    T::deserialize(header.extra.get(name)?).ok()
}

/// What the first brake did that tripped in the run itself, and not in the rounds that it kept.
fn first_action(header: &RunHeader, events: &[Event]) -> Option<BrakeAction> {
    let inherited = header.parent.as_ref().map_or(0, |origin| origin.inherited_events);
    let action = events.iter().skip(inherited).find_map(|event| match &event.body {
        Body::Brake(trip) => trip.action.as_ref(),
        _ => None,
    });
    action?.known()
}
