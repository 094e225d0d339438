//! OTLP over gRPC: its statuses and guards, its port, and a real exporter.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use loopscope_tests::Say;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::bench::{Bench, of_type};
use crate::otlp::{calls_by_run, gzip};
use crate::sandbox::{Sandbox, Served, repository, test_python};

const TRACES: &str = "opentelemetry.proto.collector.trace.v1.TraceService/Export";

/// A protobuf field that holds fewer than 16,384 bytes.
fn field(number: u8, held: &[u8]) -> Vec<u8> {
    [&[(number << 3) | 2, held.len() as u8 | 0x80, (held.len() >> 7) as u8], held].concat()
}

/// A request with one model call. A trace's id has 16 bytes.
fn export(trace: &[u8], span: u8) -> Vec<u8> {
    let attribute = [field(1, b"gen_ai.operation.name"), field(2, &field(1, b"chat"))].concat();
    let span = [field(1, trace), field(2, &[span; 8]), field(9, &attribute)].concat();
    field(1, &field(2, &field(2, &span)))
}

fn framed(is_compressed: bool, message: &[u8]) -> Vec<u8> {
    [&[u8::from(is_compressed)][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn call(origin: &str, path: &str) -> RequestBuilder {
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    client.post(format!("{origin}/{path}")).header("content-type", "application/grpc")
}

/// The status, and the error's text or else the answer's.
async fn answer(request: RequestBuilder) -> (u8, String) {
    let response = request.send().await.unwrap();
    let header = |name| Some(response.headers().get(name)?.to_str().unwrap().replace("%20", " "));
    match header("grpc-status") {
        Some(code) => (code.parse().unwrap(), header("grpc-message").unwrap_or_default()),
        None => (0, String::from_utf8_lossy(&response.bytes().await.unwrap()[5..]).into()),
    }
}

fn serve(sandbox: &Sandbox, port: u16) -> Served {
    let mut command = sandbox.command(&["serve"]);
    command.env("LOOPSCOPE_OTLP_GRPC_PORT", port.to_string());
    Served::start(command)
}

async fn grpc_origin(served: &Served) -> String {
    served.get("sources/receiver").await["grpc_origin"].as_str().unwrap().into()
}

#[tokio::test]
async fn statuses_limits_and_guards_are_those_of_http() {
    let sandbox = Sandbox::new();
    let served = serve(&sandbox, 0);
    let origin = grpc_origin(&served).await;
    let plain = |message: &[u8]| call(&origin, TRACES).body(framed(false, message));
    let zipped = |bytes: &[u8]| {
        call(&origin, TRACES).header("grpc-encoding", "gzip").body(framed(true, bytes))
    };
    assert_eq!(answer(plain(&export(&[1; 16], 1))).await, (0, String::new()));
    assert_eq!(answer(zipped(&gzip(&export(&[1; 16], 2)))).await, (0, String::new()));
    assert_eq!(answer(plain(&[])).await, (0, String::new()));

    let refused = export(&[1; 16], 3);
    let service =
        |signal: &str| call(&origin, &format!("opentelemetry.proto.collector.{signal}/Export"));
    for (request, expected, cause) in [
        (plain(&export(&[1; 3], 1)), 0, "a trace id of 16 bytes"),
        (service("logs.v1.LogsService").body(framed(false, &[])), 0, ""),
        (service("metrics.v1.MetricsService").body(framed(false, &[])), 12, "not metrics"),
        (plain(b"hello"), 3, "not an OTLP request"),
        (zipped(&gzip(&vec![0; 65 << 20])), 8, "size limit"),
        (plain(&refused).header("grpc-encoding", "br"), 12, "br"),
        (plain(&refused).header("origin", &origin), 7, "web pages may not"),
        (plain(&refused).header("host", "studio.example"), 7, "does not name this machine"),
        (plain(&refused).header("x-loopscope-recorded", "1"), 0, ""),
        (call(&origin, "other.Service/Export"), 7, "token"),
    ] {
        let (status, message) = answer(request).await;
        assert!(status == expected && message.contains(cause), "{status} {message}: {cause}");
    }

    let store = loopscope_store::Store::open(&sandbox.home()).await.unwrap();
    let other_writer = store.write().await.unwrap();
    assert_eq!(answer(plain(&refused)).await.0, 14, "a busy store is retryable");
    other_writer.commit().await.unwrap();
    assert_eq!(calls_by_run(&sandbox), [2]);
}

#[tokio::test]
async fn only_the_token_adds_to_a_trace_from_a_file() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", &sandbox.file("spans.pb", export(&[1; 16], 1))]);
    let served = sandbox.serve();
    let more = || call(&served.origin, TRACES).body(framed(false, &export(&[1; 16], 2)));
    assert!(answer(more()).await.1.contains("without the token"));
    assert_eq!(calls_by_run(&sandbox), [1]);
    assert_eq!(answer(more().bearer_auth(&served.token)).await, (0, String::new()));
    assert_eq!(calls_by_run(&sandbox), [2]);
}

#[tokio::test]
async fn its_port_is_taken_on_request_and_doctor_says_so() {
    let sandbox = Sandbox::new();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let doctor = |setting: &str| {
        let output = sandbox.command(&["doctor"]).env("LOOPSCOPE_OTLP_GRPC_PORT", setting).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let served = serve(&sandbox, port);
    assert_eq!(served.get("sources/receiver").await["grpc_origin"], json!(null));
    assert!(doctor(&port.to_string()).contains("gRPC: not received now"));

    drop(holder);
    let taken = served.send(Method::POST, "sources/receiver", json!({})).await;
    assert_eq!(taken["grpc_origin"], format!("http://127.0.0.1:{port}"));
    assert!(doctor(&port.to_string()).contains(&format!("gRPC: received on port {port}")));
    assert!(doctor("off").contains("gRPC: its port is off"));
}

fn exporter() -> String {
    repository("tests/programs/exporter.py").display().to_string()
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn what_a_python_exporter_had_acknowledged_survives_a_kill() {
    let sandbox = Sandbox::new();
    let served = serve(&sandbox, 0);
    let mut program = Command::new(test_python());
    program.args([&exporter(), "flood"]).env_clear().stdout(Stdio::piped()).stderr(Stdio::null());
    program.env("OTEL_EXPORTER_OTLP_ENDPOINT", grpc_origin(&served).await);
    let mut program = program.env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip").spawn().unwrap();
    let mut lines = BufReader::new(program.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut acknowledged: Vec<_> = lines.by_ref().take(12).collect();
    drop(served);
    program.kill().unwrap();
    program.wait().unwrap();
    acknowledged.extend(lines);

    let runs = sandbox.json(&["runs"]);
    let names: Vec<_> = runs.as_array().unwrap().iter().map(|run| &run["name"]).collect();
    assert!(acknowledged.len() >= 12 && acknowledged.iter().all(|it| names.contains(&&json!(it))));
    assert!(calls_by_run(&sandbox).iter().all(|&calls| calls == 10), "a batch is there in part");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn under_record_spans_lend_their_names_and_reach_the_users_collector() {
    let bench = &mut Bench::start(|_| Say::text("Good day."));
    let record = ["record", "--", &test_python(), &exporter(), "ask"];
    let agent = |bench: &Bench| {
        let run = bench.json(&record);
        assert_eq!(run["model_calls"], 1);
        of_type(&bench.events(&run["id"]), "model_call")[0]["agent"].clone()
    };
    assert_eq!(agent(bench), "greeter");

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let collector = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let (sender, received) = std::sync::mpsc::channel();
    let keep = move |uri: axum::http::Uri, body: axum::body::Bytes| async move {
        sender.send((uri.path().to_owned(), body)).unwrap();
    };
    runtime.spawn(axum::serve(collector, axum::Router::new().fallback(keep)).into_future());
    bench.set("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint);
    bench.set("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    assert_eq!(agent(bench), "greeter");
    let (path, body) = received.try_recv().unwrap();
    assert!(path.ends_with(TRACES) && String::from_utf8_lossy(&body).contains("greeter"));
}
