//! Rounds, metrics, brakes, findings and comparison, as pure functions of a run's events.
//!
//! An [`Analyser`] reads the events into an [`Analysis`], which holds none of them. Functions that
//! need them take the list that was analysed.

mod agents;
mod analyser;
mod analysis;
mod brakes;
mod changes;
mod compare;
mod effects;
mod escalations;
mod events;
mod findings;
pub mod lab;
mod ledger;
mod meter;
mod metrics;
mod model_names;
mod outcome;
mod overview;
mod paged;
mod prices;
mod reports;
mod round_text;
mod rounds;
mod spec;
mod spoilt;
mod state;
mod status;
mod stretch;
mod text;

pub use agents::Agent;
pub use analyser::{Analyser, Progress};
pub use analysis::{Analysis, Settings};
pub use brakes::{
    Brake, BrakeError, BrakeHistory, BrakeSetting, Brakes, LiveBrakes, Trip, Unjudged, Warning,
    WhatIf,
};
use brakes::{BrakeInputs, BrakePoint};
pub use changes::{
    ChangedFiles, Changes, CheckRun, DiffBasis, Evidence, FileChange, FileHistory, FileStatus,
    FileVersion, RebuiltFile,
};
pub use compare::{
    Action, ActionPair, ActionRelation, AlignedActions, AlignedRound, Compared, Comparison,
    Difference, DifferenceKind, compare,
};
pub use effects::paths::file_name;
pub use effects::{CallReading, ToolKind, output_of, written_call};
pub use escalations::{Escalation, EscalationLevels};
pub use events::{EventSource, Events};
pub use findings::{
    AnalysedRun, ClaimFault, CostKind, CostPart, CostSplit, Diagnosis, EndState, Finding,
    FindingKind, Findings, FlaggedClaim, Found, Occurrence, Profile, Remedy, Severity, Suspect,
    Symptom, Trouble, UnpricedDiagnosis, UnpricedProfile,
};
pub use ledger::{CallCost, CostBasis, RunUsage, Tally, Totals};
pub use metrics::{AgentOverlap, RoundMetrics};
pub use model_names::{UsedModels, plain_model_name};
pub use outcome::{Outcome, Standing, SuccessCount};
pub use overview::{Block, EffectKind, FirstNotice, Lane, Look, Mark, Overview, receivers};
pub use paged::{PageId, PageLost, Pages, as_json};
pub use prices::PriceBook;
pub use reports::{ActKind, CheckReport, Extent, Report, Work, admits_failures, reports_in};
pub use round_text::round_text;
pub use spec::{ByAgent, Check, Edit, RunSpec};
pub use spoilt::{SpoiltKind, SpoiltReply};
pub use state::{ChangeKind, KeyChange, KeyWrite, StateBasis};
pub use status::RunStatus;
pub use stretch::{Mean, Stretch, TestCounts};
pub use text::wording::{is_listed, name_words};
pub use text::{
    DiffKind, DiffSpan, OverlapSpan, mask_volatile, with_stem, word_diff, word_diff_if_similar,
};
