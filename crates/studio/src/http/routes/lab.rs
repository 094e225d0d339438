//! Routes of the brake lab.

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post, put};
use loopscope_analysis::Brakes;
use loopscope_analysis::lab::{Preset, RoundBasis};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::lab::{
    OutcomeColumn, OutcomeReport, SideBySide, SideBySideRequest, SweepReport, SweepRequest,
};
use crate::{Error, Studio};

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/lab/compare", post(side_by_side))
        .route("/lab/sweep", post(sweep))
        .route("/lab/sweep/report/{format}", post(sweep_report))
        .route("/outcomes", post(set_outcomes))
        .route("/outcomes/columns", post(outcome_columns))
        .route("/presets", get(presets))
        .route("/presets/{name}", put(save_preset).delete(delete_preset))
}

async fn side_by_side(
    State(studio): State<Studio>,
    Json(request): Json<SideBySideRequest>,
) -> Reply<SideBySide> {
    studio.lab().side_by_side(request).await.map(Json)
}

async fn sweep(
    State(studio): State<Studio>,
    Json(request): Json<SweepRequest>,
) -> Reply<SweepReport> {
    studio.lab().sweep(request).await.map(Json)
}

async fn sweep_report(
    studio: State<Studio>,
    Path(format): Path<crate::ReportFormat>,
    request: Json<SweepRequest>,
) -> crate::Result<Vec<u8>> {
    let Json(report) = sweep(studio, request).await?;
    tokio::task::spawn_blocking(move || report.render(format)).await?
}

const MOST_OUTCOME_BYTES: usize = 64 << 20;

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct OutcomeFile {
    text: String,
    column: Option<String>,
}

#[derive(Deserialize)]
struct OutcomeQuery {
    column: Option<String>,
}

/// The file's bytes, and the column that its JSON names. Any other body is the file itself.
async fn outcome_file(request: Request) -> crate::Result<(Vec<u8>, Option<String>)> {
    let kind = request.headers().get(CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        let Json(OutcomeFile { text, column }) = Json::from_request(request, &()).await?;
        return Ok((text.into(), column));
    }
    let body = to_bytes(request.into_body(), MOST_OUTCOME_BYTES).await;
    let body = body.map_err(|error| Error::usage(format!("the file cannot be read: {error}")))?;
    Ok((body.into(), None))
}

async fn set_outcomes(
    State(studio): State<Studio>,
    Query(query): Query<OutcomeQuery>,
    request: Request,
) -> Reply<OutcomeReport> {
    let (file, column) = outcome_file(request).await?;
    studio.outcomes().set(&file, column.or(query.column).as_deref()).await.map(Json)
}

async fn outcome_columns(
    State(studio): State<Studio>,
    request: Request,
) -> Reply<Vec<OutcomeColumn>> {
    studio.outcomes().columns(&outcome_file(request).await?.0).await.map(Json)
}

async fn presets(State(studio): State<Studio>) -> Reply<Vec<Preset>> {
    studio.presets().all().await.map(Json)
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct PresetRequest {
    #[ts(as = "loopscope_trace::json::Object")]
    brakes: Brakes,
    rounds: Option<RoundBasis>,
    note: Option<String>,
    /// `false` refuses a name that is taken.
    replace: Option<bool>,
}

async fn save_preset(
    State(studio): State<Studio>,
    Path(name): Path<String>,
    Json(request): Json<PresetRequest>,
) -> Reply<Preset> {
    let preset = Preset::new(&name, request.brakes, request.note).counting(request.rounds);
    studio.presets().save(&preset, request.replace.unwrap_or(true)).await.map(|()| Json(preset))
}

async fn delete_preset(State(studio): State<Studio>, Path(name): Path<String>) -> Reply<()> {
    studio.presets().delete(&name).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<SideBySideRequest>().add::<SideBySide>().add::<SweepRequest>().add::<SweepReport>();
    types.add::<OutcomeFile>().add::<OutcomeReport>().add::<PresetRequest>().add::<Preset>();
    types.add::<OutcomeColumn>();
}
