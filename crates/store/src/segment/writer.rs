//! Turning events into segments. The same events give the same segments, however they are batched.

use foldhash::HashMap;
use loopscope_trace::{Body, ContentHash, Event, Message, ModelCall, RecordRef};
use serde::Serialize;

use super::{
    Base, CALL, Call, EVENT, MAX_OPEN_CONTEXTS, MESSAGE, OpenContext, RESTATED, TOOLS, item, lines,
    malformed, split_event,
};
use crate::Result;
use crate::chunks::Records;
use crate::compression::compress_against;
use crate::dictionary::{NamedRecords, RecordRange, choose, dictionary};
use crate::search::{NewWords, filter_of};

/// Appending rewrites a run's last segment, so segments stay small.
const MAX_EVENTS: usize = 256;
const MAX_NEW_BYTES: usize = 256 << 10;
/// Tools and restated messages come again in every segment, so one that has many holds more.
const NEW_BYTES_PER_RESTATED: usize = 2;
const MAX_BYTES: usize = 16 << 20;

/// Where a write to a run begins: the stored segment that it falls in. The default is the start.
#[derive(Default)]
pub struct SegmentStart {
    /// The position of the first event that is written.
    pub(crate) from: usize,
    pub(crate) segment: i64,
    pub(crate) first_event: usize,
    pub(crate) open_contexts: Vec<u8>,
    pub(crate) text: Vec<u8>,
    pub(crate) filter: Vec<u8>,
}

/// A segment on its way into the store.
pub(crate) struct NewSegment<'a> {
    pub first_event: usize,
    /// The contexts that earlier segments left open.
    pub open_contexts: Vec<u8>,
    pub text: Vec<u8>,
    pub hash: ContentHash,
    pub contents: Contents<'a>,
}

/// Compressing and indexing are most of the work, and a segment that is stored needs neither.
pub(crate) enum Contents<'a> {
    Written(NamedRecords, NewWords<'a>),
    Encoded(Encoded),
}

pub(crate) struct Encoded {
    pub data: Vec<u8>,
    pub ranges: Vec<RecordRange>,
    pub filter: Vec<u8>,
}

impl Contents<'_> {
    pub fn encode(self, text: &[u8], records: &Records) -> Result<Encoded> {
        match self {
            Self::Encoded(encoded) => Ok(encoded),
            Self::Written(named, words) => {
                let ranges = choose(&named, text.len(), records);
                let data = compress_against(text, &dictionary(&ranges, records)?)?;
                Ok(Encoded { data, ranges, filter: filter_of(text, words)? })
            }
        }
    }
}

/// The segments from `start` on of a run that goes on with `events`.
pub(crate) fn write_segments(start: SegmentStart, events: &[Event]) -> Result<Vec<NewSegment<'_>>> {
    let open = OpenContext::from_bytes(&start.open_contexts);
    let mut writer = SegmentWriter::new(start.first_event, open);
    writer.keep(&start.text, start.from - start.first_event)?;
    writer.words.kept_filter = start.filter;
    let mut segments = Vec::new();
    for event in events {
        if writer.is_full() {
            let next = SegmentWriter::new(writer.first_event + writer.len, writer.open.clone());
            segments.push(std::mem::replace(&mut writer, next).finish());
        }
        writer.push(event)?;
    }
    segments.extend((writer.len > 0).then(|| writer.finish()));
    Ok(segments)
}

#[derive(Default)]
struct SegmentWriter<'a> {
    first_event: usize,
    inherited: Vec<u8>,
    text: Vec<u8>,
    len: usize,
    restated_bytes: usize,
    messages: Vec<ContentHash>,
    message_numbers: HashMap<ContentHash, usize>,
    tools: Vec<ContentHash>,
    /// The hash and the length of each context.
    contexts: Vec<(ContentHash, u32)>,
    bases: HashMap<ContentHash, Base>,
    open: Vec<OpenContext>,
    records: NamedRecords,
    words: NewWords<'a>,
}

impl<'a> SegmentWriter<'a> {
    fn new(first_event: usize, open: Vec<OpenContext>) -> Self {
        let bases = open.iter().map(|&context| (context.hash, Base::Earlier(context))).collect();
        let inherited = OpenContext::to_bytes(&open);
        Self { first_event, inherited, bases, open, ..Self::default() }
    }

    /// Starts with the first `count` events of a stored segment.
    fn keep(&mut self, text: &[u8], count: usize) -> Result<()> {
        for (letter, line) in lines(text) {
            if self.len == count {
                break;
            }
            let start = self.text.len();
            self.text.push(letter);
            self.text.extend_from_slice(line);
            self.end_line(start);
            match letter {
                MESSAGE | RESTATED => _ = self.note_message(ContentHash::of(line)),
                TOOLS => self.tools.push(ContentHash::of(line)),
                CALL => self.note_call(&serde_json::from_slice(line)?)?,
                _ => self.note_event(split_event(line)?.0),
            }
        }
        self.words.kept_bytes = self.text.len();
        (self.len == count).then_some(()).ok_or_else(malformed)
    }

    fn is_full(&self) -> bool {
        let enough = MAX_NEW_BYTES.max(NEW_BYTES_PER_RESTATED * self.restated_bytes);
        self.len >= MAX_EVENTS || self.text.len() >= MAX_BYTES.min(self.restated_bytes + enough)
    }

    fn finish(mut self) -> NewSegment<'a> {
        self.words.may_grow = !self.is_full();
        NewSegment {
            first_event: self.first_event,
            open_contexts: self.inherited,
            hash: ContentHash::of(&self.text),
            text: self.text,
            contents: Contents::Written(self.records, self.words),
        }
    }

    fn push(&mut self, event: &'a Event) -> Result<()> {
        let (mut bare, mut written) = (None, Vec::new());
        if let Some(call) = event.model_call() {
            written = self.write_call(call)?;
            if let Body::ModelCall(call) = &mut bare.insert(event.clone()).body {
                (call.input, call.output, call.tools) = Default::default();
            }
        }
        self.text.push(EVENT);
        serde_json::to_writer(&mut self.text, &event.record.map(|it| (it.source, it.index)))?;
        self.write_line(b'\t', bare.as_ref().unwrap_or(event))?;
        self.note_event(event.record);
        self.words.events.push((event, written));
        Ok(())
    }

    /// Returns the messages that the call adds to its context.
    fn write_call(&mut self, call: &'a ModelCall) -> Result<Vec<&'a Message>> {
        let known = call.input.prefixes().find_map(|it| Some((it, *self.bases.get(&it.hash())?)));
        let goes_on = known.is_some_and(|(it, _)| self.open.iter().any(|o| o.hash == it.hash()));
        let added = call.input.messages_from(known.map_or(0, |(context, _)| context.len()));
        let mut line = Call { after: known.map(|(_, base)| base), ..Call::default() };
        for (position, message) in added.iter().enumerate() {
            let is_new = goes_on || position + 1 == added.len();
            line.add.push(self.write_message(if is_new { MESSAGE } else { RESTATED }, message)?);
        }
        if let Some(output) = &call.output {
            line.output = Some(self.write_message(MESSAGE, output)?);
        }
        if let Some(tools) = &call.tools {
            if !self.tools.contains(&tools.hash()) {
                self.write_line(TOOLS, tools)?;
                self.tools.push(tools.hash());
            }
            line.tools = self.tools.iter().position(|&hash| hash == tools.hash());
        }
        self.write_line(CALL, &line)?;
        self.note_call(&line)?;
        Ok(added)
    }

    fn write_message(&mut self, letter: u8, message: &Message) -> Result<usize> {
        if let Some(&number) = self.message_numbers.get(&message.hash()) {
            return Ok(number);
        }
        self.write_line(letter, message)?;
        Ok(self.note_message(message.hash()))
    }

    fn write_line(&mut self, letter: u8, value: &impl Serialize) -> Result<()> {
        let start = self.text.len();
        self.text.push(letter);
        serde_json::to_writer(&mut self.text, value)?;
        self.end_line(start);
        Ok(())
    }

    fn end_line(&mut self, start: usize) {
        self.text.push(b'\n');
        if matches!(self.text[start], RESTATED | TOOLS) {
            self.restated_bytes += self.text.len() - start;
        }
    }

    fn note_message(&mut self, hash: ContentHash) -> usize {
        self.message_numbers.insert(hash, self.messages.len());
        self.messages.push(hash);
        self.messages.len() - 1
    }

    fn note_call(&mut self, call: &Call) -> Result<()> {
        let (base, mut len) = match call.after {
            Some(Base::Own(context)) => *item(&self.contexts, context)?,
            Some(Base::Earlier(context)) => (context.hash, context.len),
            None => Default::default(),
        };
        let mut hash = base;
        for &message in &call.add {
            (hash, len) = (hash.then(*item(&self.messages, message)?), len + 1);
            self.bases.insert(hash, Base::Own(self.contexts.len()));
            self.contexts.push((hash, len));
        }
        if !call.add.is_empty() {
            self.open.retain(|context| context.hash != base);
            self.open.push(OpenContext { event: (self.first_event + self.len) as u32, len, hash });
            self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_CONTEXTS));
        }
        Ok(())
    }

    fn note_event(&mut self, record: Option<RecordRef>) {
        self.len += 1;
        if let Some(RecordRef { source, index }) = record {
            let (first, last) = self.records.entry(source).or_insert((index, index));
            (*first, *last) = (index.min(*first), index.max(*last));
        }
    }
}
