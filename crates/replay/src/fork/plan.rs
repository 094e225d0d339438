//! Works out a fork without doing any of it.

use loopscope_analysis::{Analysis, BrakeError, Brakes, PriceBook, Settings};
use loopscope_models::{Model, ModelError, Providers};
use loopscope_trace::json::Object;
use loopscope_trace::{Event, ForkOrigin, RunHeader};

use super::script::{Step, Turn, script, turns};
use super::{
    AgentPreview, Changes, Conduct, Estimate, ForkKind, ForkPreview, ForkRequest, Limits,
    Recording, blockers, budget, caveats, unseen,
};
use crate::Rules;
use crate::guidance::Guidance;
use crate::recorder::{Program, graph_program};

const LEAST_NEW_ROUNDS: u32 = 10;

/// The run to be forked.
pub struct Parent<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
    pub settings: &'a Settings,
    /// The program, if it was recorded in this data folder. One that only the header names came
    /// from elsewhere.
    pub own_program: Option<&'a Program>,
}

/// What is wrong with a request, as opposed to the machine that it is made on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ForkError {
    #[error("a fork needs one point to start from: a round or an event")]
    NoPoint,
    #[error("there is no snapshot {at}; this run's are 0 to {last}")]
    NoSuchRound { at: u32, last: u32 },
    #[error("this run has no event `{0}`")]
    NoSuchEvent(String),
    #[error("the event `{id}` is a {kind}, and a fork starts before a model call")]
    NotACall { id: String, kind: String },
    #[error(
        "the event `{id}` is a {kind}; only messages, replies and tools' results can be edited"
    )]
    NotEditable { id: String, kind: String },
    #[error("this run has no agent `{name}`; its agents are {known}")]
    NoSuchAgent { name: String, known: String },
    #[error(
        "this run has no guard `{0}`; a fork of a trace or a program has north_star, consult and \
         reframe, and the others need a loop file"
    )]
    NoSuchGuard(String),
    #[error("the guard `{key}` takes {expected}")]
    BadGuard { key: String, expected: &'static str },
    #[error("{0}")]
    NoCheckpoint(String),
    #[error(transparent)]
    Brake(#[from] BrakeError),
}

pub struct ForkPlan {
    pub preview: ForkPreview,
    /// What the fork's journal is made with.
    pub rules: Rules,
    /// The parent's events that the fork begins with, unchanged.
    pub prefix: Vec<Event>,
    /// The program that the fork runs, if it runs one.
    pub program: Option<Program>,
    pub(crate) request: ForkRequest,
    pub(crate) recording: Recording,
    pub(crate) changes: Changes,
    pub(super) steps: Vec<Step>,
    pub(super) providers: Providers,
}

/// A fork of a trace, a program or a checkpoint, whichever the parent and the request allow.
pub fn plan(
    parent: &Parent<'_>,
    request: &ForkRequest,
    providers: &Providers,
    prices: &PriceBook,
) -> Result<ForkPlan, ForkError> {
    plan_any(false, parent, request, providers, prices)
}

/// The point, the brakes, the estimate and the limits of a fork that the loop runner executes.
pub fn plan_loop(
    parent: &Parent<'_>,
    request: &ForkRequest,
    providers: &Providers,
    prices: &PriceBook,
) -> Result<ForkPlan, ForkError> {
    plan_any(true, parent, request, providers, prices)
}

fn plan_any(
    is_loop: bool,
    parent: &Parent<'_>,
    request: &ForkRequest,
    providers: &Providers,
    prices: &PriceBook,
) -> Result<ForkPlan, ForkError> {
    let mut recording = Recording::cut(parent, request.at, request.at_event.as_deref())?;
    let foreign_program = Program::named_by(parent.header).filter(|_| parent.own_program.is_none());
    let allowed = parent.own_program.or(foreign_program.as_ref().filter(|_| request.allow_command));
    let (kind, mut program) = match (&request.graph, allowed.filter(|_| !request.trace_only)) {
        (Some(graph), _) => (ForkKind::Checkpoint, Some(graph_program(graph, &recording)?)),
        (None, _) if is_loop => (ForkKind::Loop, None),
        (None, Some(program)) => (ForkKind::Program, Some(program.clone())),
        (None, None) => (ForkKind::Trace, None),
    };
    // The name says what this fork changes, and not what it keeps.
    let asked = request;
    let inherited = parent.header.parent.as_ref().map_or(0, |origin| origin.inherited_events);
    let own_events = parent.events.get(inherited..).unwrap_or_default();
    let request = Conduct::of(parent.header, own_events).under(request);
    let request =
        &program.as_mut().map_or_else(|| request.clone(), |it| it.carry(&request, parent.events));
    let on_brake = request.on_brake.unwrap_or_default().without_arbiter();
    if let Some(call) = first_to_redo(kind, &recording, request) {
        recording = Recording::cut(parent, None, Some(&parent.events[call].id))?;
    }
    let changes = Changes::new(request, &recording, providers)?;
    let agents = parent.analysis.agents();
    if let Some(name) =
        changes.named_agents().find(|name| agents.iter().all(|it| it.name != **name))
    {
        let known = agents.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(ForkError::NoSuchAgent { name: name.clone(), known });
    }

    let brakes = brakes_over(parent.header, &request.brakes)?;
    let parent_rounds = parent.analysis.rounds().len() as u32;
    let max_rounds =
        brakes.max_rounds.unwrap_or((2 * parent_rounds).max(recording.at + LEAST_NEW_ROUNDS));
    let prefix: Vec<Event> =
        recording.kept.iter().map(|&index| parent.events[index].clone()).collect();
    let name = asked.name_at(parent.name, recording.at);
    let (guidance, guards) = Guidance::read(&request.guards)?;
    let mut header = RunHeader {
        name: Some(name.clone()),
        brakes: Some(brakes.to_object()).filter(|it| !it.is_empty()),
        ignore_keys: parent.analysis.ignored_keys().to_vec(),
        rounds: Some(parent.analysis.rule()),
        parent: Some(ForkOrigin {
            run: parent.id.into(),
            at: recording.at,
            at_event: recording.at_event.clone(),
            inherited_events: prefix.len(),
        }),
        ..parent.header.clone()
    };
    Program::describe(program.as_ref().filter(|_| kind == ForkKind::Program), &mut header);
    if !is_loop {
        Conduct::with_switches(on_brake, &guards).write_to(&mut header);
    }
    let (settings, prices) = (parent.settings.clone(), prices.clone());
    let mut plan = ForkPlan {
        preview: ForkPreview {
            kind,
            summary: kind.summary().into(),
            at: recording.at,
            at_event: recording.at_event.clone(),
            name,
            agents: Vec::new(),
            estimate: Estimate::default(),
            brakes: brakes.to_object(),
            on_brake,
            limits: Limits { max_rounds, ..Limits::default() },
            caveats: Vec::new(),
            blockers: Vec::new(),
            guards,
            models: Vec::new(),
            suggestions: Vec::new(),
            command: program.as_ref().or(foreign_program.as_ref()).map(Program::shown),
        },
        rules: Rules {
            header,
            settings,
            prices,
            brakes,
            on_brake,
            guidance,
            limits: Brakes::default(),
        },
        steps: script(&recording, max_rounds),
        request: request.clone(),
        providers: providers.clone(),
        prefix,
        program,
        recording,
        changes,
    };
    plan.preview.agents = agents.iter().map(|agent| plan.preview_of(&agent.name)).collect();
    budget::set(&mut plan, parent.analysis);
    if !is_loop {
        plan.preview.caveats = caveats::of(&plan, foreign_program.is_some());
        plan.preview.blockers = blockers::of(&plan);
        unseen::disclose(&mut plan, own_events);
    }
    Ok(plan)
}

/// The model call before the fork point from which this kind of fork has to start instead.
fn first_to_redo(kind: ForkKind, recording: &Recording, request: &ForkRequest) -> Option<usize> {
    let (events, mut kept) = (&recording.events, recording.kept.iter().copied());
    match kind {
        // A program acts on a reply, so nothing after an edited one can be kept.
        ForkKind::Program => kept.find(|&index| {
            let event = &events[index];
            event.model_call().is_some() && request.edits.iter().any(|it| it.event == event.id)
        }),
        // A graph does again all that came after its checkpoint.
        ForkKind::Checkpoint => kept
            .rev()
            .take_while(|&index| events[index].marks.checkpoint.is_none())
            .filter(|&index| recording.is_call(index))
            .last(),
        ForkKind::Trace | ForkKind::Loop => None,
    }
}

/// The parent's brakes, as far as we know them, with `asked` laid over them.
fn brakes_over(parent: &RunHeader, asked: &Object) -> Result<Brakes, BrakeError> {
    let is_taken_away = |key: &str| {
        asked.iter().any(|(name, value)| name.replace('-', "_") == key && value.is_null())
    };
    let mut inherited = Brakes::default();
    for (key, value) in parent.brakes.iter().flatten().filter(|(key, _)| !is_taken_away(key)) {
        // A trace may name brakes of its own.
        let _ = inherited.set(key, &loopscope_trace::json::display(value));
    }
    Ok(Brakes::from_object(asked)?.or(&inherited))
}

impl ForkPlan {
    /// The model that takes over the recorded call or message at `index`.
    pub(super) fn model_at(&self, index: usize) -> Option<Result<Model, ModelError>> {
        let chosen = self.changes.model_for(self.recording.agent(index)).cloned();
        chosen.or_else(|| Some(self.providers.resolve(self.recorded_model(index)?)))
    }

    fn recorded_model(&self, index: usize) -> Option<&str> {
        let named =
            self.recording.events[index].model_call().and_then(|call| call.model.as_deref());
        named.or(self.rules.settings.assumed_model.as_deref())
    }

    /// The name by which the call at `index` will be priced.
    pub(super) fn label_at(&self, index: usize) -> Option<String> {
        match self.changes.model_for(self.recording.agent(index)) {
            Some(chosen) => chosen.as_ref().ok().map(Model::label),
            None => self.recorded_model(index).map(str::to_owned),
        }
    }

    pub(super) fn first_turn(&self, agent: &str) -> Option<&Turn> {
        turns(&self.steps).find(|turn| turn.agent == agent)
    }

    fn preview_of(&self, agent: &str) -> AgentPreview {
        let events = &self.recording.events;
        let next = self.first_turn(agent).map(|turn| turn.calls[0].index);
        let index = next.or_else(|| {
            (0..events.len())
                .rfind(|&it| self.recording.agent(it) == agent && self.recording.is_call(it))
        });
        let call = index.and_then(|index| events[index].model_call());
        let input = call.map(|call| call.input.clone()).unwrap_or_default();
        let prompts = input.messages().into_iter().take_while(|message| message.role.is_prompt());
        let prompt = prompts.map(|message| message.text()).collect::<Vec<_>>().join("\n\n");
        let chosen =
            self.changes.model_for(agent).and_then(|it| it.as_ref().ok()).map(Model::label);
        let model = chosen.or_else(|| self.label_at(index?));
        AgentPreview {
            agent: agent.into(),
            recorded_model: call.and_then(|call| call.model.clone()),
            prompt: Some(prompt).filter(|prompt| !prompt.is_empty()),
            context_tokens: next
                .map_or(0, |_| self.changes.apply(agent, &input).estimated_tokens()),
            context_window: model
                .as_deref()
                .and_then(|model| self.rules.prices.context_window(model)),
            model,
        }
    }
}
