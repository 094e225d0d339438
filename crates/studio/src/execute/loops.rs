//! Running, pausing and resuming loop files.

use std::path::PathBuf;

use loopscope_analysis::{ByAgent, Settings};
use loopscope_replay::{Overlay, RunStart};
use loopscope_runner::{Loop, LoopError, resumed};
use loopscope_trace::json::Object;
use loopscope_trace::{BrakeAction, ContentHash, RoundRule};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Interaction, Owner, Running, new_run_id};
use crate::execute::Executions;
use crate::lab::{BrakeChoice, Presets, RoundBasis};
use crate::runs::{LoadedRun, checked_batch};
use crate::{Error, Result};

pub(super) const FORMAT: &str = "loop";
/// The run value of a loop that was executed here. An import cannot set one, so it is trusted.
pub(super) const LOOP: &str = "loop";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LocalLoop {
    /// Where the loop file was. `None` for a fork of an imported run, whose own forks need
    /// consent again.
    pub folder: Option<PathBuf>,
    pub saved_folder: Option<ContentHash>,
}

/// A loop file, and what to change in it for one run.
#[derive(Clone, Debug, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub struct RunLoopRequest {
    /// A loop file on this machine, or the folder that holds its `loop.toml`.
    pub path: PathBuf,
    pub name: Option<String>,
    pub batch: Option<String>,
    /// For every agent.
    pub model: Option<String>,
    #[serde(flatten)]
    pub brakes: BrakeChoice,
    pub on_brake: Option<BrakeAction>,
    pub guards: Option<Object>,
}

impl RunLoopRequest {
    fn file(&self) -> PathBuf {
        if self.path.is_dir() { self.path.join("loop.toml") } else { self.path.clone() }
    }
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
    pub async fn check_loop(&self, request: &RunLoopRequest) -> Result<LoopCheck> {
        let source = self.read_loop(request).await?;
        let rounds = source.run_spec().rounds.unwrap_or(RoundRule::Turn);
        Ok(LoopCheck { commands: source.commands(), rounds })
    }

    /// Starts a run of a loop file.
    pub async fn run_loop(
        &self,
        request: &RunLoopRequest,
        interaction: Interaction,
    ) -> Result<Running> {
        let batch = checked_batch(request.batch.as_deref())?;
        let source = self.read_loop(request).await?;
        let file = std::path::absolute(request.file()).map_err(Error::failed)?;
        let folder = file.parent().unwrap_or(&file).to_owned();
        let owner = self.own(&new_run_id()?, FORMAT, interaction).await?;
        let (id, from, name, workspaces) = (
            owner.id().to_owned(),
            folder.clone(),
            request.name.clone(),
            self.folders.workspaces(),
        );
        let (redactor, _saving) =
            (self.keys.redactor().await?, self.folders.lock_saved_folders().await?);
        let begin = move || source.begin(&id, &from, name, &workspaces, &redactor);
        let mut header = tokio::task::spawn_blocking(begin).await??;
        header.set_batch(batch);
        let saved_folder = Loop::of(&header)?.saved_folder();
        owner.keep(LOOP, &LocalLoop { folder: Some(folder.clone()), saved_folder });
        let prices = self.config.read()?.prices.clone();
        let start = RunStart { header, events: Vec::new(), settings: Settings::default(), prices };
        self.launch_loop(owner, start, Some(folder), interaction).await
    }

    async fn read_loop(&self, request: &RunLoopRequest) -> Result<Loop> {
        let chosen = Presets { store: self.store.clone() }.choose(&request.brakes).await?;
        let overlay = Overlay {
            models: ByAgent::new(request.model.clone(), Default::default()),
            brakes: chosen.settings.clone(),
            on_brake: request.on_brake,
            guards: request.guards.clone().unwrap_or_default(),
            ..Overlay::default()
        };
        let source = Loop::read(&request.file(), &self.keys.redactor().await?)?
            .with(&overlay)
            .map_err(|it| Error::usage(&it).hint(it.hint()))?;
        let own = RoundBasis::from(source.run_spec().rounds.unwrap_or(RoundRule::Turn));
        if let Some(preset) = chosen.round_basis()?.filter(|it| *it != own && it.rule().is_some()) {
            let cause = format!("the preset counts rounds {preset}, and this loop {own}");
            return Err(Error::usage(cause).hint("Give limits that suit it (--brake)."));
        }
        let (providers, config) = (self.keys.providers().await?, self.config.read()?);
        source.check_models(&providers, &config.prices)?;
        match source.unmeasurable_cost(&providers, &config.prices) {
            Some(why) => Err(Error::failed(why)),
            None => Ok(source),
        }
    }

    pub(super) async fn resume_loop(
        &self,
        owner: Owner,
        run: &LoadedRun,
        local: LocalLoop,
        interaction: Interaction,
    ) -> Result<Running> {
        let (source, prices) = (Loop::of(run.header())?, self.config.read()?.prices.clone());
        source.check_models(&self.keys.providers().await?, &prices)?;
        self.forget_stops(owner.id()).await?;
        // An earlier release stored no spec.
        let mut header = run.header().clone();
        source.write_to(&mut header);
        let (events, settings) = (resumed(run.events()), run.settings.clone());
        self.launch_loop(
            owner,
            RunStart { header, events, settings, prices },
            local.folder,
            interaction,
        )
        .await
    }

    /// Has a loop's run wait for the user once the step that is under way is done.
    pub async fn pause(&self, id: &str) -> Result<()> {
        let live = self.live(id).await?;
        if live.activity.is_none() || !live.has_owner || live.question.is_some() {
            return Err(Error::usage(format!("the run `{id}` is not a loop that is running")));
        }
        self.change_signals(id, |signals| signals.pause = true).await
    }

    pub(super) async fn local_loop(&self, run: &LoadedRun) -> Result<Option<LocalLoop>> {
        Ok(self.store.read().await?.run_value(run.info(), LOOP).await?)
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
        start: RunStart,
        folder: Option<PathBuf>,
        interaction: Interaction,
    ) -> Result<Running> {
        let execution_context = self.execution_context(owner.id(), interaction).await?;
        self.launch(owner, start, async move |mut journal| {
            let ending = Loop::run(&mut journal, &execution_context, folder.as_deref()).await;
            (journal, ending)
        })
        .await
    }
}
