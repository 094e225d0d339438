//! A program's own telemetry, on its way to the user's collector.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;

use super::http::{ProgramRequest, forwarded_headers};
use super::session::ProxyMessage;
use super::spans::Export;

/// Tells Loopscope's own receiver that the recorder has counted these spans' calls.
const RECORDED_HEADER: &str = "x-loopscope-recorded";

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
    if let Some(url) = collector(&received.path)
        && let Ok(http) = loopscope_models::http_client(&url)
    {
        let request = http
            .post(url)
            .timeout(std::time::Duration::from_secs(10))
            .headers(forwarded_headers(&received.headers))
            .header(RECORDED_HEADER, "1");
        if let Err(error) = request.body(received.body).send().await {
            tracing::warn!(
                "spans could not be passed on to the collector: {}",
                error.without_url()
            );
        }
    }
    let body = if content_type.contains("json") { "{}" } else { "" };
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

/// The proxy speaks no gRPC, so such a program's telemetry is left where it goes.
pub(super) fn takes_grpc() -> bool {
    std::env::var("OTEL_EXPORTER_OTLP_PROTOCOL").is_ok_and(|protocol| protocol == "grpc")
        || collector("traces").is_some_and(|url| url.port() == Some(4317))
}

/// Where the user's own settings send this signal.
fn collector(signal: &str) -> Option<reqwest::Url> {
    let own = std::env::var(format!("OTEL_EXPORTER_OTLP_{}_ENDPOINT", signal.to_uppercase())).ok();
    let common = std::env::var("OTEL_EXPORTER_OTLP_ENDPOINT").ok();
    own.or(common.map(|base| format!("{}/v1/{signal}", base.trim_end_matches('/'))))?.parse().ok()
}
