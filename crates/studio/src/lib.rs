//! Loopscope's use cases, which the window, the browser and the command all call.

mod bad_request;
mod changes;
mod check;
mod config;
mod diagnosis;
mod doctor;
mod error;
mod execute;
mod home;
mod hook;
mod http;
mod imports;
mod index;
mod judge;
mod keys;
pub mod lab;
mod logging;
mod mcp;
mod patterns;
mod provenance;
mod review;
mod runs;
mod sharing;
mod sources;
mod studio;
mod sync;
mod views;

pub use check::{CheckFailure, CheckReport, Checks};
pub use doctor::StoreCheck;
pub use error::{Error, ErrorKind, Result};
pub use execute::{Finished, Interaction, Live, LoopCheck, RecordRequest, RunLoopRequest, Running};
pub use home::default_home;
pub use hook::{CodingAgent, HookChange, HookRules, HookTarget, Hooks, hook_warning};
pub use http::{FirstView, ReceiverState, ServeOptions, Server};
pub use imports::Imports;
pub use index::IndexProgress;
pub use judge::{JudgeRequest, JudgedDiagnosis, Opinion, Remark, RemarkKind, Unasked};
pub use logging::start_logging;
pub use loopscope_analysis::{
    Action, ActionPair, ActionRelation, AlignedActions, Brakes, ChangeKind, Changes, CostBasis,
    CostKind, CostSplit, Diagnosis, DiffBasis, DiffKind, Edit, EndState, FileChange, FileStatus,
    Finding, FindingKind, RoundMetrics, Settings, Severity, StateBasis, Suspect, ToolKind, Totals,
};
pub use loopscope_import::{RecordCounts, WARM_UP};
pub use loopscope_ingest::{FolderWatcher, ImportProblem, ImportProgress, ImportReport};
pub use loopscope_models::{ProviderInfo, WaitCause};
pub use loopscope_provenance::{
    Candidate, Chain, Claim, Link, LinkRole, Place, Reach, Rewording, Subject, Verdict,
};
pub use loopscope_replay::{
    Answer, Estimate, FolderChoice, ForkKind, ForkPreview, ForkRequest, GraphEntry, NativeFork,
    OnMiss, ProgramIo, Question, Topic,
};
pub use loopscope_report::{BatchComparison, Cohort, GroupBy, PairedFigure, Pattern, TableFormat};
pub use loopscope_runner::PAUSE;
pub use loopscope_store::MigrationProgress;
pub use patterns::{
    BatchPair, OwnQuestion, PatternFinder, PatternReport, PatternRequest, regressions,
    render_comparison, task_table,
};
pub use provenance::{
    ClaimOpinion, Claims, Decision, Review, ReviewEdit, ReviewedChain, ReviewedClaim, Support,
    Traced,
};
pub use review::{ReviewItem, ReviewQueue, ReviewState};
pub use runs::{
    CountedAs, Evaluation, EvaluationKind, ExpiredRun, Expiry, Parent, RunChoice, RunEdit,
    RunFilter, RunOrder, Scope, Status, Summary, Wanted,
};
pub use sharing::{
    ExportFormat, ExportRequest, ExportTable, Exported, ReportFormat, ReportRequest,
};
pub use sources::{
    FolderOffer, SourceCounts, SourceFile, SourceFileQuery, SourceFiles, SourceStream, SourceViews,
    Sources, WatchedFolder,
};
pub use studio::Studio;
pub use views::compare::{RoundText, RunComparison};
pub use views::events::Events;
pub use views::metrics::Metrics;
pub use views::search::{SearchHit, SearchRequest, SearchResults};
pub use views::state::StateView;
pub use views::steps::Step;
