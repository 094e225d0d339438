//! A file of outcomes as rows and columns, whichever shape it has.

use std::collections::HashMap;

use loopscope_import::{Problem, read_json};
use serde_json::Value;

use super::swe_bench;
use super::words::{OUTCOME_HEADINGS, RUN_HEADINGS, outcome_of, rank};
use crate::Evaluation;

/// The heading for a JSON file that maps each run directly to its outcome.
const PLAIN_OUTCOME: &str = "outcome";

#[derive(Default)]
pub(super) struct OutcomeTable {
    /// Empty if the file has none.
    pub headings: Vec<String>,
    /// A cell is `None` where a JSON record lacks the field.
    pub rows: Vec<Vec<Option<String>>>,
    /// Why a benchmark's report fails a run, by the name that it gives the run.
    pub evaluations: HashMap<String, Evaluation>,
}

impl OutcomeTable {
    /// `is_run` says whether a text is the id or the name of a stored run.
    pub fn parse(text: &str, is_run: impl Fn(&str) -> bool) -> Result<Self, String> {
        let is_remark = |line: &&str| ["#", "//", "```"].iter().any(|it| line.starts_with(it));
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        match lines.find(|line| !is_remark(line)).is_some_and(|it| it.starts_with(['{', '['])) {
            true => Self::from_json(text),
            false => Self::from_csv(text, is_run).map_err(|error| error.to_string()),
        }
    }

    pub fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0).max(self.headings.len())
    }

    pub fn heading(&self, column: usize) -> &str {
        self.headings.get(column).map_or("", String::as_str)
    }

    /// A column's heading or, without one, its number from 1.
    pub fn name(&self, column: usize) -> String {
        let heading = self.heading(column);
        let is_unique = self.headings.iter().filter(|it| *it == heading).count() == 1;
        if is_unique && !heading.is_empty() { heading.into() } else { (column + 1).to_string() }
    }

    pub fn cell(&self, row: usize, column: usize) -> Option<&str> {
        self.rows[row].get(column)?.as_deref()
    }

    /// The cells of a column that are not blank.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let cells = (0..self.rows.len()).filter_map(move |row| self.cell(row, column));
        cells.filter(|cell| !cell.is_empty())
    }

    fn from_csv(text: &str, is_run: impl Fn(&str) -> bool) -> csv::Result<Self> {
        let names_run = |row: &Vec<String>| row.iter().any(|cell| is_run(cell));
        let parses = b",;\t".iter().map(|&delimiter| csv_rows(text, delimiter));
        let fit = |rows: &Vec<Vec<String>>| {
            let split = rows.iter().filter(|row| row.len() > 1);
            (split.clone().filter(|row| names_run(row)).count(), split.count())
        };
        let parses = parses.collect::<csv::Result<Vec<_>>>()?;
        let mut rows = parses.into_iter().max_by_key(fit).unwrap_or_default();

        // The heading row is somewhere above the first stored run. Titles may precede it, and rows
        // of unknown runs may follow it.
        let above = &rows[..rows.iter().position(names_run).unwrap_or(rows.len())];
        let may_head = |row: &Vec<String>| {
            let is_name = |cell: &&String| {
                outcome_of(cell).is_none() || rank(cell, &OUTCOME_HEADINGS).is_some()
            };
            let mut cells = row.iter().filter(|cell| !cell.is_empty());
            cells.clone().count() > 1 && cells.all(|cell| is_name(&cell))
        };
        let first_with = |names: &[&str]| {
            let has_name = |row: &Vec<String>| row.iter().any(|it| rank(it, names).is_some());
            above.iter().position(|row| may_head(row) && has_name(row))
        };
        let heading = (first_with(&RUN_HEADINGS).or(first_with(&OUTCOME_HEADINGS)))
            .or(above.iter().position(may_head));
        let headings = heading.and_then(|at| rows.drain(..=at).next_back()).unwrap_or_default();
        let rows = rows.into_iter().filter(|row| *row != headings);
        let rows = rows.map(|row| row.into_iter().map(Some).collect()).collect();
        Ok(Self { headings, rows, ..Self::default() })
    }

    fn from_json(text: &str) -> Result<Self, String> {
        let mut table = Self::default();
        let placed = |Problem { line, message }| match line {
            Some(line) => format!("line {line}: {message}"),
            None => message,
        };
        for record in read_json(text.to_owned()).map_err(placed)? {
            table.add_json(record.as_object().ok_or("an entry is not an object")?);
        }
        Ok(table)
    }

    fn add_json(&mut self, record: &serde_json::Map<String, Value>) {
        let has = |names: &[&str]| record.keys().any(|key| rank(key, names).is_some());
        if let Some(verdicts) = swe_bench::verdicts(record) {
            for (run, is_resolved, evaluation) in verdicts {
                let outcome = if is_resolved { "resolved" } else { "unresolved" };
                self.add_row([("run", &run.into()), (PLAIN_OUTCOME, &outcome.into())]);
                self.evaluations.extend(evaluation.map(|it| (run.to_owned(), it)));
            }
        } else if has(&RUN_HEADINGS) || has(&OUTCOME_HEADINGS) {
            self.add_row(record.iter().map(|(key, value)| (key.as_str(), value)));
        } else {
            for (run, value) in record {
                let run = Value::from(run.as_str());
                let fields = match value.as_object() {
                    Some(fields) => fields.iter().map(|(key, it)| (key.as_str(), it)).collect(),
                    None => vec![(PLAIN_OUTCOME, value)],
                };
                self.add_row(fields.into_iter().chain([("run", &run)]));
            }
        }
    }

    fn add_row<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, &'a Value)>) {
        let mut row = Vec::new();
        for (name, value) in fields {
            let text = match value {
                Value::Array(_) | Value::Object(_) => continue,
                Value::Null => String::new(),
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            };
            let column = self.headings.iter().position(|it| it == name).unwrap_or_else(|| {
                self.headings.push(name.to_owned());
                self.headings.len() - 1
            });
            row.resize(row.len().max(column + 1), None);
            row[column] = Some(text);
        }
        self.rows.push(row);
    }
}

/// The rows that are not blank.
fn csv_rows(text: &str, delimiter: u8) -> csv::Result<Vec<Vec<String>>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut rows: Vec<Vec<String>> =
        reader.from_reader(text.as_bytes()).deserialize().collect::<csv::Result<_>>()?;
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}
