//! A run's claims, and the chain of one of them, with what the reviewer has said of each.

mod opinion;
#[cfg(test)]
mod planted;
mod reviews;
mod weighing;

use std::sync::Arc;

use loopscope_analysis::as_json;
use loopscope_provenance::{
    Chain, Claim, ClaimList, ClaimParts, Place, Provenance, Rewording, Subject, VerdictCounts,
};
use loopscope_store::Store;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::reviews::{Decision, Review, ReviewEdit};
pub(crate) use self::reviews::{Reviews, RewordingEdit};
pub use self::weighing::{ClaimOpinion, Support};
use crate::index::Derived;
use crate::runs::{LoadedRun, Need, RunReader, find};
use crate::{Error, Opinion, Result};

/// How many of a loaded run's claims are kept with it.
pub(crate) const CLAIMS_KEPT: usize = ClaimParts::LISTED;

/// A very long run's first claims, which are stored since its page shows them when it opens.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredClaims(#[serde(with = "as_json")] ClaimList);

impl Derived for StoredClaims {
    const NAME: &str = "first claims";
    const NEEDS: Need = Need::Findings;

    fn of(run: &LoadedRun) -> Self {
        Self(run.first_claims().clone())
    }
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Claims {
    /// Those that need a look first, and of these the ones with most consequences.
    pub claims: Vec<ReviewedClaim>,
    pub counts: VerdictCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub judge: Option<Opinion>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct ReviewedClaim {
    #[serde(flatten)]
    pub claim: Claim,
    pub review: Option<Review>,
}

impl ReviewedClaim {
    pub(crate) fn is_dismissed(&self) -> bool {
        self.review.as_ref().is_some_and(Review::is_dismissal)
    }
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Traced {
    /// One chain, or none where the run does not have the text.
    pub claims: Vec<ReviewedChain>,
    /// Where there is none: passages that have some of its words.
    pub similar: Vec<Place>,
    /// The rewordings that the reviewer has confirmed in this run.
    pub rewordings: Vec<Rewording>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub judge: Option<Opinion>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct ReviewedChain {
    #[serde(flatten)]
    pub chain: Chain,
    pub review: Option<Review>,
}

/// Lists a run's claims, traces them to their source, and keeps their reviews.
#[derive(Clone)]
pub struct ClaimTracer {
    store: Store,
    reader: RunReader,
}

impl ClaimTracer {
    pub(crate) fn new(reader: &RunReader) -> Self {
        Self { store: reader.store.clone(), reader: reader.clone() }
    }

    /// The first `limit` of a run's checkable claims, with their verdicts.
    pub async fn claims(&self, id: &str, limit: usize) -> Result<Claims> {
        self.claims_given(id, limit, Vec::new()).await
    }

    /// Where a text, a state key or a listed claim came from, and what rests on it.
    pub async fn trace(&self, id: &str, subject: &Subject) -> Result<Traced> {
        self.trace_given(id, subject, Vec::new()).await
    }

    async fn claims_given(&self, id: &str, limit: usize, judged: Vec<Rewording>) -> Result<Claims> {
        let run = find(&mut self.store.read().await?, id).await?;
        let stored = match ClaimParts::divides(run.event_count) {
            true => Some(Arc::new(self.reader.result::<StoredClaims>(id).await?.0)),
            false => None,
        };
        let list = move |loaded: &LoadedRun| {
            if let Some(stored) = stored.clone().filter(|_| loaded.info().revision == run.revision)
            {
                _ = loaded.claims.set(stored);
            }
            let mut list = claims_of(loaded, &loaded.reviews, &judged, limit);
            loaded.reviews.add_traced(loaded, &mut list);
            list.claims.truncate(limit);
            Ok(list)
        };
        self.reader.browse(id, list).await
    }

    async fn trace_given(
        &self,
        id: &str,
        subject: &Subject,
        judged: Vec<Rewording>,
    ) -> Result<Traced> {
        let (reviews, subject) = (self.reviews(id).await?, subject.clone());
        self.reader
            .view(id, move |run| {
                let provenance = read(run, &reviews, &judged);
                let renamed = match reviews.claims.is_empty() {
                    true => Vec::new(),
                    false => reviews.renamed(&run.first_claims().claims),
                };
                let mut chain = provenance.chain(&subject).or_else(|| match &subject {
                    Subject::Claim(id) => match renamed.iter().find(|(_, stored)| stored == id) {
                        Some((listed, _)) => provenance.chain(&Subject::Claim(listed.clone())),
                        None => reviews.chain(&provenance, id),
                    },
                    _ => None,
                });
                chain.iter_mut().for_each(|chain| reviews::rename(&mut chain.claim, &renamed));
                let similar = match (&chain, &subject) {
                    (None, Subject::Text(text)) if text.trim().is_empty() => {
                        return Err(Error::usage("there is no text to trace"));
                    }
                    (None, Subject::Text(text)) => provenance.similar(text),
                    (None, Subject::Selection(it)) => {
                        if run.events().iter().all(|event| event.id != it.event) {
                            return Err(Error::not_found(format!(
                                "the run has no event `{}`",
                                it.event
                            )));
                        }
                        provenance.similar(&it.text)
                    }
                    (None, Subject::Key(key)) => {
                        let error = Error::not_found(format!(
                            "the run's state has no value for the key `{key}`"
                        ));
                        return Err(error.hint("`loopscope state RUN` lists the keys."));
                    }
                    (None, Subject::Claim(claim)) => {
                        return Err(Error::not_found(format!(
                            "the run has no claim with the id `{claim}`"
                        )));
                    }
                    _ => Vec::new(),
                };
                let reviewed =
                    |chain: Chain| ReviewedChain { review: reviews.of(&chain.claim.id), chain };
                let claims = chain.into_iter().map(reviewed).collect();
                Ok(Traced { claims, similar, rewordings: reviews.rewordings, judge: None })
            })
            .await
    }
}

pub(crate) fn claims_of(
    run: &LoadedRun,
    reviews: &Reviews,
    judged: &[Rewording],
    limit: usize,
) -> Claims {
    let find = || read(run, reviews, judged).claims(limit);
    let mut list = match judged.is_empty() && limit <= CLAIMS_KEPT {
        true => run.first_claims().clone(),
        false => tracing::debug_span!("find_claims").in_scope(find),
    };
    let renamed = reviews.renamed(&list.claims);
    list.claims.truncate(limit);
    list.claims.iter_mut().for_each(|claim| reviews::rename(claim, &renamed));
    let reviewed = |claim: Claim| ReviewedClaim { review: reviews.of(&claim.id), claim };
    let mut claims: Vec<_> = list.claims.into_iter().map(reviewed).collect();
    claims.sort_by_key(|it| !it.claim.verdict.is_flagged() || it.is_dismissed());
    Claims { claims, counts: list.counts, judge: None }
}

pub(crate) fn read<'a>(
    run: &'a LoadedRun,
    reviews: &Reviews,
    judged: &[Rewording],
) -> Provenance<'a> {
    run.provenance().with_rewordings(reviews.rewordings.iter().chain(judged))
}
