//! Whole responses.

use loopscope_trace::json::text;
use serde_json::{Value, json};

use super::stream;
use crate::dialect::{ReplyCodec, StreamDecoder, StreamEncoder};
use crate::dialects::openai;
use crate::reply::Counts;
use crate::{CutShort, Reply, read_messages};

/// The other items come from the provider's own tools, and are not what the model said.
const MODEL_ITEMS: [&str; 4] = ["message", "function_call", "custom_tool_call", "reasoning"];

pub(super) struct Codec;

impl ReplyCodec for Codec {
    fn decode(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?.iter();
        let own = output.filter(|item| MODEL_ITEMS.contains(&text(&item["type"])));
        let stop = &body["incomplete_details"]["reason"];
        Some(Reply::assemble(own.flat_map(read_messages).collect(), stop, body))
    }

    fn encode(&self, reply: &Reply, model: &str, id: &str) -> Value {
        let message = reply.text_to_send().map(|text| {
            json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}]})
        });
        let calls = reply.message.tool_calls.iter().enumerate().map(|(number, call)| {
            json!({"type": "function_call", "id": format!("fc_{id}_{number}"), "call_id": call.id,
                "name": call.name, "arguments": call.arguments, "status": "completed"})
        });
        let cut = reply.cut_short.map(|why| match why {
            CutShort::TokenLimit => json!({"reason": "max_output_tokens"}),
            CutShort::Filter => json!({"reason": "content_filter"}),
        });
        let Counts { input, output, cache_read, cache_write } = reply.counts();
        json!({"id": format!("resp_{id}"), "object": "response", "created_at": 0, "model": model,
            "status": if cut.is_some() { "incomplete" } else { "completed" },
            "incomplete_details": cut,
            "output": message.into_iter().chain(calls).collect::<Value>(),
            "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
            "usage": {"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
                "input_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
                "output_tokens_details": {"reasoning_tokens": 0}}})
    }

    fn stored_id<'a>(&self, body: &'a Value) -> Option<&'a str> {
        body["id"].as_str()
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        openai::error_body(status, message)
    }

    fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        Box::<stream::Decoder>::default()
    }

    fn stream_encoder(&self, opening: Value) -> Box<dyn StreamEncoder> {
        Box::new(stream::Encoder::new(opening))
    }
}
