//! An exact fork: the parent's events up to a snapshot, and its loop with the user's changes.

mod preview;

use loopscope_analysis::PriceBook;
use loopscope_models::Providers;
use loopscope_replay::{
    ForkError, ForkPlan, ForkPreview, ForkRequest, Parent, Workspaces, plan_loop,
};
use loopscope_trace::{Body, Event, Purpose, RunHeader};

use crate::file::{Loop, LoopError, StoredLoop};
use crate::run::reusable_answers;

pub struct LoopFork {
    pub preview: ForkPreview,
    /// It holds the changed loop.
    pub header: RunHeader,
    pub prefix: Vec<Event>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoopForkError {
    #[error(transparent)]
    Request(#[from] ForkError),
    #[error(transparent)]
    Loop(#[from] LoopError),
}

/// Works out a fork of a loop's run. One that `is_foreign` was not run in this data folder, and
/// so runs no command without consent. `adjust` may lower its limits.
pub fn plan_fork(
    parent: &Parent<'_>,
    is_foreign: bool,
    request: &ForkRequest,
    providers: &Providers,
    prices: &PriceBook,
    workspaces: &Workspaces,
    adjust: impl FnOnce(&mut ForkPlan),
) -> Result<LoopFork, LoopForkError> {
    let source = Loop::of(parent.header)?;
    // Guards, prompts and agents that have not yet spoken are checked against the loop instead.
    let mut common = request.clone();
    common.guards.clear();
    common.prompts.clear();
    common
        .agent_models
        .retain(|name, _| parent.analysis.agents().iter().any(|it| it.name == *name));
    let mut plan = plan_loop(parent, &common, providers, prices)?;
    adjust(&mut plan);
    let (mut preview, mut header) = (plan.preview, plan.rules.header);

    preview.name = request.name_at(parent.name, preview.at);
    header.name = Some(preview.name.clone());
    let prefix = prefix(parent.events, preview.at, preview.at_event.as_deref());
    let mut stored = changed(&source, request);
    take_edits(&mut stored, parent.events, &prefix, request)?;
    stored.limits = Some(plan.rules.limits);
    let fork = Loop::from_stored(stored)?;
    fork.write_to(&mut header);
    fork.label(&mut header);
    header.parent.iter_mut().for_each(|origin| origin.inherited_events = prefix.len());

    preview::describe(&mut preview, &source, &fork, &prefix, prices);
    let needs_consent = is_foreign && !request.allow_command;
    let blockers = [
        preview::model_blocker(&fork, providers, prices),
        fork.unmeasurable_cost(&plan.rules.brakes, providers, prices)
            .map(|text| loopscope_replay::Caveat::new("price", text)),
        preview::consent_blocker(&fork, request).filter(|_| needs_consent),
        preview::workspace_blocker(&fork, workspaces),
    ];
    preview.blockers = blockers.into_iter().flatten().collect();
    Ok(LoopFork { preview, header, prefix })
}

/// The events that a fork keeps. A round that a stop cut short is kept as far as it got, and
/// the fork finishes it.
fn prefix(events: &[Event], at: u32, before: Option<&str>) -> Vec<Event> {
    let closes = |event: &Event| {
        matches!(event.body, Body::Snapshot(_)) && event.round == Some(at) && !event.marks.partial
    };
    let is_of_the_stop = |event: &Event| {
        matches!(event.body, Body::End(_) | Body::Brake(_) | Body::Notice(_))
            || event.marks.partial
            || event.marks.unfinished
            || event.marks.purpose == Some(Purpose::WrapUp)
    };
    let end = match before {
        Some(id) => events.iter().position(|event| event.id == id),
        None => events.iter().position(closes).map(|index| index + 1),
    };
    let events = &events[..end.unwrap_or(events.len())];
    events[..events.iter().rposition(|event| !is_of_the_stop(event)).map_or(0, |last| last + 1)]
        .to_vec()
}

fn changed(source: &Loop, request: &ForkRequest) -> StoredLoop {
    let mut stored = source.stored.clone();
    let changes = &mut stored.changes;
    for agent in source.spec.agent_names() {
        changes.models.extend(request.model.clone().map(|model| (agent.into(), model)));
        changes.prompts.extend(
            request.prompts.get(ForkRequest::EVERY_AGENT).map(|it| (agent.into(), it.clone())),
        );
    }
    changes.models.extend(request.agent_models.clone());
    changes.prompts.extend(
        request.prompts.clone().into_iter().filter(|(name, _)| name != ForkRequest::EVERY_AGENT),
    );
    changes
        .guards
        .extend(request.guards.iter().map(|(key, it)| (key.replace('-', "_"), it.clone())));
    changes.on_brake = request.on_brake.or(changes.on_brake);
    changes.verify = request.verify.clone().or(changes.verify.take());
    changes.max_output_tokens = request.max_output_tokens.or(changes.max_output_tokens);
    stored
}

fn take_edits(
    stored: &mut StoredLoop,
    events: &[Event],
    prefix: &[Event],
    request: &ForkRequest,
) -> Result<(), LoopError> {
    let is_kept = |id: &str| prefix.iter().any(|event| event.id == id);
    let next_call = events[prefix.len()..].iter().find(|event| event.model_call().is_some());
    let answers = reusable_answers(events);
    stored.changes.edits.retain(|id, _| is_kept(id));
    stored.changes.first_reply = None;
    stored.answers =
        answers.iter().map(|(_, question, text)| (question.clone(), text.clone())).collect();
    for edit in &request.edits {
        let text = edit.text.clone();
        if is_kept(&edit.event) {
            stored.changes.edits.insert(edit.event.clone(), text);
        } else if next_call.is_some_and(|call| call.id == edit.event) {
            stored.changes.first_reply = Some(text);
        } else if let Some((_, question, _)) = answers.iter().find(|(id, ..)| *id == edit.event) {
            stored.answers.insert(question.clone(), text);
        } else {
            let what = format!(
                "the event `{}` comes after the fork point, and will happen anew",
                edit.event
            );
            return Err(LoopError::new(
                what,
                "edit an earlier event, the next reply or a person's answer",
            ));
        }
    }
    Ok(())
}
