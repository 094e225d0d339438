//! The review queue: the claims of many runs that need a person's decision.

mod claims;

use std::cmp::Reverse;
use std::time::Instant;

use loopscope_store::Store;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub(crate) use self::claims::RunClaims;
use crate::provenance::ClaimTracer;
use crate::runs::RunReader;
use crate::{Claim, Decision, Error, Result, Review, ReviewEdit, Summary};

/// A claim that needs a look, or any text that has a review.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct ReviewItem {
    pub run: String,
    pub run_name: String,
    /// The claim's id.
    pub id: String,
    pub text: String,
    /// The event in which it first appeared.
    pub event: String,
    /// Missing where reviewed text no longer traces to that event. It has its first uses only.
    pub claim: Option<Claim>,
    /// Whether it is here only because it has a review.
    pub is_traced: bool,
    pub review: Option<Review>,
}

impl ReviewItem {
    pub fn state(&self) -> ReviewState {
        match self.review.as_ref().and_then(|review| review.decision) {
            None => ReviewState::Open,
            Some(Decision::Confirmed) => ReviewState::Confirmed,
            Some(Decision::Dismissed) => ReviewState::Dismissed,
        }
    }

    /// Lower for what a reviewer should see sooner.
    fn rank(&self) -> (u8, Reverse<usize>) {
        let of = |claim: &Claim| (claim.verdict.concern(), Reverse(claim.reach.weight()));
        self.claim.as_ref().map_or((u8::MAX, Reverse(0)), of)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ReviewState {
    #[default]
    Open,
    Confirmed,
    Dismissed,
    All,
}

#[derive(Clone, Debug, Default, Serialize, TS)]
pub struct ReviewQueue {
    /// The most consequential first.
    pub items: Vec<ReviewItem>,
    /// These counts include what lies beyond the limit.
    pub open: usize,
    pub confirmed: usize,
    pub dismissed: usize,
    /// How many runs have been read for claims.
    pub runs_read: usize,
    /// How many are still to be read. Asking again carries on with them.
    pub runs_left: usize,
}

/// The queue of claims to review, across runs.
#[derive(Clone)]
pub struct ClaimReview {
    store: Store,
    reader: RunReader,
    tracer: ClaimTracer,
}

impl ClaimReview {
    pub(crate) fn new(reader: &RunReader) -> Self {
        Self {
            store: reader.store.clone(),
            reader: reader.clone(),
            tracer: ClaimTracer::new(reader),
        }
    }

    /// The first `limit` items of these runs. It begins to read no further run after `deadline`.
    pub async fn queue(
        &self,
        runs: &[Summary],
        state: ReviewState,
        limit: usize,
        deadline: Option<Instant>,
    ) -> Result<ReviewQueue> {
        let ids: Vec<_> = runs.iter().map(|run| run.id.clone()).collect();
        let (read, runs_left) = self.claims_of_runs(&ids, deadline).await?;
        let runs_read = read.len();
        let mut items: Vec<_> = read.into_iter().flat_map(|run| run.items).collect();
        let count = |state| items.iter().filter(|item| item.state() == state).count();
        let [open, confirmed, dismissed] =
            [ReviewState::Open, ReviewState::Confirmed, ReviewState::Dismissed].map(count);
        items.retain(|item| state == ReviewState::All || item.state() == state);
        items.sort_by_key(ReviewItem::rank);
        items.truncate(limit);
        Ok(ReviewQueue { items, open, confirmed, dismissed, runs_read, runs_left })
    }

    /// Replaces the review of an item. Traced text stays in the queue without a decision or a note,
    /// as nothing else would bring it back.
    pub async fn decide(&self, run: &str, id: &str, edit: &ReviewEdit) -> Result<()> {
        let run = crate::runs::find(&mut self.store.read().await?, run).await?.id;
        let (read, _) = self.claims_of_runs(std::slice::from_ref(&run), None).await?;
        let item = read.into_iter().flat_map(|run| run.items).find(|item| item.id == id);
        let ReviewItem { text, event, is_traced, review, .. } = item.ok_or_else(|| {
            Error::not_found(format!("the run `{run}` has no claim `{id}` in the review queue"))
        })?;
        let mut review = review.unwrap_or_default();
        (review.text, review.event, review.decision) = (text, event, edit.decision);
        review.note = edit.note.clone().filter(|note| !note.trim().is_empty());
        self.tracer
            .change_reviews(&run, |reviews| {
                if is_traced || review.decision.is_some() || review.note.is_some() {
                    reviews.claims.insert(id.to_owned(), review);
                } else {
                    reviews.claims.remove(id);
                }
            })
            .await
    }
}
