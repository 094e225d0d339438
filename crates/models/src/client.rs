//! Calls a model over HTTP, and retries the errors that are worth it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use loopscope_wire::{Dialect, Encoded, Failure, FailureKind, Reply, Request, StreamReader};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tokio::time::Instant;
use tracing::{debug, warn};

use crate::error::ModelError;
use crate::http::{header, http_client};
use crate::model::Completion;
use crate::provider::Provider;
use crate::retry::{LONGEST_WAIT, backoff, retry_after};
use crate::watch::{TICK, Wait, WaitCause, Watch};

/// Each repair takes one request, which costs nothing.
pub const MOST_REPAIRS: usize = 12;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_MESSAGE_CHARS: usize = 600;

/// What happens while a model answers.
pub enum Progress<'a> {
    Text(&'a str),
    /// The request is being retried, so the text so far must be discarded.
    Restart,
    /// The call is held up or, with `None`, goes on again.
    Waiting(Option<Wait>),
}

pub(crate) struct Client {
    provider: Provider,
    http: reqwest::Client,
    learnt: Mutex<Learnt>,
}

/// What the server's refusals have shown of a model, so that later requests are right at once.
#[derive(Clone)]
struct Learnt {
    api: &'static Dialect,
    refusals: Vec<String>,
}

/// Why one try failed, and what to do next.
struct AttemptError {
    error: ModelError,
    recovery: Recovery,
}

enum Recovery {
    None,
    /// Try again, after the time that the server named, if it named one.
    Retry {
        after: Option<Duration>,
        status: Option<StatusCode>,
    },
    /// Try again without what this message of the server objects to, if we can tell what that is.
    Repair(String),
}

const RETRY: Recovery = Recovery::Retry { after: None, status: None };

impl From<ModelError> for AttemptError {
    fn from(error: ModelError) -> Self {
        Self { error, recovery: Recovery::None }
    }
}

impl Client {
    pub fn new(provider: Provider) -> Result<Self, ModelError> {
        let http = http_client(&provider.url("")?)?;
        provider.check_key()?;
        let learnt = Mutex::new(Learnt { api: provider.api, refusals: Vec::new() });
        Ok(Self { provider, http, learnt })
    }

    /// Asks `model`, and reads the reply. Dropping the future cancels the request.
    pub async fn complete(
        &self,
        request: &Request,
        model: &str,
        mut on_progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Completion, ModelError> {
        let Learnt { api, refusals } = self.learnt().clone();
        let mut encoded = request.encode(api, model);
        for refusal in &refusals {
            encoded.repair(refusal);
        }
        let (mut repairs, mut retries, max_retries) = (0, 0, self.provider.retry.max_retries);
        loop {
            let AttemptError { error, recovery } =
                match self.attempt(&encoded, &mut on_progress).await {
                    Ok(reply) => return Ok(Completion { reply, adaptations: encoded.adaptations }),
                    Err(failed) => failed,
                };
            match recovery {
                Recovery::Repair(refusal) if repairs < MOST_REPAIRS => {
                    repairs += 1;
                    if let Some(api) = encoded.api().sibling_for(&refusal) {
                        debug!(api = api.name, "the model needs the server's other API");
                        encoded = request.encode(api, model);
                        *self.learnt() = Learnt { api, refusals: Vec::new() };
                    } else if encoded.repair(&refusal) {
                        debug!("the server refused a part of the request; trying again without it");
                        self.learnt().refusals.push(refusal);
                    } else {
                        return Err(error);
                    }
                }
                Recovery::Retry { after: Some(wait), .. } if wait > LONGEST_WAIT => {
                    return Err(ModelError::LongWait { last: error.into(), wait });
                }
                Recovery::Retry { after, status } if retries < max_retries => {
                    let wait = after.unwrap_or(backoff(retries));
                    retries += 1;
                    let count = format!("retry {retries} of {max_retries}");
                    warn!(
                        "{}; trying again in {:.1} s{} ({count})",
                        error.for_log(),
                        wait.as_secs_f64(),
                        if after.is_some() { ", as the server asks" } else { "" },
                    );
                    self.count_down(wait, status, &count, &mut on_progress).await;
                }
                Recovery::Retry { .. } if retries > 0 => {
                    return Err(ModelError::GaveUp { last: error.into(), tries: retries + 1 });
                }
                Recovery::None | Recovery::Retry { .. } | Recovery::Repair(_) => return Err(error),
            }
            on_progress(Progress::Restart);
        }
    }

    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let routes = self.provider.api.routes;
        let request = self.http.get(self.provider.url(routes.list_models())?);
        let request = request.timeout(LIST_TIMEOUT);
        let (mut watch, mut ignore) = (Watch::start(&self.provider, 0), |_: Progress<'_>| {});
        let listing = async {
            let response = self.send(request, &mut watch, &mut ignore).await?;
            self.json(response, &mut watch, &mut ignore).await
        };
        let mut names = routes.model_names(&listing.await.map_err(|failed| failed.error)?);
        names.sort();
        Ok(names)
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits before a retry, and says each second how long is left.
    async fn count_down(
        &self,
        wait: Duration,
        status: Option<StatusCode>,
        count: &str,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) {
        let (end, name) = (Instant::now() + wait, &self.provider.name);
        while let Some(left) = end.checked_duration_since(Instant::now()).filter(|it| !it.is_zero())
        {
            let next = format!("Trying again in {} s ({count}).", left.as_secs_f64().ceil());
            on_progress(Progress::Waiting(Some(match status {
                Some(status) => Wait::after_status(name, status, &next),
                None => Wait {
                    cause: WaitCause::Failure,
                    text: format!("The call to {name} failed. {next}"),
                },
            })));
            tokio::time::sleep(left.min(TICK)).await;
        }
        on_progress(Progress::Waiting(None));
    }

    async fn attempt(
        &self,
        request: &Encoded,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, AttemptError> {
        let (api, body) = (request.api(), request.body.to_string());
        let mut watch = Watch::start(&self.provider, body.len());
        watch.limit_silence(&self.provider);
        let mut post = self.http.post(self.provider.url(&request.route)?);
        if let Some((name, value)) = request.beta_header() {
            post = post.header(name, value);
        }
        let post = post.header(CONTENT_TYPE, "application/json").body(body);
        let mut response = self.send(post, &mut watch, on_progress).await?;
        if !api.framing.is_stream(header(response.headers(), CONTENT_TYPE.as_str())) {
            let body = self.json(response, &mut watch, on_progress).await?;
            let reply = Reply::read(api, &body).map_err(|it| self.server_error(it, None))?;
            on_progress(Progress::Text(&reply.message.text()));
            return Ok(reply);
        }
        let mut stream = StreamReader::new(api);
        while !stream.is_closed() {
            let chunk = match watch.wait(response.chunk(), on_progress).await {
                Ok(Ok(Some(chunk))) => chunk,
                _ if stream.is_complete() => break,
                Err(timeout) => return Err(timeout.into()),
                Ok(Ok(None) | Err(_)) => {
                    let error = ModelError::Interrupted(self.provider.display_url());
                    return Err(AttemptError { error, recovery: RETRY });
                }
            };
            let (mut text_bytes, events) = (0, stream.events());
            let read = stream.push(&chunk, |text| {
                text_bytes += text.len();
                on_progress(Progress::Text(text));
            });
            watch.received(chunk.len(), text_bytes);
            if stream.events() > events {
                watch.end_silence(on_progress);
            }
            read.map_err(|failure| self.server_error(failure, None))?;
        }
        Reply::read(api, &stream.into_body()).map_err(|failure| self.server_error(failure, None))
    }

    /// Sends a request with the key, and returns the response if its status is good.
    async fn send(
        &self,
        mut request: RequestBuilder,
        watch: &mut Watch,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<Response, AttemptError> {
        for (name, value) in self.provider.api.headers {
            request = request.header(*name, *value);
        }
        if let Some(headers) = &self.provider.program_headers {
            request = request.headers((**headers).clone());
        } else if let Some(key) = &self.provider.key {
            let (name, value) = self.provider.auth().header(key);
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| self.key_refused("it holds characters that no key has".into()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let response = watch.wait(request.send(), on_progress).await?;
        let response = response.map_err(|it| self.transport_error(it))?;
        let status = response.status();
        watch.answered(status);
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            return Err(ModelError::Redirected(self.provider.display_url()).into());
        }
        let headers = response.headers().clone();
        let body = watch.wait(response.text(), on_progress).await?.unwrap_or_default();
        let failure = Failure::from_status(status.as_u16(), &body);
        let mut failed = self.server_error(failure, Some(status));
        match (header(&headers, "x-should-retry"), &failed.recovery) {
            ("false", Recovery::Retry { .. }) => failed.recovery = Recovery::None,
            ("true", _) | (_, Recovery::Retry { .. }) => {
                let after =
                    retry_after(&headers, SystemTime::now()).or(Failure::retry_delay(&body));
                failed.recovery = Recovery::Retry { after, status: Some(status) };
            }
            _ => {}
        }
        Err(failed)
    }

    async fn json(
        &self,
        response: Response,
        watch: &mut Watch,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<Value, AttemptError> {
        let body = watch.wait(response.bytes(), on_progress).await?;
        let body = body.map_err(|it| self.transport_error(it))?;
        watch.received(body.len(), 0);
        watch.end_silence(on_progress);
        serde_json::from_slice(&body)
            .map_err(|_| ModelError::NotJson(self.provider.display_url()).into())
    }

    /// `status` is `None` for an error inside a response whose status was good.
    fn server_error(&self, failure: Failure, status: Option<StatusCode>) -> AttemptError {
        let message = self.provider.without_key(&failure.message);
        let message: String = message.chars().take(LONGEST_MESSAGE_CHARS).collect();
        let is_bad_request = status.is_some_and(|it| matches!(it.as_u16(), 400 | 404 | 422));
        let recovery = match failure.kind {
            FailureKind::Auth => return self.key_refused(message).into(),
            // The window may be too small only for the output limit.
            FailureKind::ContextOverflow => {
                let recovery = Recovery::Repair(message.clone());
                return AttemptError { error: ModelError::Overflow(message), recovery };
            }
            FailureKind::Retryable => RETRY,
            FailureKind::Permanent if is_bad_request => Recovery::Repair(message.clone()),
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
            // Only the list of models has a timeout of this kind.
            let url = self.provider.display_url();
            return ModelError::ListTimeout { url, waited: LIST_TIMEOUT }.into();
        }
        AttemptError { error: self.provider.unreachable(error), recovery: RETRY }
    }
}
