//! Routes that list, add, annotate and delete runs.

use std::path::PathBuf;

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use loopscope_analysis::Settings;
use loopscope_ingest::expand_tilde;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::RouteTable;
use crate::runs::{Paging, RunPage};
use crate::views::detail::RunDetail;
use crate::{Error, ImportProblem, ImportReport, RunEdit, RunFilter, Scope, Studio, Summary};

/// An upload is held in memory. A larger file is imported by its path.
const LARGEST_UPLOAD: usize = 512 << 20;

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/runs", list);
    table.delete("/runs", delete_many);
    table.get("/runs/{id}", detail);
    table.patch("/runs/{id}", edit);
    table.delete("/runs/{id}", delete);
    table.get("/runs/{id}/passing-trial", passing_trial);
    table.put("/runs/{id}/settings", set_settings);
    table.post("/import", import);
    table.upload("/import/upload", upload, LARGEST_UPLOAD);
    table.post("/samples", samples);
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct LocateRunQuery {
    locate: Option<String>,
}

async fn list(
    State(studio): State<Studio>,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
    Query(LocateRunQuery { locate }): Query<LocateRunQuery>,
) -> Reply<RunPage> {
    studio.list().page(&filter, paging, locate.as_deref()).await.map(Json)
}

async fn detail(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<RunDetail> {
    studio.views().detail(&id).await.map(Json)
}

async fn passing_trial(
    State(studio): State<Studio>,
    Path(id): Path<String>,
) -> Reply<Option<Summary>> {
    studio.list().passing_trial(&id).await.map(Json)
}

async fn edit(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(edit): Json<RunEdit>,
) -> Reply<RunDetail> {
    studio.editor().edit(&id, &edit).await?;
    studio.views().detail(&id).await.map(Json)
}

#[derive(Deserialize, TS)]
struct SettingsChange {
    #[serde(default)]
    scope: Scope,
    settings: Settings,
}

async fn set_settings(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(change): Json<SettingsChange>,
) -> Reply<RunDetail> {
    let ids = [id];
    studio.editor().change_settings(&ids, change.scope, |_| change.settings.clone()).await?;
    studio.views().detail(&ids[0]).await.map(Json)
}

#[derive(Serialize, Deserialize, TS)]
pub(super) struct RunIds {
    pub runs: Vec<String>,
}

async fn delete(studio: State<Studio>, Path(id): Path<String>) -> Reply<RunIds> {
    delete_many(studio, Json(RunIds { runs: vec![id] })).await
}

async fn delete_many(State(studio): State<Studio>, Json(ids): Json<RunIds>) -> Reply<RunIds> {
    studio.deleter().delete(&ids.runs).await?;
    Ok(Json(ids))
}

#[derive(Serialize, TS)]
struct Imported {
    /// Ids, in file order.
    runs: Vec<String>,
    problems: Vec<ImportProblem>,
}

fn imported(report: ImportReport) -> Json<Imported> {
    Json(Imported { runs: report.runs, problems: report.problems })
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct ImportRequest {
    paths: Vec<PathBuf>,
    batch: Option<String>,
}

async fn import(
    State(studio): State<Studio>,
    Json(ImportRequest { paths, batch }): Json<ImportRequest>,
) -> Reply<Imported> {
    let paths: Vec<_> = paths.iter().map(|path| expand_tilde(path)).collect();
    // The server's own folder and standard input mean nothing to the caller.
    if let Some(relative) = paths.iter().find(|path| !path.is_absolute()) {
        return Err(Error::usage(format!("{} is not a full path", relative.display())));
    }
    studio.importer().import(&paths, batch.as_deref(), |_| ()).await.map(imported)
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct UploadQuery {
    name: String,
    batch: Option<String>,
}

async fn upload(
    State(studio): State<Studio>,
    Query(UploadQuery { name, batch }): Query<UploadQuery>,
    bytes: Result<Bytes, BytesRejection>,
) -> Reply<Imported> {
    let bytes = bytes.map_err(|error| {
        Error::usage(error.body_text()).hint("Import a file of over 512 MiB by its path.")
    })?;
    studio.importer().import_bytes(&name, batch.as_deref(), bytes.into()).await.map(imported)
}

async fn samples(State(studio): State<Studio>) -> Reply<Imported> {
    studio.importer().import_samples().await.map(imported)
}
