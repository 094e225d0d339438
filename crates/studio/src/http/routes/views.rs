//! Routes that look into runs.

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use loopscope_analysis::{DiffSpan, word_diff_if_similar};
use serde::Deserialize;

use super::runs::RunIds;
use crate::http::extract::{Json, Path, Query, Reply};
use crate::runs::Paging;
use crate::views::inspector::{ContextPage, StepDetail};
use crate::views::state::KeyHistory;
use crate::views::steps::{Location, StepPage, Target};
use crate::views::timeline::{Timeline, Viewport};
use crate::{
    Changes, Metrics, RoundText, RunComparison, SearchRequest, SearchResults, StateView, Studio,
};

const MOST_HITS: usize = 500;
const LARGEST_DIFF_BYTES: usize = 32 << 20;

pub(super) fn routes() -> Router<Studio> {
    Router::new()
        .route("/runs/{id}/timeline", get(timeline))
        .route("/runs/{id}/rounds", get(rounds))
        .route("/runs/{id}/locate", get(locate))
        .route("/runs/{id}/steps", get(steps))
        .route("/runs/{id}/steps/{step}", get(step))
        .route("/runs/{id}/steps/{step}/context", get(context))
        .route("/runs/{id}/state", get(state))
        .route("/runs/{id}/state/history", get(key_history))
        .route("/runs/{id}/changes", get(changes))
        .route("/compare", post(compare))
        .route("/compare/rounds/{round}", post(compare_round))
        .route("/diff", post(diff).layer(DefaultBodyLimit::max(LARGEST_DIFF_BYTES)))
        .route("/search", get(search))
}

async fn timeline(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(viewport): Query<Viewport>,
) -> Reply<Timeline> {
    studio.views().timeline(&id, viewport).await.map(Json)
}

#[derive(Deserialize)]
struct OfChanges {
    at: Option<u32>,
    /// The one file whose diff and content are sent.
    path: Option<String>,
    #[serde(default)]
    patch: bool,
}

async fn changes(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(OfChanges { at, path, patch }): Query<OfChanges>,
) -> Reply<Changes> {
    let mut changes = studio.views().changes(&id, at).await?;
    for file in changes.files.iter_mut().filter(|file| Some(&file.path) != path.as_ref()) {
        (file.diff, file.content) = (None, None);
    }
    if !patch {
        changes.patch.clear();
    }
    Ok(Json(changes))
}

async fn rounds(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Reply<Metrics> {
    studio.views().metrics_page(&id, paging).await.map(Json)
}

#[derive(Deserialize)]
struct OfAgent {
    agent: Option<String>,
}

async fn locate(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(OfAgent { agent }): Query<OfAgent>,
    Query(target): Query<Target>,
) -> Reply<Location> {
    studio.views().locate(&id, agent, target).await.map(Json)
}

async fn steps(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(OfAgent { agent }): Query<OfAgent>,
    Query(paging): Query<Paging>,
) -> Reply<StepPage> {
    studio.views().step_page(&id, agent, paging).await.map(Json)
}

async fn step(
    State(studio): State<Studio>,
    Path((id, step)): Path<(String, usize)>,
) -> Reply<StepDetail> {
    studio.views().step_detail(&id, step).await.map(Json)
}

async fn context(
    State(studio): State<Studio>,
    Path((id, step)): Path<(String, usize)>,
    Query(paging): Query<Paging>,
) -> Reply<ContextPage> {
    studio.views().context_page(&id, step, paging).await.map(Json)
}

#[derive(Deserialize)]
struct Snapshots {
    at: Option<u32>,
    from: Option<u32>,
}

async fn state(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(Snapshots { at, from }): Query<Snapshots>,
) -> Reply<StateView> {
    studio.views().state(&id, at, from).await.map(Json)
}

#[derive(Deserialize)]
struct Key {
    key: String,
}

async fn key_history(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(Key { key }): Query<Key>,
    Query(paging): Query<Paging>,
) -> Reply<KeyHistory> {
    studio.views().key_history(&id, key, paging).await.map(Json)
}

async fn compare(
    State(studio): State<Studio>,
    Query(paging): Query<Paging>,
    Json(ids): Json<RunIds>,
) -> Reply<RunComparison> {
    let mut page = studio.views().compare(&ids.runs).await?;
    page.comparison.rounds = paging.of(page.comparison.rounds).collect();
    Ok(Json(page))
}

async fn compare_round(
    State(studio): State<Studio>,
    Path(round): Path<u32>,
    Json(ids): Json<RunIds>,
) -> Reply<Vec<RoundText>> {
    studio.views().compare_round(&ids.runs, round).await.map(Json)
}

#[derive(Deserialize)]
struct Texts {
    before: String,
    after: String,
}

async fn diff(Json(Texts { before, after }): Json<Texts>) -> Reply<Option<Vec<DiffSpan>>> {
    Ok(Json(tokio::task::spawn_blocking(move || word_diff_if_similar(&before, &after)).await?))
}

async fn search(
    State(studio): State<Studio>,
    Query(search): Query<SearchRequest>,
) -> Reply<SearchResults> {
    let limit = search.limit.map(|limit| limit.min(MOST_HITS));
    studio.views().search(&SearchRequest { limit, ..search }).await.map(Json)
}

#[cfg(test)]
pub(super) fn declare(types: &mut crate::http::typescript::Declarations) {
    types.add::<Timeline>().add::<crate::views::timeline::Axis>().add::<Metrics>();
    types.add::<Location>().add::<StepPage>().add::<StepDetail>().add::<ContextPage>();
    types.add::<StateView>().add::<Changes>().add::<KeyHistory>().add::<SearchResults>();
    types.add::<RunComparison>().add::<RoundText>();
}
