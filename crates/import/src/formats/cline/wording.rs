//! What Cline and Roo Code write as text: tool calls as XML, and fixed phrases in their answers.

use loopscope_trace::json::{self, Object};
use serde_json::Value;

use crate::conversation::ToolStatus;
use crate::fields::{between, text};

/// The tools that a model may call by writing their tags.
const TOOLS: &str = "execute_command read_file write_to_file replace_in_file apply_diff apply_patch \
    insert_content search_and_replace edit_file search_files list_files list_code_definition_names \
    codebase_search browser_action web_fetch web_search use_mcp_tool access_mcp_resource \
    ask_followup_question attempt_completion plan_mode_respond plan_mode_response act_mode_respond \
    new_task switch_mode update_todo_list fetch_instructions load_mcp_documentation condense \
    summarize_task new_rule report_bug use_skill use_subagents run_slash_command generate_image";
/// The tags around what the person typed.
const TYPED: [&str; 5] = ["task", "user_message", "feedback", "answer", "user_input"];

/// A reply's words, and the name and arguments of each tool that it calls among them.
pub(super) fn split_calls(reply: &str) -> (String, Vec<(String, Value)>) {
    let (mut words, mut calls, mut rest) = (String::new(), Vec::new(), reply);
    let is_tool = |name: &str| TOOLS.split_ascii_whitespace().any(|tool| tool == name);
    while let Some((before, name, body, after)) = element(rest, is_tool) {
        words.push_str(before);
        calls.push((name.to_owned(), arguments(body).into()));
        rest = after;
    }
    words.push_str(rest);
    (words.trim().to_owned(), calls)
}

fn arguments(mut body: &str) -> Object {
    let mut arguments = Object::new();
    while let Some((_, name, value, after)) = element(body, |_| true) {
        // Roo Code nests the files of one call.
        if name == "args" && value.matches("<path>").count() == 1 {
            let inner = ["path", "content"].into_iter().filter_map(|key| {
                let found = between(value, &format!("<{key}>"), &format!("</{key}>"))?;
                Some((if key == "content" { "diff" } else { key }.to_owned(), found.trim().into()))
            });
            arguments.extend(inner);
        } else {
            let is_file = name == "content";
            let value =
                if is_file { value.strip_prefix('\n').unwrap_or(value) } else { value.trim() };
            arguments.insert(name.into(), value.into());
        }
        body = after;
    }
    arguments
}

/// The first element whose name is wanted: what precedes it, its name, its body and what follows.
fn element(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<(&str, &str, &str, &str)> {
    let (start, name) = text.match_indices('<').find_map(|(start, _)| {
        let rest = &text[start + 1..];
        let name = &rest[..rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_')?];
        (!name.is_empty() && rest[name.len()..].starts_with('>') && is_wanted(name))
            .then_some((start, name))
    })?;
    let (rest, closing) = (&text[start + name.len() + 2..], format!("</{name}>"));
    // A file's content may hold the very tag that ends it.
    let split =
        if name == "content" { rest.rsplit_once(&closing) } else { rest.split_once(&closing) };
    let (body, after) = split?;
    Some((&text[..start], name, body, after))
}

/// What follows a heading such as `[read_file for 'a.py'] Result:`.
pub(super) fn result_in(block: &str) -> Option<&str> {
    let (_, result) = block.strip_prefix('[')?.split_once("] Result:")?;
    Some(result.strip_prefix('\n').unwrap_or(result))
}

pub(super) fn typed_in(block: &str) -> Option<&str> {
    TYPED.iter().find_map(|tag| {
        let inside = between(block, &format!("<{tag}"), &format!("</{tag}>"))?;
        let (attributes, words) = inside.split_once('>')?;
        (attributes.is_empty() || attributes.starts_with(' ')).then_some(words.trim())
    })
}

/// Whether the program wrote this to steer the model, as after a reply without a tool call.
pub(super) fn is_reminder(block: &str) -> bool {
    ["[ERROR]", "[SYSTEM]", "[TASK RESUMPTION]"].iter().any(|it| block.trim_start().starts_with(it))
}

/// Whether it stands in for the answer to a call that was never run.
pub(super) fn is_skipped_call(block: &str) -> bool {
    block.starts_with("Skipping tool ")
        || block.starts_with("Tool [") && block.contains("was not executed")
}

pub(super) fn working_folder(block: &str) -> Option<&str> {
    let listed = ["# Current Working Directory (", "# Current Workspace Directory ("];
    let listed = listed.iter().find_map(|heading| between(block, heading, ") Files"));
    listed.or_else(|| between(block, "Working Directory: ", "\n"))
}

pub(super) fn status_of(answer: &str) -> ToolStatus {
    let whole = Value::from(answer);
    let data = json::unwrapped(&whole);
    let opens = |phrases: &[&str]| phrases.iter().any(|phrase| answer.starts_with(phrase));
    match text(&data["status"]) {
        "denied" => ToolStatus::Denied,
        _ if opens(&["The user denied this operation"]) => ToolStatus::Denied,
        "error" => ToolStatus::Failed,
        _ => ToolStatus::of(
            is_skipped_call(answer)
                || opens(&[
                    "The tool execution failed",
                    "Error",
                    "<error_details>",
                    "Unable to apply diff",
                    "Command failed with exit code",
                ])
                || format!("{answer:.400}").contains("Command execution was not successful"),
        ),
    }
}

/// Newer tools answer with an outcome for each of the things that they were asked to do.
pub(super) fn outcomes(content: &Value) -> Option<(String, ToolStatus)> {
    let content = json::unwrapped(content);
    let outcomes = content.as_array().map_or(std::slice::from_ref(&*content), Vec::as_slice);
    let is_outcome = |it: &Value| it["query"].is_string() && it["success"].is_boolean();
    if outcomes.is_empty() || !outcomes.iter().all(is_outcome) {
        return None;
    }
    let said = |it: &Value| match &it["result"] {
        Value::Null => text(&it["error"]).to_owned(),
        result if result == "" => text(&it["error"]).to_owned(),
        result => json::display(result).into_owned(),
    };
    let failed = outcomes.iter().any(|it| it["success"] == false);
    Some((outcomes.iter().map(said).collect::<Vec<_>>().join("\n"), ToolStatus::of(failed)))
}
