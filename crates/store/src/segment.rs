//! The stored form of events.
//!
//! A segment is JSON Lines of `[event, record, references]`. A model call's input, output and
//! tools are taken out of the event and named by hash. Its input names an earlier context of the
//! run and lists only the messages added to it, so a run's size stays linear in its length.

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    Body, ContentHash, Context, Event, Line, Message, ModelCall, Notice, RecordRef, SharedJson,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::blobs::Blob;
use crate::{Result, StoreError, Transaction};

/// Appending rewrites a run's last segment, so segments stay small.
const MAX_EVENTS: usize = 256;
const MAX_BYTES: usize = 256 << 10;
/// How many conversations can carry over from one segment to the next.
const MAX_OPEN_CONTEXTS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct References {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<ContentHash>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add: Vec<ContentHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<ContentHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<ContentHash>,
}

impl References {
    fn of_line(line: &[u8]) -> Result<Option<Self>> {
        if line.ends_with(b"null]") {
            return Ok(None);
        }
        Ok(serde_json::from_slice::<(IgnoredAny, IgnoredAny, _)>(line)?.2)
    }

    /// The hash of the context after each added message.
    fn contexts(&self) -> impl Iterator<Item = ContentHash> {
        self.add.iter().scan(self.after.unwrap_or_default(), |hash, message| {
            *hash = hash.then(*message);
            Some(*hash)
        })
    }

    fn messages(&self) -> impl Iterator<Item = ContentHash> {
        self.add.iter().copied().chain(self.output)
    }

    fn blobs(self) -> impl Iterator<Item = ContentHash> {
        self.add.into_iter().chain(self.output).chain(self.tools)
    }
}

fn lines(segment: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'\n', segment);
    ends.scan(0, |start, end| Some(&segment[std::mem::replace(start, end + 1)..end]))
}

/// How many events two segments both begin with.
pub(crate) fn shared_events(one: &[u8], other: &[u8]) -> usize {
    lines(one).zip(lines(other)).take_while(|(one, other)| one == other).count()
}

/// The hashes of the blobs that a segment names.
pub(crate) fn blobs_named(segment: &[u8]) -> Result<Vec<ContentHash>> {
    let references = lines(segment).map(References::of_line).collect::<Result<Vec<_>>>()?;
    Ok(references.into_iter().flatten().flat_map(References::blobs).collect())
}

/// One segment as it is written. The same events give the same segments, however they are batched.
pub(crate) struct SegmentWriter<'a> {
    pub first_event: usize,
    pub text: Vec<u8>,
    pub blobs: Vec<Blob<'a>>,
    /// The contexts that earlier segments left open.
    pub inherited: Vec<ContentHash>,
    /// The events that were pushed, each with the messages that it added to its context.
    pub pushed: Vec<(&'a Event, Vec<&'a Message>)>,
    /// The word filter of the stored segment that this one begins with.
    pub kept_filter: Vec<u8>,
    kept_bytes: usize,
    len: usize,
    open: Vec<ContentHash>,
    known: HashSet<ContentHash>,
}

impl<'a> SegmentWriter<'a> {
    pub fn new(first_event: usize, inherited: Vec<ContentHash>) -> Self {
        Self {
            first_event,
            text: Vec::new(),
            blobs: Vec::new(),
            pushed: Vec::new(),
            kept_filter: Vec::new(),
            kept_bytes: 0,
            len: 0,
            open: inherited.clone(),
            known: inherited.iter().copied().collect(),
            inherited,
        }
    }

    /// Starts with the first `count` events of a stored segment.
    pub fn keep(&mut self, segment: &[u8], count: usize) -> Result<()> {
        for line in lines(segment).take(count) {
            self.text.extend_from_slice(line);
            self.end_line(References::of_line(line)?.as_ref());
        }
        self.kept_bytes = self.text.len();
        Ok(())
    }

    /// The part of the text that came from a stored segment.
    pub fn kept(&self) -> &[u8] {
        &self.text[..self.kept_bytes]
    }

    pub fn is_full(&self) -> bool {
        self.len >= MAX_EVENTS || self.text.len() >= MAX_BYTES
    }

    pub fn next(&self) -> Self {
        Self::new(self.first_event + self.len, self.open.clone())
    }

    pub fn push(&mut self, event: &'a Event) -> Result<()> {
        let record = event.record.map(|record| (record.source, record.index));
        let (references, added) = event.model_call().map(|call| self.references(call)).unzip();
        self.pushed.push((event, added.unwrap_or_default()));
        if references.is_some() {
            let mut bare = event.clone();
            if let Body::ModelCall(call) = &mut bare.body {
                (call.input, call.output, call.tools) = Default::default();
            }
            serde_json::to_writer(&mut self.text, &(&bare, record, &references))?;
        } else {
            serde_json::to_writer(&mut self.text, &(event, record, ()))?;
        }
        self.end_line(references.as_ref());
        Ok(())
    }

    fn references(&mut self, call: &'a ModelCall) -> (References, Vec<&'a Message>) {
        let after = call.input.prefixes().find(|prefix| self.known.contains(&prefix.hash()));
        let added = call.input.messages_from(after.map_or(0, Context::len));
        self.blobs.extend(added.iter().copied().chain(&call.output).map(Blob::Message));
        self.blobs.extend(call.tools.as_ref().map(Blob::Json));
        let references = References {
            after: after.map(Context::hash),
            add: added.iter().map(|message| message.hash()).collect(),
            output: call.output.as_ref().map(Message::hash),
            tools: call.tools.as_ref().map(SharedJson::hash),
        };
        (references, added)
    }

    fn end_line(&mut self, references: Option<&References>) {
        self.text.push(b'\n');
        self.len += 1;
        let Some(references) = references else { return };
        let whole = references.contexts().inspect(|&hash| _ = self.known.insert(hash)).last();
        if let Some(whole) = whole {
            self.open.retain(|&hash| Some(hash) != references.after);
            self.open.push(whole);
            self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_CONTEXTS));
        }
    }
}

/// Reads a run's segments in order, keeping what later ones may name.
#[derive(Clone, Default)]
pub(crate) struct SegmentReader {
    contexts: HashMap<ContentHash, Context>,
    messages: HashMap<ContentHash, Message>,
    tools: HashMap<ContentHash, SharedJson>,
}

/// An event whose model call is still to be completed from what it names.
pub(crate) type BareEvent = (Event, Option<References>);

impl SegmentReader {
    pub fn split(segment: &[u8]) -> Result<Vec<BareEvent>> {
        let mut events = Vec::with_capacity(lines(segment).count());
        for line in lines(segment) {
            events.push(read_line(line)?);
        }
        Ok(events)
    }

    pub fn has_all(&self, open: &[ContentHash]) -> bool {
        open.iter().all(|hash| self.contexts.contains_key(hash))
    }

    /// Lets go of all that the next segment cannot name, given the contexts that it inherits.
    pub fn forget_all_but(&mut self, open: &[ContentHash]) {
        self.contexts.retain(|hash, _| open.contains(hash));
        self.messages.clear();
    }

    /// Reads the messages and tool schemas that `events` name and this reader has not seen.
    pub async fn fetch_for(
        &mut self,
        store: &mut Transaction,
        events: &[Vec<BareEvent>],
    ) -> Result<()> {
        let named = || events.iter().flatten().filter_map(|(_, references)| references.as_ref());
        let messages = named().flat_map(References::messages);
        let messages: HashSet<_> = messages.filter(|it| !self.messages.contains_key(it)).collect();
        let tools = named().filter_map(|it| it.tools);
        let tools: HashSet<_> = tools.filter(|it| !self.tools.contains_key(it)).collect();
        self.messages.extend(store.blobs(messages).await?.read(Message::from_json)?);
        self.tools.extend(store.blobs(tools).await?.read(read_tools)?);
        Ok(())
    }

    pub fn message(&self, hash: &ContentHash) -> Result<Message> {
        self.messages.get(hash).cloned().ok_or_else(|| absent(*hash))
    }

    pub fn complete(&mut self, event: &mut Event, references: &References) -> Result<()> {
        let Body::ModelCall(call) = &mut event.body else { return Ok(()) };
        if let Some(after) = references.after {
            call.input = self.contexts.get(&after).ok_or_else(|| absent(after))?.clone();
        }
        for message in &references.add {
            call.input.push(self.message(message)?);
            self.contexts.insert(call.input.hash(), call.input.clone());
        }
        call.output = references.output.as_ref().map(|hash| self.message(hash)).transpose()?;
        let tools = |hash| self.tools.get(&hash).cloned().ok_or_else(|| absent(hash));
        call.tools = references.tools.map(tools).transpose()?;
        Ok(())
    }
}

fn read_tools(json: &[u8]) -> SharedJson {
    let as_text = |_| String::from_utf8_lossy(json).into_owned().into();
    SharedJson::new(serde_json::from_slice(json).unwrap_or_else(as_text))
}

fn absent(hash: ContentHash) -> StoreError {
    StoreError::Damaged(format!("the message {hash} is missing"))
}

fn read_line(line: &[u8]) -> Result<BareEvent> {
    type Stored = (Line, Option<(i64, u32)>, Option<References>);
    // Checking the whole line for UTF-8 is quicker than checking each string in it.
    let stored = str::from_utf8(line).ok().and_then(|it| serde_json::from_str::<Stored>(it).ok());
    let parsed = stored.and_then(|(line, record, named)| {
        let record = record.map(|(source, index)| RecordRef { source, index });
        Some((Event { record, ..line.event? }, named))
    });
    match parsed {
        Some(parsed) => Ok(parsed),
        // An event nested deeper than JSON is read must not cost the rest of its run.
        None => {
            let text = String::from_utf8_lossy(line);
            let event = Event::new(ContentHash::of(line).short(), Notice::new("unreadable", text));
            Ok((event, References::of_line(line)?))
        }
    }
}
