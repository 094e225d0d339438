//! Routes that look into runs.

use axum::extract::State;
use loopscope_analysis::{DiffSpan, word_diff_if_similar};
use serde::Deserialize;
use ts_rs::TS;

use super::runs::RunIds;
use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::RouteTable;
use crate::runs::Paging;
use crate::views::inspector::{ContextPage, StepDetail};
use crate::views::state::KeyHistory;
use crate::views::step_filter::{FoundSteps, StepFilter};
use crate::views::steps::{Location, StepPage, Target};
use crate::views::timeline::{Timeline, Viewport};
use crate::{
    Changes, Metrics, RoundText, RunComparison, SearchRequest, SearchResults, StateView, Studio,
};

const MOST_HITS: usize = 500;
const LARGEST_DIFF_BYTES: usize = 32 << 20;

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/runs/{id}/timeline", timeline);
    table.get("/runs/{id}/rounds", rounds);
    table.get("/runs/{id}/locate", locate);
    table.get("/runs/{id}/next", next_step);
    table.get("/runs/{id}/find", find_steps);
    table.get("/runs/{id}/steps", steps);
    table.get("/runs/{id}/steps/{step}", step);
    table.get("/runs/{id}/steps/{step}/context", context);
    table.get("/runs/{id}/state", state);
    table.get("/runs/{id}/state/history", key_history);
    table.get("/runs/{id}/changes", changes);
    table.post("/compare", compare);
    table.post("/compare/rounds/{round}", compare_round);
    table.upload("/diff", diff, LARGEST_DIFF_BYTES);
    table.get("/search", search);
}

async fn timeline(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(viewport): Query<Viewport>,
) -> Reply<Timeline> {
    studio.views().timeline(&id, viewport).await.map(Json)
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct ChangesQuery {
    at: Option<u32>,
    /// The one file whose diff and content are sent.
    path: Option<String>,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    patch: bool,
}

async fn changes(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(ChangesQuery { at, path, patch }): Query<ChangesQuery>,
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

#[derive(Deserialize, TS)]
struct NextStepQuery {
    from: usize,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    backwards: bool,
}

async fn next_step(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(filter): Query<StepFilter>,
    Query(NextStepQuery { from, backwards }): Query<NextStepQuery>,
) -> Reply<Option<usize>> {
    studio.views().next_step(&id, filter, from, backwards).await.map(Json)
}

#[derive(Deserialize, TS)]
struct FindStepsQuery {
    q: String,
}

async fn find_steps(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(filter): Query<StepFilter>,
    Query(FindStepsQuery { q }): Query<FindStepsQuery>,
) -> Reply<FoundSteps> {
    studio.views().find_steps(&id, filter, &q).await.map(Json)
}

async fn locate(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(filter): Query<StepFilter>,
    Query(target): Query<Target>,
) -> Reply<Location> {
    studio.views().locate(&id, filter, target).await.map(Json)
}

async fn steps(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(filter): Query<StepFilter>,
    Query(paging): Query<Paging>,
) -> Reply<StepPage> {
    studio.views().step_page(&id, filter, paging).await.map(Json)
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

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct StateQuery {
    at: Option<u32>,
    from: Option<u32>,
}

async fn state(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(StateQuery { at, from }): Query<StateQuery>,
) -> Reply<StateView> {
    studio.views().state(&id, at, from).await.map(Json)
}

#[derive(Deserialize, TS)]
struct StateKeyQuery {
    key: String,
}

async fn key_history(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(StateKeyQuery { key }): Query<StateKeyQuery>,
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

#[derive(Deserialize, TS)]
struct DiffRequest {
    before: String,
    after: String,
}

async fn diff(
    Json(DiffRequest { before, after }): Json<DiffRequest>,
) -> Reply<Option<Vec<DiffSpan>>> {
    Ok(Json(tokio::task::spawn_blocking(move || word_diff_if_similar(&before, &after)).await?))
}

async fn search(
    State(studio): State<Studio>,
    Query(search): Query<SearchRequest>,
) -> Reply<SearchResults> {
    let limit = search.limit.map(|limit| limit.min(MOST_HITS));
    studio.views().search(&SearchRequest { limit, ..search }).await.map(Json)
}
