//! Tables, charts, reports and exports. Trace text stays text in all of them.

mod batches;
mod charts;
mod cohorts;
mod export;
mod grouping;
mod html;
mod patterns;
mod tables;

pub use batches::{
    BatchComparison, BatchSide, BatchVerdict, PairedFigure, PatternChange, TaskChange, TaskPair,
    TaskSide,
};
pub use charts::Chart;
pub use cohorts::{Cohort, GroupBy, cohorts};
pub use export::{USER_DATA, write_native, write_otlp};
pub use html::Report;
use loopscope_analysis::{Analysis, FindingKind, Profile, RunStatus, Standing, Totals};
use loopscope_trace::{Event, OutcomeBasis, RunHeader, Timestamp};
pub use patterns::{Answers, Evidence, FailureReason, Pattern, PatternExample, Patterns};
pub use tables::{ReviewRow, Table, TableFormat, write_reviews};

/// What a list of runs shows of one.
#[derive(Clone, Debug)]
pub struct RunFacts {
    pub id: String,
    pub name: String,
    pub format: String,
    pub source: Option<String>,
    pub batches: Vec<String>,
    pub task: Option<String>,
    pub status: RunStatus,
    pub outcome_basis: OutcomeBasis,
    pub standing: Standing,
    pub reason: Option<String>,
    pub time: Timestamp,
    pub rounds: u32,
    pub agents: Vec<String>,
    pub models: Vec<String>,
    pub tags: Vec<String>,
    /// The brakes that it ran under, as `setting=value`.
    pub brakes: Vec<String>,
    pub findings: Option<Vec<FindingKind>>,
    pub note: Option<String>,
    /// The run that it was forked from, and the round.
    pub parent: Option<(String, u32)>,
    /// What it used itself, without a fork's prefix.
    pub totals: Totals,
    pub cost_since_progress_usd: Option<f64>,
}

impl RunFacts {
    /// A run without a task is a trial of no other.
    fn task_or_id(&self) -> &str {
        self.task.as_deref().unwrap_or(&self.id)
    }
}

/// A run with its troubles and its costs, which is all that figures across runs need of it.
#[derive(Clone, Debug)]
pub struct ProfiledRun {
    pub facts: RunFacts,
    pub profile: Profile,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub facts: &'a RunFacts,
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the table cannot be made: {0}")]
    Table(#[from] polars_core::error::PolarsError),
    #[error("the chart cannot be drawn: {0}")]
    Chart(String),
}

type Result<T> = std::result::Result<T, ReportError>;

/// "1 run", "2 runs".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
