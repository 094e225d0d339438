//! A model's opinion of a run. Whatever it quotes is looked up in the trace before it counts.
//!
//! All that a judge is shown comes from [`Judging::redacted`].

mod asking;
mod digest;

use loopscope_analysis::Diagnosis;
use loopscope_provenance::Place;
use loopscope_trace::{Usage, json};
use serde::Serialize;
use serde_json::Value;
use strum::Display;
use ts_rs::TS;

pub(crate) use self::asking::{Answered, Judge};
pub use self::asking::{JudgeRequest, Unasked};
pub(crate) use self::digest::blind as blind_digest;
use crate::diagnosis::Diagnoser;
use crate::keys::Keys;
use crate::provenance::ClaimTracer;
use crate::runs::RunReader;
use crate::{ClaimOpinion, Error, Result};

/// How much of a run the model is shown at first, and at least, in bytes.
const LARGEST_DIGEST: usize = 60_000;
const SMALLEST_DIGEST: usize = 4_000;
const MOST_REMARKS: usize = 10;

const REMARKS: &str = "Answer with one JSON object: {\"remarks\": [{\"event\": the event's id, \
    \"quote\": a few words copied exactly from that event, \"reason\": one sentence}]}, with at \
    most five remarks, the most important first. Give an empty list if there is nothing to say.";
const SUSPECTS: &str = "Find the steps most likely to have made the run go wrong: the earliest \
    mistakes that were never put right, such as an invented fact, even a reworded one.";

#[derive(Clone, Debug, Serialize, TS)]
pub struct Opinion {
    pub model: String,
    /// To be shown with anything that the model said.
    pub label: String,
    /// What it made of the claims that the rules could not ground, the worst first.
    pub claims: Vec<ClaimOpinion>,
    /// What it said, where its quotation is in the trace.
    pub remarks: Vec<Remark>,
    /// What it said with a quotation that is not. None of this was used.
    pub discarded: Vec<Remark>,
    /// Whether it was shown only a part of the run.
    pub abridged: bool,
    pub calls: u32,
    pub usage: Usage,
    /// What those calls cost by the price list, if there were any and the model has a price.
    pub cost_usd: Option<f64>,
    /// How many answers were stored ones, and cost nothing.
    pub reused: u32,
    pub unasked: Unasked,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct Remark {
    pub kind: RemarkKind,
    pub reason: String,
    pub quote: String,
    /// Where the quotation stands in the trace.
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RemarkKind {
    /// A step that may have caused the failure.
    Suspect,
    /// A statement that may have no source.
    Invention,
    /// A passage that a claim may reword.
    Rewording,
    /// What shows that the answer to the user's own question is yes.
    Answer,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct JudgedDiagnosis {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    pub judge: Opinion,
}

impl Remark {
    pub(crate) fn read(kind: RemarkKind, said: &Value) -> Self {
        let text = |key: &str| said[key].as_str().unwrap_or_default().to_string();
        Self { kind, reason: text("reason"), quote: text("quote"), place: None }
    }
}

impl Opinion {
    fn of(model: String) -> Self {
        Self {
            label: format!(
                "The opinion of the model {model}. It may be wrong; only its quotations were checked."
            ),
            model,
            claims: Vec::new(),
            remarks: Vec::new(),
            discarded: Vec::new(),
            abridged: false,
            calls: 0,
            usage: Usage::default(),
            cost_usd: None,
            reused: 0,
            unasked: Unasked::default(),
        }
    }
}

impl Judge {
    pub fn note(&mut self, remark: Remark, place: Option<&Place>) {
        let list =
            if place.is_some() { &mut self.opinion.remarks } else { &mut self.opinion.discarded };
        list.push(Remark { place: place.cloned(), ..remark });
    }
}

/// Asks a model for its opinion of a run or of its claims.
#[derive(Clone)]
pub struct Judging {
    pub(crate) keys: Keys,
    pub(crate) reader: RunReader,
    pub(crate) tracer: ClaimTracer,
    diagnoser: Diagnoser,
}

impl Judging {
    pub(crate) fn new(keys: Keys, reader: RunReader) -> Self {
        Self { keys, tracer: ClaimTracer::new(&reader), diagnoser: Diagnoser::new(&reader), reader }
    }

    /// The same without the runs' secrets. All that a judge is shown must come from this.
    pub(crate) async fn redacted(&self) -> Result<Self> {
        Ok(Self::new(self.keys.clone(), self.reader.redacted(&self.keys, None).await?))
    }

    /// The diagnosis, with the steps that `model` suspects beside those that the rules do.
    pub async fn judge_diagnosis(
        &self,
        id: &str,
        request: &JudgeRequest,
    ) -> Result<JudgedDiagnosis> {
        let mut judge = Judge::new(&self.keys, id, request).await?;
        let outside = self.redacted().await?;
        let diagnosis = outside.diagnoser.diagnose(id).await?;
        let findings = diagnosis
            .findings
            .iter()
            .filter_map(|it| Some((*it.steps.first()?, it.message.clone())));
        let suspects = diagnosis.suspects.iter().map(|it| (it.step, it.reasons.join(" ")));
        let leads = findings.take(5).chain(suspects.take(5)).collect();
        outside.read_with(&mut judge, id, SUSPECTS, RemarkKind::Suspect, leads).await?;
        Ok(JudgedDiagnosis { diagnosis: self.diagnoser.diagnose(id).await?, judge: judge.opinion })
    }

    /// Shows the model the run and what the rules found (`leads`, by step), and notes its remarks.
    pub(crate) async fn read_with(
        &self,
        judge: &mut Judge,
        id: &str,
        task: &str,
        kind: RemarkKind,
        leads: Vec<(usize, String)>,
    ) -> Result<()> {
        let mut budget = LARGEST_DIGEST;
        let answer = loop {
            let leads = leads.clone();
            let digest =
                self.reader.view(id, move |run| Ok(digest::write(run, &leads, budget))).await?;
            judge.opinion.abridged = digest.is_abridged;
            budget = digest.text.len().min(budget) / 2;
            match judge.try_asking(&format!("{task} {REMARKS}"), &digest.text).await? {
                Answered::With(answer) => break answer,
                Answered::Not => return Ok(()),
                Answered::TooLong(_) if budget >= SMALLEST_DIGEST / 2 => {}
                Answered::TooLong(error) => return Err(Error::failed(error)),
                Answered::Unreadable(error) => return Err(error),
            }
        };
        // An answer that broke off yields its first remark as the only whole object.
        let said = answer["remarks"].as_array().cloned().unwrap_or_else(|| vec![answer]);
        let checked = self.reader.view(id, move |run| {
            let provenance = run.provenance();
            let check = |said: &Value| {
                let remark = Remark::read(kind, said);
                let place =
                    json::name(&said["event"]).and_then(|it| provenance.locate(&it, &remark.quote));
                (remark, place)
            };
            Ok(said.iter().take(MOST_REMARKS).map(check).collect::<Vec<_>>())
        });
        for (remark, place) in checked.await? {
            judge.note(remark, place.as_ref());
        }
        Ok(())
    }
}
