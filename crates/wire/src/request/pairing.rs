//! The APIs refuse a conversation unless each tool call is followed at once by its one result.
//! Recordings do not always meet that rule.

use std::collections::{BTreeSet, HashSet};

use loopscope_trace::{ChatMessage, Message, Role};

use super::{Adaptation, Request};
use crate::portable_name;

const NO_RESULT: &str = "No result was recorded for this call.";

/// Which ids of tool calls an API accepts.
pub(crate) struct CallIdRules {
    pub is_valid: fn(&str) -> bool,
    /// Whether a later message may use an id again.
    pub allows_reuse: bool,
}

/// The request's messages, with results after their calls and ids that meet `rules`.
pub(super) fn paired(
    request: &Request,
    rules: &CallIdRules,
    adaptations: &mut BTreeSet<Adaptation>,
) -> Vec<ChatMessage> {
    let mut waiting: Vec<Option<&Message>> =
        request.messages.messages().into_iter().map(Some).collect();
    let mut used_ids = HashSet::new();
    let mut paired = Vec::with_capacity(waiting.len());
    for position in 0..waiting.len() {
        let Some(recorded) = waiting[position].take() else { continue };
        let mut message = ChatMessage::clone(recorded);
        if !request.own_messages.contains(&recorded.hash()) {
            // A dialect keeps in `extra` what it sends back with a model's own reply.
            message.extra.clear();
            if !std::mem::take(&mut message.reasoning).is_empty() {
                adaptations.insert(Adaptation::ReasoningDropped);
            }
        }
        if message.role == Role::Tool {
            adaptations.insert(Adaptation::ResultOrphaned);
            message =
                ChatMessage { role: Role::User, content: message.content, ..Default::default() };
        }
        if message.role != Role::Assistant {
            message.tool_calls.clear();
        }
        if rules.allows_reuse {
            used_ids.clear();
        }
        let mut results = Vec::new();
        for (number, call) in message.tool_calls.iter_mut().enumerate() {
            let found = take_result(&mut waiting[position..], &call.id);
            if !(rules.is_valid)(&call.id) || !used_ids.insert(call.id.clone()) {
                call.id = format!("call_{position}_{number}");
            }
            call.name = portable_name(&call.name);
            let (order, mut result) = found.unwrap_or_else(|| {
                adaptations.insert(Adaptation::ResultMissing);
                (usize::MAX, ChatMessage::new(Role::Tool, NO_RESULT))
            });
            result.tool_call_id = Some(call.id.clone());
            results.push((order, result));
        }
        results.sort_by_key(|(order, _)| *order);
        paired.push(message);
        paired.extend(results.into_iter().map(|(_, result)| result));
    }
    paired
}

/// Takes the result of the call `id` out of the messages that follow the call.
fn take_result(later: &mut [Option<&Message>], id: &str) -> Option<(usize, ChatMessage)> {
    let mut first_unnamed = None;
    let mut follows_directly = true;
    let mut named = None;
    for (position, message) in later.iter().enumerate() {
        let Some(message) = message else { continue };
        let answers = message.tool_call_id.as_deref().unwrap_or_default();
        if message.role != Role::Tool {
            follows_directly = false;
            // From here on the id belongs to a newer call.
            if message.tool_calls.iter().any(|call| call.id == id) {
                break;
            }
        } else if answers == id {
            named = Some(position);
            break;
        } else if follows_directly && (answers.is_empty() || id.is_empty()) {
            first_unnamed.get_or_insert(position);
        }
    }
    let position = first_unnamed.filter(|_| id.is_empty()).or(named).or(first_unnamed)?;
    Some((position, ChatMessage::clone(later[position].take()?)))
}
