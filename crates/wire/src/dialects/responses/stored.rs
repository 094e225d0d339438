//! A copy of what the server stores for a program, so that a request which only names earlier items
//! can be written out in full. A fork's replayed calls never reach that server, and another model's
//! replies are unknown to it.

use std::collections::HashMap;
use std::sync::Arc;

use loopscope_trace::ContentHash;
use loopscope_trace::json::text;
use serde_json::{Value, json};

use crate::{Incoming, items, remove};

type Items = Vec<Arc<Value>>;

#[derive(Default)]
pub struct StoredItems {
    /// Requests restate their items, and each is kept once.
    by_content: HashMap<ContentHash, Arc<Value>>,
    by_id: HashMap<String, Arc<Value>>,
    /// All that each response or conversation holds, if we saw all of it.
    lists: HashMap<String, Items>,
}

/// A request's items, which are stored once it has a reply.
pub struct PendingItems {
    /// `None` if some are unknown.
    whole: Option<Items>,
    conversation: Option<String>,
}

impl StoredItems {
    /// `request` with the items in place of their ids. `None` if it names none, or an unknown one.
    pub fn written_out(&mut self, request: &Incoming) -> Option<Incoming> {
        let stored = request.api().requests.stored_context(&request.body);
        if stored.previous_reply.or(stored.conversation).is_none() && !stored.has_references {
            return None;
        }
        let mut whole = request.clone();
        whole.body["input"] = self.input_of(request)?.iter().map(|it| Value::clone(it)).collect();
        remove(&mut whole.body, "previous_response_id");
        remove(&mut whole.body, "conversation");
        Some(whole)
    }

    /// `None` if the server will store nothing of `request`.
    pub fn pending(&mut self, request: &Incoming) -> Option<PendingItems> {
        let conversation = request.conversation().map(str::to_owned);
        let is_stored = request.body["store"] != false && request.body.get("input").is_some();
        is_stored.then(|| PendingItems { whole: self.input_of(request), conversation })
    }

    pub fn add(&mut self, request: PendingItems, reply: &Value) {
        let output: Items = items(&reply["output"]).iter().map(|item| self.keep(item)).collect();
        let Some(mut list) = request.whole else { return };
        list.extend(output);
        self.lists.extend(request.conversation.map(|id| (id, list.clone())));
        self.lists.insert(text(&reply["id"]).into(), list);
    }

    /// Whether a POST to `path` creates a conversation or adds to one.
    pub fn is_conversation(path: &str) -> bool {
        path.split('/').any(|segment| segment == "conversations")
    }

    /// Notes such a POST, which succeeded.
    pub fn add_to_conversation(&mut self, path: &str, request: &Value, reply: &Value) {
        let added: Items = items(&request["items"]).iter().map(|item| self.keep(item)).collect();
        match path.trim_end_matches('/').rsplit('/').collect::<Vec<_>>()[..] {
            ["conversations", ..] => drop(self.lists.insert(text(&reply["id"]).into(), added)),
            ["items", id, ..] => {
                if let Some(list) = self.lists.get_mut(id) {
                    list.extend(added);
                }
            }
            _ => {}
        }
    }

    fn input_of(&mut self, request: &Incoming) -> Option<Items> {
        let mut input = match request.previous_reply().or(request.conversation()) {
            Some(id) => self.lists.get(id)?.clone(),
            None => Vec::new(),
        };
        for item in items(&request.body["input"]) {
            input.push(match item {
                Value::String(_) => self.keep(&json!({"role": "user", "content": item})),
                _ if item["type"] == "item_reference" => self.by_id.get(text(&item["id"]))?.clone(),
                _ => self.keep(item),
            });
        }
        Some(input)
    }

    fn keep(&mut self, item: &Value) -> Arc<Value> {
        let known = self.by_content.entry(ContentHash::of(item.to_string()));
        let kept = known.or_insert_with(|| item.clone().into()).clone();
        self.by_id.extend(item["id"].as_str().map(|id| (id.to_owned(), kept.clone())));
        kept
    }
}
