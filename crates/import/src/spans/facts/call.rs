//! The model call that a span records.

use loopscope_trace::json::{self, Object};
use loopscope_trace::{ChatMessage, Message, ModelCall, Role, ToolRequest};
use loopscope_wire::read_messages;
use serde_json::Value;

use super::attributes::{self, Attributes};
use super::reported::fields_of;
use super::{Logged, Mapper, flattened, usage};
use crate::fields::{field, list};
use crate::spans::span::Span;

/// Settings that change what a model answers. A client's other settings may hold credentials.
const PARAMS: [&str; 15] = [
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "stop",
    "stop_sequences",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
];

const REQUEST: &[&str] = &["gcp.vertex.agent.llm_request", "ai.prompt.messages", "gen_ai.prompt"];
const REPLY: &[&str] = &["gcp.vertex.agent.llm_response", "ai.response.text", "gen_ai.completion"];

#[derive(Clone, Default)]
pub(in crate::spans) struct Call {
    pub call: ModelCall,
    /// The provider's id for the reply, by which other records of the same call are known.
    pub response_id: Option<String>,
    /// Whether the SDK dropped attributes that could not be recovered.
    pub lost_data: bool,
}

impl Call {
    pub(super) fn read(
        span: &Span,
        attributes: &Attributes,
        metadata: &Value,
        mapper: &mut Mapper,
    ) -> Self {
        let is_cut = span.dropped_attributes > 0;
        let mut call = Self::from_attributes(attributes, is_cut, mapper);
        call.call.model = call.call.model.or_else(|| json::name(&metadata["ls_model_name"]));
        let mut logged = Logged::default();
        logged.add_messages(span, mapper);
        // Early Pydantic AI lists its log records in one attribute.
        logged.add_listed(&attributes.json(&["events"]), mapper);
        call.complete_with(&logged.call);
        call
    }

    /// `is_cut` says that the SDK dropped some of the attributes.
    pub(super) fn from_attributes(
        attributes: &Attributes,
        is_cut: bool,
        mapper: &mut Mapper,
    ) -> Self {
        let settings = attributes.json(&[
            "llm.invocation_parameters",
            "invocation_params",
            "langfuse.observation.model.parameters",
        ]);
        let reply = attributes.json(&[attributes::OUTPUT, REPLY].concat());
        let generation = generation(&reply);
        let details = &fields_of(&generation["message"])["response_metadata"];
        let (input, request, is_whole) = input(attributes, &settings, is_cut, mapper);
        let model = attributes.name(&[
            "langfuse.observation.model.name",
            "gen_ai.response.model",
            "llm.model_name",
            "mlflow.llm.model",
            "gen_ai.request.model",
            "ai.model.id",
        ]);
        let named_in = |holder: &Value| json::name(field(holder, &["model_name", "model"]));
        let response_id = attributes.name(&["gen_ai.response.id", "ai.response.id"]);
        let model =
            model.or_else(|| [details, &reply, &settings, &request].into_iter().find_map(named_in));
        let replies = [fields_of(&generation["message"]), details, &reply["llm_output"], &reply];
        let usage = usage::of_call(attributes, model.as_deref(), &replies);
        let reasons = attributes.json(&[
            "gen_ai.response.finish_reasons",
            "gen_ai.completion.0.finish_reason",
            "ai.response.finishReason",
            "llm.finish_reason",
        ]);
        let cut_short =
            reasons[0].as_str().or(reasons.as_str()).and_then(loopscope_wire::CutShort::named);
        let call = ModelCall {
            model,
            input: mapper.context(&input),
            input_partial: !is_whole || continues_on_server(&input, &settings),
            output: output(attributes, &reply, is_cut, mapper),
            params: params(attributes, &settings, &request),
            tools: mapper.tools(&tools(attributes, &settings, &request)),
            usage,
            cost_usd: usage::cost(attributes),
            error: cut_short
                .map(|why| why.to_string())
                .or_else(|| replies.into_iter().find_map(crate::agent_log::cut_short)),
        };
        let lost_data = is_cut && (!is_whole || call.output.is_none() || call.usage.is_unknown());
        let response_id =
            response_id.or_else(|| json::name(details.get("id").unwrap_or(&reply["id"])));
        Self { call, response_id, lost_data }
    }

    /// Takes what it lacks from another record of the same call.
    pub fn complete_with(&mut self, other: &Call) {
        let (ours, theirs) = (&mut self.call, &other.call);
        let is_better = ours.input_partial && !theirs.input_partial;
        if !theirs.input.is_empty() && (ours.input.is_empty() || is_better) {
            (ours.input, ours.input_partial) = (theirs.input.clone(), theirs.input_partial);
        }
        // A cost belongs to the counts that it was worked out from.
        let has_same_counts = ours.usage.is_unknown() || ours.usage == theirs.usage;
        ours.usage.complete_with(&theirs.usage);
        if has_same_counts {
            ours.cost_usd = ours.cost_usd.or(theirs.cost_usd);
        }
        fill(&mut ours.output, &theirs.output);
        fill(&mut ours.model, &theirs.model);
        fill(&mut ours.params, &theirs.params);
        fill(&mut ours.tools, &theirs.tools);
        fill(&mut self.response_id, &other.response_id);
    }
}

fn fill<T: Clone>(ours: &mut Option<T>, theirs: &Option<T>) {
    if ours.is_none() {
        ours.clone_from(theirs);
    }
}

/// The messages that the model was given, the request if it had to be read for them, and whether
/// the messages are all there.
fn input(
    attributes: &Attributes,
    settings: &Value,
    is_cut: bool,
    mapper: &mut Mapper,
) -> (Vec<Message>, Value, bool) {
    let mut messages = mapper.messages(attributes.get(&["gen_ai.input.messages"]));
    let mut is_whole = !(messages.is_empty() && is_cut);
    if messages.is_empty() {
        for prefix in ["llm.input_messages.", "gen_ai.prompt."] {
            messages.extend(mapper.messages(&flattened::messages(attributes, prefix, "user")));
        }
    }
    let mut request = Value::Null;
    if messages.is_empty() || !is_whole {
        request = attributes.json(&[attributes::INPUT, REQUEST].concat()).into_owned();
        let listed = match field(
            &request,
            &["messages", "contents", "input", "prompt", "prompts", "args"],
        ) {
            Value::Null if request.as_object().is_some_and(Object::is_empty) => &Value::Null,
            Value::Null => &request,
            // LangChain sends a batch of one.
            Value::Array(batch) if batch.len() == 1 && batch[0].is_array() => &batch[0],
            listed => listed,
        };
        let whole = mapper.messages(listed);
        if !whole.is_empty() {
            (messages, is_whole) = (whole, true);
        }
    }
    if !messages.first().is_some_and(|first| first.role.is_prompt()) {
        let instructions = attributes.json(&["gen_ai.system_instructions"]);
        let holders = [&request, &request["config"], settings];
        let elsewhere =
            holders.map(|it| field(it, &["system", "instructions", "system_instruction"]));
        let prompt = [&*instructions].into_iter().chain(elsewhere).find(|it| !it.is_null());
        let text = prompt.map(|it| {
            read_messages(&serde_json::json!({"content": it.get("parts").unwrap_or(it)}))
        });
        if let Some(text) = text.iter().flatten().map(ChatMessage::text).find(|it| !it.is_empty()) {
            messages.insert(0, mapper.shared(ChatMessage::new(Role::System, text)));
        }
    }
    (messages, request, is_whole)
}

/// Whether the provider holds the earlier part of the conversation, which the span then lacks.
fn continues_on_server(input: &[Message], settings: &Value) -> bool {
    let first = input.iter().find(|message| !message.role.is_prompt());
    first.is_some_and(|first| first.role == Role::Tool)
        || !field(settings, &["previous_response_id", "conversation"]).is_null()
}

/// The first of the answers that LangChain's result lists.
fn generation(reply: &Value) -> &Value {
    let first = &reply["generations"][0];
    if first.is_array() { &first[0] } else { first }
}

fn output(
    attributes: &Attributes,
    reply: &Value,
    is_cut: bool,
    mapper: &mut Mapper,
) -> Option<Message> {
    let mut choices = mapper.messages(attributes.get(&["gen_ai.output.messages"]));
    if choices.is_empty() {
        choices =
            mapper.messages(&flattened::messages(attributes, "gen_ai.completion.", "assistant"));
    }
    let mut pieces =
        mapper.messages(&flattened::messages(attributes, "llm.output_messages.", "assistant"));
    if choices.is_empty() && (pieces.is_empty() || is_cut) {
        let whole = reply_in(reply, &attributes.json(&["ai.response.toolCalls"]));
        pieces = whole.map_or(pieces, |whole| vec![whole.into()]);
    }
    // Pieces are merged only if one of the two has no text. Otherwise the later is an alternative
    // choice.
    let mut all = if choices.is_empty() { pieces } else { choices }.into_iter();
    let first = all.next()?;
    if all.len() == 0 && first.role == Role::Assistant {
        return Some(first);
    }
    let mut whole = ChatMessage { role: Role::Assistant, ..(*first).clone() };
    for piece in all.filter(|piece| piece.role == Role::Assistant) {
        if whole.text().is_empty() || piece.text().is_empty() {
            whole.content =
                whole.content.filter(|_| piece.text().is_empty()).or(piece.content.clone());
            whole.tool_calls.extend_from_slice(&piece.tool_calls);
            whole.reasoning.extend_from_slice(&piece.reasoning);
        }
    }
    Some(whole.into())
}

/// The message in a provider's or a framework's whole reply.
fn reply_in(reply: &Value, calls_beside: &Value) -> Option<ChatMessage> {
    let generation = generation(reply);
    let held = match field(generation, &["message", "text"]) {
        Value::Null if reply["choices"][0]["text"].is_string() => &reply["choices"][0]["text"],
        Value::Null if reply["output"].is_array() => &reply["output"],
        Value::Null => reply,
        held => held,
    };
    let listed = requests_in(held);
    let is_empty = held.as_object().is_some_and(Object::is_empty);
    let read = if listed.is_empty() && !is_empty { read_messages(held) } else { Vec::new() };
    let tool_calls = [listed, requests_in(calls_beside)].concat();
    let mut message =
        read.into_iter().next_back().or((!tool_calls.is_empty()).then(ChatMessage::default))?;
    message.role = Role::Assistant;
    message.tool_calls.extend(tool_calls);
    Some(message)
}

/// Tool calls in the bare lists that any-agent and the Vercel AI SDK write.
fn requests_in(value: &Value) -> Vec<ToolRequest> {
    let request = |call: &Value| {
        Some(ToolRequest {
            id: json::name(&call["toolCallId"]).unwrap_or_default(),
            name: json::name(field(call, &["tool.name", "toolName"]))?,
            arguments: json::display(field(call, &["tool.args", "input", "args"])).into(),
        })
    };
    list(value).iter().map(request).collect::<Option<_>>().unwrap_or_default()
}

fn params(attributes: &Attributes, settings: &Value, request: &Value) -> Option<Object> {
    let held = [request, settings].into_iter().filter_map(Value::as_object).flatten();
    let all =
        held.map(|(key, value)| (key.as_str(), value)).chain(attributes.under("gen_ai.request."));
    let is_set =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|it| !it.is_empty());
    let known = all.filter(|(key, value)| PARAMS.contains(key) && is_set(value));
    let params: Object = known.map(|(key, value)| (key.to_owned(), value.clone())).collect();
    (!params.is_empty()).then_some(params)
}

fn tools(attributes: &Attributes, settings: &Value, request: &Value) -> Value {
    let listed =
        attributes.get(&["gen_ai.tool.definitions", "mlflow.chat.tools", "ai.prompt.tools"]);
    let held = [listed, &settings["tools"], &request["tools"], &request["config"]["tools"]];
    held.into_iter()
        .find(|it| !it.is_null())
        .map_or_else(|| flattened::tools(attributes), Value::clone)
}
