//! What the preview of a loop's fork says.

use loopscope_analysis::PriceBook;
use loopscope_models::Providers;
use loopscope_replay::{AgentPreview, Caveat, ForkPreview, ForkRequest, Workdir, Workspaces};
use loopscope_trace::Event;

use crate::file::{Loop, VERIFIER, suggestion};
use crate::script;
use crate::workspace::File;

pub(super) fn describe(
    preview: &mut ForkPreview,
    source: &Loop,
    fork: &Loop,
    prefix: &[Event],
    prices: &PriceBook,
) {
    let (spec, state) = (&fork.spec, fork.fold(prefix));
    let agents = spec.agents.iter().map(|agent| {
        let mut shown = AgentPreview::of(&agent.name);
        shown.recorded_model = source.spec.agent(&agent.name).map(|it| it.model.clone());
        (shown.model, shown.prompt) = (Some(agent.model.clone()), Some(agent.prompt.trim().into()));
        shown.context_tokens = state.agents[&agent.name].prompt().estimated_tokens();
        shown.context_window = agent.window_in(prices);
        shown
    });
    let verifier = spec.verifier.iter().filter(|it| it.model.is_some()).map(|verifier| {
        let mut shown = AgentPreview::of(VERIFIER);
        shown.recorded_model = source.spec.verifier.as_ref().and_then(|it| it.model.clone());
        (shown.model, shown.prompt) = (verifier.model.clone(), verifier.rubric.clone());
        shown
    });
    preview.agents = agents.chain(verifier).collect();
    if spec.models().all(|model| script::name_in(model).is_some()) {
        preview.estimate.cost_usd = Some(0.0);
    }
    preview.on_brake = spec.on_brake;
    preview.guards =
        spec.guards.switches(spec.verifier.as_ref().is_some_and(|it| !it.files.is_empty()));
    preview.models = spec.scripts.keys().map(|name| format!("{}{name}", script::PREFIX)).collect();
    preview.suggestions = spec.forks.iter().filter_map(|it| suggestion(it).ok()).collect();
    let commands = fork.commands();
    preview.command = (!commands.is_empty()).then(|| commands.join("\n"));
    preview.caveats = caveats(fork, !commands.is_empty());
    let is_unkept = |file: &Option<File>| file.as_ref().is_some_and(|it| it.bytes.is_none());
    let unkept: Vec<&str> =
        state.files.iter().filter(|it| is_unkept(it.1)).map(|it| &**it.0).collect();
    if !unkept.is_empty() {
        let text = format!(
            "These files hold keys or are very large, so the fork lacks the parent's changes to them: {}.",
            unkept.join(", ")
        );
        preview.caveats.push(Caveat::new("unkept_files", text));
    }
}

fn caveats(fork: &Loop, runs_commands: bool) -> Vec<Caveat> {
    let caveats = [
        (
            fork.spec.has_scripted_model(),
            "scripted",
            "Scripted models answer from rules in the loop file. They cost nothing; a price beside them is that of the model they stand in for.",
        ),
        (
            runs_commands,
            "side_effects",
            "The loop's commands run in a copy of the workspace, which is no sandbox: what they do outside it happens again.",
        ),
        (
            runs_commands && fork.saved_folder().is_some() && !Workdir::can_mount(),
            "folder",
            Workdir::NOT_MOUNTED,
        ),
        (
            !fork.stored.answers.is_empty(),
            "user_turns",
            "A question that comes up again word for word gets the answer that a person gave the parent. Approvals are asked anew.",
        ),
    ];
    caveats.into_iter().filter(|it| it.0).map(|(_, kind, text)| Caveat::new(kind, text)).collect()
}

pub(super) fn model_blocker(
    fork: &Loop,
    providers: &Providers,
    prices: &PriceBook,
) -> Option<Caveat> {
    let error = fork.check_models(providers, prices).err()?;
    Some(Caveat::new("model", format!("{error} ({})", error.hint())))
}

/// A check that the request itself names needs no consent.
pub(super) fn consent_blocker(fork: &Loop, request: &ForkRequest) -> Option<Caveat> {
    let own_check = request.verify.as_ref().map(|command| format!("{VERIFIER}: {command}"));
    let text = "This loop came in with an imported trace, and it runs commands. Read them, and \
                allow them (--allow-command) or fork the trace alone (--trace-only).";
    let has_others = fork.commands().iter().any(|it| Some(it) != own_check.as_ref());
    has_others.then(|| Caveat::new("consent", text))
}

pub(super) fn workspace_blocker(fork: &Loop, workspaces: &Workspaces) -> Option<Caveat> {
    let text = "The folder that this loop worked in is not in this data folder, and a trace \
                does not carry it. Run the loop file here, or fork the trace alone (--trace-only).";
    let Some(original) = workspaces.origin(fork.saved_folder()?) else {
        return Some(Caveat::new("workspace", text));
    };
    let error = Workdir::check(&original, &fork.uses(None)).err()?;
    Some(Caveat::new("workspace", error.to_string()))
}
