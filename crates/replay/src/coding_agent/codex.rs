//! Codex's settings, its home folder and its log.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use loopscope_models::Providers;
use loopscope_trace::json::text;
use loopscope_trace::{ChatMessage, Content, Part, Role, Timestamp};
use serde_json::{Value, json};
use toml::Table;

use super::arguments::{has, values};
use super::{CodingAgent, Resumption, TOKEN_HEADER, WITHOUT_TOKEN, new_uuid};
use crate::workspace::links;

const ROUTE: &str = "codex";
/// Codex's own provider has one server for keys, and another for users who signed in.
const API: &str = "https://api.openai.com/v1";
const CHATGPT: (&str, &str) = ("chatgpt", "https://chatgpt.com/backend-api/codex");
const TOKEN_VARIABLE: &str = "LOOPSCOPE_RECORDER_TOKEN";
const OVERRIDE: [&str; 2] = ["-c", "--config"];
/// The folders in its home that hold what sessions leave behind.
const STATE: &str = "sessions archived_sessions log memories shell_snapshots thread-writer-locks tmp \
    .tmp worktrees";
/// The events of a log that change what the model is sent.
const TURN_EVENTS: &str = "user_message task_started task_complete turn_started turn_complete \
    turn_aborted thread_rolled_back";

/// The layers of its settings, each of which overrides those before it.
struct Config(Vec<Table>);

impl Config {
    /// Codex itself reports settings that cannot be read.
    fn read(arguments: &[String]) -> Self {
        let home = CodingAgent::Codex.home();
        let profile = values(arguments, &["-p", "--profile"]).next_back();
        let mut paths = vec!["/etc/codex/config.toml".into()];
        paths
            .extend((!has(arguments, &["--ignore-user-config"])).then(|| home.join("config.toml")));
        paths.extend(profile.map(|(_, name)| home.join(format!("{name}.config.toml"))));
        let files = paths.iter().filter_map(|path| fs::read_to_string(path).ok()?.parse().ok());
        // A value that is not TOML is text.
        let given = values(arguments, &OVERRIDE).filter_map(|(_, setting)| {
            let (key, value) = setting.split_once('=')?;
            setting.parse().or_else(|_| format!("{key}={}", quoted(value)).parse()).ok()
        });
        Self(files.chain(given).collect())
    }

    fn get(&self, path: &[&str]) -> Option<&toml::Value> {
        let (first, rest) = path.split_first()?;
        self.0
            .iter()
            .rev()
            .find_map(|layer| rest.iter().try_fold(layer.get(*first)?, |it, key| it.get(*key)))
    }

    fn text(&self, path: &[&str]) -> Option<String> {
        self.get(path)?.as_str().map(Into::into)
    }
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}

/// Where Codex would send its calls.
pub(super) enum Server {
    /// Its own provider, at another address if the user gave one.
    OpenAi(Option<String>),
    Custom {
        id: String,
        address: String,
        has_openai_key: bool,
    },
    /// Another of its own providers, whose address cannot be set.
    Other(String),
}

impl Server {
    pub fn read(arguments: &[String]) -> Self {
        let config = Config::read(arguments);
        if has(arguments, &["--oss"]) {
            return Self::Other("--oss".into());
        }
        match config.text(&["model_provider"]).filter(|id| id != "openai") {
            None => Self::OpenAi(config.text(&["openai_base_url"])),
            Some(id) => match config.text(&["model_providers", &id, "base_url"]) {
                Some(address) => {
                    let key = config.text(&["model_providers", &id, "env_key"]);
                    Self::Custom {
                        has_openai_key: key.as_deref() == Some("OPENAI_API_KEY"),
                        id,
                        address,
                    }
                }
                None => {
                    Self::Other(format!("the provider {id}, which has no base_url in its settings"))
                }
            },
        }
    }

    pub fn other_service(&self) -> Option<String> {
        if let Self::Other(service) = self { Some(service.clone()) } else { None }
    }

    pub fn add_to(&self, providers: Providers) -> Providers {
        match self {
            Self::OpenAi(None) => providers
                .with_route(ROUTE, (ROUTE, API), "openai", true)
                .with_route(CHATGPT.0, CHATGPT, "openai", true),
            Self::OpenAi(Some(address)) => {
                providers.with_route(ROUTE, (ROUTE, address), "openai", true)
            }
            Self::Custom { id, address, has_openai_key } => {
                providers.with_route(ROUTE, (id, address), "openai", *has_openai_key)
            }
            Self::Other(_) => providers,
        }
    }

    pub fn route(
        &self,
        arguments: &mut Vec<String>,
        env: &mut BTreeMap<String, String>,
        url: &str,
        is_fork: bool,
    ) {
        let (origin, token) = url.rsplit_once('/').unwrap_or_default();
        let served_by_us = |id: &str| {
            let address = format!("{origin}/{WITHOUT_TOKEN}/{ROUTE}/v1");
            vec![
                format!("model_providers.{id}.base_url={}", quoted(&address)),
                format!(
                    "model_providers.{id}.env_http_headers.{TOKEN_HEADER}={}",
                    quoted(TOKEN_VARIABLE)
                ),
            ]
        };
        let mut settings = match self {
            Self::Other(_) => return,
            Self::Custom { id, .. } => served_by_us(id),
            // Its own provider takes no header. A recorded session must keep that provider, or the
            // user could not resume it; and a recording's token spends no key of ours.
            Self::OpenAi(_) if !is_fork => {
                vec![format!("openai_base_url={}", quoted(&format!("{url}/{ROUTE}/v1")))]
            }
            Self::OpenAi(_) => {
                let provider = [
                    r#"model_provider="loopscope""#,
                    r#"model_providers.loopscope.name="OpenAI""#,
                    "model_providers.loopscope.requires_openai_auth=true",
                ];
                provider.map(String::from).into_iter().chain(served_by_us("loopscope")).collect()
            }
        };
        // The recorder reads plain JSON.
        settings.push("features.enable_request_compression=false".into());
        env.insert(TOKEN_VARIABLE.into(), token.into());
        set(arguments, settings);
    }
}

/// Adds `settings` after the user's own, which they would replace if they followed a subcommand.
fn set(arguments: &mut Vec<String>, settings: Vec<String>) {
    let end = values(arguments, &OVERRIDE).next_back().map_or(0, |(position, _)| position + 1);
    arguments.splice(end..end, settings.into_iter().flat_map(|it| [OVERRIDE[0].into(), it]));
}

/// The route that serves a request to `route`. Only the request shows how the user signed in.
pub(crate) fn route_of_request<'a>(
    route: &'a str,
    providers: &Providers,
    header: impl Fn(&str) -> Option<String>,
    key: Option<&str>,
) -> &'a str {
    let is_paired =
        || providers.at_route("openai").is_ok_and(|it| key.is_some() && it.key.as_deref() == key);
    if route != ROUTE || providers.at_route(CHATGPT.0).is_err() {
        route
    } else if header("chatgpt-account-id").is_some() {
        CHATGPT.0
    } else if is_paired() {
        // The key in `OPENAI_API_KEY` belongs to the server in `OPENAI_BASE_URL`.
        "openai"
    } else {
        route
    }
}

pub(super) fn commit_in<'a>(mut log: impl Iterator<Item = &'a Value>) -> Option<String> {
    let first = log.next()?;
    first.get("payload").unwrap_or(first)["git"]["commit_hash"].as_str().map(Into::into)
}

pub(super) fn conversation_in(log: Vec<Value>) -> Vec<Value> {
    let line = |mut line: Value| {
        let (kind, payload) = match line.get_mut("payload").map(Value::take) {
            Some(payload) => (text(&line["type"]).to_owned(), payload),
            // The oldest logs have their items without an envelope.
            None => ("response_item".into(), line.get("type").map(|_| line.clone())?),
        };
        let is_turn_event = TURN_EVENTS.split_whitespace().any(|it| payload["type"] == it);
        let is_kept = matches!(kind.as_str(), "response_item" | "compacted")
            || (kind == "event_msg" && is_turn_event);
        is_kept.then(|| json!({"type": kind, "payload": payload}))
    };
    log.into_iter().filter_map(line).collect()
}

pub(super) fn log_of(messages: &[&ChatMessage]) -> Vec<Value> {
    let (mut items, mut free_form) = (Vec::new(), HashSet::new());
    for message in messages {
        let id = message.tool_call_id.as_deref().unwrap_or_default();
        match message.role {
            Role::Tool => {
                let kind = if free_form.contains(id) {
                    "custom_tool_call_output"
                } else {
                    "function_call_output"
                };
                items.push(json!({"type": kind, "call_id": id, "output": message.text()}));
            }
            Role::Assistant if message.text().is_empty() => {}
            role => items.push(json!({"type": "message", "role": role, "content": parts(message)})),
        }
        for call in &message.tool_calls {
            let (kind, field) = if call.args().is_object() {
                ("function_call", "arguments")
            } else {
                free_form.insert(call.id.as_str());
                ("custom_tool_call", "input")
            };
            items.push(
                json!({"type": kind, "call_id": call.id, "name": call.name, field: call.arguments}),
            );
        }
    }
    items.into_iter().map(|item| json!({"type": "response_item", "payload": item})).collect()
}

fn parts(message: &ChatMessage) -> Vec<Value> {
    let kind = if message.role == Role::Assistant { "output_text" } else { "input_text" };
    let part = |part: &Part| match part.as_image_url() {
        Some(url) => Some(json!({"type": "input_image", "image_url": url})),
        None => Some(json!({"type": kind, "text": part.as_text()?})),
    };
    match &message.content {
        Some(Content::Parts(parts)) => parts.iter().filter_map(part).collect(),
        _ => vec![json!({"type": kind, "text": message.text()})],
    }
}

/// Codex resumes only a log that is in its home, so it gets a home of links to the user's own.
pub(super) fn lay_out(
    session: &Resumption<'_>,
    arguments: &mut Vec<String>,
    env: &mut BTreeMap<String, String>,
) -> io::Result<String> {
    let (id, now) = (new_uuid()?, Timestamp::from(SystemTime::now()));
    let header = json!({"type": "session_meta", "payload": {
        "id": id, "timestamp": now, "cwd": session.folder().to_string_lossy(),
        "originator": "codex_exec", "cli_version": "", "source": "exec",
    }});
    let lines = [header].into_iter().chain(session.log.iter().cloned()).map(|mut line| {
        line["timestamp"] = json!(now);
        line
    });
    let path = format!("sessions/2000/01/01/rollout-2000-01-01T00-00-00-{id}.jsonl");
    session.write(&session.place.join(path), lines)?;

    let (own, place) = (CodingAgent::Codex.home(), session.workdir.behind(session.place));
    for entry in fs::read_dir(&own).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_state = STATE.split_whitespace().any(|it| it == name)
            || [".sqlite", ".jsonl", "app-server"].iter().any(|part| name.contains(part));
        if !is_state {
            links::create(&entry.path(), &place.join(name), &entry.path())?;
        }
    }
    for variable in ["CODEX_HOME", "CODEX_SQLITE_HOME"] {
        env.insert(variable.into(), session.place.display().to_string());
    }
    set(arguments, trust_in_hooks(&own, session.place).into_iter().collect());
    Ok(id)
}

/// Codex notes the user's trust in a hook under the path of its file, and skips any other hook in
/// silence. A hook may be what forbids a command, so that trust holds for our link to the file too.
fn trust_in_hooks(own: &Path, place: &Path) -> Option<String> {
    let config = Config::read(&[]);
    let (own, place) = ([own.to_owned(), links::resolved(own)], links::resolved(place));
    let moved = |(key, state): (&String, &toml::Value)| {
        let inside = own.iter().find_map(|own| Path::new(key).strip_prefix(own).ok())?;
        Some((place.join(inside).display().to_string(), state.clone()))
    };
    let trusted: Table =
        config.get(&["hooks", "state"])?.as_table()?.iter().filter_map(moved).collect();
    (!trusted.is_empty()).then(|| format!("hooks.state={}", toml::Value::Table(trusted)))
}
