//! The OTLP receiver: the specification, and what it promises of acknowledged spans.

use std::io::Write;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, Served};

/// One model call in a trace of its own, `second` seconds into the run.
pub fn call(trace: u32, second: u64, attributes: &[(&str, &str)]) -> Value {
    let attributes = [("gen_ai.operation.name", "chat"), ("gen_ai.completion.0.content", "Done.")]
        .iter()
        .chain(attributes);
    let attributes =
        attributes.map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
    let nanos = (1_750_000_000 + second) * 1_000_000_000;
    json!({"traceId": format!("{trace:032x}"), "spanId": format!("{trace:08x}{second:08x}"), "name": "chat",
           "startTimeUnixNano": nanos, "endTimeUnixNano": nanos + 1000, "attributes": attributes.collect::<Value>()})
}

pub fn request(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
}

fn post(served: &Served, content_type: &str) -> RequestBuilder {
    served.request(Method::POST, "/v1/traces").header("content-type", content_type)
}

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn send(served: &Served, spans: &[Value]) {
    let sent = post(served, "application/json").body(request(spans).to_string());
    assert_eq!(answer(sent).await, (200, "{}".into()));
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn calls_by_run(sandbox: &Sandbox) -> Vec<u64> {
    let runs = sandbox.json(&["runs"]);
    let mut calls: Vec<_> =
        runs.as_array().unwrap().iter().map(|it| it["model_calls"].as_u64().unwrap()).collect();
    calls.sort_unstable();
    calls
}

#[tokio::test]
async fn answers_are_as_the_specification_has_them() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    let (json, protobuf) =
        (|| post(&served, "application/json"), || post(&served, "application/x-protobuf"));
    let body = request(&[call(1, 0, &[])]).to_string();
    let zipped =
        post(&served, "Application/JSON; charset=utf-8").header("content-encoding", "gzip");
    assert_eq!(answer(zipped.body(gzip(body.as_bytes()))).await, (200, "{}".into()));
    assert_eq!(answer(json().body("{}")).await, (200, "{}".into()));
    assert_eq!(answer(protobuf()).await, (200, String::new()));

    let mut invalid = call(2, 0, &[]);
    invalid["traceId"] = "abc".into();
    let (status, partial) =
        answer(json().body(request(&[invalid, call(1, 1, &[])]).to_string())).await;
    assert!(
        status == 200 && partial.starts_with(r#"{"partialSuccess":{"rejectedSpans":"1""#),
        "{partial}"
    );
    assert_eq!(calls_by_run(&sandbox), [2]);

    let bomb = gzip(&vec![b' '; 1 << 20]).repeat(200);
    for (request, expected, cause) in [
        (json().body("{"), 400, r#"{"message":"the body is not valid JSON"#),
        (json().body(r#"{"resourceSpans": 3}"#), 400, "`resourceSpans` must be a list"),
        (json().body("[".repeat(100_000)), 400, "recursion limit"),
        (protobuf().body("hello"), 400, "not an OTLP request in protobuf"),
        (json().header("content-encoding", "gzip").body("{}"), 400, "not valid gzip"),
        (json().header("content-encoding", "gzip").body(bomb), 413, "limited to 64 MiB"),
        (json().header("content-encoding", "br").body("{}"), 415, "must be gzip"),
        (post(&served, "text/plain").body("{}"), 415, "Content-Type"),
        (served.request(Method::GET, "/v1/logs"), 405, "POST"),
    ] {
        let (status, message) = answer(request).await;
        assert!(status == expected && message.contains(cause), "{status} {message}");
    }
    assert_eq!(calls_by_run(&sandbox), [2]);
}

#[tokio::test]
async fn the_ids_of_merged_runs_stay_valid_and_a_late_span_can_part_them() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    send(&served, &[call(1, 0, &[]), call(3, 100, &[])]).await;
    let apart = sandbox.json(&["runs"]);
    assert_eq!(calls_by_run(&sandbox), [1, 1]);

    send(&served, &[call(2, 50, &[])]).await;
    assert_eq!(calls_by_run(&sandbox), [3]);
    let events = sandbox.json(&["events", &format!("{:032x}", 2)]);
    for run in apart.as_array().unwrap() {
        assert_eq!(sandbox.json(&["events", run["id"].as_str().unwrap()]), events);
    }

    // Another process takes over, and has to read the traces from the store.
    drop(served);
    send(&sandbox.serve(), &[call(2, 51, &[("loop.run", "nightly")])]).await;
    assert_eq!(calls_by_run(&sandbox), [1, 1, 2]);
    assert_eq!(sandbox.json(&["metrics", "nightly"])["rounds"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn two_servers_can_take_turns_at_one_trace_and_a_deleted_run_starts_afresh() {
    let sandbox = Sandbox::new();
    let servers = [sandbox.serve(), sandbox.serve()];
    for second in 0..6 {
        send(&servers[second as usize % 2], &[call(1, second, &[]), call(1, 0, &[])]).await;
    }
    assert_eq!(calls_by_run(&sandbox), [6]);
    let run = format!("runs/{:032x}", 1);
    let record = servers[0].get(&format!("{run}/steps/5/record")).await;
    assert!(record["text"].as_str().unwrap().contains("0000000100000005"), "{record}");

    assert!(servers[0].api(Method::DELETE, &run).send().await.unwrap().status().is_success());
    send(&servers[1], &[call(1, 0, &[])]).await;
    assert_eq!(calls_by_run(&sandbox), [1]);
}

#[tokio::test]
async fn whatever_was_acknowledged_survives_a_kill() {
    let sandbox = Sandbox::new();
    let batch = |trace: u32| {
        Vec::from_iter((0..10).map(|it| call(trace, it, &[("loop.run", &trace.to_string())])))
    };
    let (mut next, mut acknowledged) = (1, Vec::new());
    for answers_before_the_kill in [3, 7, 12] {
        let served = sandbox.serve();
        let mut requests = tokio::task::JoinSet::new();
        for trace in next..next + 20 {
            let sent = post(&served, "application/json").body(request(&batch(trace)).to_string());
            requests.spawn(async move {
                sent.send().await.is_ok_and(|it| it.status() == 200).then_some(trace)
            });
        }
        for _ in 0..answers_before_the_kill {
            acknowledged.extend(requests.join_next().await.unwrap().unwrap());
        }
        drop(served);
        acknowledged.extend(requests.join_all().await.into_iter().flatten());
        next += 20;
    }
    let runs = sandbox.json(&["runs"]);
    let names: Vec<_> = runs.as_array().unwrap().iter().map(|run| &run["name"]).collect();
    assert!(
        !acknowledged.is_empty()
            && acknowledged.iter().all(|it| names.contains(&&json!(it.to_string())))
    );
    assert!(calls_by_run(&sandbox).iter().all(|&calls| calls == 10), "a batch is there in part");
    let store = loopscope_store::Store::open(&sandbox.home()).await.unwrap();
    assert_eq!(store.check().await.unwrap(), [""; 0]);

    // An exporter sends again whatever it had no answer to.
    let served = sandbox.serve();
    send(&served, &Vec::from_iter((1..next).flat_map(batch))).await;
    assert_eq!(calls_by_run(&sandbox), [10; 60]);
}

#[tokio::test]
async fn a_busy_store_asks_the_exporter_to_retry() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    let store = loopscope_store::Store::open(&sandbox.home()).await.unwrap();
    let other_writer = store.write().await.unwrap();
    let sent = post(&served, "application/json").body(request(&[call(1, 0, &[])]).to_string());
    let response = sent.send().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), response.headers()["retry-after"].as_bytes()),
        (503, &b"1"[..])
    );

    other_writer.commit().await.unwrap();
    send(&served, &[call(1, 0, &[])]).await;
    assert_eq!(calls_by_run(&sandbox), [1]);
}

#[tokio::test]
async fn a_sessions_run_is_the_same_however_its_traces_arrive() {
    // In every fifth trace only the root, which is sent last, names the session.
    let turn = |trace: u32| {
        let (second, named) = (u64::from(trace) * 100, [("session.id", "s")]);
        let root = call(trace, second, &named);
        let mut child = call(trace, second + 1, &[]);
        child["parentSpanId"] = root["spanId"].clone();
        if trace.is_multiple_of(5) { vec![child, root] } else { vec![root] }
    };
    let spans: Vec<_> = (1..=45).flat_map(turn).collect();
    let events = |sandbox: &Sandbox| sandbox.json(&["events", &format!("{:032x}", 45)]);
    let at_once = Sandbox::new();
    at_once.json(&["import", &at_once.file("spans.json", request(&spans).to_string())]);
    let expected = events(&at_once);

    for is_reversed in [false, true] {
        let sandbox = Sandbox::new();
        let log = sandbox.path().join("log");
        let mut command = sandbox.command(&["serve", "--verbose"]);
        command.stderr(std::fs::File::create(&log).unwrap());
        let served = Served::start(command);
        let mut sent = spans.clone();
        if is_reversed {
            sent.reverse();
        }
        for span in sent {
            send(&served, &[span]).await;
        }
        drop(served);
        assert_eq!(events(&sandbox), expected);
        assert_eq!(calls_by_run(&sandbox), [45]);
        let log = std::fs::read_to_string(log).unwrap();
        assert_eq!(
            log.matches("appended traces").count(),
            if is_reversed { 0 } else { 40 },
            "{log}"
        );
    }
}

#[tokio::test]
async fn a_long_traces_run_catches_up_with_its_spans_even_after_a_kill() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve();
    let child = |second| {
        let mut span = call(1, second, &[]);
        span["parentSpanId"] = "ffffffffffffffff".into();
        span
    };
    send(&served, &Vec::from_iter((0..1000).map(child))).await;
    send(&served, &[child(1000)]).await;
    drop(served);
    assert_eq!(calls_by_run(&sandbox), [1001]);

    let served = sandbox.serve();
    for second in 1001..1004 {
        send(&served, &[child(second)]).await;
    }
    for _ in 0..600 {
        if served.get("runs").await["rows"][0]["model_calls"] == 1004 {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    panic!("the server never derived the last spans");
}
