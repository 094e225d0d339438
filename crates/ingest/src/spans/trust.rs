//! Keeping spans that came without the token out of the runs that came from files.

use std::collections::{BTreeSet, HashSet};

use loopscope_import::spans::{self, Ties};
use loopscope_store::{TraceRow, Transaction};

use crate::Result;

const CHECKPOINTS: &str = "langgraph";

/// Traces that make one run and its branches.
pub(super) struct Group<'a> {
    pub rows: Vec<&'a TraceRow>,
    /// Whether they are tied to a run from a file, which they were not let into.
    pub is_apart: bool,
}

/// What becomes of new spans for a trace.
pub(super) enum Access {
    Allowed,
    Refused,
    /// They are stored as a trace of their own. A graph's checkpoints can be imported while its
    /// exporter is still sending, and the rest of its spans must not be lost for that.
    Diverted,
}

pub(super) async fn access(
    store: &mut Transaction,
    row: &TraceRow,
    is_trusted: bool,
) -> Result<Access> {
    let formats = match &row.family {
        _ if is_trusted => return Ok(Access::Allowed),
        _ if is_from_file(row) => return Ok(Access::Refused),
        Some(family) => store.file_formats_of_family(family).await?,
        None => Vec::new(),
    };
    Ok(match formats.as_slice() {
        [] => Access::Allowed,
        [only] if only == CHECKPOINTS => Access::Diverted,
        _ => Access::Refused,
    })
}

/// Groups traces by their ties: the ids and times that show them to be one run. `rows` holds whole
/// families, each a run with its branches. A trace that was kept apart stays so.
pub(super) async fn group<'a>(
    store: &mut Transaction,
    rows: &'a [TraceRow],
    ties: &'a [Ties],
    is_trusted: bool,
) -> Result<Vec<Group<'a>>> {
    let mut apart: BTreeSet<i64> =
        rows.iter().filter(|row| row.is_apart).map(|row| row.key).collect();
    let is_closed =
        |row: &TraceRow, apart: &BTreeSet<i64>| is_from_file(row) || apart.contains(&row.key);
    if !is_trusted && rows.iter().any(|row| is_closed(row, &apart)) {
        let from_files = rows.iter().filter(|row| is_from_file(row));
        let families: HashSet<_> = from_files.filter_map(|row| row.family.as_ref()).collect();
        let is_outside = |row: &&TraceRow| {
            row.file.is_none() && !row.family.as_ref().is_some_and(|it| families.contains(it))
        };
        let known = apart.len();
        for group in by_ties(rows, ties, |_| true) {
            if group.iter().any(|row| is_closed(row, &apart)) {
                apart.extend(group.into_iter().filter(is_outside).map(|row| row.key));
            }
        }
        if apart.len() > known {
            store.set_traces_apart(&Vec::from_iter(apart.iter().copied())).await?;
        }
    }
    let groups = |is_apart: bool| {
        let groups = by_ties(rows, ties, |row| apart.contains(&row.key) == is_apart);
        groups.into_iter().map(move |rows| Group { rows, is_apart })
    };
    Ok(groups(false).chain(groups(true)).collect())
}

fn is_from_file(row: &TraceRow) -> bool {
    row.file.is_some()
}

fn by_ties<'a>(
    rows: &'a [TraceRow],
    ties: &[Ties],
    wanted: impl Fn(&TraceRow) -> bool,
) -> Vec<Vec<&'a TraceRow>> {
    let (rows, ties): (Vec<_>, Vec<_>) =
        rows.iter().zip(ties).filter(|(row, _)| wanted(row)).unzip();
    let groups = spans::group(&ties).into_iter();
    groups.map(|group| group.into_iter().map(|position| rows[position]).collect()).collect()
}
