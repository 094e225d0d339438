//! What a fork of a trace cannot reproduce, or has to change.

use loopscope_analysis::Check;
use loopscope_trace::Body;
use loopscope_wire::Request;

use super::answers::tools_of;
use super::folder::ForkFolder;
use super::script::{Step, turns};
use super::{AgentPreview, Caveat, CaveatKind, FolderChoice, OnMiss, Replay};

/// `folder` is where the check runs, if there is one.
pub(super) fn of_trace(
    replay: &Replay<'_>,
    agents: &[AgentPreview],
    folder: Option<&ForkFolder>,
) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let mut add = |kind, text: String| {
        let caveat = Caveat::new(kind, text);
        if !caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    };
    let (events, check) = (&replay.recording.events, replay.fork.spec.check.as_ref());
    let mut has_tools = false;
    for turn in agents.iter().filter_map(|agent| replay.first_turn(&agent.agent)) {
        let (agent, index) = (&turn.agent, turn.calls[0].index);
        match events[index].model_call().filter(|call| !call.input.is_empty()) {
            None => add(
                CaveatKind::PartialContext,
                format!(
                    "The trace lacks what {agent} was given, so its context is partial: it is rebuilt from the task and the messages."
                ),
            ),
            Some(call) if call.input_partial => add(
                CaveatKind::PartialContext,
                format!(
                    "The context of {agent} is partial: the trace lacks part of it, such as the system prompt."
                ),
            ),
            Some(call) if !call.input.messages().iter().any(|it| it.role.is_prompt()) => add(
                CaveatKind::PartialContext,
                format!(
                    "The trace has no system prompt for {agent}. If it had one, its context is partial."
                ),
            ),
            Some(_) => {}
        }
        let (tools, is_inferred) = tools_of(replay.recording, &events[index]);
        has_tools |= !tools.is_empty();
        if is_inferred {
            add(
                CaveatKind::InferredTools,
                format!(
                    "The trace lacks the schemas of {agent}'s tools. They are inferred from its calls, so tools that it never used are missing."
                ),
            );
        }
        if let (Some(Ok(model)), Some(call)) = (replay.model_at(index), events[index].model_call())
        {
            let params = call.params.clone().unwrap_or_default();
            let request =
                Request { messages: call.input.clone(), tools, params, ..Request::default() };
            let adaptations = request.encode(model.provider.api, model.name()).adaptations;
            adaptations
                .iter()
                .filter(|_| !call.input.is_empty())
                .for_each(|it| add(CaveatKind::Adapted, it.to_string()));
        }
    }
    if let Some((Check { command, .. }, folder)) = check.zip(folder) {
        let place = match folder.is_copied {
            true => format!("a copy of {}", folder.original.display()),
            false => format!("{} itself", folder.original.display()),
        };
        add(
            CaveatKind::Verify,
            format!("Afterwards this command, run in {place}, decides the outcome: {command}"),
        );
    }
    let chooses_folder = replay.request.folder() != FolderChoice::Saved && check.is_none();
    if chooses_folder || replay.request.on_miss() == OnMiss::Live {
        add(CaveatKind::Unused, "No program runs in this fork, so a choice of folder, or of going on live, has no effect.".into());
    }
    if has_tools {
        let otherwise = if replay.request.on_miss() == OnMiss::Simulate {
            "a model makes up its result"
        } else {
            "the fork asks you for its result"
        };
        add(
            CaveatKind::Tools,
            format!("No tool is run. Where the recording lacks a call, {otherwise}."),
        );
    }
    if replay.steps.iter().any(|step| matches!(step, Step::Speech(_))) {
        add(CaveatKind::RecordedTurns, "Recorded turns of those without a model, such as the user, are used again even if they no longer fit.".into());
    }
    let rest = || replay.recording.rest.iter().map(|&index| &events[index]);
    if rest().any(|event| matches!(event.body, Body::StateWrite(_) | Body::Snapshot(_))) {
        add(CaveatKind::State, "The program is not running, so state is unknown once a reply differs from the recording.".into());
    }
    if rest().any(|event| {
        event.parent_agent.is_some()
            && replay.first_turn(event.agent.as_deref().unwrap_or_default()).is_none()
    }) {
        add(CaveatKind::Subagents, "Subagents do not run again. Their answers come from the recording, as tools' results do.".into());
    }
    if turns(&replay.steps).any(|turn| turn.repeats_after.is_some()) {
        add(CaveatKind::CarriedOn, "Past the end of the recording, agents keep their last order and their contexts are rebuilt.".into());
    }
    if turns(&replay.steps).next().is_none() {
        add(
            CaveatKind::NothingFollows,
            "No agent has a turn after this point, so the fork ends at once.".into(),
        );
    }
    if check.is_none() {
        add(CaveatKind::Outcome, "The outcome will be unknown, because nothing checks it.".into());
    }
    caveats
}
