//! Chat transcripts: a list of messages in any provider's dialect, bare or inside an object.

mod bedrock;

use std::path::Path;

use foldhash::HashSet;
use loopscope_trace::{
    Body, ChatMessage, ContentHash, EscalationSource, ModelCall, Role, SharedJson, Timestamp, json,
    read_usage,
};
use loopscope_wire::read_messages;
use serde_json::{Value, json};

use super::{Format, Reader};
use crate::Draft;
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::draft::Drafts;
use crate::fields::{dollars, doubts, field};

pub(super) const FORMAT: Format = Format { name: "chat", recognises, reader };

const LISTS: [&str; 8] = [
    "messages",
    "conversation",
    "conversations",
    "contents",
    "input",
    "chat_history",
    "history",
    "transcript",
];
const PROMPTS: [&str; 5] =
    ["system", "instructions", "system_prompt", "systemInstruction", "system_instruction"];
const SETTINGS: [&str; 8] = [
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "seed",
    "stop",
    "tool_choice",
    "response_format",
];
/// The settings in a Converse request's `inferenceConfig`, each with its usual name.
const BEDROCK_SETTINGS: [(&str, &str); 4] = [
    ("temperature", "temperature"),
    ("topP", "top_p"),
    ("maxTokens", "max_tokens"),
    ("stopSequences", "stop"),
];
const TIMES: [&str; 4] = ["timestamp", "time", "created_at", "created"];

/// A message here and there among other records shows a log that is mostly something else.
fn recognises(records: &[Value]) -> bool {
    let is_understood =
        |it: &&Value| is_message(it) || message_list(it).is_some() || bedrock::is_invocation(it);
    records.iter().filter(is_understood).count() * 4 >= records.len().max(1)
}

fn reader(_: &Path) -> Box<dyn Reader> {
    Box::<Chat>::default()
}

fn is_message(value: &Value) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| value.get(key).is_some());
    let says_something = has(&["content", "parts", "tool_calls", "function_call"]);
    match value["type"].as_str().unwrap_or_default() {
        _ if value["role"].is_string() => says_something,
        "function_call" | "function_call_output" | "reasoning" => true,
        "custom_tool_call" | "custom_tool_call_output" => true,
        "constructor" => value["kwargs"].get("content").is_some(),
        "human" | "ai" | "system" | "tool" => says_something || value["data"].is_object(),
        _ => {
            (value["from"].is_string() && value["value"].is_string())
                || value["choices"][0]["message"].is_object()
                || value["output"]["message"]["role"].is_string()
        }
    }
}

/// The messages of a record that is a whole conversation.
fn message_list(record: &Value) -> Option<&[Value]> {
    let request = record.get("request").unwrap_or(record);
    let lists = LISTS.iter().map(|key| &request[key]).chain([record]).filter_map(Value::as_array);
    lists.map(Vec::as_slice).find(|list| list.iter().any(is_message))
}

#[derive(Default)]
struct Chat {
    /// The conversation whose messages are records of their own, and the number of its list.
    loose: Option<Transcript>,
    lists: usize,
    /// The last conversation that came with a response, which the next request may restate.
    exchange: Option<Exchange>,
}

struct Exchange {
    run: String,
    transcript: Transcript,
    /// How many messages it has, and the hash of what they say.
    said: (usize, ContentHash),
}

impl Reader for Chat {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, mut record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if bedrock::is_invocation(&record) {
            drafts.set_kind("invocation");
            record = bedrock::exchange(record)?;
        }
        if is_message(&record) {
            let transcript = self.loose.get_or_insert_with(Transcript::default);
            return transcript.add(drafts.run(&self.lists.to_string()), &record);
        }
        let Some(messages) = message_list(&record) else {
            self.loose.iter_mut().for_each(|transcript| transcript.len += 1);
            return Err(NOT_A_MESSAGE.into());
        };
        let problems = match record.get("response").filter(|reply| is_message(reply)) {
            Some(reply) => self.read_exchange(drafts, &record, messages, reply),
            None => {
                let draft = drafts.another_run();
                let problems = begin(draft, &record).add_all(draft, messages);
                add_totals(draft, &record);
                problems
            }
        };
        problems.into_iter().for_each(|problem| drafts.report(problem));
        Ok(())
    }

    fn begin_list(&mut self) {
        (self.loose, self.lists) = (None, self.lists + 1);
    }
}

const NOT_A_MESSAGE: &str = "not a chat message: it needs a `role` and `content`";

impl Chat {
    /// Reads a request with its response. If the request repeats the last exchange, it continues
    /// that run.
    fn read_exchange(
        &mut self,
        drafts: &mut Drafts,
        record: &Value,
        messages: &[Value],
        reply: &Value,
    ) -> Vec<String> {
        let is_restated =
            |last: &Exchange| messages.get(..last.said.0).map(meaning) == Some(last.said.1);
        let mut exchange = self.exchange.take().filter(is_restated).unwrap_or_else(|| {
            let run = format!("exchange {}", drafts.all().len());
            let transcript = begin(drafts.run(&run), record);
            Exchange { run, transcript, said: Default::default() }
        });
        let new = messages[exchange.said.0..].iter().chain([reply]);
        let problems = exchange.transcript.add_all(drafts.run(&exchange.run), new);
        exchange.said = (messages.len() + 1, meaning(messages.iter().chain([reply])));
        self.exchange = Some(exchange);
        problems
    }
}

fn meaning<'a>(messages: impl IntoIterator<Item = &'a Value>) -> ContentHash {
    let messages = messages.into_iter().flat_map(messages_of);
    messages.fold(ContentHash::default(), |hash, message| hash.then(message.meaning()))
}

/// A transcript with the prompt, model and settings that stand beside a list of messages.
fn begin(draft: &mut Draft, record: &Value) -> Transcript {
    let request = record.get("request").unwrap_or(record);
    draft.header.name = ["name", "title", "id"].iter().find_map(|key| json::name(&record[key]));
    let tools = [&request["tools"], &request["toolConfig"]["tools"]];
    let call = ModelCall {
        model: json::name(field(request, &["model", "modelId"])),
        params: settings(request),
        tools: tools.into_iter().find(|tools| tools.is_array()).cloned().map(SharedJson::new),
        ..ModelCall::default()
    };
    let mut transcript = Transcript { call, ..Transcript::default() };
    if let Some(prompt) = PROMPTS.iter().map(|key| &request[key]).find(|it| !it.is_null()) {
        let content = prompt.get("parts").unwrap_or(prompt);
        for message in read_messages(&json!({"role": "system", "content": content})) {
            transcript.conversation.add(draft, &Place::default(), message, ModelCall::default());
        }
    }
    transcript
}

/// The sampling settings among a request's fields, whose others may hold credentials.
pub(super) fn settings(request: &Value) -> Option<json::Object> {
    let given = SETTINGS.iter().filter_map(|&key| Some((key.into(), request.get(key)?.clone())));
    let of_bedrock = BEDROCK_SETTINGS.iter().filter_map(|(theirs, ours)| {
        Some((ours.to_string(), request["inferenceConfig"].get(theirs)?.clone()))
    });
    Some(given.chain(of_bedrock).collect::<json::Object>()).filter(|settings| !settings.is_empty())
}

/// Usage and cost beside a list of messages are those of the whole conversation.
fn add_totals(draft: &mut Draft, record: &Value) {
    let usage = read_usage(&record["usage"]);
    let cost_usd = cost(record);
    if !usage.is_unknown() || cost_usd.is_some() {
        let end = loopscope_trace::End { usage, cost_usd, ..Default::default() };
        draft.push(loopscope_trace::Event::new("end", end));
    }
}

fn cost(record: &Value) -> Option<f64> {
    let stated = [&record["cost_usd"], &record["cost"], &record["usage"]["cost"]];
    stated.into_iter().find_map(dollars)
}

/// One list of messages as it is read.
pub(super) struct Transcript {
    conversation: Conversation,
    /// What every call of the conversation has in common.
    call: ModelCall,
    len: u32,
    odd_roles: HashSet<String>,
    /// The position and the items of the last reply, which the next item may add to.
    reply: Option<(usize, Vec<Value>)>,
}

impl Default for Transcript {
    fn default() -> Self {
        let mut conversation = Conversation::new("assistant");
        // A list of messages is what a model is sent, with or without a system prompt.
        conversation.is_whole = true;
        Self {
            conversation,
            call: ModelCall::default(),
            len: 0,
            odd_roles: HashSet::default(),
            reply: None,
        }
    }
}

impl Transcript {
    /// Adds messages, and returns a sentence for each that could not be read whole.
    pub fn add_all<'a>(
        &mut self,
        draft: &mut Draft,
        messages: impl IntoIterator<Item = &'a Value>,
    ) -> Vec<String> {
        let added = messages.into_iter().map(|message| self.add(draft, message)).enumerate();
        added.filter_map(|(index, it)| Some(format!("message {index}: {}", it.err()?))).collect()
    }

    fn add(&mut self, draft: &mut Draft, item: &Value) -> Result<(), String> {
        let index = self.len;
        self.len += 1;
        if !is_message(item) {
            if item.is_null() {
                return Ok(());
            }
            draft.count(Use::Unknown, kind_of(item));
            return Err(NOT_A_MESSAGE.into());
        }
        draft.count(Use::Read, kind_of(item));
        if draft.is_empty() {
            draft.header.escalations = EscalationSource::Unknown;
        }
        let time = TIMES.iter().find_map(|key| Timestamp::from_json(&item[key]));
        let mut place = Place { id: format!("m{index}"), time, source_index: Some(index) };
        if !self.continues_reply(draft, &place, item) {
            for (number, message) in messages_of(item).into_iter().enumerate() {
                if number > 0 {
                    place.id = format!("m{index}-{number}");
                }
                self.add_message(draft, &place, item, message);
            }
        }
        // A hand-over to a person can only show as a tool call.
        if draft.events().last().is_some_and(|event| matches!(event.body, Body::ToolCall(_))) {
            draft.header.escalations = EscalationSource::Derived;
        }
        let mut doubts: Vec<_> = doubts(&item["usage"], &item["timestamp"]).collect();
        if let Some(role) = item["role"].as_str().filter(|role| Role::parse(role).is_none())
            && self.odd_roles.insert(role.into())
        {
            doubts.push(format!("the role `{role:.40}` is not known, and was read as the user's"));
        }
        if doubts.is_empty() { Ok(()) } else { Err(doubts.join("; ")) }
    }

    fn add_message(&mut self, draft: &mut Draft, place: &Place, item: &Value, said: ChatMessage) {
        let is_reply = said.role == Role::Assistant;
        let mut call = ModelCall::default();
        if is_reply {
            let fields = ["kwargs", "data"].iter().find_map(|key| item.get(key)).unwrap_or(item);
            let models =
                [field(fields, &["model", "modelId"]), &fields["response_metadata"]["model_name"]];
            call = ModelCall {
                model: models.into_iter().find_map(json::name).or(self.call.model.clone()),
                usage: read_usage(fields),
                cost_usd: cost(fields),
                error: crate::agent_log::cut_short(fields),
                ..self.call.clone()
            };
            if let Some(name) = &said.name {
                self.conversation.agent.clone_from(name);
            }
        }
        let position = self.conversation.add(draft, place, said, call);
        self.reply = position.filter(|_| is_reply).map(|position| (position, vec![item.clone()]));
    }

    /// The Responses API lists the reasoning, text and calls of one reply as separate items.
    fn continues_reply(&mut self, draft: &mut Draft, place: &Place, item: &Value) -> bool {
        let Some((position, items)) = self.reply.as_mut().filter(|_| item["type"].is_string())
        else {
            return false;
        };
        items.push(item.clone());
        let Ok([whole]) = <[_; 1]>::try_from(read_messages(&Value::from(items.as_slice()))) else {
            return false;
        };
        self.conversation.revise_reply(draft, place, *position, whole);
        true
    }
}

fn kind_of(item: &Value) -> &str {
    let kind = field(item, &["role", "from", "type"]).as_str();
    kind.or_else(|| is_message(item).then_some("reply")).unwrap_or_default()
}

fn messages_of(item: &Value) -> Vec<ChatMessage> {
    // A reply of Bedrock's Converse API.
    let reply = item["output"].get("message").filter(|_| item["role"].is_null());
    let item = reply.filter(|reply| reply["role"].is_string()).unwrap_or(item);
    let Some(speaker) = item["from"].as_str().filter(|_| item["role"].is_null()) else {
        return read_messages(item);
    };
    // The ShareGPT layout of training sets.
    let role = match speaker {
        "gpt" | "chatgpt" | "bot" => "assistant",
        "observation" => "tool",
        other => other,
    };
    read_messages(&json!({"role": role, "content": item["value"]}))
}
