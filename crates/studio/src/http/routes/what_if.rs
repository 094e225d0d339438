//! Routes about brakes.

use axum::extract::State;
use loopscope_analysis::{BrakeSetting, Brakes};

use crate::Studio;
use crate::http::extract::{Json, Reply};
use crate::http::table::RouteTable;
use crate::lab::{WhatIfReport, WhatIfRequest};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/brakes", brakes);
    table.post("/whatif", what_if);
}

async fn brakes() -> Json<&'static [BrakeSetting]> {
    Json(Brakes::SETTINGS)
}

async fn what_if(
    State(studio): State<Studio>,
    Json(request): Json<WhatIfRequest>,
) -> Reply<WhatIfReport> {
    studio.lab().what_if(&request).await.map(Json)
}
