//! Files that we do not read, and that a reader could take for its own. Each is refused by name.

use serde_json::Value;

use super::cline;

type Test = fn(&Value) -> bool;

/// A name, and a record that only such a file has.
const RECORDS: &[(&str, Test)] = &[
    ("a Droid session", |it| {
        it["type"] == "session_start" && it["id"].is_string() && it.get("title").is_some()
    }),
    ("the output of `droid exec`", |it| {
        it["type"] == "tool_call" && it["toolId"].is_string() && it["messageId"].is_string()
    }),
    ("the output of Cursor's command; import its `agent-transcripts` folder", |it| {
        it["type"] == "tool_call" && it["subtype"].is_string() && it["tool_call"].is_object()
    }),
    ("the output of Gemini CLI; import its `chats` folder", |it| {
        it["type"] == "init" && it["session_id"].is_string() && it["model"].is_string()
    }),
    ("the output of Cline's command; import its `sessions` folder", |it| {
        it["type"] == "agent_event" && it["event"]["type"].is_string() && it["ts"].is_string()
    }),
    (
        "what Cline or Roo Code showed of a task; import its `api_conversation_history.json`",
        cline::is_display_entry,
    ),
    ("a piece of opencode's old store; import the output of `opencode export`", |it| {
        it["id"].is_string() && it["sessionID"].as_str().is_some_and(|id| id.starts_with("ses_"))
    }),
];

/// A name, and how such a text begins.
const TEXTS: &[(&str, &str)] = &[
    ("aider's chat history", "# aider chat started at "),
    ("aider's log of requests", "TO LLM 20"),
    ("a transcript that Cursor saved as text", "user:\n<"),
];

pub(crate) fn of_records(records: &[Value]) -> Option<&'static str> {
    RECORDS.iter().find(|(_, shows)| records.iter().any(shows)).map(|(name, _)| *name)
}

pub(crate) fn of_text(head: &[u8]) -> Option<&'static str> {
    let head = String::from_utf8_lossy(head).replace('\r', "");
    let head = head.trim_start_matches('\u{feff}').trim_start();
    TEXTS.iter().find(|(_, opening)| head.starts_with(opening)).map(|(name, _)| *name)
}
