//! What forks of traces and of programs share: both send the parent's requests again, changed.

use std::collections::BTreeSet;

use loopscope_analysis::{ByAgent, RunSpec};
use loopscope_models::{Model, ModelError, TokenCounter};
use loopscope_trace::Event;
use loopscope_wire::ToolSchema;

use super::answers::tools_of;
use super::changes::Changes;
use super::script::{Step, Turn, script, turns};
use super::{
    AgentPreview, Caveat, CaveatKind, Description, ExpectedCall, Fork, ForkError, ForkKind,
    ForkRequest, Parent, Recording, carried,
};
use crate::{GuardSwitch, Overlay, unmeasurable_cost};

const NO_MODEL: &str = "the trace names no model, so choose one (--model openai/gpt-4o-mini)";

pub(crate) struct Replay<'a> {
    pub kind: ForkKind,
    pub request: &'a ForkRequest,
    pub recording: &'a Recording,
    pub changes: Changes,
    pub(super) fork: &'a Fork,
    pub(super) steps: Vec<Step>,
}

/// `inherited` with `overlay`, which may name only agents that the parent had.
pub(super) fn spec(
    parent: &Parent<'_>,
    inherited: RunSpec,
    overlay: &Overlay,
) -> Result<RunSpec, ForkError> {
    let known: Vec<&str> = parent.analysis.agents().iter().map(|it| it.name.as_str()).collect();
    let mut named = overlay.models.agents().chain(overlay.prompts.agents());
    if let Some(name) = named.find(|name| !known.contains(&name.as_str())) {
        return Err(ForkError::NoSuchAgent { name: name.clone(), known: known.join(", ") });
    }
    let spec = overlay.apply(inherited, &GuardSwitch::for_any_run())?;
    Ok(RunSpec { on_brake: spec.on_brake.without_arbiter(), ..spec })
}

impl<'a> Replay<'a> {
    /// Requests get the models, prompts, edits and output limit of `applied`.
    pub(super) fn new(
        kind: ForkKind,
        fork: &'a Fork,
        applied: &RunSpec,
    ) -> Result<Self, ForkError> {
        let Fork { request, recording, .. } = fork;
        let changes = Changes::new(applied, recording, &fork.resources.providers)?;
        let steps = script(recording, fork.max_rounds);
        Ok(Self { kind, request, recording, changes, fork, steps })
    }

    /// The parent's events that the fork keeps.
    pub fn prefix(&self) -> impl Iterator<Item = &'a Event> + use<'a> {
        let recording = self.recording;
        recording.kept.iter().map(|&index| &recording.events[index])
    }

    /// The model that takes over the recorded call or message at `index`.
    pub(super) fn model_at(&self, index: usize) -> Option<Result<Model, ModelError>> {
        let Self { fork, .. } = self;
        let chosen = self.changes.model_for(self.recording.agent(index)).cloned();
        chosen.or_else(|| Some(fork.resources.providers.resolve(fork.recorded_model(index)?)))
    }

    pub(super) fn first_turn(&self, agent: &str) -> Option<&Turn> {
        turns(&self.steps).find(|turn| turn.agent == agent)
    }

    /// The agents, the calls, the edits, and the models that keep the fork from starting.
    pub(super) fn describe(&self, parent: &Parent<'_>) -> Description {
        let agents: Vec<_> =
            parent.analysis.agents().iter().map(|it| self.agent(&it.name)).collect();
        let call = |index| ExpectedCall { index, model: self.label_at(index) };
        let calls: Vec<_> = self.fork.repeated_calls(false).into_iter().map(call).collect();
        let (brakes, prices) = (&self.fork.spec.brakes, &self.fork.resources.prices);
        let models: BTreeSet<_> = calls.iter().filter_map(|call| call.model.as_deref()).collect();
        let unpriced = models.into_iter().filter_map(|it| unmeasurable_cost(brakes, prices, it));
        let blockers = self
            .model_problems(&agents)
            .into_iter()
            .map(|text| Caveat::new(CaveatKind::Model, text))
            .chain(agents.iter().filter_map(overflow))
            .chain(unpriced.map(|text| Caveat::new(CaveatKind::Price, text)))
            .collect();
        let prompted = agents.iter().filter(|it| self.changes.prompt_for(&it.agent).is_some());
        let prompts = prompted.map(|it| format!("{} has a new system prompt.", it.agent));
        let edits = self.changes.edited_positions().map(|index| {
            let id = &self.recording.events[index].id;
            format!("The text of the event {id} was edited. Kept events show the original.")
        });
        let caveats = prompts.chain(edits).map(|it| Caveat::new(CaveatKind::Edited, it)).collect();
        let guards = GuardSwitch::for_any_run().into();
        let mut description =
            Description { agents, calls, guards, caveats, blockers, ..Description::default() };
        carried::describe(self, &mut description);
        description
    }

    /// The name by which the call at `index` will be priced.
    pub(super) fn label_at(&self, index: usize) -> Option<String> {
        match self.changes.model_for(self.recording.agent(index)) {
            Some(chosen) => chosen.as_ref().ok().map(Model::label),
            None => self.fork.recorded_model(index).map(str::to_owned),
        }
    }

    fn agent(&self, agent: &str) -> AgentPreview {
        let events = &self.recording.events;
        let next = self.first_turn(agent).map(|turn| turn.calls[0].index);
        let index = next.or_else(|| {
            (0..events.len())
                .rfind(|&it| self.recording.agent(it) == agent && self.recording.is_call(it))
        });
        let call = index.and_then(|index| events[index].model_call());
        let input = call.map(|call| call.input.clone()).unwrap_or_default();
        let chosen =
            self.changes.model_for(agent).and_then(|it| it.as_ref().ok()).map(Model::label);
        let model = chosen.or_else(|| self.label_at(index?));
        let prices = &self.fork.resources.prices;
        AgentPreview {
            agent: agent.into(),
            recorded_model: call.and_then(|call| call.model.clone()),
            prompt: input.system_prompt(),
            context_tokens: next.map_or(0, |next| {
                let (mut counter, tools) =
                    (TokenCounter::default(), tools_of(self.recording, &events[next]).0);
                let schemas = tools.iter().map(ToolSchema::to_openai);
                schemas.map(|it| counter.text(&it.to_string())).sum::<u64>()
                    + counter.context(&self.changes.apply(agent, &input))
            }),
            context_window: model.as_deref().and_then(|model| prices.context_window(model)),
            model,
        }
    }

    fn model_problems(&self, agents: &[AgentPreview]) -> BTreeSet<String> {
        let is_trace = self.kind == ForkKind::Trace;
        let problem =
            |model: &Result<Model, ModelError>| match model.clone().and_then(|it| it.check()) {
                // A program may bring the key that we lack.
                Err(ModelError::NoKey { .. }) if !is_trace => None,
                checked => checked.err().map(|error| error.to_string()),
            };
        let chosen = agents.iter().filter_map(|it| self.changes.model_for(&it.agent));
        let for_all = self.changes.model_for(ByAgent::EVERY_AGENT);
        let mut problems: BTreeSet<_> = chosen.chain(for_all).filter_map(problem).collect();
        if is_trace && self.recording.at < self.fork.max_rounds {
            for turn in agents.iter().filter_map(|it| self.first_turn(&it.agent)) {
                problems.extend(match self.model_at(turn.calls[0].index) {
                    Some(model) => problem(&model),
                    None => Some(NO_MODEL.into()),
                });
            }
        }
        problems
    }
}

fn overflow(preview: &AgentPreview) -> Option<Caveat> {
    let AgentPreview { agent, context_tokens, .. } = preview;
    let window = preview.context_window.filter(|window| context_tokens > window)?;
    let text = format!(
        "the context of {agent} does not fit {}: about {context_tokens} tokens against a window of \
         {window}, and it is never cut; fork earlier or choose another model",
        preview.model.as_ref()?
    );
    Some(Caveat::new(CaveatKind::DoesNotFit, text))
}
