//! Logs in which several agents speak in turn: AutoGen's and AG2's, and those of Who&When.
//!
//! Labelled sets keep their labels and reference answers beside the log. Those are never read, so
//! that no finding can rest on them.

mod team;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{End, EndStatus, Role, json};
use serde_json::Value;

use self::team::Team;
use super::Format;
use super::log_reader::{self, Log};
use crate::Draft;
use crate::agent_log;
use crate::fields::{dollars, field, list, text};

pub(super) const FORMAT: Format = Format {
    name: "group-chat",
    recognises: |records| is_group(records) || records.iter().any(is_log),
    reader: log_reader::reader::<Team>,
};

fn is_log(record: &Value) -> bool {
    let messages = messages_of(record);
    let has_speakers = messages.iter().any(|it| it["content"].is_string() && is_named(it));
    let is_known_envelope = record["chat_history"].is_array() || record["history"].is_array();
    is_group(messages) || is_known_envelope && has_speakers
}

fn is_named(message: &Value) -> bool {
    let role = message["role"].as_str();
    role.is_some_and(|role| Role::parse(role).is_none())
        || message["name"].is_string() && role.and_then(Role::parse) != Some(Role::Tool)
}

/// A chat with one assistant is not a group, even where it and its user have names.
fn is_group(messages: &[Value]) -> bool {
    if messages.iter().any(team::is_agentchat_message) {
        return true;
    }
    let role = |message: &Value| Role::parse(text(&message["role"]));
    let spoken = messages.iter().filter(|it| !matches!(role(it), Some(Role::Tool | Role::System)));
    let (mut speakers, mut opener) = (HashMap::<_, HashSet<_>>::default(), None);
    for message in spoken {
        let is_message = message.get("content").is_some() || message["tool_calls"].is_array();
        let is_foreign = message["type"].is_string() || !is_message;
        let is_attributed = is_named(message) || field(message, &["speaker", "sender"]).is_string();
        if is_foreign || !is_attributed && message["role"] != "human" {
            return false;
        }
        opener.get_or_insert(role(message));
        speakers.entry(role(message)).or_default().insert(team::speaker(message).0);
    }
    // In AutoGen's chat of two, whoever opens it has the assistant's role.
    speakers.values().any(|names| names.len() > 1)
        || opener == Some(Some(Role::Assistant)) && speakers.len() > 1
}

fn messages_of(log: &Value) -> &[Value] {
    let states = log["agent_states"].as_object().into_iter().flatten();
    let threads = states.map(|(_, state)| &state["message_thread"]);
    let lists = [&log["history"], &log["chat_history"], &result_of(log)["messages"]];
    lists.into_iter().chain(threads).map(list).find(|it| !it.is_empty()).unwrap_or(&[])
}

/// AutoGen Studio wraps a team's result.
fn result_of(log: &Value) -> &Value {
    log.get("task_result").unwrap_or(log)
}

impl Log for Team {
    fn is_whole(record: &Value) -> bool {
        !messages_of(record).is_empty()
    }

    fn read_whole(draft: &mut Draft, log: &Value, title: Option<String>) {
        read_log(draft, log, title.as_deref());
    }

    fn check_entry(record: &Value) -> Result<(), String> {
        if field(record, &["role", "name", "source", "speaker", "sender"]).is_null() {
            return Err("not a group chat's message: it names no speaker".into());
        }
        Ok(())
    }

    fn begin_bare(draft: &mut Draft, title: Option<String>) -> Self {
        draft.header.name = title;
        Self::new(draft, &Value::Null)
    }

    fn read_entry(&mut self, draft: &mut Draft, message: &Value) {
        self.read(draft, message);
    }
}

fn read_log(draft: &mut Draft, log: &Value, title: Option<&str>) {
    draft.header.task = json::name(field(log, &["question", "task"]));
    // Who&When's files are only numbered.
    draft.header.name = match (title, &draft.header.task) {
        (Some(title), Some(task)) if title.parse::<u32>().is_ok() => {
            let opening = task.lines().next().unwrap_or_default();
            Some(format!("{title}: {}", loopscope_trace::truncate(opening, 60)))
        }
        _ => title.map(str::to_owned),
    };
    let mut team = Team::new(draft, &log["system_prompt"]);
    messages_of(log).iter().for_each(|message| team.read(draft, message));

    let reason = text(&result_of(log)["stop_reason"]);
    let limits = ["Maximum number of", "Max rounds", "Token usage limit", "Timeout of"];
    let at_limit = limits.iter().any(|limit| reason.starts_with(limit));
    let status = if at_limit { EndStatus::BudgetExceeded } else { EndStatus::Unknown };
    let end = with_totals(agent_log::ending(status, reason), &log["cost"]);
    let passed = json::flag(field(log, &["is_correct", "is_corrected"]));
    agent_log::finish(draft, agent_log::judged(end, passed));
}

/// AG2 states a chat's usage for each model, and what it cost without the replies from its cache.
fn with_totals(mut end: End, cost: &Value) -> End {
    let spent = &cost["usage_excluding_cached_inference"];
    for (_, usage) in spent.as_object().into_iter().flatten() {
        end.usage += loopscope_trace::read_usage(usage);
    }
    End { cost_usd: dollars(&spent["total_cost"]), ..end }
}
