//! Sends a request to the program's own provider, and passes the response back as it is.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use loopscope_models::{CallLog, ModelError};
use loopscope_wire::{Delivery, Dialect, Reply, StreamReader, StreamWriter};
use serde_json::Value;

use super::responder::Responder;
use super::{DISCONNECTED, Relay};
use crate::recorder::http::{ProgramRequest, RUN_IS_OVER, bad_gateway, forwarded_headers, refusal};
use crate::recorder::session::{Outcome, Ticket};

enum ResponseBody {
    Whole(Bytes),
    Stream(reqwest::Response),
}

impl Relay {
    /// Forwards a request that is not a call to a model, without recording it.
    pub(super) async fn pass_through(self, request: ProgramRequest) -> Response {
        let mut log = CallLog::start(&self.provider.display_url(), request.body.len());
        match self.closing.run_until_cancelled(self.send(request, &mut log)).await {
            Some(Ok(response)) => {
                let (status, headers) = (response.status(), forwarded_headers(response.headers()));
                (status, headers, Body::from_stream(response.bytes_stream())).into_response()
            }
            Some(Err(error)) => bad_gateway(self.provider.api, &error.to_string()),
            None => refusal(self.provider.api, RUN_IS_OVER),
        }
    }

    pub(super) async fn forward(
        &self,
        ticket: Box<Ticket>,
        request: ProgramRequest,
        delivery: Delivery,
        mut to: Responder,
    ) {
        let mut log = CallLog::start(&self.provider.display_url(), request.body.len());
        let fetch = self.fetch(ticket.api, request, &mut log);
        let error = match self.closing.run_until_cancelled(fetch).await {
            Some(Ok((status, headers, ResponseBody::Stream(response)))) => {
                to.open(status, headers);
                return self.stream(ticket, response, delivery, to, log).await;
            }
            Some(Ok((status, headers, ResponseBody::Whole(bytes)))) => {
                let mut text = String::from_utf8_lossy(&bytes);
                if !status.is_success() {
                    text = self.provider.without_key(&text).into();
                }
                let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text));
                let bytes = self.redirected(&body).map_or(bytes, |it| it.to_string().into());
                self.finish(ticket, Outcome::Answered { status: status.as_u16(), body }).await;
                return to.respond((status, headers, bytes));
            }
            Some(Err(error)) => error.to_string(),
            None => DISCONNECTED.into(),
        };
        let response = bad_gateway(ticket.api, &error);
        self.fail(ticket, error, String::new()).await;
        to.respond(response);
    }

    async fn send(
        &self,
        request: ProgramRequest,
        log: &mut CallLog,
    ) -> Result<reqwest::Response, ModelError> {
        let url = self.provider.forwarded_url(&request.path, request.query.as_deref())?;
        let headers = forwarded_headers(&request.headers);
        let sending = self.http.request(request.method, url).headers(headers).body(request.body);
        let response =
            log.wait(sending.send()).await.map_err(|it| self.provider.unreachable(it))?;
        log.answered(response.status());
        Ok(response)
    }

    /// Sends a call, and reads the response's body unless it is a stream.
    async fn fetch(
        &self,
        api: &Dialect,
        request: ProgramRequest,
        log: &mut CallLog,
    ) -> Result<(StatusCode, HeaderMap, ResponseBody), ModelError> {
        let response = self.send(request, log).await?;
        let (status, headers) = (response.status(), forwarded_headers(response.headers()));
        let content_type = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        if status.is_success() && content_type.is_some_and(|it| api.framing.is_stream(it)) {
            return Ok((status, headers, ResponseBody::Stream(response)));
        }
        let body = log.wait(response.bytes()).await.map_err(|_| self.interrupted())?;
        log.received(body.len(), 0);
        Ok((status, headers, ResponseBody::Whole(body)))
    }

    async fn stream(
        &self,
        ticket: Box<Ticket>,
        mut response: reqwest::Response,
        delivery: Delivery,
        mut to: Responder,
        mut log: CallLog,
    ) {
        let api = ticket.api;
        let (mut reader, mut text) = (StreamReader::new(api), String::new());
        // The chunks that wait until the call is stored: the last one, or all under a redirect.
        let (mut held, mut has_last_event) = (Vec::new(), false);
        let error = loop {
            let chunk = match self.closing.run_until_cancelled(log.wait(response.chunk())).await {
                Some(Ok(Some(chunk))) => chunk,
                Some(Ok(None) | Err(_)) => break None,
                None => break Some(DISCONNECTED.into()),
            };
            let known = text.len();
            let read = reader.push(&chunk, |more| text.push_str(more));
            log.received(chunk.len(), text.len() - known);
            if read.is_err() || reader.is_closed() {
                held.push(chunk);
                has_last_event = true;
                break read.err().map(|failure| self.provider.without_key(&failure.message));
            }
            let is_read = if self.redirect.is_active() {
                held.push(chunk);
                to.write(api.framing.keep_alive())
            } else {
                to.write(chunk)
            };
            if !is_read {
                break Some(DISCONNECTED.into());
            }
        };
        drop(log);
        // A program must not act on a reply whose paths we could not redirect.
        let is_usable = |body: &Value| !self.redirect.is_active() || Reply::read(api, body).is_ok();
        if let Some(body) = reader.is_complete().then(|| reader.into_body()).filter(is_usable) {
            let redirected = self.redirected(&body);
            self.finish(ticket, Outcome::Answered { status: 200, body }).await;
            if let Some(body) = redirected {
                let with_usage = delivery == Delivery::Stream { with_usage: true };
                to.write(StreamWriter::whole(api, &body, with_usage));
                return;
            }
        } else {
            self.fail(ticket, error.unwrap_or_else(|| self.interrupted().to_string()), text).await;
            // Unless the server's own error can be passed on, the program must see a broken stream.
            if self.redirect.is_active() || !has_last_event {
                return to.abort();
            }
        }
        for chunk in held {
            to.write(chunk);
        }
        while has_last_event
            && let Some(Ok(Some(chunk))) = self.closing.run_until_cancelled(response.chunk()).await
            && to.write(chunk)
        {}
    }

    fn interrupted(&self) -> ModelError {
        ModelError::Interrupted(self.provider.display_url())
    }

    /// `reply` with its paths pointing into the fork's copy of the folder, if it has such paths.
    fn redirected(&self, reply: &Value) -> Option<Value> {
        let mut reply = self.redirect.is_active().then(|| reply.clone())?;
        self.redirect.json_to_copy(&mut reply).then_some(reply)
    }
}
