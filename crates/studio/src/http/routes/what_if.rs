//! Routes about brakes.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use loopscope_analysis::{BrakeSetting, Brakes};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Reply};
use crate::{Studio, WhatIfReport};

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/brakes", get(async || Json::<&[BrakeSetting]>(Brakes::SETTINGS)))
        .route("/whatif", post(what_if))
}

#[derive(Deserialize, TS)]
struct WhatIfRequest {
    runs: Vec<String>,
    #[ts(as = "loopscope_trace::json::Object")]
    brakes: Brakes,
}

async fn what_if(
    State(studio): State<Studio>,
    Json(request): Json<WhatIfRequest>,
) -> Reply<WhatIfReport> {
    studio.lab().what_if(&request.runs, &request.brakes).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<BrakeSetting>().add::<WhatIfRequest>().add::<WhatIfReport>();
}
