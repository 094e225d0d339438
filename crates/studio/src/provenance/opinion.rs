//! Asks a model which candidate passages a claim really rewords, and what the rules missed.

use loopscope_provenance::{Candidate, Chain, Place, Rewording, Subject, Verdict};
use serde_json::{Value, json};

use super::{Claims, Traced};
use crate::judge::{Judge, Judging, Remark, RemarkKind};
use crate::{JudgeRequest, Result};

/// Each step back is one call, so these bound what a question costs.
const MOST_HOPS: usize = 6;
const MOST_CLAIMS: usize = 5;

const REWORDING: &str = "Decide whether the PASSAGE states the same specific fact or requirement \
    as one of the numbered CANDIDATES, in other words. Sharing a topic is not enough. Answer with \
    one JSON object: {\"candidate\": its number, or null if none does, \"quote\": the words of \
    that candidate that say it, copied exactly, \"reason\": one sentence}.";

const INVENTIONS: &str = "Find statements by an agent that nothing it was given supports: \
    invented facts, requirements or results, reworded ones included. Name the event in which each \
    first appears.";

impl Judging {
    /// Like [`Self::claims`], after a model has weighed the doubtful ones and read the run.
    pub async fn judge_claims(
        &self,
        id: &str,
        limit: usize,
        request: &JudgeRequest,
    ) -> Result<Claims> {
        let mut judge = Judge::new(&self.keys, id, request).await?;
        let outside = self.redacted().await?;
        outside.weigh_claims(&mut judge).await?;
        let listed = outside.tracer.claims(id, MOST_CLAIMS).await?.claims;
        let doubtful = listed.iter().map(|it| &it.claim);
        let doubtful: Vec<_> = doubtful
            .filter(|it| it.verdict.is_flagged() || it.verdict == Verdict::Unknown)
            .collect();
        let mut judged = Vec::new();
        for claim in &doubtful {
            outside
                .walk_back(id, &Subject::Claim(claim.id.clone()), &mut judge, &mut judged)
                .await?;
        }
        let leads =
            doubtful.iter().map(|it| (it.origin.index, format!("\"{}\": {}", it.text, it.reason)));
        outside
            .read_with(&mut judge, id, INVENTIONS, RemarkKind::Invention, leads.collect())
            .await?;
        Ok(Claims {
            judge: Some(judge.opinion),
            ..self.tracer.claims_given(id, limit, judged).await?
        })
    }

    /// Like [`Self::trace`], with the rewordings that a model sees joined to the chain. They
    /// change no later answer.
    pub async fn judge_trace(
        &self,
        id: &str,
        subject: &Subject,
        request: &JudgeRequest,
    ) -> Result<Traced> {
        let (mut judge, mut judged) = (Judge::new(&self.keys, id, request).await?, Vec::new());
        let (outside, mut hidden) = (self.redacted().await?, subject.clone());
        if let Some(redaction) = &outside.reader.load(id).await?.redaction {
            match &mut hidden {
                Subject::Text(text) | Subject::Key(text) => redaction.string(text),
                Subject::Selection(selection) => redaction.string(&mut selection.text),
                Subject::Claim(_) => {}
            }
        }
        if let Some(chain) = outside.walk_back(id, &hidden, &mut judge, &mut judged).await? {
            for retelling in &chain.retellings {
                let origin = [chain.claim.origin.clone()];
                judged.extend(pick(&mut judge, &retelling.place, &origin).await?);
            }
        }
        Ok(Traced {
            judge: Some(judge.opinion),
            ..self.tracer.trace_given(id, subject, judged).await?
        })
    }

    /// Adds to `judged` each step back that the model accepts. Gives the chain as it then is.
    async fn walk_back(
        &self,
        id: &str,
        subject: &Subject,
        judge: &mut Judge,
        judged: &mut Vec<Rewording>,
    ) -> Result<Option<Chain>> {
        let mut hops = 0;
        loop {
            let mut traced = self.tracer.trace_given(id, subject, judged.clone()).await?;
            let Some(chain) = traced.claims.pop().map(|it| it.chain) else { return Ok(None) };
            let hop =
                chain.trail.first().filter(|it| hops < MOST_HOPS && !it.candidates.is_empty());
            let Some(hop) = hop else { return Ok(Some(chain)) };
            let places: Vec<_> =
                hop.candidates.iter().map(|it: &Candidate| it.place.clone()).collect();
            match pick(judge, &hop.passage, &places).await? {
                Some(rewording) if !judged.contains(&rewording) => judged.push(rewording),
                _ => return Ok(Some(chain)),
            }
            hops += 1;
        }
    }
}

/// The candidate that, in the model's opinion, `passage` rewords. It counts only if the model
/// quotes that candidate correctly.
async fn pick(
    judge: &mut Judge,
    passage: &Place,
    candidates: &[Place],
) -> Result<Option<Rewording>> {
    let numbered = candidates.iter().zip(1..);
    let listed: Vec<_> = numbered
        .map(|(it, number)| json!({"number": number, "text": it.quote.sentence()}))
        .collect();
    let question = format!(
        "PASSAGE: {}\nIN QUESTION: {}\nCANDIDATES: {}",
        json!(passage.quote.sentence()),
        json!(passage.quote.text),
        Value::from(listed)
    );
    let Some(answer) = judge.ask(REWORDING, &question).await? else { return Ok(None) };
    let Some(number) = loopscope_trace::json::count(&answer["candidate"]) else { return Ok(None) };
    let chosen = candidates.get((number as usize).wrapping_sub(1));
    let remark = Remark::read(RemarkKind::Rewording, &answer);
    let verified = chosen.filter(|it| it.quote.holds(&remark.quote));
    judge.note(remark, verified);
    let model = judge.opinion.model.clone();
    Ok(verified.map(|it| Rewording {
        earlier: it.into(),
        later: passage.into(),
        judge: Some(model),
    }))
}
