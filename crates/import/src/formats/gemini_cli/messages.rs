//! Gemini CLI's recorded messages, as chat messages.

use loopscope_trace::{ChatMessage, Reasoning, ReportedTokens, Role, ToolRequest, Usage, json};
use serde_json::Value;

use crate::agent_log;
use crate::fields::{field, list, text};

/// Whether Gemini CLI wrote it: the opening context, the summary of a compressed chat, or the
/// scripted reply to either.
pub(super) fn is_made_by_program(recorded: &Value, message: &ChatMessage) -> bool {
    if message.role == Role::Assistant {
        return recorded["content"].is_array()
            && field(recorded, &["model", "tokens", "toolCalls"]).is_null();
    }
    let words = message.text();
    words.trim_start().starts_with("<session_context>")
        || words.trim_end().ends_with("</state_snapshot>")
}

/// A recorded message as the model is given it: a request, or a reply and its tools' answers.
pub(super) fn chat_messages(recorded: &Value) -> Vec<ChatMessage> {
    match text(&recorded["type"]) {
        "user" => {
            // Newer versions repeat tools' answers as a user's message.
            let message = agent_log::message(Role::User, &recorded["content"]);
            Some(message).filter(|message| message.role == Role::User).into_iter().collect()
        }
        "gemini" => {
            let mut reply = agent_log::message(Role::Assistant, &recorded["content"]);
            reply.role = Role::Assistant;
            if recorded["toolCalls"].is_array() {
                reply.tool_calls = list(&recorded["toolCalls"]).iter().map(request).collect();
            }
            reply.reasoning.extend(list(&recorded["thoughts"]).iter().map(|thought| {
                let words = [text(&thought["subject"]), text(&thought["description"])].join("\n");
                Reasoning { text: words.trim().into(), ..Reasoning::default() }
            }));
            std::iter::once(reply).chain(finished_calls(recorded).map(answer)).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn finished_calls(recorded: &Value) -> impl Iterator<Item = &Value> {
    list(&recorded["toolCalls"]).iter().filter(|call| {
        !call["result"].is_null() || matches!(text(&call["status"]), "error" | "cancelled")
    })
}

fn request(call: &Value) -> ToolRequest {
    let arguments = if call["args"].is_null() { "{}".into() } else { call["args"].to_string() };
    ToolRequest { id: text(&call["id"]).into(), name: text(&call["name"]).into(), arguments }
}

fn answer(call: &Value) -> ChatMessage {
    let result = field(call, &["result", "resultDisplay", "status"]);
    let parts = result.as_array().map_or(std::slice::from_ref(result), Vec::as_slice);
    // A result that was written again holds the answers of all the reply's calls.
    let own = parts
        .iter()
        .find(|part| call["id"].is_string() && part["functionResponse"]["id"] == call["id"]);
    let texts = own.map_or(parts, std::slice::from_ref).iter().filter_map(|part| {
        let response = &part["functionResponse"]["response"];
        let candidates = [field(response, &["error", "output"]), response, &part["text"]];
        let found = candidates.into_iter().find(|it| !it.is_null());
        found.or(Some(part).filter(|part| part.is_string())).map(json::display)
    });
    ChatMessage {
        is_error: call["status"].as_str().map(|status| matches!(status, "error" | "cancelled")),
        ..ChatMessage::tool_result(text(&call["id"]), texts.collect::<Vec<_>>().join("\n"))
    }
}

/// `input` includes the cache but not tool prompts, and `output` leaves out thinking.
pub(super) fn usage(tokens: &Value) -> Usage {
    let count = |key: &str| json::count(&tokens[key]);
    let sum = |main, beside| Some(count(main)? + count(beside).unwrap_or(0));
    let tokens = ReportedTokens {
        input: sum("input", "tool"),
        output: sum("output", "thoughts"),
        cache_read: count("cached"),
        total: count("total"),
        may_hide_thinking: count("thoughts").is_none(),
        ..ReportedTokens::default()
    };
    tokens.into_usage()
}
