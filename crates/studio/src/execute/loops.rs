//! Running, forking and resuming loop files.

use std::path::{Path, PathBuf};

use loopscope_analysis::Settings;
use loopscope_replay::{ForkPlan, ForkRequest, Rules};
use loopscope_runner::{
    Loop, LoopEnvironment, LoopError, LoopFork, LoopForkError, StartOptions, plan_fork, resumed,
};
use loopscope_trace::{ContentHash, Event, RoundRule, RunHeader};
use serde::{Deserialize, Serialize};

use super::{Attendance, Owner, Running, new_run_id};
use crate::execute::Executions;
use crate::runs::{LoadedRun, find};
use crate::{Error, Result};

pub(super) const FORMAT: &str = "loop";
/// The run value of a loop that was executed here. An import cannot set one, so it is trusted.
pub(super) const LOOP: &str = "loop";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Local {
    /// Where the loop file was. `None` for a fork of an imported run, whose own forks need
    /// consent again.
    folder: Option<PathBuf>,
    pub saved_folder: Option<ContentHash>,
}

/// A loop file that can be run.
#[derive(Clone, Debug, Serialize)]
pub struct LoopCheck {
    /// What it may run on this machine, a line each.
    pub commands: Vec<String>,
    pub rounds: RoundRule,
}

impl From<LoopError> for Error {
    fn from(error: LoopError) -> Self {
        Self::failed(&error).hint(error.hint())
    }
}

impl Executions {
    /// Reads a loop file and makes sure that its models can be asked. Nothing runs.
    pub async fn check_loop(&self, path: &Path, options: &StartOptions) -> Result<LoopCheck> {
        let source = self.read_loop(path, options).await?;
        Ok(LoopCheck { commands: source.commands(), rounds: source.round_rule() })
    }

    /// Starts a run of the loop file at `path`.
    pub async fn run_loop(
        &self,
        path: &Path,
        options: &StartOptions,
        attendance: Attendance,
    ) -> Result<Running> {
        let source = self.read_loop(path, options).await?;
        let file = std::path::absolute(path).map_err(Error::failed)?;
        let folder = file.parent().unwrap_or(&file).to_owned();
        let owner = self.own(&new_run_id()?, FORMAT, attendance).await?;
        let (id, from, options, workspaces) =
            (owner.id().to_owned(), folder.clone(), options.clone(), self.folders.workspaces());
        let (redactor, _saving) =
            (self.keys.redactor().await?, self.folders.lock_saved_folders().await?);
        let begin = move || source.begin(&id, &from, &options, &workspaces, &redactor);
        let header = tokio::task::spawn_blocking(begin).await??;
        self.launch_loop(owner, header, Vec::new(), Some(folder), Settings::default()).await
    }

    async fn read_loop(&self, path: &Path, options: &StartOptions) -> Result<Loop> {
        let source = Loop::read(path, &self.keys.redactor().await?)?
            .with(options)
            .map_err(|it| Error::usage(&it).hint(it.hint()))?;
        let (providers, config) = (self.keys.providers().await?, self.config.read()?);
        source.check_models(&providers, &config.prices)?;
        match source.unmeasurable_cost(&source.brakes(options)?, &providers, &config.prices) {
            Some(why) => Err(Error::failed(why)),
            None => Ok(source),
        }
    }

    pub(super) async fn plan_loop_fork(
        &self,
        id: &str,
        request: &ForkRequest,
        adjust: impl FnOnce(&mut ForkPlan) + Send + 'static,
    ) -> Result<LoopFork> {
        let is_foreign = self.local(id).await?.and_then(|local| local.folder).is_none();
        let (request, workspaces) = (request.clone(), self.folders.workspaces());
        let planned = self.with_parent(id, move |parent, providers, prices| {
            plan_fork(parent, is_foreign, &request, providers, prices, &workspaces, adjust).map_err(
                |error| match &error {
                    LoopForkError::Loop(error) => Error::usage(error).hint(error.hint()),
                    _ => Error::usage(error),
                },
            )
        });
        planned.await
    }

    pub(super) async fn fork_loop(
        &self,
        owner: Owner,
        parent: &str,
        fork: LoopFork,
        settings: Settings,
    ) -> Result<Running> {
        let folder = self.local(parent).await?.and_then(|local| local.folder);
        self.launch_loop(owner, fork.header, fork.prefix, folder, settings).await
    }

    pub(super) async fn resume_loop(
        &self,
        owner: Owner,
        run: &LoadedRun,
        local: Local,
    ) -> Result<Running> {
        Loop::of(run.header())?
            .check_models(&self.keys.providers().await?, &self.config.read()?.prices)?;
        self.forget_stops(owner.id()).await?;
        let (header, events) = (run.header().clone(), resumed(run.events()));
        self.launch_loop(owner, header, events, local.folder, run.settings.clone()).await
    }

    /// Has a loop's run wait for the user once the step that is under way is done.
    pub async fn pause(&self, id: &str) -> Result<()> {
        let live = self.live(id).await?;
        if live.activity.is_none() || !live.has_owner || live.question.is_some() {
            return Err(Error::usage(format!("the run `{id}` is not a loop that is running")));
        }
        self.change_signals(id, |signals| signals.pause = true).await
    }

    pub(super) async fn local(&self, id: &str) -> Result<Option<Local>> {
        let mut store = self.store.read().await?;
        let run = find(&mut store, id).await?;
        Ok(store.run_value(&run, LOOP).await?)
    }

    /// The workspace of a loop that was executed here, unless it is empty.
    pub(super) fn workspace_of(&self, run: &LoadedRun) -> Option<String> {
        run.execution.as_ref().filter(|_| Loop::is_in(run.header()))?;
        let path = self.folders.scratch(&run.info().id).join("workspace");
        path.read_dir().ok()?.next().map(|_| path.display().to_string())
    }

    async fn launch_loop(
        &self,
        owner: Owner,
        header: RunHeader,
        events: Vec<Event>,
        folder: Option<PathBuf>,
        settings: Settings,
    ) -> Result<Running> {
        let source = Loop::of(&header)?;
        owner.keep(LOOP, &Local { folder: folder.clone(), saved_folder: source.saved_folder() });
        let (providers, prices) =
            (self.keys.providers().await?, self.config.read()?.prices.clone());
        let (scratch, workspaces) = (self.folders.scratch(owner.id()), self.folders.workspaces());
        let redactor = self.keys.redactor().await?;
        let rules = Rules { settings, ..source.rules(header, prices.clone()) };
        self.launch(owner, rules, events, async move |mut journal| {
            let env = LoopEnvironment {
                folder: &scratch,
                loop_folder: folder.as_deref(),
                providers: &providers,
                redactor: &redactor,
                prices: &prices,
                workspaces: &workspaces,
            };
            let ending = source.execute(&mut journal, &env).await;
            (journal, ending)
        })
        .await
    }
}
