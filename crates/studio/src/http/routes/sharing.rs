//! Routes for cohorts, reports and exports.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Query, Reply};
use crate::{Cohort, ExportOptions, GroupBy, ReportFormat, Result, RunFilter, Studio};

/// Files are sent as plain bytes, so that no browser renders one as a page of ours.
pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/cohorts", get(cohorts))
        .route("/report", post(report))
        .route("/export", post(export))
}

#[derive(Deserialize)]
struct Grouping {
    #[serde(default)]
    by: GroupBy,
}

async fn cohorts(
    State(studio): State<Studio>,
    Query(Grouping { by }): Query<Grouping>,
    Query(filter): Query<RunFilter>,
) -> Reply<Vec<Cohort>> {
    let ids: Vec<_> =
        studio.list().matching(&filter).await?.into_iter().map(|run| run.id).collect();
    studio.sharing().cohorts(&ids, by).await.map(Json)
}

#[derive(Deserialize, TS)]
struct ReportRequest {
    runs: Vec<String>,
    #[serde(default)]
    format: ReportFormat,
    /// Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
    #[ts(optional)]
    redact: Option<bool>,
}

async fn report(
    State(studio): State<Studio>,
    Json(request): Json<ReportRequest>,
) -> Result<Vec<u8>> {
    studio.sharing().report(&request.runs, request.format, request.redact).await
}

#[derive(Deserialize, TS)]
struct ExportRequest {
    runs: Vec<String>,
    #[serde(flatten)]
    options: ExportOptions,
}

async fn export(
    State(studio): State<Studio>,
    Json(request): Json<ExportRequest>,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    studio.sharing().export(&request.runs, request.options, &mut bytes).await?;
    Ok(bytes)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<Cohort>().add::<GroupBy>().add::<ReportRequest>().add::<ExportRequest>();
}
