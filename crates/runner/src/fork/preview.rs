//! What the preview of a loop's fork says.

use loopscope_analysis::PriceBook;
use loopscope_replay::{
    AgentPreview, Caveat, CaveatKind, Description, ExpectedCall, Fork, ForkRequest, Resources,
    Workdir, Workspaces,
};
use loopscope_trace::Event;

use super::LoopExecutor;
use crate::file::{Guards, Loop, VERIFIER, suggestion};
use crate::script;
use crate::state::LoopState;
use crate::workspace::File;

/// `changed` is the loop that the fork runs, and `prefix` the events that it keeps.
pub(super) fn describe(
    executor: &LoopExecutor,
    changed: &Loop,
    fork: &Fork,
    prefix: &[Event],
) -> Description {
    let Resources { providers, prices, workspaces } = &fork.resources;
    let (spec, state, commands) = (&changed.spec, changed.fold(prefix), changed.commands());
    let call = |index: usize| {
        let model = match fork.spec.models.get(fork.recording.agent(index)) {
            Some(name) => Some(providers.resolve(name).map_or(name.clone(), |it| it.label())),
            None => fork.recorded_model(index).map(str::to_owned),
        };
        ExpectedCall { index, model }
    };
    let needs_consent = executor.folder.is_none() && !fork.request.allows_command();
    let unusable = changed.check_models(providers, prices).err();
    let blockers = [
        unusable.map(|it| Caveat::new(CaveatKind::Model, format!("{it} ({})", it.hint()))),
        changed.unmeasurable_cost(providers, prices).map(|it| Caveat::new(CaveatKind::Price, it)),
        consent_blocker(&commands, &fork.request).filter(|_| needs_consent),
        workspace_blocker(changed, workspaces),
    ];
    let mut caveats = caveats(changed, &state, !commands.is_empty());
    caveats.extend(Caveat::of_changed_files(workspaces, changed.saved_folder()));
    Description {
        agents: agents(&executor.source, changed, &state, prices),
        calls: fork.repeated_calls(true).into_iter().map(call).collect(),
        is_free: spec.models().all(|model| script::name_in(model).is_some()),
        has_unseen_calls: false,
        command: (!commands.is_empty()).then(|| commands.join("\n")),
        guards: Guards::switches(),
        caveats,
        blockers: blockers.into_iter().flatten().collect(),
        models: spec.scripts.keys().map(|name| format!("{}{name}", script::PREFIX)).collect(),
        suggestions: spec.forks.iter().filter_map(|it| suggestion(it).ok()).collect(),
    }
}

fn agents(
    source: &Loop,
    changed: &Loop,
    state: &LoopState,
    prices: &PriceBook,
) -> Vec<AgentPreview> {
    let recorded_model = |agent: &str| source.run_spec().models.get(agent).cloned();
    let agents = changed.spec.agents.iter().map(|agent| AgentPreview {
        agent: agent.name.clone(),
        recorded_model: recorded_model(&agent.name),
        model: Some(agent.model.clone()),
        prompt: Some(agent.prompt.trim().into()),
        context_tokens: agent.token_counter().context(&state.agents[&agent.name].prompt()),
        context_window: agent.window_in(prices),
    });
    let verifier = changed.spec.verifier.iter().filter(|it| it.model.is_some());
    let verifier = verifier.map(|verifier| AgentPreview {
        agent: VERIFIER.into(),
        recorded_model: recorded_model(VERIFIER),
        model: verifier.model.clone(),
        prompt: verifier.rubric.clone(),
        ..AgentPreview::default()
    });
    agents.chain(verifier).collect()
}

fn caveats(changed: &Loop, state: &LoopState, runs_commands: bool) -> Vec<Caveat> {
    let is_unkept = |file: &Option<File>| file.as_ref().is_some_and(|it| it.bytes.is_none());
    let unkept: Vec<&str> =
        state.files.iter().filter(|it| is_unkept(it.1)).map(|it| &**it.0).collect();
    let redacted: Vec<&str> = changed.stored.redacted_models.iter().map(String::as_str).collect();
    let caveats = [
        (
            changed.spec.has_scripted_model(),
            CaveatKind::Scripted,
            "Scripted models answer from rules in the loop file. They cost nothing; a price beside them is that of the model they stand in for.",
        ),
        (
            runs_commands,
            CaveatKind::SideEffects,
            "The loop's commands run in a copy of the workspace, which is no sandbox: what they do outside it happens again.",
        ),
        (
            runs_commands && changed.saved_folder().is_some() && !Workdir::can_mount(),
            CaveatKind::Folder,
            Workdir::NOT_MOUNTED,
        ),
        (
            !changed.stored.answers.is_empty(),
            CaveatKind::UserTurns,
            "A question that comes up again word for word gets the answer that a person gave the parent. Approvals are asked anew.",
        ),
        (
            !unkept.is_empty(),
            CaveatKind::UnkeptFiles,
            &format!(
                "These files hold keys or are very large, so the fork lacks the parent's changes to them: {}.",
                unkept.join(", ")
            ),
        ),
        (
            !redacted.is_empty(),
            CaveatKind::SecretsHidden,
            &format!(
                "Any secrets in this run are sent as placeholders to {}.",
                redacted.join(", ")
            ),
        ),
    ];
    caveats.into_iter().filter(|it| it.0).map(|(_, kind, text)| Caveat::new(kind, text)).collect()
}

/// A check that the request itself names needs no consent.
fn consent_blocker(commands: &[String], request: &ForkRequest) -> Option<Caveat> {
    let own_check = request.verify.as_ref().map(|command| format!("{VERIFIER}: {command}"));
    let text = "This loop came in with an imported trace, and it runs commands. Read them, and \
                allow them (--allow-command) or fork the trace alone (--trace-only).";
    let has_others = commands.iter().any(|it| Some(it) != own_check.as_ref());
    has_others.then(|| Caveat::new(CaveatKind::Consent, text))
}

fn workspace_blocker(changed: &Loop, workspaces: &Workspaces) -> Option<Caveat> {
    let text = "The folder that this loop worked in is not in this data folder, and a trace \
                does not carry it. Run the loop file here, or fork the trace alone (--trace-only).";
    let Some(original) = workspaces.origin(changed.saved_folder()?) else {
        return Some(Caveat::new(CaveatKind::Workspace, text));
    };
    let error = Workdir::check(&original, &changed.uses(None)).err()?;
    Some(Caveat::new(CaveatKind::Workspace, error.to_string()))
}
