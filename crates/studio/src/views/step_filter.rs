//! Which of a run's steps the transcript shows, and finding the next one of a kind or with a phrase.

use loopscope_analysis::{EffectKind, Mark};
use loopscope_store::Phrase;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::runs::{LoadedRun, find};
use crate::views::Views;
use crate::{Error, Result};

const MOST_HITS: usize = 500;
/// How many hits are looked through for those that pass a filter.
const MOST_FILTERED_HITS: usize = 20_000;

#[derive(Clone, Default, Deserialize, TS)]
#[ts(optional_fields)]
pub(crate) struct StepFilter {
    pub agent: Option<String>,
    only: Option<StepKind>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
enum StepKind {
    /// Failed calls and checks, and rejected writes.
    Errors,
    Edits,
    Checks,
    ModelCalls,
    ToolCalls,
    ToolErrors,
}

#[derive(Serialize, TS)]
pub(crate) struct FoundSteps {
    steps: Vec<usize>,
    /// Whether there may be more.
    more: bool,
}

impl StepKind {
    /// Whether a mark may stand for such a step. It may be a merged one.
    fn may_be_in(self, run: &LoadedRun, mark: &Mark) -> bool {
        let look = run.analysis.overview().look_of(mark);
        match self {
            Self::Errors | Self::ToolErrors => mark.failed,
            // A call that edits and checks is drawn as a check.
            Self::Edits => look.effect >= Some(EffectKind::Edit),
            Self::Checks => look.effect == Some(EffectKind::Check) || look.kind == "verification",
            Self::ModelCalls | Self::ToolCalls => true,
        }
    }

    fn is(self, run: &LoadedRun, mark: &Mark) -> bool {
        let (analysis, step) = (&run.analysis, mark.step as usize);
        let kind = &analysis.overview().look_of(mark).kind;
        self.may_be_in(run, mark)
            && match self {
                Self::Errors | Self::Checks => true,
                Self::Edits => analysis.reading(step).is_some_and(|it| it.edits().next().is_some()),
                // A call that failed with no reply is not counted as one.
                Self::ModelCalls => {
                    kind == "model_call"
                        && (!mark.failed || analysis.totals_of([step]).model_calls > 0)
                }
                Self::ToolCalls | Self::ToolErrors => kind == "tool_call",
            }
    }

    /// It reads no event, only the blocks of marks that hold such a step.
    fn steps(self, run: &LoadedRun) -> Vec<usize> {
        let overview = run.analysis.overview();
        let blocks = overview.blocks().enumerate();
        let blocks =
            blocks.filter(|(_, block)| block.marks.iter().any(|it| self.may_be_in(run, it)));
        let marks = blocks.flat_map(|(block, _)| overview.marks_of(block));
        let mut steps: Vec<_> =
            marks.filter(|mark| self.is(run, mark)).map(|mark| mark.step as usize).collect();
        steps.sort_unstable();
        steps
    }
}

impl StepFilter {
    /// The steps that pass, in order. `None` stands for all of them.
    pub fn steps(&self, run: &LoadedRun) -> Option<Vec<usize>> {
        let (overview, agent) = (run.analysis.overview(), self.agent.as_deref());
        let Some(kind) = self.only else {
            return agent.map(|_| overview.steps_in(agent, 0..run.step_count()).collect());
        };
        let mut steps = kind.steps(run);
        steps.retain(|&step| agent.is_none() || overview.lane_of(step) == agent);
        Some(steps)
    }
}

impl Views {
    /// The first step after `from` that passes `filter`, or the last one before it. At the run's end
    /// it starts again from the other end.
    pub(crate) async fn next_step(
        &self,
        id: &str,
        filter: StepFilter,
        from: usize,
        backwards: bool,
    ) -> Result<Option<usize>> {
        self.reader
            .browse(id, move |run| {
                let steps = filter.steps(run).unwrap_or_else(|| (0..run.step_count()).collect());
                Ok(match backwards {
                    true => steps.iter().rfind(|&&step| step < from).or(steps.last()).copied(),
                    false => steps.iter().find(|&&step| step > from).or(steps.first()).copied(),
                })
            })
            .await
    }

    /// The steps that pass `filter` and wrote `phrase`.
    pub(crate) async fn find_steps(
        &self,
        id: &str,
        filter: StepFilter,
        phrase: &str,
    ) -> Result<FoundSteps> {
        let phrase = Phrase::new(phrase)
            .ok_or_else(|| Error::usage("it finds words, so give it a letter or a digit"))?;
        let shown = self.reader.browse(id, move |run| Ok(filter.steps(run))).await?;
        let limit = if shown.is_some() { MOST_FILTERED_HITS } else { MOST_HITS + 1 };
        let mut store = self.store.read().await?;
        let run = find(&mut store, id).await?;
        let hits = store.search(&phrase, Some(&run), limit).await?;
        let is_shown =
            |step: &usize| shown.as_ref().is_none_or(|it| it.binary_search(step).is_ok());
        let mut steps: Vec<_> = hits.iter().map(|hit| hit.step).filter(is_shown).collect();
        let more = hits.len() == limit || steps.len() > MOST_HITS;
        steps.truncate(MOST_HITS);
        Ok(FoundSteps { steps, more })
    }
}
