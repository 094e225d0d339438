//! The spec of a stored run, and the run whose set-up it inherits.

use std::collections::HashSet;

use loopscope_analysis::RunSpec;
use loopscope_replay::{ForkRequest, GuardSwitch};
use loopscope_runner::Loop;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::runs::{LoadedRun, RunReader};

/// The run value of a fork of a trace that was made here. An import cannot set one.
pub(super) const TRACE_FORK: &str = "fork_order";

/// The fork is planned again from this when it is resumed.
#[derive(Serialize, Deserialize)]
pub(super) struct TraceFork {
    pub request: ForkRequest,
}

impl RunReader {
    /// Where an earlier release stored no spec, it is read from what that did store.
    pub(crate) async fn spec_of(&self, run: &LoadedRun) -> Result<RunSpec> {
        let header = run.header();
        if let Some(spec) = RunSpec::stored_in(header) {
            return Ok(spec);
        }
        if let Some(Ok(source)) = Loop::is_in(header).then(|| Loop::of(header)) {
            return Ok(source.run_spec().clone());
        }
        let spec = RunSpec::of(header, run.events());
        // Run values are never redacted, so they stay out of what leaves the studio.
        let fork = self.trace_fork(run).await?.filter(|_| self.redaction.is_none());
        let changed =
            fork.map(|it| it.request.overlay().apply(spec.clone(), &GuardSwitch::for_any_run()));
        Ok(changed.and_then(|it| it.ok()).unwrap_or(spec))
    }

    /// The id of the furthest ancestor from which `run` differs only as their specs do.
    pub(crate) async fn family_of(&self, run: &LoadedRun) -> Result<String> {
        let (mut store, mut seen) = (self.store.read().await?, HashSet::new());
        let mut id = run.info().id.clone();
        while seen.insert(id.clone())
            && let Some(run) = store.run(&id).await?
            && RunSpec::stored_in(&run.header).is_some_and(|spec| !spec.runs_todays_code)
            && let Some(origin) = run.header.parent
        {
            id = origin.run;
        }
        Ok(id)
    }

    pub(super) async fn trace_fork(&self, run: &LoadedRun) -> Result<Option<TraceFork>> {
        Ok(self.store.read().await?.run_value(run.info(), TRACE_FORK).await?)
    }
}
