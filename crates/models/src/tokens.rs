//! Token counts for text that no provider has counted, where the count decides something.
//!
//! They are estimates: every model is counted with OpenAI's `o200k_base` vocabulary, since most
//! providers do not publish theirs. It is part of the program, and is unpacked on first use.

use std::collections::HashMap;

use loopscope_trace::{ContentHash, Context, Message, ModelCall, estimate_tokens};

/// Remembers each message's count, because every call of a run restates the earlier messages.
pub struct TokenCounter {
    count: fn(&str) -> u64,
    known: HashMap<ContentHash, u64>,
    contexts: HashMap<ContentHash, u64>,
}

impl Default for TokenCounter {
    fn default() -> Self {
        Self { count: o200k_tokens, known: HashMap::new(), contexts: HashMap::new() }
    }
}

impl TokenCounter {
    /// For a script that stands in for a model. Its usage is defined by the number of characters.
    pub fn for_script() -> Self {
        Self { count: estimate_tokens, known: HashMap::new(), contexts: HashMap::new() }
    }

    pub fn text(&self, text: &str) -> u64 {
        (self.count)(text)
    }

    pub fn message(&mut self, message: &Message) -> u64 {
        *self.known.entry(message.hash()).or_insert_with(|| message.tokens_by(self.count))
    }

    pub fn context(&mut self, context: &Context) -> u64 {
        let (mut tokens, mut uncounted) = (0, Vec::new());
        for prefix in context.prefixes() {
            if let Some(&known) = self.contexts.get(&prefix.hash()) {
                tokens = known;
                break;
            }
            uncounted.push(prefix);
        }
        for prefix in uncounted.into_iter().rev() {
            tokens += prefix.last().map_or(0, |message| self.message(message));
            self.contexts.insert(prefix.hash(), tokens);
        }
        tokens
    }

    /// A call's messages and tool schemas. `None` if its input was not recorded.
    pub fn input(&mut self, call: &ModelCall) -> Option<u64> {
        if call.input.is_empty() {
            return None;
        }
        let count = self.count;
        let schemas = call.tools.as_ref().map_or(0, |tools| {
            *self.known.entry(tools.hash()).or_insert_with(|| count(&tools.to_string()))
        });
        Some(self.context(&call.input) + schemas)
    }

    /// A call's reply. `None` if it was not recorded.
    pub fn output(&mut self, call: &ModelCall) -> Option<u64> {
        Some(self.message(call.output.as_ref()?))
    }
}

fn o200k_tokens(text: &str) -> u64 {
    let encoding = tiktoken::get_encoding("o200k_base").expect("a feature compiles it in");
    encoding.count(text) as u64
}
