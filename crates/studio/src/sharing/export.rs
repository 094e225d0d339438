//! Writing runs out, one at a time, so that a large store need not fit in memory.

use std::collections::HashSet;
use std::io::Write;

use loopscope_report::{ReviewRow, Table, TableFormat, write_native, write_otlp, write_reviews};
use serde::Deserialize;
use ts_rs::TS;

use crate::review::ClaimReview;
use crate::sharing::Sharing;
use crate::{Result, ReviewItem, RunChoice, Summary};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    /// The trace format, with the runs' forks and all that the user added.
    #[default]
    Native,
    Otlp,
    Parquet,
    Csv,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ExportTable {
    #[default]
    Runs,
    Rounds,
    Events,
    /// The review queue, with what has been decided.
    Reviews,
    Patterns,
    /// Each signature in each run.
    Occurrences,
    /// Each part of each run's cost.
    Costs,
}

#[derive(Clone, Debug, Deserialize, TS)]
pub struct ExportRequest {
    pub runs: Vec<String>,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub format: ExportFormat,
    /// Which table, for Parquet and CSV.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub table: ExportTable,
    /// Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
    #[ts(optional)]
    pub redact: Option<bool>,
    /// For the trace format: write version 1, in which each model call has its whole input.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub full_inputs: bool,
}

/// The ids of the runs that were written, and of those in which something was hidden.
#[derive(Clone, Debug, Default)]
pub struct Exported {
    pub runs: Vec<String>,
    pub redacted: Vec<String>,
}

impl Sharing {
    /// Writes the runs to `out`.
    pub async fn export(
        &self,
        request: &ExportRequest,
        out: &mut (impl Write + Send),
    ) -> Result<Exported> {
        let ids = &request.runs;
        let redacted = self.redacted(request.redact).await?;
        let summaries = match request.format {
            ExportFormat::Native => self.summaries.get_many(&self.with_forks(ids).await?).await?,
            _ => self.summaries.get_many(ids).await?,
        };
        let mut written = Exported::default();
        let table_format = match request.format {
            ExportFormat::Parquet => Some(TableFormat::Parquet),
            ExportFormat::Csv => Some(TableFormat::Csv),
            ExportFormat::Native | ExportFormat::Otlp => None,
        };
        let table_of = match (request.table, table_format) {
            (ExportTable::Reviews, Some(format)) => {
                return redacted.export_reviews(&summaries, format, out).await;
            }
            (
                ExportTable::Patterns | ExportTable::Occurrences | ExportTable::Costs,
                Some(format),
            ) => {
                let finder = self.finder().redacted(request.redact).await?;
                let choice = RunChoice::of(ids.clone());
                let table = match request.table {
                    ExportTable::Patterns => Table::of_patterns(&finder.patterns_among(ids).await?),
                    ExportTable::Occurrences => {
                        Table::of_occurrences(&finder.runs_of(&choice).await?)
                    }
                    _ => Table::of_costs(&finder.runs_of(&choice).await?),
                };
                table?.write(format, out)?;
                return Ok(Exported { runs: ids.clone(), ..written });
            }
            (ExportTable::Rounds, _) => Table::of_rounds,
            (ExportTable::Events, _) => Table::of_events,
            (ExportTable::Runs, _) | (_, None) => Table::of_runs,
        };
        let mut table = table_of(&[])?;
        for summary in summaries {
            let id = summary.id.clone();
            let shared = redacted.shared(summary).await?;
            written.redacted.extend(shared.loaded.redaction.is_some().then(|| id.clone()));
            written.runs.push(id);
            match request.format {
                ExportFormat::Native => {
                    let mut user_data = self.user_data(&shared.loaded).await?;
                    if let Some(it) =
                        shared.loaded.redaction.as_ref().or(redacted.reader.redaction.as_ref())
                    {
                        it.object(&mut user_data);
                    }
                    write_native(shared.run(), user_data, request.full_inputs, out)?;
                }
                ExportFormat::Otlp => write_otlp(shared.run(), out)?,
                ExportFormat::Parquet | ExportFormat::Csv => {
                    table.append(table_of(&[shared.run()])?)?
                }
            }
        }
        if let Some(format) = table_format {
            table.write(format, out)?;
        }
        Ok(written)
    }

    async fn export_reviews(
        &self,
        runs: &[Summary],
        format: TableFormat,
        out: &mut (impl Write + Send),
    ) -> Result<Exported> {
        let ids: Vec<_> = runs.iter().map(|run| run.id.clone()).collect();
        let (mut written, mut rows) = (Exported::default(), Vec::new());
        for claims in ClaimReview::new(&self.reader).claims_of_runs(&ids, None).await?.0 {
            written.redacted.extend(claims.is_redacted.then(|| claims.run.clone()));
            written.runs.push(claims.run);
            rows.extend(claims.items.into_iter().map(review_row));
        }
        write_reviews(&rows, format, out)?;
        Ok(written)
    }

    /// These runs, then their forks, then the forks of those.
    async fn with_forks(&self, ids: &[String]) -> Result<Vec<String>> {
        let all = self.summaries.all().await?;
        let mut ids: Vec<_> =
            self.summaries.get_many(ids).await?.into_iter().map(|run| run.id).collect();
        let mut taken: HashSet<_> = ids.iter().cloned().collect();
        loop {
            let is_next = |run: &&std::sync::Arc<Summary>| {
                !taken.contains(&run.id)
                    && run.parent.as_ref().is_some_and(|it| taken.contains(&it.run))
            };
            let forks: Vec<_> = all.iter().filter(is_next).map(|run| run.id.clone()).collect();
            if forks.is_empty() {
                return Ok(ids);
            }
            taken.extend(forks.iter().cloned());
            ids.extend(forks);
        }
    }
}

fn review_row(item: ReviewItem) -> ReviewRow {
    let (claim, review) = (item.claim.as_ref(), item.review.unwrap_or_default());
    ReviewRow {
        run: item.run,
        claim: item.id,
        text: item.text,
        event: item.event,
        kind: claim.map(|it| it.kind.to_string()),
        verdict: claim.map(|it| it.verdict.to_string()),
        reason: claim.map(|it| it.reason.clone()),
        agent: claim.and_then(|it| it.origin.agent.clone()),
        round: claim.map(|it| it.origin.round),
        sentence: claim.map(|it| it.origin.quote.sentence()),
        evidence: claim.and_then(|it| it.evidence.as_ref()).map(|it| it.quote.sentence()),
        decision: review.decision.map(|decision| decision.to_string()),
        note: review.note,
    }
}
