//! Routes that start and pause loop files. Their runs are followed and forked as any other.

use axum::extract::State;

use crate::http::extract::{Json, Path, Reply};
use crate::http::table::RouteTable;
use crate::{Interaction, RunLoopRequest, Studio, Summary};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.post("/loops/run", run);
    table.post("/runs/{id}/pause", pause);
}

async fn run(State(studio): State<Studio>, Json(request): Json<RunLoopRequest>) -> Reply<Summary> {
    let running = studio.executions().run_loop(&request, Interaction::default()).await?;
    studio.summaries().get(running.id()).await.map(Json)
}

async fn pause(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Summary> {
    studio.executions().pause(&id).await?;
    studio.summaries().get(&id).await.map(Json)
}
