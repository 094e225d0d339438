//! The tools over many runs at once.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{schemars, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{LARGEST_PAGE, OfRun, Page, ToolResult, Tools, answer, with};
use crate::{BatchPair, Error, PatternRequest, RunChoice, RunFilter, Wanted};

#[derive(Deserialize, JsonSchema)]
struct Chosen {
    /// Without a batch, a tag or runs, all runs are meant.
    batch: Option<String>,
    tag: Option<String>,
    /// Ids or names of runs.
    #[serde(default)]
    runs: Vec<String>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
struct TwoBatches {
    /// A batch or a tag: the baseline.
    a: String,
    /// The batch or the tag that the verdict is on.
    b: String,
    #[serde(flatten)]
    page: Page,
}

impl Tools {
    async fn choice(&self, chosen: &Chosen) -> crate::Result<RunChoice> {
        let mut ids = Vec::new();
        for run in &chosen.runs {
            ids.push(self.unredacted.resolver().resolve_stored(run).await?);
        }
        let [batch, tag] =
            [&chosen.batch, &chosen.tag].map(|it| Wanted(Vec::from_iter(it.clone())));
        let filter = RunFilter { batch, tag, ..RunFilter::default() };
        Ok(if ids.is_empty() { RunChoice::with_forks(filter) } else { RunChoice::of(ids) })
    }
}

#[tool_router(router = batch_tools, vis = "pub(super)")]
impl Tools {
    /// What goes wrong across many runs, with its rate in failed and in successful ones, and examples.
    #[tool(annotations(read_only_hint = true))]
    async fn patterns(&self, Parameters(chosen): Parameters<Chosen>) -> ToolResult {
        answer(async {
            let request = PatternRequest { choice: self.choice(&chosen).await?, ask: None };
            let mut report =
                self.unredacted.patterns().redacted(None).await?.patterns(&request).await?.found;
            let patterns = chosen.page.of(&std::mem::take(&mut report.patterns));
            Ok(with(report, "patterns", patterns))
        })
        .await
    }

    /// Where the money of a run or a batch went: loops, failed calls, subagents, large results and cache misses.
    #[tool(annotations(read_only_hint = true))]
    async fn costs(&self, Parameters(chosen): Parameters<Chosen>) -> ToolResult {
        answer(async { self.unredacted.patterns().costs(&self.choice(&chosen).await?).await }).await
    }

    /// Whether batch B is better than batch A, task by task. The tasks that changed come first.
    #[tool(annotations(read_only_hint = true))]
    async fn compare_batches(
        &self,
        Parameters(TwoBatches { a, b, page }): Parameters<TwoBatches>,
    ) -> ToolResult {
        answer(async {
            let finder = self.unredacted.patterns().redacted(None).await?;
            let mut compared = finder.compare(&BatchPair { a, b, filter: None }).await?;
            compared.tasks.sort_by_key(|task| task.change as u8);
            compared.patterns.truncate(LARGEST_PAGE);
            let tasks = page.of(&std::mem::take(&mut compared.tasks));
            let mut compared = with(compared, "tasks", tasks);
            // These lists can be long, and `tasks` has their details.
            for list in ["gained", "lost", "unchanged", "unjudged", "only_in_a", "only_in_b"] {
                compared[list] = json!(compared[list].as_array().map(Vec::len));
            }
            Ok(compared)
        })
        .await
    }

    /// A failed run's actions beside those of a successful trial of its task, and where they first differ.
    #[tool(annotations(read_only_hint = true))]
    async fn beside_passing_trial(
        &self,
        Parameters(OfRun { run, page }): Parameters<OfRun>,
    ) -> ToolResult {
        answer(async {
            let id = self.unredacted.resolver().resolve_stored(&run).await?;
            let trial = self.unredacted.list().passing_trial(&id).await?;
            let trial = trial.ok_or_else(|| {
                Error::not_found("no other trial of its task is known to have succeeded")
            })?;
            let compared = self.redacted.views().compare(&[id, trial.id.clone()]).await?;
            let mut actions = compared
                .comparison
                .actions
                .ok_or_else(|| Error::not_found("the runs have no tool calls to align"))?;
            let pairs = page.of(&std::mem::take(&mut actions.pairs));
            Ok(with(with(actions, "pairs", pairs), "passing_trial", trial.id.into()))
        })
        .await
    }
}
