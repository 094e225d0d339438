//! Comparing two batches, and checking runs against a batch.

use std::collections::HashSet;

use loopscope_report::{
    BatchComparison, BatchVerdict, Report, Table, TableFormat, TaskChange, TaskPair,
};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use ts_rs::TS;

use super::PatternFinder;
use crate::{CheckFailure, Error, ReportFormat, Result, RunChoice, RunFilter, Summary, Wanted};

/// The name of the check against a batch.
const REGRESSION: &str = "regression";

#[derive(Clone, Debug, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub struct BatchPair {
    /// A batch or a tag: the baseline.
    pub a: String,
    pub b: String,
    /// Narrows both.
    pub filter: Option<RunFilter>,
}

impl PatternFinder {
    #[tracing::instrument(level = "debug", name = "compare_batches", skip_all)]
    pub async fn compare(&self, pair: &BatchPair) -> Result<BatchComparison> {
        let filter = pair.filter.clone().unwrap_or_default();
        let (a, mut notes) = self.side(&pair.a, &filter).await?;
        let (b, more) = self.side(&pair.b, &filter).await?;
        notes.extend(more);
        self.compare_runs([pair.a.clone(), pair.b.clone()], [a, b], notes).await
    }

    /// Compares the chosen runs, as B, with those of the `baseline`. Those in it are not B's.
    pub async fn compare_against(
        &self,
        baseline: &str,
        choice: &RunChoice,
    ) -> Result<BatchComparison> {
        let (a, mut notes) = self.side(baseline, &RunFilter::default()).await?;
        let (mut b, more) = self.chosen(choice).await?;
        notes.extend(more);
        let batch = choice
            .filter
            .as_ref()
            .map(|it| [&it.batch.0[..], &it.tag.0].concat().join(" and "))
            .filter(|it| !it.is_empty());
        if batch.is_none() && choice.runs.is_none() {
            let in_a: HashSet<_> = a.iter().map(|run| &run.id).collect();
            b.retain(|run| !in_a.contains(&run.id));
        }
        let names = [baseline.to_owned(), batch.unwrap_or_else(|| "the new batch".into())];
        self.compare_runs(names, [a, b], notes).await
    }

    /// The runs of the batch with this name, or else those with this tag.
    async fn side(&self, name: &str, within: &RunFilter) -> Result<(Vec<Summary>, Vec<String>)> {
        let named = Wanted(vec![name.to_owned()]);
        let batch = RunFilter { batch: named.clone(), ..RunFilter::default() };
        let tag = RunFilter { tag: named.clone(), ..RunFilter::default() };
        let is_tag = self.list.matching(&batch).await?.is_empty()
            && !self.list.matching(&tag).await?.is_empty();
        let mut filter = within.clone();
        match is_tag {
            true => filter.tag.0.push(name.to_owned()),
            false => filter.batch = named,
        }
        let (runs, notes) = self.chosen(&RunChoice::with_forks(filter)).await?;
        Ok((runs, notes.into_iter().map(|note| format!("In {name}: {note}")).collect()))
    }

    async fn compare_runs(
        &self,
        names: [String; 2],
        [a, b]: [Vec<Summary>; 2],
        mut notes: Vec<String>,
    ) -> Result<BatchComparison> {
        let in_a: HashSet<_> = a.iter().map(|run| &run.id).collect();
        match b.iter().filter(|run| in_a.contains(&run.id)).count() {
            0 => {}
            _ if names[0] == names[1] => {
                return Err(Error::usage(format!("`{}` cannot be compared with itself", names[0])));
            }
            shared => notes.push(format!(
                "In both batches, as their traces are the same: {shared} of the runs."
            )),
        }
        let (a, b) = (self.profiled(a).await?, self.profiled(b).await?);
        let count_of_a = a.len();
        let runs = Vec::from_iter(a.into_iter().chain(b).map(|(_, run)| run));
        let mut comparison =
            spawn_blocking(move || BatchComparison::of(names, &runs, count_of_a)).await??;
        comparison.notes.append(&mut notes);
        Ok(comparison)
    }
}

/// What `check --against` fails for. With `max_lost`, more lost tasks than that fail it, even if
/// they could be chance.
pub fn regressions(comparison: &BatchComparison, max_lost: Option<usize>) -> Vec<CheckFailure> {
    let failure = |run: &str, message: String, unjudged| CheckFailure {
        run: run.into(),
        check: REGRESSION.into(),
        round: 0,
        message,
        unjudged,
    };
    // A job whose runs or outcomes went missing must not pass.
    if comparison.success_rate.is_none() {
        return vec![failure("", format!("cannot be judged: {}", comparison.summary), true)];
    }
    let baseline = &comparison.a.name;
    let has_regressed = comparison.verdict == BatchVerdict::Worse
        || max_lost.is_some_and(|most| comparison.lost.len() > most);
    let of_task = |pair: &TaskPair| match pair.change {
        TaskChange::Lost if has_regressed => Some(failure(
            &pair.b.example,
            format!("task {} succeeds more often in {baseline}", pair.task),
            false,
        )),
        TaskChange::Unjudged if pair.a.succeeded > 0 => {
            let message = format!(
                "cannot be judged: task {} succeeded in {baseline}, and has no outcome here",
                pair.task
            );
            Some(failure(&pair.b.example, message, true))
        }
        _ => None,
    };
    let mut failures: Vec<_> = comparison.tasks.iter().filter_map(of_task).collect();
    let missing = comparison.only_in_a.len();
    if missing > comparison.tasks.len() {
        let message = format!(
            "cannot be judged: {missing} tasks of {baseline}, which is most of them, were not run"
        );
        failures.push(failure("", message, true));
    }
    failures
}

/// A comparison as a report, or as its chart alone.
pub fn render_comparison(comparison: &BatchComparison, format: ReportFormat) -> Result<Vec<u8>> {
    format.render(&Report::of_batches(comparison))
}

/// The tasks of a comparison as a table.
pub fn task_table(comparison: &BatchComparison, format: TableFormat) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Table::of_tasks(comparison)?.write(format, &mut bytes)?;
    Ok(bytes)
}
