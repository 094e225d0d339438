//! The second stage: a model weighs each claim that the rules could not ground against its passages.

use loopscope_provenance::{Claim, Place, Verdict};
use serde::Serialize;
use serde_json::{Value, json};
use strum::Display;
use ts_rs::TS;

use super::{Reviews, claims_of};
use crate::judge::{Judge, Judging};
use crate::runs::LoadedRun;
use crate::{JudgeRequest, Opinion, Result};

/// How many of one run's claims are weighed.
const MOST_WEIGHED: usize = 50;

const WEIGHING: &str = "An agent wrote the SENTENCE. Decide from the numbered PASSAGES alone \
    whether its words IN QUESTION are supported (a passage says or implies them), contradicted (a \
    passage shows otherwise) or unsupported (neither). Answer with one JSON object: {\"verdict\": \
    \"supported\", \"contradicted\" or \"unsupported\", \"passage\": the number of the passage \
    that decides it, or null, \"quote\": the words of that passage that do, copied exactly, \
    \"reason\": one sentence}.";

/// A model's opinion of one claim. It changes no verdict.
#[derive(Clone, Debug, Serialize, TS)]
pub struct ClaimOpinion {
    pub run: String,
    /// The claim's id.
    pub claim: String,
    pub text: String,
    pub origin: Place,
    pub support: Support,
    pub reason: String,
    /// The passage that it quoted.
    pub passage: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "ClaimSupport")]
pub enum Support {
    Contradicted,
    Unsupported,
    /// It gave no verdict, or quoted words that the passage does not have.
    Unclear,
    Supported,
}

impl Judging {
    /// What a model makes of the doubtful and flagged claims of these runs, under one budget.
    pub async fn judge_runs(&self, ids: &[String], request: &JudgeRequest) -> Result<Opinion> {
        let mut judge = Judge::new(&self.keys, "", request).await?;
        let outside = self.redacted().await?;
        for id in ids {
            judge.run.clone_from(id);
            outside.weigh_claims(&mut judge).await?;
        }
        Ok(judge.opinion)
    }

    pub(super) async fn weigh_claims(&self, judge: &mut Judge) -> Result<()> {
        let (run, reviews) =
            (self.reader.load_uncached(&judge.run).await?, self.tracer.reviews(&judge.run).await?);
        let id = run.info().id.clone();
        let open = tokio::task::spawn_blocking(move || {
            let provenance = run.provenance();
            let open = undecided(&run, &reviews).into_iter();
            open.map(|claim| (provenance.nearest_passages(&claim), claim)).collect::<Vec<_>>()
        });
        for (passages, claim) in open.await? {
            if let Some(answer) = judge.ask(WEIGHING, &question(&claim, &passages)).await? {
                judge.opinion.claims.push(opinion(&id, claim, &passages, &answer));
            }
        }
        judge.opinion.claims.sort_by_key(|it| it.support);
        Ok(())
    }
}

/// The claims that neither the rules nor a reviewer have settled.
pub(super) fn undecided(run: &LoadedRun, reviews: &Reviews) -> Vec<Claim> {
    let listed = claims_of(run, reviews, &[], MOST_WEIGHED + reviews.claims.len()).claims;
    let open = listed.into_iter().filter(|it| {
        !matches!(it.claim.verdict, Verdict::Grounded | Verdict::Computed)
            && it.review.as_ref().is_none_or(|review| review.decision.is_none())
    });
    open.map(|it| it.claim).take(MOST_WEIGHED).collect()
}

/// It names no run or event, so that the same content is the same question.
fn question(claim: &Claim, passages: &[Place]) -> String {
    let listed = passages.iter().zip(1..).map(|(it, number)| {
        json!({"number": number, "from": it.part.describe(), "text": it.quote.sentence()})
    });
    format!(
        "SENTENCE: {}\nIN QUESTION: {}\nPASSAGES: {}",
        json!(claim.origin.quote.sentence()),
        json!(claim.origin.quote.text),
        listed.collect::<Value>()
    )
}

fn opinion(run: &str, claim: Claim, passages: &[Place], answer: &Value) -> ClaimOpinion {
    let said = |key: &str| answer[key].as_str().unwrap_or_default();
    let number = loopscope_trace::json::count(&answer["passage"]);
    let chosen = number.and_then(|it| passages.get((it as usize).wrapping_sub(1)));
    let passage = chosen.filter(|it| it.quote.holds(said("quote"))).cloned();
    let support = match (said("verdict").to_lowercase().as_str(), &passage) {
        ("supported", Some(_)) => Support::Supported,
        ("contradicted", Some(_)) => Support::Contradicted,
        ("unsupported", _) => Support::Unsupported,
        _ => Support::Unclear,
    };
    ClaimOpinion {
        run: run.into(),
        claim: claim.id,
        text: claim.text,
        origin: claim.origin,
        support,
        reason: said("reason").into(),
        passage,
    }
}
