use loopscope_trace::{Body, ErrorKind, ModelCall, Role};
use serde_json::{Value, json};

use crate::common::{Run, check_corpus, check_mutations, counts, fixture, read};

fn sample() -> String {
    std::fs::read_to_string(fixture("claude-code.jsonl")).unwrap()
}

fn calls(run: &Run) -> Vec<&ModelCall> {
    run.events().iter().filter_map(|event| event.model_call()).collect()
}

fn line(uuid: &str, parent: Value, role: &str, text: &str, more: Value) -> String {
    let message = json!({"id": format!("msg_{uuid}"), "role": role, "content": text});
    let mut line = json!({
        "type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s1", "message": message,
    });
    line.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    format!("{line}\n")
}

#[test]
fn a_reply_in_pieces_is_one_call_with_its_fullest_usage() {
    let imported = read(sample());
    let calls = calls(&imported.runs[0]);
    assert_eq!(calls.len(), 3);
    assert_eq!((calls[0].usage.input_tokens, calls[0].usage.output_tokens), (Some(130), Some(64)));
    assert_eq!(calls[0].output.as_ref().unwrap().tool_calls.len(), 2);
    let context = calls[1].input.messages_from(2);
    let roles: Vec<_> = context.iter().map(|message| message.role).collect();
    assert_eq!(roles, [Role::Assistant, Role::Tool, Role::Tool, Role::User, Role::User]);
    assert_eq!(Some(context[0]), calls[0].output.as_ref());
    assert!(calls[1].input_partial);
}

#[test]
fn the_task_is_what_the_person_typed() {
    let run = read(sample()).runs.remove(0);
    assert_eq!(run.declared_id.as_deref(), Some("s1"));
    assert_eq!(run.header.task.as_deref(), Some("Totals are a cent off."));
    assert_eq!(run.header.name.as_deref(), Some("Fix the tax rounding"));
}

#[test]
fn a_denial_and_an_interruption_each_show_once() {
    let run = read(sample()).runs.remove(0);
    let tools: Vec<_> = run.events().iter().filter_map(|event| event.tool_call()).collect();
    assert!(!tools[0].failed(), "the log flags errors, so the wording does not decide");
    assert_eq!(tools[1].error_kind, Some(ErrorKind::Denied));
    let interruptions = run.events().iter().filter(|event| {
        matches!(&event.body, Body::Message(said) if said.intent.as_deref() == Some("interrupt"))
    });
    assert_eq!(interruptions.map(|event| event.id.as_str()).collect::<Vec<_>>(), ["u4"]);
}

#[test]
fn a_compaction_replaces_the_context() {
    let run = read(sample()).runs.remove(0);
    let compaction = run.events().iter().find(|event| event.id == "c1").unwrap();
    let Body::Compaction(compaction) = &compaction.body else { panic!("{compaction:?}") };
    assert_eq!(compaction.tokens_before, Some(900));
    assert_eq!(compaction.summary.as_deref(), Some("So far: totals are off."));
    assert_eq!(calls(&run)[2].input.len(), 1);
}

#[test]
fn repeated_lines_change_nothing() {
    let twice: String = sample().lines().map(|line| format!("{line}\n{line}\n")).collect();
    let ids = |run: &Run| run.events().iter().map(|it| it.id.clone()).collect::<Vec<_>>();
    let once = read(sample()).runs;
    for text in [twice, sample().repeat(2)] {
        let again = read(text).runs;
        assert_eq!(counts(&again), counts(&once));
        assert_eq!(ids(&again[0]), ids(&once[0]));
    }
}

#[test]
fn a_rewound_prompt_drops_what_it_replaced() {
    let lines = [
        line("u1", Value::Null, "user", "first", json!({})),
        line("a1", json!("u1"), "assistant", "one", json!({})),
        line("u2", json!("a1"), "user", "a mistake", json!({})),
        line("a2", json!("u2"), "assistant", "two", json!({})),
        line("u3", json!("a1"), "user", "second", json!({})),
        line("a3", json!("u3"), "assistant", "three", json!({})),
    ];
    let run = read(lines.concat()).runs.remove(0);
    let context = calls(&run)[2].input.messages();
    assert_eq!(context.iter().map(|it| it.text()).collect::<Vec<_>>(), ["first", "one", "second"]);
}

#[test]
fn inline_sidechains_are_subagents_with_their_own_contexts() {
    let side = || json!({"isSidechain": true});
    let lines = [
        line("u1", Value::Null, "user", "Look twice.", json!({})),
        line("x1", Value::Null, "user", "Look left.", side()),
        line("y1", Value::Null, "user", "Look right.", side()),
        line("x2", json!("x1"), "assistant", "A wall.", side()),
        line("y2", json!("y1"), "assistant", "A door.", side()),
    ];
    let run = read(lines.concat()).runs.remove(0);
    let last = run.events().last().unwrap();
    assert_eq!(last.agent.as_deref(), Some("subagent-2"));
    assert_eq!(last.parent_agent.as_deref(), Some("claude"));
    assert_eq!(last.model_call().unwrap().input.messages()[0].text(), "Look right.");
}

#[test]
fn a_subagents_file_names_its_parent() {
    let own = json!({"isSidechain": true, "agentId": "ab12"});
    let run = read(line("x1", Value::Null, "user", "Look left.", own)).runs.remove(0);
    assert_eq!(run.declared_id.as_deref(), Some("agent-ab12-s1"));
    let link = run.subagent_of.unwrap();
    assert_eq!(link.parent, "s1");
    assert_eq!(link.spawn_hints, ["Look left.", "ab12"]);
}

#[test]
fn a_warm_up_is_no_task_and_its_call_still_counts() {
    let own = || json!({"isSidechain": true, "agentId": "ab12"});
    let text = line("x1", Value::Null, "user", "Warmup", own())
        + &line("x2", json!("x1"), "assistant", "Ready.", own());
    let run = read(text).runs.remove(0);
    assert_eq!((run.header.task.as_deref(), run.header.name.as_deref()), (None, Some("Warm-up")));
    assert_eq!(run.header.tags, ["warm-up"]);
    assert_eq!((calls(&run).len(), run.events()[1].agent.as_deref()), (1, Some("warm-up")));
}

#[test]
fn a_compaction_keeps_the_messages_that_it_lists() {
    let kept = json!({"preservedMessages": {"anchorUuid": "s", "uuids": ["u2", "a2"]}});
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "uuid": "c", "compactMetadata": kept});
    let lines = [
        line("u1", Value::Null, "user", "first", json!({})),
        line("a1", json!("u1"), "assistant", "one", json!({})),
        line("u2", json!("a1"), "user", "second", json!({})),
        line("a2", json!("u2"), "assistant", "two", json!({})),
        format!("{boundary}\n"),
        line("s", json!("c"), "user", "So far.", json!({"isCompactSummary": true})),
        line("a3", json!("s"), "assistant", "three", json!({})),
    ];
    let run = read(lines.concat()).runs.remove(0);
    let context = calls(&run)[2].input.messages();
    assert_eq!(
        context.iter().map(|it| it.text()).collect::<Vec<_>>(),
        ["So far.", "second", "two"]
    );
}

#[test]
fn a_file_without_messages_gives_no_run_and_no_problem() {
    for text in [r#"{"type":"summary","summary":"Old","leafUuid":"x"}"#, r#"{"agentType":"Plan"}"#]
    {
        let imported = read(text);
        assert_eq!((imported.runs.len(), imported.problems.len()), (0, 0));
    }
}

#[test]
fn damage_never_panics() {
    check_mutations(sample());
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_corpus_gives_its_counts() {
    check_corpus("claude-code/", |_, _| false);
}

#[test]
fn a_line_reads_the_same_whatever_is_in_the_fields_that_do_not_matter() {
    let line = |odd: &str| {
        let usage = r#"{"input_tokens": "7", "output_tokens": 2}"#;
        let message = format!(r#"{{"id": 5, "content": "Done.", "usage": {usage}}}"#);
        format!(
            r#"{{{odd} "type": "assistant", "uuid": "u", "sessionId": "s", "message": {message}}}"#
        )
    };
    let plain = read(line(""));
    let call = plain.runs[0].events()[0].model_call().unwrap();
    assert_eq!((&*plain.runs[0].events()[0].id, call.usage.input_tokens), ("5", Some(7)));
    for odd in [
        r#""type": "user", "uuid": "first of two","#,
        r#""toolUseResult": [{"originalFile": 1}], "attachment": "none","#,
        r#""isMeta": {}, "agentId": [], "costUSD": "free", "subtype": 1.5,"#,
        r#""toolUseResult": {"originalFile": "\ud83d"}, "isSidechain": False,"#,
    ] {
        let imported = read(line(odd));
        assert_eq!(
            (imported.runs[0].events(), imported.problems),
            (plain.runs[0].events(), vec![])
        );
    }
}
