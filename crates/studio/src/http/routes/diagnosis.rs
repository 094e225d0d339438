//! The route to a run's findings and suspects.

use axum::Router;
use axum::extract::State;
use axum::routing::get;

use crate::http::extract::{Json, Path, Reply};
use crate::{Diagnosis, Studio};

pub(super) fn routes() -> Router<Studio> {
    Router::new().route("/runs/{id}/diagnosis", get(diagnosis))
}

async fn diagnosis(State(studio): State<Studio>, Path(id): Path<String>) -> Reply<Diagnosis> {
    studio.diagnoser().diagnose(&id).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<Diagnosis>();
}
