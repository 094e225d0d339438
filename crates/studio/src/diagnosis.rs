//! Why a run went wrong.

use loopscope_analysis::{Diagnosis, diagnose_reviewed};

use crate::provenance::CLAIMS_KEPT;
use crate::{Result, Studio};

impl Studio {
    /// A run's findings, and the steps most likely to have caused its failure. A claim that the
    /// reviewer dismissed counts for neither, and their label of the outcome wins.
    pub async fn diagnose(&self, id: &str) -> Result<Diagnosis> {
        let mut reviewed = self.claims(id, CLAIMS_KEPT).await?.claims;
        reviewed.retain(|it| !it.review.as_ref().is_some_and(|review| review.is_dismissal()));
        let claims: Vec<_> = reviewed.into_iter().map(|it| it.claim).collect();
        self.view(id, move |run| {
            let label = run.annotations.outcome;
            Ok(diagnose_reviewed(run.header(), run.events(), &run.analysis, label, &claims))
        })
        .await
    }
}
