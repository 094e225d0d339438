//! What Codex's items mean: who wrote one, and whether a tool succeeded.

use foldhash::HashMap;
use loopscope_trace::{ChatMessage, Context, ErrorKind, ModelCall, Role, json};
use serde_json::Value;

use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::fields::{field, text};

pub(super) enum Speaker {
    Model,
    Tool,
    /// The user, another agent, or Codex itself.
    Other,
}

/// `None` is bookkeeping that no model reads, such as a snapshot for undo.
pub(super) fn speaker(item: &Value) -> Option<Speaker> {
    match text(&item["type"]) {
        "message" if item["role"] == "assistant" => Some(Speaker::Model),
        "message" | "agent_message" => Some(Speaker::Other),
        kind if kind == "reasoning" || kind.ends_with("_call") => Some(Speaker::Model),
        kind if kind.ends_with("_output") => Some(Speaker::Tool),
        _ => None,
    }
}

pub(super) fn message(item: &Value) -> ChatMessage {
    let role = Role::parse(text(&item["role"])).filter(|role| role.is_prompt());
    agent_log::message(role.unwrap_or_default(), &item["content"])
}

fn opening_tag(words: &str) -> &str {
    let inside = words.trim_start().strip_prefix('<').and_then(|rest| rest.split_once('>'));
    inside.map_or("", |(tag, _)| tag)
}

/// Whether Codex wrote this in the user's role, to give instructions or describe the environment.
pub(super) fn is_scaffolding(words: &str) -> bool {
    let tag = opening_tag(words);
    words.starts_with("# AGENTS.md instructions")
        || matches!(tag, "environment_context" | "turn_aborted" | "skill" | "recommended_plugins")
        || tag.ends_with("_instructions")
}

/// Whether this is output that Codex passed on in the user's role.
pub(super) fn is_report(words: &str) -> bool {
    matches!(opening_tag(words), "subagent_notification" | "user_shell_command" | "user_action")
        || opening_tag(words).starts_with("hook_prompt")
}

/// The context before the last `turns` requests of the user.
pub(super) fn without_turns(context: &Context, turns: u64) -> Context {
    let requests = context.prefixes().filter(|prefix| {
        prefix.last().is_some_and(|last| {
            last.role == Role::User && !is_scaffolding(&last.text()) && !is_report(&last.text())
        })
    });
    let oldest = requests.take(turns.try_into().unwrap_or(usize::MAX)).last();
    oldest.map_or_else(|| context.clone(), |prefix| prefix.truncated(prefix.len() - 1))
}

/// Whether a turn began before a session did. Their ids are UUIDs of version 7, which begin with
/// the time.
pub(super) fn is_older(turn: &str, session: &str) -> bool {
    let is_timed = |id: &str| id.len() == 36 && id.as_bytes()[14] == b'7';
    is_timed(turn) && is_timed(session) && turn.as_bytes()[..13] < session.as_bytes()[..13]
}

#[derive(Clone)]
pub(super) struct ToolOutput {
    place: Place,
    message: ChatMessage,
    failure: Option<ErrorKind>,
}

impl ToolOutput {
    pub fn add(&self, draft: &mut Draft, chat: &mut Conversation) {
        let position = chat.add(draft, &self.place, self.message.clone(), ModelCall::default());
        agent_log::fail(draft, position, self.failure);
    }
}

/// Whether each call failed, from the events that precede its answer.
#[derive(Default)]
pub(super) struct Exits {
    by_call: HashMap<String, (bool, Option<ErrorKind>)>,
    /// In code mode a command has an id of its own, and a script need not print its exit code.
    last_command_failed: Option<bool>,
}

impl Exits {
    pub fn note(&mut self, event: &Value) {
        let failed = json::number(&event["exit_code"]).is_some_and(|code| code != 0.0)
            || event["success"] == false
            || !event["result"]["Err"].is_null()
            || event["result"]["Ok"]["isError"] == true;
        let kind = (event["status"] == "declined").then_some(ErrorKind::Denied);
        self.by_call.insert(text(&event["call_id"]).into(), (failed, kind));
    }

    pub fn note_item(&mut self, item: &Value) {
        if matches!(text(&item["type"]), "CommandExecution" | "FileChange") {
            self.last_command_failed = Some(item["status"] == "failed");
        }
    }

    pub fn answer(&mut self, item: &Value, place: Place) -> ToolOutput {
        let output = field(item, &["output", "tools"]);
        let content = if output["content"].is_string() { &output["content"] } else { output };
        let mut message = agent_log::message(Role::Tool, content);
        let call_id = text(&item["call_id"]);
        let in_script =
            self.last_command_failed.take().filter(|_| message.text().starts_with("Script "));
        let noted = self.by_call.remove(call_id).or(in_script.map(|failed| (failed, None)));
        let words = message.text();
        let opening = words.lines().next().unwrap_or_default();
        let failure = if opening.len() < 200 && opening.contains("rejected by user") {
            Some(ErrorKind::Denied)
        } else if opening.starts_with("aborted") {
            Some(ErrorKind::UnknownOutcome)
        } else {
            noted.and_then(|(_, kind)| kind)
        };
        let has_thrown = (opening == "Script failed").then_some(true);
        let failed = has_thrown
            .or(exit_code(&words).map(|code| code != 0))
            .or(noted.map(|(failed, _)| failed));
        message.is_error = failed.or(json::flag(&output["success"]).map(|success| !success));
        message.tool_call_id = Some(call_id.into());
        ToolOutput { place, message, failure }
    }
}

/// The exit code in the lines that Codex puts before a command's output, or in its JSON wrapper.
fn exit_code(answer: &str) -> Option<i64> {
    if answer.starts_with("{\"output\"") {
        return serde_json::from_str::<Value>(answer).ok()?["metadata"]["exit_code"].as_i64();
    }
    answer.lines().take(8).take_while(|line| *line != "Output:").find_map(|line| {
        let code = line.strip_prefix("Process exited with code ");
        code.or(line.strip_prefix("Exit code: "))?.parse().ok()
    })
}
