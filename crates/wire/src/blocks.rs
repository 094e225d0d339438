//! The pieces of a message's content: text, images, reasoning, tool calls and tool results.

use loopscope_trace::json::{self, field};
use loopscope_trace::{ChatMessage, Content, Part, Reasoning, Role, ToolRequest};
use serde_json::Value;

use crate::items;

/// The blocks of one message, sorted by what they are.
#[derive(Default)]
pub(crate) struct Blocks {
    parts: Vec<Part>,
    /// Whether the content was a list of parts in our own shape, which stays a list.
    is_verbatim: bool,
    pub calls: Vec<ToolRequest>,
    pub results: Vec<ChatMessage>,
    pub reasoning: Vec<Reasoning>,
}

impl Blocks {
    pub fn of(content: &Value) -> Self {
        let mut blocks = Self::default();
        items(content).iter().for_each(|block| blocks.add(block));
        blocks.is_verbatim = content
            .as_array()
            .is_some_and(|list| list.iter().eq(blocks.parts.iter().map(|part| &part.0)));
        blocks
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.calls.is_empty() && self.reasoning.is_empty()
    }

    pub fn add(&mut self, block: &Value) {
        match json::get(block, "type").as_str() {
            Some("text") if block["text"].is_string() => self.parts.push(Part(block.clone())),
            Some("text" | "input_text" | "output_text" | "refusal") => {
                let text = field(block, &["text", "content", "refusal"]);
                self.parts.push(Part::text(text_of(text)));
            }
            Some("image_url") if block["image_url"].is_object() => {
                self.parts.push(Part(block.clone()));
            }
            Some("image" | "input_image" | "image_url" | "blob" | "uri") => {
                self.parts.push(image(block).unwrap_or_else(|| Part(block.clone())));
            }
            Some("tool_use" | "tool_call" | "tool-call" | "function_call" | "custom_tool_call") => {
                self.calls.push(tool_request(block));
            }
            Some(
                "tool_result"
                | "tool-result"
                | "tool_call_response"
                | "function_call_output"
                | "custom_tool_call_output",
            ) => self.results.push(tool_result(block)),
            Some("thinking" | "redacted_thinking" | "reasoning") => self.add_reasoning(block),
            Some(_) => self.parts.push(Part(block.clone())),
            None => self.add_untyped(block),
        }
    }

    /// Gemini and Bedrock name a block by its key.
    fn add_untyped(&mut self, block: &Value) {
        let call = field(block, &["functionCall", "function_call", "toolUse"]);
        let result = field(block, &["functionResponse", "function_response", "toolResult"]);
        let media = field(block, &["inlineData", "inline_data", "fileData", "file_data"]);
        if call.is_object() {
            self.calls.push(tool_request(call));
        } else if result.is_object() {
            self.results.push(tool_result(result));
        } else if let Some(image) = image(media) {
            self.parts.push(image);
        } else if block["thought"] == true {
            self.add_reasoning(block);
        } else if block["reasoningContent"]["reasoningText"].is_object() {
            self.add_reasoning(&block["reasoningContent"]["reasoningText"]);
        } else if let Some(text) = block["text"].as_str() {
            self.parts.push(Part::text(text));
        } else if let Some((format, data)) =
            block["image"]["format"].as_str().zip(block["image"]["source"]["bytes"].as_str())
        {
            self.parts.push(Part::image(format!("data:image/{format};base64,{data}")));
        } else if block["cachePoint"].is_object() {
            // A mark for the provider's cache, which says nothing and moves from request to request.
        } else if !block.is_null() {
            self.parts.push(Part::text(json::display(block)));
        }
    }

    fn add_reasoning(&mut self, block: &Value) {
        let texts = ["thinking", "text", "reasoning", "content", "summary"];
        let text = texts.iter().map(|key| text_of(&block[key])).find(|text| !text.is_empty());
        let signature = field(block, &["signature", "thoughtSignature", "thought_signature"]);
        let thought = Reasoning {
            text: text.unwrap_or_default(),
            signature: json::name(signature),
            encrypted: json::name(field(block, &["encrypted_content", "data"])),
        };
        if thought != Reasoning::default() {
            self.reasoning.push(thought);
        }
    }

    pub fn add_plain_reasoning(&mut self, text: &Value) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.reasoning.push(Reasoning { text: text.into(), ..Reasoning::default() });
        }
    }

    pub fn into_message(self, role: Role) -> ChatMessage {
        let content = match self.parts.as_slice() {
            _ if self.is_verbatim => Some(Content::Parts(self.parts)),
            [] => None,
            [only] if let Some(text) = only.as_text() => Some(Content::Text(text.into())),
            _ => Some(Content::Parts(self.parts)),
        };
        let (tool_calls, reasoning) = (self.calls, self.reasoning);
        ChatMessage { role, content, tool_calls, reasoning, ..ChatMessage::default() }
    }
}

/// Whether `value` is a piece of text or an image with no message around it.
pub(crate) fn is_bare_content(value: &Value) -> bool {
    value["role"].is_null()
        && match value["type"].as_str() {
            Some(kind) => {
                matches!(kind, "text" | "input_text" | "image" | "image_url" | "input_image")
            }
            None => value["text"].is_string() && value.as_object().is_some_and(|it| it.len() == 1),
        }
}

pub(crate) fn tool_request(call: &Value) -> ToolRequest {
    let function = Some(field(call, &["function", "custom"])).filter(|it| it.is_object());
    let function = function.unwrap_or(call);
    let arguments = match field(function, &["arguments", "args", "input"]) {
        Value::Null => "{}".into(),
        arguments => json::display(arguments).into(),
    };
    ToolRequest {
        id: json::name(field(call, &["call_id", "toolCallId", "toolUseId", "id"]))
            .unwrap_or_default(),
        name: json::name(field(function, &["name", "toolName"])).unwrap_or_default(),
        arguments,
    }
}

fn tool_result(block: &Value) -> ChatMessage {
    let ids = ["tool_use_id", "tool_call_id", "call_id", "toolCallId", "toolUseId", "id"];
    let mut answer = field(block, &["content", "output", "response", "result"]);
    let mut is_error = json::flag(field(block, &["is_error", "isError"]));
    // The Vercel AI SDK wraps an answer as `{type, value}`.
    if let Some(kind) = answer["type"].as_str().filter(|_| block["type"] == "tool-result")
        && !answer["value"].is_null()
    {
        is_error = is_error.or(kind.starts_with("error").then_some(true));
        answer = &answer["value"];
    }
    let is_blocks = answer.as_array().is_some_and(|list| list.iter().any(is_bare_content));
    let content = if is_blocks {
        Blocks::of(answer).into_message(Role::Tool).content
    } else if answer.is_null() {
        Some(Content::Text(String::new()))
    } else {
        Some(Content::Text(json::display(answer).into()))
    };
    ChatMessage {
        role: Role::Tool,
        content,
        name: json::name(field(block, &["name", "toolName"])),
        tool_call_id: json::name(field(block, &ids)),
        is_error: is_error.or((block["status"] == "error").then_some(true)),
        ..ChatMessage::default()
    }
}

/// The image in `block`, unless it holds another kind of media or only a file's id.
fn image(block: &Value) -> Option<Part> {
    let source = if block["source"].is_object() { &block["source"] } else { block };
    let media_type = field(source, &["media_type", "mime_type", "mimeType", "mediaType"]).as_str();
    if media_type.is_some_and(|kind| !kind.starts_with("image/"))
        || block["modality"].as_str().is_some_and(|kind| kind != "image")
    {
        return None;
    }
    let address = field(source, &["url", "image_url", "uri", "fileUri", "file_uri"]);
    if let Some(address) = address.as_str() {
        return Some(Part::image(address));
    }
    let data = field(source, &["data", "base64", "content"]).as_str()?;
    Some(Part::image(format!("data:{};base64,{data}", media_type?)))
}

/// A string, or the texts of a list of blocks with a line break between them.
fn text_of(value: &Value) -> String {
    let texts = items(value).iter().map(|item| match &item["text"] {
        Value::Null => json::display(item),
        text => json::display(text),
    });
    texts.collect::<Vec<_>>().join("\n")
}
