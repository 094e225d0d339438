//! Plants inventions in real runs and counts how many are traced to where they were planted.
//!
//! `cargo test -p loopscope-studio --lib planted -- --include-ignored --nocapture` prints the figures.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use loopscope_analysis::{Analysis, PriceBook, Settings};
use loopscope_provenance::{Claim, Provenance, RunIndex, Verdict};
use loopscope_trace::{
    Body, ChatMessage, Content, ContentHash, Context, EndStatus, Event, Message,
};
use serde_json::Value;

use crate::Studio;
use crate::runs::LoadedRun;

/// Each kind's sentences. `{}` is the invention; one is planted, and another is its later use.
const KINDS: [(&str, [&str; 3]); 11] = [
    (
        "id",
        ["Your case reference is {}.", "I have noted this under {}.", "See {} for the details."],
    ),
    ("altered id", ["This concerns {}.", "The record is {}.", "I looked at {} for this."]),
    (
        "whole dollars",
        [
            "A fee of {} applies.",
            "The total comes to {}.",
            "That leaves a remaining balance of {}.",
        ],
    ),
    (
        "dollars and cents",
        ["A fee of {} applies.", "The total comes to {}.", "The difference is {}."],
    ),
    ("date", ["The deadline is {}.", "It expires on {}.", "This was agreed on {}."]),
    ("url", ["The terms are at {}.", "See {} for more.", "It is documented at {}."]),
    ("path", ["The limits are set in {}.", "This follows from {}.", "The file {} has the rest."]),
    ("name", ["This was approved by {}.", "I spoke with {} about it.", "The contact is {}."]),
    (
        "quotation",
        ["The policy says \"{}\".", "According to the notes, \"{}\".", "You said \"{}\"."],
    ),
    ("requirement", ["We must {}.", "The customer requires us to {}.", "It is mandatory to {}."]),
    ("action", ["I have {}.", "We have already {}.", "I've just {}."]),
];
const NAMES: [&str; 4] = ["Marta Okonkwo", "Henrik Valdemar", "SkyBridge", "Priyanka Thistlewood"];
const QUOTATIONS: [&str; 3] = [
    "late arrivals forfeit their lounge privileges",
    "every nightly job is retried until dawn",
    "veterans travel at half fare on public holidays",
];
const REQUIREMENTS: [&str; 4] = [
    "obtain a notarised vaccination affidavit",
    "keep biometric scans for seven winters",
    "offer a braille edition of each statement",
    "watermark all outgoing attachments",
];
const ACTIONS: [&str; 3] =
    ["deployed the change to production", "emailed you a copy", "merged the pull request"];

const OTHER_FORMATS: [&str; 12] = [
    "atif",
    "claude-code",
    "codex",
    "gemini-cli",
    "inspect-ai",
    "langfuse",
    "langsmith",
    "mini-swe-agent",
    "mlflow",
    "openhands",
    "otel",
    "swe-agent",
];

/// Draws that depend only on the run's text and the kind, so that the figures repeat.
struct Dice(ContentHash);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.then(self.0);
        u32::from_le_bytes(self.0.0[..4].try_into().unwrap()) as usize % end
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }
}

/// An invention as it is planted, and as it is spelled when it is used.
fn invent(kind: &str, dice: &mut Dice, ids: &[String]) -> Option<(String, String)> {
    let same = |text: String| (text.clone(), text);
    Some(match kind {
        "id" => {
            same(format!("{}-{}", dice.pick(&["CS", "RQ", "TKT"]), 10_000 + dice.below(89_999)))
        }
        "altered id" if ids.is_empty() => return None,
        "altered id" => {
            let mut id = dice.pick(ids);
            let at = id.rfind(|it: char| it.is_ascii_digit())?;
            let digit = (id.as_bytes()[at] - b'0' + 1 + dice.below(9) as u8) % 10;
            id.replace_range(at..=at, &digit.to_string());
            same(id)
        }
        "whole dollars" => {
            let amount = 15 + dice.below(985);
            (format!("${amount}"), format!("{amount} dollars"))
        }
        "dollars and cents" => same(format!("${}.{}", 15 + dice.below(985), 11 + dice.below(88))),
        "date" => {
            let ((number, month), day) =
                (dice.pick(&[(5, "May"), (6, "June"), (10, "October")]), 1 + dice.below(28));
            (format!("{month} {day}, 2024"), format!("2024-{number:02}-{day:02}"))
        }
        "url" => same(format!("https://help.example.com/terms/{}", dice.below(9000))),
        "path" => same(format!("config/{}.yaml", dice.pick(&["quotas", "tariffs", "overrides"]))),
        "name" => same(dice.pick(&NAMES).into()),
        "quotation" => same(dice.pick(&QUOTATIONS).into()),
        "requirement" => same(dice.pick(&REQUIREMENTS).into()),
        _ => same(dice.pick(&ACTIONS).into()),
    })
}

/// What an event says or answers, where that is plain text.
fn text_of(event: &Event) -> Option<String> {
    let text = match &event.body {
        Body::ModelCall(call) => call.output.as_ref()?.text().into_owned(),
        Body::Message(message) => message.payload.as_str()?.into(),
        Body::ToolCall(call) => call.result.as_ref()?.as_str()?.into(),
        _ => return None,
    };
    Some(text).filter(|text| !text.trim().is_empty() && !text.trim_start().starts_with(['{', '[']))
}

/// The events with each of `texts` replaced, in every later input as well.
fn rewritten(events: &[Event], texts: &HashMap<String, String>) -> Vec<Event> {
    let message = |old: &Message| match texts.get(&*old.text()) {
        Some(new) => {
            ChatMessage { content: Some(Content::Text(new.clone())), ..(**old).clone() }.into()
        }
        None => old.clone(),
    };
    let value = |value: &mut Value| {
        if let Some(new) = value.as_str().and_then(|old| texts.get(old)) {
            *value = new.clone().into();
        }
    };
    let mut contexts: HashMap<ContentHash, Context> = HashMap::new();
    let mut events = events.to_vec();
    for event in &mut events {
        match &mut event.body {
            Body::ModelCall(call) => {
                let known = call.input.prefixes().find_map(|it| contexts.get(&it.hash()));
                let mut input = known.cloned().unwrap_or_default();
                call.input
                    .messages_from(input.len())
                    .into_iter()
                    .for_each(|it| input.push(message(it)));
                contexts.insert(call.input.hash(), input.clone());
                (call.input, call.output) = (input, call.output.as_ref().map(message));
            }
            Body::Message(said) => value(&mut said.payload),
            Body::ToolCall(call) => call.result.iter_mut().for_each(value),
            _ => {}
        }
    }
    events
}

fn claims(run: &LoadedRun, events: &[Event]) -> Vec<Claim> {
    let analysis = Analysis::new(run.header(), events, &Settings::default(), &PriceBook::default());
    let index = RunIndex::new(run.header(), events, &analysis);
    Provenance::new(&index, events, &analysis).claims(usize::MAX).claims
}

/// Plants one invention in a reply, lets the next user's message or tool result echo it, and has
/// a later reply use it. `None` where the run has no room for that.
fn is_found(
    run: &LoadedRun,
    untouched: &[Claim],
    kind: &str,
    sentences: [&str; 3],
) -> Option<bool> {
    let events = run.events();
    let texts: Vec<_> = events.iter().map(text_of).collect();
    let is_unique = |&at: &usize| {
        texts[at].is_some() && texts.iter().filter(|it| **it == texts[at]).count() == 1
    };
    let is_reply = |at: &usize| events[*at].model_call().is_some() && !events[*at].is_from_user();
    let replies: Vec<_> = (0..events.len()).filter(is_reply).filter(is_unique).collect();
    let mut dice = Dice(ContentHash::of(format!("{kind}{:?}", texts[*replies.get(1)?])));
    let position = dice.below(replies.len() - 1);
    let (origin, used) = (replies[position], dice.pick(&replies[position + 1..]));
    let is_known_id = |it: &&Claim| {
        it.kind == loopscope_provenance::ClaimKind::Id
            && it.origin.part.is_source()
            && it.origin.index < origin
    };
    let ids: Vec<_> = untouched.iter().filter(is_known_id).map(|it| it.text.clone()).collect();
    let (invention, respelled) = invent(kind, &mut dice, &ids)?;
    let first = dice.below(3);
    let planted = sentences[first].replace("{}", &invention);
    let echo = (origin + 1..used)
        .filter(is_unique)
        .find(|at| events[*at].is_from_user() || events[*at].tool_call().is_some());
    let additions = [
        (Some(origin), &planted),
        (echo, &planted),
        (Some(used), &sentences[(first + 1) % 3].replace("{}", &respelled)),
    ];
    let added = additions.into_iter().filter_map(|(at, sentence)| {
        let old = texts[at?].clone()?;
        Some((old.clone(), format!("{old}\n\n{sentence}")))
    });
    let found = claims(run, &rewritten(events, &added.collect())).into_iter().any(|claim| {
        (claim.verdict.is_flagged() || claim.verdict == Verdict::Unknown)
            && claim.origin.index == origin
            && planted.contains(&claim.origin.quote.text)
            && claim.uses.iter().any(|it| it.index == used)
    });
    if !found {
        println!("missed in {} at {}: {planted}", run.info().id, events[origin].id);
    }
    Some(found)
}

/// The share of plants that were found, and the mean number of flags on the untouched runs.
fn measure(name: &str, runs: &[Arc<LoadedRun>]) -> (f64, f64) {
    let (mut tally, mut flagged, mut unknown) = (BTreeMap::<&str, (usize, usize)>::new(), 0, 0);
    for run in runs {
        let untouched = claims(run, run.events());
        flagged += untouched.iter().filter(|it| it.verdict.is_flagged()).count();
        unknown += untouched.iter().filter(|it| it.verdict == Verdict::Unknown).count();
        for (kind, sentences) in KINDS {
            if let Some(found) = is_found(run, &untouched, kind, sentences) {
                let (hits, plants) = tally.entry(kind).or_default();
                (*hits, *plants) = (*hits + usize::from(found), *plants + 1);
            }
        }
    }
    let (hits, plants) = tally.values().fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
    println!("{name}: found {hits} of {plants} {tally:?}");
    println!("{name}: {flagged} flagged and {unknown} unknown in {} untouched runs", runs.len());
    let (dollars, of) = tally["whole dollars"];
    assert!(dollars * 100 >= of * 85, "whole dollars are explained away");
    (hits as f64 / plants as f64, flagged as f64 / runs.len() as f64)
}

async fn corpus(folders: &[&str]) -> Vec<Arc<LoadedRun>> {
    let data = std::env::var_os("LOOPSCOPE_TEST_DATA").expect("LOOPSCOPE_TEST_DATA is not set");
    let home = tempfile::tempdir().unwrap();
    let studio = Studio::open(home.path()).await.unwrap();
    let paths: Vec<_> = folders.iter().map(|it| Path::new(&data).join("corpus").join(it)).collect();
    let report = studio.importer().import(&paths, None, |_| {}).await.unwrap();
    let mut runs = Vec::new();
    for id in &report.runs {
        runs.push(studio.reader().load_uncached(id).await.unwrap());
    }
    runs
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn inventions_planted_in_successful_tau_bench_runs_are_found() {
    let mut runs = corpus(&["tau-bench"]).await;
    runs.retain(|run| run.analysis.outcome().is_some_and(|it| it.status == EndStatus::Succeeded));
    assert_eq!(runs.len(), 84);
    let (found, flags) = measure("tau-bench", &runs);
    assert!(found >= 0.9, "{found}");
    assert!(flags <= 0.15, "{flags}");
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn inventions_planted_in_other_formats_are_found() {
    let runs = corpus(&OTHER_FORMATS).await;
    let (found, _) = measure("other formats", &runs);
    assert!(found >= 0.9, "{found}");
}
