//! A loop's [`RunSpec`]: its file's set-up, and how a changed one is put back into the loop.

use std::collections::BTreeMap;
use std::time::Duration;

use loopscope_analysis::{Brakes, ByAgent, Check, Edit, RunSpec};
use loopscope_replay::{Overlay, OverlayError};
use loopscope_trace::json::Object;
use loopscope_trace::{BrakeAction, RoundRule};
use serde::Deserialize;

use super::{Guards, Loop, LoopError, LoopSpec, VERIFIER, check};
use crate::tools::command;

/// Where a run stops that no `max_rounds` would.
const DEFAULT_MAX_ROUNDS: u32 = 50;

/// How a run that was stored before there were specs departs from its file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct EarlierChanges {
    models: ByAgent,
    prompts: ByAgent,
    guards: Object,
    on_brake: Option<BrakeAction>,
    verify: Option<String>,
    max_output_tokens: Option<u64>,
    edits: BTreeMap<String, String>,
    pub first_reply: Option<String>,
}

impl From<EarlierChanges> for Overlay {
    fn from(changes: EarlierChanges) -> Self {
        Self {
            models: changes.models,
            prompts: changes.prompts,
            edits: changes.edits.into_iter().map(|(event, text)| Edit { event, text }).collect(),
            max_output_tokens: changes.max_output_tokens,
            on_brake: changes.on_brake,
            guards: changes.guards,
            check_command: changes.verify,
            ..Self::default()
        }
    }
}

impl Loop {
    /// The spec that the loop runs with. It names every agent's model and prompt.
    pub fn run_spec(&self) -> &RunSpec {
        &self.run_spec
    }

    /// This loop with the changes of `overlay`.
    pub fn with(&self, overlay: &Overlay) -> Result<Self, LoopError> {
        // A model that verifies the work is no agent, so a change for every agent leaves it alone.
        let by_name = |texts: &ByAgent| {
            let agents = self.spec.agent_names().chain(texts.agents().map(String::as_str));
            ByAgent(agents.filter_map(|it| Some((it.into(), texts.get(it)?.clone()))).collect())
        };
        let (models, prompts) = (by_name(&overlay.models), by_name(&overlay.prompts));
        let (overlay, guards) =
            (Overlay { models, prompts, ..overlay.clone() }, Guards::switches());
        let run_spec = overlay.apply(self.run_spec.clone(), &guards);
        self.with_spec(run_spec.map_err(|error| match error {
            OverlayError::NoSuchGuard(key) => {
                LoopError::unknown("guard", &key, guards.iter().map(|guard| guard.key.as_str()))
            }
            error => LoopError::new(error.to_string(), "correct that option"),
        })?)
    }

    /// This loop's file, set up as `run_spec` says.
    pub(crate) fn with_spec(&self, run_spec: RunSpec) -> Result<Self, LoopError> {
        let mut spec = LoopSpec::clone(&self.as_written);
        spec.take_over(&run_spec)?;
        check::check(&spec)?;
        Ok(Self { run_spec: spec.complete(run_spec), spec, ..self.clone() })
    }
}

impl LoopSpec {
    pub(super) fn run_spec(&self) -> RunSpec {
        // The file's brakes were checked when it was parsed.
        let brakes = Brakes::from_object(&self.brakes).unwrap_or_default();
        self.complete(RunSpec { brakes, ..RunSpec::default() })
    }

    /// `run_spec` with all that these fields say in place of its own values.
    fn complete(&self, run_spec: RunSpec) -> RunSpec {
        let (mut models, mut prompts) = (BTreeMap::new(), BTreeMap::new());
        for agent in &self.agents {
            models.insert(agent.name.clone(), agent.model.clone());
            prompts.insert(agent.name.clone(), agent.prompt.clone());
        }
        let verifier = self.verifier.clone().unwrap_or_default();
        if let Some(model) = verifier.model {
            models.insert(VERIFIER.into(), model);
            prompts.insert(VERIFIER.into(), verifier.rubric.unwrap_or_default());
        }
        let timeout = verifier.timeout.unwrap_or(command::DEFAULT_TIMEOUT);
        let timeout_ms = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        let max_rounds = run_spec.limits.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        let max_rounds = run_spec.brakes.max_rounds.is_none().then_some(max_rounds);
        RunSpec {
            models: ByAgent(models),
            prompts: ByAgent(prompts),
            on_brake: self.on_brake,
            guards: self.guards.values(!verifier.files.is_empty()),
            check: verifier.command.map(|command| Check { timeout_ms, ..Check::new(command) }),
            limits: Brakes { max_rounds, ..run_spec.limits },
            rounds: Some(if self.is_solo() { RoundRule::Call } else { RoundRule::Turn }),
            runs_todays_code: false,
            ..run_spec
        }
    }

    fn take_over(&mut self, run_spec: &RunSpec) -> Result<(), LoopError> {
        if let Some(check) = &run_spec.check {
            let verifier = self.verifier.get_or_insert_default();
            (verifier.command, verifier.model) = (Some(check.command.clone()), None);
            verifier.timeout = Some(Duration::from_millis(check.timeout_ms));
        }
        for (name, model) in &run_spec.models.0 {
            match self.verifier.as_mut().filter(|_| name == VERIFIER) {
                Some(verifier) if verifier.model.is_some() => verifier.model = Some(model.clone()),
                Some(_) => {}
                None => self.agent_mut(name)?.model.clone_from(model),
            }
        }
        for (name, prompt) in &run_spec.prompts.0 {
            match self.verifier.as_mut().filter(|_| name == VERIFIER) {
                Some(verifier) => verifier.rubric = Some(prompt.clone()),
                None => self.agent_mut(name)?.prompt.clone_from(prompt),
            }
        }
        (self.guards, self.on_brake) = (Guards::of(&run_spec.guards)?, run_spec.on_brake);
        Ok(())
    }
}
