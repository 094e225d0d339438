//! The loopback server that a program calls in place of its providers.
//!
//! Its addresses begin with a random token, since it may spend the user's keys for whoever calls.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, Version, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Extension, Json, Router};
use hyper::upgrade::OnUpgrade;
use loopscope_models::{ModelError, Provider, Providers, http_client};
use loopscope_trace::{Line, Redactor};
use loopscope_wire::{Incoming, dialects};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::http::{ProgramRequest, RUN_IS_OVER, proxy_error, refusal};
use super::relay::Relay;
use super::session::ProxyMessage;
use super::{PassedOn, collector};
use crate::coding_agent::{TOKEN_HEADER, WITHOUT_TOKEN, route_of_request};
use crate::{Redirect, locked};

const LARGEST_REQUEST_BYTES: usize = 256 << 20;
const MOST_WAITING: usize = 256;
/// The variables by which SDKs find a provider, and how each expects its address to end. One
/// without an ending is replaced only where it is set, since its being set makes programs use it.
const ADDRESS_VARIABLES: [(&str, &str, Option<&str>); 9] = [
    ("OPENAI_BASE_URL", "openai", Some("/v1")),
    ("OPENAI_API_BASE", "openai", Some("/v1")),
    ("ANTHROPIC_BASE_URL", "anthropic", Some("")),
    ("ANTHROPIC_API_URL", "anthropic", Some("")),
    ("ANTHROPIC_API_BASE", "anthropic", Some("")),
    ("GOOGLE_GEMINI_BASE_URL", "gemini", Some("")),
    ("GEMINI_API_BASE", "gemini", Some("/v1beta")),
    (AZURE_ENDPOINT, "azure", None),
    ("AZURE_API_BASE", "azure", None),
];
const AZURE_ENDPOINT: &str = "AZURE_OPENAI_ENDPOINT";

pub(super) struct Proxy {
    url: String,
    providers: Providers,
    _to_session: mpsc::Sender<ProxyMessage>,
    _closing: DropGuard,
}

struct Shared {
    token: String,
    is_fork: bool,
    redactor: Redactor,
    redirect: Redirect,
    providers: Providers,
    clients: Mutex<HashMap<String, reqwest::Client>>,
    /// Weak, so that the channel closes with the last call and not with the last connection.
    to_session: mpsc::WeakSender<ProxyMessage>,
    closing: CancellationToken,
}

impl Proxy {
    pub async fn start(
        providers: &Providers,
        redactor: &Redactor,
        redirect: &Redirect,
        is_fork: bool,
    ) -> io::Result<(Self, mpsc::Receiver<ProxyMessage>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let token = hex::encode(random);
        let url = format!("http://{}/{token}", listener.local_addr()?);
        let (to_session, receiver) = mpsc::channel(MOST_WAITING);
        let closing = CancellationToken::new();
        let shared = Shared {
            token,
            is_fork,
            redactor: redactor.clone(),
            redirect: redirect.clone(),
            providers: providers.clone(),
            clients: Mutex::default(),
            to_session: to_session.downgrade(),
            closing: closing.clone(),
        };
        let router =
            Router::new().fallback(handle).layer(DefaultBodyLimit::max(LARGEST_REQUEST_BYTES));
        // Without this, small writes wait for each other and add 40 ms to a call.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, router.with_state(Arc::new(shared)));
        tokio::spawn(
            server.with_graceful_shutdown(closing.clone().cancelled_owned()).into_future(),
        );
        Ok((
            Self {
                url,
                providers: providers.clone(),
                _to_session: to_session,
                _closing: closing.drop_guard(),
            },
            receiver,
        ))
    }

    /// Its address, which ends with its token.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The environment variables that point a program at this proxy.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let at = |path: &str| format!("{}{path}", self.url);
        let bypassed = ["NO_PROXY", "no_proxy"].iter().find_map(|name| std::env::var(name).ok());
        let bypassed = bypassed.map_or("127.0.0.1".into(), |list| {
            if list == "*" { list } else { format!("{list},127.0.0.1") }
        });
        let mut variables =
            vec![("LOOPSCOPE_URL", at("")), ("NO_PROXY", bypassed.clone()), ("no_proxy", bypassed)];
        for (variable, provider, usual_suffix) in ADDRESS_VARIABLES {
            // OpenAI's JavaScript client for Azure refuses an endpoint while OPENAI_BASE_URL is set.
            if provider == "openai" && self.providers.is_only_on_azure() {
                continue;
            }
            let route = self.providers.route_of(variable, provider);
            let suffix = self.providers.suffix_of(variable).or(usual_suffix);
            variables.extend(suffix.map(|suffix| (variable, at(&format!("/{route}{suffix}")))));
        }
        variables.extend(collector::variables(&self.url));
        variables
    }

    /// Ends the calls in flight and stops listening.
    pub fn close(self) {}
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    version: Version,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Option<Extension<OnUpgrade>>,
    body: Bytes,
) -> Response {
    let (token, path) = uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
    let in_header = headers.get(TOKEN_HEADER).filter(|_| token == WITHOUT_TOKEN);
    let token = in_header.map_or(token.as_bytes(), |token| token.as_bytes());
    // A gRPC address has no path to hold the token. Such a call spends nothing and only lends
    // names, and no web page can make one.
    let is_export = version == Version::HTTP_2 && crate::grpc::signal(uri.path()).is_some();
    if headers.contains_key(header::ORIGIN)
        || !(is_export || bool::from(token.ct_eq(shared.token.as_bytes())))
    {
        return proxy_error(
            StatusCode::FORBIDDEN,
            "only the recorded program may use this address",
        );
    }
    let Some(to_session) = shared.to_session.upgrade().filter(|_| !shared.closing.is_cancelled())
    else {
        return proxy_error(StatusCode::BAD_REQUEST, RUN_IS_OVER);
    };
    if is_export {
        return collector::export_grpc(to_session, uri.path(), headers, body).await;
    }
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let body = with_original_paths(body, &shared.redirect);
    let mut received = ProgramRequest {
        method,
        path: rest.into(),
        query: uri.query().map(Into::into),
        headers,
        body,
    };
    let redactor =
        received.keys().iter().fold(shared.redactor.clone(), |it, key| it.with_key("key", key));
    let first = shared.route_meant(first, &mut received);
    let first = route_of_request(
        first,
        &shared.providers,
        |it| received.header(it),
        received.keys().first().map(String::as_str),
    );
    match (first, rest) {
        ("v1", "events") | (_, "v1/events") => {
            post(&to_session, &received.redacted_body(&redactor)).await
        }
        ("v1", "traces" | "logs" | "metrics") => collector::export(to_session, received).await,
        _ => match shared.upstream(first) {
            Ok((provider, http)) => {
                let route = dialects::route(&received.path, received.query());
                let upgrade = upgrade.filter(|_| received.header("sec-websocket-key").is_some());
                // Codex, which sends this header, falls back to HTTP. A fork could not change the calls.
                let needs_http = received.header("originator").is_some() || shared.is_fork;
                if upgrade.is_some() && route.is_some() && needs_http {
                    let why = "Loopscope records and forks model calls over HTTP, and not over a WebSocket";
                    return proxy_error(StatusCode::UPGRADE_REQUIRED, why);
                }
                let route = route.filter(|_| received.method == Method::POST);
                let request = route
                    .as_ref()
                    .and_then(|it| Incoming::parse(it, &received.redacted_body(&redactor)));
                let (redirect, closing) = (shared.redirect.clone(), shared.closing.clone());
                if let Some(route) = route.filter(|_| request.is_none() && redirect.is_active()) {
                    let why = "the request is not plain JSON, so the paths in its reply could not \
                               be redirected to the fork's copy of the folder";
                    return refusal(route.api, why);
                }
                let is_passed_on =
                    upgrade.is_some() || (request.is_none() && received.method == Method::POST);
                if let Some(endpoint) =
                    PassedOn::endpoint(&provider.name, &received.path).filter(|_| is_passed_on)
                {
                    let _ = to_session.send(ProxyMessage::PassedOn(endpoint)).await;
                }
                Relay { provider, http, redactor, redirect, to_session, closing }
                    .answer(received, request, upgrade.map(|it| it.0))
                    .await
            }
            Err(error) => proxy_error(StatusCode::NOT_FOUND, &error.to_string()),
        },
    }
}

/// Models and the stored run know a folder by its own path, and not by its copy's.
fn with_original_paths(body: Bytes, redirect: &Redirect) -> Bytes {
    let value = redirect.is_active().then(|| serde_json::from_slice::<Value>(&body).ok()).flatten();
    let changed = value.and_then(|mut it| redirect.json_to_original(&mut it).then_some(it));
    changed.map_or(body, |value| value.to_string().into())
}

impl Shared {
    /// The route that `request` is meant for, where its path alone would mislead.
    fn route_meant<'a>(&self, route: &'a str, request: &mut ProgramRequest) -> &'a str {
        // Google lists its models for OpenAI's clients, which send a bearer token, at another path.
        let is_gemini =
            self.providers.at_route(route).is_ok_and(|it| it.api == &dialects::gemini::DIALECT);
        if is_gemini && request.path == "v1/models" && request.header("authorization").is_some() {
            request.path = "v1beta/openai/models".into();
        }
        // OpenAI's JavaScript client for Azure prefers OPENAI_BASE_URL to its own variable.
        let is_for_azure = route == "openai"
            && request.query().contains("api-version=")
            && (request.header("api-key").is_some() || request.path.contains("deployments/"))
            && self.providers.suffix_of("OPENAI_BASE_URL").is_none()
            && self.providers.suffix_of("OPENAI_API_BASE").is_none();
        if !is_for_azure {
            return route;
        }
        request.path = format!("openai/{}", request.path.trim_start_matches("v1/"));
        self.providers.route_of(AZURE_ENDPOINT, "azure")
    }

    fn upstream(&self, name: &str) -> Result<(Provider, reqwest::Client), ModelError> {
        let provider = self.providers.at_route(name)?.clone();
        let mut clients = locked(&self.clients);
        // The program keeps its own timeouts.
        let http = clients
            .get(name)
            .cloned()
            .map_or_else(|| http_client(&provider.forwarded_url("", None)?), Ok)?;
        clients.insert(name.into(), http.clone());
        Ok((provider, http))
    }
}

/// Takes events in the trace format: one, a list, or one to a line.
async fn post(to_session: &mpsc::Sender<ProxyMessage>, body: &[u8]) -> Response {
    let read = || {
        let mut lines = Vec::new();
        for value in serde_json::Deserializer::from_slice(body).into_iter::<Value>() {
            let values = match value.map_err(|error| error.to_string())? {
                Value::Array(values) => values,
                value => vec![value],
            };
            for value in values {
                lines.push(
                    Line::parse(value)
                        .map_err(|error| format!("event {}: {error}", lines.len() + 1))?,
                );
            }
        }
        Ok::<_, String>(lines)
    };
    let lines = match read() {
        Ok(lines) => lines,
        Err(error) => return proxy_error(StatusCode::BAD_REQUEST, &error),
    };
    let (accepted, (done, stored)) = (lines.len(), oneshot::channel());
    let _ = to_session.send(ProxyMessage::Post(lines, done)).await;
    match stored.await {
        Ok(()) => Json(json!({"accepted": accepted})).into_response(),
        Err(_) => proxy_error(StatusCode::BAD_REQUEST, RUN_IS_OVER),
    }
}
