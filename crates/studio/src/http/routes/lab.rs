//! Routes of the brake lab.

use std::collections::BTreeMap;

use axum::body::to_bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use loopscope_analysis::Brakes;
use loopscope_analysis::lab::{Preset, RoundBasis};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::{Argument, RouteTable};
use crate::lab::{
    OutcomeColumn, OutcomeReport, SideBySide, SideBySideRequest, SweepReport, SweepRequest,
};
use crate::{Error, Studio};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.post("/brakes/check", check_brakes);
    table.post("/lab/compare", side_by_side);
    table.post("/lab/sweep", sweep);
    table.post("/lab/sweep/report/{format}", sweep_report);
    table.upload("/outcomes", set_outcomes, MOST_OUTCOME_BYTES);
    table.upload("/outcomes/columns", outcome_columns, MOST_OUTCOME_BYTES);
    table.get("/presets", presets);
    table.put("/presets/{name}", save_preset);
    table.delete("/presets/{name}", delete_preset);
}

/// For each set of brakes, what is wrong with each setting that cannot be used.
async fn check_brakes(
    Json(sets): Json<Vec<BTreeMap<String, String>>>,
) -> Reply<Vec<BTreeMap<String, String>>> {
    let problem = |(key, value): (String, String)| {
        let error = Brakes::default().set(&key, &value).err()?;
        Some((key, error.to_string()))
    };
    Ok(Json(sets.into_iter().map(|set| set.into_iter().filter_map(problem).collect()).collect()))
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

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct OutcomeQuery {
    column: Option<String>,
}

/// An [`OutcomeFile`] as JSON, or else the file itself.
struct OutcomeBody {
    file: Vec<u8>,
    column: Option<String>,
}

impl FromRequest<Studio> for OutcomeBody {
    type Rejection = Error;

    async fn from_request(request: Request, _: &Studio) -> crate::Result<Self> {
        let kind = request.headers().get(CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            let Json(OutcomeFile { text, column }) = Json::from_request(request, &()).await?;
            return Ok(Self { file: text.into(), column });
        }
        let body = to_bytes(request.into_body(), MOST_OUTCOME_BYTES).await;
        let body = body.map_err(|error| {
            Error::usage(format!("the file cannot be read: {error}")).hint(format!(
                "A file of over {} MiB is read by `loopscope outcomes`.",
                MOST_OUTCOME_BYTES >> 20
            ))
        })?;
        Ok(Self { file: body.into(), column: None })
    }
}

impl Argument for OutcomeBody {
    #[cfg(test)]
    fn describe(route: &mut crate::http::typescript::RouteTypes) {
        route.body = Some(format!("Blob | {}", route.types.name::<OutcomeFile>()));
    }
}

async fn set_outcomes(
    State(studio): State<Studio>,
    Query(query): Query<OutcomeQuery>,
    Query(filter): Query<crate::RunFilter>,
    OutcomeBody { file, column }: OutcomeBody,
) -> Reply<OutcomeReport> {
    studio.outcomes().set(&file, column.or(query.column).as_deref(), &filter).await.map(Json)
}

async fn outcome_columns(
    State(studio): State<Studio>,
    body: OutcomeBody,
) -> Reply<Vec<OutcomeColumn>> {
    studio.outcomes().columns(&body.file).await.map(Json)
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
