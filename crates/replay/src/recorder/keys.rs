//! The hashes by which a fork's request is matched to a recorded one, and how two requests differ.

use std::collections::HashMap;
use std::sync::LazyLock;

use loopscope_analysis::mask_volatile;
use loopscope_trace::{ChatMessage, Content, ContentHash, Message, ModelCall, Role, json};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::coding_agent::typed_text;

const SHOWN_CHARS: usize = 120;

/// Temporary paths and dates, which a brake's mask keeps as data but which may differ in a replay.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T|(?:/var)?/tmp|\\Temp)[/\\][^/\\\s"']+|\b\d{4}-\d\d-\d\d\b"#;
    Regex::new(pattern).expect("the pattern is a tested constant")
});

/// Neither key depends on the ids of tool calls, the order of fields or whether it was streamed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Keys {
    pub exact: ContentHash,
    /// With ids, times and temporary paths masked, and parallel results in any order.
    pub loose: ContentHash,
}

pub(super) struct Keyer {
    /// A coding agent's prompts and tool outputs differ in every run, in more ways than a mask can
    /// know. Its loose key has only the user's words, the replies, and how each tool ended.
    is_coding_agent: bool,
    known: HashMap<ContentHash, Keys>,
}

impl Keyer {
    pub fn new(is_coding_agent: bool) -> Self {
        Self { is_coding_agent, known: HashMap::new() }
    }

    pub fn keys(&mut self, call: &ModelCall) -> Keys {
        let Keys { mut exact, mut loose } = self.of_text(&json::canonical(&settings(call)));
        let mut results = Vec::new();
        for message in call.input.messages() {
            let keys = self.of_message(message);
            exact = exact.then(keys.exact);
            if message.role == Role::Tool {
                results.insert(results.partition_point(|it| *it < keys.loose), keys.loose);
            } else {
                loose = results.drain(..).chain([keys.loose]).fold(loose, ContentHash::then);
            }
        }
        let loose = results.into_iter().fold(loose, ContentHash::then);
        Keys { exact, loose: if self.is_coding_agent { course_of(call) } else { loose } }
    }

    fn of_message(&mut self, message: &Message) -> Keys {
        if let Some(&keys) = self.known.get(&message.hash()) {
            return keys;
        }
        let texts: Vec<String> = fields(message).into_iter().map(|(_, text)| text).collect();
        let keys = self.of_text(&texts.join("\n\u{0}\n"));
        *self.known.entry(message.hash()).or_insert(keys)
    }

    fn of_text(&self, text: &str) -> Keys {
        Keys { exact: ContentHash::of(text), loose: ContentHash::of(masked(text)) }
    }

    /// How many fields two requests share before the first that differs, and that one.
    pub fn difference(&self, recorded: &ModelCall, sent: &ModelCall) -> (usize, Difference) {
        let (ours, theirs) = (all_fields(recorded), all_fields(sent));
        let is_same = |(old, new): &(&(String, String), &(String, String))| {
            old == new || (old.0 == new.0 && masked(&old.1) == masked(&new.1))
        };
        let shared = ours.iter().zip(&theirs).take_while(is_same).count();
        let is_message = |field: &&(String, String)| field.0.starts_with("messages");
        let (old, new) = (ours.get(shared), theirs.get(shared));
        let field =
            new.filter(is_message).or(old).or(new).map(|it| it.0.clone()).unwrap_or_default();
        let value = |fields: &[(String, String)]| {
            fields.iter().find(|it| it.0 == field).map(|it| it.1.clone())
        };
        let (old, new) = (value(&ours), value(&theirs));
        let common = old.iter().flat_map(|it| it.chars()).zip(new.iter().flat_map(|it| it.chars()));
        let from =
            common.take_while(|(old, new)| old == new).count().saturating_sub(SHOWN_CHARS / 3);
        let shown = |text: Option<String>| {
            let Some(text) = text else { return "(nothing)".to_owned() };
            let cut = |is_cut: bool| if is_cut { "…" } else { "" };
            let part: String = text.chars().skip(from).take(SHOWN_CHARS).collect();
            format!("{}{part}{}", cut(from > 0), cut(text.chars().count() > from + SHOWN_CHARS))
        };
        (shared, Difference { field, recorded: shown(old), sent: shown(new) })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Difference {
    pub field: String,
    pub recorded: String,
    pub sent: String,
}

fn course_of(call: &ModelCall) -> ContentHash {
    let step = |message: &&Message| match message.role {
        Role::Assistant => Some(message.meaning()),
        Role::Tool => {
            let text = message.text();
            let exit =
                text.lines().take(8).find(|line| line.starts_with("Process exited with code"));
            Some(ContentHash::of(format!("{} {exit:?}", message.is_error == Some(true))))
        }
        _ => typed_text(message).map(|text| ContentHash::of(masked(&text))),
    };
    call.input.messages().iter().filter_map(step).fold(ContentHash::of(""), ContentHash::then)
}

/// How many of the results since the last reply differ between two requests that match.
pub(super) fn other_results(recorded: &ModelCall, sent: &ModelCall) -> usize {
    let latest = |call: &ModelCall| -> Vec<String> {
        let since_reply =
            call.input.messages().into_iter().rev().take_while(|it| it.role != Role::Assistant);
        since_reply.filter(|it| it.role == Role::Tool).map(|it| masked(&it.text())).collect()
    };
    let recorded = latest(recorded);
    latest(sent).iter().filter(|result| !recorded.contains(result)).count()
}

fn masked(text: &str) -> String {
    VOLATILE.replace_all(&mask_volatile(text), "…").into_owned()
}

fn settings(call: &ModelCall) -> Value {
    json!({"model": call.model, "tools": call.tools, "params": call.params})
}

fn fields(message: &ChatMessage) -> Vec<(&'static str, String)> {
    let calls = message
        .tool_calls
        .iter()
        .map(|call| format!("{}({})", call.name, json::canonical(&call.args())));
    let media = match &message.content {
        Some(Content::Parts(parts)) => {
            parts.iter().filter(|part| part.as_text().is_none()).collect()
        }
        _ => Vec::new(),
    };
    vec![
        ("role", json::display(&json!(message.role)).into()),
        ("content", message.text().into()),
        ("tool_calls", calls.collect::<Vec<_>>().join(", ")),
        ("attachments", media.iter().map(|part| json::canonical(&part.0)).collect()),
    ]
}

fn all_fields(call: &ModelCall) -> Vec<(String, String)> {
    let messages = call.input.messages().into_iter().enumerate().flat_map(|(number, message)| {
        fields(message)
            .into_iter()
            .map(move |(name, text)| (format!("messages[{number}].{name}"), text))
    });
    let tools = call.tools.as_ref().map(|tools| json::canonical(tools)).unwrap_or_default();
    let params = call
        .params
        .iter()
        .flat_map(json::sorted)
        .map(|(name, value)| (name.clone(), json::canonical(value)));
    let rest = [("model".into(), call.model.clone().unwrap_or_default()), ("tools".into(), tools)];
    messages.chain(rest).chain(params).collect()
}
