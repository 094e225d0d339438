//! Asks a model over HTTP, and asks again when a failure can pass.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::StreamExt;
use loopscope_wire::{Api, Encoded, Failure, FailureKind, Reply, ReplyStream};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use crate::error::ModelError;
use crate::providers::{ANTHROPIC_BEARER_ENV, Provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait is reported, so that a fork does not seem to hang.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_MESSAGE_CHARS: usize = 600;

/// How long to wait for a server, and how often to try.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    idle: Duration,
    retries: u32,
}

impl Patience {
    pub fn from_env(env: impl Fn(&str) -> Option<String>) -> Self {
        let idle = env("LOOPSCOPE_MODEL_TIMEOUT").and_then(|text| seconds(&text));
        let retries = env("LOOPSCOPE_MODEL_RETRIES").and_then(|text| text.parse().ok());
        // A local model can read a long prompt for minutes before its first word.
        Self { idle: idle.unwrap_or(Duration::from_secs(300)), retries: retries.unwrap_or(3) }
    }
}

/// What happens while a model answers.
pub enum Progress<'a> {
    Text(&'a str),
    /// The text so far is void, because the request is being made again.
    Restart,
}

/// A connection to one server. Clones share it.
#[derive(Clone)]
pub(crate) struct Client {
    provider: Provider,
    http: reqwest::Client,
    /// What the server said of settings that it refused, so that they are not sent again.
    complaints: Arc<Mutex<Vec<String>>>,
}

/// One attempt that failed.
struct Setback {
    error: ModelError,
    remedy: Remedy,
}

enum Remedy {
    None,
    /// Try again, after the time that the server named, if it named one.
    Wait(Option<Duration>),
    /// The server's complaint may name a setting to leave out.
    GiveWay(String),
}

impl From<ModelError> for Setback {
    fn from(error: ModelError) -> Self {
        Self { error, remedy: Remedy::None }
    }
}

impl Client {
    pub fn new(provider: Provider) -> Result<Self, ModelError> {
        provider.check_key()?;
        let http = http_client(&provider.url("")?, Some(provider.patience.idle))?;
        Ok(Self { provider, http, complaints: Arc::default() })
    }

    /// Sends `request` and reads the reply. Dropping the future cancels the request. Settings
    /// that the server refuses are taken out of `request`, which lists them.
    pub async fn complete(
        &self,
        request: &mut Encoded,
        mut on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Reply, ModelError> {
        for complaint in self.complaints().iter() {
            request.give_way(complaint);
        }
        let mut retries = 0;
        loop {
            let Setback { error, remedy } = match self.attempt(request, &mut on_progress).await {
                Ok(reply) => return Ok(reply),
                Err(setback) => setback,
            };
            match remedy {
                Remedy::GiveWay(complaint) if request.give_way(&complaint) => {
                    self.complaints().push(complaint);
                }
                Remedy::Wait(Some(wait)) if wait > LONGEST_WAIT => {
                    return Err(ModelError::LongWait { last: error.into(), wait });
                }
                Remedy::Wait(wait) if retries < self.provider.patience.retries => {
                    let backoff = (FIRST_BACKOFF * (1 << retries.min(8))).min(LONGEST_BACKOFF);
                    let wait = wait.unwrap_or(backoff);
                    tracing::warn!("{error}; trying again in {:.1} s", wait.as_secs_f64());
                    tokio::time::sleep(wait).await;
                    retries += 1;
                }
                Remedy::Wait(_) if retries > 0 => {
                    return Err(ModelError::GaveUp { last: error.into(), tries: retries + 1 });
                }
                _ => return Err(error),
            }
            on_progress(Progress::Restart);
        }
    }

    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let mut url = self.provider.url("models")?;
        if self.provider.api == Api::Anthropic {
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        let listing =
            async { self.json(self.send(self.http.get(url).timeout(LIST_TIMEOUT)).await?).await };
        let listing = listing.await.map_err(|setback| setback.error)?;
        let ids =
            listing["data"].as_array().into_iter().flatten().filter_map(|it| it["id"].as_str());
        let mut names: Vec<String> =
            ids.map(|id| id.trim_start_matches("models/").into()).collect();
        names.sort();
        Ok(names)
    }

    fn complaints(&self) -> MutexGuard<'_, Vec<String>> {
        self.complaints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(
        &self,
        request: &Encoded,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, Setback> {
        let path = self.provider.api.path();
        let response =
            self.send(self.http.post(self.provider.url(path)?).json(&request.body)).await?;
        if !header(response.headers(), CONTENT_TYPE.as_str()).contains("event-stream") {
            let reply =
                Reply::read(&self.json(response).await?).map_err(|it| self.failed(it, None))?;
            on_progress(Progress::Text(&reply.message.text()));
            return Ok(reply);
        }
        let mut events = response.bytes_stream().eventsource();
        let mut stream = ReplyStream::default();
        while !stream.is_over() {
            match events.next().await {
                Some(Ok(event)) => match stream.push(&event.data) {
                    Ok("") => {}
                    Ok(text) => on_progress(Progress::Text(text)),
                    Err(failure) => return Err(self.failed(failure, None)),
                },
                _ if stream.is_whole() => break,
                Some(Err(EventStreamError::Transport(error))) if error.is_timeout() => {
                    return Err(self.lost(error));
                }
                _ => {
                    let error = ModelError::BrokeOff(self.provider.shown_url());
                    return Err(Setback { error, remedy: Remedy::Wait(None) });
                }
            }
        }
        Reply::read(&stream.into_body()).map_err(|failure| self.failed(failure, None))
    }

    /// Sends a request with the key, and returns the response if its status is good.
    async fn send(&self, mut request: RequestBuilder) -> Result<Response, Setback> {
        let Provider { api, key, key_env, .. } = &self.provider;
        if *api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        if let Some(key) = key {
            let (name, value) =
                if *api == Api::Anthropic && key_env.as_deref() != Some(ANTHROPIC_BEARER_ENV) {
                    ("x-api-key", key.clone())
                } else {
                    (AUTHORIZATION.as_str(), format!("Bearer {key}"))
                };
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| self.key_refused("it holds characters that no key has".into()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let response = request.send().await.map_err(|error| self.lost(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            return Err(ModelError::Redirected(self.provider.shown_url()).into());
        }
        let headers = response.headers().clone();
        let body = response.text().await.unwrap_or_default();
        let mut setback = self.failed(Failure::from_status(status.as_u16(), &body), Some(status));
        match (header(&headers, "x-should-retry"), &setback.remedy) {
            ("false", Remedy::Wait(_)) => setback.remedy = Remedy::None,
            ("true", _) | (_, Remedy::Wait(_)) => {
                setback.remedy = Remedy::Wait(retry_after(&headers, SystemTime::now()));
            }
            _ => {}
        }
        Err(setback)
    }

    async fn json(&self, response: Response) -> Result<Value, Setback> {
        let body = response.bytes().await.map_err(|error| self.lost(error))?;
        serde_json::from_slice(&body)
            .map_err(|_| ModelError::NotAModel(self.provider.shown_url()).into())
    }

    fn failed(&self, failure: Failure, status: Option<reqwest::StatusCode>) -> Setback {
        let said = self.provider.scrubbed(&failure.message);
        let said: String = said.chars().take(LONGEST_MESSAGE_CHARS).collect();
        let remedy = match failure.kind {
            FailureKind::Key => return self.key_refused(said).into(),
            FailureKind::Overflow => return ModelError::Overflow(said).into(),
            FailureKind::Passing => Remedy::Wait(None),
            _ if status.is_some_and(|it| matches!(it.as_u16(), 400 | 422)) => {
                Remedy::GiveWay(said.clone())
            }
            _ => Remedy::None,
        };
        let status = status.map_or_else(|| "an error".into(), |status| format!("HTTP {status}"));
        let status = status.replace(" <unknown status code>", "");
        Setback {
            error: ModelError::Failed { url: self.provider.shown_url(), status, said },
            remedy,
        }
    }

    fn key_refused(&self, said: String) -> ModelError {
        let advice = match (&self.provider.key, &self.provider.key_env) {
            (Some(_), Some(variable)) => format!("check the key in {variable}"),
            (None, Some(variable)) => format!("set {variable} to your key"),
            (_, None) => "give the provider a `key_env` in the settings".into(),
        };
        ModelError::KeyRefused { provider: self.provider.name.clone(), said, advice }
    }

    fn lost(&self, error: reqwest::Error) -> Setback {
        if error.is_timeout() && !error.is_connect() {
            // The model may still be working, and another request would wait and cost as much.
            let (url, idle) = (self.provider.shown_url(), self.provider.patience.idle);
            return ModelError::Silent { url, idle }.into();
        }
        Setback { error: self.provider.unreachable(error), remedy: Remedy::Wait(None) }
    }
}

/// An HTTP client for the server at `url` that gives up after `idle` without a byte.
pub fn http_client(
    url: &reqwest::Url,
    idle: Option<Duration>,
) -> Result<reqwest::Client, ModelError> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("loopscope/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry the key and the context to an address that nobody chose.
        .redirect(reqwest::redirect::Policy::none());
    if let Some(idle) = idle {
        builder = builder.read_timeout(idle);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // A machine without root certificates can still reach a plain server.
        builder = builder.tls_certs_only([]);
    }
    let url = url.origin().ascii_serialization();
    builder.build().map_err(|error| ModelError::Unreachable { url, cause: root_cause(error) })
}

impl Provider {
    pub fn unreachable(&self, error: reqwest::Error) -> ModelError {
        ModelError::Unreachable { url: self.shown_url(), cause: self.scrubbed(&root_cause(error)) }
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let after = header(headers, "retry-after");
    let until_date =
        || Some(httpdate::parse_http_date(after).ok()?.duration_since(now).unwrap_or_default());
    seconds(header(headers, "retry-after-ms"))
        .map(|millis| millis / 1000)
        .or_else(|| seconds(after))
        .or_else(until_date)
}
