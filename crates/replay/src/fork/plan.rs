//! Works out a fork without doing any of it.

use loopscope_analysis::{Analysis, Brakes, RunSpec};
use loopscope_trace::{Event, ForkOrigin, RunHeader};

use super::{
    Caveat, Executor, Fork, ForkError, ForkKind, ForkPreview, ForkRequest, Parent, Resources,
    budget,
};
use crate::{Ending, ExecutionContext, Flow, Journal, RunStart};

const LEAST_NEW_ROUNDS: u32 = 10;

pub struct ForkPlan {
    pub preview: ForkPreview,
    /// Its header holds the fork's spec, and its events are the parent's that the fork keeps.
    pub start: RunStart,
    pub job: ForkJob,
}

/// The work of a fork that has been planned.
pub struct ForkJob {
    fork: Fork,
    executor: Box<dyn Executor>,
    /// The caveats that a reader of the finished fork needs too.
    notices: Vec<Caveat>,
}

pub fn plan(
    parent: &Parent<'_>,
    request: &ForkRequest,
    executor: Box<dyn Executor>,
    resources: Resources,
) -> Result<ForkPlan, ForkError> {
    let (kind, recording) = (executor.kind(), executor.cut(parent, request)?);
    let spec = RunSpec {
        limits: Brakes::default(),
        rounds: Some(parent.analysis.rule()),
        ..executor.spec(parent, &recording, &request.overlay())?
    };
    let (at, at_event) = (recording.at, recording.at_event.clone());
    let default_rounds = (2 * parent.analysis.last_round()).max(at + LEAST_NEW_ROUNDS);
    let events: Vec<Event> = recording.kept.iter().map(|&it| parent.events[it].clone()).collect();
    let name = request.name_at(parent.name, at);
    let mut header = RunHeader {
        name: Some(name.clone()),
        ignore_keys: parent.analysis.ignored_keys().to_vec(),
        parent: Some(ForkOrigin {
            run: parent.id.into(),
            at,
            at_event: at_event.clone(),
            inherited_events: events.len(),
        }),
        ..parent.header.clone()
    };
    header.extra.retain(|field, _| !ForkKind::HEADER_FIELDS.contains(&field.as_str()));
    // A fork repeats its parent's first rounds, and would count twice in that run's batch.
    header.extra.remove(RunHeader::BATCH);
    let mut fork = Fork {
        request: request.clone(),
        max_rounds: spec.brakes.max_rounds.unwrap_or(default_rounds),
        settings: parent.settings.clone(),
        spec,
        recording,
        resources,
    };
    let description = executor.describe(parent, &fork, &mut header)?;
    let budget = budget::of(parent, &fork, &description);
    fork.spec.limits = budget.default_limits;
    fork.spec.write_to(&mut header);

    let preview = ForkPreview {
        kind,
        summary: kind.summary().into(),
        at,
        at_event,
        name,
        agents: description.agents,
        estimate: budget.estimate,
        brakes: fork.spec.brakes.to_object(),
        on_brake: fork.spec.on_brake,
        limits: budget.limits,
        caveats: description.caveats,
        blockers: description.blockers,
        command: description.command,
        check: fork.spec.check.as_ref().map(|check| check.command.clone()),
        guards: description.guards.iter().map(|guard| guard.set_from(&fork.spec.guards)).collect(),
        models: description.models,
        suggestions: description.suggestions,
        native_agent: None,
    };
    let notices = preview.caveats.iter().filter(|it| it.kind.is_stored()).cloned().collect();
    let (settings, prices) = (fork.settings.clone(), fork.resources.prices.clone());
    Ok(ForkPlan {
        preview,
        start: RunStart { header, events, settings, prices },
        job: ForkJob { fork, executor, notices },
    })
}

impl ForkPlan {
    /// Lowers the fork's limits so that it spends no more than this beyond the rounds that it keeps.
    pub fn limit_spend(&mut self, usd: Option<f64>, tokens: Option<u64>) {
        let RunStart { header, events, settings, prices } = &mut self.start;
        let kept = Analysis::new(header, &*events, settings, prices).totals(..);
        let spec = &mut self.job.fork.spec;
        let usd = usd.map(|usd| usd + kept.cost_usd.unwrap_or(0.0));
        spec.limits.max_cost = spec.limits.max_cost.into_iter().chain(usd).reduce(f64::min);
        let tokens = tokens.map(|tokens| tokens.saturating_add(kept.tokens().unwrap_or(0)));
        spec.limits.max_tokens = spec.limits.max_tokens.into_iter().chain(tokens).min();
        spec.write_to(header);
    }

    /// Takes away the default limits on cost and tokens, for a caller that sets its own.
    pub fn drop_spend_limits(&mut self) {
        let spec = &mut self.job.fork.spec;
        (spec.limits.max_cost, spec.limits.max_tokens) = (None, None);
        spec.write_to(&mut self.start.header);
    }

    /// Makes this the plan for the rest of a fork that was begun with the same request.
    pub fn resume(&mut self, mut header: RunHeader, events: Vec<Event>) {
        let spec = &mut self.job.fork.spec;
        match RunSpec::stored_in(&header) {
            Some(stored) => *spec = stored,
            None => spec.write_to(&mut header),
        }
        (self.start.header, self.start.events) = (header, events);
    }
}

impl ForkJob {
    /// Carries the fork on from what `journal` holds. The caller closes the journal.
    pub async fn run(
        &self,
        journal: &mut Journal,
        execution_context: &ExecutionContext,
    ) -> Flow<Ending> {
        self.notices.iter().for_each(|caveat| journal.notice(caveat.kind.into(), &caveat.text));
        journal.save().await?;
        self.executor.run(&self.fork, journal, execution_context).await
    }
}
