//! Claude Code's settings and its log.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use loopscope_models::Providers;
use loopscope_trace::json::{flag, text};
use loopscope_trace::{ChatMessage, Content, Part, Role, Timestamp};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::arguments::{options_of, values};
use super::{CodingAgent, Resumption, new_uuid, uuid};
use crate::Workdir;

const ADDRESS: &str = "ANTHROPIC_BASE_URL";
const ROUTE: &str = "claude-code";
const OTHER_SERVICES: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
/// Attachments from which a resumed session takes permissions, or a call to make.
const GRANTS: [&str; 3] = ["command_permissions", "auto_mode", "hook_deferred_tool"];

pub(super) struct Settings {
    /// Those of `--settings`.
    given: Value,
    /// The user's, the project's and the local ones, each of which overrides those before it.
    files: Vec<Value>,
}

impl Settings {
    /// Claude Code itself passes over, or reports, settings that cannot be read.
    pub fn read(arguments: &[String], folder: &Path) -> Self {
        let read = |path: &Path| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok();
        let given = values(arguments, &["--settings"]).next_back();
        let given = given
            .and_then(|(_, it)| serde_json::from_str(it).ok().or_else(|| read(&folder.join(it))));
        let sources = values(arguments, &["--setting-sources"]).next_back();
        let is_read = |source: &str| sources.is_none_or(|(_, list)| list.contains(source));
        let files = [
            ("user", CodingAgent::ClaudeCode.home().join("settings.json")),
            ("project", folder.join(".claude/settings.json")),
            ("local", folder.join(".claude/settings.local.json")),
        ];
        let files = files.iter().filter(|it| is_read(it.0)).filter_map(|it| read(&it.1)).collect();
        Self { given: given.filter(Value::is_object).unwrap_or(json!({})), files }
    }

    fn variable(&self, name: &str) -> Option<&Value> {
        self.files.iter().chain([&self.given]).rev().find_map(|it| it["env"].get(name))
    }

    fn address(&self) -> Option<&str> {
        self.variable(ADDRESS)?.as_str().filter(|it| !it.is_empty())
    }

    pub fn other_service(&self) -> Option<String> {
        let is_on = |name: &&str| {
            let value = self.variable(name).cloned().or(std::env::var(name).ok().map(Value::from));
            value.is_some_and(|it| it == "1" || it == 1 || flag(&it) == Some(true))
        };
        OTHER_SERVICES.into_iter().find(is_on).map(Into::into)
    }

    pub fn add_to(&self, providers: Providers) -> Providers {
        match self.address() {
            Some(address) => providers.with_route(ROUTE, (ROUTE, address), "anthropic", true),
            None => providers,
        }
    }

    pub fn route(
        &self,
        arguments: &mut Vec<String>,
        env: &mut BTreeMap<String, String>,
        workdir: &Workdir,
        url: &str,
    ) -> io::Result<Option<NamedTempFile>> {
        // With this it says which of its agents makes each request.
        env.insert("CLAUDE_CODE_GATEWAY_HINT_HEADERS".into(), "1".into());
        if self.address().is_none() {
            return Ok(None);
        }
        // Only the last `--settings` is read, so ours holds the user's too.
        let mut settings = self.given.clone();
        let mut variables = settings["env"].as_object().cloned().unwrap_or_default();
        variables.insert(ADDRESS.into(), format!("{url}/{ROUTE}").into());
        settings["env"] = variables.into();
        let (mut file, path) = workdir.temporary_file()?;
        file.write_all(settings.to_string().as_bytes())?;
        arguments.insert(options_of(arguments).len(), format!("--settings={}", path.display()));
        Ok(Some(file))
    }
}

/// The log holds `git status` and the latest commits. With changes pending, no commit is the start.
pub(super) fn commit_in<'a>(mut log: impl Iterator<Item = &'a Value>) -> Option<String> {
    let status = log.find_map(|it| it["attachment"]["context"]["gitStatus"].as_str())?;
    let (_, commits) = status.split_once("Status:\n(clean)\n\nRecent commits:\n")?;
    commits.split_whitespace().next().map(Into::into)
}

pub(super) fn conversation_in(log: Vec<Value>) -> Vec<Value> {
    // Each line names the one before it, so a line that is left out hands on its own parent.
    let mut left_out: HashMap<String, Value> = HashMap::new();
    let mut kept = Vec::new();
    for line in log {
        let Value::Object(mut line) = line else { continue };
        let id = line.get("uuid").and_then(Value::as_str).map(str::to_owned);
        let (Some(id), Some(parent)) = (id, line.get_mut("parentUuid")) else { continue };
        if let Some(earlier) = left_out.get(text(parent)) {
            *parent = earlier.clone();
        }
        line.remove("permissionMode");
        let line = Value::Object(line);
        if GRANTS.contains(&text(&line["attachment"]["type"])) {
            left_out.insert(id, line["parentUuid"].clone());
        } else if flag(&line["isSidechain"]) != Some(true) {
            kept.push(line);
        }
    }
    kept
}

pub(super) fn log_of(messages: &[&ChatMessage]) -> Vec<Value> {
    let now = Timestamp::from(SystemTime::now());
    let line = |(message, number): (&&ChatMessage, u64)| {
        let role = if message.role == Role::Assistant { "assistant" } else { "user" };
        let mut body = json!({"role": role, "content": blocks(message)});
        if message.role == Role::Assistant {
            body["id"] = format!("msg_{number}").into();
            body["usage"] = json!({"input_tokens": 0, "output_tokens": 0});
        }
        json!({
            "type": role, "message": body, "isSidechain": false, "uuid": uuid(number),
            "parentUuid": (number > 1).then(|| uuid(number - 1)),
            "timestamp": now.plus_millis(number as f64 - messages.len() as f64),
        })
    };
    messages.iter().zip(1..).map(line).collect()
}

fn blocks(message: &ChatMessage) -> Vec<Value> {
    let parts = match &message.content {
        Some(Content::Parts(parts)) => parts.clone(),
        _ => vec![Part::text(message.text())],
    };
    let block = |part: &Part| match part.as_image_url() {
        Some(url) => {
            let (kind, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
            Some(
                json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}),
            )
        }
        None => (part.as_text() != Some("")).then(|| part.0.clone()),
    };
    let blocks = parts.iter().filter_map(block);
    if message.role == Role::Tool {
        return vec![json!({
            "type": "tool_result", "tool_use_id": message.tool_call_id,
            "content": blocks.collect::<Value>(), "is_error": message.is_error == Some(true),
        })];
    }
    let calls = message.tool_calls.iter();
    blocks
        .chain(calls.map(
            |it| json!({"type": "tool_use", "id": it.id, "name": it.name, "input": it.args()}),
        ))
        .collect()
}

pub(super) fn lay_out(
    session: &Resumption<'_>,
    env: &mut BTreeMap<String, String>,
) -> io::Result<String> {
    let id = new_uuid()?;
    let path = session.place.join(format!("{id}.jsonl"));
    let line = |line: &Value| {
        let mut line = line.clone();
        (line["sessionId"], line["cwd"]) = (json!(id), session.folder().to_string_lossy().into());
        line
    };
    session.write(&path, session.log.iter().map(line))?;
    // What a fork learns must not turn up in the user's own sessions.
    env.insert("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into());
    Ok(path.display().to_string())
}
