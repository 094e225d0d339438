//! Previewing, starting and resuming forks.

use std::collections::HashSet;
use std::time::Instant;

use loopscope_models::Providers;
use loopscope_replay::{
    Executor, ForkError, ForkPlan, ForkPreview, ForkRequest, Parent, Program, ProgramExecutor,
    Resources, TraceExecutor, plan,
};
use loopscope_runner::{Loop, LoopExecutor};
use loopscope_trace::{Body, EndStatus};
use serde_json::{Value, json};

use super::folders::PROGRAM;
use super::loops::{self, LOOP, LocalLoop};
use super::native::{NATIVE, NativeParent};
use super::specs::{TRACE_FORK, TraceFork};
use super::{Executions, Interaction, Owner, Running, new_run_id, refuse_keys};
use crate::runs::{Execution, LoadedRun};
use crate::{Error, Result};

const FORMAT: &str = "fork";

/// A fork that is ready to start.
pub(crate) struct PlannedFork {
    pub plan: ForkPlan,
    storage: Storage,
    /// Whether the user chose its name, which then stays even if another fork has it.
    keeps_name: bool,
}

/// How a fork is stored, which depends on its executor.
struct Storage {
    format: &'static str,
    /// The run value by which it is known to have been made here, if anything rests on that.
    value: Option<(&'static str, Value)>,
}

impl From<ForkError> for Error {
    fn from(error: ForkError) -> Self {
        match error {
            ForkError::Refused { message, hint } => Self::usage(message).hint(hint),
            error => Self::usage(error),
        }
    }
}

impl Executions {
    /// What forking the run `id` would do and cost. Nothing is sent or stored.
    pub async fn preview_fork(&self, id: &str, request: &ForkRequest) -> Result<ForkPreview> {
        Ok(self.plan_fork(id, request).await?.plan.preview)
    }

    /// Starts a fork of the run `id`. The caller has shown its preview and been told to go on.
    pub async fn fork(
        &self,
        id: &str,
        request: &ForkRequest,
        interaction: Interaction,
    ) -> Result<Running> {
        let keeps_name = request.name.is_some();
        let planned = PlannedFork { keeps_name, ..self.plan_fork(id, request).await? };
        self.start_fork(&new_run_id()?, planned, interaction).await
    }

    #[tracing::instrument(level = "debug", name = "plan", skip_all, fields(parent = id))]
    pub(crate) async fn plan_fork(&self, id: &str, request: &ForkRequest) -> Result<PlannedFork> {
        refuse_keys(request, "the fork's request", &self.keys.redactor().await?)?;
        let (began, run) = (Instant::now(), self.reader.load(id).await?);
        let native = self.native_parent(&run).await?;
        let native_agent = native.as_ref().and_then(NativeParent::installed_agent);
        let (executor, storage) = self.choose_executor(&run, native, request).await?;
        let (name, spec) = (self.summaries.get(id).await?.name, self.reader.spec_of(&run).await?);
        let resources = Resources {
            providers: self.providers_for_forks_of(id).await?,
            prices: self.config.read()?.prices.clone(),
            workspaces: self.folders.workspaces(),
        };
        let request = request.clone();
        let work = move || {
            let parent = Parent {
                id: &run.info().id,
                name: &name,
                header: run.header(),
                spec: &spec,
                events: run.events(),
                analysis: &run.analysis,
                settings: &run.settings,
            };
            plan(&parent, &request, executor, resources)
        };
        let mut plan = tokio::task::spawn_blocking(work).await??;
        plan.preview.native_agent = native_agent;
        tracing::debug!(
            kind = ?plan.preview.kind,
            at = plan.preview.at,
            kept_events = plan.start.events.len(),
            expected_calls = plan.preview.estimate.model_calls,
            blockers = plan.preview.blockers.len(),
            elapsed = ?began.elapsed(),
            "planned the fork"
        );
        Ok(PlannedFork { plan, storage, keeps_name: false })
    }

    /// The one place that decides what kind of fork a run and a request make.
    async fn choose_executor(
        &self,
        parent: &LoadedRun,
        native: Option<NativeParent>,
        request: &ForkRequest,
    ) -> Result<(Box<dyn Executor>, Storage)> {
        let stored_as = |value| Storage { format: FORMAT, value };
        let (header, may_run) = (parent.header(), !request.is_trace_only());
        if let Some(graph) = &request.graph {
            return Ok((Box::new(ProgramExecutor::Graph(graph.clone())), stored_as(None)));
        }
        match native.filter(|it| may_run && (request.native.is_some() || it.is_default())) {
            Some(native) => {
                let (executor, session) = self.native_executor(parent, native, request).await?;
                return Ok((Box::new(executor), stored_as(Some((NATIVE, json!(session))))));
            }
            None if may_run && request.native.is_some() => {
                return Err(Error::usage(
                    "only a session of Claude Code or Codex can be forked with its own program",
                )
                .hint("Do not ask for the agent's own program (--native), or import the session's own log."));
            }
            None => {}
        }
        if may_run && Loop::is_in(header) {
            let source = Loop::of(header).map_err(ForkError::from)?;
            let folder = self.local_loop(parent).await?.and_then(|local| local.folder);
            let local = LocalLoop { folder: folder.clone(), saved_folder: source.saved_folder() };
            let storage = Storage { format: loops::FORMAT, value: Some((LOOP, json!(local))) };
            return Ok((Box::new(LoopExecutor { source, folder }), storage));
        }
        let own: Option<Program> =
            self.store.read().await?.run_value(parent.info(), PROGRAM).await?;
        let imported = Program::named_by(header).filter(|_| own.is_none());
        Ok(match (own, imported) {
            (Some(program), _) if may_run => {
                let storage = stored_as(Some((PROGRAM, json!(program))));
                (Box::new(ProgramExecutor::Recorded(program)), storage)
            }
            // Consent to an imported command is given for this fork alone, so nothing is stored.
            (_, Some(program)) if may_run && request.allows_command() => {
                (Box::new(ProgramExecutor::Recorded(program)), stored_as(None))
            }
            (_, unallowed_program) => {
                let inherits_check = self.reader.trace_fork(parent).await?.is_some();
                let value = json!(TraceFork { request: request.clone() });
                let executor = TraceExecutor { inherits_check, unallowed_program };
                (Box::new(executor), stored_as(Some((TRACE_FORK, value))))
            }
        })
    }

    /// Starts `planned` as the run `id`.
    pub(crate) async fn start_fork(
        &self,
        id: &str,
        planned: PlannedFork,
        interaction: Interaction,
    ) -> Result<Running> {
        let PlannedFork { mut plan, storage, keeps_name } = planned;
        refuse_if_blocked(&plan.preview)?;
        if let Some(parent) = plan.start.header.parent.as_ref().filter(|_| !keeps_name) {
            let name = self.distinct_name(&parent.run, &plan.preview.name).await?;
            plan.start.header.name = Some(name);
        }
        let owner = self.own(id, storage.format, interaction).await?;
        storage.value.iter().for_each(|(name, value)| owner.keep(name, value));
        if plan.start.settings != Default::default() {
            owner.keep("settings", &plan.start.settings);
        }
        self.launch_fork(owner, plan, interaction).await
    }

    /// `name`, with a number after it if a fork of `parent` has it already.
    async fn distinct_name(&self, parent: &str, name: &str) -> Result<String> {
        let (mut store, mut taken) = (self.store.read().await?, HashSet::new());
        for (fork, its_parent) in store.forks_with_value(Execution::NAME).await? {
            if its_parent == parent {
                taken.extend(store.run(&fork).await?.and_then(|run| run.header.name));
            }
        }
        let (mut distinct, mut number) = (name.to_owned(), 1);
        while taken.contains(&distinct) {
            number += 1;
            distinct = format!("{name} ({number})");
        }
        Ok(distinct)
    }

    /// Carries on a run that was left waiting, interrupted, cancelled or broken off.
    pub async fn resume(&self, id: &str, interaction: Interaction) -> Result<Running> {
        let info = self.reader.load(id).await?.info().clone();
        let owner = self.own(&info.id, &info.format, interaction).await?;
        let run = self.reader.load(id).await?;
        if let Some(local) = self.local_loop(&run).await?.filter(|_| is_unfinished(&run)) {
            return self.resume_loop(owner, &run, local, interaction).await;
        }
        let fork = self.reader.trace_fork(&run).await?.filter(|_| is_unfinished(&run));
        let (Some(TraceFork { request }), Some(origin)) = (fork, &info.header.parent) else {
            return Err(Error::usage(format!("the run `{id}` cannot be resumed"))
                .hint("Fork it at its last round to go on from there."));
        };
        let refused = |why: &str| {
            Error::failed(format!(
                "the fork cannot be resumed from its parent `{}`: {why}",
                origin.run
            ))
            .hint("Fork it at its last round to go on from there.")
        };
        let planned = self.plan_fork(&origin.run, &request).await;
        let mut plan = planned.map_err(|error| refused(&error.message))?.plan;
        refuse_if_blocked(&plan.preview)?;
        if plan.start.events.len() != origin.inherited_events {
            return Err(refused("the parent has changed"));
        }
        self.forget_stops(id).await?;
        let events = run.events().iter().filter(|event| !matches!(event.body, Body::End(_)));
        plan.resume(info.header.clone(), events.cloned().collect());
        self.launch_fork(owner, plan, interaction).await
    }

    pub(super) async fn can_resume(&self, run: &LoadedRun) -> Result<bool> {
        Ok(is_unfinished(run)
            && (self.reader.trace_fork(run).await?.is_some()
                || self.local_loop(run).await?.is_some()))
    }

    /// All forks that descend from a recording use the gateway that its program does.
    async fn providers_for_forks_of(&self, id: &str) -> Result<Providers> {
        let (providers, mut store) = (self.keys.providers().await?, self.store.read().await?);
        let (mut next, mut seen) = (Some(id.to_owned()), HashSet::new());
        while let Some(id) = next.filter(|id| seen.insert(id.clone()))
            && let Some(run) = store.run(&id).await?
        {
            if let Some(it) = store.run_value::<Program>(&run, PROGRAM).await? {
                return providers
                    .for_program(&it.folder, &it.command, &it.env)
                    .map_err(Error::usage);
            }
            next = run.header.parent.map(|parent| parent.run);
        }
        Ok(providers)
    }

    async fn launch_fork(
        &self,
        owner: Owner,
        plan: ForkPlan,
        interaction: Interaction,
    ) -> Result<Running> {
        let ForkPlan { start, job, .. } = plan;
        let execution_context = self.execution_context(owner.id(), interaction).await?;
        self.launch(owner, start, async move |mut journal| {
            let ending = job.run(&mut journal, &execution_context).await;
            (journal, ending)
        })
        .await
    }
}

pub(crate) fn refuse_if_blocked(preview: &ForkPreview) -> Result<()> {
    let reasons: Vec<&str> = preview.blockers.iter().map(|it| it.text.as_str()).collect();
    if reasons.is_empty() { Ok(()) } else { Err(Error::usage(reasons.join("\n"))) }
}

/// Whether something other than a brake, a check or the end of its work stopped the run.
fn is_unfinished(run: &LoadedRun) -> bool {
    run.analysis.outcome().is_none_or(|outcome| {
        matches!(outcome.status, EndStatus::Cancelled | EndStatus::Failed)
            && outcome.basis == Default::default()
    })
}
