//! A graph's state, read without parsing the conversations that it restates.

use indexmap::IndexMap;
use loopscope_trace::json::{self, Object};
use loopscope_trace::{Context, Role};
use serde_json::Value;
use serde_json::value::RawValue;

use super::messages::first_object;
use super::reported::fields_of;
use super::{Mapper, Reported};

/// A step rarely adds more messages than this, and the older ones are known from earlier steps.
const MOST_RECENT_MESSAGES: usize = 32;
const PREVIEW_CHARACTERS: usize = 200;

/// A graph's state, or an update to it.
#[derive(Clone, Default)]
pub(in crate::spans) struct State {
    /// A conversation is given by its length and last words, since the calls hold all of it.
    pub values: Object,
    /// The keys that hold conversations.
    pub logs: Vec<String>,
    /// The first conversation.
    pub log: Context,
    /// The last messages of each conversation, where they were asked for.
    pub recent: Vec<Reported>,
}

impl State {
    pub(super) fn read(value: &Value, wants_recent: bool, mapper: &mut Mapper) -> Option<Self> {
        Self::from_text(&json::display(value), wants_recent, mapper, true)
    }

    fn from_text(
        text: &str,
        wants_recent: bool,
        mapper: &mut Mapper,
        may_be_wrapped: bool,
    ) -> Option<Self> {
        let entries: IndexMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let get = |key: &str| entries.get(key).map(|it| it.get());
        // OpenLLMetry wraps a state with the call's other arguments, and a `Command` its update.
        let wrapped = get("kwargs").and(get("inputs").or(get("outputs")));
        let command = get("goto").and(get("update"));
        if let Some(inner) = wrapped.or(command).filter(|_| may_be_wrapped) {
            return Self::from_text(inner, wants_recent, mapper, false);
        }
        let mut state = Self::default();
        for (key, raw) in entries {
            let value = if is_conversation(&key, raw.get()) {
                state.logs.push(key.clone());
                state.add_conversation(raw.get(), wants_recent, mapper).into()
            } else {
                serde_json::from_str(raw.get()).unwrap_or_default()
            };
            state.values.insert(key, value);
        }
        Some(state)
    }

    /// Returns the short description that replaces the conversation in `values`.
    fn add_conversation(&mut self, text: &str, wants_recent: bool, mapper: &mut Mapper) -> String {
        let parsed = |text: &str| serde_json::from_str(text).unwrap_or(Value::Null);
        let messages = mapper.listed(text).unwrap_or_else(|| mapper.messages(&parsed(text)));
        if wants_recent {
            let each: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
            let is_pair = matches!(&each[..], [role, _] if Role::parse(role.get().trim_matches('"')).is_some());
            let mut each: Vec<_> = each.iter().map(|raw| raw.get()).collect();
            if !text.starts_with('[') || is_pair {
                each = vec![text];
            }
            for one in &each[each.len().saturating_sub(MOST_RECENT_MESSAGES)..] {
                self.recent.extend(Reported::from_langchain(&parsed(one), mapper));
            }
        }
        if self.logs.len() == 1 {
            self.log = mapper.context(&messages);
        }
        match messages.last() {
            None => "no messages".into(),
            Some(last) => {
                let calls =
                    last.tool_calls.iter().map(|call| format!("{}({})", call.name, call.arguments));
                let said = std::iter::once(last.text().into_owned())
                    .chain(calls)
                    .collect::<Vec<_>>()
                    .join(" ");
                let count = if messages.len() == 1 {
                    "1 message".into()
                } else {
                    format!("{} messages, the last", messages.len())
                };
                format!("{count}: {:.PREVIEW_CHARACTERS$}", said.trim())
            }
        }
    }
}

fn is_conversation(key: &str, text: &str) -> bool {
    if key == "messages" {
        return text.starts_with(['[', '{', '"']);
    }
    let first = text.strip_prefix('[').and_then(|rest| first_object(rest.trim_ascii_start()));
    let Some(first) = first.and_then(|first| serde_json::from_str::<Value>(first).ok()) else {
        return false;
    };
    let role = first["role"].as_str().or(fields_of(&first)["type"].as_str());
    role.and_then(Role::parse).is_some() && fields_of(&first).get("content").is_some()
}
