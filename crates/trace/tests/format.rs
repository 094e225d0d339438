//! The trace format: what is read, what is kept and what is refused.

#![allow(clippy::unwrap_used)]

use loopscope_trace::{
    Body, ChatMessage, Context, Event, Line, Marks, ParseError, Role, Timestamp, json, one_line,
    truncate,
};
use serde_json::{Value, json};

fn event(line: Value) -> Event {
    Line::parse(line).unwrap().event.unwrap()
}

#[test]
fn every_type_is_written_as_it_was_read() {
    let user = json!({"role": "user", "content": "hi"});
    let reply = json!({"role": "assistant", "content": "hello"});
    for mut line in [
        json!({"type": "message", "to": ["a", "b"], "intent": "ask", "payload": {"z": 1, "a": 2}}),
        json!({"type": "model_call", "model": "m", "input": [user], "output": reply,
               "usage": {"input_tokens": 3, "output_tokens": 0}, "cost_usd": 0.5}),
        json!({"type": "tool_call", "tool": "t", "args": {}, "error": "no", "error_kind": "denied"}),
        json!({"type": "state_read", "key": "k", "version": 2}),
        json!({"type": "state_write", "key": "k", "value": null, "based_on": 1, "rejected": "stale"}),
        json!({"type": "snapshot", "round": 0, "state": {"k": [1]}}),
        json!({"type": "arbitration", "level": "human", "parties": ["a"], "verdict": "a"}),
        json!({"type": "verification", "passed": false, "problems": [{"text": "x", "line": 3}]}),
        json!({"type": "compaction", "tokens_before": 9, "summary": "s"}),
        json!({"type": "brake", "brake": "max_rounds", "action": "stop"}),
        json!({"type": "end", "status": "budget_exceeded", "reason": "r"}),
        json!({"type": "heartbeat", "load": 0.25}),
    ] {
        let common = json!({"id": "e", "agent": "a", "origin": "live", "mine": {"kept": true}});
        line.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let written = serde_json::to_value(event(line.clone())).unwrap();
        assert_eq!(json::canonical(&written), json::canonical(&line));
    }
}

#[test]
fn a_field_that_cannot_be_read_is_reported_and_kept() {
    let line = Line::parse(json!({"type": "message", "payload": "x", "round": "two"})).unwrap();
    assert_eq!(line.warnings, ["`round` should be a whole number from 0, not \"two\""]);
    assert_eq!(line.event.unwrap().extra["unreadable"], json!({"round": "two"}));
}

#[test]
fn what_is_no_event_is_refused_with_its_cause() {
    assert_eq!(Line::parse(json!([1])), Err(ParseError::NotAnObject));
    assert_eq!(Line::parse(json!({"agent": "a"})), Err(ParseError::NoType));
    assert_eq!(Line::parse(json!({"type": "run", "version": 3})), Err(ParseError::NewerVersion(3)));
}

#[test]
fn the_agent_protocol_is_a_message() {
    let line = json!({"sender_id": "a", "receiver_id": "b", "trace_id": "t", "message_id": 7});
    let line = Line::parse(line).unwrap();
    let event = line.event.unwrap();
    assert_eq!(
        (line.run.unwrap(), event.id, event.agent.unwrap()),
        ("t".into(), "7".into(), "a".into())
    );
    assert!(matches!(event.body, Body::Message(message) if message.to == Some(json!("b"))));
}

#[test]
fn every_spelling_of_a_time_gives_the_same_instant() {
    for time in [
        json!("2025-06-15T15:06:40Z"),
        json!("2025-06-15T17:06:40+02:00"),
        json!("2025-06-15 15:06:40"),
        json!(1_750_000_000),
        json!("1750000000.0"),
        json!(1_750_000_000_000_u64),
        json!(1_750_000_000_000_000_000_u64),
    ] {
        let micros = Timestamp::from_json(&time).map(Timestamp::micros);
        assert_eq!(micros, Some(1_750_000_000_000_000), "{time}");
    }
}

#[test]
fn a_long_context_shares_its_beginning_and_drops_without_recursion() {
    let message = |number: usize| ChatMessage::new(Role::User, number.to_string());
    let long: Context = (0..100_000).map(message).collect();
    let mut other = long.truncated(70_000);
    other.push(message(0));
    assert_eq!((long.shared_len(&other), other.len()), (70_000, 70_001));
}

/// One line of each kind that has marks, and the loop runner's own types.
fn own_lines() -> Vec<Value> {
    let checkpoint =
        json!({"database": null, "thread_id": "t", "checkpoint_id": "c", "next": ["a"]});
    vec![
        json!({"type": "reminder", "guard": "brake", "to": "a", "text": "x", "then": "consult"}),
        json!({"type": "reminder", "guard": "escalate", "to": ["a"], "text": ""}),
        json!({"type": "question", "question": "approve:e3.0", "text": "May I?", "reusable": true}),
        json!({"type": "tool_started", "tool": "pay", "idempotency_key": "k"}),
        json!({"type": "message", "intent": "input", "payload": "x", "name": "n", "source": "s", "hash": "h"}),
        json!({"type": "message", "intent": "answer", "payload": "x", "question": "q", "is_reply": true}),
        json!({"type": "model_call", "purpose": "weigh_advice", "edited": true, "scripted": true}),
        json!({"type": "model_call", "priced_as": "m", "estimated_input_tokens": 9, "estimated_output_tokens": 2, "unfinished": true, "response_id": "r", "exchange": {"a": 1}}),
        json!({"type": "tool_call", "tool": "t", "args": {}, "pending": true, "log": "l", "answered_by": "model"}),
        json!({"type": "tool_call", "tool": "t", "args": {}, "held": true, "shown": "s", "spilled_to": "p"}),
        json!({"type": "state_write", "key": "k", "value": 1, "kind": "fact", "source": "s", "evidence": "e"}),
        json!({"type": "state_write", "key": "k", "value": 1, "checked": true, "base64": "AA==", "executable": true}),
        json!({"type": "snapshot", "state": {}, "partial": true, "checkpoint": checkpoint}),
        json!({"type": "arbitration", "level": "arbiter", "parties": [], "undecided": "u"}),
        json!({"type": "verification", "relies_on": ["a*"], "tampered": ["a1"]}),
        json!({"type": "compaction", "open_items": "", "replayed_from": "e1", "reused_after_parting": true}),
        json!({"type": "notice", "kind": "unrecorded", "text": "", "requests": {"a/b": 2}, "posted": true}),
        json!({"type": "end", "status": "failed", "reply": "r", "best_round": 2, "outcome": "partial"}),
    ]
}

/// Reads `line`, and checks that it is written back whole and without a warning.
fn round_trip(mut line: Value) -> Event {
    (line["id"], line["origin"]) = (json!("e"), json!("live"));
    let read: Line = serde_json::from_str(&line.to_string()).unwrap();
    assert_eq!(read.warnings, [""; 0]);
    let event = read.event.unwrap();
    assert_eq!(serde_json::to_value(&event).unwrap(), line);
    event
}

#[test]
fn our_own_events_and_marks_are_typed() {
    for event in own_lines().into_iter().map(round_trip) {
        assert!(event.extra.is_empty() && !matches!(event.body, Body::Unknown { .. }), "{event:?}");
    }
}

#[test]
fn our_names_with_other_values_are_kept_as_unknown_fields() {
    let standard = [
        "type", "intent", "payload", "args", "key", "value", "kind", "state", "level", "parties",
        "status",
    ];
    let strange = [json!(false), json!(null), json!(2.0), json!([1]), json!({"brake": null})];
    for line in own_lines() {
        let is_standard = |key: &str| {
            standard.contains(&key)
                || [("tool_call", "tool"), ("notice", "text")]
                    .iter()
                    .any(|it| line["type"] == it.0 && key == it.1)
        };
        for key in line.as_object().unwrap().keys().filter(|key| !is_standard(key)) {
            for value in strange.iter().filter(|it| key != "exchange" || !it.is_object()) {
                let mut line = line.clone();
                line[key] = value.clone();
                assert_eq!(round_trip(line).extra.get(key), Some(value), "{key}");
            }
        }
    }
    for line in [
        json!({"type": "reminder", "guard": "night", "text": "Lock up."}),
        json!({"type": "model_call", "purpose": "planning"}),
        json!({"type": "message", "payload": "x", "name": "a", "source": "web", "pending": true}),
        json!({"type": "snapshot", "state": {}, "checkpoint": {"checkpoint_id": "c", "next": [], "step": 1}}),
        json!({"type": "state_write", "key": "k", "value": 1, "kind": "hunch"}),
    ] {
        assert_eq!(*round_trip(line).marks, Marks::default());
    }
    round_trip(
        json!({"type": "tool_call", "tool": "t", "args": {}, "held": true, "refused": true}),
    );
}

#[test]
fn marks_add_one_pointer_to_an_event() {
    assert_eq!(size_of_val(&event(json!({"type": "end"})).marks), size_of::<usize>());
}

#[test]
fn text_is_cut_between_characters() {
    assert_eq!([truncate("循环次数", 2), truncate("循环", 2)], ["循环…", "循环"]);
    assert_eq!([one_line(" a \n b  c", 4), one_line(" a \n b ", 3)], ["a b…", "a b"]);
}
