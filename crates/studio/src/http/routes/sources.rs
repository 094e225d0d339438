//! Routes about where runs come from, and the one that takes events.

use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Router};
use loopscope_ingest::{MAX_POSTED_BYTES, Sender, SourceRecord};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::otlp_port::{OtlpPorts, Receiver};
use crate::http::table::RouteTable;
use crate::{Error, ImportProblem, RecordCounts, SourceFileQuery, SourceFiles, Sources, Studio};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/sources", sources);
    table.get("/sources/files", files);
    table.get("/runs/{id}/steps/{step}/record", record);
    table.get("/runs/{id}/records", record_counts);
    table.post("/sources/folders", add_folder);
    table.delete("/sources/folders", remove_folder);
    table.get("/sources/receiver", receiver);
    table.post("/sources/receiver", take_port);
}

pub(super) fn receivers() -> Router<Studio> {
    Router::new().route("/events", post(events))
}

#[derive(Deserialize, TS)]
struct FolderRequest {
    path: PathBuf,
}

async fn sources(State(studio): State<Studio>) -> Reply<Sources> {
    studio.sources().overview().await.map(Json)
}

async fn files(
    State(studio): State<Studio>,
    Query(query): Query<SourceFileQuery>,
) -> Reply<SourceFiles> {
    studio.sources().files(&query).await.map(Json)
}

async fn record(
    State(studio): State<Studio>,
    Path((id, step)): Path<(String, usize)>,
) -> Reply<Option<SourceRecord>> {
    studio.sources().record(studio.reader(), &id, step).await.map(Json)
}

async fn record_counts(
    State(studio): State<Studio>,
    Path(id): Path<String>,
) -> Reply<Option<RecordCounts>> {
    let id = crate::runs::find(&mut studio.store.read().await?, &id).await?.id;
    Ok(Json(studio.sources().record_counts(&[id]).await?.into_values().next()))
}

async fn add_folder(
    State(studio): State<Studio>,
    Json(folder): Json<FolderRequest>,
) -> Reply<Sources> {
    studio.watcher().add(&folder.path).await?;
    studio.sources().overview().await.map(Json)
}

async fn remove_folder(
    State(studio): State<Studio>,
    Query(folder): Query<FolderRequest>,
) -> Reply<Sources> {
    studio.watcher().remove(&folder.path).await?;
    studio.sources().overview().await.map(Json)
}

async fn receiver(Extension(port): Extension<Arc<OtlpPorts>>) -> Json<Receiver> {
    Json(port.receiver())
}

async fn take_port(
    State(studio): State<Studio>,
    Extension(port): Extension<Arc<OtlpPorts>>,
) -> Reply<Receiver> {
    port.take(&studio).await?;
    Ok(Json(port.receiver()))
}

#[derive(Deserialize)]
struct EventsQuery {
    run: Option<String>,
}

#[derive(Serialize)]
struct Received {
    runs: Vec<String>,
    problems: Vec<ImportProblem>,
}

async fn events(
    State(studio): State<Studio>,
    Extension(sender): Extension<Sender>,
    Query(query): Query<EventsQuery>,
    body: Body,
) -> Reply<Received> {
    let body = axum::body::to_bytes(body, MAX_POSTED_BYTES).await.map_err(|error| {
        let limit = MAX_POSTED_BYTES >> 20;
        Error::usage(format!("the events cannot be read: {error} (the limit is {limit} MiB)"))
    })?;
    let run = query.run.filter(|run| !run.is_empty());
    let report = studio.posted_events().receive(run.as_deref(), body.into(), sender).await?;
    match report.problems.first().filter(|_| report.runs.is_empty()) {
        Some(ImportProblem { line: Some(line), message, .. }) => {
            Err(Error::usage(format!("line {line}: {message}")))
        }
        Some(problem) => Err(Error::usage(&problem.message)),
        None => Ok(Json(Received { runs: report.runs, problems: report.problems })),
    }
}
