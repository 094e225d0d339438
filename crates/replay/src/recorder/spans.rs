//! Names for recorded calls, from the spans that the program exported for them.

use std::collections::{HashMap, HashSet};

use axum::body::Bytes;
use loopscope_trace::Event;

use super::exchanges::Exchange;
use crate::Journal;

/// One OTLP request's body.
#[derive(Clone, Debug)]
pub struct Export {
    pub content_type: String,
    pub content_encoding: String,
    pub body: Bytes,
}

/// Gives the run's own calls, and their tools, the agents that `spans` name. Nothing else is
/// taken from the spans, so no call is counted twice.
pub(super) fn adopt_names(journal: &mut Journal, spans: &[Event], self_named: &HashSet<String>) {
    let meaning = |event: &Event| Some(event.model_call()?.output.as_ref()?.meaning());
    let mut spans: Vec<&Event> = spans.iter().filter(|span| span.model_call().is_some()).collect();
    let mut names: HashMap<String, String> = HashMap::new();
    for (position, event) in journal.events().to_vec().iter().enumerate() {
        if event.model_call().is_some() {
            let id = Exchange::response_id(event);
            let by_id = spans
                .iter()
                .position(|span| id.is_some() && span.marks.response_id.as_deref() == id);
            let by_reply = || {
                spans
                    .iter()
                    .position(|span| meaning(span).is_some() && meaning(span) == meaning(event))
            };
            let name = by_id.or_else(by_reply).and_then(|found| spans.remove(found).agent.clone());
            let is_open = event.agent.as_ref().is_none_or(|agent| !self_named.contains(agent));
            names.extend(
                name.filter(|name| is_open && !is_placeholder(name))
                    .map(|name| (event.id.clone(), name)),
            );
        }
        let owner =
            if event.tool_call().is_some() { event.sources.first() } else { Some(&event.id) };
        let name =
            owner.and_then(|id| names.get(id)).filter(|name| event.agent.as_ref() != Some(name));
        if let Some(name) = name.filter(|_| position >= journal.inherited()) {
            journal.amend(position, |event| event.agent = Some(name.clone()));
        }
    }
}

fn is_placeholder(name: &str) -> bool {
    name.trim_end_matches(|character: char| character.is_ascii_digit() || character == ' ')
        == "agent"
}
