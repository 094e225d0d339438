//! Routes for the settings: prices, providers, retention and keys.

use axum::extract::State;
use serde::Deserialize;
use serde_json::Value;
use ts_rs::TS;

use crate::Studio;
use crate::config::{ConfigSections, ConfigView, Section};
use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::RouteTable;

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/config", show);
    table.patch("/config", change);
    table.put("/config/{section}/{name}", set_entry);
    table.delete("/config/{section}/{name}", remove_entry);
    table.put("/keys/{variable}", keep_key);
    table.delete("/keys/{variable}", forget_key);
}

async fn show(State(studio): State<Studio>) -> Reply<ConfigView> {
    studio.config().view(studio.keys().keychain_variables().await?).map(Json)
}

async fn change(studio: State<Studio>, Json(change): Json<ConfigSections>) -> Reply<ConfigView> {
    studio.config().change(&change)?;
    show(studio).await
}

#[derive(Deserialize, TS)]
struct ReplaceQuery {
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    replace: bool,
}

async fn set_entry(
    studio: State<Studio>,
    Path((section, name)): Path<(Section, String)>,
    Query(ReplaceQuery { replace }): Query<ReplaceQuery>,
    Json(entry): Json<Value>,
) -> Reply<ConfigView> {
    studio.config().set_entry(section, &name, entry, replace)?;
    show(studio).await
}

async fn remove_entry(
    studio: State<Studio>,
    Path((section, name)): Path<(Section, String)>,
) -> Reply<ConfigView> {
    studio.config().remove_entry(section, &name)?;
    show(studio).await
}

#[derive(Deserialize, TS)]
struct KeyRequest {
    key: String,
}

async fn keep_key(
    studio: State<Studio>,
    Path(variable): Path<String>,
    Json(KeyRequest { key }): Json<KeyRequest>,
) -> Reply<ConfigView> {
    studio.keys().set_key(variable, Some(key)).await?;
    show(studio).await
}

async fn forget_key(studio: State<Studio>, Path(variable): Path<String>) -> Reply<ConfigView> {
    studio.keys().set_key(variable, None).await?;
    show(studio).await
}
