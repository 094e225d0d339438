//! Reads lists of chat messages without parsing a restated message twice.
//!
//! Each model call repeats the conversation so far. A message is therefore looked up by its text as
//! it was sent, and only a new one is parsed.

use std::sync::Arc;

use foldhash::HashMap;
use loopscope_trace::json::{self, Object};
use loopscope_trace::{ChatMessage, ContentHash, Context, Message, SharedJson};
use loopscope_wire::read_messages;
use serde::de::IgnoredAny;
use serde_json::Value;

/// The cache's size, which is enough for many conversations. After it is cleared, each is parsed
/// once more.
const MOST_REMEMBERED_BYTES: usize = 4 << 20;
const BYTES_PER_CONTEXT: usize = 128;

/// Reads spans, remembering the messages that it has met lately.
#[derive(Default)]
pub struct Mapper {
    positions: HashMap<Arc<str>, usize>,
    items: Vec<CachedElement>,
    /// Each context, by the hashes of its beginning and of its last message.
    contexts: HashMap<(ContentHash, ContentHash), Context>,
    tools: HashMap<String, SharedJson>,
    resource: Arc<Object>,
    bytes: usize,
}

/// One element of a list of messages.
struct CachedElement {
    text: Arc<str>,
    messages: Vec<Message>,
    /// Whether it is a whole message, which parses the same whatever its neighbours are.
    stands_alone: bool,
    /// The element that followed it last time, and so is likely to again.
    next: Option<usize>,
}

impl Mapper {
    /// The messages in `value`, which may be JSON in a string.
    pub(super) fn messages(&mut self, value: &Value) -> Vec<Message> {
        let whole = |value: &Value| read_messages(value).into_iter().map(Message::from).collect();
        match value {
            Value::Null => Vec::new(),
            Value::String(text) => {
                self.listed(text).unwrap_or_else(|| whole(&json::unwrapped(value)))
            }
            Value::Array(_) => self.listed(&value.to_string()).unwrap_or_else(|| whole(value)),
            other => whole(other),
        }
    }

    /// The messages in the text of a JSON list, if each element is a whole message.
    pub(super) fn listed(&mut self, text: &str) -> Option<Vec<Message>> {
        self.make_room();
        let mut rest = text.trim_ascii_start().strip_prefix('[')?.trim_ascii_start();
        let mut messages = Vec::new();
        let mut previous: Option<usize> = None;
        while !rest.starts_with(']') {
            let expected = previous.and_then(|previous| self.items[previous].next);
            let position = match expected.filter(|&next| rest.starts_with(&*self.items[next].text))
            {
                Some(next) => next,
                None => self.item(first_object(rest)?)?,
            };
            if let Some(previous) = previous.replace(position) {
                self.items[previous].next = Some(position);
            }
            let item = Some(&self.items[position]).filter(|item| item.stands_alone)?;
            messages.extend_from_slice(&item.messages);
            rest = rest[item.text.len()..].trim_ascii_start();
            rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
        }
        Some(messages)
    }

    fn item(&mut self, text: &str) -> Option<usize> {
        if let Some(&position) = self.positions.get(text) {
            return Some(position);
        }
        let value: Value = serde_json::from_str(text).ok()?;
        // The Responses API lists the pieces of one reply apart, and so do bare parts of a message.
        let stands_alone = match value["type"].as_str() {
            None => value["role"].is_string(),
            Some(kind) => matches!(kind, "constructor" | "human" | "ai" | "system" | "tool"),
        };
        let messages = read_messages(&value).into_iter().map(Message::from).collect();
        let text: Arc<str> = text.into();
        self.bytes += text.len();
        self.positions.insert(text.clone(), self.items.len());
        self.items.push(CachedElement { text, messages, stands_alone, next: None });
        Some(self.items.len() - 1)
    }

    /// The message, shared with its earlier copies.
    pub(super) fn shared(&mut self, message: ChatMessage) -> Message {
        let message = Message::from(message);
        self.extended(&Context::default(), &message).last().cloned().unwrap_or(message)
    }

    /// A context of `messages` that shares its beginning with earlier ones.
    pub(super) fn context<'a>(
        &mut self,
        messages: impl IntoIterator<Item = &'a Message>,
    ) -> Context {
        self.make_room();
        messages.into_iter().fold(Context::default(), |before, it| self.extended(&before, it))
    }

    pub(super) fn extended(&mut self, before: &Context, message: &Message) -> Context {
        let extended = self.contexts.entry((before.hash(), message.hash())).or_insert_with(|| {
            self.bytes += BYTES_PER_CONTEXT;
            let mut context = before.clone();
            context.push(message.clone());
            context
        });
        extended.clone()
    }

    /// Tool schemas, which every call repeats.
    pub(super) fn tools(&mut self, schemas: &Value) -> Option<SharedJson> {
        let text = json::display(schemas);
        if let Some(tools) = self.tools.get(&*text) {
            return Some(tools.clone());
        }
        let schemas = json::unwrapped(schemas);
        let schemas = schemas.as_array().filter(|schemas| !schemas.is_empty())?;
        let each = schemas.iter().map(|schema| json::unwrapped(schema).into_owned());
        let tools = SharedJson::new(each.collect());
        self.bytes += text.len();
        self.tools.insert(text.into_owned(), tools.clone());
        Some(tools)
    }

    /// The resource, shared with the span before if it is the same.
    pub(super) fn resource(&mut self, resource: &Arc<Object>) -> Arc<Object> {
        if !Arc::ptr_eq(&self.resource, resource) && self.resource != *resource {
            self.resource = resource.clone();
        }
        self.resource.clone()
    }

    fn make_room(&mut self) {
        if self.bytes > MOST_REMEMBERED_BYTES {
            *self = Self::default();
        }
    }
}

/// The JSON object that `text` begins with.
pub(super) fn first_object(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    (text.starts_with('{') && values.next()?.is_ok()).then(|| &text[..values.byte_offset()])
}
