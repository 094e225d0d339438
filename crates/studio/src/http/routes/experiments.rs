//! Routes of live experiments.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};

use crate::Studio;
use crate::http::extract::{Json, Path, Reply};
use crate::lab::{Budget, Experiment, ExperimentPreview, ExperimentRequest};

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/experiments", get(list).post(start))
        .route("/experiments/preview", post(preview))
        .route("/experiments/{id}", get(show).delete(delete))
        .route("/experiments/{id}/resume", post(resume))
        .route("/experiments/{id}/stop", post(stop))
}

async fn list(State(studio): State<Studio>) -> Reply<Vec<Experiment>> {
    studio.experiments().all().await.map(Json)
}

async fn preview(
    State(studio): State<Studio>,
    Json(request): Json<ExperimentRequest>,
) -> Reply<ExperimentPreview> {
    studio.experiments().preview(&request).await.map(Json)
}

async fn start(
    State(studio): State<Studio>,
    Json(request): Json<ExperimentRequest>,
) -> Reply<Experiment> {
    let conducting = studio.experiments().start(&request).await?;
    studio.experiments().get(conducting.id()).await.map(Json)
}

async fn show(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Experiment> {
    studio.experiments().get(&id).await.map(Json)
}

async fn resume(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(budget): Json<Budget>,
) -> Reply<Experiment> {
    studio.experiments().resume(&id, budget).await?;
    studio.experiments().get(&id).await.map(Json)
}

async fn stop(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<()> {
    studio.experiments().stop(&id).await.map(Json)
}

async fn delete(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<()> {
    studio.experiments().delete(&id).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<ExperimentRequest>().add::<ExperimentPreview>().add::<Experiment>();
}
