//! Commands that a model writes as text, whose output comes back as a message.

use loopscope_trace::ToolCall;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::is_framed;
use crate::text::patterns::patterns;

patterns! {
    BLOCK = r"(?ms)^\ *```(\w*)\ *\n(.*?)\n\ *```|<(execute_bash|execute_ipython|mswea_bash_command)>(.*?)</\w+>";
}

/// The call in the single code block of `reply`, if `output` is wrapped like a command's output.
pub fn written_call(reply: &str, output: &str) -> Option<ToolCall> {
    call_in(reply, output).filter(|_| is_framed(output))
}

/// The same for output that is known to be a command's.
pub(super) fn call_in(reply: &str, output: &str) -> Option<ToolCall> {
    let blocks: Vec<[&str; 2]> = BLOCK.captures_iter(reply).map(|it| it.extract().1).collect();
    let in_language = |is_wanted: fn(&str) -> bool| {
        let mut found = blocks.iter().filter(|[language, _]| is_wanted(language));
        found.next().map(|[_, code]| code.trim()).filter(|_| found.next().is_none())
    };
    let command = in_language(|it| it.contains("bash") || matches!(it, "sh" | "shell" | "zsh"));
    let (tool, args) = match (command, in_language(|it| it.contains("python") || it == "py")) {
        (Some(command), _) => ("bash", json!({ "command": command })),
        (None, Some(code)) => ("python", json!({ "code": code })),
        (None, None) => ("bash", json!({ "command": in_language(str::is_empty)? })),
    };
    Some(ToolCall { tool: tool.into(), args, result: Some(output.into()), ..ToolCall::default() })
}

/// Saves the fields that a written call has.
pub(super) fn save<S: Serializer>(call: &Option<ToolCall>, out: S) -> Result<S::Ok, S::Error> {
    call.as_ref().map(|call| (&call.tool, &call.args, &call.result)).serialize(out)
}

pub(super) fn restore<'de, D: Deserializer<'de>>(saved: D) -> Result<Option<ToolCall>, D::Error> {
    let fields = Option::<(String, Value, Option<Value>)>::deserialize(saved)?;
    Ok(fields.map(|(tool, args, result)| ToolCall { tool, args, result, ..ToolCall::default() }))
}
