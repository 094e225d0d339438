//! Requests that the recorder passes on unrecorded, and that every fork therefore pays for again.

use std::collections::BTreeMap;

use loopscope_trace::{Body, Event, Notice};

use crate::Journal;

const KIND: &str = "unrecorded";
/// How the paths end of the requests that providers do not charge for.
const FREE: [&str; 4] = ["count_tokens", "countTokens", "input_tokens", "moderations"];

/// How many went to each endpoint, such as `openai/embeddings`.
#[derive(Default)]
pub(crate) struct PassedOn(BTreeMap<String, u64>);

impl PassedOn {
    /// The endpoint of a POST to `path`, unless it is free. The rest of a path may hold ids.
    pub(super) fn endpoint(provider: &str, path: &str) -> Option<String> {
        // Gemini's paths end with a method, and Azure's have the endpoint after a deployment.
        let own = path.split_once("/deployments/").and_then(|it| it.1.split_once('/'));
        let own = path.rsplit_once(':').or(own).map_or(path, |it| it.1);
        let is_prefix = |it: &&str| *it == "openai" || it.starts_with("v1");
        let first = own.split('/').find(|it| !is_prefix(it)).unwrap_or_default();
        let is_free = first == "conversations"
            || FREE.iter().any(|end| path.trim_end_matches('/').ends_with(end));
        (!is_free).then(|| format!("{provider}/{first}"))
    }

    /// What a run with these events of its own passed on. One that was killed has no counts.
    pub fn by(events: &[Event]) -> Option<Self> {
        let is_ours = |event: &&Event| matches!(&event.body, Body::Notice(it) if it.kind == KIND);
        let counts = events.iter().rfind(is_ours)?.marks.requests.clone();
        Some(Self(counts.unwrap_or_default()))
    }

    pub(super) fn add(&mut self, endpoint: String, journal: &mut Journal) {
        let text = format!(
            "A request to {endpoint} was passed on. It is not recorded, priced, replayed or braked."
        );
        journal.notice(KIND, text);
        *self.0.entry(endpoint).or_default() += 1;
    }

    pub(super) fn record(&self, journal: &mut Journal) {
        if let Some(counts) = self.counts() {
            let text = format!("Requests passed on, and not in this run's cost: {counts}.");
            let mut event = journal.event(Notice::new(KIND, text));
            event.marks.requests = Some(self.0.clone());
            journal.push(event);
        }
    }

    /// Such as `3 to openai/embeddings`.
    pub fn counts(&self) -> Option<String> {
        let parts: Vec<_> =
            self.0.iter().map(|(name, count)| format!("{count} to {name}")).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
