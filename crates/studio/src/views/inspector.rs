//! One step in full: exactly what its agent saw and said.

use loopscope_analysis::{DiffSpan, OverlapSpan, word_diff};
use loopscope_trace::{Body, ChatMessage, Context, Event, Marks, ModelCall};
use serde::Serialize;
use ts_rs::TS;

use super::steps::{Step, no_such_step};
use crate::runs::{LoadedRun, Paging};
use crate::views::Views;
use crate::{Error, Result};

/// How many of a call's new messages come with it. The rest are fetched as a page of its context.
const MOST_NEW_MESSAGES: usize = 20;
/// How far back the agent's previous step of a kind is sought.
const MOST_STEPS_BACK: usize = 5000;

#[derive(Serialize, TS)]
pub(crate) struct StepDetail {
    step: Step,
    /// The event in the trace format, without a model call's input.
    event: Event,
    /// Those of its fields that are marks, without the bulky `exchange` and `base64`.
    marks: Marks,
    input: Option<CallInput>,
    /// The same agent's previous step of this kind that said something, or used this tool or key.
    previous: Option<Step>,
    /// From the previous step's text to this one's.
    diff: Option<Vec<DiffSpan>>,
    /// This step's text, marked where the three rounds before had it.
    overlap: Vec<OverlapSpan>,
}

#[derive(Serialize, TS)]
struct CallInput {
    /// How many of the first messages the agent had seen, or said, by its previous call.
    seen: usize,
    /// The last of the messages that are new.
    new: ContextPage,
}

#[derive(Serialize, TS)]
pub(crate) struct ContextPage {
    /// How many messages the call was given.
    total: usize,
    offset: usize,
    messages: Vec<ChatMessage>,
}

impl Views {
    pub(crate) async fn step_detail(&self, id: &str, step: usize) -> Result<StepDetail> {
        self.reader
            .browse(id, move |run| {
                let found = run.event_with_input(step).zip(Step::of(run, step));
                let (whole, short) = found.ok_or_else(|| no_such_step(run, step))?;
                let mut event = whole.clone();
                let input = event.model_call().map(|call| input_of(run, step, call));
                if let Body::ModelCall(call) = &mut event.body {
                    call.input = Context::default();
                }
                let text = whole.gist().text;
                let previous = previous_alike(run, step, whole);
                let counts =
                    matches!(event.body, Body::ModelCall(_) | Body::Message(_) | Body::ToolCall(_));
                let overlap = match counts && !event.is_from_user() {
                    true => run.analysed(false, |it| {
                        it.analysis.overlap_spans(it.events, short.round, &text)
                    }),
                    false => Vec::new(),
                };
                let diff = previous.map(|(_, it)| word_diff(&it.gist().text, &text));
                let previous = previous.and_then(|(previous, _)| Step::of(run, previous));
                let marks = Marks { exchange: None, base64: None, ..Marks::clone(&event.marks) };
                Ok(StepDetail { step: short, event, marks, input, previous, diff, overlap })
            })
            .await
    }

    pub(crate) async fn context_page(
        &self,
        id: &str,
        step: usize,
        paging: Paging,
    ) -> Result<ContextPage> {
        self.reader
            .browse(id, move |run| {
                let event = run.event_with_input(step).ok_or_else(|| no_such_step(run, step))?;
                let call = event.model_call();
                let call =
                    call.ok_or_else(|| Error::usage(format!("step {step} is not a model call")))?;
                let messages = paging.of(call.input.messages()).map(|it| ChatMessage::clone(it));
                Ok(ContextPage {
                    total: call.input.len(),
                    offset: paging.offset,
                    messages: messages.collect(),
                })
            })
            .await
    }
}

/// The same agent's steps before this one, nearest first.
fn earlier(run: &LoadedRun, step: usize) -> impl Iterator<Item = (usize, &Event)> {
    let before = step.saturating_sub(MOST_STEPS_BACK)..step;
    let steps = run.analysis.overview().steps_in(run.actor(step), before);
    steps.rev().filter_map(|step| Some((step, run.event(step)?)))
}

fn input_of(run: &LoadedRun, step: usize, call: &ModelCall) -> CallInput {
    let previous = earlier(run, step).find(|(_, event)| event.model_call().is_some());
    let previous = previous.and_then(|(step, _)| run.event_with_input(step)?.model_call());
    let mut seen = previous.map_or(0, |previous| previous.input.shared_len(&call.input));
    let own_reply = previous.and_then(|previous| previous.output.as_ref());
    let next = call.input.messages_from(seen).first().map(|message| message.meaning());
    seen += usize::from(next.is_some() && next == own_reply.map(|reply| reply.meaning()));
    let total = call.input.len();
    let offset = seen.max(total.saturating_sub(MOST_NEW_MESSAGES));
    let messages = call.input.messages_from(offset).into_iter().map(|it| ChatMessage::clone(it));
    CallInput { seen, new: ContextPage { total, offset, messages: messages.collect() } }
}

fn previous_alike<'a>(
    run: &'a LoadedRun,
    step: usize,
    event: &Event,
) -> Option<(usize, &'a Event)> {
    let says_something = |event: &Event| !event.gist().text.trim().is_empty();
    let alike = |other: &Event| match (&event.body, &other.body) {
        (Body::ToolCall(this), Body::ToolCall(other)) => this.tool == other.tool,
        (Body::StateWrite(this), Body::StateWrite(other)) => this.key == other.key,
        (Body::Reminder(this), Body::Reminder(other)) => {
            (this.kind, &this.to) == (other.kind, &other.to)
        }
        (this, other) => this.kind() == other.kind(),
    };
    let mut earlier = says_something(event).then(|| earlier(run, step))?;
    earlier.find(|(_, other)| alike(other) && says_something(other))
}
