//! Routes about brakes.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use loopscope_analysis::{BrakeSetting, Brakes};

use crate::Studio;
use crate::http::extract::{Json, Reply};
use crate::lab::{WhatIfReport, WhatIfRequest};

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/brakes", get(async || Json::<&[BrakeSetting]>(Brakes::SETTINGS)))
        .route("/whatif", post(what_if))
}

async fn what_if(
    State(studio): State<Studio>,
    Json(request): Json<WhatIfRequest>,
) -> Reply<WhatIfReport> {
    studio.lab().what_if(&request).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<BrakeSetting>().add::<WhatIfRequest>().add::<WhatIfReport>();
}
