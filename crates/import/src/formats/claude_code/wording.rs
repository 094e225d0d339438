//! What Claude Code's own fixed phrases and tags say about a message.

use loopscope_trace::json;
use loopscope_wire::read_messages;

use super::line::Line;

/// Long enough to tell apart prompts that share a preamble.
const HINT_CHARS: usize = 2000;

/// Tags around text that the program, not the person, put in a user's message.
const PROGRAM_TAGS: [&str; 12] = [
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<ide_opened_file>",
    "<ide_selection>",
    "<system-reminder>",
    "<task-notification>",
    "<user-prompt-submit-hook>",
    "Caveat: The messages below",
];

const DENIALS: [&str; 7] = [
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Claude requested permissions to",
    "Permission to use ",
    "Permission for this ",
    "This command requires approval",
    "This Bash command contains multiple operations",
];

pub(super) fn is_from_program(text: &str) -> bool {
    PROGRAM_TAGS.iter().any(|tag| text.trim_start().starts_with(tag))
}

pub(super) fn is_interruption(text: &str) -> bool {
    text.starts_with("[Request interrupted by user")
}

/// Whether an interruption only repeats that the user turned a tool call down.
pub(super) fn is_about_tool_use(interruption: &str) -> bool {
    interruption.starts_with("[Request interrupted by user for tool use")
}

pub(super) fn is_denial(error: &str) -> bool {
    let error = format!("{:.80}", error.trim_start_matches("<tool_use_error>")).replace('’', "'");
    DENIALS.iter().any(|phrase| error.starts_with(phrase))
}

/// What a subagent was asked, if this is the line that asks it.
pub(super) fn opening_prompt(line: &Line) -> Option<String> {
    let message = line.message.0.as_ref().filter(|_| line.r#type.text() == "user")?;
    hint(&read_messages(&message.to_value()).first()?.text())
}

/// As much of a prompt as a subagent is known by.
pub(super) fn hint(prompt: &str) -> Option<String> {
    json::name(&format!("{prompt:.HINT_CHARS$}").into())
}

/// Whether the line starts an agent that only fills the prompt cache, and has no call behind it.
pub(super) fn is_warm_up(line: &Line) -> bool {
    opening_prompt(line).is_some_and(|prompt| prompt == "Warmup")
}
