//! Previewing, starting and resuming forks.

use loopscope_analysis::PriceBook;
use loopscope_models::Providers;
use loopscope_replay::{
    FolderChoice, ForkKind, ForkPlan, ForkPreview, ForkRequest, Parent, Program, plan,
};
use loopscope_runner::{Loop, LoopFork};
use loopscope_trace::{Body, EndStatus, Event};
use serde::{Deserialize, Serialize};

use super::folders::PROGRAM;
use super::{Attendance, Owner, Running, loops, new_run_id, refuse_keys};
use crate::execute::Executions;
use crate::runs::LoadedRun;
use crate::{Error, Result};

const FORMAT: &str = "fork";
const ORDER: &str = "fork_order";

/// The run value from which a fork of a trace is planned again when it is resumed.
#[derive(Serialize, Deserialize)]
struct Order {
    request: ForkRequest,
}

enum Planned {
    Loop(Box<LoopFork>),
    /// A fork of a trace, a program or a checkpoint.
    Replay(Box<ForkPlan>),
}

impl Planned {
    fn preview(&self) -> &ForkPreview {
        match self {
            Self::Loop(fork) => &fork.preview,
            Self::Replay(plan) => &plan.preview,
        }
    }
}

impl Executions {
    /// What forking the run `id` would do and cost. Nothing is sent or stored.
    pub async fn preview_fork(&self, id: &str, request: &ForkRequest) -> Result<ForkPreview> {
        Ok(self.plan_any_fork(id, request, |_| ()).await?.preview().clone())
    }

    /// Starts a fork of the run `id`. The caller has shown its preview and been told to go on.
    pub async fn fork(
        &self,
        id: &str,
        request: &ForkRequest,
        attendance: Attendance,
    ) -> Result<Running> {
        self.fork_as(&new_run_id()?, id, request, attendance, |_| ()).await
    }

    /// The same under the id `new_id`, with a last change to the plan, such as lower limits.
    pub(crate) async fn fork_as(
        &self,
        new_id: &str,
        id: &str,
        request: &ForkRequest,
        attendance: Attendance,
        adjust: impl FnOnce(&mut ForkPlan) + Send + 'static,
    ) -> Result<Running> {
        let planned = self.plan_any_fork(id, request, adjust).await?;
        refuse_if_blocked(planned.preview())?;
        let format = if matches!(planned, Planned::Loop(_)) { loops::FORMAT } else { FORMAT };
        let owner = self.own(new_id, format, attendance).await?;
        let settings = self.reader.load(id).await?.settings.clone();
        if settings != Default::default() {
            owner.keep("settings", &settings);
        }
        let plan = match planned {
            Planned::Loop(fork) => return self.fork_loop(owner, id, *fork, settings).await,
            Planned::Replay(plan) => *plan,
        };
        match plan.preview.kind {
            ForkKind::Trace => owner.keep(ORDER, &Order { request: request.clone() }),
            // Consent to a foreign command was given for this fork alone.
            ForkKind::Program if self.own_program(id).await?.is_some() => {
                owner.keep(PROGRAM, &plan.program)
            }
            _ => {}
        }
        let events = plan.prefix.clone();
        self.launch_fork(owner, plan, events, attendance).await
    }

    /// Carries on a run that was left waiting, interrupted, cancelled or broken off.
    pub async fn resume(&self, id: &str, attendance: Attendance) -> Result<Running> {
        let info = self.reader.load(id).await?.info().clone();
        let owner = self.own(&info.id, &info.format, attendance).await?;
        let run = self.reader.load(id).await?;
        if let Some(local) = self.local(id).await?.filter(|_| is_unfinished(&run)) {
            return self.resume_loop(owner, &run, local).await;
        }
        let (Some(order), Some(origin)) =
            (self.order(&run).await?.filter(|_| is_unfinished(&run)), &info.header.parent)
        else {
            return Err(Error::usage(format!("the run `{id}` cannot be resumed"))
                .hint("Fork it at its last round to go on from there."));
        };
        let plan = self.plan_fork(&origin.run, &order.request).await;
        let mut plan = plan.map_err(|error| {
            Error::failed(format!("the fork's parent no longer serves: {error}"))
        })?;
        refuse_if_blocked(&plan.preview)?;
        if plan.prefix.len() != origin.inherited_events {
            return Err(Error::failed(
                "the fork's parent has changed, so the fork cannot be resumed",
            ));
        }
        plan.rules.header = info.header.clone();
        self.forget_stops(id).await?;
        let events =
            run.events().iter().filter(|event| !matches!(event.body, Body::End(_))).cloned();
        self.launch_fork(owner, plan, events.collect(), attendance).await
    }

    pub(super) async fn can_resume(&self, run: &LoadedRun) -> Result<bool> {
        Ok(is_unfinished(run)
            && (self.order(run).await?.is_some() || self.local(&run.info().id).await?.is_some()))
    }

    async fn order(&self, run: &LoadedRun) -> Result<Option<Order>> {
        Ok(self.store.read().await?.run_value(run.info(), ORDER).await?)
    }

    async fn own_program(&self, id: &str) -> Result<Option<Program>> {
        let mut store = self.store.read().await?;
        let run = crate::runs::find(&mut store, id).await?;
        Ok(store.run_value(&run, PROGRAM).await?)
    }

    /// All forks that descend from a recording use the gateway that its program does.
    async fn providers_for_forks_of(&self, id: &str) -> Result<Providers> {
        let (providers, mut store) = (self.keys.providers().await?, self.store.read().await?);
        let (mut next, mut seen) = (Some(id.to_owned()), std::collections::HashSet::new());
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

    async fn plan_any_fork(
        &self,
        id: &str,
        request: &ForkRequest,
        adjust: impl FnOnce(&mut ForkPlan) + Send + 'static,
    ) -> Result<Planned> {
        refuse_keys(request, "the fork's request", &self.keys.redactor().await?)?;
        if !request.trace_only && Loop::is_in(self.reader.load(id).await?.header()) {
            let mut fork = self.plan_loop_fork(id, request, adjust).await?;
            fork.preview
                .caveats
                .extend(self.folders.changed_files(Loop::of(&fork.header)?.saved_folder()));
            return Ok(Planned::Loop(fork.into()));
        }
        let mut plan = self.plan_fork(id, request).await?;
        let saved = plan.program.as_ref().and_then(|program| program.workspace);
        let saved = saved.filter(|_| request.folder == FolderChoice::Saved);
        plan.preview.caveats.extend(self.folders.changed_files(saved));
        Loop::remove_from(&mut plan.rules.header);
        adjust(&mut plan);
        Ok(Planned::Replay(plan.into()))
    }

    async fn plan_fork(&self, id: &str, request: &ForkRequest) -> Result<ForkPlan> {
        let request = request.clone();
        self.with_parent(id, move |parent, providers, prices| {
            let request = match Loop::is_in(parent.header).then(|| Loop::of(parent.header)) {
                Some(Ok(source)) => {
                    let name = request.at.map(|at| request.name_at(parent.name, at));
                    let mut inherited = source.conduct().under(&request);
                    inherited.name = name.or(inherited.name);
                    inherited
                }
                _ => request,
            };
            plan(parent, &request, providers, prices).map_err(Error::usage)
        })
        .await
    }

    /// Does `work` with the run `id` as a fork sees it.
    pub(super) async fn with_parent<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(&Parent<'_>, &Providers, &PriceBook) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (providers, config) = (self.providers_for_forks_of(id).await?, self.config.read()?);
        let (name, program) = (self.summaries.get(id).await?.name, self.own_program(id).await?);
        self.reader
            .view(id, move |run| {
                let parent = Parent {
                    id: &run.info().id,
                    name: &name,
                    header: run.header(),
                    events: run.events(),
                    analysis: &run.analysis,
                    settings: &run.settings,
                    own_program: program.as_ref(),
                };
                work(&parent, &providers, &config.prices)
            })
            .await
    }

    async fn launch_fork(
        &self,
        owner: Owner,
        plan: ForkPlan,
        events: Vec<Event>,
        attendance: Attendance,
    ) -> Result<Running> {
        let surroundings = self.surroundings(owner.id(), attendance).await?;
        self.launch(owner, plan.rules.clone(), events, async move |mut journal| {
            let ending = plan.execute(&mut journal, &surroundings).await;
            (journal, ending)
        })
        .await
    }
}

fn refuse_if_blocked(preview: &ForkPreview) -> Result<()> {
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
