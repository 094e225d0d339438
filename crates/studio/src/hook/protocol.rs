//! What Claude Code and Codex send to a hook, and what they take in reply.

use std::path::PathBuf;

use loopscope_analysis::Trip;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::Display;

use super::HookRules;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum CodingAgent {
    #[strum(serialize = "Claude Code")]
    Claude,
    Codex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
pub(super) enum HookEvent {
    UserPromptSubmit,
    PreToolUse,
    Stop,
    SessionEnd,
    #[serde(other)]
    Other,
}

impl HookEvent {
    pub const HANDLED: [Self; 4] =
        [Self::UserPromptSubmit, Self::PreToolUse, Self::Stop, Self::SessionEnd];

    pub fn concerns(self, rules: &HookRules) -> bool {
        match self {
            Self::UserPromptSubmit | Self::PreToolUse => !rules.brakes.is_empty(),
            Self::Stop => rules.checks_report,
            Self::SessionEnd => true,
            Self::Other => false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Input {
    pub hook_event_name: HookEvent,
    /// A subagent has that of its parent.
    session_id: Option<String>,
    /// For a subagent, Claude Code names the parent's log and Codex the subagent's own.
    transcript_path: Option<PathBuf>,
    /// Set for a subagent.
    pub agent_id: Option<String>,
    pub tool_use_id: Option<String>,
    prompt: Option<String>,
    /// Whether a hook has sent the agent back in this turn.
    pub stop_hook_active: Option<bool>,
    pub last_assistant_message: Option<String>,
}

impl Input {
    pub fn concerns(&self, rules: &HookRules) -> bool {
        let has_log = self.transcript_path.is_some();
        self.hook_event_name.concerns(rules)
            && (has_log || self.hook_event_name != HookEvent::SessionEnd)
    }

    pub fn log(&self) -> Result<PathBuf> {
        let missing =
            || Error::usage("this session keeps no log, which is all that brakes can read");
        let path = self.transcript_path.as_ref().ok_or_else(missing)?;
        std::path::absolute(path).map_err(|_| missing())
    }

    /// Fixes the log's path, which a helper would take as relative to its own folder.
    pub fn with_full_path(self) -> Result<Self> {
        Ok(Self { transcript_path: Some(self.log()?), ..self })
    }

    pub fn session(&self) -> Result<String> {
        let log = self.log()?;
        Ok(self.session_id.clone().unwrap_or_else(|| log.display().to_string()))
    }

    /// A parent's request to its subagent comes as a prompt too, and so may a tagged notification.
    pub fn is_from_person(&self) -> bool {
        let is_tagged = |prompt: &String| prompt.trim_start().starts_with("<task-notification");
        self.agent_id.is_none() && !self.prompt.as_ref().is_some_and(is_tagged)
    }
}

/// Lets the session go on, and tells its user of a fault of ours.
pub fn hook_warning(error: &Error) -> Value {
    let hint = error.hint.as_ref().map(|hint| format!(" {hint}")).unwrap_or_default();
    let cause = error.message.trim_end_matches('.');
    notice(&format!("Loopscope's hook checked nothing, and the session goes on: {cause}.{hint}"))
}

pub(super) fn notice(text: &str) -> Value {
    json!({"systemMessage": text})
}

/// It makes no decision on the call, since `allow` would skip the user's own permission rules.
pub(super) fn nudge(trip: &Trip) -> Value {
    json!({
        "systemMessage": format!("Loopscope's brake {} nudged the agent: {}.", trip.brake, trip.detail),
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": trip.reminder()},
    })
}

pub(super) fn stop(agent: CodingAgent, brake: &str, detail: &str) -> Value {
    let cause = format!("Loopscope's brake {brake} stopped the agent: {detail}.");
    let to_user = format!("{cause} A new prompt lets it go on.");
    let to_agent = format!(
        "{cause} Every tool call is refused until the user writes again. End your turn now, and \
         say what is left undone."
    );
    let denial = json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": to_agent,
    });
    match agent {
        CodingAgent::Claude => {
            json!({"continue": false, "stopReason": to_user, "hookSpecificOutput": denial})
        }
        // Codex rejects a reply that asks it to stop, and would then run the call.
        CodingAgent::Codex => json!({"systemMessage": to_user, "hookSpecificOutput": denial}),
    }
}

pub(super) fn send_back(contradiction: &str) -> Value {
    let reason = format!(
        "Loopscope: your report contradicts your last check. {contradiction} Fix the work and run \
         the check again, or correct your report."
    );
    json!({"decision": "block", "reason": reason})
}
