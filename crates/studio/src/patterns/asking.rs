//! The user's own question, put to a model about each run.

use std::collections::HashMap;

use loopscope_analysis::{Occurrence, Trouble};
use loopscope_report::{Answers, ProfiledRun};
use loopscope_trace::{json, one_line};
use serde_json::Value;

use super::{OwnQuestion, PatternFinder};
use crate::judge::{Answered, Judge, blind_digest};
use crate::runs::RunReader;
use crate::{Error, Opinion, Remark, RemarkKind, Result};

/// How much of a run the model is shown at first, and at least, in bytes.
const LARGEST_DIGEST: usize = 60_000;
const SMALLEST_DIGEST: usize = 4_000;
const RUNS_AT_ONCE: usize = 4;
/// A model that answers none of this many runs in JSON is asked no more.
const MOST_UNREADABLE: usize = 8;

const FORM: &str = "Answer with one JSON object: {\"answer\": \"yes\", \"no\" or \"unclear\", \
    \"event\": the id of the event that shows it, \"quote\": a few words copied exactly from that \
    event, \"reason\": one sentence}. A yes needs the event and the quote. If it is about something \
    that was left undone, quote the point at which it should have been done.";

pub(super) struct Asked {
    question: String,
    /// By the run's id: the evidence for a yes, or nothing for a no.
    usable: HashMap<String, Option<Occurrence>>,
    pub opinion: Opinion,
    pub notes: Vec<String>,
}

/// How many runs have no usable answer, by cause.
#[derive(Default)]
struct Unusable {
    unclear: usize,
    unreadable: usize,
    too_long: usize,
}

impl Asked {
    /// `runs` come after their stored ids.
    pub fn answers(&mut self, runs: &[(String, ProfiledRun)]) -> Answers {
        let answer =
            |(position, (id, _)): (usize, &(String, _))| Some((position, self.usable.remove(id)?));
        let runs = runs.iter().enumerate().filter_map(answer).collect();
        Answers { question: self.question.clone(), label: self.opinion.label.clone(), runs }
    }
}

impl PatternFinder {
    pub(super) async fn ask(&self, ids: &[String], asked: &OwnQuestion) -> Result<Asked> {
        let question = one_line(&asked.question, usize::MAX);
        if question.is_empty() {
            return Err(Error::usage("the question is empty"));
        }
        let task = format!(
            "Answer this question about the run: {} {FORM}",
            Value::from(question.as_str())
        );
        let reader = self.summaries.reader.redacted(&self.keys, None).await?;
        let mut judge = Judge::new(&self.keys, "", &asked.judge).await?;
        let (mut usable, mut unusable, mut abridged) = (HashMap::new(), Unusable::default(), 0);
        // The next to be asked comes last.
        let mut left = Vec::from_iter(ids.iter().rev().map(|id| (id, LARGEST_DIGEST)));
        while !left.is_empty() {
            let turn = left.split_off(left.len().saturating_sub(RUNS_AT_ONCE));
            let mut digests = Vec::new();
            for &(id, size) in &turn {
                digests.push(reader.view(id, move |run| Ok(blind_digest(run, size))).await?);
            }
            let questions = Vec::from_iter(
                turn.iter().zip(&digests).map(|(it, digest)| (it.0.as_str(), digest.text.as_str())),
            );
            let answers = judge.ask_each(&task, &questions).await?;
            for (((id, size), digest), answer) in turn.into_iter().zip(&digests).zip(answers) {
                let smaller = digest.text.len().min(size) / 2;
                match answer {
                    Answered::With(said) => {
                        abridged += usize::from(digest.is_abridged);
                        match checked(&reader, id, &question, said, &mut judge).await? {
                            Checked::Usable(yes) => _ = usable.insert(id.clone(), yes),
                            Checked::Unclear => unusable.unclear += 1,
                            Checked::Discarded => {}
                        }
                    }
                    Answered::Not => {}
                    Answered::TooLong(_) if smaller >= SMALLEST_DIGEST / 2 => {
                        left.push((id, smaller))
                    }
                    Answered::TooLong(_) => unusable.too_long += 1,
                    Answered::Unreadable(error) => {
                        unusable.unreadable += 1;
                        if usable.is_empty()
                            && unusable.unreadable >= MOST_UNREADABLE.min(ids.len())
                        {
                            return Err(error);
                        }
                    }
                }
            }
        }
        judge.opinion.abridged = abridged > 0;
        let notes = unusable.notes(&judge.opinion, usable.len(), ids.len(), abridged);
        Ok(Asked { question, usable, opinion: judge.opinion, notes })
    }
}

enum Checked {
    Usable(Option<Occurrence>),
    Unclear,
    /// A yes whose quotation is not in the run.
    Discarded,
}

async fn checked(
    reader: &RunReader,
    id: &str,
    question: &str,
    said: Value,
    judge: &mut Judge,
) -> Result<Checked> {
    match json::display(&said["answer"]).trim().trim_end_matches('.').to_lowercase().as_str() {
        "yes" | "true" => {}
        "no" | "false" => return Ok(Checked::Usable(None)),
        _ => return Ok(Checked::Unclear),
    }
    let remark = Remark::read(RemarkKind::Answer, &said);
    let (event, quote) = (json::name(&said["event"]).unwrap_or_default(), remark.quote.clone());
    let Some(place) =
        reader.view(id, move |run| Ok(run.provenance().locate(&event, &quote))).await?
    else {
        judge.note(remark, None);
        return Ok(Checked::Discarded);
    };
    let message = format!("“{}” {}", one_line(&remark.quote, 200), one_line(&remark.reason, 300));
    Ok(Checked::Usable(Some(Occurrence::new(
        Trouble::Answer,
        question,
        message,
        place.index,
        place.round,
    ))))
}

impl Unusable {
    fn notes(&self, opinion: &Opinion, usable: usize, runs: usize, abridged: usize) -> Vec<String> {
        let causes = [
            (
                runs - usable
                    - self.unclear
                    - self.unreadable
                    - self.too_long
                    - opinion.discarded.len(),
                "not asked",
            ),
            (self.unclear, "it could not tell"),
            (opinion.discarded.len(), "its quotation is not in the run"),
            (self.unreadable, "its answer was unreadable"),
            (self.too_long, "too long for it"),
        ];
        let causes = causes
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, cause)| format!("{cause} ({count})"));
        let left_out = (usable < runs).then(|| {
            format!(
                "Your question's rates are over the {usable} of {runs} runs that the model answered. The others: {}.",
                Vec::from_iter(causes).join(", ")
            )
        });
        let abridged = (abridged > 0).then(|| {
            format!("The model saw only a part of {abridged} of the runs, which are long.")
        });
        left_out.into_iter().chain(abridged).collect()
    }
}
