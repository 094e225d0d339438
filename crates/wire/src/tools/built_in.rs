//! Functions that stand in for tools which a provider defines and the program runs.

use loopscope_trace::json::{Object, text};
use serde_json::{Value, json};

use super::BARE_ARGUMENT;

/// The description and parameters for a `tool` of this `kind`, if a function can do its work.
pub(super) fn as_function(kind: &str, tool: &Value) -> Option<Object> {
    let string = |description: &str| json!({"type": "string", "description": description});
    let (description, properties, required) = match kind {
        // OpenAI's tools that take bare text, perhaps in a grammar.
        "custom" => {
            let grammar = tool["format"].get("grammar").unwrap_or(&tool["format"]);
            let input = match grammar["definition"].as_str() {
                Some(grammar) => format!("The tool's whole input, in this grammar:\n{grammar}"),
                None => "The tool's whole input.".into(),
            };
            let properties = json!({ BARE_ARGUMENT: string(&input) });
            (text(&tool["description"]), properties, json!([BARE_ARGUMENT]))
        }
        _ if kind.starts_with("bash_2") => {
            let properties = json!({"command": string("The command to run."),
                "restart": {"type": "boolean", "description": "Start a new shell instead."}});
            ("Runs a command in a bash shell that keeps its state.", properties, json!([]))
        }
        _ if kind.starts_with("text_editor_2") => {
            // The latest version has a field of its own for the text to insert.
            let inserted = if kind >= "text_editor_20250728" { "insert_text" } else { "new_str" };
            let mut properties = json!({
                "command": {"type": "string", "enum": ["view", "create", "str_replace", "insert"]},
                "path": string("A file or, for view, also a folder."),
                "view_range": {"type": "array", "items": {"type": "integer"},
                    "description": "For view: the first and last line, from 1."},
                "file_text": string("For create: the file's content."),
                "old_str": string("For str_replace: text that occurs exactly once."),
                "new_str": {"type": "string"},
                "insert_line": {"type": "integer",
                    "description": format!("For insert: the line after which {inserted} goes.")}});
            properties[inserted] = string("The new text.");
            ("Views, creates and edits text files.", properties, json!(["command", "path"]))
        }
        _ => return None,
    };
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    let fields = [("description".into(), description.into()), ("parameters".into(), parameters)];
    Some(fields.into_iter().collect())
}
