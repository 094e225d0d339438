//! Joining subagents' files to their parents.

use loopscope_trace::Event;
use serde_json::{Value, json};

use super::Fixture;

pub fn line(agent: Option<&str>, second: u32, role: &str, content: Value) -> String {
    let id = format!("{}{second}", agent.unwrap_or("m"));
    let line = json!({
        "type": role, "uuid": id, "sessionId": "s", "isSidechain": agent.is_some(), "agentId": agent,
        "timestamp": format!("2026-03-01T10:00:{second:02}Z"),
        "message": {"id": id, "role": role, "content": content},
    });
    format!("{line}\n")
}

pub fn parent() -> String {
    let spawn = |id, prompt| json!({"type": "tool_use", "id": id, "name": "Task", "input": {"prompt": prompt}});
    line(None, 1, "user", json!("Look around."))
        + &line(
            None,
            2,
            "assistant",
            json!([spawn("t1", "Look left."), spawn("t2", "Look right.")]),
        )
}

pub fn child(agent: &str, prompt: &str, answer: &str) -> String {
    line(Some(agent), 3, "user", json!(prompt)) + &line(Some(agent), 4, "assistant", json!(answer))
}

fn outline(events: &[Event]) -> Vec<String> {
    let row = |event: &Event| {
        let under = event.parent_agent.as_ref().map(|it| format!("<{it}")).unwrap_or_default();
        format!("{} {}{under}", event.body.kind(), event.agent.as_deref().unwrap_or_default())
    };
    events.iter().map(row).collect()
}

#[tokio::test]
async fn a_session_joins_its_own_folder_and_a_folder_joins_the_rest() {
    let fixture = Fixture::new().await;
    fixture.write("s/subagents/agent-a.jsonl", child("a", "Look right.", "A door."));
    fixture.write("agent-b.jsonl", child("b", "Look left.", "A wall."));
    fixture.put("s.jsonl", parent() + &line(None, 9, "assistant", json!("Done."))).await;
    assert_eq!(fixture.import("agent-b.jsonl").await.runs, ["agent-b-s"]);
    assert_eq!(fixture.events("s").await.len(), 7);

    assert_eq!(fixture.import("").await.runs, ["s"]);
    assert_eq!(fixture.runs().await, ["s"]);
    let events = fixture.events("agent-b-s").await;
    let expected = [
        "message user",
        "model_call claude",
        "tool_call claude",
        "message claude",
        "model_call agent-b<claude",
        "tool_call claude",
        "message claude",
        "model_call agent-a<claude",
        "model_call claude",
    ];
    assert_eq!(outline(&events), expected);
    assert_eq!(events[3].sources, [events[2].id.clone()]);
    let record = fixture.record("s", 4).await;
    assert!(record.path.ends_with("agent-b.jsonl"));

    let revision = fixture.revision().await;
    for name in ["", "s.jsonl", "agent-b.jsonl"] {
        assert_eq!(fixture.import(name).await.runs, ["s"]);
    }
    assert_eq!(fixture.revision().await, revision);
}

#[tokio::test]
async fn growing_parts_give_what_whole_ones_do() {
    let more = line(Some("a"), 5, "assistant", json!("And a key."));
    let done = line(None, 9, "assistant", json!("Done."));
    let (whole, grown) = (Fixture::new().await, Fixture::new().await);
    whole.write("agent-a.jsonl", child("a", "Look left.", "A wall.") + &more);
    whole.write("s.jsonl", parent() + &done);
    whole.import("").await;

    grown.write("agent-a.jsonl", child("a", "Look left.", "A wall."));
    grown.import("").await;
    grown.write("s.jsonl", line(None, 1, "user", json!("Look around.")));
    grown.import("").await;
    grown.write("s.jsonl", parent() + &done);
    grown.import("s.jsonl").await;
    assert_eq!(grown.texts("s").await, ["Look around.", "Look left.", "A wall.", "Done."]);
    grown.append("agent-a.jsonl", more);
    grown.import("agent-a.jsonl").await;
    // Sources are numbered in the order in which they were stored.
    let unplaced = |events: Vec<Event>| {
        Vec::from_iter(events.into_iter().map(|it| Event { record: None, ..it }))
    };
    assert_eq!(unplaced(grown.events("s").await), unplaced(whole.events("s").await));
}

#[tokio::test]
async fn a_subagent_without_a_call_is_placed_by_its_time() {
    let fixture = Fixture::new().await;
    fixture.write("agent-w.jsonl", child("w9", "Warmup", "Ready."));
    fixture.write("s.jsonl", parent() + &line(None, 9, "assistant", json!("Done.")));
    fixture.import("").await;
    assert_eq!(fixture.texts("s").await, ["Look around.", "Warmup", "Ready.", "Done."]);
}

#[tokio::test]
async fn subagents_are_named_by_their_descriptions_and_warm_ups_are_one() {
    let fixture = Fixture::new().await;
    let input = json!({"description": "Survey the hall", "prompt": "Look left."});
    let spawn = json!([{"type": "tool_use", "id": "t1", "name": "Agent", "input": input}]);
    fixture.write("s.jsonl", line(None, 2, "assistant", spawn));
    fixture.write("agent-a.jsonl", child("a", "Look left.", "A wall."));
    fixture.write("agent-w8.jsonl", child("w8", "Warmup", "Ready."));
    fixture.write("agent-w9.jsonl", child("w9", "Warmup", "Ready too."));
    fixture.import("").await;
    let mut calls = outline(&fixture.events("s").await);
    calls.retain(|row| row.starts_with("model_call"));
    let names = ["claude", "Survey the hall<claude", "warm-up<claude", "warm-up<claude"];
    assert_eq!(calls, names.map(|name| format!("model_call {name}")));
}
