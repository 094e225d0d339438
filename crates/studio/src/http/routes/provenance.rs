//! Routes to a run's claims, their chains and their reviews, and to a model's opinion.

use axum::extract::State;
use loopscope_provenance::{Selection, Subject};
use serde::Deserialize;
use ts_rs::TS;

use crate::http::extract::{Json, Path, Query, Reply};
use crate::http::table::RouteTable;
use crate::provenance::RewordingEdit;
use crate::{Claims, Error, JudgeRequest, JudgedDiagnosis, Result, ReviewEdit, Studio, Traced};

const DEFAULT_LIMIT: usize = 200;
const LARGEST_LIMIT: usize = 5000;

pub(super) fn routes(table: &mut impl RouteTable) {
    table.get("/runs/{id}/claims", claims);
    table.post("/runs/{id}/claims/judge", judge_claims);
    table.get("/runs/{id}/chain", chain);
    table.post("/runs/{id}/chain/judge", judge_chain);
    table.put("/runs/{id}/chain/review", review);
    table.put("/runs/{id}/rewordings", confirm_rewording);
    table.post("/runs/{id}/diagnosis/judge", judge_diagnosis);
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct LimitQuery {
    limit: Option<usize>,
}

impl LimitQuery {
    fn get(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).min(LARGEST_LIMIT)
    }
}

#[derive(Deserialize, TS)]
#[ts(optional_fields)]
struct SubjectQuery {
    text: Option<String>,
    key: Option<String>,
    claim: Option<String>,
    /// Where `text` was selected, and what stands before it there.
    event: Option<String>,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    before: String,
}

impl SubjectQuery {
    fn subject(self) -> Result<Subject> {
        match (self.text, self.key, self.claim) {
            (Some(text), None, None) => Ok(match self.event {
                Some(event) => Subject::Selection(Selection { event, text, before: self.before }),
                None => Subject::Text(text),
            }),
            (None, Some(key), None) => Ok(Subject::Key(key)),
            (None, None, Some(claim)) => Ok(Subject::Claim(claim)),
            _ => Err(Error::usage("give one of `text`, `key` and `claim`")),
        }
    }
}

async fn claims(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(limit): Query<LimitQuery>,
) -> Reply<Claims> {
    studio.tracer().claims(&id, limit.get()).await.map(Json)
}

async fn chain(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(asked): Query<SubjectQuery>,
) -> Reply<Traced> {
    studio.tracer().trace(&id, &asked.subject()?).await.map(Json)
}

async fn review(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(asked): Query<SubjectQuery>,
    Json(edit): Json<ReviewEdit>,
) -> Reply<Traced> {
    let subject = asked.subject()?;
    studio.tracer().review_claim(&id, &subject, &edit).await?;
    studio.tracer().trace(&id, &subject).await.map(Json)
}

async fn confirm_rewording(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(edit): Json<RewordingEdit>,
) -> Reply<Vec<loopscope_provenance::Rewording>> {
    studio.tracer().confirm_rewording(&id, &edit.rewording, edit.confirmed).await?;
    Ok(Json(studio.tracer().reviews(&id).await?.rewordings))
}

async fn judge_claims(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(limit): Query<LimitQuery>,
    Json(request): Json<JudgeRequest>,
) -> Reply<Claims> {
    studio.judging().judge_claims(&id, limit.get(), &request).await.map(Json)
}

async fn judge_chain(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Query(asked): Query<SubjectQuery>,
    Json(request): Json<JudgeRequest>,
) -> Reply<Traced> {
    studio.judging().judge_trace(&id, &asked.subject()?, &request).await.map(Json)
}

async fn judge_diagnosis(
    State(studio): State<Studio>,
    Path(id): Path<String>,
    Json(request): Json<JudgeRequest>,
) -> Reply<JudgedDiagnosis> {
    studio.judging().judge_diagnosis(&id, &request).await.map(Json)
}
