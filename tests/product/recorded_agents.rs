//! `record -- claude` and `record -- codex`, and their default forks, with the real programs.

use loopscope_tests::{Say, ScriptedModel};
use serde_json::{Value, json};

use crate::native_forks::{TASK, VERIFY, assert_verified, belongings, fixer, id, machine};
use crate::real_agents::{Agent, Machine, offline, printed, results_in};
use crate::sandbox::repository;

fn record(machine: &Machine, command: &[&str]) -> Value {
    machine.json(&[&["record", "--"], command].concat())
}

fn assert_is_the_whole_session(machine: &Machine, agent: Agent, run: &Value) {
    assert_eq!((&run["rounds"], &run["tool_calls"]), (&json!(9), &json!(8)), "{run}");
    assert_eq!(run["model_calls"], machine.model.asked().len());
    assert!(run["agents"].as_array().unwrap().contains(&json!(agent.program())), "{run}");
}

/// Forks with no option but the model and the check, and gives what that printed.
fn fork_mends_it(machine: &Machine, agent: Agent, run: &Value) -> String {
    let (before, calls) = (belongings(machine), machine.model.asked().len());
    let words = ["loopscope", "--json", "fork", id(run), "--at", "4", "--yes"];
    let options = ["--model", fixer(agent), "--verify", VERIFY];
    let output = machine.command(&[&words[..], &options].concat()).output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    assert_verified(&serde_json::from_slice(&output.stdout).unwrap());
    assert_eq!(machine.model.asked().len() - calls, 3);
    assert!(belongings(machine) == before);
    printed(&output)
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn both_agents_record_and_fork_with_no_wrapper_or_variable() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = machine(agent);
            let run = record(&machine, &agent.headless(TASK));
            assert_is_the_whole_session(&machine, agent, &run);
            assert_eq!(run["agents"], json!([agent.program()]));
            let printed = fork_mends_it(&machine, agent, &run);
            assert!(printed.contains("Calls answered from the recording: 4 of 4."), "{printed}");
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_session_at_a_terminal_is_recorded_and_forked_without_typing_again() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = machine(agent);
            let project = machine.project().display().to_string();
            let approved = &ScriptedModel::KEY[ScriptedModel::KEY.len() - 20..];
            let state = json!({
                "hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": [approved]},
                "projects": {project.clone(): {"hasTrustDialogAccepted": true}},
            });
            machine.sandbox.file(".claude.json", state.to_string());
            let config = machine.sandbox.path().join(".codex/config.toml");
            let trust = format!("[projects.{project:?}]\ntrust_level = \"trusted\"\n");
            // Codex would first ask whether to try a newer model.
            let declined =
                format!("[notice.model_migrations]\n{:?} = \"gpt-6-sol\"\n", agent.model());
            std::fs::write(&config, std::fs::read_to_string(&config).unwrap() + &trust + &declined)
                .unwrap();

            let terminal = repository("tests/programs/terminal.py").display().to_string();
            let words = ["python3", &terminal, "finished", "/exit", "loopscope", "record", "--"];
            let session = [agent.program(), TASK, "--model", agent.model()];
            let mode: &[&str] =
                if agent == Agent::Claude { &["--permission-mode", "manual"] } else { &[] };
            machine.succeed(&[&words[..], &session, mode, agent.permissions()].concat());
            let run = machine.json(&["runs"])[0].take();
            assert_eq!(run["status"], "succeeded", "{run}");
            assert_is_the_whole_session(&machine, agent, &run);
            assert!(fork_mends_it(&machine, agent, &run).contains("as it was recorded"));
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn an_address_in_claude_codes_settings_and_codexs_own_provider_are_followed() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = machine(agent);
            let url = machine.model.url();
            let settings = json!({"env": {"ANTHROPIC_BASE_URL": url}});
            machine.sandbox.file(".claude/settings.json", settings.to_string());
            let config = machine.sandbox.path().join(".codex/config.toml");
            let own = format!("openai_base_url = \"{url}/v1\"");
            let text = std::fs::read_to_string(&config).unwrap();
            std::fs::write(&config, text.replace("model_provider = \"scripted\"", &own)).unwrap();
            let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": ScriptedModel::KEY});
            machine.sandbox.file(".codex/auth.json", login.to_string());
            let json = |args: &[&str]| {
                let mut command = machine.command(&[&["loopscope", "--json"], args].concat());
                for variable in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY"] {
                    command.env_remove(variable);
                }
                let output = command.output().unwrap();
                assert!(output.status.success(), "{}", printed(&output));
                serde_json::from_slice::<Value>(&output.stdout).unwrap()
            };
            let run = json(&[&["record", "--"], &agent.headless(TASK)[..]].concat());
            assert_is_the_whole_session(&machine, agent, &run);
            let options = ["--model", fixer(agent), "--verify", VERIFY];
            let fork = json(
                &[&["fork", id(&run), "--at", "4", "--native", "--yes"], &options[..]].concat(),
            );
            assert_verified(&fork);
            assert_eq!(fork["model_calls"], 3);
        }
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_subagent_has_its_own_name_and_starts_no_round() {
    offline(|| {
        let machine = Machine::new(&[], |asked, _| {
            let is_main = asked.header("x-claude-code-agent-id").is_empty();
            let task = json!({"description": "Look", "prompt": "Look around.", "subagent_type": "Explore"});
            if is_main && results_in(asked) == 0 {
                Say::call("Agent", task)
            } else {
                Say::text("Done.")
            }
        });
        let run = record(&machine, &Agent::Claude.headless("Explore."));
        assert_eq!(run["agents"], json!(["claude", "Explore"]));
        assert_eq!(run["rounds"], machine.model.asked().len() - 1);
    });
}
