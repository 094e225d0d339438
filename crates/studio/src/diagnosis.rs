//! Why a run went wrong.

use loopscope_analysis::{Diagnosis, diagnose_reviewed};

use crate::provenance::{CLAIMS_KEPT, claims_of};
use crate::{Result, Studio};

impl Studio {
    /// A run's findings, and the steps most likely to have caused its failure. A claim that the
    /// reviewer dismissed counts for neither, and their label of the outcome wins.
    pub async fn diagnose(&self, id: &str) -> Result<Diagnosis> {
        let run = self.load(id).await?;
        let reviews = self.reviews(id).await?;
        let diagnose = move || {
            let claims = || {
                let claims = claims_of(&run, &reviews, &[], CLAIMS_KEPT).claims.into_iter();
                claims.filter(|it| !it.is_dismissed()).map(|it| it.claim).collect()
            };
            let label = run.annotations.outcome;
            let mut diagnosis =
                diagnose_reviewed(run.header(), run.events(), &run.analysis, label, claims);
            let stops = diagnosis.findings.iter_mut().filter_map(|it| it.remedy.what_if.as_mut());
            stops.for_each(|stop| stop.success_lost = run.standing().is_lost_by(stop));
            diagnosis
        };
        Ok(tokio::task::spawn_blocking(diagnose).await?)
    }
}
