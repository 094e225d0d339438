//! Keeping spans that came without the token out of the runs that came from files.
//!
//! A graph's checkpoints are written while its spans are sent, and the two are meant to be one run.
//! Only a task's random id ties a span to a checkpoint, so that id stands in for the token.

use std::collections::{BTreeSet, HashSet};

use loopscope_import::spans::{self, Ties};
use loopscope_store::{TraceRow, Transaction};

use crate::Result;

/// The store's value that lists the traces that were kept out of such a run. They stay out.
const KEPT_APART: &str = "traces_apart";
const CHECKPOINTS: &str = "langgraph";

/// Traces that make one run and its branches.
pub(super) struct Group<'a> {
    pub rows: Vec<&'a TraceRow>,
    /// Whether they are tied to a run from a file, which they were not let into.
    pub is_apart: bool,
}

pub(super) async fn is_in_run_from_file(store: &mut Transaction, row: &TraceRow) -> Result<bool> {
    Ok(match &row.family {
        _ if row.file.is_some() => true,
        Some(family) => store.family_has_file(family, CHECKPOINTS).await?,
        None => false,
    })
}

/// Groups traces by their ties. `rows` holds whole families.
pub(super) async fn group<'a>(
    store: &mut Transaction,
    rows: &'a [TraceRow],
    ties: &'a [Ties],
    is_trusted: bool,
) -> Result<Vec<Group<'a>>> {
    let mut apart: BTreeSet<i64> = store.value(KEPT_APART).await?.unwrap_or_default();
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
            store.set_value(KEPT_APART, &apart).await?;
        }
    }
    let groups = |is_apart: bool| {
        let groups = by_ties(rows, ties, |row| apart.contains(&row.key) == is_apart);
        groups.into_iter().map(move |rows| Group { rows, is_apart })
    };
    Ok(groups(false).chain(groups(true)).collect())
}

fn is_from_file(row: &TraceRow) -> bool {
    row.file.is_some() && row.format != CHECKPOINTS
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
