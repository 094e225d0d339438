//! Why a run went wrong.

use std::collections::HashMap;

use loopscope_analysis::{Diagnosis, UnpricedDiagnosis};

use crate::Result;
use crate::index::Derived;
use crate::provenance::{CLAIMS_KEPT, claims_of};
use crate::runs::{LoadedRun, Need, RunReader};

/// Finds what went wrong in runs, and checks them against limits.
#[derive(Clone)]
pub struct Diagnoser {
    pub(crate) reader: RunReader,
}

impl Diagnoser {
    pub(crate) fn new(reader: &RunReader) -> Self {
        Self { reader: reader.clone() }
    }

    /// A run's findings, and the steps behind them. A claim that the
    /// reviewer dismissed counts for neither, and their label of the outcome wins.
    pub async fn diagnose(&self, id: &str) -> Result<Diagnosis> {
        let diagnosis: UnpricedDiagnosis = self.reader.result(id).await?;
        Ok(diagnosis.priced(&self.reader.config.read()?.prices))
    }

    /// The same for those of these runs that exist, by id.
    pub async fn diagnose_many(&self, ids: &[String]) -> Result<HashMap<String, Diagnosis>> {
        let (diagnoses, _) = self.reader.results::<UnpricedDiagnosis>(ids, None).await?;
        let prices = &self.reader.config.read()?.prices;
        Ok(diagnoses.into_iter().map(|(id, it)| (id, it.priced(prices))).collect())
    }
}

impl Derived for UnpricedDiagnosis {
    const NAME: &str = "findings";
    const NEEDS: Need = Need::Findings;

    fn of(run: &LoadedRun) -> Self {
        let claims = claims_of(run, &run.reviews, &[], CLAIMS_KEPT).claims;
        let standing = claims.iter().filter(|it| !it.is_dismissed());
        let claims: Vec<_> = standing.filter_map(|it| it.claim.flagged()).collect();
        run.analysed(false, |analysed| run.found().diagnose(analysed, &claims, &run.parts.files))
    }
}
