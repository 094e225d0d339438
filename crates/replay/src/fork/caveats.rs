//! What a fork cannot reproduce, or has to change.

use loopscope_trace::Body;
use loopscope_wire::Request;

use super::answers::tools_of;
use super::script::{Step, turns};
use super::{Caveat, FolderChoice, ForkKind, ForkPlan, OnMiss};
use crate::Workdir;

/// Whether a reader of the finished fork needs to know it too.
pub(super) fn is_worth_keeping(caveat: &Caveat) -> bool {
    matches!(
        caveat.kind.as_str(),
        "partial_context" | "inferred_tools" | "edited" | "subagents" | "carried_on"
    )
}

pub(super) fn of(plan: &ForkPlan, has_foreign_command: bool) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let mut add = |kind: &str, text: String| {
        let caveat = Caveat::new(kind, text);
        if !caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    };
    if plan.program.is_some() {
        of_program(plan, &mut add);
    } else {
        of_trace(plan, &mut add);
    }
    if plan.copied_folder().is_some() && !Workdir::can_mount() {
        add("folder", Workdir::NOT_MOUNTED.into());
    }
    if has_foreign_command && plan.preview.kind == ForkKind::Trace {
        let command = plan.preview.command.as_deref().unwrap_or_default();
        add(
            "command_not_run",
            format!(
                "This trace came with a command, which is not run without your consent (--allow-command): {command}"
            ),
        );
    }
    for agent in
        plan.preview.agents.iter().filter(|it| plan.changes.prompt_for(&it.agent).is_some())
    {
        add("edited", format!("{} has a new system prompt.", agent.agent));
    }
    for edit in &plan.request.edits {
        add(
            "edited",
            format!(
                "The text of the event {} was edited. Kept events show the original.",
                edit.event
            ),
        );
    }
    caveats
}

fn of_trace(plan: &ForkPlan, add: &mut impl FnMut(&str, String)) {
    let events = &plan.recording.events;
    let mut has_tools = false;
    for turn in plan.preview.agents.iter().filter_map(|agent| plan.first_turn(&agent.agent)) {
        let (agent, index) = (&turn.agent, turn.calls[0].index);
        match events[index].model_call().filter(|call| !call.input.is_empty()) {
            None => add(
                "partial_context",
                format!(
                    "The trace lacks what {agent} was given, so its context is partial: it is rebuilt from the task and the messages."
                ),
            ),
            Some(call) if call.input_partial => add(
                "partial_context",
                format!(
                    "The context of {agent} is partial: the trace lacks part of it, such as the system prompt."
                ),
            ),
            Some(call) if !call.input.messages().iter().any(|it| it.role.is_prompt()) => add(
                "partial_context",
                format!(
                    "The trace has no system prompt for {agent}. If it had one, its context is partial."
                ),
            ),
            Some(_) => {}
        }
        let (tools, is_inferred) = tools_of(&plan.recording, &events[index]);
        has_tools |= !tools.is_empty();
        if is_inferred {
            add(
                "inferred_tools",
                format!(
                    "The trace lacks the schemas of {agent}'s tools. They are inferred from its calls, so tools that it never used are missing."
                ),
            );
        }
        if let (Some(Ok(model)), Some(call)) = (plan.model_at(index), events[index].model_call()) {
            let params = call.params.clone().unwrap_or_default();
            let request =
                Request { messages: call.input.clone(), tools, params, ..Request::default() };
            let adaptations = request.encode(model.provider.api, model.name()).adaptations;
            adaptations
                .iter()
                .filter(|_| !call.input.is_empty())
                .for_each(|it| add("adapted", it.to_string()));
        }
    }
    if let Some(check) = &plan.request.verify {
        let place = plan
            .copied_folder()
            .map_or("the current folder itself".into(), |it| format!("a copy of {}", it.display()));
        add(
            "verify",
            format!("Afterwards this command, run in {place}, decides the outcome: {check}"),
        );
    }
    let chooses_folder =
        plan.request.folder != FolderChoice::Saved && plan.request.verify.is_none();
    if chooses_folder || plan.request.on_miss == OnMiss::Live {
        add("unused", "No program runs in this fork, so a choice of folder, or of going on live, has no effect.".into());
    }
    if has_tools {
        let otherwise = if plan.request.on_miss == OnMiss::Simulate {
            "a model makes up its result"
        } else {
            "the fork asks you for its result"
        };
        add("tools", format!("No tool is run. Where the recording lacks a call, {otherwise}."));
    }
    if plan.steps.iter().any(|step| matches!(step, Step::Speech(_))) {
        add("recorded_turns", "Recorded turns of those without a model, such as the user, are used again even if they no longer fit.".into());
    }
    let rest = || plan.recording.rest.iter().map(|&index| &events[index]);
    if rest().any(|event| matches!(event.body, Body::StateWrite(_) | Body::Snapshot(_))) {
        add("state", "The program is not running, so state is unknown once a reply differs from the recording.".into());
    }
    if rest().any(|event| {
        event.parent_agent.is_some()
            && plan.first_turn(event.agent.as_deref().unwrap_or_default()).is_none()
    }) {
        add("subagents", "Subagents do not run again. Their answers come from the recording, as tools' results do.".into());
    }
    if turns(&plan.steps).any(|turn| turn.repeats_after.is_some()) {
        add("carried_on", "Past the end of the recording, agents keep their last order and their contexts are rebuilt.".into());
    }
    if turns(&plan.steps).next().is_none() {
        add(
            "nothing_follows",
            "No agent has a turn after this point, so the fork ends at once.".into(),
        );
    }
    if plan.request.verify.is_none() {
        add("outcome", "The outcome will be unknown, because nothing checks it.".into());
    }
}

fn of_program(plan: &ForkPlan, add: &mut impl FnMut(&str, String)) {
    let Some(program) = &plan.program else { return };
    let folder = program.folder.display();
    let place = match plan.request.folder {
        FolderChoice::InPlace => format!("in {folder} itself, whose files it can change"),
        FolderChoice::Saved if program.workspace.is_some() => {
            format!(
                "in a copy of {folder} as it was when it was recorded, with today's ignored files and credentials"
            )
        }
        _ => format!("in a copy of {folder} as it is today"),
    };
    add(
        "side_effects",
        format!(
            "The program runs {place}. Its tools really run, so whatever they do outside that folder will happen again: requests, messages, payments, writes to databases."
        ),
    );
    if let Some(check) = &program.verify {
        add("verify", format!("Afterwards this command decides the outcome: {check}"));
    }
}
