//! The reasoning of a fork's models, which cannot pass through a program that speaks another API.

use std::collections::{HashMap, HashSet};

use loopscope_trace::{ChatMessage, ContentHash, Context, Message, json};

/// Replies that call tools, by their model and their first call. Models need no other's reasoning.
#[derive(Default)]
pub(super) struct OwnReplies(HashMap<ContentHash, ChatMessage>);

impl OwnReplies {
    pub fn keep(&mut self, model: &str, reply: &ChatMessage) {
        self.0.extend(key(model, reply).map(|key| (key, reply.clone())));
    }

    /// `input` with the reasoning back in the replies that `model` wrote, and their hashes.
    pub fn restore(&self, model: &str, input: &Context) -> (Context, HashSet<ContentHash>) {
        let mut own = HashSet::new();
        let restored = input.messages().into_iter().map(|message| {
            let Some(reply) = key(model, message).and_then(|key| self.0.get(&key)) else {
                return message.clone();
            };
            let (reasoning, extra) = (reply.reasoning.clone(), reply.extra.clone());
            let whole =
                Message::from(ChatMessage { reasoning, extra, ..ChatMessage::clone(message) });
            own.insert(whole.hash());
            whole
        });
        (input.restated(restored), own)
    }
}

fn key(model: &str, reply: &ChatMessage) -> Option<ContentHash> {
    let call = reply.tool_calls.first()?;
    Some(ContentHash::of([model, &call.id, &json::canonical(&call.args())].join("\n")))
}
