//! Turning a segment's text into events.

use std::cell::OnceCell;

use loopscope_trace::{Body, ContentHash, Event, Line, Message, Notice, SharedJson};

use super::{
    Base, CALL, Call, EVENT, MESSAGE, OpenContext, RESTATED, TOOLS, item, lines, malformed,
    split_event,
};
use crate::Result;

/// Which of the messages that calls add to their inputs are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inputs {
    None,
    Prompts,
    All,
}

/// A segment's events. Its model calls have no input yet.
pub(crate) struct ReadSegment {
    pub events: Vec<Event>,
    /// For each event, the context that its input begins with and the messages added to that.
    pub inputs: Vec<(Option<Base>, Vec<Message>)>,
}

/// A segment's lines by kind, of which only the calls are parsed so far.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    messages: Vec<(&'a [u8], OnceCell<Message>)>,
    tools: Vec<(&'a [u8], OnceCell<SharedJson>)>,
    /// Each context's base and last message.
    contexts: Vec<(Option<Base>, usize)>,
    /// Each event's line, its call, and its whole input.
    events: Vec<(&'a [u8], Call, Option<Base>)>,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a [u8]) -> Result<Self> {
        let (mut outline, mut call) = (Self::default(), Call::default());
        for (letter, line) in lines(text) {
            match letter {
                MESSAGE | RESTATED => outline.messages.push((line, OnceCell::new())),
                TOOLS => outline.tools.push((line, OnceCell::new())),
                CALL => call = serde_json::from_slice(line)?,
                EVENT => outline.add_event(line, std::mem::take(&mut call))?,
                _ => return Err(malformed()),
            }
        }
        Ok(outline)
    }

    fn add_event(&mut self, line: &'a [u8], call: Call) -> Result<()> {
        let mut input = call.after;
        if let Some(Base::Own(context)) = input {
            item(&self.contexts, context)?;
        }
        for &message in &call.add {
            self.contexts.push((input, message));
            input = Some(Base::Own(self.contexts.len() - 1));
        }
        self.events.push((line, call, input));
        Ok(())
    }

    pub fn read(&self, wanted: Inputs) -> Result<ReadSegment> {
        let count = self.events.len();
        let mut read =
            ReadSegment { events: Vec::with_capacity(count), inputs: Vec::with_capacity(count) };
        for (line, call, _) in &self.events {
            let (record, json) = split_event(line)?;
            let mut event = Event { record, ..read_event(json) };
            if let Body::ModelCall(body) = &mut event.body {
                body.output = call.output.map(|number| self.message(number)).transpose()?;
                body.tools = call.tools.map(|number| self.tools(number)).transpose()?;
            }
            let mut added = Vec::new();
            for &number in call.add.iter().filter(|_| wanted != Inputs::None) {
                if wanted == Inputs::All || is_prompt(item(&self.messages, number)?.0) {
                    added.push(self.message(number)?);
                }
            }
            read.events.push(event);
            read.inputs.push((call.after, added));
        }
        Ok(read)
    }

    /// The input of the call at this position in the segment: the context of an earlier segment
    /// that it begins with, and the messages after that.
    pub fn input_of(&self, position: usize) -> Result<(Option<OpenContext>, Vec<Message>)> {
        let (mut base, mut messages) = (item(&self.events, position)?.2, Vec::new());
        let earlier = loop {
            match base {
                Some(Base::Own(context)) => {
                    let &(before, message) = item(&self.contexts, context)?;
                    messages.push(self.message(message)?);
                    base = before;
                }
                Some(Base::Earlier(context)) => break Some(context),
                None => break None,
            }
        };
        messages.reverse();
        Ok((earlier, messages))
    }

    fn message(&self, number: usize) -> Result<Message> {
        let (json, message) = item(&self.messages, number)?;
        Ok(message.get_or_init(|| Message::from_json(json)).clone())
    }

    fn tools(&self, number: usize) -> Result<SharedJson> {
        let (json, tools) = item(&self.tools, number)?;
        let as_text = |_| String::from_utf8_lossy(json).into_owned().into();
        let read = || SharedJson::new(serde_json::from_slice(json).unwrap_or_else(as_text));
        Ok(tools.get_or_init(read).clone())
    }
}

/// A message is written with its role first.
fn is_prompt(json: &[u8]) -> bool {
    json.starts_with(br#"{"role":"system""#) || json.starts_with(br#"{"role":"developer""#)
}

fn read_event(json: &[u8]) -> Event {
    // Checking the whole line for UTF-8 is quicker than checking each string in it.
    let line = str::from_utf8(json).ok().and_then(|it| serde_json::from_str::<Line>(it).ok());
    // An event nested deeper than JSON is read must not cost the rest of its run.
    line.and_then(|line| line.event).unwrap_or_else(|| {
        let text = String::from_utf8_lossy(json);
        Event::new(ContentHash::of(json).short(), Notice::new("unreadable", text))
    })
}
