//! Routes for cohorts, reports and exports.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use serde::Deserialize;

use crate::http::extract::{Json, Query, Reply};
use crate::{Cohort, ExportRequest, GroupBy, ReportRequest, Result, RunChoice, RunFilter, Studio};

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
    studio.sharing().cohorts(&RunChoice::with_forks(filter), by).await.map(Json)
}

async fn report(
    State(studio): State<Studio>,
    Json(request): Json<ReportRequest>,
) -> Result<Vec<u8>> {
    studio.sharing().report(&request).await
}

async fn export(
    State(studio): State<Studio>,
    Json(request): Json<ExportRequest>,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    studio.sharing().export(&request, &mut bytes).await?;
    Ok(bytes)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<Cohort>().add::<GroupBy>().add::<ReportRequest>().add::<ExportRequest>();
}
