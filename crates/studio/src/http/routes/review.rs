//! Routes to the review queue.

use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::routing::{get, put};
use serde::Deserialize;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::{ReviewEdit, ReviewQueue, ReviewState, RunFilter, Studio};

const DEFAULT_LIMIT: usize = 200;
const LARGEST_LIMIT: usize = 5000;
/// After this long the queue is sent as far as it is known, so that work on it can begin.
const READING_TIME: Duration = Duration::from_secs(1);

pub(super) fn routes() -> Router<Studio> {
    Router::new().route("/review", get(queue)).route("/runs/{id}/review/{claim}", put(decide))
}

#[derive(Deserialize)]
struct Asked {
    #[serde(default)]
    state: ReviewState,
    limit: Option<usize>,
}

async fn queue(
    State(studio): State<Studio>,
    Query(Asked { state, limit }): Query<Asked>,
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

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<ReviewQueue>().add::<ReviewState>();
}
