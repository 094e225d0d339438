//! A session that is derived a trace at a time equals the one that is derived at once.

use std::cell::Cell;

use loopscope_import::spans::{self, Mapper, Settled, Trace};
use loopscope_trace::Event;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{chat, decoded, request, span};
use crate::common::seeded;

/// The spans of turn `number`, which begins at `second`. Kinds from 8 on are rare in a session.
fn turn(number: u8, second: u64, kind: u8, back: u8) -> Vec<Value> {
    let asked = format!("c{}", number.saturating_sub(back));
    let asks = json!([{"role": "assistant", "parts": [
        {"type": "tool_call", "id": format!("c{number}"), "name": "look", "arguments": {}}]}]);
    let told = json!([{"role": "tool", "parts": [
        {"type": "tool_call_response", "id": asked, "response": format!("seen by {number}")}]}]);
    let said = |more| chat(&format!("question {number}"), &format!("answer {number}"), more);
    let tool = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"});
    let agent = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"});
    let with = |mut base: Value, key: &str, value: Value| {
        base[key] = value;
        base
    };
    let all = match kind {
        0 => vec![said(json!({}))],
        1 => vec![said(json!({"gen_ai.output.messages": asks}))],
        2 => vec![said(json!({"gen_ai.input.messages": told, "gen_ai.output.messages": asks}))],
        3 => vec![with(tool, "gen_ai.tool.call.id", asked.into())],
        4 => vec![tool],
        5 => vec![agent, said(json!({"gen_ai.output.messages": asks})), tool],
        6 => vec![chat(&format!("answer {}", number.saturating_sub(back)), "passed on", json!({}))],
        7 => vec![json!({"gen_ai.operation.name": "chat"})],
        8 => vec![said(json!({"loop.name": "named", "name": "root"}))],
        9 => vec![said(json!({"loop.run": "declared"}))],
        10 => vec![json!({"loop.message.payload": "Stop.", "loop.agent": "user"})],
        11 => vec![json!({"loop.arbitration.level": "human", "loop.state.draft": number})],
        12 => vec![with(agent, "input.value", "Begin.".into()), tool],
        13 => vec![with(agent, "gen_ai.usage.input_tokens", 7.into()), tool],
        14 => vec![said(json!({"session.id": "other"}))],
        _ => vec![json!({"loop.end.status": "succeeded"})],
    };
    let each = (1..).zip(all).map(|(id, mut attributes): (u8, Value)| {
        attributes.as_object_mut().unwrap().entry("session.id").or_insert("s".into());
        span(number, (id, u8::from(id > 1)), (second, second + 2), attributes)
    });
    each.collect()
}

/// Adds spans one by one, checks every step, and returns how many did not need the whole run.
fn appended_steps(sent: &[Value]) -> Result<usize, TestCaseError> {
    let (mut mapper, mut traces) = (Mapper::default(), Vec::<(String, Trace)>::new());
    let (mut settled, mut events, mut appended) = (None::<Settled>, Vec::<Event>::new(), 0);
    for span in decoded(&[request("one", "library", sent)]) {
        if traces.iter().all(|(id, _)| id != span.trace()) {
            traces.push((span.trace().into(), Trace::new(span.trace(), "otlp", None)));
        }
        let (_, own) = traces.iter_mut().find(|(id, _)| id == span.trace()).unwrap();
        own.add(&span, &mut mapper);
        let is_late = settled.as_ref().is_some_and(|it| it.covers(own));
        let all: Vec<_> = traces.iter().map(|it| &it.1).filter(|it| it.ties().is_some()).collect();
        let whole = spans::derive(&all).remove(0);
        let extended = settled.as_mut().filter(|_| !is_late).and_then(|settled| {
            let later: Vec<_> = all.iter().copied().filter(|it| !settled.covers(it)).collect();
            Some((settled.event_count(), settled.extend(&later)?, settled.header().clone()))
        });
        let Some((kept, more, header)) = extended else {
            (settled, events) = (whole.settled, whole.events);
            continue;
        };
        events.truncate(kept);
        events.extend(more);
        prop_assert_eq!(json!(events), json!(whole.events));
        prop_assert_eq!(header, whole.header);
        appended += 1;
    }
    Ok(appended)
}

#[test]
fn appending_gives_what_deriving_the_whole_session_does() {
    let kind = prop_oneof![12 => 0..8_u8, 1 => 8..16_u8];
    let back = prop_oneof![6 => Just(1_u8), 1 => 2..9_u8];
    // Turns last two seconds, so these follow, touch and overlap the one before, or come late.
    let step = prop_oneof![12 => Just(3_i64), 2 => Just(2), 1 => Just(1), 1 => -20..0_i64];
    let appended = Cell::new(0);
    let outcome = seeded(80).run(&prop::collection::vec((kind, back, step), 8..32), |turns| {
        let (mut sent, mut latest) = (Vec::new(), 100);
        for (number, (kind, back, step)) in (1..).zip(turns) {
            sent.extend(turn(number, (latest + step) as u64, kind, back).into_iter().rev());
            latest += step.max(0);
        }
        appended.set(appended.get() + appended_steps(&sent)?);
        Ok(())
    });
    outcome.unwrap();
    assert!(appended.get() > 300, "only {} steps were appended", appended.get());
}

#[test]
fn a_plain_session_is_derived_whole_only_while_it_is_short() {
    let turns = (1..=60).flat_map(|number| turn(number, 3 * u64::from(number), 2, 1));
    assert_eq!(appended_steps(&Vec::from_iter(turns)).unwrap(), 55);
}
