//! Whole chat completions, and OpenAI's errors.

use loopscope_trace::json::field;
use serde_json::{Value, json};

use super::{reasoning, stream};
use crate::dialect::{ReplyCodec, StreamDecoder, StreamEncoder};
use crate::reply::Counts;
use crate::tools::bare_input;
use crate::{CutShort, Reply, items, items_mut, read_messages};

pub(in crate::dialects) struct Codec;

impl ReplyCodec for Codec {
    fn decode(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let message = Some(&choice["message"]).filter(|message| message.is_object())?;
        let stop = field(choice, &["finish_reason", "stop_reason"]);
        let mut reply = Reply::assemble(read_messages(message), stop, body);
        reasoning::keep(message, &mut reply.message);
        Some(reply)
    }

    fn encode(&self, reply: &Reply, model: &str, id: &str) -> Value {
        let calls = &reply.message.tool_calls;
        let mut message = json!({"role": "assistant", "content": reply.text_to_send()});
        if !calls.is_empty() {
            message["tool_calls"] = json!(calls);
        }
        let stop = match reply.cut_short {
            Some(CutShort::TokenLimit) => "length",
            Some(CutShort::Filter | CutShort::Malformed) => "content_filter",
            None if calls.is_empty() => "stop",
            None => "tool_calls",
        };
        let Counts { input, output, cache_read, .. } = reply.counts();
        json!({"id": format!("chatcmpl-{id}"), "object": "chat.completion", "created": 0,
            "model": model, "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {"prompt_tokens": input, "completion_tokens": output,
                "total_tokens": input + output, "prompt_tokens_details": {"cached_tokens": cache_read}}})
    }

    fn restore_calls(&self, body: &mut Value, offered: &Value) {
        for call in items_mut(body.pointer_mut("/choices/0/message/tool_calls")) {
            let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
            if items(offered).iter().any(|tool| tool["custom"]["name"] == *name) {
                let custom = json!({"name": name, "input": bare_input(arguments)});
                *call = json!({"id": call["id"], "type": "custom", "custom": custom});
            }
        }
    }

    fn stored_id<'a>(&self, _body: &'a Value) -> Option<&'a str> {
        None
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        error_body(status, message)
    }

    fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        Box::<stream::Decoder>::default()
    }

    fn stream_encoder(&self, opening: Value) -> Box<dyn StreamEncoder> {
        Box::new(stream::Encoder::new(opening))
    }
}

pub(in crate::dialects) fn error_body(status: u16, message: &str) -> Value {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": kind}})
}
