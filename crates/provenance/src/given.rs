//! What a writer had been given when it wrote.

use loopscope_trace::{Body, Event, ModelCall};
use serde::Serialize;
use ts_rs::TS;

use crate::passages::text_hash;
use crate::{EventPart, Place, Provenance, Quote};

/// How many of a writer's newest inputs are searched.
const MOST_INPUTS: usize = 200;
const MOST_SHOWN: usize = 12;
const PREVIEW_BYTES: usize = 240;

/// What the first writer of a claim had before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(rename = "GivenInputs")]
pub struct Given {
    /// The start of each of the newest inputs, oldest first.
    pub passages: Vec<Place>,
    /// How many messages the recorded input has. Without one, the passages are inferred from
    /// what was said to the writer before.
    pub recorded_messages: Option<usize>,
    pub complete: bool,
    /// The model call in which the claim was written, before which a fork can start.
    pub model_call: Option<String>,
    /// The first model call after it. A fork that starts before this can edit the claim unread.
    pub next_call: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub passage: usize,
    /// Whether the writer got it since it last spoke.
    pub is_fresh: bool,
    pub is_declared: bool,
}

impl Provenance<'_> {
    /// The model call behind an event: itself, or its agent's latest.
    pub(crate) fn call_behind(&self, index: usize) -> Option<(usize, &ModelCall)> {
        let agent = self.analysis.agent_of(index)?;
        let own = (0..=index).rev().filter(|&it| self.analysis.agent_of(it) == Some(agent));
        own.into_iter().find_map(|it| Some((it, self.events[it].model_call()?)))
    }

    /// What the writer of a passage had, oldest first.
    pub(crate) fn inputs(&self, passage: usize) -> Vec<Input> {
        let index = self.passages[passage].index;
        let call = self.call_behind(index);
        let mut passages = match call.filter(|(_, call)| !call.input.is_empty()) {
            Some((_, call)) => self.recorded_inputs(call),
            None => self.inferred_inputs(passage),
        };
        let start = call.map_or(index, |(start, _)| start);
        passages.extend(self.read_state(index));
        let declared = self.events[index].sources.iter().chain(&self.events[start].sources);
        let declared = declared.filter_map(|id| self.position_of(id)).filter(|&it| it != start);
        let declared: Vec<_> = declared.flat_map(|it| self.passages_of(it)).copied().collect();
        passages.extend(&declared);
        passages.retain(|&it| it < passage);
        passages.sort_unstable();
        passages.dedup();
        let agent = self.agent_of(index);
        let spoke = |it: &usize| {
            self.agent_of(*it) == agent
                && matches!(self.events[*it].body, Body::ModelCall(_) | Body::Message(_))
        };
        let last_spoke = (0..start).rev().find(spoke);
        let input = |passage: usize| Input {
            passage,
            is_fresh: last_spoke.is_none_or(|it| self.passages[passage].index > it),
            is_declared: declared.contains(&passage),
        };
        passages.into_iter().map(input).collect()
    }

    fn recorded_inputs(&self, call: &ModelCall) -> Vec<usize> {
        let messages = call.input.messages();
        // The prompt and the task come first, however long the conversation has grown.
        let opening = messages.iter().take(3);
        let newest = messages.iter().rev().take(MOST_INPUTS);
        opening
            .chain(newest)
            .filter_map(|it| self.shared.by_text.get(&text_hash(&it.text())).copied())
            .collect()
    }

    fn inferred_inputs(&self, passage: usize) -> Vec<usize> {
        let agent = self.agent_of(self.passages[passage].index);
        let reaches = |&earlier: &usize| {
            let earlier = &self.passages[earlier];
            let is_own = self.agent_of(earlier.index) == agent;
            match earlier.part {
                EventPart::Message | EventPart::UserWords => {
                    is_own || is_for(&self.events[earlier.index], agent)
                }
                EventPart::ToolResult => is_own || self.events[earlier.index].tool_call().is_none(),
                EventPart::Reasoning
                | EventPart::ToolRequest
                | EventPart::ToolCall
                | EventPart::Input => false,
                _ => true,
            }
        };
        let newest = (0..passage).rev().filter(reaches).take(MOST_INPUTS);
        (0..passage.min(3)).filter(reaches).chain(newest).collect()
    }

    /// The writes behind the keys that the event's agent read just before it.
    fn read_state(&self, index: usize) -> Vec<usize> {
        let recent =
            (0..index).rev().take(50).filter(|&it| self.agent_of(it) == self.agent_of(index));
        let writes = recent.filter_map(|it| self.write_behind(it));
        writes.flat_map(|write| self.passages_of(write)).copied().collect()
    }

    /// If the event reads a key, the write whose value it got.
    fn write_behind(&self, index: usize) -> Option<usize> {
        let Body::StateRead(read) = &self.events[index].body else { return None };
        self.events[..index].iter().rposition(|event| {
            matches!(&event.body, Body::StateWrite(write) if write.key == read.key && write.rejected.is_none())
        })
    }

    pub(crate) fn given(&self, passage: usize) -> Given {
        let inputs = self.inputs(passage);
        let call = self.call_behind(self.passages[passage].index);
        let mut later = self.events[self.passages[passage].index + 1..].iter();
        let shown = inputs[inputs.len().saturating_sub(MOST_SHOWN)..].iter();
        Given {
            passages: shown.map(|input| self.preview(input.passage)).collect(),
            recorded_messages: call.map(|(_, call)| call.input.len()).filter(|&count| count > 0),
            complete: !self.passages[passage].input_incomplete,
            model_call: call.map(|(index, _)| self.events[index].id.clone()),
            next_call: later.find(|it| it.model_call().is_some()).map(|it| it.id.clone()),
        }
    }

    /// The start of a passage, with nothing marked.
    pub(crate) fn preview(&self, passage: usize) -> Place {
        let passage = &self.passages[passage];
        let text = passage.text.body.trim();
        let end = text.floor_char_boundary(PREVIEW_BYTES);
        let before = format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" });
        self.place_of(passage.index, passage.part, Quote { before, ..Quote::default() })
    }
}

fn is_for(event: &Event, agent: Option<&str>) -> bool {
    let Body::Message(message) = &event.body else { return true };
    message.is_broadcast() || message.receivers().iter().any(|it| Some(it.as_str()) == agent)
}
