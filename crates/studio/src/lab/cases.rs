//! The runs that brakes are tried on. Each run's [`Case`] is cached until the run changes.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, TryStreamExt, stream};
use loopscope_analysis::Settings;
use loopscope_analysis::lab::{Case, Population};
use loopscope_trace::ContentHash;

use super::Presets;
use crate::config::ConfigFile;
use crate::runs::{LoadedRun, RunChoice, RunList, RunReader, Summaries};
use crate::sync::locked;
use crate::{Error, ErrorKind, Result, Summary};

const RUNS_AT_ONCE: usize = 2;

pub(crate) struct LabRun {
    pub summary: Summary,
    pub case: Arc<Case>,
}

pub(crate) fn population_of(runs: &[LabRun]) -> (Vec<&Case>, Population) {
    let cases: Vec<&Case> = runs.iter().map(|run| &*run.case).collect();
    let population = Population::of(&cases);
    (cases, population)
}

/// A case, with the revision and the prices that it was made from.
type CacheEntry = (i64, ContentHash, Arc<Case>);

/// Tries brakes on recorded runs.
#[derive(Clone)]
pub struct Lab {
    pub(crate) presets: Presets,
    pub(crate) config: ConfigFile,
    pub(crate) reader: RunReader,
    pub(crate) summaries: Summaries,
    pub(crate) list: RunList,
    known: Arc<Mutex<HashMap<String, CacheEntry>>>,
}

impl Lab {
    pub(crate) fn new(summaries: Summaries) -> Self {
        let (reader, list) = (summaries.reader.clone(), RunList::new(&summaries));
        let (presets, config) = (Presets { store: reader.store.clone() }, reader.config.clone());
        Self { presets, config, reader, summaries, list, known: Arc::default() }
    }

    pub(crate) fn reading_with(&self, settings: Settings) -> Self {
        if settings == self.reader.overrides {
            return self.clone();
        }
        Self::new(self.summaries.reading_with(settings))
    }

    pub(crate) async fn lab_runs(&self, choice: &RunChoice) -> Result<Vec<LabRun>> {
        let summaries = self.list.chosen(choice).await?;
        let (revisions, prices) =
            (self.summaries.revisions().await?, self.config.read()?.prices_hash);
        let mut cases: HashMap<String, Arc<Case>> = {
            let mut known = locked(&self.known);
            known.retain(|id, it| revisions.get(id) == Some(&it.0) && it.1 == prices);
            let current = |run: &Summary| Some((run.id.clone(), known.get(&run.id)?.2.clone()));
            summaries.iter().filter_map(current).collect()
        };
        let missing = summaries.iter().map(|run| &run.id).filter(|id| !cases.contains_key(*id));
        let missing: HashSet<String> = missing.cloned().collect();
        let read = |id: String| tokio::spawn(self.clone().read_case(id));
        let read = stream::iter(missing).map(read).buffered(RUNS_AT_ONCE).map(|done| done?);
        cases.extend(read.try_collect::<Vec<_>>().await?.into_iter().flatten());
        let pair = |summary: Summary| Some(LabRun { case: cases.remove(&summary.id)?, summary });
        Ok(summaries.into_iter().filter_map(pair).collect())
    }

    /// `None` stands for a run that was deleted meanwhile.
    async fn read_case(self, id: String) -> Result<Option<(String, Arc<Case>)>> {
        let run = match self.reader.load_uncached(&id).await {
            Err(Error { kind: ErrorKind::NotFound, .. }) => return Ok(None),
            run => run?,
        };
        let case = Arc::new(case_of(&run));
        let known = (run.info().revision, run.prices_hash, case.clone());
        locked(&self.known).insert(id.clone(), known);
        Ok(Some((id, case)))
    }
}

fn case_of(run: &LoadedRun) -> Case {
    let info = run.info();
    let mut case = Case::new(&info.id, &info.format, run.header(), &run.analysis);
    case.standing = run.standing();
    if let Some(tags) = &run.annotations.tags {
        case.tags.clone_from(tags);
    }
    case
}
