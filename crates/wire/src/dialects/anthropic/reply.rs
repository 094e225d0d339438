//! Whole messages, and Anthropic's errors.

use loopscope_trace::json;
use serde_json::{Value, json};

use super::stream;
use crate::dialect::{ReplyCodec, StreamDecoder, StreamEncoder};
use crate::reply::Counts;
use crate::tools::arguments_object;
use crate::{CutShort, Reply, items, read_messages};

pub(super) struct Codec;

impl ReplyCodec for Codec {
    fn decode(&self, body: &Value) -> Option<Reply> {
        let content = body["content"].as_array()?;
        let pieces = read_messages(&json!({"role": "assistant", "content": content}));
        let iterations = items(&body["usage"]["iterations"]);
        let fallback = iterations.iter().rfind(|it| it["type"] == "fallback_message");
        let fallback_model = fallback.and_then(|it| json::name(&it["model"]));
        Some(Reply { fallback_model, ..Reply::assemble(pieces, &body["stop_reason"], body) })
    }

    fn encode(&self, reply: &Reply, model: &str, id: &str) -> Value {
        let text = reply.text_to_send().map(|text| json!({"type": "text", "text": text}));
        let calls = reply.message.tool_calls.iter().map(|call| {
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
        });
        let stop = match reply.cut_short {
            Some(CutShort::TokenLimit) => "max_tokens",
            Some(CutShort::Filter | CutShort::Malformed) => "refusal",
            None if reply.message.tool_calls.is_empty() => "end_turn",
            None => "tool_use",
        };
        let Counts { input, output, cache_read, cache_write } = reply.counts();
        json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
            "content": text.into_iter().chain(calls).collect::<Value>(),
            "stop_reason": stop, "stop_sequence": null,
            "usage": {"input_tokens": input.saturating_sub(cache_read + cache_write), "output_tokens": output,
                "cache_read_input_tokens": cache_read, "cache_creation_input_tokens": cache_write}})
    }

    fn restore_calls(&self, _body: &mut Value, _offered: &Value) {}

    fn stored_id<'a>(&self, _body: &'a Value) -> Option<&'a str> {
        None
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        Box::<stream::Decoder>::default()
    }

    fn stream_encoder(&self, opening: Value) -> Box<dyn StreamEncoder> {
        Box::new(stream::Encoder::new(opening))
    }
}
