//! Routes about the studio as a whole.

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::StreamExt;
use serde::Serialize;
use ts_rs::TS;

use crate::http::extract::Json;
use crate::{Result, Studio};

pub(super) fn routes() -> Router<Studio> {
    Router::new().route("/info", get(info)).route("/changes", get(changes))
}

#[derive(Serialize, TS)]
struct Info {
    version: &'static str,
    /// The data folder.
    home: String,
    /// Where exporters reach this process at the usual OTLP port, if it holds that port.
    otlp_origin: Option<String>,
}

async fn info(State(studio): State<Studio>) -> Json<Info> {
    Json(Info {
        version: env!("CARGO_PKG_VERSION"),
        home: studio.home().display().to_string(),
        otlp_origin: studio.otlp_origin(),
    })
}

async fn changes(State(studio): State<Studio>) -> Result<impl IntoResponse> {
    let changes = crate::changes::change_stream(studio.store).await?;
    Ok(Sse::new(changes.map(|change| Event::default().json_data(change))))
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<Info>().add::<crate::changes::Change>().add::<crate::Error>();
}
