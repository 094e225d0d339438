//! What lists of many runs need of each run's claims. Finding claims costs more than importing, so
//! it is done when first asked for, and kept in the store.

use std::time::Instant;

use futures_util::future::try_join_all;
use loopscope_analysis::{FindingKind, FlaggedClaim};
use serde::{Deserialize, Serialize};

use super::ReviewItem;
use crate::provenance::{CLAIMS_KEPT, Reviews, claims_of, read};
use crate::review::ClaimReview;
use crate::runs::{LoadedRun, name_of};
use crate::{Claim, ErrorKind, Result, Settings, Verdict};

const CACHE: &str = "claims";
/// Raise it when claims are found or judged differently, so that stored ones are found again.
const METHOD: u32 = 2;
const RUNS_AT_ONCE: usize = 2;
const USES_KEPT: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct RunClaims {
    pub run: String,
    pub items: Vec<ReviewItem>,
    /// The kinds of its findings that rest on claims, whatever their severity.
    pub findings: Vec<FindingKind>,
    /// Whether something was hidden in the run.
    pub is_redacted: bool,
}

impl RunClaims {
    fn of(run: &LoadedRun, reviews: &Reviews) -> Self {
        let mut claims = claims_of(run, reviews, &[], CLAIMS_KEPT).claims;
        let standing = claims.iter().filter(|it| !it.is_dismissed());
        let standing: Vec<_> = standing.filter_map(|it| it.claim.flagged()).collect();
        if claims.len() >= CLAIMS_KEPT && claims.iter().all(|it| needs_review(&it.claim)) {
            claims = claims_of(run, reviews, &[], usize::MAX).claims;
        }

        let run_name = name_of(run.info(), &run.annotations);
        let item = |id: String, text, event, claim: Option<Claim>, is_traced| ReviewItem {
            run: run.info().id.clone(),
            run_name: run_name.clone(),
            review: reviews.of(&id),
            id,
            text,
            event,
            claim: claim.map(|mut claim| {
                claim.uses.truncate(USES_KEPT);
                claim
            }),
            is_traced,
        };
        let mut items = Vec::new();
        for claim in claims.into_iter().map(|it| it.claim) {
            let is_traced = !needs_review(&claim);
            if !is_traced || reviews.claims.contains_key(&claim.id) {
                let (text, event) = (claim.text.clone(), claim.origin.event.clone());
                items.push(item(claim.id.clone(), text, event, Some(claim), is_traced));
            }
        }
        let mut provenance = None;
        for (id, review) in &reviews.claims {
            if items.iter().all(|item| item.id != *id) {
                let provenance = provenance.get_or_insert_with(|| read(run, reviews, &[]));
                let claim = reviews.chain(provenance, id).map(|it| it.claim);
                let (text, event) = (review.text.clone(), review.event.clone());
                items.push(item(id.clone(), text, event, claim, true));
            }
        }
        Self {
            run: run.info().id.clone(),
            items,
            findings: claim_findings(run, &standing),
            is_redacted: run.redaction.is_some(),
        }
    }
}

/// An `unknown` claim is left out, as the record has nothing to set beside it.
fn needs_review(claim: &Claim) -> bool {
    !matches!(claim.verdict, Verdict::Grounded | Verdict::Computed | Verdict::Unknown)
}

fn claim_findings(run: &LoadedRun, claims: &[FlaggedClaim]) -> Vec<FindingKind> {
    let found = run.with_findings(|findings, run| findings.diagnose(run, claims)).findings;
    let has = |kind: &FindingKind| {
        found.iter().any(|it| it.kind == *kind || it.also.iter().any(|also| also.kind == *kind))
    };
    FindingKind::ALL.iter().copied().filter(|kind| kind.rests_on_claims()).filter(has).collect()
}

impl ClaimReview {
    /// The claims of these runs in this order, and how many runs were left unread at `deadline`.
    pub(crate) async fn claims_of_runs(
        &self,
        ids: &[&str],
        mut deadline: Option<Instant>,
    ) -> Result<(Vec<RunClaims>, usize)> {
        let basis = format!("{} {METHOD}", self.reader.summary_basis()?);
        let uses_cache =
            self.reader.overrides == Settings::default() && self.reader.redaction.is_none();
        let mut known = Vec::new();
        let mut store = self.store.read().await?;
        for id in ids {
            let stored = match uses_cache {
                true => store.cached_value(id, CACHE, &basis).await?,
                false => None,
            };
            // Runs that were merged pass their values on.
            known.push(stored.filter(|it: &RunClaims| it.run == *id));
        }
        drop(store);

        let missing: Vec<_> = (0..ids.len()).filter(|&at| known[at].is_none()).collect();
        let mut left = missing.len();
        for batch in missing.chunks(RUNS_AT_ONCE) {
            let found = try_join_all(batch.iter().map(|&at| self.find_claims(ids[at]))).await?;
            if uses_cache && let Err(error) = self.keep_claims(&found, &basis).await {
                // A full disk must not stop a review, and a later request could not carry on.
                deadline = None;
                tracing::debug!("claims were not kept: {error}");
            }
            for (&at, found) in batch.iter().zip(found) {
                known[at] = found.map(|(_, claims)| claims);
            }
            left -= batch.len();
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        Ok((known.into_iter().flatten().collect(), left))
    }

    /// With the run's revision. `None` stands for a run that was deleted meanwhile.
    async fn find_claims(&self, id: &str) -> Result<Option<(i64, RunClaims)>> {
        // Loaded before the reviews are read, so that they are never older than its revision.
        let loaded =
            async { Ok((self.reader.load_uncached(id).await?, self.tracer.reviews(id).await?)) };
        let loaded: Result<_> = loaded.await;
        let (run, reviews) = match loaded {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
            loaded => loaded?,
        };
        let blank = self.reader.redaction.clone();
        let find = move || {
            let mut claims = RunClaims::of(&run, &reviews);
            if let Some(redaction) = run.redaction.as_ref().or(blank.as_ref()) {
                // The run was redacted as it was read, but its id and its reviews were not.
                for item in &mut claims.items {
                    let review = item.review.iter_mut();
                    let texts = review.flat_map(|it| it.note.iter_mut().chain([&mut it.text]));
                    let own = [&mut item.run, &mut item.run_name, &mut item.text, &mut item.event];
                    texts.chain(own).for_each(|text| redaction.string(text));
                }
            }
            Some((run.info().revision, claims))
        };
        Ok(tokio::task::spawn_blocking(find).await?)
    }

    async fn keep_claims(&self, found: &[Option<(i64, RunClaims)>], basis: &str) -> Result<()> {
        let mut store = self.store.write().await?;
        for (revision, claims) in found.iter().flatten() {
            store.put_cached_value(&claims.run, CACHE, (*revision, basis), claims).await?;
        }
        Ok(store.commit().await?)
    }
}
