//! Live experiments, against a scripted model that costs ten cents a call.

use std::process::{Command, Stdio};

use loopscope_tests::{Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::eventually;
use crate::sandbox::Sandbox;

struct Lab {
    sandbox: Sandbox,
    model: ScriptedModel,
}

impl Lab {
    /// Two runs in which two agents talk for two rounds, so a fork at the start makes four calls.
    fn answering(say: Say) -> Self {
        let sandbox = Sandbox::new();
        sandbox.file("home/config.toml", "[prices]\nold = { input = 1000, output = 0 }\n");
        for id in ["first", "second"] {
            let call = |agent: &str| {
                json!({"type": "model_call", "agent": agent, "model": "openai/old", "output": "no",
                    "input": [{"role": "user", "content": id}],
                    "usage": {"input_tokens": 100, "output_tokens": 10}})
            };
            let header = json!({"type": "run", "id": id, "task": id});
            let lines = [header].into_iter().chain(["a", "b", "a", "b"].map(call));
            sandbox.json(&["import", &sandbox.trace(&format!("{id}.jsonl"), lines)]);
        }
        Self { sandbox, model: ScriptedModel::replying([say]) }
    }

    fn command(&self, args: &str) -> Command {
        let args: Vec<_> = ["--json", "experiment"].into_iter().chain(args.split(' ')).collect();
        let mut command = self.sandbox.command(&args);
        command.envs(self.model.env());
        command
    }

    fn run(&self, args: &str) -> (i32, Value) {
        let output = self.command(args).output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }

    fn wait_for_calls(&self, count: usize) {
        eventually("a call", || (self.model.asked().len() >= count).then_some(()));
    }

    fn newest(&self) -> Value {
        self.run("list").1[0].clone()
    }
}

const START: &str = "start first second --brake max_rounds=2 --arm max_rounds=1";

fn cents(usd: &Value) -> i64 {
    (usd.as_f64().unwrap() * 100.0).round() as i64
}

#[test]
fn a_price_allows_for_the_cache_that_the_parent_used() {
    let lab = Lab::answering(Say::text("yes"));
    let prices =
        "[prices]\nold = { input = 1000, output = 0, cache_read = 100, cache_write = 1200 }\n";
    lab.sandbox.file("home/config.toml", prices);
    let call = json!({"type": "model_call", "agent": "a", "model": "openai/old", "output": "no",
        "input": [{"role": "user", "content": "go"}],
        "usage": {"input_tokens": 1000, "output_tokens": 10, "cache_read_tokens": 900}});
    let lines = [json!({"type": "run", "id": "cached"}), call.clone(), call.clone(), call];
    lab.sandbox.json(&["import", &lab.sandbox.trace("cached.jsonl", lines)]);

    // The first call writes all for $1.20. Each later one reads for $0.09 and writes for $0.12.
    let fork = lab
        .sandbox
        .command(&["fork", "cached", "--at", "0", "--dry-run"])
        .envs(lab.model.env())
        .output();
    let said = String::from_utf8(fork.unwrap().stdout).unwrap();
    assert!(said.contains("Estimate:  $1.62 ($3.00 without the prompt cache)"), "{said}");
    let saving = |run: &str| {
        let (_, preview) =
            lab.run(&format!("start {run} --arm max_rounds=9 --samples 2 --dry-run"));
        cents(&preview["cache_saving_usd"])
    };
    assert_eq!((saving("cached"), saving("first")), (4 * 138, 0));
}

#[test]
fn the_price_comes_first_and_nothing_starts_unasked() {
    let lab = Lab::answering(Say::text("yes"));
    let (_, preview) = lab.run(&format!("{START} --samples 2 --dry-run"));
    assert_eq!(preview["arms"], json!(["control", "max_rounds=1"]));
    assert_eq!((&preview["trials"], cents(&preview["estimated_usd"])), (&json!(8), 240));
    for (more, cause) in [
        ("--samples 1", "no terminal to confirm at"),
        ("--yes --arm max_round=1", "no brake `max_round`"),
        ("--yes --arm on_brake=shout", "in the arm `on_brake=shout`"),
        ("--yes --budget 0", "more than 0"),
        ("--yes --samples 9999", "at most 2000"),
        ("--yes --arm model=nowhere/x", "nowhere"),
    ] {
        let (status, answer) = lab.run(&format!("{START} {more}"));
        assert!(status == 2 && answer.to_string().contains(cause), "{more}: {answer}");
    }
    assert_eq!((lab.model.asked().len(), lab.run("list").1), (0, json!([])));
}

#[test]
fn each_run_is_forked_with_each_arm_and_a_control() {
    let lab = Lab::answering(Say::text("yes"));
    let (status, experiment) = lab.run(&format!("{START} --samples 2 --yes"));
    assert_eq!((status, &experiment["state"]), (0, &json!("finished")), "{experiment}");
    assert_eq!((lab.model.asked().len(), cents(&experiment["spent_usd"])), (24, 240));
    let arms = &experiment["arms"];
    assert_eq!([0, 1].map(|arm| cents(&arms[arm]["cost_usd"]["value"])), [40, 20]);

    let id = experiment["id"].as_str().unwrap();
    let forks = experiment["trials"].as_array().unwrap().iter().filter(|it| it["arm"] == 0);
    let labels = forks.zip(["succeeded", "succeeded", "succeeded", "failed"]);
    let labels: String = labels
        .map(|(fork, label)| format!("{},{label}\n", fork["run"].as_str().unwrap()))
        .collect();
    lab.sandbox.json(&["outcomes", &lab.sandbox.file("labels.csv", labels)]);
    let rate = &lab.run(&format!("show {id}")).1["arms"][0]["success_rate"];
    assert!(rate["value"] == 0.75 && cents(&rate["low"]) == 30, "{rate}");
}

#[test]
fn the_budget_stops_it_and_a_larger_one_resumes_it() {
    let lab = Lab::answering(Say::text("yes"));
    let (status, stopped) =
        lab.run(&format!("{START} --samples 1 --concurrency 1 --budget 0.8 -y"));
    assert_eq!((status, &stopped["reason"]), (1, &json!("The budget is spent.")));
    assert_eq!((lab.model.asked().len(), cents(&stopped["spent_usd"])), (8, 80));
    // The fork that the budget cut short is no failure of its arm.
    let states: Value = (0..4).map(|at| stopped["trials"][at]["state"].clone()).collect();
    assert_eq!(states, json!(["done", "done", "unfinished", "pending"]));

    let id = stopped["id"].as_str().unwrap();
    assert_eq!(lab.run(&format!("resume {id}")).0, 2);
    let (status, finished) = lab.run(&format!("resume {id} --budget 5"));
    assert_eq!((status, &finished["done"], cents(&finished["spent_usd"])), (0, &json!(4), 140));
    assert_eq!(finished["trials"][0]["run"], stopped["trials"][0]["run"]);
}

#[test]
fn only_so_many_forks_run_at_once_and_a_killed_experiment_resumes() {
    let mut lab = Lab::answering(Say::text("never").hanging());
    let mut command = lab.command(&format!("{START} --samples 1 --concurrency 3 --yes"));
    let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    lab.wait_for_calls(3);
    let id = lab.newest()["id"].as_str().unwrap().to_owned();
    let second_conductor = lab.run(&format!("resume {id}"));
    let state = lab.newest()["state"].clone();
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!((state, second_conductor.0, lab.model.asked().len()), (json!("running"), 2, 3));
    assert_eq!(lab.newest()["state"], "stopped");

    lab.model = ScriptedModel::replying([Say::text("yes")]);
    let (status, finished) = lab.run(&format!("resume {id}"));
    assert_eq!((status, &finished["done"]), (0, &json!(4)), "{finished}");
}

#[test]
fn another_process_can_stop_it() {
    let lab = Lab::answering(Say::text("never").hanging());
    let mut command = lab.command(&format!("{START} --yes"));
    let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    lab.wait_for_calls(2);
    lab.run(&format!("stop {}", lab.newest()["id"].as_str().unwrap()));
    let stopped: Value =
        serde_json::from_slice(&process.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(stopped["reason"], "It was stopped.");
    assert_eq!(
        (&stopped["trials"][0]["status"], lab.model.asked().len()),
        (&json!("cancelled"), 2)
    );
}

#[test]
fn a_provider_that_refuses_is_not_asked_for_every_trial() {
    let lab = Lab::answering(Say::error(401, "Incorrect API key provided."));
    let (status, stopped) = lab.run(&format!("{START} --concurrency 1 --yes"));
    assert_eq!((status, &stopped["done"], lab.model.asked().len()), (1, &json!(0), 3));
    assert!(stopped["reason"].as_str().unwrap().contains("Incorrect API key"), "{stopped}");
    assert_eq!(stopped["arms"][0]["success_rate"], Value::Null);
}
