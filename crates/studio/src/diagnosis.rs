//! Why a run went wrong.

use loopscope_analysis::{Diagnosis, Findings};

use crate::provenance::{CLAIMS_KEPT, claims_of};
use crate::{Result, Studio};

impl Studio {
    /// A run's findings, and the steps behind them. A claim that the
    /// reviewer dismissed counts for neither, and their label of the outcome wins.
    pub async fn diagnose(&self, id: &str) -> Result<Diagnosis> {
        let run = self.load(id).await?;
        let reviews = self.reviews(id).await?;
        let diagnose = move || {
            let claims = std::thread::scope(|scope| {
                scope.spawn(|| run.with_findings(Findings::catch_up));
                claims_of(&run, &reviews, &[], CLAIMS_KEPT).claims
            });
            let claims: Vec<_> = claims
                .iter()
                .filter(|it| !it.is_dismissed())
                .filter_map(|it| it.claim.flagged())
                .collect();
            run.with_findings(|findings, run| findings.diagnose(run, &claims))
        };
        Ok(tokio::task::spawn_blocking(diagnose).await?)
    }
}
