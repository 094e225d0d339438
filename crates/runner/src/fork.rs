//! An exact fork: the parent's events up to a snapshot, and its loop with the user's changes.

mod preview;

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_analysis::{Edit, RunSpec};
use loopscope_models::{Model, Providers};
use loopscope_replay::{
    Description, Ending, ExecutionContext, Executor, Flow, Fork, ForkError, ForkKind, ForkRequest,
    Journal, Overlay, Parent, Recording,
};
use loopscope_trace::{Body, Event, Purpose, RunHeader};

use crate::file::{Loop, LoopError};
use crate::run::reusable_answers;
use crate::script;

pub struct LoopExecutor {
    /// The loop that the parent ran.
    pub source: Loop,
    /// Where its file was. `None` if it came in with an imported trace, and so runs no command
    /// without consent.
    pub folder: Option<PathBuf>,
}

impl From<LoopError> for ForkError {
    fn from(error: LoopError) -> Self {
        Self::Refused { message: error.to_string(), hint: error.hint().into() }
    }
}

impl Executor for LoopExecutor {
    fn kind(&self) -> ForkKind {
        ForkKind::Loop
    }

    /// A round that a stop cut short is kept as far as it got, and the fork finishes it.
    fn cut(&self, parent: &Parent<'_>, request: &ForkRequest) -> Result<Recording, ForkError> {
        let recording = Recording::cut(parent, request.at, request.at_event.as_deref())?;
        let (events, at) = (parent.events, Some(recording.at));
        let closes = |event: &Event| {
            matches!(event.body, Body::Snapshot(_)) && event.round == at && !event.marks.partial
        };
        let is_of_the_stop = |event: &Event| {
            matches!(event.body, Body::End(_) | Body::Brake(_) | Body::Notice(_))
                || event.marks.partial
                || event.marks.unfinished
                || event.marks.purpose == Some(Purpose::WrapUp)
        };
        let end = match &recording.at_event {
            Some(id) => events.iter().position(|event| event.id == *id),
            None => events.iter().position(closes).map(|index| index + 1),
        };
        let last = events[..end.unwrap_or(events.len())].iter().rposition(|it| !is_of_the_stop(it));
        Ok(recording.keeping_first(last.map_or(0, |last| last + 1)))
    }

    fn spec(
        &self,
        parent: &Parent<'_>,
        recording: &Recording,
        overlay: &Overlay,
    ) -> Result<RunSpec, ForkError> {
        let mut spec = self.source.with(overlay)?.run_spec().clone();
        // The fork counts its ids as the parent did, so any other edit would hit a new event.
        spec.edits.retain(|edit| is_kept(edit, &parent.events[..recording.kept.len()]));
        Ok(spec)
    }

    fn describe(
        &self,
        parent: &Parent<'_>,
        fork: &Fork,
        header: &mut RunHeader,
    ) -> Result<Description, ForkError> {
        let mut changed = self.source.with_spec(fork.spec.clone())?;
        take_later_edits(&mut changed, parent.events, fork)?;
        let unseen = models_to_redact(&self.source, &changed, &fork.resources.providers);
        changed.stored.redacted_models = unseen;
        changed.write_to(header);
        let prefix = &parent.events[..fork.recording.kept.len()];
        Ok(preview::describe(self, &changed, fork, prefix))
    }

    fn run<'a>(
        &'a self,
        _: &'a Fork,
        journal: &'a mut Journal,
        execution_context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Flow<Ending>> {
        Loop::run(journal, execution_context, self.folder.as_deref()).boxed()
    }
}

fn is_kept(edit: &Edit, prefix: &[Event]) -> bool {
    prefix.iter().any(|event| event.id == edit.event)
}

/// After the fork point, only the next reply and a person's answers can be edited.
fn take_later_edits(changed: &mut Loop, events: &[Event], fork: &Fork) -> Result<(), LoopError> {
    let (prefix, later) = events.split_at(fork.recording.kept.len());
    let next_call = later.iter().find(|event| event.model_call().is_some());
    let (answers, stored) = (reusable_answers(events), &mut changed.stored);
    stored.first_reply = None;
    stored.answers =
        answers.iter().map(|(_, question, text)| (question.clone(), text.clone())).collect();
    for Edit { event, text } in fork.request.edits.iter().filter(|edit| !is_kept(edit, prefix)) {
        if next_call.is_some_and(|call| call.id == *event) {
            stored.first_reply = Some(text.clone());
        } else if let Some((_, question, _)) = answers.iter().find(|(id, ..)| id == event) {
            stored.answers.insert(question.clone(), text.clone());
        } else {
            return Err(LoopError::new(
                format!("the event `{event}` comes after the fork point, and will happen anew"),
                "edit an earlier event, the next reply or a person's answer",
            ));
        }
    }
    Ok(())
}

/// The fork's models whose provider has not been sent what they will be. A model that keeps its
/// place is sent what it was, so that a control stays a control.
fn models_to_redact(source: &Loop, changed: &Loop, providers: &Providers) -> BTreeSet<String> {
    let is_served = |model: &&str| script::name_in(model).is_none();
    let earlier = &source.stored.redacted_models;
    let had_everything = |model: &Model| {
        let mut known = source.spec.models().filter(is_served).peekable();
        let is_alike =
            |name| providers.resolve(name).is_ok_and(|it| it.shares_provider_with(model));
        earlier.is_empty() && known.peek().is_some() && known.all(is_alike)
    };
    let (before, after) = (source.run_spec(), changed.run_spec());
    let moved =
        after.models.0.iter().filter(|(agent, model)| before.models.get(agent) != Some(model));
    let advisers = changed.spec.guards.advisers.iter();
    let advisers = advisers.filter(|model| !source.spec.guards.advisers.contains(model));
    let new = moved.map(|(_, model)| model).chain(advisers).map(String::as_str).filter(is_served);
    let new = new.filter(|name| !providers.resolve(name).is_ok_and(|model| had_everything(&model)));
    let still = changed.spec.models().filter(|model| earlier.contains(*model));
    new.chain(still).map(str::to_owned).collect()
}
