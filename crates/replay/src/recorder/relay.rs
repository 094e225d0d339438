//! Carries one request to a model, and its reply back as it comes.
//!
//! A reply is stored before the program gets its end, so no finished call can be lost.

mod outlet;

use std::io;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use loopscope_models::{Model, ModelError, Progress, Provider};
use loopscope_trace::Redactor;
use loopscope_wire::{Api, Incoming, ReplyStream, Request, StreamWriter};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use self::outlet::Outlet;
use super::proxy::Received;
use super::session::{Admission, Arrival, Errand, Outcome, Ticket};
use crate::Redirect;

const AGENT_HEADER: &str = "x-loopscope-agent";
const EVENT_STREAM: &str = "text/event-stream";
/// A comment in a stream, which tells the program that its reply is still coming.
const KEEP_ALIVE: &str = ":\n";
const HUNG_UP: &str = "The program ended or hung up before the reply was whole.";

pub(super) struct Relay {
    pub provider: Provider,
    pub http: reqwest::Client,
    /// A model that was sent a key may repeat it.
    pub redactor: Redactor,
    /// While it is active a reply is held back until it is whole, since a path may span its pieces.
    pub redirect: Redirect,
    pub errands: mpsc::Sender<Errand>,
    pub closing: CancellationToken,
}

impl Relay {
    /// Answers `received`, which is a call to a model if there is a `request`.
    pub async fn answer(mut self, received: Received, request: Option<Incoming>) -> Response {
        let key = received.key();
        // From here on this copy of the provider only serves to keep the key out of errors.
        self.provider.key = key.clone();
        if let Some(doubt) = self.provider.doubt_about(key.as_deref()) {
            let _ = self.errands.send(Errand::Misdirected(doubt.clone())).await;
            return refusal(self.provider.api, StatusCode::BAD_REQUEST, &doubt);
        }
        let Some(request) = request else { return self.pass_on(received).await };
        let api = request.api();
        let (sender, response) = oneshot::channel();
        // A task of its own, so that the call is written down even if the program hangs up.
        tokio::spawn(async move {
            self.carry(received, request, key, Outlet::new(sender)).await;
        });
        response.await.unwrap_or_else(|_| refusal(api, StatusCode::BAD_REQUEST, "this run is over"))
    }

    async fn carry(
        &self,
        mut received: Received,
        request: Incoming,
        key: Option<String>,
        mut outlet: Outlet,
    ) {
        let (api, streaming) =
            (request.api(), request.is_streamed().then_some(request.wants_usage()));
        let has_keys = self.redactor.holds_known(&received.body);
        let arrival = Arrival {
            request,
            with_keys: has_keys.then(|| Incoming::parse(api, &received.body)).flatten(),
            redactor: self.redactor.clone(),
            key,
            provider: self.provider.name.clone(),
            agent: received.header(AGENT_HEADER),
        };
        let (sender, admission) = oneshot::channel();
        let _ = self.errands.send(Errand::Admit(arrival.into(), sender)).await;
        let mut admission = admission.await;
        if let Ok(Admission::Answer { body, .. }) = &mut admission {
            self.redactor.restore_known_in(body);
            self.redirect.json_to_copy(body);
        }
        match admission {
            Err(_) => {}
            // An SDK that timed out during a pause asks again, and only that request should be paid for.
            Ok(Admission::Forward(ticket, _) | Admission::Translate(ticket, ..))
                if outlet.has_hung_up() =>
            {
                self.finish(
                    ticket,
                    Outcome::Failed { error: HUNG_UP.into(), partial: String::new() },
                )
                .await;
            }
            Ok(Admission::Refuse(message)) => {
                outlet.respond(refusal(api, StatusCode::BAD_REQUEST, &message))
            }
            Ok(Admission::Answer { status: 200..300, body }) => match streaming {
                Some(wants_usage) => {
                    outlet.respond((
                        [(header::CONTENT_TYPE, EVENT_STREAM)],
                        StreamWriter::whole(api, &body, wants_usage),
                    ));
                }
                None => outlet.respond(Json(body)),
            },
            Ok(Admission::Answer { status, body }) => {
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
                outlet.respond((status, [("x-should-retry", "false")], Json(body)));
            }
            Ok(Admission::Forward(ticket, changed)) => {
                received.body = changed.map_or(received.body, Into::into);
                self.forward(ticket, received, streaming, outlet).await;
            }
            Ok(Admission::Translate(ticket, model, request)) => {
                self.translate(ticket, &model, &request, streaming, outlet).await
            }
        }
    }

    async fn send(&self, received: Received) -> Result<reqwest::Response, ModelError> {
        let url = self.provider.url_as_sent(&received.path, received.query.as_deref())?;
        let request =
            self.http.request(received.method, url).headers(end_to_end(&received.headers));
        request.body(received.body).send().await.map_err(|error| self.provider.unreachable(error))
    }

    /// Passes on a request that is no call to a model.
    async fn pass_on(self, received: Received) -> Response {
        match self.closing.run_until_cancelled(self.send(received)).await {
            Some(Ok(response)) => (
                response.status(),
                end_to_end(response.headers()),
                Body::from_stream(response.bytes_stream()),
            )
                .into_response(),
            Some(Err(error)) => bad_gateway(self.provider.api, &error.to_string()),
            None => refusal(self.provider.api, StatusCode::BAD_REQUEST, "this run is over"),
        }
    }

    async fn forward(
        &self,
        ticket: Box<Ticket>,
        received: Received,
        streaming: Option<bool>,
        mut outlet: Outlet,
    ) {
        let fetch = async {
            let response = self.send(received).await?;
            let (status, headers) = (response.status(), end_to_end(response.headers()));
            let kind = headers
                .get(header::CONTENT_TYPE)
                .and_then(|it| it.to_str().ok())
                .unwrap_or_default();
            if status.is_success() && kind.contains(EVENT_STREAM) {
                return Ok((status, headers, Err(response)));
            }
            let body = response
                .bytes()
                .await
                .map_err(|_| ModelError::BrokeOff(self.provider.shown_url()))?;
            Ok::<_, ModelError>((status, headers, Ok(body)))
        };
        let error = match self.closing.run_until_cancelled(fetch).await {
            Some(Ok((status, headers, Err(response)))) => {
                outlet.open(status, headers);
                return self.stream(ticket, response, streaming == Some(true), outlet).await;
            }
            Some(Ok((status, headers, Ok(bytes)))) => {
                let text = String::from_utf8_lossy(&bytes);
                let text =
                    if status.is_success() { text } else { self.provider.scrubbed(&text).into() };
                let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text));
                let bytes = self.for_copy(&body).map_or(bytes.clone(), |it| it.to_string().into());
                self.finish(ticket, Outcome::Answered { status: status.as_u16(), body }).await;
                return outlet.respond((status, headers, bytes));
            }
            Some(Err(error)) => error.to_string(),
            None => HUNG_UP.into(),
        };
        let response = bad_gateway(ticket.api, &error);
        self.finish(ticket, Outcome::Failed { error, partial: String::new() }).await;
        outlet.respond(response);
    }

    async fn stream(
        &self,
        ticket: Box<Ticket>,
        response: reqwest::Response,
        wants_usage: bool,
        mut outlet: Outlet,
    ) {
        let mut chunks = response.bytes_stream();
        let (mut reply, mut events, mut partial) =
            (ReplyStream::default(), EventReader::default(), String::new());
        let (api, mut held, mut withheld) = (ticket.api, None, Vec::new());
        let error = loop {
            let chunk = match self.closing.run_until_cancelled(chunks.next()).await {
                Some(Some(Ok(chunk))) => chunk,
                Some(_) => break ModelError::BrokeOff(self.provider.shown_url()).to_string(),
                None => break HUNG_UP.into(),
            };
            let read = events
                .read(&chunk)
                .iter()
                .try_for_each(|data| reply.push(data).map(|text| partial.push_str(text)));
            if read.is_err() || reply.is_over() {
                held = Some(chunk);
                break read
                    .err()
                    .map(|failure| self.provider.scrubbed(&failure.message))
                    .unwrap_or_default();
            }
            let chunk = if self.redirect.is_active() {
                withheld.push(chunk);
                KEEP_ALIVE.into()
            } else {
                chunk
            };
            if !outlet.write(Ok(chunk)) {
                break HUNG_UP.into();
            }
        };
        let is_whole = reply.is_whole();
        let outcome = if is_whole {
            Outcome::Answered { status: 200, body: reply.into_body() }
        } else {
            Outcome::Failed { error, partial }
        };
        let redirected = match &outcome {
            Outcome::Answered { body, .. } => self.for_copy(body),
            _ => None,
        };
        self.finish(ticket, outcome).await;
        if let Some(body) = redirected {
            outlet.write(Ok(StreamWriter::whole(api, &body, wants_usage).into()));
            return;
        }
        // A program may act on a part of a reply, in which no path has been replaced.
        if self.redirect.is_active() && !is_whole {
            (held, withheld) = (None, Vec::new());
        }
        for chunk in withheld {
            outlet.write(Ok(chunk));
        }
        match held {
            Some(chunk) => {
                outlet.write(Ok(chunk));
                while let Some(Some(Ok(chunk))) =
                    self.closing.run_until_cancelled(chunks.next()).await
                    && outlet.write(Ok(chunk))
                {}
            }
            // The program must see a broken stream too, and not take half a reply for all of it.
            None if !is_whole => _ = outlet.write(Err(io::ErrorKind::UnexpectedEof.into())),
            None => {}
        }
    }

    async fn translate(
        &self,
        ticket: Box<Ticket>,
        model: &Model,
        request: &Request,
        streaming: Option<bool>,
        mut outlet: Outlet,
    ) {
        let api = ticket.api;
        let model = &match model.provider.name == self.provider.name {
            true => model.clone(),
            false => model.redacted(self.redactor.redaction().into()),
        };
        let mut writer = StreamWriter::new(api, &model.label(), &ticket.reply_id);
        let is_passed_live = streaming.is_some() && !self.redirect.is_active();
        let (mut sent, mut has_restarted) = (String::new(), false);
        let completion = model.complete(request, |progress| match progress {
            Progress::Restart => has_restarted = !sent.is_empty(),
            Progress::Text(text) if is_passed_live && !has_restarted && !text.is_empty() => {
                sent.push_str(text);
                outlet.write(Ok(writer.text(text).into()));
            }
            Progress::Text(_) => {}
        });
        let error = match self.closing.run_until_cancelled(completion).await {
            Some(Ok(completion)) => {
                let continues = completion.reply.message.text().starts_with(&sent);
                let Some(mut body) =
                    self.finish(ticket, Outcome::Translated(completion.into())).await
                else {
                    return;
                };
                if model.provider.name == self.provider.name {
                    self.redactor.restore_known_in(&mut body);
                }
                self.redirect.json_to_copy(&mut body);
                let rest = match streaming {
                    None => return outlet.respond(Json(body)),
                    Some(wants_usage) if continues => writer.finish(&body, wants_usage),
                    Some(_) => writer.fail(
                        "the model's reply broke off, and was another when it was asked again",
                    ),
                };
                outlet.write(Ok(rest.into()));
                return;
            }
            Some(Err(error)) => error.to_string(),
            None => HUNG_UP.into(),
        };
        let has_begun = !sent.is_empty();
        self.finish(ticket, Outcome::Failed { error: error.clone(), partial: sent }).await;
        if has_begun {
            outlet.write(Ok(writer.fail(&error).into()));
        } else {
            // What could pass has been tried again already.
            outlet.respond(refusal(api, StatusCode::BAD_REQUEST, &error));
        }
    }

    /// `reply` with its paths led into the program's copy of its folder, if it has any.
    fn for_copy(&self, reply: &Value) -> Option<Value> {
        let mut reply = self.redirect.is_active().then(|| reply.clone())?;
        self.redirect.json_to_copy(&mut reply).then_some(reply)
    }

    async fn finish(&self, ticket: Box<Ticket>, mut outcome: Outcome) -> Option<Value> {
        match &mut outcome {
            Outcome::Answered { body, .. } => self.redactor.hide_known_in(body),
            Outcome::Failed { partial, .. } => *partial = self.redactor.hide_known(partial),
            Outcome::Translated(completion) => {
                let message = &mut completion.reply.message;
                let mut said = serde_json::json!(message);
                if self.redactor.holds_known(said.to_string().as_bytes()) {
                    self.redactor.hide_known_in(&mut said);
                    *message = serde_json::from_value(said).unwrap_or_default();
                }
            }
        }
        let (sender, stored) = oneshot::channel();
        self.errands.send(Errand::Finish(ticket, outcome, sender)).await.ok()?;
        stored.await.ok()
    }
}

/// Finds the data of server-sent events in bytes that must also be passed on as they are.
#[derive(Default)]
struct EventReader {
    unread: Vec<u8>,
    data: Vec<String>,
}

impl EventReader {
    fn read(&mut self, chunk: &[u8]) -> Vec<String> {
        self.unread.extend(chunk);
        let whole = memchr::memrchr(b'\n', &self.unread).map_or(0, |last| last + 1);
        let lines: Vec<u8> = self.unread.drain(..whole).collect();
        let mut events = Vec::new();
        for line in String::from_utf8_lossy(&lines).lines() {
            match line.strip_prefix("data:") {
                Some(data) => self.data.push(data.into()),
                None if line.is_empty() => events.push(std::mem::take(&mut self.data).join("\n")),
                None => {}
            }
        }
        events
    }
}

/// An error that the providers' SDKs do not try again.
pub(super) fn refusal(api: Api, status: StatusCode, message: &str) -> Response {
    (status, [("x-should-retry", "false")], Json(api.error_body("invalid_request_error", message)))
        .into_response()
}

fn bad_gateway(api: Api, message: &str) -> Response {
    (StatusCode::BAD_GATEWAY, Json(api.error_body("api_error", message))).into_response()
}

/// The headers that are not about one connection. Compression is off, so replies can be read.
pub(super) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    let own = [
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
    own.iter().for_each(|name| drop(headers.remove(*name)));
    headers
}
