//! What lists of many runs need of each run's claims.

use std::time::Instant;

use loopscope_analysis::{FindingKind, UnpricedDiagnosis, as_json};
use loopscope_trace::Redaction;
use serde::{Deserialize, Serialize};

use super::ReviewItem;
use crate::index::{Derived, Rows};
use crate::provenance::{CLAIMS_KEPT, StoredClaims, claims_of, read};
use crate::review::ClaimReview;
use crate::runs::{LoadedRun, Need, name_of};
use crate::{Claim, Result, Verdict};

const USES_KEPT: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct RunClaims {
    pub run: String,
    #[serde(with = "as_json")]
    pub items: Vec<ReviewItem>,
    /// The kinds of its findings that rest on claims, whatever their severity.
    pub findings: Vec<FindingKind>,
    /// Whether something was hidden in the run.
    pub is_redacted: bool,
}

impl RunClaims {
    /// A run is redacted as it is read, but its id and its reviews are not.
    fn redact(&mut self, redaction: &Redaction) {
        for item in &mut self.items {
            let review = item.review.iter_mut();
            let texts = review.flat_map(|it| it.note.iter_mut().chain([&mut it.text]));
            let own = [&mut item.run, &mut item.run_name, &mut item.text, &mut item.event];
            texts.chain(own).for_each(|text| redaction.string(text));
        }
    }
}

impl Derived for RunClaims {
    const NAME: &str = "claims";
    const NEEDS: Need = Need::Findings;

    fn add_others(run: &LoadedRun, rows: &mut Rows) {
        rows.add_result(run, &UnpricedDiagnosis::of(run));
        if run.has_parts() {
            rows.add_result(run, &StoredClaims::of(run));
        }
    }

    fn of(run: &LoadedRun) -> Self {
        let reviews = &run.reviews;
        let mut claims = claims_of(run, reviews, &[], CLAIMS_KEPT).claims;
        if !run.has_parts()
            && claims.len() >= CLAIMS_KEPT
            && claims.iter().all(|it| needs_review(&it.claim))
        {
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
        let mut claims = Self {
            run: run.info().id.clone(),
            items,
            findings: claim_findings(run),
            is_redacted: run.redaction.is_some(),
        };
        run.redaction.iter().for_each(|redaction| claims.redact(redaction));
        claims
    }
}

/// An `unknown` claim is left out, as the record has nothing to set beside it.
fn needs_review(claim: &Claim) -> bool {
    !matches!(claim.verdict, Verdict::Grounded | Verdict::Computed | Verdict::Unknown)
}

fn claim_findings(run: &LoadedRun) -> Vec<FindingKind> {
    let found = UnpricedDiagnosis::of(run).priced(run.analysis.prices()).findings;
    let has = |kind: &FindingKind| {
        found.iter().any(|it| it.kind == *kind || it.also.iter().any(|also| also.kind == *kind))
    };
    FindingKind::ALL.iter().copied().filter(|kind| kind.rests_on_claims()).filter(has).collect()
}

impl ClaimReview {
    /// The claims of these runs in this order, and how many runs were left unread at `deadline`.
    pub(crate) async fn claims_of_runs(
        &self,
        ids: &[String],
        deadline: Option<Instant>,
    ) -> Result<(Vec<RunClaims>, usize)> {
        let (mut found, left) = self.reader.results::<RunClaims>(ids, deadline).await?;
        let mut all: Vec<_> = ids.iter().filter_map(|id| found.remove(id)).collect();
        if let Some(blank) = &self.reader.redaction {
            all.iter_mut().for_each(|claims| claims.redact(blank));
        }
        Ok((all, left))
    }
}
