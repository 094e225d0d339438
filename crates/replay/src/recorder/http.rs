//! The program's HTTP requests, and the errors that the proxy answers them with.

use axum::Json;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use loopscope_trace::Redactor;
use loopscope_wire::{Auth, Dialect, dialects};

/// A program can name the agent that makes a call in this header.
pub(super) const AGENT_HEADER: &str = "x-loopscope-agent";
pub(super) const RUN_IS_OVER: &str = "this run is over";

pub(super) struct ProgramRequest {
    pub method: Method,
    /// What follows the provider's name.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl ProgramRequest {
    /// The API key, in whichever way it is sent. Gateways also take Azure's header.
    pub fn key(&self) -> Option<String> {
        let own_headers = dialects::ALL.iter().map(|api| api.auth).filter(|it| *it != Auth::Bearer);
        let mut ways = own_headers.chain([Auth::Header("api-key"), Auth::Bearer]);
        ways.find_map(|auth| auth.key(|name| self.header(name)))
    }

    /// The body as it may be stored. A tool that prints the environment puts keys into it.
    pub fn redacted_body(&self, redactor: &Redactor) -> Bytes {
        if !redactor.holds_known(&self.body) {
            return self.body.clone();
        }
        redactor.hide_known(&String::from_utf8_lossy(&self.body)).into()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let value = String::from_utf8_lossy(self.headers.get(name)?.as_bytes());
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

/// An error that the providers' SDKs do not retry.
pub(super) fn final_error(status: StatusCode, body: serde_json::Value) -> Response {
    (status, [("x-should-retry", "false")], Json(body)).into_response()
}

/// Refuses a call in the shape of its API.
pub(super) fn refusal(api: &Dialect, message: &str) -> Response {
    final_error(StatusCode::BAD_REQUEST, api.error_body(400, message))
}

/// Refuses a request that belongs to no provider. Every SDK shows this shape's `error.message`.
pub(super) fn proxy_error(status: StatusCode, message: &str) -> Response {
    final_error(status, dialects::openai::DIALECT.error_body(status.as_u16(), message))
}

pub(super) fn bad_gateway(api: &Dialect, message: &str) -> Response {
    (StatusCode::BAD_GATEWAY, Json(api.error_body(502, message))).into_response()
}

/// The headers to pass on: not those of one connection, and none that would compress the reply.
pub(super) fn forwarded_headers(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    let dropped = [
        "host",
        "connection",
        "keep-alive",
        "content-length",
        "transfer-encoding",
        "accept-encoding",
        "expect",
        "upgrade",
        AGENT_HEADER,
    ];
    dropped.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}
