//! Brakes inside ordinary sessions of Claude Code and Codex, through their hooks.
//!
//! The agent starts `loopscope hook` before each tool call. That asks the session's helper process,
//! which keeps the log's reader and its analysis in memory. Nothing here waits for the store or
//! migrates it.

mod braking;
#[cfg(unix)]
mod helper;
mod history;
mod install;
mod json_edit;
mod log;
mod protocol;
mod report;
mod session;

use std::path::{Path, PathBuf};

use loopscope_analysis::lab::built_in_presets;
use loopscope_analysis::{Brakes, Settings};
use loopscope_store::Home;
use loopscope_trace::{BrakeAction, ContentHash};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::install::{HookChange, HookTarget};
use self::protocol::Input;
pub use self::protocol::{CodingAgent, hook_warning};
use self::session::Session;
use crate::lab::{BrakeChoice, Presets};
use crate::{Error, Result};

/// The folder, within the data folder, for each session's state and socket.
const FOLDER: &str = "hooks";

/// What a hook enforces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookRules {
    pub brakes: Brakes,
    pub on_brake: BrakeAction,
    /// Whether an agent whose report contradicts its last check is sent back.
    pub checks_report: bool,
    pub reading: Settings,
}

/// One call of the hook, as the helper gets it.
#[derive(Serialize, Deserialize)]
struct Request {
    rules: HookRules,
    input: Input,
}

/// Answers the hooks of coding agents.
pub struct Hooks {
    home: Home,
}

impl HookRules {
    /// The store in `home` is looked at only for a preset that is not built in.
    pub async fn new(
        home: &Path,
        choice: &BrakeChoice,
        on_brake: BrakeAction,
        checks_report: bool,
        reading: Settings,
    ) -> Result<Self> {
        let mut presets = built_in_presets();
        let is_built_in = |name: &String| presets.iter().any(|it| it.name == *name);
        if !choice.presets.iter().flatten().all(is_built_in) {
            presets = Presets::peek(home).await?;
        }
        let chosen = choice.among(&presets)?;
        if chosen.brakes.is_empty() && !checks_report {
            return Err(Error::usage("the hook has nothing to enforce")
                .hint("Give it --brake, --preset or --check-report."));
        }
        if !matches!(on_brake, BrakeAction::Stop | BrakeAction::Nudge) {
            return Err(Error::usage(format!("a hook can stop or nudge, but not {on_brake}")));
        }
        Ok(Self {
            reading: chosen.reading(reading)?,
            brakes: chosen.brakes,
            on_brake,
            checks_report,
        })
    }
}

impl Hooks {
    pub fn open(home: &Path) -> Result<Self> {
        let home = Home::create(home)?;
        let folder = home.private_folder(FOLDER);
        folder
            .map_err(|error| Error::failed(format!("the data folder cannot be used: {error}")))?;
        Ok(Self { home })
    }

    /// What to print for the agent, if anything. `input` is what it sent. This blocks.
    pub fn answer(&self, rules: HookRules, input: &[u8]) -> Result<Option<Value>> {
        let input: Input = serde_json::from_slice(input)
            .map_err(|error| Error::usage(format!("its input is not that of a hook: {error}")))?;
        if !input.concerns(&rules) {
            return Ok(None);
        }
        let input = input.with_full_path()?;
        // Two hooks with different rules may watch one session.
        let session = json!([input.session()?, rules]).to_string();
        let (key, request) = (ContentHash::of(session).short(), Request { rules, input });
        #[cfg(unix)]
        match helper::ask(self, &key, &request) {
            Ok(answer) => return Ok(answer),
            Err(error) => tracing::debug!("no helper answers, so the log is read anew: {error}"),
        }
        let _turn = self.home.lock(&lock_name(&key))?;
        self.session(&key).answer(&request)
    }

    /// Is the helper of the session `key`, until that ends or falls idle.
    pub fn serve(&self, key: &str) -> Result<()> {
        #[cfg(unix)]
        return helper::serve(self, key).map_err(Error::failed);
        #[cfg(not(unix))]
        Err(Error::usage(format!("{key} can have no helper on this system")))
    }

    fn session(&self, key: &str) -> Session {
        Session::new(self.home.clone(), self.file(&format!("{key}.json")))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(FOLDER).join(name)
    }
}

fn lock_name(key: &str) -> String {
    format!("hook:{key}")
}
