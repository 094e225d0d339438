//! What each kind of fork has to do for itself.

use futures_util::future::BoxFuture;
use loopscope_analysis::{PriceBook, RunSpec, Settings};
use loopscope_models::Providers;
use loopscope_trace::RunHeader;

use super::{
    AgentPreview, Caveat, ForkError, ForkKind, ForkRequest, Parent, Recording, Suggestion,
};
use crate::{Ending, ExecutionContext, Flow, GuardSwitch, Journal, Overlay, Workspaces};

/// One way to carry a run on. [`plan`](super::plan) calls the methods up to `describe` in order,
/// and none of those sends or stores anything.
pub trait Executor: Send + Sync {
    fn kind(&self) -> ForkKind;

    /// Divides the parent's events into those that the fork keeps and those that it does again.
    fn cut(&self, parent: &Parent<'_>, request: &ForkRequest) -> Result<Recording, ForkError> {
        Recording::cut(parent, request.at, request.at_event.as_deref())
    }

    /// As much of the parent's spec as this executor can carry on, with `overlay` applied.
    fn spec(
        &self,
        parent: &Parent<'_>,
        recording: &Recording,
        overlay: &Overlay,
    ) -> Result<RunSpec, ForkError>;

    /// Says what the fork would do. It also adds to `header` what forks of the fork will need.
    fn describe(
        &self,
        parent: &Parent<'_>,
        fork: &Fork,
        header: &mut RunHeader,
    ) -> Result<Description, ForkError>;

    /// Carries the fork on from what `journal` holds. The caller closes the journal.
    fn run<'a>(
        &'a self,
        fork: &'a Fork,
        journal: &'a mut Journal,
        execution_context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Flow<Ending>>;
}

/// What this machine has for a fork to use.
#[derive(Clone)]
pub struct Resources {
    pub providers: Providers,
    pub prices: PriceBook,
    pub workspaces: Workspaces,
}

/// A fork whose point and spec are settled.
pub struct Fork {
    pub request: ForkRequest,
    pub spec: RunSpec,
    pub recording: Recording,
    /// The last round that may run.
    pub max_rounds: u32,
    /// How the parent's events are read.
    pub settings: Settings,
    pub resources: Resources,
}

/// An executor's part of a [`ForkPreview`](super::ForkPreview), whose fields these mostly are.
#[derive(Default)]
pub struct Description {
    pub agents: Vec<AgentPreview>,
    pub calls: Vec<ExpectedCall>,
    /// Whether scripts answer every call, so that nothing is paid.
    pub is_free: bool,
    /// Whether it may also pay for calls that are not among `calls`.
    pub has_unseen_calls: bool,
    pub command: Option<String>,
    /// The guards that it can have, whatever their values.
    pub guards: Vec<GuardSwitch>,
    pub caveats: Vec<Caveat>,
    pub blockers: Vec<Caveat>,
    pub models: Vec<String>,
    pub suggestions: Vec<Suggestion>,
}

/// A call that the fork would make if it went as its parent did.
pub struct ExpectedCall {
    /// The position of the parent's call.
    pub index: usize,
    /// The name by which the fork's call is priced, if it is known.
    pub model: Option<String>,
}

impl Fork {
    /// The model that the parent asked in the call at `index`, or is assumed to have asked.
    pub fn recorded_model(&self, index: usize) -> Option<&str> {
        let call = self.recording.events[index].model_call();
        call.and_then(|call| call.model.as_deref()).or(self.settings.assumed_model.as_deref())
    }

    /// The positions of the recorded calls that the fork would make again, as often as it would
    /// make each. Calls outside agents' turns are those of subagents and advisers.
    pub fn repeated_calls(&self, with_calls_outside_turns: bool) -> Vec<usize> {
        super::script::repeated_calls(&self.recording, self.max_rounds, with_calls_outside_turns)
    }
}
