//! Routes for the settings: prices, providers, retention and keys.

use axum::Router;
use axum::extract::State;
use axum::routing::{get, put};
use serde::Deserialize;
use serde_json::Value;

use crate::Studio;
use crate::config::{ConfigSections, ConfigView, Section};
use crate::http::extract::{Json, Path, Query, Reply};

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/config", get(show).patch(change))
        .route("/config/{section}/{name}", put(set_entry).delete(remove_entry))
        .route("/keys/{variable}", put(keep_key).delete(forget_key))
}

async fn show(State(studio): State<Studio>) -> Reply<ConfigView> {
    studio.config().view(studio.keys().keychain_variables().await?).map(Json)
}

async fn change(studio: State<Studio>, Json(change): Json<ConfigSections>) -> Reply<ConfigView> {
    studio.config().change(&change)?;
    show(studio).await
}

#[derive(Deserialize)]
struct Replacing {
    #[serde(default)]
    replace: bool,
}

async fn set_entry(
    studio: State<Studio>,
    Path((section, name)): Path<(Section, String)>,
    Query(Replacing { replace }): Query<Replacing>,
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

#[derive(Deserialize)]
struct Key {
    key: String,
}

async fn keep_key(
    studio: State<Studio>,
    Path(variable): Path<String>,
    Json(Key { key }): Json<Key>,
) -> Reply<ConfigView> {
    studio.keys().set_key(variable, Some(key)).await?;
    show(studio).await
}

async fn forget_key(studio: State<Studio>, Path(variable): Path<String>) -> Reply<ConfigView> {
    studio.keys().set_key(variable, None).await?;
    show(studio).await
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<ConfigView>().add::<ConfigSections>();
}
