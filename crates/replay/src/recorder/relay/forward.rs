//! Sends a call to the program's own provider, and passes the response back as it is.

use std::time::SystemTime;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use loopscope_models::{MOST_REPAIRS, ModelError, Progress, Wait, Watch, retry_after};
use loopscope_wire::{
    Delivery, Dialect, Failure, FailureKind, Incoming, dialects, unportable_tools,
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::responder::Responder;
use super::{DISCONNECTED, Relay};
use crate::recorder::http::{ProgramRequest, bad_gateway, forwarded_headers};
use crate::recorder::session::{Forward, Outcome, ProxyMessage, Ticket};

enum ResponseBody {
    Whole(Bytes),
    Stream(reqwest::Response, Box<Watch>),
}

/// What comes of a server's refusal.
enum Next {
    PassItOn,
    SendAgain,
    /// Ask the same model in the server's other API.
    Bridge(&'static Dialect),
}

impl Relay {
    pub(super) async fn forward(
        &self,
        mut ticket: Box<Ticket>,
        mut forward: Forward,
        mut request: ProgramRequest,
        delivery: Delivery,
        mut to: Responder,
    ) {
        let mut repairs = 0;
        let error = loop {
            if forward.is_changed {
                request.replace_with(&forward.request);
                ticket.adaptations.clone_from(&forward.request.adaptations);
            }
            let fetched = self.closing.run_until_cancelled(self.fetch(&ticket, &request)).await;
            let (status, headers, bytes) = match fetched {
                Some(Ok((status, headers, ResponseBody::Whole(bytes)))) => (status, headers, bytes),
                Some(Ok((status, headers, ResponseBody::Stream(response, mut watch)))) => {
                    // Keep-alives would hold off the program's own timeout for ever.
                    if forward.is_fork {
                        watch.limit_silence(&self.provider);
                    }
                    to.open(status, headers);
                    return self
                        .stream(ticket, response, delivery, forward.adds_usage, to, *watch)
                        .await;
                }
                Some(Err(error)) => break error.to_string(),
                None => break DISCONNECTED.into(),
            };
            let mut text = String::from_utf8_lossy(&bytes).into_owned();
            if !status.is_success() {
                text = self.provider.without_key(&text);
                let failure = Failure::from_status(status.as_u16(), &text);
                match self.after_refusal(status, &failure.message, &mut forward, &mut ticket) {
                    Next::SendAgain if repairs < MOST_REPAIRS => {
                        repairs += 1;
                        continue;
                    }
                    Next::Bridge(api) if let Some(call) = self.bridged(&request) => {
                        return self
                            .bridge(ticket, api, call, &request.headers, delivery, to)
                            .await;
                    }
                    _ if failure.kind == FailureKind::Retryable => {
                        ticket.wait = Some(self.wait_after(status, &headers, &text));
                    }
                    _ => {}
                }
            }
            let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text));
            let bytes = self.redirected(&body).map_or(bytes, |it| it.to_string().into());
            self.finish(ticket, Outcome::Answered { status: status.as_u16(), body }).await;
            return to.respond((status, headers, bytes));
        };
        let response = bad_gateway(ticket.api, &error);
        self.fail(ticket, error, String::new()).await;
        to.respond(response);
    }

    /// The program gets the refusals that it would have got without us. We mend the others.
    fn after_refusal(
        &self,
        status: StatusCode,
        error: &str,
        forward: &mut Forward,
        ticket: &mut Ticket,
    ) -> Next {
        if !matches!(status.as_u16(), 400 | 404 | 422) {
            return Next::PassItOn;
        }
        // LiteLLM chooses Responses for such a model, unless it sees an address such as ours.
        if let Some(api) = ticket.api.sibling_for(error) {
            let is_ours = forward.is_retargeted || !self.provider.is_from_variable;
            return if is_ours { Next::Bridge(api) } else { Next::PassItOn };
        }
        if forward.adds_usage
            && (error.contains("stream_options") || error.contains("include_usage"))
        {
            forward.adds_usage = false;
            forward.request.body.as_object_mut().map(|it| it.shift_remove("stream_options"));
            return Next::SendAgain;
        }
        if !forward.repair(error) {
            return Next::PassItOn;
        }
        ticket.refusals.push(error.into());
        Next::SendAgain
    }

    /// The call in `request`, if the other API can take all of it.
    fn bridged(&self, request: &ProgramRequest) -> Option<Incoming> {
        let call =
            Incoming::parse(&dialects::route(&request.path, request.query())?, &request.body)?;
        let has_own_tools = !unportable_tools(&call.tools().unwrap_or_default()).is_empty();
        (!has_own_tools && !call.uses_stored_context()).then_some(call)
    }

    async fn bridge(
        &self,
        mut ticket: Box<Ticket>,
        api: &'static Dialect,
        call: Incoming,
        headers: &HeaderMap,
        delivery: Delivery,
        to: Responder,
    ) {
        let mut headers = forwarded_headers(headers);
        headers.remove(header::ACCEPT);
        let model = self.provider.model_for_program(api, call.model(), headers);
        let (sender, translated) = oneshot::channel();
        let message = ProxyMessage::Bridge(call.into(), ticket.model().into(), sender);
        let _ = self.to_session.send(message).await;
        let Ok(request) = translated.await else { return };
        ticket.adaptations.clear();
        self.translate(ticket, &model, &request, delivery, to).await;
    }

    /// The program's SDK does the waiting here, so we know only what the server asked of it.
    fn wait_after(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> Wait {
        let next = match retry_after(headers, SystemTime::now()).or(Failure::retry_delay(body)) {
            Some(wait) => format!("The program is asked to wait {} s.", wait.as_secs_f64().ceil()),
            None => "The program may try again.".into(),
        };
        Wait::after_status(&self.provider.name, status, &next)
    }

    pub(super) async fn send(
        &self,
        request: &ProgramRequest,
        watch: &mut Watch,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<reqwest::Response, ModelError> {
        let url = self.provider.forwarded_url(&request.path, request.query.as_deref())?;
        let sending = self.http.request(request.method.clone(), url);
        let sending =
            sending.headers(forwarded_headers(&request.headers)).body(request.body.clone());
        let response = watch.wait(sending.send(), on_progress).await?;
        let response = response.map_err(|it| self.provider.unreachable(it))?;
        watch.answered(response.status());
        Ok(response)
    }

    /// Sends a call, and reads the response's body unless it is a stream.
    async fn fetch(
        &self,
        ticket: &Ticket,
        request: &ProgramRequest,
    ) -> Result<(StatusCode, HeaderMap, ResponseBody), ModelError> {
        let mut watch = Watch::start(&self.provider, request.body.len());
        let mut show = |progress: Progress<'_>| ticket.screen.show(progress);
        let response = self.send(request, &mut watch, &mut show).await?;
        let (status, headers) = (response.status(), forwarded_headers(response.headers()));
        let content_type = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        if status.is_success() && content_type.is_some_and(|it| ticket.api.framing.is_stream(it)) {
            return Ok((status, headers, ResponseBody::Stream(response, watch.into())));
        }
        let body =
            watch.wait(response.bytes(), &mut show).await?.map_err(|_| self.interrupted())?;
        watch.received(body.len(), 0);
        Ok((status, headers, ResponseBody::Whole(body)))
    }

    pub(super) fn interrupted(&self) -> ModelError {
        ModelError::Interrupted(self.provider.display_url())
    }

    /// `reply` with its paths pointing into the fork's copy of the folder, if it has such paths.
    pub(super) fn redirected(&self, reply: &Value) -> Option<Value> {
        let mut reply = self.redirect.is_active().then(|| reply.clone())?;
        self.redirect.json_to_copy(&mut reply).then_some(reply)
    }
}
