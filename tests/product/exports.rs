//! The size of exports, and version 2 of the trace format.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, repository};

const KEY: &str = "sk-0123456789abcdefghijklmn";

/// A chat of `calls` calls with tools. Its second answer holds a key.
fn long_chat(calls: usize) -> Value {
    let mut messages = vec![json!({"role": "user", "content": "Read all the notes."})];
    for number in 0..calls {
        let (id, arguments) = (format!("c{number}"), format!(r#"{{"path": "{number}.md"}}"#));
        let call = json!({"id": id, "function": {"name": "read", "arguments": arguments}});
        let note = format!("Note {number}. ").repeat(100) + if number == 1 { KEY } else { "" };
        messages.push(json!({"role": "assistant", "content": "Next.", "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": note}));
    }
    let tool = json!({"name": "read", "description": "Reads a file. ".repeat(200)});
    json!({"messages": messages, "tools": [{"type": "function", "function": tool}]})
}

#[test]
fn a_native_export_is_under_three_times_its_log_and_reads_back_the_same() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let log = long_chat(60).to_string();
    first.json(&["import", &first.file("chat.json", &log)]);
    let exported = first.text(&["export", "--all"]);
    assert!(exported.len() < 3 * log.len(), "{} bytes for {}", exported.len(), log.len());
    assert!(!exported.contains(KEY));

    let imported = second.json(&["import", &second.file("export.jsonl", &exported)]);
    assert_eq!(imported["problems"], json!([]));
    assert!(second.text(&["export", "--all"]) == exported);
    let whole = first.text(&["export", "--all", "--full-inputs"]);
    assert!(second.text(&["export", "--all", "--full-inputs"]) == whole);
    let lines: Vec<Value> = whole.lines().map(|line| line.parse().unwrap()).collect();
    let last_call = lines.iter().rfind(|line| line["type"] == "model_call").unwrap();
    assert_eq!(
        (&lines[0]["version"], last_call["input"].as_array().unwrap().len()),
        (&json!(1), 119)
    );
}

#[test]
fn the_rest_of_a_cut_export_completes_its_run() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    first.json(&["import", &first.file("chat.json", long_chat(4).to_string())]);
    let exported = first.text(&["export", "--all"]);
    let start: String = exported.split_inclusive('\n').take(6).collect();
    let cut = second.json(&["import", &second.file("export.jsonl", start)]);
    let said = cut["problems"][0]["message"].as_str().unwrap();
    assert!(said.contains("lacks 4 of the 9 events"), "{said}");
    let whole = second.json(&["import", &second.file("export.jsonl", &exported)]);
    assert_eq!((&whole["problems"], second.text(&["export", "--all"])), (&json!([]), exported));
}

/// The fixture is never regenerated. Its runs are those of the fixture of version 1.
#[test]
fn a_trace_of_version_2_imports_whole() {
    let [one, two] = ["v1", "v2"].map(|version| {
        let (sandbox, trace) = (Sandbox::new(), format!("tests/fixtures/{version}/trace.jsonl"));
        let imported = sandbox.json(&["import", repository(&trace).to_str().unwrap()]);
        assert_eq!(imported["problems"], json!([]));
        sandbox.text(&["export", "--all", "--full-inputs"])
    });
    assert!(one == two);
}
