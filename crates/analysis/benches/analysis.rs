//! Times the analysis of one long run, and what-ifs over many short ones.
//!
//! `cargo bench -p loopscope-analysis --bench analysis`
#![allow(clippy::print_stdout)]

use std::hint::black_box;
use std::time::Instant;

use loopscope_analysis::{
    AnalysedRun, Analyser, Analysis, BrakeHistory, Brakes, ChangedFiles, Findings, PriceBook,
    Settings,
};
use loopscope_provenance::{Claim, Provenance, RunIndex};
use loopscope_trace::{
    ChatMessage, Context, Event, Message, ModelCall, Role, RunHeader, Timestamp, ToolCall, Usage,
};
use serde_json::json;

fn main() {
    let (header, settings, prices) =
        (RunHeader::default(), Settings::default(), PriceBook::default());
    let events = made_up_run(50_000, 1);
    let analyse = |events: &[Event]| Analysis::new(&header, events, &settings, &prices);
    time("analyse 100,000 events", || analyse(&events));
    let analysis = analyse(&events);
    let run =
        AnalysedRun { header: &header, events: (&events).into(), analysis: &analysis, label: None };
    time("find their kinds of finding", || Findings::default().found(run).kinds());
    time("diagnose them, with claims traced", || {
        let index = RunIndex::new(&header, &events, &analysis);
        let claims = Provenance::new(&index, &events, &analysis).claims(100).claims;
        let flagged: Vec<_> = claims.iter().filter_map(Claim::flagged).collect();
        Findings::default().found(run).diagnose(run, &flagged, &ChangedFiles::default())
    });
    let mut growing = Analyser::new(&header, &settings, &prices);
    growing.extend(&events[..events.len() - 5000]);
    time("append 1,000 events to them, one at a time", || {
        (0..1000).for_each(|_| growing.extend(&events[..=growing.analysis().len()]));
    });

    let runs: Vec<BrakeHistory> =
        (0..1000).map(|seed| analyse(&made_up_run(20, seed)).brake_history()).collect();
    // Limits that are never reached are the slowest, as every gate is checked.
    let configurations: Vec<Brakes> = (100..1100)
        .flat_map(|limit| {
            let counts = ["max_rounds", "max_cost", "no_progress", "same_call", "same_failure"];
            Brakes::parse(counts.map(|setting| format!("{setting}={limit}")))
        })
        .collect();
    time("1,000 configurations over 1,000 runs of 20 rounds", || {
        for brakes in &configurations {
            runs.iter().for_each(|run| _ = black_box(run.what_if(brakes)));
        }
    });
}

fn time<T>(name: &str, mut work: impl FnMut() -> T) {
    let mut millis = [(); 5].map(|()| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64() * 1e3
    });
    millis.sort_by(f64::total_cmp);
    println!("{name}: median {:.1} ms, best {:.1} ms", millis[2], millis[0]);
}

/// Each round is a priced model call of 60 words and a tool call with a result of 150 words.
fn made_up_run(rounds: u64, mut seed: u64) -> Vec<Event> {
    let mut words = |count: usize| {
        let word = |_| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let letter =
                |shift: u32| char::from(b'a' + ((seed >> 52) * u64::from(shift) % 23) as u8);
            format!(
                "{}{}o{}{}",
                letter(1),
                char::from(b'a' + (seed >> 60) as u8),
                letter(5),
                (seed >> 40) % 9
            )
        };
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    };
    let mut input = Context::default();
    let mut events = Vec::new();
    for round in 0..rounds {
        let output = Message::from(ChatMessage::new(Role::Assistant, words(60)));
        let input_tokens = Some(1000 + round * 37 % 150_000);
        let call = ModelCall {
            model: Some("claude-sonnet-4-5".into()),
            input: input.clone(),
            output: Some(output.clone()),
            usage: Usage { input_tokens, output_tokens: Some(80), ..Usage::default() },
            ..ModelCall::default()
        };
        input.push(output);
        let tool_call = ToolCall {
            tool: ["read_file", "write_file", "bash"][round as usize % 3].into(),
            args: json!({"path": format!("src/module_{}.py", round % 5000), "text": words(round as usize % 2 * 20)}),
            result: Some(words(150).into()),
            ..ToolCall::default()
        };
        let time = Timestamp::from_micros((1_780_000_000 + 2 * round as i64) * 1_000_000);
        events.push(Event::new(format!("c{round}"), call).by("coder").at(time));
        events.push(Event::new(format!("t{round}"), tool_call).by("coder").at(time));
    }
    events
}
