//! Model calls, to a server or to a script.

use futures_util::future::join_all;
use loopscope_models::Model;
use loopscope_replay::{Attempt, Ending, Journal};
use loopscope_trace::json::Object;
use loopscope_trace::{
    Body, ChatMessage, Context, Event, Message, ModelCall, Purpose, Role, SharedJson,
};
use loopscope_wire::{Request, read_tools};
use serde_json::Value;

use super::{Flow, Halt, Runner};
use crate::events;
use crate::file::Agent;
use crate::script::{self, Script};

pub(crate) struct PlannedCall {
    /// The call's event, which so far has only its agent and purpose.
    event: Event,
    model: String,
    input: Context,
    tools: Vec<Value>,
    params: Object,
}

/// A call's id and its reply.
type CallReply = (String, Message);

enum ReplySource<'a> {
    Server(Box<Model>),
    Script(&'a Script),
    /// The user wrote the reply when forking.
    User(&'a str),
}

enum CallOutcome {
    Attempt(Box<Attempt>),
    Written(Box<Event>),
}

impl PlannedCall {
    pub fn new(agent: &str, model: &str, input: Context) -> Self {
        let event = events::draft(ModelCall::default()).by(agent);
        Self { event, model: model.into(), input, tools: Vec::new(), params: Object::new() }
    }

    pub fn by(agent: &Agent, input: Context) -> Self {
        Self { params: agent.params.clone(), ..Self::new(&agent.name, &agent.model, input) }
    }

    pub fn purpose(self, purpose: Purpose) -> Self {
        Self { event: self.event.marked(|marks| marks.purpose = Some(purpose)), ..self }
    }

    pub fn under(self, parent: &str) -> Self {
        Self { event: Event { parent_agent: Some(parent.into()), ..self.event }, ..self }
    }

    pub fn offering(self, tools: Vec<Value>) -> Self {
        Self { tools, ..self }
    }
}

impl Runner<'_> {
    pub(crate) async fn call_model(&mut self, call: PlannedCall) -> Flow<CallReply> {
        let answered = self.call_models(vec![call]).await?.pop();
        answered.unwrap_or(Err(Ending::Cancelled)).map_err(Halt::Ending)
    }

    /// Makes the calls concurrently, and records them in order.
    pub(crate) async fn call_models(
        &mut self,
        calls: Vec<PlannedCall>,
    ) -> Flow<Vec<Result<CallReply, Ending>>> {
        self.save().await?;
        let (spec, stored) = (self.spec.clone(), self.stored);
        let mut given = stored.first_reply.as_deref().filter(|_| !self.has_called());
        let mut prepared = Vec::new();
        for mut call in calls {
            let script = script::name_in(&call.model).and_then(|name| spec.scripts.get(name));
            let reply_source = match (given.take(), script) {
                (Some(text), _) => ReplySource::User(text),
                (None, Some(script)) => ReplySource::Script(script),
                (None, None) => ReplySource::Server(self.model(&call.model)?.into()),
            };
            call.event = self.stamped(call.event);
            let request = self.request(&call, &reply_source);
            prepared.push((call, reply_source, request));
        }
        let journal = &*self.journal;
        let calls = prepared
            .into_iter()
            .map(|(call, reply_source, request)| make_call(journal, call, reply_source, request));
        let mut answers = Vec::new();
        for outcome in join_all(calls).await {
            answers.push(match outcome {
                Some(CallOutcome::Attempt(attempt)) => {
                    self.journal.add_attempt(*attempt).map(|(id, reply)| (id, reply.message.into()))
                }
                Some(CallOutcome::Written(event)) => {
                    let reply = event.model_call().and_then(|call| call.output.clone());
                    reply.map(|reply| (self.journal.push(*event), reply)).ok_or(Ending::Cancelled)
                }
                None => Err(Ending::Cancelled),
            });
        }
        self.journal.host().show(None);
        self.catch_up();
        match self.journal.host().cancellation().is_cancelled()
            && answers.iter().any(Result::is_err)
        {
            true => Err(Halt::Ending(Ending::Cancelled)),
            false => Ok(answers),
        }
    }

    /// Whether this run has made a model call of its own, not counting inherited ones.
    fn has_called(&self) -> bool {
        let mut own = self.journal.events().iter().skip(self.journal.inherited());
        own.any(|event| event.model_call().is_some())
    }

    fn model(&mut self, name: &str) -> Flow<Model> {
        if !self.models.contains_key(name) {
            let model = self.env.providers.resolve(name).map_err(Halt::broke)?;
            self.journal.require_price(&model.label())?;
            self.models.insert(name.into(), model);
        }
        let model = &self.models[name];
        if !self.stored.redacted_models.contains(name) {
            return Ok(model.clone());
        }
        // Tools run for real, so any step may have brought new secrets.
        let mut redaction = self.env.redactor.redaction();
        redaction.learn_run(self.journal.header(), self.journal.events());
        Ok(model.redacted(redaction.into()))
    }

    fn request(&self, call: &PlannedCall, reply_source: &ReplySource<'_>) -> Request {
        let agent_state = call.event.agent.as_ref().and_then(|agent| self.state.agents.get(agent));
        let own_messages = match (reply_source, agent_state) {
            (ReplySource::Server(model), Some(agent_state)) => {
                agent_state.written_by.get(&model.label()).cloned()
            }
            _ => None,
        };
        Request {
            messages: call.input.clone(),
            tools: read_tools(&call.tools.clone().into()),
            params: call.params.clone(),
            max_output_tokens: self.journal.spec().max_output_tokens,
            own_messages: own_messages.unwrap_or_default(),
            is_one_off: false,
        }
    }
}

/// Gives `None` if the run is cancelled during a script's delay.
async fn make_call(
    journal: &Journal,
    call: PlannedCall,
    reply_source: ReplySource<'_>,
    request: Request,
) -> Option<CallOutcome> {
    let PlannedCall { event, model, input, tools, .. } = call;
    let event = match reply_source {
        ReplySource::Server(model) => {
            return Some(CallOutcome::Attempt(Box::new(
                journal.attempt(event, &model, &request).await,
            )));
        }
        ReplySource::User(text) => {
            let reply = ChatMessage::new(Role::Assistant, text).into();
            Event {
                body: Body::ModelCall(loopscope_replay::given_reply(input, Some(reply))),
                ..event
            }
            .marked(|marks| marks.edited = true)
        }
        ReplySource::Script(script) => {
            if let Some(delay) = script.delay {
                journal
                    .host()
                    .cancellation()
                    .run_until_cancelled(tokio::time::sleep(delay))
                    .await?;
            }
            let output = Some(script.reply(&input, !tools.is_empty()).into());
            let tools = (!tools.is_empty()).then(|| SharedJson::new(tools.into()));
            let call =
                ModelCall { model: Some(model), input, output, tools, ..ModelCall::default() };
            let duration_ms = script.delay.map(|delay| delay.as_secs_f64() * 1e3);
            let event = Event { body: call.into(), duration_ms, ..event };
            event.marked(|marks| {
                (marks.scripted, marks.priced_as) = (true, script.priced_as.clone())
            })
        }
    };
    Some(CallOutcome::Written(Box::new(event)))
}
