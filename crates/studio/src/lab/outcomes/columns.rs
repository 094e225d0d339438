//! Which column of a file names the runs, and which holds their outcomes.

use std::cmp::Reverse;

use loopscope_trace::EndStatus;

use super::table::OutcomeTable;
use super::words::{CellKind, OUTCOME_HEADINGS, RUN_HEADINGS, number, outcome_of, rank};
use crate::{Error, Result};

/// Parts of headings such as `tests_passed` and `is_correct`. Such a column is too uncertain to be
/// read unasked, but can contradict the one that would be.
const OUTCOME_PARTS: [&str; 11] = [
    "outcome",
    "passed",
    "pass",
    "success",
    "succeeded",
    "resolved",
    "reward",
    "correct",
    "solved",
    "result",
    "score",
];
const NAME_ONE: &str = "Say which column holds the outcome (--column). Nothing was labelled.";

impl OutcomeTable {
    /// The column that names the most stored runs.
    pub fn run_column(&self, is_run: impl Fn(&str) -> bool) -> usize {
        let fit = |&column: &usize| {
            let preference = rank(self.heading(column), &RUN_HEADINGS).unwrap_or(usize::MAX);
            (Reverse(self.values(column).filter(|it| is_run(it)).count()), preference)
        };
        let has_name = |&column: &usize| rank(self.heading(column), &RUN_HEADINGS).is_some();
        let named = (0..self.width()).filter(has_name).min_by_key(fit);
        // Prefer a column with a heading such as `run`: a column of trial numbers could also match
        // a run called `1`.
        let named = named.filter(|column| fit(column).0 != Reverse(0));
        named.or((0..self.width()).min_by_key(fit)).unwrap_or(0)
    }

    /// The run that a row names. JSON records may differ in the field that they use for it.
    pub fn run_of(&self, row: usize, column: usize) -> &str {
        let others =
            (0..self.headings.len()).filter(|&it| rank(self.heading(it), &RUN_HEADINGS).is_some());
        [column].into_iter().chain(others).find_map(|it| self.cell(row, it)).unwrap_or_default()
    }

    /// The column with this heading, or else with this number from 1.
    pub fn column_called(&self, name: &str) -> Result<usize> {
        let columns = || 0..self.width();
        let exact = columns().find(|&it| self.name(it) == name);
        let loose = || columns().find(|&it| self.name(it).eq_ignore_ascii_case(name.trim()));
        let numbered = || columns().find(|it| (it + 1).to_string() == name);
        exact.or_else(loose).or_else(numbered).ok_or_else(|| {
            Error::usage(format!("the file has no column `{name}`"))
                .hint(format!("Its columns are {}.", self.listed(columns())))
        })
    }

    /// The columns other than `run` in which some cell can be read as an outcome.
    pub fn readable_columns(&self, run: usize) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(move |&it| it != run && self.kinds(it).next().is_some())
    }

    /// The columns that hold the outcomes, best first. Fails if none clearly does, or if two
    /// disagree.
    pub fn outcome_columns(&self, run: usize) -> Result<Vec<usize>> {
        let readable: Vec<usize> = self.readable_columns(run).collect();
        let mut sure: Vec<usize> =
            readable.iter().copied().filter(|&it| self.holds_outcomes(it)).collect();
        sure.sort_by_key(|&it| {
            let preference = rank(self.heading(it), &OUTCOME_HEADINGS).unwrap_or(usize::MAX);
            (Reverse(self.kinds(it).count()), preference)
        });
        if readable.is_empty() {
            return Err(Error::usage("no column of the file holds an outcome").hint(super::SHAPES));
        }
        if sure.is_empty() {
            let listed = self.listed(readable.into_iter());
            let message = format!("no column clearly holds the outcome; it may be {listed}");
            return Err(Error::usage(message).hint(NAME_ONE));
        }
        let comparable = (0..self.width())
            .filter(|&it| it != run && (sure.contains(&it) || self.may_contradict(it, &sure)));
        for other in comparable {
            sure.iter().try_for_each(|&column| self.check_agreement(run, column, other))?;
        }
        Ok(sure)
    }

    fn kinds(&self, column: usize) -> impl Iterator<Item = CellKind> {
        self.values(column).filter_map(|cell| Some(outcome_of(cell)?.1))
    }

    fn holds_outcomes(&self, column: usize) -> bool {
        // A column with a number outside 0 to 1 holds counts or trial numbers, so its 1 is not a
        // success.
        let counts = self.values(column).filter_map(number).any(|it| !(0.0..=1.0).contains(&it));
        let has = |kind| self.kinds(column).any(|it| it == kind);
        let is_known = match self.headings.is_empty() {
            true => {
                has(CellKind::Flag) || (0..self.width()).filter(|&it| self.is_used(it)).count() == 2
            }
            false => rank(self.heading(column), &OUTCOME_HEADINGS).is_some(),
        };
        !counts && (is_known || has(CellKind::Word))
    }

    fn is_used(&self, column: usize) -> bool {
        self.values(column).next().is_some()
    }

    fn may_contradict(&self, column: usize, sure: &[usize]) -> bool {
        let mut values = self.values(column);
        if self.headings.is_empty() {
            let has_words =
                sure.iter().any(|&it| self.kinds(it).any(|kind| kind == CellKind::Word));
            return !has_words && self.is_used(column) && values.all(|it| outcome_of(it).is_some());
        }
        let heading = self.heading(column);
        let mut parts = heading.split(|it: char| !it.is_alphanumeric());
        match rank(heading, &OUTCOME_HEADINGS) {
            Some(_) => values.any(|it| number(it).is_some()),
            None => {
                parts.any(|part| rank(part, &OUTCOME_PARTS).is_some())
                    && self.is_used(column)
                    && values.all(|it| outcome_of(it).is_some())
            }
        }
    }

    fn check_agreement(&self, run: usize, first: usize, second: usize) -> Result<()> {
        let (first, second) = (first.min(second), first.max(second));
        let is_success =
            |cell: &str| outcome_of(cell).is_some_and(|it| it.0 == EndStatus::Succeeded);
        for row in 0..self.rows.len() {
            if let (Some(one), Some(other)) = (self.cell(row, first), self.cell(row, second))
                && is_success(one) != is_success(other)
            {
                let shown = |cell: &str| match cell {
                    "" => "blank".to_owned(),
                    _ => format!("`{cell:.40}`"),
                };
                let message = format!(
                    "the columns `{}` and `{}` disagree: for {} they are {} and {}",
                    self.name(first),
                    self.name(second),
                    shown(self.run_of(row, run)),
                    shown(one),
                    shown(other),
                );
                return Err(Error::usage(message).hint(NAME_ONE));
            }
        }
        Ok(())
    }

    fn listed(&self, columns: impl Iterator<Item = usize>) -> String {
        columns.map(|it| format!("`{}`", self.name(it))).collect::<Vec<_>>().join(", ")
    }
}
