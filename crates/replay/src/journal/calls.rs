//! A model call, from its request to its event.

use loopscope_models::{Completion, Model, ModelError, Progress, TokenCounter};
use loopscope_trace::{
    Body, ChatMessage, Context, Event, Message, ModelCall, Role, SharedJson, Usage,
};
use loopscope_wire::{Reply, Request, ToolSchema};
use serde_json::Value;
use tracing::Instrument;

use super::{Journal, now};
use crate::{Ending, Flow, Partial};

/// A model call that is over and not yet in the journal.
pub struct Attempt {
    call: Event,
    /// `None` if the run was cancelled.
    completion: Option<Result<Completion, ModelError>>,
    partial: String,
}

impl Journal {
    /// Asks a model, showing its reply as it comes, and adds the call, whether or not it
    /// succeeds. `call` says who calls and in which round. Gives the call's id and the reply.
    pub(crate) async fn call_model(
        &mut self,
        call: Event,
        model: &Model,
        request: &Request,
    ) -> Flow<(String, Reply)> {
        self.require_price(&model.label())?;
        self.save().await?;
        let attempt = self.attempt(call, model, request).await;
        let done = self.add_attempt(attempt);
        self.save().await?;
        self.host.show(None);
        Ok(done?)
    }

    /// The asking alone, so that several models can be asked at once.
    pub async fn attempt(&self, call: Event, model: &Model, request: &Request) -> Attempt {
        let mut call = call.at(now());
        call.body = asked(model, request).into();
        let agent = call.agent.clone().unwrap_or_default();
        let mut partial = Partial { agent, model: model.label(), ..Partial::default() };
        let host = self.host.clone();
        host.show(Some(partial.clone()));
        let completion = model.complete(request, |progress| {
            match progress {
                Progress::Text(text) => partial.text.push_str(text),
                Progress::Restart => partial.text.clear(),
                Progress::Waiting(wait) => partial.wait = wait,
            }
            host.show(Some(partial.clone()));
        });
        let span = tracing::debug_span!("model_call", %model);
        tracing::debug!(parent: &span, messages = request.messages.len(), "model call started");
        let completion = host.cancellation().run_until_cancelled(completion).instrument(span).await;
        call.duration_ms = call.time.map(|began| now().millis_since(began));
        Attempt { call, completion, partial: partial.text }
    }

    /// Adds the call without saving it.
    pub fn add_attempt(&mut self, attempt: Attempt) -> Result<(String, Reply), Ending> {
        let Attempt { call, completion, partial } = attempt;
        match completion {
            Some(Ok(completion)) => {
                let reply = self.accept(completion, &call);
                let call = self.answered(call, &reply);
                Ok((self.push(call), reply))
            }
            Some(Err(error)) => {
                self.push(failed(call, &error.to_string(), &partial));
                Err(Ending::Broke(error.to_string()))
            }
            None => {
                self.push(failed(call, "Cancelled.", &partial));
                Err(Ending::Cancelled)
            }
        }
    }

    /// Reports what a completion had to change, and gives every tool call in it an id.
    pub(crate) fn accept(&mut self, completion: Completion, call: &Event) -> Reply {
        let Completion { mut reply, adaptations } = completion;
        adaptations.iter().for_each(|adaptation| self.notice("adapted", adaptation.to_string()));
        self.review(call, &reply);
        let unnamed = reply.message.tool_calls.iter_mut().filter(|request| request.id.is_empty());
        for (number, request) in unnamed.enumerate() {
            request.id = format!("call_{}_{number}", self.events.len());
        }
        reply
    }

    /// `call` with its reply. A deployment without a price of its own is priced as its model.
    pub(crate) fn answered(&self, call: Event, reply: &Reply) -> Event {
        let mut event = answered(call, reply);
        let asked = event.model_call().and_then(|call| call.model.as_deref()).unwrap_or_default();
        if let Some(model) = reply.deployed_model.as_ref().filter(|_| !self.prices.has_price(asked))
        {
            event.marks.priced_as = Some(format!("azure/{model}"));
        }
        event
    }
}

/// The call that `request` makes, before there is a reply.
pub(crate) fn asked(model: &Model, request: &Request) -> ModelCall {
    let tools: Value = request.tools.iter().map(ToolSchema::to_openai).collect();
    ModelCall {
        model: Some(model.label()),
        input: request.messages.clone(),
        params: Some(request.params.clone()).filter(|params| !params.is_empty()),
        tools: (!request.tools.is_empty()).then(|| SharedJson::new(tools)),
        ..ModelCall::default()
    }
}

/// A call whose reply the user wrote. It used nothing and cost nothing.
pub fn given_reply(input: Context, output: Option<Message>) -> ModelCall {
    let usage = Usage { input_tokens: Some(0), output_tokens: Some(0), ..Usage::default() };
    ModelCall { input, output, usage, cost_usd: Some(0.0), ..ModelCall::default() }
}

fn answered(mut event: Event, reply: &Reply) -> Event {
    event.marks.priced_as.clone_from(&reply.fallback_model);
    let mut event = finished(event, |call| {
        call.output = Some(reply.message.clone().into());
        (call.usage, call.cost_usd) = (reply.usage.clone(), reply.cost_usd);
        call.error = reply.cut_short.map(|why| why.to_string());
    });
    // The counts are stored, so that a later what-if sees what the live brakes saw.
    if let Body::ModelCall(call) = &event.body {
        let mut counter = TokenCounter::default();
        if call.usage.input_tokens.is_none() {
            event.marks.estimated_input_tokens = counter.input(call);
        }
        if call.usage.output_tokens.is_none() {
            event.marks.estimated_output_tokens = counter.output(call);
        }
    }
    event
}

/// What had arrived of the reply is kept.
pub(crate) fn failed(event: Event, error: &str, partial: &str) -> Event {
    let said = ChatMessage::new(Role::Assistant, partial);
    let mut event = finished(event, |call| {
        call.output = (!partial.is_empty()).then(|| said.into());
        call.error = Some(error.into());
    });
    event.marks.unfinished = true;
    event
}

pub(crate) fn is_unfinished(event: &Event) -> bool {
    let gave_nothing = |call: &ModelCall| call.error.is_some() && call.output.is_none();
    event.marks.unfinished || event.model_call().is_some_and(gave_nothing)
}

fn finished(mut event: Event, change: impl FnOnce(&mut ModelCall)) -> Event {
    event.duration_ms = event.duration_ms.or(event.time.map(|began| now().millis_since(began)));
    if let Body::ModelCall(call) = &mut event.body {
        change(call);
        tracing::debug!(
            has_failed = call.error.is_some(),
            input_tokens = call.usage.input_tokens,
            output_tokens = call.usage.output_tokens,
            elapsed_ms = event.duration_ms,
            "model call ended"
        );
    }
    event
}
