//! Who may use the server. Every request passes here before it is routed.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use loopscope_ingest::Sender;
use loopscope_replay::grpc;
use subtle::ConstantTimeEq;

use super::launch::{self, Launcher};
use super::page;
use crate::{Error, ErrorKind, Result};

const SHORTEST_TOKEN: usize = 16;
/// Where exporters send, which they do without a token by default.
const RECEIVERS: [&str; 4] = ["/v1/traces", "/v1/logs", "/v1/metrics", "/v1/events"];

/// Trace text is untrusted, so the page may run only its own code and reach only this server.
/// `ipc:` is how the desktop window asks its shell for a file dialog.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self'; \
    connect-src 'self' ipc: http://ipc.localhost; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'";

pub(super) struct Guard {
    token: String,
    on_loopback: bool,
    pub launcher: Launcher,
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    // HTTP/2 names the host in the address.
    if let Some(host) = request.uri().authority().and_then(|it| it.as_str().parse().ok()) {
        request.headers_mut().entry(header::HOST).or_insert(host);
    }
    let path = request.uri().path();
    let mut response = match guard.admit(request.method(), path, request.headers()) {
        Ok(sender) => {
            request.extensions_mut().insert(sender);
            next.run(request).await
        }
        Err(refusal) if is_grpc(request.headers()) => {
            tonic::Status::permission_denied(refusal.message).into_http()
        }
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

pub(super) async fn exchange_ticket(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    Path(secret): Path<String>,
) -> Redirect {
    guard.launcher.exchange(&secret, client)
}

impl Guard {
    pub fn new(host: IpAddr, token: Option<String>) -> Result<Self> {
        let token = token.map_or_else(random_token, Ok)?;
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::usage(format!(
                "the token must be at least {SHORTEST_TOKEN} letters and digits"
            )));
        }
        Ok(Self { token, on_loopback: host.is_loopback(), launcher: Launcher::default() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    fn admit(&self, method: &Method, path: &str, headers: &HeaderMap) -> Result<Sender> {
        let host = text(headers, header::HOST).unwrap_or_default();
        // A web page can point a name of its own at 127.0.0.1, so only loopback names will do.
        if self.on_loopback && !is_loopback_name(host) {
            return Err(refusal("the Host header does not name this machine"));
        }
        let site = text(headers, HeaderName::from_static("sec-fetch-site"));
        if matches!(site, Some("cross-site" | "same-site")) {
            return Err(refusal("requests from other sites are refused"));
        }
        let origin = headers.get(header::ORIGIN);
        if origin.is_some_and(|origin| *origin != format!("http://{host}")) {
            return Err(refusal("requests from other origins are refused"));
        }
        let is_receiver = RECEIVERS.contains(&path) || grpc::signal(path).is_some();
        let is_under_v1 = path.trim_start_matches('/').split('/').next() == Some("v1");
        if origin.is_some() && (is_receiver || is_under_v1) {
            return Err(refusal("web pages may not send traces"));
        }
        let is_open = (self.on_loopback && is_receiver)
            || (matches!(*method, Method::GET | Method::HEAD) && page::has(path))
            || (method == Method::GET && path.starts_with(launch::PREFIX));
        match self.check_token(headers) {
            Ok(()) => Ok(Sender::Trusted),
            Err(_) if is_open => Ok(Sender::Anonymous),
            Err(refusal) => Err(refusal),
        }
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<()> {
        let shown = text(headers, header::AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
        if shown.is_some_and(|shown| shown.as_bytes().ct_eq(self.token.as_bytes()).into()) {
            return Ok(());
        }
        Err(refusal("the token is missing or wrong")
            .hint("Open the whole address that `loopscope` printed. It changes each time."))
    }
}

pub(super) fn random_token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(hex::encode(bytes))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn is_grpc(headers: &HeaderMap) -> bool {
    text(headers, header::CONTENT_TYPE).is_some_and(|it| it.starts_with("application/grpc"))
}

fn is_loopback_name(host: &str) -> bool {
    !host.contains('@')
        && host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        })
}

fn refusal(reason: &str) -> Error {
    Error::new(ErrorKind::Forbidden, reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_this_machine() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:4318", "127.8.0.1", "[::1]:9"] {
            assert!(is_loopback_name(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:80", "example@localhost", "[::2]"]
        {
            assert!(!is_loopback_name(host), "{host}");
        }
    }

    #[test]
    fn beyond_loopback_the_receivers_need_the_token() {
        let guard = Guard::new([0, 0, 0, 0].into(), None).unwrap();
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, "studio.example".parse().unwrap());
        assert!(guard.admit(&Method::POST, "/v1/traces", &headers).is_err());
        assert!(guard.admit(&Method::POST, grpc::TRACES, &headers).is_err());
        headers.insert(header::AUTHORIZATION, format!("Bearer {}", guard.token).parse().unwrap());
        assert!(guard.admit(&Method::POST, "/v1/traces", &headers).is_ok());
    }

    #[test]
    fn a_guessable_token_is_refused() {
        assert!(Guard::new([127, 0, 0, 1].into(), Some("secret".into())).is_err());
    }
}
