//! Finding the events that wrote a phrase.

use loopscope_store::{Match, Phrase};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::runs::{Annotations, LoadedRun, RunList, find};
use crate::views::Views;
use crate::{Error, Result, RunFilter, Wanted};

#[derive(Clone, Debug, Deserialize, TS)]
#[ts(optional_fields)]
pub struct SearchRequest {
    /// A phrase. Its last word may be incomplete.
    pub q: String,
    /// The one run to look in.
    pub run: Option<String>,
    /// The one batch to look in.
    pub batch: Option<String>,
    pub limit: Option<usize>,
}

impl SearchRequest {
    pub const DEFAULT_LIMIT: usize = 50;
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SearchResults {
    /// From the newest run to the oldest, and within a run from its start.
    pub hits: Vec<SearchHit>,
    /// Whether there are more hits than the limit.
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SearchHit {
    pub run: String,
    pub run_name: Option<String>,
    pub step: usize,
    /// The event's id.
    pub event: String,
    pub kind: String,
    pub agent: Option<String>,
    pub before: String,
    pub text: String,
    pub after: String,
}

impl SearchHit {
    /// The same hit in a changed copy of its run, if the words are still there.
    pub(crate) fn again_in(self, run: &LoadedRun, query: &str) -> Option<Self> {
        let event = run.events().get(self.step)?;
        let [before, text, after] = Phrase::new(query)?.excerpt_of(event)?;
        let run_name = run.annotations.name.clone().or(run.header().name.clone());
        let (event, agent) = (event.id.clone(), event.agent.clone());
        Some(Self { run_name, event, agent, before, text, after, ..self })
    }
}

impl Views {
    pub async fn search(&self, request: &SearchRequest) -> Result<SearchResults> {
        let limit = request.limit.unwrap_or(SearchRequest::DEFAULT_LIMIT);
        let phrase = Phrase::new(&request.q).ok_or_else(|| {
            Error::usage("search looks for words, so give it a letter or a digit")
        })?;
        let within = match (&request.run, &request.batch) {
            (Some(id), _) => vec![Some(id.clone())],
            (None, Some(batch)) => {
                let filter =
                    RunFilter { batch: Wanted(vec![batch.clone()]), ..RunFilter::default() };
                let runs = RunList::new(&self.summaries).matching(&filter).await?;
                runs.into_iter().rev().map(|run| Some(run.id)).collect()
            }
            (None, None) => vec![None],
        };
        let (mut store, mut matches) = (self.store.read().await?, Vec::new());
        for id in within {
            let run = match &id {
                Some(id) => Some(find(&mut store, id).await?),
                None => None,
            };
            let wanted = (limit - matches.len()).saturating_add(1);
            matches.extend(store.search(&phrase, run.as_ref(), wanted).await?);
            if matches.len() > limit {
                break;
            }
        }
        let mut results = SearchResults { hits: Vec::new(), more: matches.len() > limit };
        for Match { run, step, event, excerpt } in matches.into_iter().take(limit) {
            let own: Option<Annotations> = store.run_value(&run, Annotations::NAME).await?;
            let [before, text, after] = excerpt;
            results.hits.push(SearchHit {
                run: run.id,
                run_name: own.and_then(|own| own.name).or(run.header.name),
                step,
                kind: event.body.kind().to_owned(),
                event: event.id,
                agent: event.agent,
                before,
                text,
                after,
            });
        }
        Ok(results)
    }
}
