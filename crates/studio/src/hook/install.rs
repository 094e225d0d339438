//! Putting the hook into a coding agent's settings, and taking it out again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use loopscope_trace::{BrakeAction, json};
use serde::Serialize;
use serde_json::{Value, json};

use super::json_edit::JsonText;
use super::protocol::HookEvent;
use super::{CodingAgent, HookRules};
use crate::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

const TRUST: &str = "Codex skips a hook until you have trusted it. Start `codex`, \
    type /hooks, and review and trust Loopscope's hooks. Do so again whenever you install other \
    brakes. Loopscope does not do this for you.";
const ONLY_BLOCKS: &str = "Codex lets no hook end a turn. After a stop, each tool call is refused \
    with the reason until you write again.";
const NEW_SESSIONS: &str = "It holds for the sessions that you start from now on.";

/// The settings file of one agent.
#[derive(Clone, Debug, Serialize)]
pub struct HookTarget {
    pub agent: CodingAgent,
    pub file: PathBuf,
}

/// A change to such a file, to be shown before it is made.
#[derive(Clone, Debug, Serialize)]
pub struct HookChange {
    #[serde(flatten)]
    pub target: HookTarget,
    /// The command that the agent will run.
    pub command: Option<String>,
    /// A unified diff. Empty if the file is as it should be.
    pub diff: String,
    /// What the user has to know or do.
    pub notes: Vec<String>,
    /// The file's text, or `None` where there is no file.
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
}

impl HookTarget {
    /// The user's own settings for `agent`, or those of one `project`.
    pub fn new(agent: CodingAgent, project: Option<&Path>) -> Result<Self> {
        let (variable, folder, name) = match (agent, project) {
            (CodingAgent::Claude, None) => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            // The command names a path on this machine, so it stays out of the shared file.
            (CodingAgent::Claude, Some(_)) => ("", ".claude", "settings.local.json"),
            (CodingAgent::Codex, _) => ("CODEX_HOME", ".codex", "hooks.json"),
        };
        let named = || std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder = match project {
            Some(project) => Some(project.join(folder)),
            None => named().or_else(|| Some(dirs::home_dir()?.join(folder))),
        };
        let homeless = || Error::failed("this account has no home folder").hint("Use --settings.");
        Ok(Self { agent, file: folder.ok_or_else(homeless)?.join(name) })
    }

    /// The agents that this user has run, as their folders show.
    pub fn agents_in_use() -> Result<Vec<CodingAgent>> {
        let is_used = |agent: &CodingAgent| {
            Self::new(*agent, None).is_ok_and(|it| it.file.parent().is_some_and(Path::is_dir))
        };
        let used =
            Vec::from_iter([CodingAgent::Claude, CodingAgent::Codex].into_iter().filter(is_used));
        match used.is_empty() {
            true => Err(Error::usage("no settings of Claude Code or Codex were found")
                .hint("Name the agent: claude or codex.")),
            false => Ok(used),
        }
    }

    /// The change that makes `rules` the file's one Loopscope hook. `None` takes it out.
    pub fn plan(self, rules: Option<&HookRules>) -> Result<HookChange> {
        let (before, program) = (self.read()?, std::env::current_exe().map_err(Error::failed)?);
        let text = before.as_deref().unwrap_or_default();
        let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let body = Some(&text[mark.len()..]).filter(|it| !it.trim().is_empty()).unwrap_or("{}\n");
        let settings = self.check(body)?;
        let command = rules.map(|rules| command_for(&program, rules)).transpose()?;
        let mut edited = JsonText(body.to_owned());
        for event in HookEvent::HANDLED {
            let is_wanted = rules.is_some_and(|rules| event.concerns(rules));
            let wanted = command.as_deref().filter(|_| is_wanted);
            set_hook(&mut edited, &event.to_string(), wanted, &program);
        }
        let after = match edited.0 {
            same if same == body => before.clone(),
            // It held nothing else. A link is someone's arrangement, and stays.
            empty if empty.trim() == "{}" && !self.file.is_symlink() => None,
            changed => Some(format!("{mark}{changed}")),
        };
        let (name, new) = (self.file.display().to_string(), after.as_deref().unwrap_or_default());
        let diff = similar::TextDiff::from_lines(text, new);
        // The lines around the change could hold a key.
        let diff = diff.unified_diff().context_radius(0).header(&name, &name).to_string();
        let notes = rules.map(|rules| self.notes(rules, &settings)).unwrap_or_default();
        Ok(HookChange { target: self, command, diff, notes, before, after })
    }

    fn read(&self) -> Result<Option<String>> {
        match std::fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| self.unusable(error)),
        }
    }

    fn check(&self, text: &str) -> Result<Value> {
        let settings: Value = serde_json::from_str(text)
            .map_err(|error| self.unusable(format!("it is not valid JSON: {error}")))?;
        let is_listed = |hooks: &Value| {
            let mut events = HookEvent::HANDLED.iter().filter_map(|it| hooks.get(it.to_string()));
            hooks.is_object() && events.all(Value::is_array)
        };
        match settings.is_object() && settings.get("hooks").is_none_or(is_listed) {
            true => Ok(settings),
            false => {
                Err(self.unusable("it should be an object whose `hooks` has a list for each event"))
            }
        }
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("{} was not changed: {cause}", self.file.display()))
    }

    fn notes(&self, rules: &HookRules, settings: &Value) -> Vec<String> {
        let (is_codex, brakes) = (self.agent == CodingAgent::Codex, &rules.brakes);
        let notes = [
            (is_codex, TRUST),
            (is_codex && !brakes.is_empty(), ONLY_BLOCKS),
            (!is_codex, NEW_SESSIONS),
            (
                settings["disableAllHooks"] == true,
                "No hook runs while this file sets disableAllHooks.",
            ),
            (
                brakes.no_improvement.is_some() || brakes.stop_when_verified.is_some(),
                "no_improvement and stop_when_verified never trip here: a session's log has no verification.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

impl HookChange {
    /// Makes the change, unless the file is no longer the one that it was shown for.
    pub fn apply(&self) -> Result<()> {
        if self.target.read()? != self.before {
            return Err(self
                .target
                .unusable("something else has just written to it")
                .hint("Try again."));
        }
        let done = match &self.after {
            _ if self.after == self.before => Ok(()),
            Some(text) => replace_file(&self.target.file, text),
            None => std::fs::remove_file(&self.target.file),
        };
        done.map_err(|error| self.target.unusable(error))
    }
}

/// At one stroke, through any link, and with the permissions that the file had.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// A preset is written out as its brakes, so that the hook never needs the store.
fn command_for(program: &Path, rules: &HookRules) -> Result<String> {
    let mut words = vec![program.display().to_string(), "hook".into()];
    let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
    let name = |value: Value| json::display(&value).into_owned();
    for (key, value) in rules.brakes.to_object() {
        add("--brake", format!("{key}={}", name(value)));
    }
    if rules.on_brake != BrakeAction::Stop {
        add("--on-brake", rules.on_brake.to_string());
    }
    let reading = &rules.reading;
    reading.rounds.iter().for_each(|rule| add("--rounds", name(json!(rule))));
    reading.assumed_model.iter().for_each(|model| add("--assume-model", model.clone()));
    reading.ignore_keys.iter().for_each(|keys| add("--ignore-keys", keys.join(",")));
    reading.arbiters.iter().for_each(|arbiter| add("--arbiter", arbiter.clone()));
    for (tool, kind) in &reading.tools {
        add("--tool", format!("{tool}={}", name(json!(kind))));
    }
    words.extend(rules.checks_report.then(|| "--check-report".into()));
    // A word with `=` needs no quotes after the program's name, and reads better without.
    let quote = |word: &String| match shlex::try_quote(&word.replace('=', "")) {
        Ok(std::borrow::Cow::Borrowed(_)) => Ok(word.clone()),
        _ => shlex::try_quote(word).map(Into::into).map_err(Error::usage),
    };
    Ok(words.iter().map(quote).collect::<Result<Vec<String>>>()?.join(" "))
}

/// Leaves `event` with one hook of ours that runs `command`, or with none.
fn set_hook(text: &mut JsonText, event: &str, command: Option<&str>, program: &Path) {
    let groups = text.get(&["hooks", event]).unwrap_or_default();
    let mut ours = Vec::new();
    for (group, fields) in groups.as_array().into_iter().flatten().enumerate() {
        let handlers = fields["hooks"].as_array().into_iter().flatten().enumerate();
        let handlers = handlers.filter(|(_, handler)| is_ours(handler, program));
        ours.extend(handlers.map(|(at, _)| (group.to_string(), at.to_string())));
    }
    // Codex trusts a hook by its position, so ours is changed where it stands.
    for (number, (group, at)) in ours.iter().enumerate().rev() {
        let path = ["hooks", event, group, "hooks", at, "command"];
        match command.filter(|_| number == 0) {
            Some(command) => text.replace(&path, &command.into()),
            None => remove_handler(text, &path[..5]),
        }
    }
    let Some(command) = command.filter(|_| ours.is_empty()) else { return };
    let group = json!({"hooks": [{"type": "command", "command": command}]});
    match text.get(&["hooks"]) {
        _ if groups.is_array() => text.append(&["hooks", event], None, &group),
        Some(_) => text.append(&["hooks"], Some(event), &json!([group])),
        None => text.append(&[], Some("hooks"), &json!({event: [group]})),
    }
}

/// Removes the handler at `path`, with the group, the event and the `hooks` that it leaves empty.
fn remove_handler(text: &mut JsonText, path: &[&str]) {
    text.remove(path);
    for (list, holder) in [(4, 3), (2, 2), (1, 1)] {
        if !text.get(&path[..list]).is_some_and(|it| it == json!([]) || it == json!({})) {
            return;
        }
        text.remove(&path[..holder]);
    }
}

fn is_ours(handler: &Value, program: &Path) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let [first, second, ..] = &words[..] else { return false };
    let first = Path::new(first);
    second == "hook" && (first == program || first.file_stem().is_some_and(|it| it == "loopscope"))
}
