//! What the receivers may take, and what a sender without the token may change.

use std::net::TcpListener;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::import::calls;
use crate::otlp::{call, request};
use crate::sandbox::{Sandbox, Served, repository};

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

fn spans(served: &Served, spans: &[Value]) -> RequestBuilder {
    served.request(Method::POST, "/v1/traces").json(&request(spans))
}

fn events(served: &Served, lines: String) -> RequestBuilder {
    served.request(Method::POST, "/v1/events").body(lines)
}

#[tokio::test]
async fn the_exporters_port_is_taken_on_request_and_not_as_it_falls_free() {
    let sandbox = Sandbox::new();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap();
    let mut command = sandbox.command(&["serve"]);
    command.env("LOOPSCOPE_OTLP_PORT", address.port().to_string());
    let served = Served::start(command);
    let (status, refusal) = answer(served.api(Method::POST, "sources/receiver")).await;
    assert!(status == 500 && refusal["message"].to_string().contains(&address.to_string()));

    drop(holder);
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    let free =
        json!({"port": address.port(), "origin": null, "grpc_port": null, "grpc_origin": null});
    assert_eq!(served.get("sources/receiver").await, free);
    let origin = format!("http://{address}");
    assert_eq!(served.send(Method::POST, "sources/receiver", json!({})).await["origin"], origin);
    assert_eq!(served.get("info").await["otlp_origin"], origin);
    let sent = served.client.post(format!("{origin}/v1/traces")).json(&request(&[call(1, 0, &[])]));
    assert_eq!(answer(sent).await.0, 200);
    let api = served.client.get(format!("{origin}/api/runs")).bearer_auth(&served.token);
    assert_eq!(answer(api).await.0, 404);
}

#[tokio::test]
async fn only_the_page_and_the_receivers_are_open() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    let status = async |method, path: &str| answer(served.request(method, path)).await.0;
    for path in ["/admin", "/v1/other", "/v2/traces", "/API/runs", "/%61pi/runs", "/assets/none.js"]
    {
        for method in [Method::GET, Method::POST] {
            assert_eq!(status(method, path).await, 403, "{path}");
        }
    }
    assert_eq!(status(Method::POST, "/").await, 403);
    let pages = std::fs::read_to_string(repository("ui/src/shell/pages.ts")).unwrap();
    let views: Vec<_> = pages.split("path: \"").skip(1).map(|it| it.split('"').next()).collect();
    assert!(views.len() > 5);
    for view in views.into_iter().flatten() {
        assert_ne!(status(Method::GET, view).await, 403, "{view}");
    }
}

#[tokio::test]
async fn events_without_the_token_change_no_run_from_a_file() {
    let sandbox = Sandbox::new();
    let session = crate::sessions::turns("s", 1..=1);
    let files = [sandbox.file("r.jsonl", calls("r", 1..=2, "x")), sandbox.file("s.jsonl", session)];
    sandbox.json(&["import", &files[0], &files[1]]);
    let stored = || sandbox.text(&["export", "r", "s"]);
    let (before, served) = (stored(), sandbox.serve());
    for lines in [calls("r", 3..=3, "x"), crate::sessions::turns("s", 1..=2)] {
        let (status, received) = answer(events(&served, lines)).await;
        assert_eq!((status, received["problems"].as_array().unwrap().len()), (200, 1));
    }
    assert_eq!(stored(), before);
    assert_eq!(sandbox.json(&["runs"]).as_array().unwrap().len(), 4);

    sandbox.json(&["import", &sandbox.file("q.jsonl", calls("q", 1..=2, "x"))]);
    let trusted = events(&served, calls("q", 3..=3, "x")).bearer_auth(&served.token);
    assert_eq!(answer(trusted).await.1["runs"], json!(["q"]));
    assert_eq!(answer(events(&served, calls("q", 4..=4, "x"))).await.0, 403);
    assert_eq!(sandbox.json(&["metrics", "q"])["totals"]["model_calls"], 3);
}

#[tokio::test]
async fn spans_without_the_token_change_no_run_from_a_file() {
    let sandbox = Sandbox::new();
    let named = [("loop.run", "nightly")];
    let file = sandbox.file("spans.json", request(&[call(1, 0, &named)]).to_string());
    sandbox.json(&["import", &file]);
    let stored = || sandbox.text(&["export", "nightly"]);
    let (before, served) = (stored(), sandbox.serve());
    assert_eq!(answer(spans(&served, &[call(1, 0, &named)])).await, (200, json!({})));
    let (_, same_trace) = answer(spans(&served, &[call(1, 1, &named)])).await;
    assert_eq!(same_trace["partialSuccess"]["rejectedSpans"], "1");
    for trace in [2, 3] {
        assert_eq!(answer(spans(&served, &[call(trace, 2, &named)])).await, (200, json!({})));
    }
    sandbox.json(&["import", &file]);
    assert_eq!(stored(), before);
    let runs = sandbox.json(&["runs"]);
    assert_eq!(
        json!([runs[0]["model_calls"], runs[1]["model_calls"], runs[2]]),
        json!([1, 2, null])
    );

    answer(spans(&served, &[call(4, 3, &named)]).bearer_auth(&served.token)).await;
    assert_eq!(sandbox.json(&["metrics", "nightly"])["totals"]["model_calls"], 2);
}

/// A thread's history with one task, and a model call's span from within that task.
fn graph(sandbox: &Sandbox) -> (String, impl Fn(u64) -> Value + use<>) {
    let config = |id: u8| json!({"configurable": {"thread_id": "7", "checkpoint_ns": "", "checkpoint_id": format!("c{id}")}});
    let history = json!([
        {"values": {"draft": "Assam"}, "next": [], "config": config(1), "parent_config": config(0),
         "metadata": {"source": "loop", "step": 1}, "created_at": "2025-06-15T15:06:49Z"},
        {"values": {"draft": ""}, "next": ["writer"], "config": config(0),
         "tasks": [{"id": "task-1", "name": "writer", "result": {"draft": "Assam"}}],
         "metadata": {"source": "loop", "step": 0}, "created_at": "2025-06-15T15:06:39Z"},
    ]);
    let node = json!({"langgraph_node": "writer", "langgraph_step": 1, "langgraph_checkpoint_ns": "writer:task-1"});
    let span = move |second| call(1, second, &[("metadata", &node.to_string())]);
    (sandbox.file("history.json", history.to_string()), span)
}

#[tokio::test]
async fn spans_join_a_run_from_checkpoints_only_with_the_token() {
    for has_token in [true, false] {
        let sandbox = Sandbox::new();
        let (history, span) = graph(&sandbox);
        let id = crate::bench::id(&sandbox.json(&["import", &history])["runs"][0]);
        let stored = || sandbox.text(&["export", &id]);
        let (before, served) = (stored(), sandbox.serve());
        for second in [1, 2] {
            let request = spans(&served, &[span(second)]);
            let request = if has_token { request.bearer_auth(&served.token) } else { request };
            assert_eq!(answer(request).await, (200, json!({})));
        }
        sandbox.json(&["import", &history]);
        assert_eq!(stored() != before, has_token);
        assert_eq!(model_calls(&sandbox), if has_token { vec![2] } else { vec![0, 2] });
    }
}

#[tokio::test]
async fn checkpoints_take_in_earlier_spans_and_later_ones_are_kept_apart() {
    let sandbox = Sandbox::new();
    let ((history, span), served) = (graph(&sandbox), sandbox.serve());
    answer(spans(&served, &[span(1)])).await;
    let id = crate::bench::id(&sandbox.json(&["import", &history])["runs"][0]);
    assert_eq!(model_calls(&sandbox), [1]);
    let before = sandbox.text(&["export", &id]);
    for seconds in [[1, 2], [2, 3]] {
        assert_eq!(answer(spans(&served, &seconds.map(&span))).await, (200, json!({})));
    }
    sandbox.json(&["import", &history]);
    assert_eq!(sandbox.text(&["export", &id]), before);
    assert_eq!(model_calls(&sandbox), [1, 2]);
}

/// Each run's number of model calls, fewest first.
fn model_calls(sandbox: &Sandbox) -> Vec<u64> {
    let runs = sandbox.json(&["runs"]);
    let calls = runs.as_array().unwrap().iter().map(|run| run["model_calls"].as_u64().unwrap());
    let mut calls: Vec<_> = calls.collect();
    calls.sort_unstable();
    calls
}

#[tokio::test]
async fn spans_do_not_write_over_an_imported_export_of_their_run() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    answer(spans(&first.serve(), &[call(1, 0, &[]), call(1, 1, &[])])).await;
    let export = second.file("export.jsonl", first.text(&["export", "--all"]));
    second.json(&["import", &export]);
    // Where the export only repeats the run, the run goes on under its id.
    let id = first.json(&["import", &export])["runs"][0]["id"].take();
    answer(spans(&first.serve(), &[call(1, 2, &[])])).await;
    assert_eq!(crate::identity::listed(&first, &["id", "model_calls"]), json!([[id, 3]]));

    let served = second.serve();
    for at in [5, 6, 7] {
        assert_eq!(answer(spans(&served, &[call(1, at, &[])])).await.0, 200);
    }
    let runs = second.json(&["runs"]);
    assert_eq!(
        json!([runs[0]["model_calls"], runs[1]["model_calls"], runs[2]]),
        json!([2, 3, null])
    );
}

#[tokio::test]
async fn spans_that_make_no_run_are_counted_and_go_only_by_age() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    let mut plain = call(1, 0, &[]);
    plain["attributes"] = json!([]);
    plain["name"] = json!("GET /health");
    answer(spans(&served, &[plain, call(2, 0, &[("loop.run", "r")])])).await;
    sandbox.json(&["delete", "r"]);
    assert_eq!(served.get("sources").await["traces_without_run"], 1);
    assert_eq!(sandbox.json(&["delete", "--older-than", "1"])["traces_without_run"], 0);
    assert_eq!(sandbox.json(&["delete", "--older-than", "0"])["traces_without_run"], 1);
}
