//! What the recorder keeps of a call besides its event, and the tool results in later requests.

use std::collections::{HashMap, VecDeque};

use loopscope_trace::{
    Body, ChatMessage, Context, Event, Message, ModelCall, Role, SharedJson, ToolCall, json,
};
use loopscope_wire::{Dialect, Incoming};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::Keys;
use crate::Journal;

/// Calls that get no result, such as those that give a final answer, are forgotten beyond this many.
const MOST_AWAITED: usize = 64;

/// The reply as the program got it, with the ids and signatures that only its provider understands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Exchange {
    pub api: &'static Dialect,
    pub status: u16,
    pub reply: Value,
    /// The keys of the program's request, where the event shows a changed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) keys: Option<Keys>,
    /// The provider that the program addressed. Older recordings do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// Whether the call added to a stored conversation that began before the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_older_conversation: bool,
}

impl Exchange {
    pub fn of(event: &Event) -> Option<Self> {
        Self::deserialize(event.marks.exchange.as_ref()?).ok()
    }

    pub(super) fn attach(&self, event: &mut Event) {
        event.marks.exchange = serde_json::json!(self).as_object_mut().map(std::mem::take);
    }

    pub fn response_id(event: &Event) -> Option<&str> {
        event.marks.exchange.as_ref()?.get("reply")?["id"].as_str()
    }
}

#[derive(Default)]
pub(super) struct Conversations {
    /// What the server holds after each response, for requests that only name it.
    stored: HashMap<String, Context>,
    awaited: VecDeque<Awaited>,
}

/// A reply whose tools' results have not been seen.
struct Awaited {
    reply: Message,
    /// When the reply was over.
    since: Option<loopscope_trace::Timestamp>,
    tool_events: Vec<String>,
}

impl Conversations {
    /// The call that `request` makes to `provider`.
    pub fn read(&self, request: &Incoming, provider: &str) -> ModelCall {
        // A bare name would lead a fork of the trace to the model's maker.
        let model = match request.api().has_deployments {
            true => format!("{provider}/{}", request.model()),
            false => request.model().to_owned(),
        };
        let earlier = request.previous_reply().map(|id| self.stored.get(id));
        // A response's instructions do not pass to the next.
        let history = earlier.flatten().into_iter().flat_map(Context::messages).cloned();
        let prompt = request.prompt().map(Message::from);
        ModelCall {
            model: Some(model).filter(|model| !model.is_empty()),
            input: prompt
                .into_iter()
                .chain(history)
                .chain(request.messages().into_iter().map(Message::from))
                .collect(),
            input_partial: request.uses_stored_context()
                || earlier.is_some_and(|known| known.is_none()),
            params: Some(request.params()).filter(|params| !params.is_empty()),
            tools: request.tools().map(SharedJson::new),
            ..ModelCall::default()
        }
    }

    /// Remembers a reply to `input`, if the server stores it under an `id`. The first message of
    /// `input` is the instructions if `has_prompt`.
    pub fn store(
        &mut self,
        id: Option<&str>,
        input: &Context,
        has_prompt: bool,
        reply: &ChatMessage,
    ) {
        if let Some(id) = id {
            let messages = input.messages_from(has_prompt.into()).into_iter().cloned();
            let mut context: Context = if has_prompt { messages.collect() } else { input.clone() };
            context.push(reply.clone());
            self.stored.insert(id.into(), context);
        }
    }

    /// Adds an event for each tool that the journal's last event, a model call, asks for.
    pub fn expect_results(&mut self, journal: &mut Journal) {
        let Some(asking) = journal.events().last().cloned() else { return };
        let Some(reply) = asking.model_call().and_then(|call| call.output.clone()) else { return };
        let add = |request: &loopscope_trace::ToolRequest| {
            let call_id = Some(request.id.clone()).filter(|id| !id.is_empty());
            let call = ToolCall {
                tool: request.name.clone(),
                args: request.args(),
                call_id,
                ..ToolCall::default()
            };
            let event = journal.event(call);
            journal.push(Event {
                agent: asking.agent.clone(),
                parent_agent: asking.parent_agent.clone(),
                branch: asking.branch.clone(),
                sources: vec![asking.id.clone()],
                ..event
            })
        };
        let tool_events: Vec<String> = reply.tool_calls.iter().map(add).collect();
        if !tool_events.is_empty() {
            self.awaited.push_front(Awaited { reply, since: asking.end_time(), tool_events });
            self.awaited.truncate(MOST_AWAITED);
        }
    }

    /// Fills in the results that `input` carries.
    pub fn recover_results(&mut self, journal: &mut Journal, input: &Context) {
        recover_written_call(journal, input);
        let messages = if self.awaited.is_empty() { Vec::new() } else { input.messages() };
        let mut taken = Vec::new();
        self.awaited.retain(|awaited| {
            let restated = (0..messages.len())
                .rfind(|it| !taken.contains(it) && asks_the_same(messages[*it], &awaited.reply));
            let Some(position) = restated else { return true };
            let results: Vec<_> =
                messages[position + 1..].iter().take_while(|it| it.role == Role::Tool).collect();
            for (number, (request, id)) in
                messages[position].tool_calls.iter().zip(&awaited.tool_events).enumerate()
            {
                let by_id = results.iter().find(|it| {
                    !request.id.is_empty() && it.tool_call_id.as_ref() == Some(&request.id)
                });
                let unnamed = results
                    .get(number)
                    .filter(|it| it.tool_call_id.as_deref().is_none_or(str::is_empty));
                let event = journal.events().iter().rposition(|event| event.id == *id);
                if let Some((result, event)) = by_id.or(unnamed).zip(event) {
                    journal.amend(event, |event| answer(event, result, awaited.since));
                }
            }
            taken.push(position);
            results.is_empty()
        });
    }
}

/// Adds the command that the last reply wrote as text, if `input` ends with its output.
fn recover_written_call(journal: &mut Journal, input: &Context) -> Option<()> {
    let asking = journal.events().last()?.clone();
    let reply = asking.model_call()?.output.as_ref()?.text();
    let output = input.last().filter(|last| last.role == Role::User)?;
    let call = loopscope_analysis::written_call(&reply, &output.text())?;
    input
        .truncated(input.len() - 1)
        .last()
        .filter(|restated| restated.text().trim() == reply.trim())?;
    let event = journal.event(call);
    let (agent, branch, sources) =
        (asking.agent.clone(), asking.branch.clone(), vec![asking.id.clone()]);
    journal.push(Event { agent, branch, sources, ..event });
    Some(())
}

fn asks_the_same(restated: &ChatMessage, reply: &ChatMessage) -> bool {
    restated.tool_calls.len() == reply.tool_calls.len()
        && restated.tool_calls.iter().zip(&reply.tool_calls).all(|(again, first)| {
            // A program may tidy the arguments, and make up an id where the model gave none.
            let is_same = if first.id.is_empty() {
                json::canonical(&again.args()) == json::canonical(&first.args())
            } else {
                again.id == first.id
            };
            is_same && again.name == first.name
        })
}

/// The proxy sees only when a tool was asked for and when its result came back.
fn answer(event: &mut Event, result: &ChatMessage, since: Option<loopscope_trace::Timestamp>) {
    event.duration_ms = since.map(|since| crate::journal::now().millis_since(since));
    if let Body::ToolCall(call) = &mut event.body {
        call.set_answer(result.text().into(), result.is_error);
    }
}
