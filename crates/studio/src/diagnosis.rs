//! Why a run went wrong.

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
