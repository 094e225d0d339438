//! A sample's messages, with the text that Inspect moved to attachments and pools put back.

use foldhash::HashMap;
use loopscope_trace::{
    ChatMessage, Content, Context, Message, Part, Reasoning, Role, SharedJson, ToolRequest, json,
};
use serde_json::Value;

use crate::fields::{list, text};
use crate::repeats::fingerprint;

/// A sample's own allowance, as a multiple of the size of its attachments and pool.
const FREE_USES: usize = 16;
/// About what one more message in a context takes in memory.
const BYTES_PER_LINK: usize = 100;
/// Far more messages than any model is given.
const MAX_INPUT_LEN: usize = 100_000;

/// Resolves a sample's references. They could expand without limit, so their size is charged to an
/// allowance.
pub(super) struct References<'a> {
    attachments: &'a Value,
    recorded_pool: &'a [Value],
    pool: Vec<Message>,
    /// Each model call restates these, and they are read once.
    messages: HashMap<u64, Message>,
    tools: HashMap<u64, SharedJson>,
    free_bytes: usize,
    spare_bytes: usize,
    used_bytes: usize,
}

impl<'a> References<'a> {
    pub fn new(sample: &'a Value, spare_bytes: usize) -> Self {
        let attachments = &sample["attachments"];
        let held = attachments.as_object().into_iter().flatten().map(|(_, it)| text(it).len());
        let pools = [&sample["events_data"]["messages"], &sample["message_pool"]];
        let recorded_pool = pools.into_iter().map(list).find(|it| !it.is_empty()).unwrap_or(&[]);
        let entries = recorded_pool.len() + list(&sample["events"]).len();
        Self {
            attachments,
            recorded_pool,
            pool: Vec::new(),
            messages: HashMap::default(),
            tools: HashMap::default(),
            free_bytes: (held.sum::<usize>() + entries * BYTES_PER_LINK) * FREE_USES,
            spare_bytes,
            used_bytes: 0,
        }
    }

    pub fn spare_bytes_used(&self) -> usize {
        self.used_bytes.saturating_sub(self.free_bytes)
    }

    pub fn is_exhausted(&self) -> bool {
        self.spare_bytes_used() > self.spare_bytes
    }

    pub fn can_afford(&mut self, bytes: usize) -> bool {
        self.used_bytes = self.used_bytes.saturating_add(bytes);
        !self.is_exhausted()
    }

    pub fn resolved(&mut self, value: &Value) -> Value {
        match value {
            Value::String(words) => {
                let hash = words.strip_prefix("attachment://").or(words.strip_prefix("tc://"));
                let attached = hash.and_then(|hash| self.attachments[hash].as_str());
                attached.filter(|it| self.can_afford(it.len())).unwrap_or(words).into()
            }
            Value::Array(items) => items.iter().map(|item| self.resolved(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), self.resolved(field))).collect()
            }
            other => other.clone(),
        }
    }

    pub fn message(&mut self, recorded: &Value) -> Message {
        let key = fingerprint(recorded);
        if let Some(known) = self.messages.get(&key) {
            return known.clone();
        }
        let message = Message::from(chat_message(&self.resolved(recorded)));
        self.messages.insert(key, message.clone());
        message
    }

    /// What a model event was given, sharing what it can with the context `before` it.
    pub fn input(&mut self, event: &Value, before: &Context) -> Context {
        if self.pool.is_empty() {
            self.pool = self.recorded_pool.iter().map(|it| self.message(it)).collect();
        }
        let mut input: Vec<_> = list(&event["input"]).iter().map(|it| self.message(it)).collect();
        let ranges = if input.is_empty() { list(&event["input_refs"]) } else { &[] };
        for range in ranges {
            let bound =
                |end: usize| (json::count(&range[end]).unwrap_or(0) as usize).min(self.pool.len());
            let (start, end) = (bound(0), bound(1));
            if input.len() > MAX_INPUT_LEN || !self.can_afford(end.saturating_sub(start)) {
                return Context::default();
            }
            input.extend_from_slice(self.pool.get(start..end).unwrap_or_default());
        }
        let context = before.restated(input);
        if !ranges.is_empty() {
            self.can_afford((context.len() - context.shared_len(before)) * BYTES_PER_LINK);
        }
        context
    }

    /// The tools on offer, in OpenAI's shape.
    pub fn tools(&mut self, recorded: &Value) -> Option<SharedJson> {
        list(recorded).first()?;
        let key = fingerprint(recorded);
        if !self.tools.contains_key(&key) {
            let resolved = self.resolved(recorded);
            let tools = list(&resolved).iter().map(|tool| {
                serde_json::json!({"type": "function", "function": {
                    "name": tool["name"],
                    "description": tool["description"],
                    "parameters": tool["parameters"],
                }})
            });
            self.tools.insert(key, SharedJson::new(tools.collect()));
        }
        self.tools.get(&key).cloned()
    }
}

fn chat_message(recorded: &Value) -> ChatMessage {
    let role = Role::parse(text(&recorded["role"])).unwrap_or_default();
    let mut message = with_content(role, &recorded["content"]);
    message.tool_calls.extend(list(&recorded["tool_calls"]).iter().map(|call| ToolRequest {
        id: text(&call["id"]).into(),
        name: text(&call["function"]).into(),
        arguments: json::display(&call["arguments"]).into(),
    }));
    if role == Role::Tool {
        message.tool_call_id = json::name(&recorded["tool_call_id"]);
        message.is_error = Some(recorded["error"].is_object());
        // A failed tool's content is empty, and the model is shown the error in its place.
        if let Some(error) = recorded["error"]["message"].as_str() {
            message.content = Some(Content::Text(format!("Error: {error}")));
        }
    }
    message
}

pub(super) fn with_content(role: Role, content: &Value) -> ChatMessage {
    let blocks = match content {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Object(_) => std::slice::from_ref(content),
        Value::Null => &[],
        plain => return ChatMessage::new(role, json::display(plain)),
    };
    let mut message = ChatMessage { role, ..ChatMessage::default() };
    let mut parts = Vec::new();
    for block in blocks {
        match text(&block["type"]) {
            "text" => parts.push(Part::text(text(&block["text"]))),
            "image" => parts.push(Part::image(text(&block["image"]))),
            "reasoning" => {
                let is_redacted = block["redacted"] == true;
                message.reasoning.push(Reasoning {
                    text: text(&block[if is_redacted { "summary" } else { "reasoning" }]).into(),
                    signature: json::name(&block["signature"]),
                    encrypted: json::name(&block["reasoning"]).filter(|_| is_redacted),
                });
            }
            _ => parts.push(Part(block.clone())),
        }
    }
    message.content = match parts.as_slice() {
        [] => None,
        [only] if let Some(words) = only.as_text() => Some(Content::Text(words.into())),
        _ => Some(Content::Parts(parts)),
    };
    message
}
