//! Routes to the review queue.

use std::time::{Duration, Instant};

use axum::extract::State;
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::RouteTable;
use crate::{ReviewEdit, ReviewQueue, ReviewState, RunFilter, Studio};

const DEFAULT_LIMIT: usize = 200;
const LARGEST_LIMIT: usize = 5000;
/// After this long the queue is sent as far as it is known, so that work on it can begin.
const READING_TIME: Duration = Duration::from_secs(1);

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/review", queue);
    table.put("/runs/{id}/review/{claim}", decide);
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct ReviewQuery {
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    state: ReviewState,
    limit: Option<usize>,
}

async fn queue(
    State(studio): State<Studio>,
    Query(ReviewQuery { state, limit }): Query<ReviewQuery>,
    Query(filter): Query<RunFilter>,
) -> Reply<ReviewQueue> {
    let runs = studio.list().matching(&filter).await?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT).min(LARGEST_LIMIT);
    studio.review().queue(&runs, state, limit, Some(Instant::now() + READING_TIME)).await.map(Json)
}

async fn decide(
    State(studio): State<Studio>,
    Path((id, claim)): Path<(String, String)>,
    Json(edit): Json<ReviewEdit>,
) -> Reply<()> {
    studio.review().decide(&id, &claim, &edit).await.map(Json)
}
