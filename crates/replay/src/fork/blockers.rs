//! What keeps a fork from starting.

use std::collections::BTreeSet;

use loopscope_models::{Model, ModelError};

use super::{AgentPreview, Caveat, FolderChoice, ForkKind, ForkPlan};
use crate::Workdir;

const NO_MODEL: &str =
    "the trace names no model, so choose one, as in `--model openai/gpt-4o-mini`";
const UNSAVED: &str = "the program's folder was not saved; fork with today's copy (--today) or in \
    the folder itself (--in-place)";

pub(super) fn of(plan: &ForkPlan) -> Vec<Caveat> {
    let models = model_problems(plan).into_iter().map(|text| Caveat::new("model", text));
    let lacks_folder = plan.preview.kind == ForkKind::Program
        && plan.request.folder == FolderChoice::Saved
        && plan.program.as_ref().is_some_and(|program| program.is_unsaved);
    let unprotected = plan.copied_folder().and_then(|it| Workdir::check(&it, &plan.uses()).err());
    let unprotected =
        unprotected.map(|error| format!("{error}; to work in the folder itself, add --in-place"));
    models
        .chain(plan.preview.agents.iter().filter_map(overflow))
        .chain(super::budget::blockers(plan))
        .chain(lacks_folder.then(|| Caveat::new("folder", UNSAVED)))
        .chain(unprotected.map(|text| Caveat::new("folder", text)))
        .collect()
}

fn model_problems(plan: &ForkPlan) -> BTreeSet<String> {
    let is_trace = plan.program.is_none();
    let problem = |model: &Result<Model, ModelError>| match model.clone().and_then(|it| it.check())
    {
        // A program may bring the key that we lack.
        Err(ModelError::NoKey { .. }) if !is_trace => None,
        checked => checked.err().map(|error| error.to_string()),
    };
    let mut problems: BTreeSet<_> = plan.changes.chosen_models().filter_map(problem).collect();
    if is_trace && plan.recording.at < plan.preview.limits.max_rounds {
        for turn in plan.preview.agents.iter().filter_map(|it| plan.first_turn(&it.agent)) {
            problems.extend(match plan.model_at(turn.calls[0].index) {
                Some(model) => problem(&model),
                None => Some(NO_MODEL.into()),
            });
        }
    }
    problems
}

fn overflow(preview: &AgentPreview) -> Option<Caveat> {
    let AgentPreview { agent, context_tokens, .. } = preview;
    let window = preview.context_window.filter(|window| context_tokens > window)?;
    let text = format!(
        "the context of {agent} does not fit {}: about {context_tokens} tokens against a window of \
         {window}, and it is never cut; fork earlier or choose another model",
        preview.model.as_ref()?
    );
    Some(Caveat::new("does_not_fit", text))
}
