//! Where a run stands: how it ended, or whether someone is still executing it.

pub use loopscope_analysis::RunStatus as Status;
use loopscope_analysis::{CostBasis, Totals};
use loopscope_report::USER_DATA;
use loopscope_store::RunInfo;
use loopscope_trace::OutcomeBasis;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Annotations;

/// The stored value that marks a run as executed by Loopscope, and not imported.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Execution {
    /// The question that the run is waiting on.
    pub question: Option<Value>,
}

impl Execution {
    pub const NAME: &str = "execution";

    /// The name of the lock that a run's owner holds.
    pub fn lock_name(run: &str) -> String {
        format!("run:{run}")
    }
}

/// The name under which an export, or a check, says that a run is incomplete.
pub(crate) const INCOMPLETE: &str = "incomplete";

pub(crate) fn is_incomplete(run: &RunInfo) -> bool {
    run.is_incomplete || run.header.extra.get(USER_DATA).is_some_and(|it| it[INCOMPLETE] == true)
}

/// The totals of an incomplete run are lower bounds.
pub(crate) fn as_lower_bounds(mut totals: Totals) -> Totals {
    totals.tokens_partial = true;
    totals.cost_basis = totals.cost_basis.max(CostBasis::Partial);
    totals
}

pub(super) fn status_of(
    run: &RunInfo,
    annotations: &Annotations,
    outcome: Option<&loopscope_analysis::Outcome>,
    execution: Option<&Execution>,
) -> (Status, OutcomeBasis) {
    // This overrides a label, which would make the figures look like those of the whole run.
    if is_incomplete(run) {
        return (Status::Incomplete, OutcomeBasis::Unknown);
    }
    if let Some(label) = annotations.outcome {
        return (label.into(), OutcomeBasis::Labelled);
    }
    if let Some(outcome) = outcome {
        return (outcome.status.into(), outcome.basis);
    }
    let status = match execution {
        Some(execution) if execution.question.is_some() => Status::Waiting,
        Some(_) => Status::Running,
        None => Status::Unknown,
    };
    (status, OutcomeBasis::Unknown)
}
