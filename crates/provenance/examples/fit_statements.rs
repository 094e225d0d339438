//! Fits the weights by which a statement is doubtful, and scores them by cross-validation.
//!
//! `cargo run -p loopscope-provenance --example fit_statements -- ragtruth.jsonl [--measures]`
//!
//! Each line of the file is `{source, responses: [{response, labels: [{start, end}]}]}`. With
//! `--measures` it prints each reply's measures as a line of JSON instead.
#![allow(clippy::print_stdout, reason = "it is a command")]

use std::error::Error;

use loopscope_analysis::{Analysis, PriceBook, Settings};
use loopscope_provenance::{MEASURES, Provenance, RunIndex, Support, Weights};
use loopscope_trace::{Line, RunHeader};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FOLDS: usize = 5;
const PASSES: usize = 150;
/// Pulls each weight towards zero, which keeps those of rare measures modest.
const PENALTY: f64 = 0.3;

#[derive(Deserialize)]
struct Row {
    source: Value,
    responses: Vec<Response>,
}

#[derive(Deserialize)]
struct Response {
    response: String,
    labels: Vec<Label>,
}

/// A wrong stretch, counted in characters.
#[derive(Deserialize, Serialize)]
struct Label {
    start: usize,
    end: usize,
}

struct Reply {
    /// Replies to one source are in one fold.
    fold: usize,
    is_wrong: bool,
    sentences: Vec<Support>,
    texts: Vec<String>,
    wrong: Vec<bool>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of the labelled replies")?;
    let mut replies = Vec::new();
    for (number, line) in std::fs::read_to_string(path)?.lines().enumerate() {
        let row: Row = serde_json::from_str(line)?;
        for response in &row.responses {
            replies.push(measure(&row.source, response, number % FOLDS)?);
        }
    }
    if std::env::args().any(|it| it == "--measures") {
        for Reply { fold, is_wrong, sentences, texts, wrong } in &replies {
            let rows: Vec<_> = sentences.iter().map(|it| (it.has_conflict, it.measures)).collect();
            let reply = json!({"fold": fold, "is_wrong": is_wrong, "texts": texts, "wrong": wrong, "measures": rows});
            println!("{reply}");
        }
        return Ok(());
    }
    let Weights { bias, measures } = fit(replies.iter());
    println!("bias: {bias:.2}, measures: {measures:.2?}");
    MEASURES.iter().zip(measures).for_each(|(name, weight)| println!("{weight:6.2}  {name}"));
    cross_validate(&replies);
    Ok(())
}

fn measure(source: &Value, response: &Response, fold: usize) -> Result<Reply, Box<dyn Error>> {
    let text = &response.response;
    let question = source["question"].as_str().unwrap_or("Tell me about it.");
    let result = source.get("passages").unwrap_or(source);
    let lines = [
        json!({"id": "1", "type": "message", "agent": "user", "payload": question}),
        json!({"id": "2", "type": "tool_call", "agent": "a", "tool": "fetch", "args": {}, "result": result}),
        json!({"id": "3", "type": "model_call", "agent": "a", "input": [{"role": "user", "content": question}], "output": text}),
    ];
    let mut events = Vec::new();
    for line in lines {
        events.extend(Line::parse(line).map_err(|error| format!("{error:?}"))?.event);
    }
    let header = RunHeader::default();
    let analysis = Analysis::new(&header, &events, &Settings::default(), &PriceBook::default());
    let index = RunIndex::new(&header, &events, &analysis);
    let run = Provenance::new(&index, &events, &analysis);
    let is_wrong = !response.labels.is_empty();
    let mut reply = Reply { fold, is_wrong, sentences: vec![], texts: vec![], wrong: vec![] };
    let mut from = 0;
    for (sentence, support) in run.statement_support().into_iter().flatten() {
        let Some(offset) = text[from..].find(sentence) else { continue };
        let start = text[..from + offset].chars().count();
        let end = start + sentence.chars().count();
        from += offset + sentence.len();
        reply.wrong.push(response.labels.iter().any(|it| it.start < end && it.end > start + 1));
        reply.sentences.push(support);
        reply.texts.push(sentence.into());
    }
    Ok(reply)
}

/// Logistic regression, by a Newton step for one weight at a time.
fn fit<'r>(replies: impl Iterator<Item = &'r Reply>) -> Weights {
    let labelled = replies.flat_map(|reply| reply.sentences.iter().zip(&reply.wrong));
    let labelled: Vec<_> = labelled.filter(|(support, _)| !support.has_conflict).collect();
    let (mut weights, mut sums) = (Weights::default(), vec![0.0_f64; labelled.len()]);
    for measure in (0..=MEASURES.len()).cycle().take(PASSES * (MEASURES.len() + 1)) {
        let (weight, penalty) = match weights.measures.get_mut(measure) {
            Some(weight) => (weight, PENALTY),
            None => (&mut weights.bias, 0.0),
        };
        let value = |support: &Support| support.measures.get(measure).copied().unwrap_or(1.0);
        let (mut slope, mut curve) = (penalty * *weight, penalty);
        for ((support, wrong), sum) in labelled.iter().zip(&sums) {
            let (value, chance) = (value(support), 1.0 / (1.0 + (-sum).exp()));
            slope += value * (chance - f64::from(u8::from(**wrong)));
            curve += value * value * chance * (1.0 - chance);
        }
        let step = (slope / curve).clamp(-1.0, 1.0);
        *weight -= step;
        labelled
            .iter()
            .zip(&mut sums)
            .for_each(|((support, _), sum)| *sum -= step * value(support));
    }
    weights
}

#[derive(Default)]
struct Tally {
    flagged: f64,
    wrong: f64,
    both: f64,
}

impl Tally {
    fn add(&mut self, is_flagged: bool, is_wrong: bool) {
        self.flagged += f64::from(u8::from(is_flagged));
        self.wrong += f64::from(u8::from(is_wrong));
        self.both += f64::from(u8::from(is_flagged && is_wrong));
    }

    fn print(&self, name: &str) {
        let Self { flagged, wrong, both } = self;
        let (precision, recall, f1) =
            (both / flagged, both / wrong, 2.0 * both / (flagged + wrong));
        println!("{name}: precision {precision:.3}, recall {recall:.3}, F1 {f1:.3}");
    }
}

fn cross_validate(replies: &[Reply]) {
    let [mut by_reply, mut by_sentence, mut everything] = <[Tally; 3]>::default();
    for fold in 0..FOLDS {
        let weights = fit(replies.iter().filter(|it| it.fold != fold));
        for reply in replies.iter().filter(|it| it.fold == fold) {
            let doubted = weights.doubted(&reply.sentences);
            by_reply.add(!doubted.is_empty(), reply.is_wrong);
            everything.add(true, reply.is_wrong);
            for (position, &is_wrong) in reply.wrong.iter().enumerate() {
                by_sentence.add(doubted.iter().any(|it| it.0 == position), is_wrong);
            }
        }
    }
    by_reply.print("cross-validated, by reply");
    by_sentence.print("cross-validated, by measured sentence");
    everything.print("flagging every reply");
}
