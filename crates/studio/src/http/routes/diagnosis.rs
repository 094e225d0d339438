//! The route to a run's findings and suspects.

use axum::extract::State;

use crate::http::extract::{Json, Path, Reply};
use crate::http::table::RouteTable;
use crate::{Diagnosis, Studio};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/runs/{id}/diagnosis", diagnosis);
}

async fn diagnosis(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Diagnosis> {
    studio.diagnoser().diagnose(&id).await.map(Json)
}
