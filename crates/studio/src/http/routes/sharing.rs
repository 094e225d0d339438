//! Routes for cohorts, reports and exports.

use axum::extract::State;
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Query, Reply};
use crate::http::table::RouteTable;
use crate::{Cohort, ExportRequest, GroupBy, ReportRequest, Result, RunChoice, RunFilter, Studio};

/// Files are sent as plain bytes, so that no browser renders one as a page of ours.
pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/cohorts", cohorts);
    table.post("/report", report);
    table.post("/export", export);
}

#[derive(Deserialize, TS)]
struct GroupQuery {
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    by: GroupBy,
}

async fn cohorts(
    State(studio): State<Studio>,
    Query(GroupQuery { by }): Query<GroupQuery>,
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
