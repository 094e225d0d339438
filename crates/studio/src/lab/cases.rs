//! The runs that brakes are tried on.

use loopscope_analysis::Settings;
use loopscope_analysis::lab::{Case, Population, UnpricedCase};

use super::Presets;
use crate::config::ConfigFile;
use crate::index::Derived;
use crate::runs::{LoadedRun, Need, RunChoice, RunList, RunReader, Summaries};
use crate::{Result, Summary};

pub(crate) struct LabRun {
    pub summary: Summary,
    pub case: Case,
}

pub(crate) fn population_of(runs: &[LabRun]) -> (Vec<&Case>, Population) {
    let cases: Vec<&Case> = runs.iter().map(|run| &run.case).collect();
    let population = Population::of(&cases);
    (cases, population)
}

/// Tries brakes on recorded runs.
#[derive(Clone)]
pub struct Lab {
    pub(crate) presets: Presets,
    pub(crate) config: ConfigFile,
    pub(crate) reader: RunReader,
    pub(crate) summaries: Summaries,
    pub(crate) list: RunList,
}

impl Lab {
    pub(crate) fn new(summaries: Summaries) -> Self {
        let (reader, list) = (summaries.reader.clone(), RunList::new(&summaries));
        let (presets, config) = (Presets { store: reader.store.clone() }, reader.config.clone());
        Self { presets, config, reader, summaries, list }
    }

    pub(crate) fn reading_with(&self, settings: Settings) -> Self {
        if settings == self.reader.overrides {
            return self.clone();
        }
        Self::new(self.summaries.reading_with(settings))
    }

    pub(crate) async fn lab_runs(&self, choice: &RunChoice) -> Result<Vec<LabRun>> {
        let summaries = self.list.chosen(choice).await?;
        let ids: Vec<_> = summaries.iter().map(|run| run.id.clone()).collect();
        let (mut cases, _) = self.reader.results::<UnpricedCase>(&ids, None).await?;
        let prices = &self.config.read()?.prices;
        let pair = |summary: Summary| {
            Some(LabRun { case: cases.remove(&summary.id)?.priced(prices), summary })
        };
        Ok(summaries.into_iter().filter_map(pair).collect())
    }
}

impl Derived for UnpricedCase {
    const NAME: &str = "brake points";
    const NEEDS: Need = Need::Analysis;

    fn of(run: &LoadedRun) -> Self {
        let info = run.info();
        let mut case = Self::new(&info.id, &info.format, run.header(), &run.analysis);
        case.standing = run.standing();
        if let Some(tags) = &run.annotations.tags {
            case.tags.clone_from(tags);
            case.task = run.task().unwrap_or(case.task);
        }
        case
    }
}
