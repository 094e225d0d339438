//! A run's name, task and other header fields, from what its spans give and imply.

use loopscope_trace::json::{self, Object};
use loopscope_trace::{Body, EscalationSource, Line, RunHeader, Timestamp};
use serde_json::Value;

use super::Entry;
use super::tree::Tree;
use crate::spans::Trace;
use crate::spans::facts::Kind;

pub(super) fn read(tree: &Tree, traces: &[&Trace], entries: &[Entry]) -> RunHeader {
    let mut line = Object::from_iter([("type".to_owned(), "run".into())]);
    for (key, value) in tree.nodes.iter().flat_map(|node| &node.facts.header) {
        line.entry(key).or_insert_with(|| value.clone());
    }
    let given = Line::parse(line.into()).ok().and_then(|line| line.header).unwrap_or_default();
    let resource = traces.iter().find_map(|trace| trace.resource()).filter(|it| !it.is_empty());
    let service = resource.and_then(|resource| json::name(resource.get("service.name")?));
    let service = service.filter(|name| !name.starts_with("unknown_service"));
    let is_alone = traces.iter().filter(|trace| !trace.spans.is_empty()).count() == 1;
    let root =
        tree.nodes.iter().find(|node| node.facts.parent.is_none() && !node.facts.name.is_empty());
    let root = root.filter(|it| {
        service.is_none() || it.facts.graph.is_some() || is_alone && it.facts.kind != Kind::Model
    });
    let root = root.map(|root| root.facts.name.trim_start_matches("invoke_agent "));
    let root =
        root.map(|name| name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(name));
    let root = root.filter(|name| service.is_none() || !name.starts_with("POST"));
    let root = root.map(|name| name.trim_end_matches(".workflow").to_owned());
    let thread =
        || traces.iter().flat_map(|it| it.checkpoints.values()).find_map(|it| it.thread.clone());
    let declared = traces.iter().find_map(|trace| trace.declared_run()).map(str::to_owned);
    let task = entries.iter().filter(|it| it.event.is_from_user()).min_by_key(|it| it.time);
    let task = task.and_then(|entry| match &entry.event.body {
        Body::Message(message) => Some(json::display(&message.payload).into_owned()),
        _ => None,
    });
    let is_arbitration =
        |it: &Entry| matches!(it.event.body, Body::Arbitration(_)) && !it.event.derived;
    let shows_interrupts = traces.iter().any(|trace| !trace.checkpoints.is_empty());
    RunHeader {
        name: given.name.or(declared).or(root).or(service).or_else(thread),
        task: given.task.or(task),
        time: traces
            .first()
            .map(|it| it.extent().0)
            .filter(|&it| it > 0)
            .map(Timestamp::from_nanos),
        environment: resource.map(|resource| Value::Object(resource.clone())),
        escalations: match (entries.iter().any(is_arbitration), shows_interrupts) {
            (true, _) => EscalationSource::Recorded,
            (false, true) => EscalationSource::Derived,
            (false, false) => EscalationSource::Unknown,
        },
        ..given
    }
}
