//! The program's HTTP requests, and the errors that the proxy answers them with.

use axum::Json;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use loopscope_models::Provider;
use loopscope_trace::Redactor;
use loopscope_wire::{Auth, Dialect, Encoded, dialects};

/// A program can name the agent that makes a call in this header.
pub(super) const AGENT_HEADER: &str = "x-loopscope-agent";
pub(super) const RUN_IS_OVER: &str = "this run is over";

#[derive(Clone)]
pub(super) struct ProgramRequest {
    pub method: Method,
    /// What follows the provider's name.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl ProgramRequest {
    /// Its API keys, in whichever ways they are sent.
    pub fn keys(&self) -> Vec<String> {
        let own_headers = dialects::ALL.iter().map(|api| api.auth).filter(|it| *it != Auth::Bearer);
        let in_headers =
            own_headers.chain([Auth::Bearer]).filter_map(|it| it.key(|name| self.header(name)));
        in_headers.chain(Provider::keys_in(self.query())).collect()
    }

    pub fn query(&self) -> &str {
        self.query.as_deref().unwrap_or_default()
    }

    /// Makes this the request `changed`.
    pub fn replace_with(&mut self, changed: &Encoded) {
        (self.path, self.body) = (changed.route.clone(), changed.body.to_string().into());
        if let Some((name, beta)) = changed.beta_header() {
            let listed = self.header(name);
            let all = match listed {
                Some(listed) if listed.contains(beta) => listed,
                Some(listed) => format!("{listed},{beta}"),
                None => beta.into(),
            };
            if let Ok(all) = all.try_into() {
                self.headers.insert(name, all);
            }
        }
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
        crate::coding_agent::TOKEN_HEADER,
    ];
    dropped.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}
