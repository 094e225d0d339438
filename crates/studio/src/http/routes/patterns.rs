//! Routes for what many runs have in common, and for comparing batches.

use axum::extract::State;
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Query, Reply};
use crate::http::table::RouteTable;
use crate::{
    BatchComparison, BatchPair, CostSplit, PatternReport, PatternRequest, ReportFormat, Result,
    RunChoice, Studio, render_comparison,
};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.post("/patterns", patterns);
    table.post("/patterns/report", patterns_report);
    table.post("/costs", costs);
    table.post("/batches/compare", compare);
    table.post("/batches/compare/report", comparison_report);
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct ReportQuery {
    format: Option<ReportFormat>,
    /// Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
    redact: Option<bool>,
}

async fn patterns(
    State(studio): State<Studio>,
    Json(request): Json<PatternRequest>,
) -> Reply<PatternReport> {
    studio.patterns().patterns(&request).await.map(Json)
}

async fn patterns_report(
    State(studio): State<Studio>,
    Query(query): Query<ReportQuery>,
    Json(mut request): Json<PatternRequest>,
) -> Result<Vec<u8>> {
    // A report has the stored answers, and pays for no more.
    request.ask.iter_mut().for_each(|ask| ask.judge.dry_run = true);
    let report = studio.patterns().redacted(query.redact).await?.patterns(&request).await?;
    report.render(query.format.unwrap_or_default())
}

async fn costs(State(studio): State<Studio>, Json(choice): Json<RunChoice>) -> Reply<CostSplit> {
    studio.patterns().costs(&choice).await.map(Json)
}

async fn compare(
    State(studio): State<Studio>,
    Json(pair): Json<BatchPair>,
) -> Reply<BatchComparison> {
    studio.patterns().compare(&pair).await.map(Json)
}

async fn comparison_report(
    State(studio): State<Studio>,
    Query(query): Query<ReportQuery>,
    Json(pair): Json<BatchPair>,
) -> Result<Vec<u8>> {
    let comparison = studio.patterns().redacted(query.redact).await?.compare(&pair).await?;
    render_comparison(&comparison, query.format.unwrap_or_default())
}
