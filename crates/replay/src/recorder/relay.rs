//! Asks the session what to do with one call to a model, does it, and reports the outcome.
//!
//! A reply is stored before the program gets its end, so no finished call can be lost.

mod forward;
mod pass_through;
mod responder;
mod stream;
mod translate;

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use loopscope_models::Provider;
use loopscope_trace::Redactor;
use loopscope_wire::{Delivery, Incoming, StreamWriter};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::responder::Responder;
use super::http::{AGENT_HEADER, ProgramRequest, RUN_IS_OVER, final_error, refusal};
use super::session::{Admission, Arrival, Outcome, ProxyMessage, Ticket};
use crate::Redirect;
use crate::coding_agent::Caller;

const DISCONNECTED: &str = "The program ended or hung up before the reply was whole.";

pub(super) struct Relay {
    pub provider: Provider,
    pub http: reqwest::Client,
    /// Hides keys in replies, since a model that was sent a key may repeat it.
    pub redactor: Redactor,
    /// While it is active a reply is held back until it is whole, since a path may span two chunks.
    pub redirect: Redirect,
    pub to_session: mpsc::Sender<ProxyMessage>,
    pub closing: CancellationToken,
}

impl Relay {
    /// Answers `received`, which is a call to a model if there is a `request`.
    pub async fn answer(
        mut self,
        received: ProgramRequest,
        request: Option<Incoming>,
        upgrade: Option<OnUpgrade>,
    ) -> Response {
        // The program's own headers carry its key. The provider needs it only to hide it in errors.
        self.provider.key = received.keys().into_iter().next();
        if let Some(key) = &self.provider.key
            && let Err(why) = self.provider.check_destination(key)
        {
            let _ = self.to_session.send(ProxyMessage::Misdirected(why.clone())).await;
            return refusal(self.provider.api, &why);
        }
        if let Some(upgrade) = upgrade {
            return self.tunnel(received, upgrade).await;
        }
        let Some(request) = request else { return self.pass_through(received).await };
        let api = request.api();
        let span =
            tracing::debug_span!("program_call", provider = self.provider.name, api = api.name);
        let (sender, response) = oneshot::channel();
        let responder = Responder::new(sender, api.framing);
        // A task of its own, so that the call is recorded even if the program disconnects.
        tokio::spawn(async move { self.call(received, request, responder).await }.instrument(span));
        response.await.unwrap_or_else(|_| refusal(api, RUN_IS_OVER))
    }

    async fn call(&self, received: ProgramRequest, request: Incoming, mut to: Responder) {
        let (api, delivery) = (request.api(), request.delivery());
        let has_keys = self.redactor.holds_known(&received.body);
        let arrival = Arrival {
            caller: Caller::of(|name| received.header(name), || request.tools().is_some()),
            with_keys: has_keys.then(|| Incoming::parse(request.route(), &received.body)).flatten(),
            request,
            redactor: self.redactor.clone(),
            provider: self.provider.name.clone(),
            agent: received.header(AGENT_HEADER),
        };
        let (sender, admission) = oneshot::channel();
        let _ = self.to_session.send(ProxyMessage::Admit(arrival.into(), sender)).await;
        let Ok(admission) = admission.await else { return };
        match admission {
            // An SDK that timed out during a pause retries, and only the retry should be paid for.
            Admission::Forward(ticket, _) | Admission::Translate(ticket, ..)
                if to.is_disconnected() =>
            {
                self.fail(ticket, DISCONNECTED.into(), String::new()).await;
            }
            Admission::Refuse(message) => {
                tracing::debug!("the call was refused, because the run is ending");
                to.respond(refusal(api, &message));
            }
            Admission::Answer { status, mut body } => {
                self.redactor.restore_known_in(&mut body);
                self.redirect.json_to_copy(&mut body);
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
                match delivery {
                    _ if !status.is_success() => to.respond(final_error(status, body)),
                    Delivery::Whole => to.respond(Json(body)),
                    Delivery::Stream { with_usage } => {
                        to.write(StreamWriter::whole(api, &body, with_usage));
                    }
                }
            }
            Admission::Forward(ticket, forward) => {
                self.forward(ticket, *forward, received, delivery, to).await;
            }
            Admission::Translate(ticket, model, request) => {
                self.translate(ticket, &model, &request, delivery, to).await;
            }
        }
    }

    /// Records a call that gave no whole reply, with the text that had arrived.
    async fn fail(&self, ticket: Box<Ticket>, error: String, partial: String) {
        self.finish(ticket, Outcome::Failed { error, partial }).await;
    }

    /// Records the outcome without its keys. Returns the reply's body once it is stored.
    async fn finish(&self, ticket: Box<Ticket>, mut outcome: Outcome) -> Option<Value> {
        match &mut outcome {
            Outcome::Answered { body, .. } => self.redactor.hide_known_in(body),
            Outcome::Failed { error, partial } => {
                (*error, *partial) =
                    (self.redactor.hide_known(error), self.redactor.hide_known(partial));
            }
            Outcome::Translated(completion) => {
                let message = &mut completion.reply.message;
                let mut json = serde_json::json!(message);
                if self.redactor.holds_known(json.to_string().as_bytes()) {
                    self.redactor.hide_known_in(&mut json);
                    *message = serde_json::from_value(json).unwrap_or_default();
                }
            }
        }
        let (sender, stored) = oneshot::channel();
        self.to_session.send(ProxyMessage::Finish(ticket, outcome, sender)).await.ok()?;
        stored.await.ok()
    }
}
