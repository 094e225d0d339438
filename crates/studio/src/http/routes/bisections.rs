//! Routes of bisections.

use axum::extract::State;

use crate::Studio;
use crate::http::extract::{Json, Path, Reply};
use crate::http::table::RouteTable;
use crate::lab::{BisectPreview, BisectRequest, BisectResume, Bisection};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/runs/{id}/bisections", list);
    table.post("/runs/{id}/bisections", start);
    table.post("/runs/{id}/bisections/preview", preview);
    table.get("/bisections/{id}", show);
    table.delete("/bisections/{id}", delete);
    table.post("/bisections/{id}/resume", resume);
    table.post("/bisections/{id}/stop", stop);
}

async fn list(State(studio): State<Studio>, Path(run): Path<String>) -> Reply<Vec<Bisection>> {
    studio.bisections().of_run(&run).await.map(Json)
}

async fn preview(
    State(studio): State<Studio>,
    Path(run): Path<String>,
    Json(request): Json<BisectRequest>,
) -> Reply<BisectPreview> {
    studio.bisections().preview(&run, &request).await.map(Json)
}

async fn start(
    State(studio): State<Studio>,
    Path(run): Path<String>,
    Json(request): Json<BisectRequest>,
) -> Reply<Bisection> {
    let running = studio.bisections().start(&run, &request).await?;
    studio.bisections().get(running.id()).await.map(Json)
}

async fn show(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Bisection> {
    studio.bisections().get(&id).await.map(Json)
}

async fn resume(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(change): Json<BisectResume>,
) -> Reply<Bisection> {
    studio.bisections().resume(&id, &change).await?;
    studio.bisections().get(&id).await.map(Json)
}

async fn stop(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<()> {
    studio.bisections().stop(&id).await.map(Json)
}

async fn delete(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<()> {
    studio.bisections().delete(&id).await.map(Json)
}
