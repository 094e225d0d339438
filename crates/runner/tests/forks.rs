//! What a fork may change, and what it refuses.

use serde_json::{Value, json};

use crate::harness::{Ran, agent, in_order, run};

async fn chat(extra: &str) -> Ran {
    let scripts = [
        in_order("a", &["say Rome?", "say Good."]),
        in_order("b", &["say Yes."]),
        in_order("other", &["say Oslo!"]),
    ];
    run(&format!(
        "task = 'Pick.'\n{}{}{extra}\n[brakes]\nmax_rounds = 2\n{}",
        agent("a", ""),
        agent("b", ""),
        scripts.concat()
    ))
    .await
}

fn blockers(ran: &Ran, request: Value, is_foreign: bool) -> Vec<&'static str> {
    ran.plan(request, is_foreign)
        .unwrap()
        .preview
        .blockers
        .into_iter()
        .map(|it| it.kind.into())
        .collect()
}

#[tokio::test]
async fn changes_pass_on_to_the_forks_of_a_fork() {
    let parent = chat("").await;
    let fork = parent.fork(json!({"at": 1, "agent_models": {"a": "scripted/other"}, "prompts": {"b": "Be brief."}})).await;
    assert!(
        fork.last_prompt("b").starts_with("Be brief.") && fork.last_prompt("b").contains("Oslo!")
    );
    assert_eq!(fork.prompts("b")[0], parent.prompts("b")[0]);
    let again = fork.fork(json!({"at": 1, "brakes": {"max_rounds": 3}})).await;
    assert_eq!((again.prompts("b")[1].clone(), again.rounds()), (fork.last_prompt("b"), 3));
}

#[tokio::test]
async fn an_edited_reply_reaches_everyone() {
    let parent = chat("").await;
    let calls = parent.of_type("model_call");
    for edited in [0, 2] {
        let fork = parent
            .fork(json!({"at": 1, "edits": [{"event": calls[edited]["id"], "text": "Paris?"}]}))
            .await;
        assert!(fork.last_prompt("b").contains("[a, inform] Paris?"));
    }
    let late =
        parent.plan(json!({"at": 1, "edits": [{"event": calls[3]["id"], "text": "x"}]}), false);
    assert!(late.err().unwrap().to_string().contains("comes after the fork point"));
}

#[tokio::test]
async fn unknown_guards_agents_and_models_are_named() {
    let parent = chat("").await;
    for (request, said) in [
        (json!({"at": 1, "guards": {"gait": true}}), "no guard `gait`"),
        (json!({"at": 1, "guards": {"consult": "often"}}), "cannot be `often`"),
        (json!({"at": 1, "prompts": {"c": ""}}), "no agent `c`"),
        (json!({"at": 1, "model": "scripted/c"}), "no script `c`"),
        (json!({"at": 9}), "no snapshot 9"),
    ] {
        let error = parent.plan(request, false).err().unwrap().to_string();
        assert!(error.contains(said), "{error}");
    }
    assert_eq!(blockers(&parent, json!({"at": 1, "model": "openai/gpt-4o"}), false), ["model"]);
}

#[tokio::test]
async fn a_foreign_loop_runs_no_command_without_consent() {
    let mut parent = chat("").await;
    assert!(blockers(&parent, json!({"at": 1, "verify": "true"}), true).is_empty());
    let text = parent.header.extra["loop"]["text"].as_str().unwrap().to_owned();
    let with_shell = text.replace("name = \"b\"", "name = \"b\"\ntools = ['run']");
    for text in ["[tools.x]\ncommand = 'x'", "[mcp.x]\ncommand = 'x'", "[verifier]\ncommand = 'x'"]
        .map(|it| format!("{text}{it}"))
        .into_iter()
        .chain([with_shell])
    {
        parent.header.extra["loop"]["text"] = text.into();
        assert_eq!(blockers(&parent, json!({"at": 1}), true), ["consent"]);
        assert!(blockers(&parent, json!({"at": 1, "allow_command": true}), true).is_empty());
        assert!(blockers(&parent, json!({"at": 1}), false).is_empty());
    }
    parent.header.extra["loop"]["text"] = text.into();
    parent.header.extra["run_spec"]["check"] = json!({"command": "x", "timeout_ms": 1000});
    assert_eq!(blockers(&parent, json!({"at": 1}), true), ["consent"]);
    parent.header.extra.remove("run_spec");
    parent.header.extra["loop"]["changes"]["verify"] = "x".into();
    assert_eq!(blockers(&parent, json!({"at": 1}), true), ["consent"]);
}

#[tokio::test]
async fn a_foreign_trace_writes_nothing_outside_the_workspace() {
    let mut parent = chat("[files]\nnote = 'hi'").await;
    for event in &mut parent.events {
        if let loopscope_trace::Body::StateWrite(write) = &mut event.body {
            write.key = "file:../escaped".into();
        }
    }
    let fork = parent.fork(json!({"at": 1})).await;
    assert_eq!((fork.file("../escaped"), &fork.end()["status"]), (None, &json!("failed")));
}
