//! Whole replies, and Google's errors.

use loopscope_trace::json::{self, field};
use loopscope_trace::{ChatMessage, Reasoning, Role};
use serde_json::{Value, json};

use super::contents::{self, SIGNATURE};
use super::stream;
use crate::dialect::{ReplyCodec, StreamDecoder, StreamEncoder};
use crate::reply::Counts;
use crate::{CutShort, Reply, items};

pub(super) struct Codec;

impl ReplyCodec for Codec {
    fn decode(&self, body: &Value) -> Option<Reply> {
        let candidate = &body["candidates"][0];
        if candidate.is_null() {
            body["promptFeedback"].get("blockReason")?;
            let blank = vec![ChatMessage::new(Role::Assistant, "")];
            return Some(Reply::assemble(blank, &"safety".into(), body));
        }
        let parts = &candidate["content"]["parts"];
        let pieces = contents::read(&json!({"role": "model", "parts": parts}));
        let mut reply = Reply::assemble(pieces, &candidate["finishReason"], body);
        // The signature of the reasoning is on the first call, or else on the last part.
        let mut said = items(parts).iter().filter(|part| part["thought"] != true);
        let signature = said.find_map(|part| json::name(field(part, &SIGNATURE)));
        let signed = signature.map(|it| Reasoning { signature: Some(it), ..Reasoning::default() });
        reply.message.reasoning.splice(..0, signed);
        Some(reply)
    }

    fn encode(&self, reply: &Reply, model: &str, id: &str) -> Value {
        let text = reply.text_to_send().map(|text| json!({"text": text}));
        let parts: Value = text.into_iter().chain(contents::call_parts(&reply.message)).collect();
        let stop = match reply.cut_short {
            Some(CutShort::TokenLimit) => "MAX_TOKENS",
            Some(CutShort::Filter) => "SAFETY",
            Some(CutShort::Malformed) => "MALFORMED_FUNCTION_CALL",
            None => "STOP",
        };
        let Counts { input, output, cache_read, .. } = reply.counts();
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": stop, "index": 0}],
            "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output,
                "cachedContentTokenCount": cache_read, "totalTokenCount": input + output},
            "modelVersion": model, "responseId": id})
    }

    fn restore_calls(&self, _body: &mut Value, _offered: &Value) {}

    fn stored_id<'a>(&self, _body: &'a Value) -> Option<&'a str> {
        None
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "INVALID_ARGUMENT" } else { "INTERNAL" };
        json!({"error": {"code": status, "message": message, "status": kind}})
    }

    fn stream_decoder(&self) -> Box<dyn StreamDecoder> {
        Box::<stream::Decoder>::default()
    }

    fn stream_encoder(&self, opening: Value) -> Box<dyn StreamEncoder> {
        Box::new(stream::Encoder::new(opening))
    }
}
