//! Whole responses.

use loopscope_trace::json::text;
use serde_json::{Value, json};

use super::stream;
use crate::dialect::{ReplyCodec, StreamDecoder, StreamEncoder};
use crate::dialects::openai;
use crate::reply::Counts;
use crate::tools::bare_input;
use crate::{CutShort, Reply, items, items_mut, read_messages, remove};

/// The other items come from the provider's own tools, and are not what the model said.
const MODEL_ITEMS: [&str; 4] = ["message", "function_call", "custom_tool_call", "reasoning"];

pub(in crate::dialects) struct Codec;

impl ReplyCodec for Codec {
    fn decode(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?.iter();
        let own = output.filter(|item| MODEL_ITEMS.contains(&text(&item["type"])));
        let stop = &body["incomplete_details"]["reason"];
        // The model does worse unless it is told again which of its messages were final.
        let phase = own.clone().rev().find_map(|item| item["phase"].as_str());
        let mut reply = Reply::assemble(own.flat_map(read_messages).collect(), stop, body);
        reply.message.extra.extend(phase.map(|phase| ("phase".into(), phase.into())));
        Some(reply)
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
            CutShort::Filter | CutShort::Malformed => json!({"reason": "content_filter"}),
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

    fn restore_calls(&self, body: &mut Value, offered: &Value) {
        let (spaces, loose): (Vec<_>, Vec<_>) =
            items(offered).iter().partition(|tool| tool["type"] == "namespace");
        let in_spaces = spaces.into_iter().flat_map(|space| {
            items(&space["tools"]).iter().map(move |tool| (space.get("name"), tool))
        });
        let tools: Vec<_> = loose.into_iter().map(|tool| (None, tool)).chain(in_spaces).collect();
        let output = items_mut(body.get_mut("output")).iter_mut();
        for call in output.filter(|item| item["type"] == "function_call") {
            let Some(&(namespace, tool)) = tools.iter().find(|it| it.1["name"] == call["name"])
            else {
                continue;
            };
            if let Some(namespace) = namespace {
                call["namespace"] = namespace.clone();
            }
            if tool["type"] == "custom" {
                call["input"] = bare_input(&remove(call, "arguments").unwrap_or_default()).into();
                call["id"] = text(&call["id"]).replacen("fc_", "ctc_", 1).into();
                call["type"] = "custom_tool_call".into();
            }
        }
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
