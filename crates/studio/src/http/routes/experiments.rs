//! Routes of live experiments.

use axum::extract::State;

use crate::Studio;
use crate::http::extract::{Json, Path, Reply};
use crate::http::table::RouteTable;
use crate::lab::{Budget, Experiment, ExperimentPreview, ExperimentRequest};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/experiments", list);
    table.post("/experiments", start);
    table.post("/experiments/preview", preview);
    table.get("/experiments/{id}", show);
    table.delete("/experiments/{id}", delete);
    table.post("/experiments/{id}/resume", resume);
    table.post("/experiments/{id}/stop", stop);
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
    let running = studio.experiments().start(&request).await?;
    studio.experiments().get(running.id()).await.map(Json)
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
