//! Runs' troubles and costs, which patterns are made of.

use std::collections::HashMap;

use loopscope_analysis::{Profile, UnpricedProfile};

use super::{LoadedRun, Need, Summaries, Summary};
use crate::Result;
use crate::index::Derived;

impl Derived for UnpricedProfile {
    const NAME: &str = "profile";
    const NEEDS: Need = Need::Findings;

    fn of(run: &LoadedRun) -> Self {
        run.analysed(false, |analysed| Self::new(analysed, run.found()))
    }
}

impl Summaries {
    /// The profiles of those of these runs that still exist, by id.
    pub(crate) async fn profiles(&self, runs: &[&Summary]) -> Result<HashMap<String, Profile>> {
        let ids: Vec<_> = runs.iter().map(|run| run.id.clone()).collect();
        let (mut stored, _) = self.reader.results::<UnpricedProfile>(&ids, None).await?;
        let prices = &self.reader.config.read()?.prices;
        let priced = |run: &&Summary| {
            let (id, profile) = stored.remove_entry(&run.id)?;
            Some((id, profile.priced(prices, &run.totals)))
        };
        Ok(runs.iter().filter_map(priced).collect())
    }
}
