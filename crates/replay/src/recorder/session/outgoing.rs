//! The request that a program's call becomes, for its own provider or for another.

use loopscope_models::Model;
use loopscope_trace::ModelCall;
use loopscope_wire::{Delivery, Incoming, Request, read_tools, unportable_tools};
use serde_json::Value;

use super::ticket::Repairs;
use super::{Admission, Forward, Session, Ticket};
use crate::journal::asked;

impl Session<'_> {
    /// Another `model` of the program's own provider gets the program's request with only its name
    /// changed, so that the provider's own tools, beta headers and way of signing in all stay.
    pub(super) fn forward(
        &self,
        mut request: Incoming,
        label: &str,
        model: Option<&Model>,
        is_edited: bool,
        is_written_out: bool,
    ) -> Forward {
        if let Some(model) = model {
            request.set_model(model.name());
        }
        // LangChain stops asking for it when it sees an address such as ours.
        let adds_usage = request.delivery() == Delivery::Stream { with_usage: false };
        if adds_usage {
            request.ask_for_usage();
        }
        let (is_fork, is_retargeted) = (self.journal.is_fork(), model.is_some());
        let mut forward = Forward {
            request: request.into_outgoing(),
            is_changed: is_edited || is_written_out || is_retargeted || adds_usage,
            repairs: match (is_edited || is_retargeted, is_fork || self.has_changed) {
                (true, _) => Repairs::Anything,
                (false, true) => Repairs::Reasoning,
                (false, false) => Repairs::Nothing,
            },
            is_fork,
            is_retargeted,
            adds_usage,
        };
        for refusal in self.refusals.get(label).into_iter().flatten() {
            forward.repair(refusal);
        }
        forward
    }

    pub(super) fn send_elsewhere(
        &mut self,
        mut ticket: Box<Ticket>,
        call: ModelCall,
        model: &Model,
    ) -> Admission {
        // The preview knows only the tools that the parent was offered.
        let lost = unportable_tools(call.tools.as_deref().unwrap_or(&Value::Null));
        if !lost.is_empty() {
            let text = format!(
                "{model} is not offered these tools, which only {} has: {}.",
                ticket.provider,
                lost.join(", ")
            );
            self.journal.notice("adapted", text);
        }
        let request = self.translated(call, &model.label());
        ticket.call.body = asked(model, &request).into();
        Admission::Translate(ticket, model.clone(), request.into())
    }

    pub(super) fn translated(&self, call: ModelCall, model: &str) -> Request {
        let (messages, own_messages) = self.own_replies.restore(model, &call.input);
        Request {
            messages,
            own_messages,
            tools: read_tools(call.tools.as_deref().unwrap_or(&Value::Null)),
            params: call.params.unwrap_or_default(),
            ..Request::default()
        }
    }
}
