//! Forks of bare traces, from the command and through the API.

use std::process::{Command, Stdio};
use std::time::Duration;

use loopscope_tests::{Say, ScriptedModel};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::{Bench, eventually, of_type, signal};
use crate::sandbox::{Served, sample};

/// A support chat of four rounds: a greeting, a lookup, its report, and a goodbye.
fn support_chat(bench: &Bench) -> String {
    let call = json!({"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": r#"{"id": 7, "full": true}"#}});
    let traj = json!([
        {"role": "system", "content": "You help customers."},
        {"role": "user", "content": "Where is my order?"},
        {"role": "assistant", "content": "Which number has it?"},
        {"role": "user", "content": "Seven."},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "shipped on Monday"},
        {"role": "assistant", "content": "It left on Monday."},
        {"role": "user", "content": "Thanks."},
        {"role": "assistant", "content": "Goodbye."},
    ]);
    bench.import(
        &bench
            .sandbox
            .file("chat.json", json!([{"task_id": 1, "reward": 1.0, "traj": traj}]).to_string()),
    )
}

const NEW: [&str; 2] = ["--model", "openai/new"];

#[test]
fn live_calls_get_the_recorded_context_and_the_outcome_is_not_inherited() {
    let bench = Bench::replying([
        Say::call("find_order", json!({"full": true, "id": 7})),
        Say::text("Your parcel is on its way."),
        Say::text("Bye now."),
    ]);
    let parent = support_chat(&bench);
    let before = bench.events(&parent);
    let fork = bench.fork(&parent, 1, &NEW);
    assert_eq!((&fork["status"], &fork["outcome_basis"]), (&json!("unknown"), &json!("unknown")));
    assert_eq!((&fork["rounds"], &fork["model_calls"]), (&json!(4), &json!(3)));
    assert_eq!(fork["parent"], json!({"run": parent, "at": 1}));

    let asked = bench.model.asked();
    let opening = ["You help customers.", "Where is my order?", "Which number has it?", "Seven."];
    assert_eq!(asked[0].texts(), opening);
    assert_eq!(
        asked[0].body["tools"][0]["function"]["parameters"]["required"],
        json!(["id", "full"])
    );
    assert_eq!(
        asked[2].texts()[4..],
        ["", "shipped on Monday", "Your parcel is on its way.", "Thanks."]
    );

    let events = bench.events(&fork["id"]);
    let steps = events[1..].iter().filter(|event| event["type"] != "notice");
    let origins: Vec<_> = steps.map(|event| event["origin"].as_str().unwrap()).collect();
    assert_eq!(
        origins.join(" "),
        "recorded recorded recorded live replayed live replayed live live"
    );
    assert_eq!(of_type(&events, "message")[2]["reused_after_parting"], true);
    assert_eq!(bench.events(&parent), before);
    bench.sandbox.text(&["delete", &parent]);
    assert_eq!(bench.events(&fork["id"]), events);
}

#[test]
fn nothing_is_sent_or_stored_before_the_user_agrees() {
    let bench = Bench::replying([]);
    let parent = support_chat(&bench);
    for (args, said) in [
        (&["--at", "1", "--model", "openai/gpt-4o"][..], "Estimate:  $0.0"),
        (&["--at", "9", "--yes"], "there is no snapshot 9; this run's are 0 to 4"),
        (&["--at", "1", "--yes"], "the trace names no model"),
        (&["--at", "1", "--yes", "--model", "nowhere/m"], "cannot tell which server"),
        (&["--at", "1", "--yes", "--model", "critic=openai/m"], "no agent `critic`"),
        (&["--at", "1", "--yes", "--brake", "patience=3"], "there is no brake `patience`"),
        (&["--at", "1", "--yes", "--verify", ScriptedModel::KEY], "holds a key"),
        (&["--at", "1", "--yes", "--model", "openai/tiny"], "does not fit tiny"),
    ] {
        bench.sandbox.file(
            "home/config.toml",
            "[prices.tiny]\ninput = 0\noutput = 0\ncontext_window = 10\n",
        );
        let (code, error) = bench.failure(&[&["fork", &parent], args].concat());
        assert!(code == 2 && error.contains(said), "{args:?}: {code} {error}");
    }
    assert!(bench.model.asked().is_empty());
    assert_eq!(bench.json(&["runs"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_call_that_was_not_recorded_waits_for_an_answer_and_goes_on_without_paying_twice() {
    let bench =
        Bench::replying([Say::call("find_order", json!({"id": 8})), Say::text("Not found.")]);
    let fork = bench.fork(&support_chat(&bench), 1, &NEW);
    let id = fork["id"].as_str().unwrap();
    assert_eq!(fork["status"], "waiting");
    assert_eq!(bench.json(&["answer", id])["topic"]["args"], json!({"id": 8}));
    assert!(bench.failure(&["answer", id, ScriptedModel::KEY]).1.contains("holds a key"));

    assert_eq!(bench.json(&["answer", id, "--error", "no such order"])["status"], "unknown");
    let asked = bench.model.asked();
    assert_eq!((asked.len(), asked[1].last_text()), (3, "no such order".into()));
    let events = bench.events(&fork["id"]);
    let tool = of_type(&events, "tool_call")[0];
    assert_eq!((&tool["origin"], &tool["error"]), (&json!("simulated"), &json!("no such order")));
}

#[test]
fn a_simulated_tool_is_labelled_and_paid_for_but_starts_no_round() {
    let bench = Bench::replying([
        Say::call("find_order", json!({"id": 8})),
        Say::text("lost"),
        Say::text("Sorry."),
    ]);
    let fork = bench.fork(
        &support_chat(&bench),
        1,
        &["--model", "anthropic/new", "--on-miss", "simulate"],
    );
    assert_eq!((&fork["rounds"], &fork["model_calls"]), (&json!(4), &json!(4)));
    assert_eq!(bench.model.asked()[2].last_text(), "lost");
    assert_eq!(of_type(&bench.events(&fork["id"]), "tool_call")[0]["answered_by"], "model");
}

#[test]
fn edits_reach_the_model_and_an_edited_reply_is_not_asked_for() {
    let bench = Bench::replying([Say::text("Fine.")]);
    let parent = support_chat(&bench);
    let events = bench.events(&parent);
    let id = |kind, number: usize| of_type(&events, kind)[number]["id"].as_str().unwrap();
    let (result, reply) = (
        format!("{}=lost at sea", id("tool_call", 0)),
        format!("{}=It sank.", id("model_call", 2)),
    );
    bench.fork(
        &parent,
        2,
        &[&NEW[..], &["--prompt", "*=Be curt.", "--edit", &result, "--edit", &reply]].concat(),
    );
    let asked = bench.model.asked();
    assert_eq!((asked.len(), asked[0].system_prompt()), (1, "Be curt.".into()));
    assert_eq!(asked[0].texts()[5..], ["lost at sea", "It sank.", "Thanks."]);
}

#[test]
fn in_a_spin_only_the_turns_after_the_fork_are_replaced() {
    let bench = Bench::start(|asked| Say::text(format!("{} says {}", asked.model(), asked.number)));
    let (draft, review) = ("The same old draft again.", "Still not good enough.");
    let mut history = vec![json!({"role": "user", "content": "Write."})];
    let mut lines = Vec::new();
    for round in 1..=3 {
        let quote = [json!({"role": "user", "content": format!("Judge this: {draft}")})];
        for (agent, input, output) in [("maker", &history[..], draft), ("critic", &quote, review)] {
            lines.push(json!({"type": "model_call", "round": round, "agent": agent, "model": "old", "input": input, "output": output}));
        }
        lines.push(json!({"type": "state_write", "round": round, "key": "draft", "value": draft}));
        history.extend([
            json!({"role": "assistant", "content": draft}),
            json!({"role": "user", "content": review}),
        ]);
    }
    let fork = bench.fork(
        &bench.import(&bench.sandbox.trace("spin.jsonl", lines)),
        1,
        &["--model", "maker=openai/new"],
    );
    let asked = bench.model.asked();
    assert_eq!(asked[2].texts(), ["Write.", draft, review, "new says 0", "old says 1"]);
    assert_eq!(asked[3].texts(), ["Judge this: new says 2"]);
    let rounds = &bench.json(&["metrics", fork["id"].as_str().unwrap()])["rounds"];
    assert_eq!(
        (&rounds[0]["state_change_rate"], &rounds[2]["state_change_rate"]),
        (&json!(1.0), &Value::Null)
    );
}

#[test]
fn a_looser_brake_goes_past_the_recording_and_a_tighter_one_stops_where_the_what_if_does() {
    let bench = Bench::replying([Say::text("The very same words as before.")]);
    let parent = bench.import(&sample("checkout-spin.jsonl"));
    let looser = bench.fork(&parent, 14, &[&NEW[..], &["--brake", "max_rounds=16"]].concat());
    assert_eq!((&looser["rounds"], &looser["status"]), (&json!(16), &json!("budget_exceeded")));

    let free = bench.fork(&parent, 2, &NEW);
    let what_if =
        bench.json(&["whatif", free["id"].as_str().unwrap(), "--brake", "max_overlap=0.9"]);
    let braked = bench.fork(&parent, 2, &[&NEW[..], &["--brake", "max_overlap=0.9"]].concat());
    assert_eq!(braked["rounds"], what_if["runs"][0]["stop_round"]);
}

#[test]
fn a_turn_keeps_the_steps_that_came_again_even_where_their_tools_left_no_event() {
    let bench = Bench::replying([
        Say::call("search", json!({})),
        Say::text("A new answer."),
        Say::text("Bye."),
    ]);
    let say = |role: &str, text: &str| json!({"role": role, "content": text});
    let search = json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "search", "arguments": "{}"}}]});
    let found = json!({"role": "tool", "tool_call_id": "c", "content": "found"});
    let talk = [
        say("user", "Look."),
        search,
        found,
        say("assistant", "Old."),
        say("user", "Thanks."),
        say("assistant", "Bye."),
    ];
    let calls =
        [1, 3, 5].map(|at| json!({"type": "model_call", "input": talk[..at], "output": talk[at]}));
    bench.fork(&bench.import(&bench.sandbox.trace("calls.jsonl", calls)), 0, &NEW);
    assert_eq!(bench.model.asked()[2].texts(), ["Look.", "", "found", "A new answer.", "Thanks."]);
}

#[test]
fn a_trace_of_messages_alone_can_be_forked() {
    let bench = Bench::replying([Say::text("Agreed, at last.")]);
    let say = |agent: &str, text: &str| json!({"type": "message", "agent": agent, "payload": text});
    let lines = [
        say("user", "Pick a name."),
        say("ada", "Oak."),
        say("bob", "Elm."),
        say("ada", "Oak!"),
        say("bob", "Elm!"),
    ];
    let parent = bench.import(&bench.sandbox.trace("talk.jsonl", lines));
    let preview = bench.json(&["fork", &parent, "--at", "1", "--dry-run"]);
    // The two turns are given 5 and 6 tokens of talk, and the task if the run names one.
    assert!(preview["estimate"]["input_tokens"].as_u64() >= Some(11), "{preview}");
    let fork = bench.fork(&parent, 1, &NEW);
    assert_eq!(fork["rounds"], 2);
    assert_eq!(
        bench.model.asked()[1].texts()[1..],
        ["Pick a name.", "ada: Oak.", "Elm.", "ada: Agreed, at last."]
    );
}

#[test]
fn an_id_from_a_trace_does_not_reach_a_command_that_is_offered_for_pasting() {
    let bench = Bench::replying([Say::text("Hello.")]);
    let call = json!({"type": "model_call", "run": "a;echo b", "model": "m", "output": "Hi."});
    let parent = bench.import(&bench.sandbox.trace("a.jsonl", [call]));
    let printed = bench.command(&["fork", &parent, "--at", "0", "--yes"]).output().unwrap().stdout;
    assert!(String::from_utf8(printed).unwrap().contains("loopscope compare RUN "));
}

#[test]
fn a_refused_key_leaves_a_fork_that_says_so_and_holds_no_key() {
    let bench = Bench::replying([
        Say::text("One."),
        Say::error(401, &format!("Bad key {}", ScriptedModel::KEY)),
    ]);
    let (code, error) =
        bench.failure(&[&["fork", &support_chat(&bench), "--at", "0", "--yes"][..], &NEW].concat());
    assert!(code == 1 && error.contains("check the key in OPENAI_API_KEY"), "{error}");
    let fork = bench.newest_fork();
    assert_eq!((&fork["status"], &fork["model_calls"]), (&json!("failed"), &json!(1)));
    bench.assert_no_key(&fork["id"]);
}

#[test]
fn ctrl_c_cancels_and_a_kill_interrupts_and_both_keep_what_was_done() {
    for (name, status) in [("INT", "cancelled"), ("KILL", "interrupted")] {
        let bench = Bench::replying([Say::text("One."), Say::text("two").hanging()]);
        let mut command: Command = bench
            .command(&[&["fork", &support_chat(&bench), "--at", "0", "--yes"][..], &NEW].concat());
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the second call", || (bench.model.asked().len() == 2).then_some(()));
        signal(process.id(), name);
        assert!(!process.wait().unwrap().success());
        let fork = bench.newest_fork();
        assert_eq!(fork["status"], status);
        assert_eq!(
            of_type(&bench.events(&fork["id"]), "model_call")[0]["output"]["content"],
            "One."
        );
    }
}

#[tokio::test]
async fn the_api_previews_streams_asks_cancels_and_resumes() {
    let bench = Bench::replying([
        Say::call("find_order", json!({"id": 8})),
        Say::text("one two three four five six").hanging(),
        Say::text("Done."),
    ]);
    let parent = support_chat(&bench);
    let served = Served::start(bench.command(&["serve"]));
    let post = async |path: String, body| served.send(Method::POST, &path, body).await;
    let until = async |path: String, pointer: &str, wanted: Value| {
        for _ in 0..1200 {
            let found = served.get(&path).await;
            if found.pointer(pointer) == Some(&wanted) {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("{pointer} never became {wanted}");
    };
    assert_eq!(served.get("providers/openai/models").await[0], "approve");
    let request = json!({"at": 1, "model": "openai/new"});
    let preview = post(format!("runs/{parent}/fork/preview"), request.clone()).await;
    assert_eq!(
        (&preview["kind"], &preview["estimate"]["model_calls"]),
        (&json!("trace"), &json!(3))
    );

    let fork = post(format!("runs/{parent}/fork"), request).await;
    let at = |route: &str| format!("runs/{}/{route}", fork["id"].as_str().unwrap());
    let live = until(at("live"), "/question/topic/tool", json!("find_order")).await;
    post(
        at("answer"),
        json!({"question": live["question"]["id"], "answer": {"kind": "text", "text": "gone"}}),
    )
    .await;
    until(at("live"), "/partial/text", json!("one two three four ")).await;
    assert_eq!(bench.json(&["cancel", fork["id"].as_str().unwrap()])["status"], "cancelled");
    until(at("live"), "/can_resume", json!(true)).await;
    post(at("resume"), json!({})).await;
    until(at("live"), "/has_owner", json!(false)).await;
    assert_eq!(bench.newest_fork()["status"], "unknown");
    assert_eq!(bench.model.asked()[2].body, bench.model.asked()[1].body);
}
