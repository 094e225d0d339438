//! Gives runs' summaries, and keeps the table of all of them current.

use std::collections::BTreeMap;
use std::sync::Arc;

use loopscope_analysis::{PriceBook, Settings};
use loopscope_store::{CurrentResult, Home, Store};
use rayon::prelude::*;
use tokio::sync::{Mutex, watch};

use super::{Digest, Execution, LoadedRun, RunReader, Status, Summary};
use crate::index::{Derived, decode, results_basis};
use crate::{IndexProgress, Result};

/// Every run's summary, as of a revision of the store. Only what has changed is read again.
#[derive(Default)]
struct Table {
    read_at: Option<(i64, PriceBook)>,
    /// In the order in which the runs were stored.
    rows: BTreeMap<i64, Arc<Summary>>,
}

#[derive(Clone)]
pub struct Summaries {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) reader: RunReader,
    table: Arc<Mutex<Table>>,
}

impl Summaries {
    pub(crate) fn new(home: Home, reader: RunReader) -> Self {
        Self { home, store: reader.store.clone(), reader, table: Arc::default() }
    }

    /// Summaries of runs that are read with `settings` in place of the stored ones.
    pub(crate) fn reading_with(&self, settings: Settings) -> Self {
        if settings == self.reader.overrides {
            return self.clone();
        }
        Self::new(self.home.clone(), self.reader.with_overrides(settings))
    }

    /// How far the indexing that summaries wait for has come.
    pub fn progress(&self) -> watch::Receiver<IndexProgress> {
        self.reader.progress.subscribe()
    }

    pub async fn get(&self, id: &str) -> Result<Summary> {
        let digest: Digest = self.reader.result(id).await?;
        Ok(self.finish(digest, &self.reader.config.read()?.prices))
    }

    pub(crate) fn of_loaded(&self, run: &LoadedRun) -> Summary {
        self.finish(Digest::of(run), run.analysis.prices())
    }

    /// For a view of a long run that is opened from its stored analysis, without the rules.
    pub(crate) fn without_findings(&self, run: &LoadedRun) -> Summary {
        self.finish(Digest::without_findings(run), run.analysis.prices())
    }

    /// The summaries of these runs, in this order.
    pub async fn get_many(&self, ids: &[String]) -> Result<Vec<Summary>> {
        let mut found = self.existing(ids).await?;
        let mut summaries = Vec::new();
        for id in ids {
            summaries.push(match found.remove(id) {
                Some(summary) => summary,
                // Only an alias, a repeat or a wrong id is worth queries of its own.
                None => self.get(id).await?,
            });
        }
        Ok(summaries)
    }

    /// The summaries of those of these runs that exist, by id.
    pub(crate) async fn existing(&self, ids: &[String]) -> Result<BTreeMap<String, Summary>> {
        let (digests, _) = self.reader.results::<Digest>(ids, None).await?;
        let prices = &self.reader.config.read()?.prices;
        Ok(digests.into_iter().map(|(id, digest)| (id, self.finish(digest, prices))).collect())
    }

    /// The summaries of all runs, in the order in which they were stored.
    #[tracing::instrument(level = "debug", name = "summarise", skip_all)]
    pub(crate) async fn all(&self) -> Result<Vec<Arc<Summary>>> {
        let (mut table, prices) =
            (self.table.lock().await, self.reader.config.read()?.prices.clone());
        let mut store = self.store.read().await?;
        let revision = store.revision().await?;
        let since = table.read_at.take().filter(|it| it.1 == prices).map_or(-1, |it| it.0);
        if since != revision {
            let changed =
                store.current_results_since(Digest::NAME, results_basis(&prices), since).await?;
            let new = changed.iter().filter(|row| !table.rows.contains_key(&row.order)).count();
            if store.run_count().await? != table.rows.len() + new {
                let stored = store.runs_in_order(-1).await?;
                table.rows.retain(|order, _| stored.binary_search(order).is_ok());
            }
            drop(store);
            table.rows.extend(self.summaries_of(changed, &prices).await?);
        }
        table.read_at = Some((revision, prices));
        Ok(table.rows.values().map(|summary| self.with_live_status(summary.clone())).collect())
    }

    async fn summaries_of(
        &self,
        rows: Vec<CurrentResult>,
        prices: &PriceBook,
    ) -> Result<Vec<(i64, Arc<Summary>)>> {
        let (is_stored, own_prices) = (self.reader.reads_as_stored(), prices.clone());
        let read = move |CurrentResult { order, id, data }| match data
            .filter(|_| is_stored)
            .and_then(decode::<Digest>)
        {
            Some(digest) => {
                rayon::iter::Either::Left((order, Arc::new(digest.priced(&own_prices))))
            }
            None => rayon::iter::Either::Right((order, id)),
        };
        let read = move || rows.into_par_iter().with_min_len(512).partition_map(read);
        let (mut summaries, missing): (Vec<_>, Vec<_>) = tokio::task::spawn_blocking(read).await?;
        if !missing.is_empty() {
            let _turn = self.reader.summarising.lock().await;
            let ids: Vec<String> = missing.iter().map(|(_, id)| id.clone()).collect();
            let (mut digests, _) = self.reader.results::<Digest>(&ids, None).await?;
            let priced = |(order, id)| Some((order, Arc::new(digests.remove(&id)?.priced(prices))));
            summaries.extend(missing.into_iter().filter_map(priced));
        }
        Ok(summaries)
    }

    fn finish(&self, digest: Digest, prices: &PriceBook) -> Summary {
        Arc::unwrap_or_clone(self.with_live_status(Arc::new(digest.priced(prices))))
    }

    fn with_live_status(&self, mut summary: Arc<Summary>) -> Arc<Summary> {
        if summary.status == Status::Running
            && !self.home.is_locked(&Execution::lock_name(&summary.id))
        {
            Arc::make_mut(&mut summary).status = Status::Interrupted;
        }
        if summary.status == Status::Incomplete {
            Arc::make_mut(&mut summary).totals = super::as_lower_bounds(summary.totals);
        }
        summary
    }
}
