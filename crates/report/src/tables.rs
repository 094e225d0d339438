//! Runs, rounds, events and reviews as tables, for DuckDB, a notebook or a spreadsheet.

use std::io::Write;

use loopscope_analysis::{RoundMetrics, Totals};
use loopscope_trace::Event;
use polars_core::prelude::*;
use polars_io::SerWriter;
use polars_io::csv::write::CsvWriter;
use polars_io::parquet::write::ParquetWriter;

use crate::{Result, Run, RunFacts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Parquet,
    Csv,
}

/// Rows to be written as Parquet or CSV. A table of no runs still has its columns.
pub struct Table(DataFrame);

impl Table {
    pub fn of_runs(of: &[Run<'_>]) -> Result<Self> {
        Ok(Self(runs(&Vec::from_iter(of.iter().map(|run| run.facts)))?))
    }

    pub fn of_rounds(of: &[Run<'_>]) -> Result<Self> {
        let all: Vec<_> = of.iter().map(|&run| (run, run.analysis.rounds())).collect();
        let rows = all.iter().flat_map(|(run, rounds)| rounds.iter().map(|it| (*run, it)));
        Ok(Self(rounds(&Vec::from_iter(rows))?))
    }

    pub fn of_events(of: &[Run<'_>]) -> Result<Self> {
        let rows =
            of.iter().flat_map(|&run| (0..).zip(run.events).map(move |(at, it)| (run, at, it)));
        Ok(Self(events(&Vec::from_iter(rows))?))
    }

    /// Adds the rows of a table with the same columns.
    pub fn append(&mut self, other: Self) -> Result<()> {
        self.0.vstack_mut_owned(other.0)?;
        Ok(())
    }

    pub fn write(self, format: TableFormat, out: impl Write) -> Result<()> {
        write(&self.0, format, out)
    }
}

fn write(frame: &DataFrame, format: TableFormat, out: impl Write) -> Result<()> {
    let clean = |text: &str| {
        // A spreadsheet would run a cell that begins like a formula.
        let is_formula =
            text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
        if is_formula && format == TableFormat::Csv { format!("'{text}") } else { text.to_owned() }
    };
    let columns = frame.columns().iter().map(|column| match column.str() {
        Ok(texts) => {
            let texts: Vec<_> = texts.iter().map(|text| text.map(clean)).collect();
            Column::new(column.name().clone(), texts)
        }
        Err(_) => column.rechunk(),
    });
    let mut frame = DataFrame::new_infer_height(columns.collect())?;
    match format {
        TableFormat::Parquet => drop(ParquetWriter::new(out).finish(&mut frame)?),
        TableFormat::Csv => CsvWriter::new(out).finish(&mut frame)?,
    }
    Ok(())
}

/// The columns of a table, each computed from every row.
macro_rules! columns {
    ($rows:expr, |$row:pat_param| { $($name:literal: $value:expr,)* }) => {
        vec![$({
            #[allow(unused_variables)]
            let values: Vec<_> = $rows.iter().map(|&$row| $value).collect();
            Column::new($name.into(), values)
        },)*]
    };
}

mod across_runs;

/// A claim of the review queue.
pub struct ReviewRow {
    pub run: String,
    pub claim: String,
    pub text: String,
    pub event: String,
    pub kind: Option<String>,
    pub verdict: Option<String>,
    pub reason: Option<String>,
    pub agent: Option<String>,
    pub round: Option<u32>,
    pub sentence: Option<String>,
    pub evidence: Option<String>,
    pub decision: Option<String>,
    pub note: Option<String>,
}

pub fn write_reviews(rows: &[ReviewRow], format: TableFormat, out: impl Write) -> Result<()> {
    let rows: Vec<_> = rows.iter().collect();
    let columns = columns!(rows, |row| {
        "run": row.run.clone(),
        "claim": row.claim.clone(),
        "text": row.text.clone(),
        "kind": row.kind.clone(),
        "verdict": row.verdict.clone(),
        "decision": row.decision.clone(),
        "note": row.note.clone(),
        "reason": row.reason.clone(),
        "event": row.event.clone(),
        "agent": row.agent.clone(),
        "round": row.round,
        "sentence": row.sentence.clone(),
        "evidence": row.evidence.clone(),
    });
    write(&DataFrame::new_infer_height(columns)?, format, out)
}

fn runs(rows: &[&RunFacts]) -> PolarsResult<DataFrame> {
    let mut columns = columns!(rows, |run| {
        "run": run.id.clone(),
        "name": run.name.clone(),
        "format": run.format.clone(),
        "source": run.source.clone(),
        "batches": run.batches.join(", "),
        "task": run.task.clone(),
        "time": run.time.to_string(),
        "status": run.status.to_string(),
        "outcome_basis": run.outcome_basis.to_string(),
        "parent": run.parent.as_ref().map(|(parent, _)| parent.clone()),
        "forked_at": run.parent.as_ref().map(|(_, at)| *at),
        "rounds": run.rounds,
        "agents": run.agents.join(", "),
        "models": run.models.join(", "),
        "tags": run.tags.join(", "),
        "brakes": run.brakes.join(", "),
        "findings": run.findings.as_ref().map(|kinds| kinds.iter().map(|kind| kind.key()).collect::<Vec<_>>().join(", ")),
        "note": run.note.clone(),
        "cost_since_progress_usd": run.cost_since_progress_usd,
    });
    columns.extend(totals(&rows.iter().map(|run| &run.totals).collect::<Vec<_>>()));
    DataFrame::new_infer_height(columns)
}

fn rounds(rows: &[(Run<'_>, &RoundMetrics)]) -> PolarsResult<DataFrame> {
    let mut columns = columns!(rows, |(run, round)| {
        "run": run.facts.id.clone(),
        "round": round.round,
        "inherited": run.header.parent.as_ref().is_some_and(|parent| round.round <= parent.at),
        "state_change_rate": round.state_change_rate,
        "state_changes": round.state_changes,
        "novel_changes": round.novel_changes,
        "state_basis": run.analysis.state_basis().to_string(),
        "message_overlap": round.message_overlap,
        "escalations": round.escalations,
        "escalation_basis": run.header.escalations.to_string(),
        "context_tokens": round.context_tokens,
        "score": round.score,
    });
    columns.extend(totals(&rows.iter().map(|(_, round)| &round.totals).collect::<Vec<_>>()));
    DataFrame::new_infer_height(columns)
}

fn events(rows: &[(Run<'_>, usize, &Event)]) -> PolarsResult<DataFrame> {
    let used = |run: Run<'_>, step: usize| run.analysis.totals_of([step]);
    DataFrame::new_infer_height(columns!(rows, |(run, step, event)| {
        "run": run.facts.id.clone(),
        "step": step as u64,
        "event": event.id.clone(),
        "round": run.analysis.round_of(step),
        "inherited": run.header.parent.as_ref().is_some_and(|parent| step < parent.inherited_events),
        "type": event.body.kind().to_owned(),
        "agent": run.analysis.agent_of(step).or(event.agent.as_deref()).map(str::to_owned),
        "origin": event.origin.to_string(),
        "derived": event.derived,
        "time": event.time.map(|time| time.to_string()),
        "duration_ms": event.duration_ms,
        "title": event.gist().title.map(String::from),
        "text": event.gist().text.into_owned(),
        "answer": event.gist().answer.map(String::from),
        "failed": run.analysis.failed(step, event),
        "input_tokens": used(run, step).input_tokens,
        "output_tokens": used(run, step).output_tokens,
        "cost_usd": run.analysis.call_cost(step).and_then(|cost| cost.cost_usd),
        "cost_basis": run.analysis.call_cost(step).map(|cost| cost.cost_basis.to_string()),
        "tokens_partial": used(run, step).tokens_partial,
    }))
}

fn totals(rows: &[&Totals]) -> Vec<Column> {
    columns!(rows, |totals| {
        "messages": totals.messages,
        "model_calls": totals.model_calls,
        "tool_calls": totals.tool_calls,
        "tool_errors": totals.tool_errors,
        "input_tokens": totals.input_tokens,
        "output_tokens": totals.output_tokens,
        "cache_read_tokens": totals.cache_read_tokens,
        "cache_write_tokens": totals.cache_write_tokens,
        "estimated_input_tokens": totals.estimated_input_tokens,
        "estimated_output_tokens": totals.estimated_output_tokens,
        "cost_usd": totals.cost_usd,
        "cost_basis": totals.cost_basis.to_string(),
        "duration_ms": totals.duration_ms,
        "tokens_partial": totals.tokens_partial,
        "unpriced_calls": totals.unpriced_calls,
    })
}
