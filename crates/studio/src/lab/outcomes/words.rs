//! The words with which files name their columns and outcomes.

use loopscope_trace::EndStatus;

/// Each in the order of preference.
pub(super) const RUN_HEADINGS: [&str; 6] =
    ["run", "run_id", "id", "instance_id", "name", "task_id"];
pub(super) const OUTCOME_HEADINGS: [&str; 6] =
    ["outcome", "status", "passed", "success", "resolved", "reward"];

/// How a cell states an outcome. Only a word such as `passed` is unambiguous: `true` may be in a
/// `timed_out` column, and 1 in a `trial` column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellKind {
    Word,
    Flag,
    Number,
}

/// The position of `heading` among `names`, whatever its case and separators.
pub(super) fn rank(heading: &str, names: &[&str]) -> Option<usize> {
    let heading = heading.replace([' ', '-'], "_");
    names.iter().position(|name| heading.eq_ignore_ascii_case(name))
}

pub(super) fn outcome_of(cell: &str) -> Option<(EndStatus, CellKind)> {
    use EndStatus::{Failed, Succeeded, Unknown};
    Some(match cell.to_lowercase().as_str() {
        "succeeded" | "success" | "passed" | "pass" | "resolved" => (Succeeded, CellKind::Word),
        "failed" | "failure" | "fail" | "unresolved" => (Failed, CellKind::Word),
        "unknown" => (Unknown, CellKind::Flag),
        "true" | "yes" => (Succeeded, CellKind::Flag),
        "false" | "no" => (Failed, CellKind::Flag),
        _ => match number(cell)? {
            1.0 => (Succeeded, CellKind::Number),
            0.0 => (Failed, CellKind::Number),
            _ => return None,
        },
    })
}

/// With a decimal point or a decimal comma.
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}
