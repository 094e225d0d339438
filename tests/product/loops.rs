//! Loop files through the command and the API.

use loopscope_tests::{Say, ScriptedModel};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::sandbox::{Sandbox, sample};

const LOOPS: [&str; 7] = [
    "healthy",
    "spin",
    "dispute",
    "invented-requirement",
    "endless-review",
    "stale-overwrite",
    "deleted-test",
];

fn id(summary: &Value) -> &str {
    summary["id"].as_str().unwrap()
}

/// A run's events, without what differs between two runs that do the same.
fn story(sandbox: &Sandbox, run: &str) -> Vec<Value> {
    let mut events = sandbox.json(&["events", run]).as_array().unwrap().clone();
    events.retain(|event| event["type"] != "run");
    for event in &mut events {
        let is_brake = event["type"] == "brake";
        let varies = |name: &str| {
            ["time", "duration_ms", "origin", "run"].contains(&name) || is_brake && name == "id"
        };
        event.as_object_mut().unwrap().retain(|name, _| !varies(name));
    }
    events
}

#[test]
fn the_built_in_samples_fork_exactly_with_no_key_and_no_file() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", "--samples"]);
    for name in LOOPS {
        let parent = format!("sample-{name}");
        let fork = sandbox.json(&["fork", &parent, "--at", "1", "--yes"]);
        assert_eq!(story(&sandbox, id(&fork)), story(&sandbox, &parent), "{name}");
        let estimate = &sandbox.json(&["fork", &parent, "--at", "1", "--dry-run"])["estimate"];
        if fork["status"] != "blocked" {
            assert_eq!(estimate["input_tokens"], fork["estimated_input_tokens"], "{name}");
        }
    }
    let cured = sandbox.json(&[
        "fork",
        "sample-stale-overwrite",
        "--at",
        "1",
        "--guard",
        "versions",
        "--yes",
    ]);
    assert_eq!(
        [&cured["status"], &cured["outcome_basis"], &cured["cost_basis"]],
        ["succeeded", "verified", "estimated"]
    );
}

#[test]
fn a_run_with_nobody_to_ask_waits_and_goes_on_when_answered() {
    let sandbox = Sandbox::new();
    let run = sandbox.json(&["run", &sample("dispute/loop.toml"), "--brake", "max_escalations=9"]);
    assert_eq!(run["status"], "waiting");
    assert_eq!(sandbox.json(&["resume", id(&run)])["status"], "waiting");
    assert_eq!(sandbox.json(&["answer", id(&run), "support"])["status"], "waiting");
    assert_eq!(sandbox.json(&["answer", id(&run), "support"])["status"], "succeeded");
    assert!(sandbox.failure(&["resume", id(&run)]).1.contains("cannot be resumed"));
}

#[cfg(unix)]
#[test]
fn what_the_runner_and_its_verifier_write_is_not_taken_for_an_agents_words() {
    let sandbox = Sandbox::new();
    let known = sandbox.json(&["diagnose", &sample("healthy/trace.jsonl")])["known"].take();
    assert_eq!(known["last_words"]["agent"], "lead", "{known}");
    let file = crate::sandbox::repository("tests/fixtures/v1/loops/loop.toml");
    let run = sandbox.json(&["run", file.to_str().unwrap()]);
    sandbox.json(&["answer", id(&run), "No."]);
    let state = sandbox.json(&["state", id(&run)]);
    let hash = state["state"]["file:receipt.bin"]["hash"].as_str().unwrap();
    assert!(!sandbox.text(&["provenance", id(&run)]).contains(hash));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_nothing_is_stored() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("loop.toml", "task = 'x'\n[[agents]]\nname = 'a'\nmodle = 'x'\n");
    let (status, said) = sandbox.failure(&["run", &file]);
    assert!(status == 1 && said.contains("loop.toml:4") && said.contains("`model`?"), "{said}");
    let file =
        sandbox.file("loop.toml", "task = 'x'\n[[agents]]\nname = 'a'\nmodel = 'anthropic/x'\n");
    assert!(sandbox.failure(&["run", &file]).1.contains("ANTHROPIC_API_KEY"));
    let file = sandbox.file("loop.toml", format!("\ntask = 'Use {}.'", ScriptedModel::KEY));
    let output = sandbox.command(&["run", &file]).env("SHOP_TOKEN", ScriptedModel::KEY).output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(said.contains(":2: this line holds a key") && !said.contains(ScriptedModel::KEY));
    assert_eq!(sandbox.json(&["runs"]), json!([]));
}

#[test]
fn a_loop_on_a_server_survives_its_failure_and_forks_onto_another_api() {
    let sandbox = Sandbox::new();
    let server = ScriptedModel::replying([
        Say::call("write_file", json!({"path": "a.txt", "content": "hi"})),
        Say::error(400, "not today"),
        Say::text("Written."),
    ]);
    let file = sandbox.file(
        "loop.toml",
        "task = 'Write.'\n[[agents]]\nname = 'a'\nmodel = 'openai/x'\ntools = ['files']\n",
    );
    let json = |args: &[&str]| {
        let output = sandbox.command(args).arg("--json").envs(server.env()).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let run = json(&["run", &file]);
    assert_eq!(run["status"], "failed");
    let resumed = json(&["resume", id(&run)]);
    assert_eq!(
        [&resumed["status"], &resumed["rounds"], &resumed["tool_calls"]],
        [&json!("unknown"), &json!(2), &json!(1)]
    );
    json(&["fork", id(&run), "--at", "1", "--model", "anthropic/y", "--yes"]);
    let last = server.asked().pop().unwrap();
    assert!(last.path.ends_with("messages") && last.body.to_string().contains("Wrote a.txt."));
}

#[test]
fn a_fork_of_a_loops_trace_alone_is_no_loop() {
    let bench = Bench::replying([Say::text("Hm.")]);
    let run = bench.json(&["run", &sample("healthy/loop.toml")]);
    let alone = ["--trace-only", "--model", "openai/x", "--on-miss", "simulate"];
    let fork = bench.fork(id(&run), 0, &alone);
    assert_eq!(bench.json(&["fork", id(&fork), "--at", "1", "--dry-run"])["kind"], "trace");
}

#[test]
fn a_fork_of_a_bare_trace_gets_the_guards_as_text() {
    let (sandbox, server) = (Sandbox::new(), ScriptedModel::replying([Say::text("Hm.")]));
    let trace = sample("checkout-spin.jsonl");
    let fork =
        ["fork", &trace, "--at", "10", "--model", "openai/x", "--brake", "max_rounds=11", "--yes"];
    let told = |guards: &[&str]| {
        let before = server.asked().len();
        assert!(
            sandbox
                .command(&fork)
                .args(guards)
                .envs(server.env())
                .output()
                .unwrap()
                .status
                .success()
        );
        server.asked()[before].last_text()
    };
    assert!(!told(&[]).contains("[north star]"));
    assert!(told(&["--guard", "north_star"]).starts_with("[north star]\nGoal: "));
    assert!(told(&["--guard", "consult=2"]).contains("blind spots"));
    assert!(told(&["--guard", "reframe"]).contains("Your history may be the bias"));
    assert!(
        sandbox.failure(&[&fork[..], &["--guard", "gate"]].concat()).1.contains("need a loop file")
    );
}

#[tokio::test]
async fn a_loop_is_started_paused_and_continued_through_the_api() {
    let sandbox = Sandbox::new();
    let text = "task = 'Talk.'\n[[agents]]\nname = 'a'\nmodel = 'scripted/s'\n[[agents]]\nname = 'b'\nmodel = 'scripted/s'\n\
                [brakes]\nmax_rounds = 5000\n[scripts.s]\ndelay = '20ms'";
    let served = sandbox.serve();
    let run = served
        .send(Method::POST, "loops/run", json!({"path": sandbox.file("loop.toml", text)}))
        .await;
    let path = |action: &str| format!("runs/{}/{action}", id(&run));
    let until = async |holds: fn(&Value) -> bool| loop {
        let live = served.get(&path("live")).await;
        if holds(&live) {
            break live;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    };
    served.send(Method::POST, &path("pause"), json!({})).await;
    let paused = until(|live| live["question"].is_object()).await;
    assert_eq!(paused["activity"], "waiting_for_person");
    let answer = json!({"question": paused["question"]["id"], "answer": {"kind": "continue"}});
    served.send(Method::POST, &path("answer"), answer).await;
    until(|live| live["activity"] == "running").await;
    served.send(Method::POST, &path("cancel"), json!({})).await;
    let ended = until(|live| live["has_owner"] == false).await;
    assert!(ended["reply"].is_string() && ended["can_resume"] == true, "{ended}");
}

#[cfg(unix)]
mod with_commands {
    use std::process::Stdio;
    use std::time::Duration;

    use super::*;

    const PAYMENTS: usize = 6;

    fn paying(sandbox: &Sandbox) -> String {
        let reply = |number| {
            format!(
                "[[scripts.s.replies]]\nunseen = 'paid {number}'\ncalls = [{{ tool = 'pay', args = {{ n = {number} }} }}]\n"
            )
        };
        let pay = format!(
            "echo $ARG_N >> {}/ledger; sleep 0.02; echo paid $ARG_N",
            sandbox.path().display()
        );
        let replies: String = (0..PAYMENTS).map(reply).collect();
        let text = format!(
            "task = 'Pay.'\n[[agents]]\nname = 'a'\nmodel = 'scripted/s'\ntools = ['pay']\n[tools.pay]\ncommand = '{pay}'\n[scripts.s]\ndelay = '20ms'\n{replies}"
        );
        sandbox.file("loop.toml", text)
    }

    fn ledger(sandbox: &Sandbox) -> Vec<usize> {
        let text = std::fs::read_to_string(sandbox.path().join("ledger")).unwrap_or_default();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Kills the command a random time after the ledger has grown.
    fn kill_soon(sandbox: &Sandbox, args: &[&str]) {
        let before = ledger(sandbox).len();
        let mut child =
            sandbox.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while ledger(sandbox).len() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        std::thread::sleep(Duration::from_millis(random % 120));
        child.kill().unwrap();
        child.wait().unwrap();
    }

    #[test]
    fn killing_and_resuming_repeats_no_finished_write() {
        for _ in 0..3 {
            let sandbox = Sandbox::new();
            kill_soon(&sandbox, &["run", &paying(&sandbox)]);
            loop {
                let run = sandbox.json(&["runs"])[0].clone();
                match run["status"].as_str().unwrap() {
                    "interrupted" => kill_soon(&sandbox, &["resume", id(&run)]),
                    "waiting" => {
                        // As a person would: look at the ledger, and say what is there.
                        let calls = story(&sandbox, id(&run));
                        let number = &calls.iter().rfind(|it| it["type"] == "tool_call").unwrap()["args"]
                            ["n"];
                        let is_paid = ledger(&sandbox).iter().any(|paid| *number == *paid);
                        let answer =
                            if is_paid { format!("paid {number}") } else { "retry".into() };
                        kill_soon(&sandbox, &["answer", id(&run), &answer]);
                    }
                    status => break assert_eq!(status, "unknown"),
                }
            }
            assert_eq!(ledger(&sandbox), (0..PAYMENTS).collect::<Vec<_>>());
            sandbox.text(&["doctor"]);
        }
    }

    #[test]
    fn an_imported_loop_runs_its_commands_only_with_consent() {
        let (here, elsewhere) = (Sandbox::new(), Sandbox::new());
        let run = elsewhere.json(&["run", &paying(&elsewhere)]);
        let lines = elsewhere.json(&["events", id(&run)]).as_array().unwrap().clone();
        let trace = here.trace("trace.jsonl", lines);
        let fork = ["fork", &trace, "--at", "5", "--yes"];
        let (_, said) = here.failure(&fork);
        assert!(said.contains("--allow-command") && said.contains("echo $ARG_N"), "{said}");
        assert_eq!(ledger(&elsewhere).len(), PAYMENTS);
        let allowed = here.json(&[&fork[..], &["--allow-command"]].concat());
        assert_eq!(ledger(&elsewhere).len(), PAYMENTS + 1);
        here.failure(&["fork", id(&allowed), "--at", "5", "--yes"]);
    }
}
