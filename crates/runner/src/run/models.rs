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

use super::{Flow, Halt, Run};
use crate::events;
use crate::file::Agent;
use crate::script::{self, Script};

pub(crate) struct Call {
    /// Who calls, and why.
    event: Event,
    model: String,
    input: Context,
    tools: Vec<Value>,
    params: Object,
}

/// A call's id and its reply.
type Answered = (String, Message);

enum Answerer<'a> {
    Server(Model),
    Script(&'a Script),
    /// The user wrote the reply when forking.
    User(&'a str),
}

enum Reached {
    Attempt(Box<Attempt>),
    Written(Box<Event>),
}

impl Call {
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

impl Run<'_> {
    pub(crate) async fn call_model(&mut self, call: Call) -> Flow<Answered> {
        let answered = self.call_models(vec![call]).await?.pop();
        answered.unwrap_or(Err(Ending::Cancelled)).map_err(Halt::Ending)
    }

    /// Makes the calls side by side, and records them in order.
    pub(crate) async fn call_models(
        &mut self,
        calls: Vec<Call>,
    ) -> Flow<Vec<Result<Answered, Ending>>> {
        self.save().await?;
        let (spec, stored) = (self.spec.clone(), self.stored);
        let mut given = stored.changes.first_reply.as_deref().filter(|_| !self.has_called());
        let mut prepared = Vec::new();
        for mut call in calls {
            let script = script::name_in(&call.model).and_then(|name| spec.scripts.get(name));
            let answerer = match (given.take(), script) {
                (Some(text), _) => Answerer::User(text),
                (None, Some(script)) => Answerer::Script(script),
                (None, None) => Answerer::Server(self.model(&call.model)?),
            };
            call.event = self.stamped(call.event);
            let request = self.request(&call, &answerer);
            prepared.push((call, answerer, request));
        }
        let journal = &*self.journal;
        let reached = prepared
            .into_iter()
            .map(|(call, answerer, request)| reach(journal, call, answerer, request));
        let mut answers = Vec::new();
        for reached in join_all(reached).await {
            answers.push(match reached {
                Some(Reached::Attempt(attempt)) => {
                    self.journal.add_attempt(*attempt).map(|(id, reply)| (id, reply.message.into()))
                }
                Some(Reached::Written(event)) => {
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

    /// Whether this run has made a call, beside those that it inherited.
    fn has_called(&self) -> bool {
        let mut own = self.journal.events().iter().skip(self.journal.inherited());
        own.any(|event| event.model_call().is_some())
    }

    fn model(&mut self, name: &str) -> Flow<Model> {
        if let Some(model) = self.models.get(name) {
            return Ok(model.clone());
        }
        let model = self.site.providers.resolve(name);
        let model = model.map_err(|error| Halt::Ending(Ending::Broke(error.to_string())))?;
        self.journal.require_price(&model.label()).map_err(Halt::Ending)?;
        self.models.insert(name.into(), model.clone());
        Ok(model)
    }

    fn request(&self, call: &Call, answerer: &Answerer<'_>) -> Request {
        let mind = call.event.agent.as_ref().and_then(|agent| self.world.minds.get(agent));
        let own_messages = match (answerer, mind) {
            (Answerer::Server(model), Some(mind)) => mind.written_by.get(&model.label()).cloned(),
            _ => None,
        };
        Request {
            messages: call.input.clone(),
            tools: read_tools(&call.tools.clone().into()),
            params: call.params.clone(),
            max_output_tokens: self.stored.changes.max_output_tokens,
            own_messages: own_messages.unwrap_or_default(),
        }
    }
}

/// Gives `None` if the run is cancelled while a script takes its time.
async fn reach(
    journal: &Journal,
    call: Call,
    answerer: Answerer<'_>,
    request: Request,
) -> Option<Reached> {
    let Call { event, model, input, tools, .. } = call;
    let event = match answerer {
        Answerer::Server(model) => {
            return Some(Reached::Attempt(Box::new(
                journal.attempt(event, &model, &request).await,
            )));
        }
        Answerer::User(text) => {
            let reply = ChatMessage::new(Role::Assistant, text).into();
            Event {
                body: Body::ModelCall(loopscope_replay::given_reply(input, Some(reply))),
                ..event
            }
            .marked(|marks| marks.edited = true)
        }
        Answerer::Script(script) => {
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
    Some(Reached::Written(Box::new(event)))
}
