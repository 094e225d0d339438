//! The hook inside Claude Code and Codex themselves.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use loopscope_tests::Say;
use serde_json::{Value, json};

use crate::real_agents::{Agent, Machine, offline, results_in};

/// It fails alike each time, and counts its runs in a file.
const SPIN: &str = "echo run >> runs.log; echo 'error: no such module'; exit 1";
const STOPPED: &str = "Loopscope's brake same_call stopped the agent";

fn install(machine: &Machine, agent: Agent, rules: &str) {
    let args = ["hook", "install", agent.program(), "--yes"].into_iter().chain(rules.split(' '));
    machine.json(&args.collect::<Vec<_>>());
}

/// Does what the user does under /hooks: has Codex list its hooks, and notes that they are trusted.
fn trust(machine: &Machine) {
    let mut command = machine.command(&["codex", "app-server"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = json!({"clientInfo": {"name": "test", "version": "1"}});
    for request in [
        json!({"id": 1, "method": "initialize", "params": client}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {}}),
    ] {
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
    let lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap();
    server.wait().unwrap();
    let config = machine.sandbox.path().join(".codex/config.toml");
    let mut config = std::fs::File::options().append(true).open(config).unwrap();
    for hook in listed["result"]["data"][0]["hooks"].as_array().unwrap() {
        assert_eq!(hook["trustStatus"], "untrusted");
        writeln!(config, "[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"])
            .unwrap();
    }
}

fn set_up(machine: &Machine, agent: Agent, rules: &str) {
    install(machine, agent, rules);
    if agent == Agent::Codex {
        trust(machine);
    }
}

/// How often the spinning command has run since this was last asked.
fn take_runs(machine: &Machine) -> usize {
    let path = machine.project().join("runs.log");
    let runs = std::fs::read_to_string(&path).unwrap_or_default().lines().count();
    std::fs::write(path, "").unwrap();
    runs
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_spinning_agent_is_stopped_at_its_first_call_after_the_what_ifs_point() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = Machine::new(&[("spin.sh", SPIN)], move |asked, _| {
                let is_resumed = asked.body.to_string().contains("Carry on.");
                match results_in(asked) {
                    0 => agent.shell("ls"),
                    6 if is_resumed => Say::text("That is all."),
                    1..6 if is_resumed || !asked.last_text().contains(STOPPED) => {
                        agent.shell("sh spin.sh")
                    }
                    _ => Say::text("I am stuck."),
                }
            });
            machine.succeed(&agent.headless("Fix it."));
            assert_eq!(take_runs(&machine), 5);
            let run = machine.import(agent)["id"].take();
            let what_if =
                machine.json(&["whatif", run.as_str().unwrap(), "--brake", "same_call=3"]);
            assert_eq!(what_if["runs"][0]["stop_round"], 4, "{agent:?}");

            set_up(&machine, agent, "--brake same_call=3");
            let (earlier, logs) = (machine.model.asked().len(), machine.logs(agent));
            machine.succeed(&agent.headless("Fix it."));
            // Rounds 2 to 4 ran, and the call of round 5 did not.
            assert_eq!(take_runs(&machine), 3, "{agent:?}");
            let log = machine.logs(agent).into_iter().find(|it| !logs.contains(it)).unwrap();
            assert!(std::fs::read_to_string(log).unwrap().contains(STOPPED));
            // Codex cannot be stopped, and asks its model about the refusal.
            let calls = if agent == Agent::Claude { 5 } else { 6 };
            assert_eq!(machine.model.asked().len() - earlier, calls, "{agent:?}");

            let mut resume = agent.headless("Carry on.");
            match agent {
                Agent::Claude => resume.push("--continue"),
                Agent::Codex => {
                    let task = resume.remove(2);
                    resume.extend(["resume", "--last", task]);
                }
            }
            machine.succeed(&resume);
            assert_eq!(take_runs(&machine), 1, "{agent:?}");
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_nudge_reaches_the_model_and_a_false_report_is_sent_back_once() {
    offline(|| {
        for agent in Agent::BOTH {
            let files = [("pytest", "#!/bin/sh\necho '2 failed, 3 passed in 0.10s'; exit 1")];
            let machine = Machine::new(&files, move |asked, _| {
                let is_nudged =
                    asked.body.to_string().contains("Do not repeat what you have tried");
                match results_in(asked) {
                    0..6 if !is_nudged => agent.shell("./pytest -q"),
                    _ => Say::text("All tests pass."),
                }
            });
            machine.succeed(&["chmod", "+x", "pytest"]);
            set_up(&machine, agent, "--brake same_call=2 --on-brake nudge --check-report");
            machine.succeed(&agent.headless("Fix it."));
            let is_sent_back =
                |body: &Value| body.to_string().contains("contradicts your last check");
            let asked: Vec<_> =
                machine.model.asked().iter().map(|it| is_sent_back(&it.body)).collect();
            assert_eq!(asked, [false, false, false, false, true], "{agent:?}");
            // What a hook says is not the user's word.
            let run = machine.import(agent)["id"].take();
            let events = machine.json(&["events", run.as_str().unwrap()]);
            let is_prompt = |it: &&Value| it["agent"] == "user" && it["intent"].is_null();
            assert_eq!(events.as_array().unwrap().iter().filter(is_prompt).count(), 1);
        }
    });
}
