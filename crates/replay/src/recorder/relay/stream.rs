//! Passes a provider's stream on to the program as it comes, and stores it before its end.

use axum::body::Bytes;
use loopscope_models::{Progress, Watch};
use loopscope_wire::{Delivery, Reply, StreamReader, StreamWriter, UsageMerger};
use serde_json::Value;

use super::responder::Responder;
use super::{DISCONNECTED, Relay};
use crate::recorder::session::{Outcome, Ticket};

impl Relay {
    /// `adds_usage` says that we asked for the stream's usage, and the program did not.
    pub(super) async fn stream(
        &self,
        ticket: Box<Ticket>,
        mut response: reqwest::Response,
        delivery: Delivery,
        adds_usage: bool,
        mut to: Responder,
        mut watch: Watch,
    ) {
        let api = ticket.api;
        let (mut reader, mut text) = (StreamReader::new(api), String::new());
        let mut merger = adds_usage.then(UsageMerger::default);
        let mut show = |progress: Progress<'_>| ticket.screen.show(progress);
        // The chunks that wait until the call is stored: the last one, or all under a redirect.
        let (mut held, mut has_last_event) = (Vec::new(), false);
        let error = loop {
            let next = watch.wait(response.chunk(), &mut show);
            let chunk = match self.closing.run_until_cancelled(next).await {
                Some(Ok(Ok(Some(chunk)))) => chunk,
                Some(Ok(Ok(None) | Err(_))) => break None,
                Some(Err(timeout)) => break Some(timeout.to_string()),
                None => break Some(DISCONNECTED.into()),
            };
            let (known, events) = (text.len(), reader.events());
            let read = reader.push(&chunk, |more| text.push_str(more));
            watch.received(chunk.len(), text.len() - known);
            if reader.events() > events {
                watch.end_silence(&mut show);
            }
            let chunk: Bytes = match &mut merger {
                Some(merger) => merger.push(&chunk).into(),
                None => chunk,
            };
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
        drop(watch);
        held.extend(merger.map(|mut merger| Bytes::from(merger.finish())));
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
}
