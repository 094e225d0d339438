//! The brake lab: brakes tried on many runs, presets, and live experiments.

mod brake_choice;
mod cases;
mod experiments;
mod outcomes;
mod presets;
mod side_by_side;
mod sweep;
mod what_if;

pub use brake_choice::{BrakeChoice, BrakeList, ChosenBrakes};
pub use cases::Lab;
pub(crate) use cases::{LabRun, population_of};
pub use experiments::{
    Arm, ArmResult, BisectFork, BisectPreview, BisectRequest, BisectResume, BisectSnapshot,
    Bisection, Bisections, Budget, Experiment, ExperimentPreview, ExperimentRequest, ExperimentRun,
    ExperimentState, ExperimentTrial, Experiments, ForkPoint, ForkResult, Moment,
    RunningExperiment, RunningSamples, Samples, SamplesRequest, StartedSample, Tally, TrialState,
};
pub use loopscope_analysis::lab::{
    DEFAULT_MAX_LOSS, Enforcement, Equivalent, HeldOut, Interval, Population, Preset,
    Recommendation, RecommendationVerdict, RecorderReach, RoundBasis, Score, ShareOf, Sweep,
    SweptConfig, TagRecommendation,
};
pub(crate) use outcomes::OutcomeColumn;
pub use outcomes::{OutcomeProblem, OutcomeReport, Outcomes};
pub use presets::Presets;
pub(crate) use side_by_side::{SideBySide, SideBySideRequest};
pub use sweep::{SweepReport, SweepRequest};
pub use what_if::{RunWhatIf, WhatIfReport, WhatIfRequest};
