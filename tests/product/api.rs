//! The routes that the page uses to show runs.

use reqwest::Method;
use serde_json::{Value, json};

use crate::commands::rewriting;
use crate::sandbox::{Sandbox, Served};

fn serve_with(sandbox: &Sandbox, runs: impl IntoIterator<Item = Vec<Value>>) -> Served {
    for (number, lines) in runs.into_iter().enumerate() {
        sandbox.json(&["import", &sandbox.trace(&format!("{number}.jsonl"), lines)]);
    }
    sandbox.serve()
}

fn run(id: &str, values: &[&str]) -> Vec<Value> {
    rewriting(id, values, json!({"type": "end", "status": "failed"}))
}

fn pick(rows: &Value, names: &[&str]) -> Value {
    let row = |row: &Value| names.iter().map(|name| row[name].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(row).collect()
}

#[tokio::test]
async fn the_list_nests_forks_and_sorts_and_pages() {
    let sandbox = Sandbox::new();
    let mut fork = run("fork", &["x", "z"]);
    fork[0]["parent"] = json!({"run": "a", "at": 1, "inherited_events": 2});
    let server = serve_with(&sandbox, [run("a", &["x", "y", "y", "y"]), run("b", &["q"]), fork]);
    let page = server.get("runs").await;
    let columns = ["id", "depth", "cost_usd", "cost_since_progress_usd"];
    let rows = json!([["b", 0, 0.1, 0.0], ["a", 0, 0.4, 0.2], ["fork", 1, 0.1, 0.0]]);
    assert_eq!(pick(&page["rows"], &columns), rows);
    assert_eq!(page["rows"][2]["inherited"]["cost_usd"], 0.1);
    let page = server.get("runs?sort=rounds&offset=1&limit=1").await;
    assert_eq!((&page["total"], pick(&page["rows"], &["id"])), (&json!(3), json!([["fork"]])));
    assert_eq!(server.get("runs?q=RUN+Fork").await["total"], 1);
    assert_eq!(server.get("runs?until=2001-01-01").await["total"], 0);
}

#[tokio::test]
async fn a_long_timeline_is_thinned_and_keeps_its_failures() {
    let sandbox = Sandbox::new();
    let mut lines = run("a", &["x"; 999]);
    lines.insert(1002, json!({"type": "tool_call", "agent": "maker", "tool": "t", "error": "no"}));
    let server = serve_with(&sandbox, [lines]);
    let whole = server.get("runs/a/timeline?columns=10").await;
    assert_eq!(whole["end"], 1000.0);
    let columns = pick(&whole["columns"], &["first_round", "last_round", "cost_usd", "stalled"]);
    assert_eq!(
        json!([columns[0], columns[9]]),
        json!([[1, 99, 9.9, false], [900, 999, 10.0, true]])
    );
    let marks = whole["marks"].as_array().unwrap();
    let failed: Vec<_> = marks.iter().filter(|mark| mark["failed"] == true).collect();
    assert_eq!((marks.len(), failed.len(), &failed[0]["step"]), (11, 1, &json!(1001)));
    let near = server.get("runs/a/timeline?from=501.1&to=501.9").await;
    assert_eq!(pick(&near["marks"], &["step", "count"]), json!([[1000, 1], [1001, 1], [1002, 1]]));
    assert_eq!(server.get("runs/a/locate?round=501").await["step"], 1000);
}

#[tokio::test]
async fn the_inspector_leads_with_what_is_new() {
    let sandbox = Sandbox::new();
    let say = |role: &str, text: &str| json!({"role": role, "content": text});
    let history = [say("user", "go"), say("assistant", "try plan one"), say("user", "no")];
    let call = |seen: usize, output: &str| json!({"type": "model_call", "run": "a/b", "input": history[..seen], "output": output});
    let server = serve_with(&sandbox, [vec![call(1, "try plan one"), call(3, "try plan two")]]);
    let step = server.get("runs/a%2Fb/steps/1").await;
    assert_eq!(
        step["input"],
        json!({"seen": 2, "new": {"total": 3, "offset": 2, "messages": [history[2]]}})
    );
    let diff = json!([["equal", "try plan "], ["delete", "one"], ["insert", "two"]]);
    assert_eq!(pick(&step["diff"], &["kind", "text"]), diff);
    assert_eq!(
        server.get("runs/a%2Fb/steps/1/context?limit=1").await["messages"],
        json!([history[0]])
    );
    let missing = server.api(Method::GET, "runs/a%2Fb/steps/2").send().await.unwrap();
    assert_eq!(missing.status(), 404);
    assert_eq!(
        missing.json::<Value>().await.unwrap()["message"],
        "there is no step 2: the run has 2"
    );
}

#[tokio::test]
async fn another_processs_import_reaches_the_page() {
    let sandbox = Sandbox::new();
    let lines = run("a", &["x", "y"]);
    let server = serve_with(&sandbox, [lines[..3].to_vec()]);
    assert_eq!(server.get("runs/a").await["summary"]["rounds"], 1);
    let mut changes = server.api(Method::GET, "changes").send().await.unwrap();
    changes.chunk().await.unwrap();
    sandbox.json(&["import", &sandbox.trace("0.jsonl", lines)]);
    while !String::from_utf8_lossy(&changes.chunk().await.unwrap().unwrap()).contains(r#"["a"]"#) {}
    assert_eq!(server.get("runs/a").await["summary"]["rounds"], 2);
    assert_eq!(server.get("runs").await["rows"][0]["status"], "failed");
}

#[tokio::test]
async fn settings_for_a_source_reach_its_other_runs() {
    let sandbox = Sandbox::new();
    let tagged = |id: &'static str| {
        run(id, &["x"]).into_iter().map(move |mut line| {
            line["run"] = id.into();
            line
        })
    };
    let server = serve_with(&sandbox, [tagged("a").chain(tagged("b")).collect(), run("c", &["y"])]);
    let change = json!({"scope": "source", "settings": {"ignore_keys": ["draft"]}});
    server.send(Method::PUT, "runs/a/settings", change).await;
    assert_eq!(server.get("runs/b").await["ignored_keys"], json!(["draft"]));
    assert_eq!(server.get("runs/c").await["ignored_keys"], json!([]));
}

#[tokio::test]
async fn changing_the_configuration_keeps_the_rest_and_refuses_a_key() {
    let sandbox = Sandbox::new();
    let path = sandbox.file("home/config.toml", "# Ours.\n[prices.m]\ninput = 1.0\noutput = 2.0\n");
    let server = sandbox.serve();
    let provider =
        |key_env| json!({"providers": {"lab": {"base_url": server.origin, "key_env": key_env}}});
    server.send(Method::PATCH, "config", json!({"retention_days": 30})).await;
    let config = server.send(Method::PATCH, "config", provider("LAB_KEY")).await;
    assert_eq!(json!([config["retention_days"], config["prices"]["m"]["input"]]), json!([30, 1.0]));
    let pasted =
        server.api(Method::PATCH, "config").json(&provider("sk-abc123")).send().await.unwrap();
    assert_eq!(pasted.status(), 400);
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains("# Ours.\n[prices.m]") && text.contains("LAB_KEY"), "{text}");
}

#[tokio::test]
async fn two_texts_get_a_word_diff_only_if_they_are_alike() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let diff = async |before: &str, after: &str| {
        let request =
            server.api(Method::POST, "diff").json(&json!({"before": before, "after": after}));
        request.send().await.unwrap().json::<Value>().await.unwrap()
    };
    let spans = json!([["equal", "保温"], ["delete", "杯"], ["insert", "瓶"]]);
    assert_eq!(pick(&diff("保温杯", "保温瓶").await, &["kind", "text"]), spans);
    assert_eq!(diff("one thing", "another matter").await, Value::Null);
}
