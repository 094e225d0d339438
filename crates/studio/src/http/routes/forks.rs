//! Routes that fork runs, and that follow, answer and stop those being executed.

use axum::extract::State;
use loopscope_models::ProviderInfo;
use loopscope_replay::{Answer, ForkPreview, ForkRequest};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Path, Reply};
use crate::http::table::RouteTable;
use crate::{Interaction, Live, Studio, Summary};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.post("/runs/{id}/fork/preview", preview);
    table.post("/runs/{id}/fork", fork);
    table.get("/runs/{id}/live", live);
    table.post("/runs/{id}/answer", answer);
    table.post("/runs/{id}/cancel", cancel);
    table.post("/runs/{id}/resume", resume);
    table.get("/providers", providers);
    table.get("/providers/{name}/models", models);
}

async fn preview(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(request): Json<ForkRequest>,
) -> Reply<ForkPreview> {
    studio.executions().preview_fork(&id, &request).await.map(Json)
}

async fn fork(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(request): Json<ForkRequest>,
) -> Reply<Summary> {
    let running = studio.executions().fork(&id, &request, Interaction::default()).await?;
    studio.summaries().get(running.id()).await.map(Json)
}

async fn live(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Live> {
    studio.executions().live(&id).await.map(Json)
}

#[derive(Deserialize, TS)]
struct AnswerRequest {
    /// The id of the question.
    question: String,
    answer: Answer,
}

async fn answer(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(request): Json<AnswerRequest>,
) -> Reply<Summary> {
    studio
        .executions()
        .answer(&id, &request.question, request.answer, Interaction::default())
        .await?;
    studio.summaries().get(&id).await.map(Json)
}

async fn cancel(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Summary> {
    studio.executions().cancel(&id).await?;
    studio.summaries().get(&id).await.map(Json)
}

async fn resume(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Summary> {
    studio.executions().resume(&id, Interaction::default()).await?;
    studio.summaries().get(&id).await.map(Json)
}

async fn providers(State(studio): State<Studio>) -> Reply<Vec<ProviderInfo>> {
    studio.keys().list_providers().await.map(Json)
}

async fn models(State(studio): State<Studio>, Path(name): Path<String>) -> Reply<Vec<String>> {
    studio.keys().list_models(&name).await.map(Json)
}
