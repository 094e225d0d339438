//! Routes about the studio as a whole.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use futures_util::StreamExt;
use serde::Serialize;
use ts_rs::TS;

use crate::changes::{Change, change_stream};
use crate::http::extract::{EventStream, Json};
use crate::http::otlp_port::OtlpPorts;
use crate::http::table::RouteTable;
use crate::{Result, Studio};

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/info", info);
    table.get("/changes", changes);
}

#[derive(Serialize, TS)]
struct Info {
    version: &'static str,
    /// The data folder.
    home: String,
    /// Where exporters reach this process at the usual OTLP port, if it holds that port.
    otlp_origin: Option<String>,
}

async fn info(
    State(studio): State<Studio>,
    Extension(ports): Extension<Arc<OtlpPorts>>,
) -> Json<Info> {
    Json(Info {
        version: env!("CARGO_PKG_VERSION"),
        home: studio.home().display().to_string(),
        otlp_origin: ports.http_origin(),
    })
}

async fn changes(State(studio): State<Studio>) -> Result<EventStream<Change>> {
    Ok(EventStream(change_stream(studio.reader()).await?.boxed()))
}
