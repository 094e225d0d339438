//! The logs of particular agents and harnesses.

mod atif;
mod codex;
mod coding_agents;
mod corpus;
mod frameworks;
mod gemini_cli;
mod group_chat;
mod inspect;
mod openhands;
mod properties;
mod swe_agents;
mod tau2_bench;

use loopscope_trace::{Body, Event, json};

use crate::common::{Run, fixture, read};

fn sample(name: &str) -> String {
    std::fs::read_to_string(fixture(&format!("logs/{name}"))).unwrap()
}

/// The only run of a text that must read cleanly in this format.
fn run(format: &str, text: &str) -> Run {
    let mut imported = read(text);
    assert_eq!((imported.format, &imported.problems[..]), (Some(format), &[][..]));
    assert_eq!(imported.runs.len(), 1);
    imported.runs.remove(0)
}

/// Checks a run against one line for each event. `@` gives its place in the source.
#[track_caller]
fn check(run: &Run, expected: &str) {
    let ours: Vec<_> = run.events().iter().map(line).collect();
    let expected: Vec<_> = expected.trim().lines().map(str::trim).collect();
    assert!(ours == expected, "the events are:\n{}", ours.join("\n"));
}

fn line(event: &Event) -> String {
    let shown = |text: &Option<String>| text.clone().unwrap_or_default();
    let spend = |usage: &loopscope_trace::Usage, cost: Option<f64>| {
        let counts = [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens];
        let counts: Vec<_> = counts.iter().flatten().map(u64::to_string).collect();
        format!("{} {}", counts.join("/"), shown(&cost.map(|cost| format!("${cost}"))))
    };
    let what = match &event.body {
        Body::Message(said) => format!("says {} {}", shown(&said.intent), said.payload),
        Body::ModelCall(call) => {
            let words = call.output.as_ref().map(|output| format!("{:?}", output.text()));
            let seen = format!("{}{}", call.input.len(), if call.input_partial { "+" } else { "" });
            format!("sees {seen}, replies {} {}", shown(&words), spend(&call.usage, call.cost_usd))
        }
        Body::ToolCall(call) => {
            let kind = call.error_kind.map(|kind| format!("{kind:?}"));
            let kind = kind.or(call.failed().then(|| "Error".into()));
            let answer = call.answer().map(json::canonical);
            format!("runs {} {} -> {} {}", call.tool, call.args, shown(&kind), shown(&answer))
        }
        Body::Compaction(compaction) => format!("compacts {}", shown(&compaction.summary)),
        Body::Notice(notice) => format!("notice {}", notice.kind),
        Body::Verification(check) => format!("passed {:?}", check.passed),
        Body::End(end) => {
            let basis = end.basis.map(|basis| format!("{basis:?}"));
            format!("{:?} {} {}", end.status, shown(&basis), spend(&end.usage, end.cost_usd))
        }
        other => other.kind().into(),
    };
    let parent = event.parent_agent.as_ref().map(|parent| format!("{parent}/"));
    let index = event.source_index.map(|index| format!("@{index}"));
    let line = format!("{} {}{} {what}", shown(&index), shown(&parent), shown(&event.agent));
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text of each message that the run's last model call was given.
fn last_input(run: &Run) -> Vec<String> {
    let call = run.events().iter().rev().find_map(Event::model_call).unwrap();
    call.input.messages().iter().map(|message| message.text().into()).collect()
}
