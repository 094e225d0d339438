//! Sends a program's call to another model, and writes the reply in the program's own API.

use axum::Json;
use loopscope_models::{Model, Progress};
use loopscope_wire::{Delivery, Request, StreamWriter};

use super::responder::Responder;
use super::{DISCONNECTED, Relay};
use crate::recorder::http::refusal;
use crate::recorder::session::{Outcome, Ticket};

const RETRY_DIFFERS: &str = "the model's stream was interrupted, and its reply to the retry does \
    not begin with the text that was already sent";

impl Relay {
    pub(super) async fn translate(
        &self,
        ticket: Box<Ticket>,
        model: &Model,
        request: &Request,
        delivery: Delivery,
        mut to: Responder,
    ) {
        let api = ticket.api;
        let is_same_provider = model.provider.name == self.provider.name;
        let model = if is_same_provider {
            model.clone()
        } else {
            model.redacted(self.redactor.redaction().into())
        };
        let mut writer = StreamWriter::new(api, ticket.model(), &ticket.reply_id);
        let streams_text = delivery != Delivery::Whole && !self.redirect.is_active();
        // Text that was sent cannot be taken back, so a retry's text waits until it is whole.
        let (mut sent, mut has_restarted) = (String::new(), false);
        let completion = model.complete(request, |progress| match progress {
            Progress::Restart => has_restarted = !sent.is_empty(),
            Progress::Text(text) if streams_text && !has_restarted && !text.is_empty() => {
                sent.push_str(text);
                to.write(writer.text(text));
            }
            Progress::Text(_) => {}
            waiting @ Progress::Waiting(_) => ticket.screen.show(waiting),
        });
        let error = match self.closing.run_until_cancelled(completion).await {
            Some(Ok(completion)) => {
                let continues = completion.reply.message.text().starts_with(&sent);
                let outcome = Outcome::Translated(completion.into());
                let Some(mut body) = self.finish(ticket, outcome).await else { return };
                if is_same_provider {
                    self.redactor.restore_known_in(&mut body);
                }
                self.redirect.json_to_copy(&mut body);
                let rest = match delivery {
                    Delivery::Whole => return to.respond(Json(body)),
                    Delivery::Stream { with_usage } if continues => {
                        writer.finish(&body, with_usage)
                    }
                    Delivery::Stream { .. } => writer.fail(RETRY_DIFFERS),
                };
                to.write(rest);
                return;
            }
            Some(Err(error)) => error.to_string(),
            None => DISCONNECTED.into(),
        };
        let has_begun = !sent.is_empty();
        self.fail(ticket, error.clone(), sent).await;
        if has_begun {
            to.write(writer.fail(&error));
        } else {
            // Retryable errors were already retried, so the program's SDK must not retry.
            to.respond(refusal(api, &error));
        }
    }
}
