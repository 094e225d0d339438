//! The output of the resolver, which works on a GitHub issue. It writes each event's own fields and
//! nothing else: no id, source or time.

use loopscope_trace::{End, EndStatus, json};
use serde_json::{Value, json};

use crate::agent_log;
use crate::fields::{list, text};

pub(super) fn is_output(record: &Value) -> bool {
    record["issue"].is_object() && record["history"].is_array() && record.get("git_patch").is_some()
}

pub(super) fn name(output: &Value) -> Option<String> {
    let issue = &output["issue"];
    let [owner, repo, number] = ["owner", "repo", "number"].map(|key| json::name(&issue[key]));
    Some(format!("{}/{}#{}", owner?, repo?, number?))
}

/// The history as classic events.
pub(super) fn events(output: &Value) -> impl Iterator<Item = Value> {
    // The user opens, and then speaks only when the agent waits for an answer.
    let (mut is_users_turn, mut last_action) = (true, None);
    list(&output["history"]).iter().enumerate().map(move |(id, fields)| {
        if super::is_event(fields) {
            return fields.clone();
        }
        let mut args = fields.as_object().cloned().unwrap_or_default();
        let Some(action) = args.shift_remove("action") else {
            return json!({"id": id, "observation": fields["observation"], "cause": last_action,
                          "content": fields["content"], "extras": fields});
        };
        let is_message = action == "message";
        let source = if is_message && is_users_turn { "user" } else { "agent" };
        if is_message {
            is_users_turn = source == "agent" && fields["wait_for_response"] == true;
        }
        last_action = Some(id);
        args.retain(|_, value| !value.is_null());
        json!({"id": id, "source": source, "action": action, "args": args})
    })
}

/// A model judges whether the issue was resolved, so `success` verifies nothing.
pub(super) fn ending(output: &Value) -> Option<End> {
    let explanation = output.get("result_explanation").unwrap_or(&output["success_explanation"]);
    let is_success = json::flag(&output["success"]).filter(|_| is_output(output))?;
    let status = if is_success { EndStatus::Succeeded } else { EndStatus::Failed };
    Some(agent_log::ending(status, text(explanation)))
}
