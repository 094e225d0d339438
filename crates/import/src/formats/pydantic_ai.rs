//! Pydantic AI's message histories, as `all_messages_json` writes them.

use loopscope_trace::{
    ChatMessage, Compaction, Content, Context, ErrorKind, EscalationSource, ModelCall, Part,
    Reasoning, Role, Timestamp, ToolRequest, Usage, json, read_usage,
};
use loopscope_wire::CutShort;
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use super::history_reader::{self, History};
use crate::Draft;
use crate::agent_log::{self, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::fields::{dollars, field, list, text};
use crate::typed::{Text, Time, or_default};

pub(super) const FORMAT: Format = Format {
    name: "pydantic-ai",
    recognises: history_reader::recognises::<Messages>,
    reader: history_reader::reader::<Messages>,
};

/// New instructions copy the whole context, so past this length the old ones stay in it.
const LONGEST_REWRITTEN_CONTEXT: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    kind: Text,
    #[serde(deserialize_with = "or_default")]
    parts: Vec<MessagePart>,
    timestamp: Time,
    conversation_id: Text,
    instructions: Text,
    request_timestamp: Time,
    model_name: Text,
    usage: Value,
    finish_reason: Text,
    #[serde(alias = "vendor_details")]
    provider_details: Value,
    state: Text,
    #[serde(deserialize_with = "or_default")]
    failed_attempts: Vec<Attempt>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessagePart {
    part_kind: Text,
    content: Value,
    timestamp: Time,
    tool_name: Text,
    tool_call_id: Text,
    args: Value,
    outcome: Text,
    retry: Value,
    transcript: Text,
}

/// A request that failed, or whose reply was turned down, before a retry or a fallback.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt {
    model_name: Text,
    error: Text,
    timestamp: Time,
    usage: Value,
}

struct Messages {
    chat: Conversation,
    conversation: Option<String>,
    /// The instructions at the head of the context.
    instructions: Option<String>,
    asked_at: Option<Timestamp>,
}

impl History for Messages {
    type Entry = Message;
    const ENTRY: &str = "a Pydantic AI message";
    const LISTS: &[&str] =
        &["messages", "all_messages", "new_messages", "message_history", "history"];

    fn is_own(value: &Value) -> bool {
        Self::is_plain(value) && value["parts"][0]["part_kind"].is_string()
    }

    fn is_plain(value: &Value) -> bool {
        matches!(text(&value["kind"]), "request" | "response") && value["parts"].is_array()
    }

    fn kind(message: &Message) -> (Use, &str) {
        (Use::Read, &message.kind)
    }

    fn begin(draft: &mut Draft, _: &Value) -> Self {
        draft.header.escalations = EscalationSource::Derived;
        let mut chat = Conversation::new("assistant");
        chat.is_whole = true;
        Self { chat, conversation: None, instructions: None, asked_at: None }
    }

    fn is_continued_by(&self, message: &Message) -> bool {
        self.conversation.as_deref() == Some(&*message.conversation_id)
    }

    fn read(&mut self, draft: &mut Draft, message: Message, index: usize) -> Result<(), String> {
        self.conversation = message.conversation_id.given();
        let place = Place {
            id: format!("m{index}"),
            time: message.timestamp.0,
            source_index: index.try_into().ok(),
        };
        let unknown = match &*message.kind {
            "request" => self.read_request(draft, &place, &message),
            _ => self.read_response(draft, &place, &message),
        };
        let Some(kind) = unknown else { return Ok(()) };
        draft.count(Use::Unknown, &format!("part/{kind}"));
        Err(format!("a part of the kind `{kind:.40}` is not read"))
    }
}

impl Messages {
    /// Returns the kind of a part that we do not know, as `read_response` does.
    fn read_request<'a>(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        request: &'a Message,
    ) -> Option<&'a str> {
        self.instruct(request.instructions.given());
        let mut unknown = None;
        for (number, part) in request.parts.iter().enumerate() {
            let id = if number == 0 { place.id.clone() } else { format!("{}-{number}", place.id) };
            let place = Place { id, time: part.timestamp.0.or(place.time), ..*place };
            self.asked_at = self.asked_at.max(place.time);
            let said = match &*part.part_kind {
                "system-prompt" => ChatMessage::new(Role::System, json::display(&part.content)),
                "user-prompt" => user_message(&part.content),
                "speech" => ChatMessage::new(Role::User, &*part.transcript),
                "tool-return" | "retry-prompt" if !part.tool_name.is_empty() => {
                    self.answer(draft, &place, part);
                    continue;
                }
                // The framework speaks here, in the user's role.
                "retry-prompt" | "retry-feedback" | "capability" if !part.content.is_null() => {
                    let words = json::display(&part.content);
                    agent_log::tell(draft, &self.chat, &place, OBSERVATION, &words);
                    self.chat.context.push(ChatMessage::new(Role::User, words));
                    continue;
                }
                "compaction" => {
                    self.compact(draft, &place, part);
                    continue;
                }
                // Notes on which tools, settings and instructions are in force.
                "capability" | "instruction-baseline" => continue,
                kind if kind.ends_with("-delta") => continue,
                kind => {
                    unknown = Some(kind);
                    continue;
                }
            };
            self.chat.add(draft, &place, said, ModelCall::default());
        }
        unknown
    }

    /// Only the latest request's instructions are sent, so they replace the earlier ones.
    fn instruct(&mut self, instructions: Option<String>) {
        // A request that only closes a run's last tool calls has none, and is sent with the next.
        let Some(new) = instructions.filter(|new| Some(new) != self.instructions.as_ref()) else {
            return;
        };
        if self.chat.context.len() > LONGEST_REWRITTEN_CONTEXT {
            self.chat.is_whole = false;
            return;
        }
        let mut context = Context::default();
        context.push(ChatMessage::new(Role::System, &new));
        let kept = self.chat.context.messages_from(self.instructions.replace(new).iter().len());
        kept.into_iter().for_each(|message| context.push(message.clone()));
        self.chat.context = context;
    }

    fn answer(&mut self, draft: &mut Draft, place: &Place, part: &MessagePart) {
        let is_retry = &*part.part_kind == "retry-prompt" || &*part.outcome == "retried";
        // A list holds the errors of validating the arguments.
        let never_ran = part.content.is_array() || text(&part.retry["cause"]).ends_with("_tool");
        let failure = match &*part.outcome {
            _ if is_retry && never_ran => Some(ErrorKind::Invalid),
            _ if is_retry => Some(ErrorKind::Failed),
            "failed" => Some(ErrorKind::Failed),
            "denied" => Some(ErrorKind::Denied),
            "interrupted" | "skipped" => Some(ErrorKind::UnknownOutcome),
            _ => None,
        };
        let mut answer =
            ChatMessage::tool_result(&*part.tool_call_id, json::display(&part.content));
        answer.is_error = failure.map(|_| true);
        let position = self.chat.add(draft, place, answer, ModelCall::default());
        agent_log::fail(draft, position, failure);
    }

    /// What the provider keeps beside a summary is not recorded, so later inputs are partial.
    fn compact(&mut self, draft: &mut Draft, place: &Place, part: &MessagePart) {
        let summary = json::name(&part.content);
        self.chat.context = self.chat.context.truncated(self.instructions.iter().len());
        summary.iter().for_each(|it| self.chat.context.push(ChatMessage::new(Role::User, it)));
        self.chat.is_whole = false;
        let place = Place { id: format!("{}.compaction", place.id), ..*place };
        draft.push(self.chat.event(&place, Compaction { summary, ..Compaction::default() }));
    }

    fn read_response<'a>(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        response: &'a Message,
    ) -> Option<&'a str> {
        for (number, attempt) in response.failed_attempts.iter().enumerate() {
            let call = ModelCall {
                model: attempt.model_name.given(),
                input: self.chat.context.clone(),
                input_partial: !self.chat.is_whole,
                usage: usage(&attempt.usage, &Value::Null),
                cost_usd: dollars(&attempt.usage["cost"]),
                error: attempt.error.given().or(Some("the program rejected the reply".into())),
                ..ModelCall::default()
            };
            let id = format!("{}.attempt{number}", place.id);
            draft.push(self.chat.event(&Place { id, time: attempt.timestamp.0, ..*place }, call));
        }
        let mut reply = ChatMessage { role: Role::Assistant, ..ChatMessage::default() };
        let (mut texts, mut answers, mut unknown) = (Vec::new(), Vec::new(), None);
        for part in &response.parts {
            match &*part.part_kind {
                "text" => texts.push(text(&part.content)),
                "speech" => texts.push(&*part.transcript),
                "thinking" => reply
                    .reasoning
                    .push(Reasoning { text: text(&part.content).into(), ..Reasoning::default() }),
                "tool-call" | "builtin-tool-call" => reply.tool_calls.push(request(part)),
                "builtin-tool-return" => answers.push(part),
                "compaction" => self.compact(draft, place, part),
                "file" => {}
                kind => unknown = Some(kind),
            }
        }
        reply.content = (!texts.is_empty()).then(|| Content::Text(texts.join("\n\n")));
        let is_unfinished = matches!(&*response.state, "incomplete" | "interrupted");
        let cut_short = CutShort::named(&response.finish_reason).map(|why| why.to_string());
        let call = ModelCall {
            model: response.model_name.given(),
            usage: usage(&response.usage, &response.provider_details),
            cost_usd: dollars(&response.usage["cost"]),
            error: cut_short.or(is_unfinished.then(|| "the reply was not finished".into())),
            ..ModelCall::default()
        };
        // Early versions give the provider's time, in whole seconds, which can precede the request.
        let began = response.request_timestamp.0.or(self.asked_at.take());
        let ended = place.time.filter(|&ended| Some(ended) >= began);
        let place = Place { time: ended.or(began), ..place.clone() };
        let position = self.chat.add(draft, &place, reply, call);
        agent_log::set_span(draft, position, began, ended);
        for part in answers {
            self.answer(draft, &Place { time: None, ..place.clone() }, part);
        }
        unknown
    }
}

fn request(part: &MessagePart) -> ToolRequest {
    // The first versions wrap the arguments.
    let args = match field(&part.args, &["args_json", "args_dict"]) {
        Value::Null => &part.args,
        wrapped => wrapped,
    };
    let is_empty = args.is_null() || args == "";
    ToolRequest {
        id: part.tool_call_id.0.clone(),
        name: part.tool_name.0.clone(),
        arguments: if is_empty { "{}".into() } else { json::display(args).into() },
    }
}

fn user_message(content: &Value) -> ChatMessage {
    if !content.is_array() {
        return ChatMessage::new(Role::User, json::display(content));
    }
    let part = |item: &Value| match text(&item["kind"]) {
        "" => Some(Part::text(json::display(item))),
        "text-content" | "structured-content" => Some(Part::text(text(&item["content"]))),
        "image-url" => Some(Part::image(text(&item["url"]))),
        "binary" if text(&item["media_type"]).starts_with("image/") => {
            let data = text(&item["data"]).replace('-', "+").replace('_', "/");
            Some(Part::image(format!("data:{};base64,{data}", text(&item["media_type"]))))
        }
        "cache-point" => None,
        _ => Some(Part(item.clone())),
    };
    let parts = list(content).iter().filter_map(part).collect();
    ChatMessage { content: Some(Content::Parts(parts)), ..ChatMessage::default() }
}

/// Every count defaults to 0, so a reply with no input and no output was not counted.
fn usage(reported: &Value, provider_details: &Value) -> Usage {
    let mut usage = read_usage(reported);
    if usage.input_tokens.max(usage.output_tokens).unwrap_or(0) == 0 {
        return Usage::default();
    }
    let count = |holder, keys: &[&str]| json::count(field(holder, keys)).filter(|&it| it > 0);
    // Before 0.8 the cache shows only in the details, under each provider's own names.
    let details = &reported["details"];
    let read = ["cached_tokens", "cache_read_input_tokens", "cached_content_tokens"];
    usage.cache_read_tokens = usage.cache_read_tokens.or(count(details, &read));
    usage.cache_write_tokens =
        usage.cache_write_tokens.or(count(details, &["cache_creation_input_tokens"]));
    let audio =
        [count(reported, &["input_audio_tokens"]), count(reported, &["output_audio_tokens"])];
    usage.audio_tokens = audio.into_iter().flatten().reduce(u64::saturating_add);
    usage.service_tier =
        loopscope_trace::ServiceTier::named(text(&provider_details["service_tier"]));
    usage
}
