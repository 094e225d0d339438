//! The folders of coding agents, as they lie in a home folder.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, repository};

fn log(name: &str) -> Vec<u8> {
    std::fs::read(repository("crates/import/tests/fixtures/agents").join(name)).unwrap()
}

#[test]
fn each_agents_folder_is_offered_and_gives_its_run_without_a_problem() {
    let sandbox = Sandbox::new();
    let logs = [
        (".qwen/projects", "p/chats/s.jsonl", "qwen-code.jsonl"),
        (".pi/agent/sessions", "p/s.jsonl", "pi.jsonl"),
        (".local/share/opencode", "opencode.db", "opencode.db"),
        (".cline/data/sessions", "s/s.messages.json", "cline.json"),
        (".copilot/session-state", "s/events.jsonl", "copilot-cli.jsonl"),
        (".cursor/projects", "p/agent-transcripts/s/s.jsonl", "cursor.jsonl"),
    ];
    for (folder, path, name) in logs {
        sandbox.file(&format!("{folder}/{path}"), log(name));
    }
    sandbox.file(".qwen/projects/p/subagents/s/a.jsonl", log("qwen-code-subagent.jsonl"));
    sandbox.file(".qwen/projects/p/subagents/s/a.meta.json", log("qwen-code-subagent.meta.json"));
    sandbox.file(".local/share/opencode/auth.json", "{\"local\": {}}");
    sandbox.file(".cursor/projects/p/mcps/tool.json", "{\"name\": \"tool\"}");

    let offers = sandbox.json(&["watch", "--list"])["offers"].take();
    let names: Vec<&Value> = offers.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["Qwen Code", "pi", "opencode", "Cline", "Copilot CLI", "Cursor"]);
    for (folder, ..) in logs {
        let report = sandbox.json(&["import", folder]);
        assert_eq!(report["problems"], json!([]), "{folder}");
        assert_eq!(report["runs"].as_array().unwrap().len(), 1, "{folder}");
    }
}

#[tokio::test]
async fn the_window_lists_a_warm_up_only_when_asked() {
    let sandbox = Sandbox::new();
    let warm_up = json!({
        "type": "user", "uuid": "u", "sessionId": "gone", "isSidechain": true, "agentId": "a",
        "message": {"role": "user", "content": "Warmup"},
    });
    sandbox.trace("logs/agent-a.jsonl", [warm_up]);
    sandbox.file("logs/session.jsonl", log("claude-code.jsonl"));
    sandbox.text(&["import", "logs"]);
    let server = sandbox.serve();
    for (path, name) in [("runs", "Fix the total."), ("runs?tag=warm-up", "Warm-up")] {
        let page = server.get(path).await;
        assert_eq!((&page["total"], &page["rows"][0]["name"]), (&json!(1), &json!(name)));
    }
    let cohorts = server.get("cohorts?by=format").await;
    assert_eq!(cohorts[0]["runs"], 1, "{cohorts}");
}
