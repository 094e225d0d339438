//! Tables, charts, reports and exports. Trace text stays text in all of them.

mod charts;
mod cohorts;
mod export;
mod html;
mod tables;

pub use charts::Chart;
pub use cohorts::{Cohort, GroupBy, cohorts};
pub use export::{USER_DATA, write_native, write_otlp};
pub use html::Report;
use loopscope_analysis::{Analysis, FindingKind, RunStatus, Standing, Totals};
use loopscope_trace::{Event, OutcomeBasis, RunHeader, Timestamp};
pub use tables::{ReviewRow, Table, TableFormat, write_reviews};

/// What a list of runs shows of one.
#[derive(Clone, Debug)]
pub struct RunFacts {
    pub id: String,
    pub name: String,
    pub format: String,
    pub source: Option<String>,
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
