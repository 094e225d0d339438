//! Sessions that were only imported, carried on by the real Claude Code and Codex.

use std::path::{Path, PathBuf};

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::real_agents::{Agent, Machine, files_in, offline, printed, results_in};

const TEST: &str = "sh test.sh";
/// It passes only with the edits of rounds 2 and 3, without those of rounds 5 and 6, and with a fix.
pub const VERIFY: &str = "sh test.sh && test -f NOTES.md && test ! -e junk.txt";
pub const TASK: &str = "Make the sum five.";

/// Another model of the agent's own provider.
pub fn fixer(agent: Agent) -> &'static str {
    if agent == Agent::Claude { "claude-haiku-4-5" } else { "gpt-5.4" }
}

/// The agent's own model edits, goes astray after round 4, and spins. Any other mends the bug.
fn script(agent: Agent, asked: &Asked, project: &Path) -> Say {
    let sum = project.join("sum.sh");
    match (results_in(asked), asked.model() == agent.model()) {
        (0, _) => agent.read(&sum),
        (1, _) => agent.edit(&sum, "left=1", "left=2"),
        (2, _) => agent.create(&project.join("NOTES.md"), "The left was wrong."),
        (4, true) => agent.edit(&sum, "right=3", "right=9"),
        (5, true) => agent.create(&project.join("junk.txt"), "junk"),
        (4, false) => agent.edit(&sum, "echo $((left - right))", "echo $((left + right))"),
        (3 | 5, _) | (6 | 7, true) => agent.shell(TEST),
        _ => Say::text("I have finished."),
    }
}

pub fn machine(agent: Agent) -> Machine {
    let files = [
        ("sum.sh", "left=1\nright=3\necho $((left - right))\n"),
        ("test.sh", "sum=$(sh sum.sh); echo \"The sum is $sum.\"; test \"$sum\" = 5\n"),
    ];
    Machine::new(&files, move |asked, project| script(agent, asked, project))
}

/// The project with its repository, and the agents' logs and settings.
pub fn belongings(machine: &Machine) -> Vec<(PathBuf, Vec<u8>)> {
    let home = machine.sandbox.path();
    let folders =
        ["project", "moved", ".claude/projects", ".codex/sessions"].map(|it| home.join(it));
    let files = folders.iter().flat_map(|it| files_in(it)).chain([home.join(".codex/config.toml")]);
    files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

pub fn id(run: &Value) -> &str {
    run["id"].as_str().unwrap()
}

pub fn assert_verified(fork: &Value) {
    assert_eq!(
        (&fork["status"], &fork["outcome_basis"]),
        (&json!("succeeded"), &json!("verified")),
        "{fork}"
    );
}

fn session(agent: Agent) -> (Machine, Value) {
    let machine = machine(agent);
    machine.succeed(&agent.headless(TASK));
    let run = machine.import(agent);
    assert_eq!(run["rounds"], 9);
    (machine, run)
}

fn fork(machine: &Machine, agent: Agent, run: &Value, at: &str, options: &[&str]) -> Value {
    let start = ["fork", id(run), "--at", at, "--native", "--yes", "--verify", VERIFY];
    machine.json(&[&start, options, &["--"], agent.permissions()].concat())
}

fn is_forked_onto_a_model_that_mends_it(agent: Agent) {
    let (machine, run) = session(agent);
    let (before, calls) = (belongings(&machine), machine.model.asked().len());
    let mended = fork(&machine, agent, &run, "4", &["--model", fixer(agent)]);
    assert_verified(&mended);
    assert_eq!((&mended["rounds"], &mended["model_calls"]), (&json!(7), &json!(3)), "{mended}");
    assert_eq!(mended["agents"], json!([agent.program()]));
    let first = &machine.model.asked()[calls];
    assert_eq!((first.model(), results_in(first)), (fixer(agent), 4));
    assert!(first.body.to_string().contains("The sum is -1."));

    // Its own fork is native too, with the same permissions and check.
    let again = machine.json(&["fork", id(&mended), "--at", "5", "--yes"]);
    assert_verified(&again);
    assert_eq!(again["model_calls"], 2);

    let control = fork(&machine, agent, &run, "4", &["--brake", "max_rounds=6"]);
    assert_eq!((&control["status"], &control["rounds"]), (&json!("budget_exceeded"), &json!(6)));
    assert!(belongings(&machine) == before);
    for path in files_in(&machine.sandbox.home()) {
        let stored = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        assert!(!stored.contains(ScriptedModel::KEY) && !path.is_symlink(), "{path:?}");
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_claude_code_session_is_forked_onto_a_model_that_mends_it() {
    offline(|| is_forked_onto_a_model_that_mends_it(Agent::Claude));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_codex_session_is_forked_onto_a_model_that_mends_it() {
    offline(|| is_forked_onto_a_model_that_mends_it(Agent::Codex));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_project_that_has_moved_and_lost_its_log_and_repository_is_forked_onto_another_api() {
    offline(|| {
        for (agent, model) in
            [(Agent::Claude, "openai/fixer"), (Agent::Codex, fixer(Agent::Claude))]
        {
            let (machine, run) = session(agent);
            std::fs::remove_file(&machine.logs(agent)[0]).unwrap();
            // The old folder stays, and the model still names its paths.
            machine.succeed(&["sh", "-c", "cp -r . ../moved && rm -rf ../moved/.git"]);
            let before = belongings(&machine);
            let options = ["--folder", "../moved", "--model", model, "--prompt", "*=Be brief."];
            assert_verified(&fork(&machine, agent, &run, "4", &options));
            assert_eq!(machine.model.asked().pop().unwrap().system_prompt(), "Be brief.");
            assert!(belongings(&machine) == before);
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_fork_from_the_start_needs_no_mount_and_sees_no_later_commit() {
    offline(|| {
        for agent in Agent::BOTH {
            let (machine, run) = session(agent);
            machine.commit();
            let before = belongings(&machine);
            let verify = format!("{VERIFY} && test $(git rev-list --count HEAD) = 1");
            let words = ["loopscope", "--json", "fork", id(&run), "--at", "0", "--native", "--yes"];
            let options = ["--model", fixer(agent), "--verify", &verify, "--"];
            let mut command =
                machine.command(&[&words[..], &options, agent.permissions()].concat());
            let output = command.env("LOOPSCOPE_MOUNTS", "off").output().unwrap();
            assert!(output.status.success(), "{}", printed(&output));
            assert_verified(&serde_json::from_slice(&output.stdout).unwrap());
            assert!(belongings(&machine) == before);
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn the_agent_gets_no_permission_from_its_log() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = machine(agent);
            let wide: &[&str] = match agent {
                Agent::Claude => &["--permission-mode", "acceptEdits"],
                Agent::Codex => &["-c", "approval_policy=never"],
            };
            machine.succeed(&[&agent.headless(TASK)[..], wide].concat());
            let run = machine.import(agent);
            let options = ["--model", fixer(agent), "--verify", "grep 'left - right' sum.sh"];
            let fork = machine.json(
                &[&["fork", id(&run), "--at", "4", "--native", "--yes"], &options[..]].concat(),
            );
            assert_verified(&fork);
            assert_eq!(fork["model_calls"], 3);
        }
    });
}
