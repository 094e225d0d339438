//! Calls a model over HTTP, and retries the errors that are worth it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use loopscope_wire::{Encoded, Failure, FailureKind, Reply, StreamReader};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tracing::{debug, warn};

use crate::call_log::CallLog;
use crate::error::ModelError;
use crate::http::{header, http_client};
use crate::provider::Provider;
use crate::retry::{LONGEST_WAIT, backoff, retry_after};

const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_MESSAGE_CHARS: usize = 600;

/// What happens while a model answers.
pub enum Progress<'a> {
    Text(&'a str),
    /// The request is being retried, so the text so far must be discarded.
    Restart,
}

pub(crate) struct Client {
    provider: Provider,
    http: reqwest::Client,
    /// The errors by which the server refused a setting, so that later requests leave it out too.
    refusals: Mutex<Vec<String>>,
}

/// Why one try failed, and what to do next.
struct AttemptError {
    error: ModelError,
    recovery: Recovery,
}

enum Recovery {
    None,
    /// Try again, after the time that the server named, if it named one.
    Retry(Option<Duration>),
    /// Try again without the setting that this message of the server names, if it names one.
    DropSetting(String),
}

impl From<ModelError> for AttemptError {
    fn from(error: ModelError) -> Self {
        Self { error, recovery: Recovery::None }
    }
}

impl Client {
    pub fn new(provider: Provider) -> Result<Self, ModelError> {
        provider.check_key()?;
        let http = http_client(&provider.url("")?, Some(provider.retry.idle_timeout))?;
        Ok(Self { provider, http, refusals: Mutex::default() })
    }

    /// Sends `request` and reads the reply. Dropping the future cancels the request. Settings
    /// that the server refuses are taken out of `request`, which lists them.
    pub async fn complete(
        &self,
        request: &mut Encoded,
        mut on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Reply, ModelError> {
        for refusal in self.refusals().iter() {
            request.drop_refused(refusal);
        }
        let (mut retries, max_retries) = (0, self.provider.retry.max_retries);
        loop {
            let AttemptError { error, recovery } =
                match self.attempt(request, &mut on_progress).await {
                    Ok(reply) => return Ok(reply),
                    Err(failed) => failed,
                };
            match recovery {
                Recovery::DropSetting(refusal) if request.drop_refused(&refusal) => {
                    debug!("the server refused a setting; trying again without it");
                    self.refusals().push(refusal);
                }
                Recovery::Retry(Some(wait)) if wait > LONGEST_WAIT => {
                    return Err(ModelError::LongWait { last: error.into(), wait });
                }
                Recovery::Retry(asked) if retries < max_retries => {
                    let wait = asked.unwrap_or(backoff(retries));
                    retries += 1;
                    warn!(
                        "{}; trying again in {:.1} s{} (retry {retries} of {max_retries})",
                        error.for_log(),
                        wait.as_secs_f64(),
                        if asked.is_some() { ", as the server asks" } else { "" },
                    );
                    tokio::time::sleep(wait).await;
                }
                Recovery::Retry(_) if retries > 0 => {
                    return Err(ModelError::GaveUp { last: error.into(), tries: retries + 1 });
                }
                Recovery::None | Recovery::Retry(_) | Recovery::DropSetting(_) => {
                    return Err(error);
                }
            }
            on_progress(Progress::Restart);
        }
    }

    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let routes = self.provider.api.routes;
        let request = self.http.get(self.provider.url(routes.list_models())?).timeout(LIST_TIMEOUT);
        let mut log = CallLog::start(&self.provider.display_url(), 0);
        let listing = async { self.json(self.send(request, &mut log).await?, &mut log).await };
        let mut names = routes.model_names(&listing.await.map_err(|failed| failed.error)?);
        names.sort();
        Ok(names)
    }

    fn refusals(&self) -> MutexGuard<'_, Vec<String>> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(
        &self,
        request: &Encoded,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, AttemptError> {
        let (api, body) = (self.provider.api, request.body.to_string());
        let mut log = CallLog::start(&self.provider.display_url(), body.len());
        let post = self.http.post(self.provider.url(&request.route)?);
        let post = post.header(CONTENT_TYPE, "application/json").body(body);
        let mut response = self.send(post, &mut log).await?;
        if !api.framing.is_stream(header(response.headers(), CONTENT_TYPE.as_str())) {
            let body = self.json(response, &mut log).await?;
            let reply = Reply::read(api, &body).map_err(|it| self.server_error(it, None))?;
            on_progress(Progress::Text(&reply.message.text()));
            return Ok(reply);
        }
        let mut stream = StreamReader::new(api);
        while !stream.is_closed() {
            let chunk = match log.wait(response.chunk()).await {
                Ok(Some(chunk)) => chunk,
                _ if stream.is_complete() => break,
                Err(error) if error.is_timeout() => return Err(self.transport_error(error)),
                Ok(None) | Err(_) => {
                    let error = ModelError::Interrupted(self.provider.display_url());
                    return Err(AttemptError { error, recovery: Recovery::Retry(None) });
                }
            };
            let mut text_bytes = 0;
            let read = stream.push(&chunk, |text| {
                text_bytes += text.len();
                on_progress(Progress::Text(text));
            });
            log.received(chunk.len(), text_bytes);
            read.map_err(|failure| self.server_error(failure, None))?;
        }
        Reply::read(api, &stream.into_body()).map_err(|failure| self.server_error(failure, None))
    }

    /// Sends a request with the key, and returns the response if its status is good.
    async fn send(
        &self,
        mut request: RequestBuilder,
        log: &mut CallLog,
    ) -> Result<Response, AttemptError> {
        for (name, value) in self.provider.api.headers {
            request = request.header(*name, *value);
        }
        if let Some(key) = &self.provider.key {
            let (name, value) = self.provider.auth().header(key);
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| self.key_refused("it holds characters that no key has".into()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let response = log.wait(request.send()).await.map_err(|it| self.transport_error(it))?;
        let status = response.status();
        log.answered(status);
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            return Err(ModelError::Redirected(self.provider.display_url()).into());
        }
        let headers = response.headers().clone();
        let body = log.wait(response.text()).await.unwrap_or_default();
        let failure = Failure::from_status(status.as_u16(), &body);
        let mut failed = self.server_error(failure, Some(status));
        match (header(&headers, "x-should-retry"), &failed.recovery) {
            ("false", Recovery::Retry(_)) => failed.recovery = Recovery::None,
            ("true", _) | (_, Recovery::Retry(_)) => {
                failed.recovery = Recovery::Retry(retry_after(&headers, SystemTime::now()));
            }
            _ => {}
        }
        Err(failed)
    }

    async fn json(&self, response: Response, log: &mut CallLog) -> Result<Value, AttemptError> {
        let body = log.wait(response.bytes()).await.map_err(|it| self.transport_error(it))?;
        log.received(body.len(), 0);
        serde_json::from_slice(&body)
            .map_err(|_| ModelError::NotJson(self.provider.display_url()).into())
    }

    /// `status` is `None` for an error inside a response whose status was good.
    fn server_error(&self, failure: Failure, status: Option<StatusCode>) -> AttemptError {
        let message = self.provider.without_key(&failure.message);
        let message: String = message.chars().take(LONGEST_MESSAGE_CHARS).collect();
        let is_bad_request = status.is_some_and(|it| matches!(it.as_u16(), 400 | 422));
        let recovery = match failure.kind {
            FailureKind::Auth => return self.key_refused(message).into(),
            FailureKind::ContextOverflow => return ModelError::Overflow(message).into(),
            FailureKind::Retryable => Recovery::Retry(None),
            FailureKind::Permanent if is_bad_request => Recovery::DropSetting(message.clone()),
            FailureKind::Permanent => Recovery::None,
        };
        let status = status.map_or_else(|| "an error".into(), |status| format!("HTTP {status}"));
        let status = status.replace(" <unknown status code>", "");
        let error = ModelError::Server { url: self.provider.display_url(), status, message };
        AttemptError { error, recovery }
    }

    fn key_refused(&self, message: String) -> ModelError {
        let advice = match (&self.provider.key, &self.provider.key_env) {
            (Some(_), Some(variable)) => format!("check the key in {variable}"),
            (None, Some(variable)) => format!("set {variable} to your key"),
            (_, None) => "give the provider a `key_env` in the settings".into(),
        };
        ModelError::KeyRefused { provider: self.provider.name.clone(), message, advice }
    }

    fn transport_error(&self, error: reqwest::Error) -> AttemptError {
        if error.is_timeout() && !error.is_connect() {
            // The model may still be working, and another request would wait and cost as much.
            let (url, idle) = (self.provider.display_url(), self.provider.retry.idle_timeout);
            return ModelError::Timeout { url, idle }.into();
        }
        AttemptError { error: self.provider.unreachable(error), recovery: Recovery::Retry(None) }
    }
}
