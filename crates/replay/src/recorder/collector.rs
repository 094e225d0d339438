//! A program's own telemetry, on its way to the user's collector.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use loopscope_models::{ModelError, grpc_client, http_client};
use reqwest::{Client, Url};
use tokio::sync::mpsc;

use super::http::{ProgramRequest, forwarded_headers};
use super::session::ProxyMessage;
use super::spans::Export;
use crate::grpc;

/// Tells Loopscope's own receiver that the recorder has counted these spans' calls.
const RECORDED_HEADER: &str = "x-loopscope-recorded";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
const GRPC_PORT: u16 = 4317;
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// The variables that point the program's exporters at the proxy, whose address is `url`.
pub(super) fn variables(url: &str) -> Vec<(&'static str, String)> {
    let own = collector("traces");
    if !is_set_to_grpc() && own.as_ref().is_none_or(|url| url.port() != Some(GRPC_PORT)) {
        return vec![(ENDPOINT, url.into()), (TRACES_ENDPOINT, format!("{url}/v1/traces"))];
    }
    // A collector behind TLS may ask for certificates that only the program has.
    let is_plain = |name| variable(name).is_none_or(|url| url.starts_with("http://"));
    // Some gRPC exporters take an address only without a path.
    let origin = url.rsplit_once('/').map_or(url, |(origin, _)| origin);
    let names = [ENDPOINT, TRACES_ENDPOINT];
    if names.into_iter().all(is_plain) {
        names.map(|name| (name, origin.into())).into()
    } else {
        Vec::new()
    }
}

/// Keeps spans for their names, and passes every signal on to the user's collector, if any.
pub(super) async fn export(
    to_session: mpsc::Sender<ProxyMessage>,
    received: ProgramRequest,
) -> Response {
    let content_type = received.header("content-type").unwrap_or_default();
    if received.path == "traces" {
        let content_encoding = received.header("content-encoding").unwrap_or_default();
        let export = Export {
            content_type: content_type.clone(),
            content_encoding,
            body: received.body.clone(),
        };
        let _ = to_session.send(ProxyMessage::Export(export)).await;
    }
    drop(to_session);
    if let Some(url) = collector(&received.path) {
        pass_on(http_client(&url), url, &received.headers, received.body).await;
    }
    let body = if content_type.contains("json") { "{}" } else { "" };
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

/// The same for a gRPC call to `path`.
pub(super) async fn export_grpc(
    to_session: mpsc::Sender<ProxyMessage>,
    path: &str,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let is_traces = path == grpc::TRACES;
    let keep = move |body| async move {
        if is_traces {
            let (content_type, content_encoding) = ("application/x-protobuf".into(), String::new());
            let export = Export { content_type, content_encoding, body };
            let _ = to_session.send(ProxyMessage::Export(export)).await;
        }
        Ok(Bytes::new())
    };
    let response = grpc::answer(headers.clone(), body.clone(), MAX_MESSAGE_BYTES, keep).await;
    // A program that is set to gRPC and names no collector sends to the usual port.
    let usual =
        || format!("http://localhost:{GRPC_PORT}").parse().ok().filter(|_| is_set_to_grpc());
    if let Some(mut url) = grpc::signal(path).and_then(collector).or_else(usual) {
        url.set_path(path);
        pass_on(grpc_client(&url), url, &headers, body).await;
    }
    response
}

async fn pass_on(client: Result<Client, ModelError>, url: Url, headers: &HeaderMap, body: Bytes) {
    let Ok(client) = client else { return };
    let request = client.post(url).headers(forwarded_headers(headers)).header(RECORDED_HEADER, "1");
    if let Err(error) = request.timeout(TIMEOUT).body(body).send().await {
        tracing::warn!("spans could not be passed on to the collector: {}", error.without_url());
    }
}

fn is_set_to_grpc() -> bool {
    let own = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL");
    own.or_else(|| variable("OTEL_EXPORTER_OTLP_PROTOCOL")).is_some_and(|it| it == "grpc")
}

/// Where the user's own settings send this signal.
fn collector(signal: &str) -> Option<Url> {
    let own = variable(&format!("OTEL_EXPORTER_OTLP_{}_ENDPOINT", signal.to_uppercase()));
    let common = variable(ENDPOINT);
    own.or(common.map(|base| format!("{}/v1/{signal}", base.trim_end_matches('/'))))?.parse().ok()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
