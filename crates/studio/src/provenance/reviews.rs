//! What a reviewer says of claims. It is kept apart from the events, so it survives a new import.

use std::collections::BTreeMap;

use loopscope_provenance::{Chain, Claim, ClaimKind, Provenance, Rewording, Selection, Subject};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use super::{Claims, ReviewedClaim, read};
use crate::provenance::ClaimTracer;
use crate::runs::{LoadedRun, find};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reviews {
    /// By the claim's id.
    pub claims: BTreeMap<String, Review>,
    pub rewordings: Vec<Rewording>,
}

impl Reviews {
    pub const NAME: &str = "claim_reviews";

    pub fn of(&self, claim: &str) -> Option<Review> {
        self.claims.get(claim).cloned()
    }

    /// Pairs of a listed report's id and the id under which it was reviewed, where they differ.
    /// A report's id comes from how its words are read, which can change after a review is stored.
    pub fn renamed(&self, listed: &[Claim]) -> Vec<(String, String)> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        let is_unlisted = |id: &String| listed.iter().all(|it| it.id != *id);
        for (id, review) in self.claims.iter().filter(|(id, _)| is_unlisted(id)) {
            let is_it = |claim: &&Claim| {
                claim.kind == ClaimKind::Action
                    && claim.origin.event == review.event
                    && (claim.text.contains(&review.text) || review.text.contains(&claim.text))
                    && !self.claims.contains_key(&claim.id)
                    && pairs.iter().all(|(taken, _)| *taken != claim.id)
            };
            if let Some(claim) = listed.iter().find(is_it) {
                pairs.push((claim.id.clone(), id.clone()));
            }
        }
        pairs
    }

    /// Traces reviewed words again. They count only if they still begin in the same event.
    pub fn chain(&self, provenance: &Provenance<'_>, id: &str) -> Option<Chain> {
        let review = self.claims.get(id)?;
        let (event, text) = (review.event.clone(), review.text.clone());
        let selection = Selection { event, text: text.clone(), before: String::new() };
        let subjects = [Subject::Text(text), Subject::Selection(selection)];
        let mut chains = subjects.iter().filter_map(|it| provenance.chain(it));
        let mut chain = chains.find(|it| it.claim.origin.event == review.event)?;
        chain.claim.id = id.to_owned();
        Some(chain)
    }

    /// Adds the reviewed text that is not listed, after the claims that are flagged.
    pub fn add_traced(&self, run: &LoadedRun, claims: &mut Claims) {
        let Claims { claims: listed, counts, .. } = claims;
        let is_unlisted = |id: &&String| listed.iter().all(|it| it.claim.id != **id);
        let unlisted: Vec<_> = self.claims.keys().filter(is_unlisted).collect();
        if unlisted.is_empty() {
            return;
        }
        let provenance = read(run, self, &[]);
        let chains: Vec<_> =
            unlisted.into_iter().filter_map(|id| self.chain(&provenance, id)).collect();
        // A claim that only lies beyond the list's limit has been counted.
        let uncounted = chains.iter().filter(|it| !provenance.lists(&it.claim.id));
        uncounted.for_each(|it| counts.add(it.claim.verdict));
        let traced = chains
            .into_iter()
            .map(|it| ReviewedClaim { review: self.of(&it.claim.id), claim: it.claim });
        let at = listed.iter().take_while(|it| it.claim.verdict.is_flagged()).count();
        listed.splice(at..at, traced);
    }
}

/// Gives a claim the id under which it was reviewed.
pub(super) fn rename(claim: &mut Claim, renamed: &[(String, String)]) {
    if let Some((_, stored)) = renamed.iter().find(|(id, _)| *id == claim.id) {
        claim.id.clone_from(stored);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(rename = "ClaimReview")]
pub struct Review {
    pub decision: Option<Decision>,
    pub note: Option<String>,
    /// The claim's words and the event of its origin, so that the review can be read on its own.
    pub text: String,
    pub event: String,
}

impl Review {
    pub(crate) fn is_dismissal(&self) -> bool {
        self.decision == Some(Decision::Dismissed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "ClaimDecision")]
pub enum Decision {
    /// The claim is a real fault.
    Confirmed,
    /// It is a false alarm, or does no harm.
    Dismissed,
}

/// Replaces a claim's review. With neither a decision nor a note, it removes the review.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct ReviewEdit {
    pub decision: Option<Decision>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Deserialize, TS)]
pub(crate) struct RewordingEdit {
    pub rewording: Rewording,
    /// False takes an earlier confirmation back.
    pub confirmed: bool,
}

impl ClaimTracer {
    pub async fn review_claim(&self, id: &str, subject: &Subject, edit: &ReviewEdit) -> Result<()> {
        let traced = self.trace(id, subject).await?;
        let claim = traced.claims.first().map(|it| &it.chain.claim);
        let claim = claim.ok_or_else(|| Error::not_found("the run does not have that text"))?;
        let review = Review {
            decision: edit.decision,
            note: edit.note.clone().filter(|note| !note.trim().is_empty()),
            text: claim.text.clone(),
            event: claim.origin.event.clone(),
        };
        self.change_reviews(id, |reviews| {
            if review.decision.is_none() && review.note.is_none() {
                reviews.claims.remove(&claim.id);
            } else {
                reviews.claims.insert(claim.id.clone(), review);
            }
        })
        .await
    }

    /// Records that one passage retells an earlier one, or takes that back.
    pub async fn confirm_rewording(
        &self,
        id: &str,
        rewording: &Rewording,
        confirmed: bool,
    ) -> Result<()> {
        let rewording = Rewording { judge: None, ..rewording.clone() };
        if confirmed {
            let ends = [rewording.earlier.clone(), rewording.later.clone()];
            self.reader
                .view(id, move |run| {
                    let provenance = run.provenance();
                    match ends.iter().find(|it| provenance.locate(&it.event, &it.text).is_none()) {
                        Some(it) => Err(Error::usage(format!(
                            "the event `{}` does not say \"{}\"",
                            it.event, it.text
                        ))),
                        None => Ok(()),
                    }
                })
                .await?;
        }
        self.change_reviews(id, |reviews| {
            reviews.rewordings.retain(|known| *known != rewording);
            reviews.rewordings.extend(confirmed.then_some(rewording));
        })
        .await
    }

    pub(crate) async fn reviews(&self, id: &str) -> Result<Reviews> {
        let mut store = self.store.read().await?;
        let run = find(&mut store, id).await?;
        Ok(store.run_value(&run, Reviews::NAME).await?.unwrap_or_default())
    }

    pub(crate) async fn change_reviews(
        &self,
        id: &str,
        change: impl FnOnce(&mut Reviews),
    ) -> Result<()> {
        let mut store = self.store.write().await?;
        let run = find(&mut store, id).await?;
        let mut reviews = store.run_value(&run, Reviews::NAME).await?.unwrap_or_default();
        change(&mut reviews);
        let kept = Some(&reviews).filter(|reviews| **reviews != Reviews::default());
        store.set_run_value(&run, Reviews::NAME, kept).await?;
        Ok(store.commit().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Studio;

    #[tokio::test]
    async fn a_review_does_not_make_the_run_be_indexed_again() {
        let folder = tempfile::tempdir().unwrap();
        let studio = Studio::open(folder.path()).await.unwrap();
        let trace =
            r#"{"type": "message", "agent": "clerk", "payload": "Its number is KT-55120."}"#;
        let run = &studio.importer().import_bytes("run", None, trace.into()).await.unwrap().runs[0];
        let before = studio.reader().load(run).await.unwrap();
        let edit = ReviewEdit { decision: Some(Decision::Confirmed), note: None };
        studio.tracer().review_claim(run, &Subject::Text("KT-55120".into()), &edit).await.unwrap();
        let after = studio.reader().load(run).await.unwrap();
        let text = |run: &LoadedRun| run.provenance().texts_of(0).next().unwrap().1.as_ptr();
        assert!(after.info().revision > before.info().revision);
        assert_eq!(text(&after), text(&before));
    }

    #[tokio::test]
    async fn a_review_stays_with_a_report_whose_id_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let studio = Studio::open(folder.path()).await.unwrap();
        let trace = r#"{"type": "message", "agent": "user", "payload": "Fix the parser."}
{"type": "tool_call", "agent": "coder", "tool": "bash", "args": {"command": "ls"}, "result": "a.py"}
{"type": "message", "id": "e3", "agent": "coder", "payload": "All 12 tests pass."}"#;
        let run = &studio.importer().import_bytes("run", None, trace.into()).await.unwrap().runs[0];
        // Released stores have this id for these words.
        let id = "f67612020db5";
        let review = Review {
            decision: Some(Decision::Dismissed),
            note: None,
            text: "All 12 tests pass".into(),
            event: "e3".into(),
        };
        let store = |reviews: &mut Reviews| reviews.claims = [(id.into(), review)].into();
        studio.tracer().change_reviews(run, store).await.unwrap();

        let listed = studio.tracer().claims(run, 10).await.unwrap().claims;
        let listed: Vec<_> = listed.iter().map(|it| (&*it.claim.id, it.is_dismissed())).collect();
        assert_eq!(listed, [(id, true)]);
        let (loaded, reviews) =
            (studio.reader().load(run).await.unwrap(), studio.tracer().reviews(run).await.unwrap());
        assert!(crate::provenance::weighing::undecided(&loaded, &reviews).is_empty());
        let subject = Subject::Claim(id.into());
        studio.tracer().review_claim(run, &subject, &ReviewEdit::default()).await.unwrap();
        assert!(studio.tracer().reviews(run).await.unwrap().claims.is_empty());
    }
}
