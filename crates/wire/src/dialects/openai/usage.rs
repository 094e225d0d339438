//! The usage of a stream whose reader did not ask for it.

use serde_json::Value;

use crate::framing::{Frame, SseParser};
use crate::{Framing, items};

/// Moves the usage from its own chunk into the one that ends the reply. A chunk without choices
/// breaks a program that does not expect it, while LangChain reads the usage from any chunk.
pub struct UsageMerger {
    parser: SseParser,
    /// The chunk that ends the reply, until it is known whether the usage follows.
    last: Option<Value>,
}

impl Default for UsageMerger {
    fn default() -> Self {
        Self { parser: Framing::Sse.parser(), last: None }
    }
}

impl UsageMerger {
    /// Takes the stream's next bytes, and gives those to pass on.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut passed = Vec::new();
        for data in self.parser.push(bytes) {
            let chunk: Value = serde_json::from_str(&data).unwrap_or_default();
            let choices = items(&chunk["choices"]);
            if choices.is_empty() && chunk["usage"].is_object() {
                self.last.iter_mut().for_each(|last| last["usage"] = chunk["usage"].clone());
                continue;
            }
            passed.extend(self.finish());
            if choices.iter().any(|choice| choice["finish_reason"].is_string()) {
                self.last = Some(chunk);
            } else {
                passed.extend(Framing::Sse.write(vec![Frame { name: None, data }]));
            }
        }
        if passed.is_empty() { Framing::Sse.keep_alive().into() } else { passed }
    }

    /// What is still held back.
    pub fn finish(&mut self) -> Vec<u8> {
        let last = self.last.take().map(|last| Frame { name: None, data: last.to_string() });
        Framing::Sse.write(last.into_iter().collect())
    }
}
