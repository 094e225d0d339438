//! A fork is its parent's spec with an overlay: what it inherits, and what Compare shows of it.

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};

const LOOP: &str = "task = 'Pick a city.'
[guards]
versions = true
[brakes]
max_rounds = 3
[[agents]]
name = 'a'
model = 'openai/gpt-4o'
prompt = 'Propose one.'
params = { temperature = 0 }
[[agents]]
name = 'b'
model = 'gpt-4o-mini'
";

/// Each row of the set-up as its kind, its subject and its values.
pub fn differences(bench: &Bench, runs: &[&str]) -> Value {
    let compared = bench.json(&[&["compare"], runs].concat());
    let rows = compared["differences"].as_array().unwrap().iter();
    rows.map(|row| json!([row["kind"], row["subject"], row["values"]])).collect()
}

/// A trace in which `a` and `b` take two turns each, under a brake that is not one of ours.
fn talk(bench: &Bench) -> String {
    let call = |(number, agent): (usize, &str)| {
        let input = json!([
            {"role": "system", "content": format!("You are {agent}.")},
            {"role": "user", "content": format!("Confidential turn {number}.")},
        ]);
        json!({"type": "model_call", "agent": agent, "model": "gpt-4o", "input": input,
               "output": "Yes.", "params": {"temperature": 0}})
    };
    let header = json!({"type": "run", "brakes": {"recursion_limit": 25, "deadline": 3e9}});
    let calls = ["a", "b", "a", "b"].into_iter().enumerate().map(call);
    bench.import(&bench.sandbox.trace("talk.jsonl", [header].into_iter().chain(calls)))
}

#[test]
fn compare_shows_a_changed_guard() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let run = id(&bench.json(&["run", &bench.sandbox.file("loop.toml", LOOP)]));
    let fork = id(&bench.fork(&run, 1, &["--guard", "versions=off", "--guard", "consult=1"]));
    assert_eq!(
        differences(&bench, &[&run, &fork]),
        json!([["guard", "consult", [null, "1"]], ["guard", "versions", ["true", null]]])
    );
    let report = bench.sandbox.path().join("report.html").display().to_string();
    bench.json(&["report", &run, &fork, "--out", &report]);
    assert!(std::fs::read_to_string(report).unwrap().contains("guard versions"));

    let trace = talk(&bench);
    let fork = id(&bench.fork(&trace, 1, &["--guard", "north_star"]));
    let changed = json!([["guard", "north_star", [null, "true"]]]);
    assert_eq!(differences(&bench, &[&trace, &fork]), changed);
}

#[test]
fn compare_shows_no_difference_that_nobody_made() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let trace = talk(&bench);
    let control = id(&bench.fork(&trace, 0, &[]));
    let again = id(&bench.fork(&control, 1, &[]));
    assert_eq!(differences(&bench, &[&trace, &control, &again]), json!([]));
    // Nobody gets to speak in this one, and the last call of the other has no tools.
    let silent = id(&bench.fork(&trace, 0, &["--brake", "max_rounds=0"]));
    let cut = id(&bench.fork(&trace, 0, &["--brake", "max_rounds=1", "--on-brake", "wrap-up"]));
    assert_eq!(
        differences(&bench, &[&silent, &cut]),
        json!([["brake", "max_rounds", ["0", "1"]], ["brake", "on_brake", ["stop", "wrap_up"]]])
    );
    let moved = id(&bench.fork(&trace, 1, &["--model", "b=openai/gpt-4o-mini"]));
    let changed = json!([["model", "b", ["gpt-4o", "gpt-4o-mini"]]]);
    assert_eq!(differences(&bench, &[&trace, &moved]), changed);

    let run = id(&bench.json(&["run", &bench.sandbox.file("loop.toml", LOOP)]));
    let control = id(&bench.fork(&run, 1, &[]));
    assert_eq!(differences(&bench, &[&run, &control]), json!([]));
    bench.json(&["import", "--samples"]);
    let control = id(&bench.fork("sample-stale-overwrite", 1, &[]));
    assert_eq!(differences(&bench, &["sample-stale-overwrite", &control]), json!([]));
}

#[test]
fn a_loops_trace_alone_is_sent_the_prompts_that_the_loop_sent() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let run = id(&bench.json(&["run", &bench.sandbox.file("loop.toml", LOOP)]));
    let before = bench.model.asked().len();
    let alone = id(&bench.fork(&run, 0, &["--trace-only"]));
    let asked = bench.model.asked();
    assert_eq!(asked[before].body["messages"], asked[0].body["messages"]);
    assert_eq!(
        differences(&bench, &[&run, &alone]),
        json!([["guard", "versions", ["true", null]]])
    );
}

#[test]
fn a_fork_of_a_traces_fork_keeps_its_model_and_its_check_unless_that_was_imported() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let trace = talk(&bench);
    let folder = bench.sandbox.file("project/passes", "").replace("/passes", "");
    let args = ["--json", "fork", &trace, "--yes", "--at", "1", "--model", "openai/gpt-4o-mini"];
    let mut command = bench.command(&[&args[..], &["--verify", "test -e passes"]].concat());
    let output = command.current_dir(folder).output().unwrap();
    let fork = id(&serde_json::from_slice(&output.stdout).unwrap());

    let before = bench.model.asked().len();
    let control = bench.fork(&fork, 0, &[]);
    assert_eq!(
        json!([control["status"], control["outcome_basis"]]),
        json!(["succeeded", "verified"])
    );
    assert_eq!(bench.model.asked()[before].model(), "gpt-4o-mini");
    assert_eq!(differences(&bench, &[&fork, &id(&control)]), json!([]));

    let elsewhere = Bench::replying([Say::text("Rome.")]);
    let export = elsewhere.sandbox.file("export.jsonl", bench.sandbox.text(&["export", &fork]));
    elsewhere.json(&["import", &export]);
    let preview = elsewhere.json(&["fork", &fork, "--at", "0", "--dry-run"]);
    assert_eq!(
        json!([preview["check"], preview["agents"][0]["model"]]),
        json!([null, "gpt-4o-mini"])
    );
}

#[test]
fn a_check_that_hangs_is_stopped_and_decides_nothing() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let hanging = ["--verify", "echo begun; sleep 600", "--verify-timeout", "300ms"];
    let trace = talk(&bench);
    for start in [&["fork", &trace, "--yes", "--at", "1"][..], &["record"]] {
        let program = if start == ["record"] { &["--", "true"][..] } else { &[] };
        let output =
            bench.command(&[&["--json"], start, &hanging, program].concat()).output().unwrap();
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &run["outcome_basis"]), (Some(1), &json!("unknown")));
        assert!(run["reason"].as_str().unwrap().contains("did not finish in 300ms"), "{run}");
        let events = bench.events(&run["id"]);
        assert_eq!(of_type(&events, "verification")[0]["passed"], Value::Null);
        // A fork inherits the timeout with the check, and can be given more.
        let fork = ["fork", run["id"].as_str().unwrap(), "--yes", "--at", "0"];
        assert!(bench.failure(&fork).1.contains("did not finish in 300ms"));
        let longer = ["--verify", "sleep 0.5", "--verify-timeout", "600"];
        assert_eq!(bench.json(&[&fork[..], &longer].concat())["status"], "succeeded");
    }
    let (status, said) = bench.failure(&["record", "--verify-timeout", "5m", "--", "true"]);
    assert!(status == 2 && said.contains("no check to set a timeout for"), "{said}");
}

#[test]
fn every_check_gets_the_trace_and_may_report_a_score() {
    let bench = Bench::replying([Say::text("Rome.")]);
    let check = r#"grep -q Rome "$LOOPSCOPE_TRACE" && echo '{"score": 7}'"#;
    let solo = "task = 'Pick.'\n[[agents]]\nname = 'a'\nmodel = 'gpt-4o'\n";
    for parent in [talk(&bench), id(&bench.json(&["run", &bench.sandbox.file("loop.toml", solo)]))]
    {
        let events = bench.events(&bench.fork(&parent, 0, &["--verify", check])["id"]);
        let verification = of_type(&events, "verification")[0];
        assert_eq!(json!([verification["passed"], verification["score"]]), json!([true, 7.0]));
    }
}

#[test]
fn samples_are_an_experiment_with_one_budget_that_can_be_resumed() {
    let bench = Bench::start(|asked: &Asked| Say::text(asked.model()));
    let trace = talk(&bench);
    let check = r#"grep -q '"content":"better"' "$LOOPSCOPE_TRACE""#;
    let fork = ["--json", "fork", &trace, "--yes", "--at", "1", "--model", "openai/better"];
    let samples = [&fork[..], &["--samples", "2", "--verify", check]].concat();
    let output =
        bench.command(&[&samples[..], &["--budget-tokens", "1"]].concat()).output().unwrap();
    let cut: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &cut["reason"]), (Some(1), &json!("The budget is spent.")));
    assert_eq!(
        json!([cut["changed"]["runs"], cut["controls"], cut["p_value"]]),
        json!([1, [], null])
    );

    let id = cut["experiment"].as_str().unwrap();
    let done = bench.json(&["experiment", "resume", id, "--budget-tokens", "1000000"]);
    let successes = json!([done["arms"][0]["successes"], done["arms"][1]["successes"]]);
    assert_eq!((&done["done"], successes), (&json!(4), json!([0, 2])));
}

#[test]
fn verbose_tells_the_steps_of_an_execution_and_none_of_its_text() {
    let bench = Bench::start(|asked: &Asked| {
        match asked.body["tools"].is_array() && !asked.follows_tool() {
            true => Say::call("look", json!({"at": "Confidential"})),
            false => Say::text("Confidential reply."),
        }
    });
    let text = "task = 'Confidential task.'\n[[agents]]\nname = 'a'\nmodel = 'gpt-4o'\ntools = ['look']\n\
        [tools.look]\ncommand = 'echo Confidential'\ndescription = 'Looks.'\n";
    let program = "import os, urllib.request as u; u.urlopen(os.environ['OPENAI_BASE_URL'] + \
        '/chat/completions', b'{\"model\":\"m\",\"messages\":[{\"role\":\"user\",\"content\":\"Confidential\"}]}').read()";
    let (trace, file) = (talk(&bench), bench.sandbox.file("loop.toml", text));
    let check = ["--verify", "echo Confidential"];
    for (args, steps) in [
        (
            [&["fork", &trace, "--yes", "--at", "1"], &check[..]].concat(),
            &["planned the fork", "restored the folder", "check started", "check ended"][..],
        ),
        (vec!["run", &file], &["restored the folder", "tool call started", "tool call ended"]),
        (
            [&["record"], &check[..], &["--", "python3", "-c", program]].concat(),
            &["saving the folder", "program started", "program ended", "check ended"],
        ),
    ] {
        let (run, said) = bench.talk(&[&["--verbose"], &args[..]].concat());
        let log = said.lines().filter(|line| line.contains("DEBUG")).collect::<Vec<_>>().join("\n");
        let span = format!("execute{{run={}}}", run["id"]);
        for step in steps.iter().chain(&["model call started", "model call ended", &span]) {
            assert!(log.contains(step), "no `{step}` in\n{log}");
        }
        assert!(!log.contains("Confidential") && !log.contains(ScriptedModel::KEY), "{log}");
    }
}
