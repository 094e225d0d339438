//! Why a run went wrong.

use loopscope_analysis::{Diagnosis, Findings};

use crate::Result;
use crate::provenance::{CLAIMS_KEPT, ClaimTracer, claims_of};
use crate::runs::RunReader;

/// Finds what went wrong in runs, and checks them against limits.
#[derive(Clone)]
pub struct Diagnoser {
    pub(crate) reader: RunReader,
    tracer: ClaimTracer,
}

impl Diagnoser {
    pub(crate) fn new(reader: &RunReader) -> Self {
        Self { reader: reader.clone(), tracer: ClaimTracer::new(reader) }
    }

    /// A run's findings, and the steps behind them. A claim that the
    /// reviewer dismissed counts for neither, and their label of the outcome wins.
    pub async fn diagnose(&self, id: &str) -> Result<Diagnosis> {
        let run = self.reader.load(id).await?;
        let reviews = self.tracer.reviews(id).await?;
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
