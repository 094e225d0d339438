//! Labelling the outcomes of many runs from a file.

mod columns;
mod swe_bench;
mod table;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use loopscope_store::Store;
use loopscope_trace::{EndStatus, decode_text};
use serde::Serialize;
use ts_rs::TS;

use self::table::OutcomeTable;
use self::words::outcome_of;
use crate::runs::{Annotations, RunList, find};
use crate::{Error, Result, RunFilter, Summary};

const EXAMPLES: usize = 4;
const SHAPES: &str = "Give CSV lines of run,outcome, or JSON such as {\"RUN\": \"succeeded\"}.";

#[derive(Clone, Debug, Serialize, TS)]
pub struct OutcomeReport {
    /// The ids of the runs that were labelled.
    pub runs: Vec<String>,
    /// The column that named the runs: its heading, or its number from 1.
    pub run_column: String,
    /// The columns that the outcomes were read from. There are several only where they agree.
    pub columns: Vec<String>,
    /// How many other runs of their batches still have no checked or labelled outcome.
    pub without_outcome: usize,
    /// The entries that were left out.
    pub problems: Vec<OutcomeProblem>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct OutcomeProblem {
    /// The run as the file names it.
    pub run: String,
    pub message: String,
}

/// A column that may hold the outcomes.
#[derive(Clone, Debug, Serialize, TS)]
pub(crate) struct OutcomeColumn {
    name: String,
    /// Its first values.
    examples: Vec<String>,
}

/// Labels runs' outcomes from a file.
#[derive(Clone)]
pub struct Outcomes {
    pub(crate) store: Store,
    pub(crate) list: RunList,
}

impl Outcomes {
    /// Labels the runs that `file` names by id, name or task, among those that meet `filter` and
    /// all in one transaction. Without a `column`, it fails unless it is clear which column holds
    /// the outcomes.
    pub async fn set(
        &self,
        file: &[u8],
        column: Option<&str>,
        filter: &RunFilter,
    ) -> Result<OutcomeReport> {
        let runs = self.list.matching(filter).await?;
        if runs.is_empty() && *filter != RunFilter::default() {
            return Err(self.list.none_chosen(filter).await);
        }
        let names = names(&runs);
        let (table, run_column) = read(file, &names)?;
        let columns = match column {
            Some(name) => vec![table.column_called(name)?],
            None => table.outcome_columns(run_column)?,
        };
        let (mut labels, mut problems, mut used) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for row in 0..table.rows.len() {
            let run = table.run_of(row, run_column);
            let cells = columns.iter().filter_map(|&it| Some((it, table.cell(row, it)?)));
            let best = cells.min_by_key(|(_, cell)| {
                outcome_of(cell).map_or(2, |it| u8::from(it.0 == EndStatus::Unknown))
            });
            let (column, word) = best.unwrap_or((columns[0], ""));
            used.insert(column);
            let outcome = outcome_of(word).map(|(outcome, _)| outcome);
            let message = match (names.get(run).map(Vec::as_slice), outcome) {
                (_, None) if word.is_empty() => "it has no outcome".into(),
                (_, None) => format!("`{word}` is not succeeded, failed or unknown"),
                (Some(&[id]), Some(outcome))
                    if labels.entry(id).or_insert((outcome, run)).0 == outcome =>
                {
                    continue;
                }
                (Some([_]), _) => "an earlier entry gives it another outcome, which is kept".into(),
                (Some(ids), _) => {
                    format!("{} runs have this name; give an id, or choose a batch", ids.len())
                }
                (None, _) => "no run has this id or name".into(),
            };
            problems.push(OutcomeProblem { run: run.to_owned(), message });
        }
        let mut store = self.store.write().await?;
        for (id, &(outcome, name)) in &labels {
            let run = find(&mut store, id).await?;
            let mut annotations: Annotations =
                store.run_value(&run, Annotations::NAME).await?.unwrap_or_default();
            annotations.evaluation =
                table.evaluations.get(name).cloned().or(annotations.evaluation);
            annotations.label(outcome);
            store.set_run_value(&run, Annotations::NAME, Some(&annotations)).await?;
        }
        store.commit().await?;
        let is_unlabelled =
            |run: &&Summary| run.parent.is_none() && !labels.contains_key(run.id.as_str());
        let batches: BTreeSet<_> = runs
            .iter()
            .filter(|run| labels.contains_key(run.id.as_str()))
            .flat_map(|run| &run.batches)
            .collect();
        let others = runs
            .iter()
            .filter(is_unlabelled)
            .filter(|run| run.batches.iter().any(|it| batches.contains(it)));
        Ok(OutcomeReport {
            without_outcome: others.filter(|run| run.standing().passed().is_none()).count(),
            runs: labels.into_keys().map(str::to_owned).collect(),
            run_column: table.name(run_column),
            columns: used.into_iter().map(|column| table.name(column)).collect(),
            problems,
        })
    }

    /// The columns of `file` that the user can choose from.
    pub(crate) async fn columns(&self, file: &[u8]) -> Result<Vec<OutcomeColumn>> {
        let runs = self.list.matching(&RunFilter::default()).await?;
        let (table, run_column) = read(file, &names(&runs))?;
        let describe = |column| OutcomeColumn {
            name: table.name(column),
            examples: table.values(column).take(EXAMPLES).map(|it| format!("{it:.40}")).collect(),
        };
        Ok(table.readable_columns(run_column).map(describe).collect())
    }
}

/// The file's table, and its column that names the runs.
fn read(file: &[u8], names: &HashMap<&str, Vec<&str>>) -> Result<(OutcomeTable, usize)> {
    let unreadable =
        |cause: String| Error::usage(format!("the outcomes cannot be read: {cause}")).hint(SHAPES);
    let (text, is_run) = (decode_text(file), |name: &str| names.contains_key(name));
    if text.contains('\0') {
        return Err(unreadable("the file is binary, or UTF-16 without a byte-order mark".into()));
    }
    let table = OutcomeTable::parse(&text, is_run).map_err(unreadable)?;
    if table.rows.is_empty() {
        return Err(Error::usage("the file holds no outcome").hint(SHAPES));
    }
    let run_column = table.run_column(is_run);
    Ok((table, run_column))
}

/// The ids that each id, name or task may mean. An id wins over a name, and a name over a task.
fn names(runs: &[Summary]) -> HashMap<&str, Vec<&str>> {
    let mut names: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut tasks = names.clone();
    for run in runs {
        names.entry(&run.name).or_default().push(&run.id);
        if let Some(task) = run.task.as_ref().filter(|_| run.parent.is_none()) {
            tasks.entry(task).or_default().push(&run.id);
        }
    }
    let mut names: HashMap<_, _> = tasks.into_iter().chain(names).collect();
    names.extend(runs.iter().map(|run| (run.id.as_str(), vec![run.id.as_str()])));
    names
}
