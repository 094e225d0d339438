//! Writes a run's events with references.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Result, Value, to_value};

use super::numbering::Numbering;
use super::{Fields, REFS, Span, extend};
use crate::{Body, Event, ModelCall};

/// The lines of a run's events, in a size that is linear in what the run said.
pub fn lines_with_refs(events: &[Event]) -> impl Iterator<Item = Result<Value>> {
    let mut writer = Writer::new(events);
    events.iter().map(move |event| match event.model_call() {
        Some(call) => writer.line(event, call),
        None => to_value(event),
    })
}

struct Writer<'a> {
    numbering: Numbering<'a>,
    /// The references of the calls that are still to come, the next one last.
    planned: Vec<Fields>,
    unwritten: BTreeSet<u32>,
}

impl<'a> Writer<'a> {
    fn new(events: &'a [Event]) -> Self {
        let input = |event: &'a Event| Some((event.agent.as_deref(), &event.model_call()?.input));
        let numbering = Numbering::of(events.iter().filter_map(input));
        let calls: Vec<_> = events.iter().filter_map(Event::model_call).collect();
        let (first_of_tools, mut tools) = (numbering.messages.len(), HashMap::new());
        for schemas in calls.iter().filter_map(|call| call.tools.as_ref()) {
            let number = (first_of_tools + tools.len()) as u32;
            tools.entry(schemas.hash()).or_insert(number);
        }
        let unwritten: BTreeSet<_> = (0..(first_of_tools + tools.len()) as u32).collect();
        // From the last call backwards, the first use of a number is its last.
        let mut unused = unwritten.clone();
        let plan = |call: &&ModelCall| {
            let mut refs = Fields {
                input: numbering.spans(call.input.hash()),
                tools: call.tools.as_ref().and_then(|it| tools.get(&it.hash()).copied()),
                ..Fields::default()
            };
            take_named(&mut unused, &refs).into_iter().for_each(|it| extend(&mut refs.forget, it));
            refs
        };
        let planned = calls.iter().rev().map(plan).collect();
        Self { numbering, planned, unwritten }
    }

    fn line(&mut self, event: &Event, call: &ModelCall) -> Result<Value> {
        let mut refs = self.planned.pop().unwrap_or_default();
        let new = take_named(&mut self.unwritten, &refs);
        let reply = call.output.as_ref().and_then(|it| self.numbering.of_reply(&call.input, it));
        refs.output = reply.filter(|number| self.unwritten.remove(number));
        let named = call.input.len() + usize::from(call.tools.is_some());
        let forgotten: usize = refs.forget.iter().map(|[from, to]| (to - from) as usize).sum();
        if new.len() == named && forgotten == named && refs.output.is_none() {
            // It shares nothing with any other call.
            return to_value(event);
        }
        for number in new {
            let message = self.numbering.messages.get(number as usize);
            refs.new.insert(number, message.map_or_else(|| to_value(&call.tools), to_value)?);
        }
        let mut bare = event.clone();
        if let Body::ModelCall(call) = &mut bare.body {
            (call.input, call.tools) = Default::default();
        }
        let mut line = to_value(bare)?;
        // A program that knows only whole inputs fails on a count, and would pass over a gap.
        line["input"] = call.input.len().into();
        line[REFS] = to_value(refs)?;
        Ok(line)
    }
}

/// Takes out of `numbers` those that a call names.
fn take_named(numbers: &mut BTreeSet<u32>, refs: &Fields) -> Vec<u32> {
    let tools: Option<Span> = refs.tools.map(|number| [number, number + 1]);
    let spans = refs.input.iter().copied().chain(tools);
    let named: Vec<_> = spans.flat_map(|[from, to]| numbers.range(from..to).copied()).collect();
    named.iter().for_each(|number| _ = numbers.remove(number));
    named
}
