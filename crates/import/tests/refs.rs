//! Traces of version 2, whose calls refer to earlier messages.

use loopscope_trace::{
    ChatMessage, Context, Event, Message, ModelCall, Role, SharedJson, lines_with_refs,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::{check_mutations, read, seeded};

/// What happens to a conversation before a call.
#[derive(Clone, Copy, Debug)]
enum Step {
    Answer,
    /// The user says what they said before.
    Repeat,
    NewPrompt,
    DropOldest,
    /// The last reply is restated in other words.
    Reword,
    Rewind,
    Compact,
    /// It takes over the conversation of the first agent.
    Copy,
}

const STEPS: [Step; 8] = {
    use Step::*;
    [Answer, Repeat, NewPrompt, DropOldest, Reword, Rewind, Compact, Copy]
};

fn message(role: Role, number: usize) -> Message {
    ChatMessage::new(role, format!("{role} {number:05} ").repeat(20)).into()
}

/// A call for each step, by the agent with that number.
fn calls(steps: impl IntoIterator<Item = (usize, Step)>) -> Vec<Event> {
    let mut conversations: Vec<Vec<Message>> =
        (0..3).map(|agent| vec![message(Role::System, agent)]).collect();
    let call = |(number, (agent, step)): (usize, (usize, Step))| {
        let (first, said) = (conversations[0].clone(), &mut conversations[agent]);
        let len = said.len();
        match step {
            Step::Answer | Step::Repeat => {}
            Step::NewPrompt => said[0] = message(Role::System, number + 3),
            Step::DropOldest => drop(said.drain(1..if len > 40 { 3 } else { 1 })),
            Step::Reword => said[len - 1] = message(Role::Assistant, number + 50_000),
            Step::Rewind => said.truncate(len.div_ceil(2)),
            Step::Compact => said.truncate(1),
            Step::Copy => *said = first,
        }
        said.push(message(Role::User, if matches!(step, Step::Repeat) { 0 } else { number }));
        let (input, output) = (Context::from_iter(said.clone()), message(Role::Assistant, number));
        said.push(output.clone());
        let tools =
            (agent < 2).then(|| SharedJson::new(json!([{"name": "x".repeat(300 + agent)}])));
        let call = ModelCall { input, output: Some(output), tools, ..ModelCall::default() };
        Event::new(format!("c{number}"), call).by(agent.to_string())
    };
    steps.into_iter().enumerate().map(call).collect()
}

fn written(events: &[Event]) -> Vec<String> {
    let header = json!({"type": "run", "id": "r", "version": 2, "$events": events.len()});
    let lines = [header].into_iter().chain(lines_with_refs(events).map(Result::unwrap));
    lines.map(|line| format!("{line}\n")).collect()
}

fn without_records(events: &[Event]) -> Vec<Event> {
    events.iter().map(|event| Event { record: None, ..event.clone() }).collect()
}

#[test]
fn any_calls_read_back_the_same_and_leave_nothing_to_remember() {
    let steps = prop::collection::vec((0..3usize, prop::sample::select(&STEPS)), 1..30);
    let outcome = seeded(60).run(&steps, |steps| {
        let events = calls(steps);
        let lines = written(&events);
        // A file that was sent twice holds the run once.
        let imported = read(lines.concat().repeat(2));
        prop_assert_eq!(&imported.problems, &[]);
        prop_assert_eq!(without_records(imported.runs[0].events()), events);
        let mut held = 0;
        for line in lines {
            let refs = line.parse::<Value>().unwrap()["$refs"].take();
            let spans: Vec<[usize; 2]> =
                serde_json::from_value(refs["forget"].clone()).unwrap_or_default();
            held += refs["new"].as_object().map_or(0, |it| it.len());
            held += usize::from(refs["output"].is_number());
            held -= spans.iter().map(|[from, to]| to - from).sum::<usize>();
        }
        prop_assert_eq!(held, 0);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_size_is_linear_however_conversations_change() {
    use Step::*;
    for step in [Answer, Repeat, NewPrompt, DropOldest, Reword] {
        let size = |count| written(&calls((0..count).map(|it| (it % 3, step)))).concat().len();
        let (short, long) = (size(75), size(300));
        assert!(long < short * 17 / 4, "{step:?}: {short} bytes, then {long}");
    }
}

#[test]
fn a_lost_line_costs_later_inputs_only_its_own_messages() {
    let events = calls([(0, Step::Answer); 6]);
    let mut lines = written(&events);
    lines[3] = format!("{:.80}\n", lines[3]);
    let imported = read(lines.concat());
    let problems: Vec<_> =
        imported.problems.iter().map(|it| (it.line, &it.message[..25])).collect();
    let expected = [
        (None, "the run `r` lacks 1 of th"),
        (Some(4), "not valid JSON: this reco"),
        (Some(5), "its input lacks 2 of 8 me"),
    ];
    assert_eq!(problems, expected);
    let read = without_records(imported.runs[0].events());
    assert_eq!((read.len(), &read[..2]), (5, &events[..2]));
    let (whole, last) = (events[5].model_call().unwrap(), read[4].model_call().unwrap());
    let mut kept = whole.input.messages();
    kept.drain(5..7);
    assert_eq!((last.input.messages(), last.input_partial), (kept, true));
    assert_eq!((&last.tools, &last.output), (&whole.tools, &whole.output));
}

#[test]
fn a_trace_that_is_cut_between_lines_says_so() {
    let events = calls([(0, Step::Answer); 6]);
    let lines = written(&events);
    let start = read(lines[..4].concat());
    assert_eq!(without_records(start.runs[0].events()), events[..3]);
    assert!(start.problems[0].message.contains("lacks 3 of the 6 events"), "{:?}", start.problems);

    let end = read(lines[4..].concat());
    assert_eq!((end.runs[0].len(), end.problems.len()), (3, 1));
    assert!(end.problems[0].message.contains("its tools were on a line that is missing"));
    assert!(end.runs[0].events().iter().all(|it| it.model_call().unwrap().input_partial));
}

#[test]
fn references_cannot_ask_for_more_than_the_file_holds() {
    for (input, said) in [
        (json!([[0, 1], [0, 1]]), "overlap"),
        (json!([[1, 0]]), "ends before it begins"),
        (json!([[0, u32::MAX]]), "its input lacks"),
        (json!("all"), "cannot be read"),
    ] {
        let refs = json!({"input": input, "new": {"0": "Hello."}});
        let imported = read(json!({"type": "model_call", "input": 2, "$refs": refs}).to_string());
        assert!(imported.problems[0].message.contains(said), "{:?}", imported.problems);
        let call = imported.runs[0].events()[0].model_call().unwrap();
        assert!(call.input_partial && call.input.len() <= 1);
    }
    check_mutations(written(&calls(STEPS.map(|step| (0, step)))).concat());
}
