//! Summarises a very large run without loading it into memory.

use std::collections::BTreeSet;

use loopscope_analysis::Outline;
use loopscope_store::EventCursor;

use super::summary::name_of;
use super::user_data::settings_of;
use super::{Annotations, Execution, Summary, find};
use crate::Result;
use crate::runs::RunReader;

impl RunReader {
    /// Whether a run is summarised by its outline. A fork's totals are split at its prefix, which
    /// an outline cannot do.
    pub(super) async fn needs_outline(&self, id: &str) -> Result<bool> {
        let mut store = self.store.read().await?;
        let info = find(&mut store, id).await?;
        Ok(info.header.parent.is_none() && store.is_large(&info).await?)
    }

    /// A run's revision and summary. It has no sparkline and no findings, since those look back
    /// over the whole run.
    pub(super) async fn outline(&self, id: &str) -> Result<(i64, Summary)> {
        let mut store = self.store.read().await?;
        let info = find(&mut store, id).await?;
        let settings = settings_of(&mut store, &info, &self.overrides).await?;
        let annotations: Annotations =
            store.run_value(&info, Annotations::NAME).await?.unwrap_or_default();
        let execution = store.run_value(&info, Execution::NAME).await?;
        let fresh = Outline::new(&info.header, &settings, &self.config.read()?.prices);
        let (mut outline, mut cursor) = (fresh.clone(), EventCursor::default());
        let (mut models, mut first_time) = (BTreeSet::new(), None);
        loop {
            let events = store.next_events(&info, &mut cursor).await?;
            if events.is_empty() {
                let Some(again) = outline.second_pass(fresh.clone()) else { break };
                (outline, cursor) = (again, EventCursor::default());
                continue;
            }
            outline.add(&events);
            models.extend(events.iter().filter_map(|event| event.model_call()?.model.clone()));
            first_time = first_time.or_else(|| events.iter().find_map(|event| event.time));
        }
        let outcome = outline.outcome();
        let (status, outcome_basis) =
            super::status::status_of(&info, &annotations, outcome.as_ref(), execution.as_ref());
        let summary = Summary {
            name: name_of(&info, &annotations),
            brakes: super::summary::brakes_of(&info.header),
            id: info.id,
            format: info.format,
            status,
            outcome_basis,
            reason: outcome.and_then(|outcome| outcome.reason),
            rounds: outline.rounds(),
            agents: outline.agents().iter().map(|agent| agent.name.clone()).collect(),
            models: models.into_iter().collect(),
            totals: outline.totals(),
            inherited: None,
            parent: None,
            source: info.source,
            tags: annotations.tags.unwrap_or(info.header.tags),
            note: annotations.note,
            time: info.header.time.or(first_time).unwrap_or(info.created_at),
            sparkline: Vec::new(),
            last_progress_round: None,
            cost_since_progress_usd: None,
            findings: None,
        };
        Ok((info.revision, summary))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Studio;

    #[tokio::test]
    async fn a_large_run_has_the_figures_that_a_full_analysis_gives() {
        let folder = tempfile::tempdir().unwrap();
        let studio = Studio::open(folder.path()).await.unwrap();
        // Enough events for several fetches of segments.
        let filler = "{\"type\": \"filler\"}\n".repeat(24);
        let mut trace = String::new();
        for step in 0..402 {
            // A second agent that comes late changes the rule for rounds.
            let agent = if step > 390 && step % 2 == 0 { "reviewer" } else { "maker" };
            let input: Vec<_> =
                (0..step % 5).map(|it| json!({"role": "user", "content": it})).collect();
            let call = json!({"type": "model_call", "agent": agent, "model": "gpt-4o", "input": input, "output": "x"});
            trace += &format!("{call}\n{filler}");
        }
        let id = &studio.importer().import_bytes("large", trace.into()).await.unwrap().runs[0];
        let (_, outline) = studio.reader().outline(id).await.unwrap();
        let full = studio.summaries().get(id).await.unwrap();
        assert_eq!((outline.rounds, outline.totals, outline.agents), (6, full.totals, full.agents));
        assert_eq!(full.rounds, 6);
        assert_eq!((outline.findings, full.findings.is_some()), (None, true));
    }
}
