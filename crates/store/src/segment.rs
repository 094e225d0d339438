//! The stored form of events.
//!
//! A segment is lines of JSON, each after a letter that says what it holds. A model call's input,
//! output and tools are taken out of its event and written once in the segment, before the call.
//! Its input names an earlier context and lists only the messages added to it, so a run's size
//! stays linear in its length. Messages, lists of tools and contexts are each numbered from 0 in
//! their segment, and every message that a call adds makes one context.

mod reader;
mod writer;

use loopscope_trace::{ContentHash, RecordRef};
use serde::{Deserialize, Serialize};

pub(crate) use self::reader::{Inputs, Outline, ReadSegment};
pub use self::writer::SegmentStart;
pub(crate) use self::writer::{Contents, Encoded, NewSegment, write_segments};
use crate::{Result, StoreError};

const MESSAGE: u8 = b'm';
/// A message of a conversation that is written out again, because its beginning changed.
const RESTATED: u8 = b'r';
const TOOLS: u8 = b't';
/// A [`Call`], for the event on the next line.
const CALL: u8 = b'c';
/// The event's source and record, a tab, and the event.
const EVENT: u8 = b'e';

/// How many conversations can carry over from one segment to the next.
pub(crate) const MAX_OPEN_CONTEXTS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Call {
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Base>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    add: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<usize>,
}

/// The context that a call's input begins with.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Base {
    Own(usize),
    Earlier(OpenContext),
}

/// The whole input of a call, which calls in later segments may extend.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenContext {
    /// The call's position in the run.
    pub event: u32,
    pub len: u32,
    pub hash: ContentHash,
}

impl OpenContext {
    const BYTES: usize = 24;

    fn to_bytes(open: &[Self]) -> Vec<u8> {
        let bytes =
            |it: &Self| [&it.event.to_le_bytes()[..], &it.len.to_le_bytes(), &it.hash.0].concat();
        open.iter().flat_map(bytes).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Vec<Self> {
        let read = |&[a, b, c, d, e, f, g, h, hash @ ..]: &[u8; Self::BYTES]| Self {
            event: u32::from_le_bytes([a, b, c, d]),
            len: u32::from_le_bytes([e, f, g, h]),
            hash: ContentHash(hash),
        };
        bytes.as_chunks().0.iter().map(read).collect()
    }
}

/// Each line's letter, and the rest of it.
fn lines(text: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let ends = memchr::memchr_iter(b'\n', text);
    let lines = ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]));
    lines.filter_map(|line| line.split_first().map(|(&letter, rest)| (letter, rest)))
}

fn split_event(line: &[u8]) -> Result<(Option<RecordRef>, &[u8])> {
    let tab = line.iter().position(|&byte| byte == b'\t').ok_or_else(malformed)?;
    let record: Option<(i64, u32)> = serde_json::from_slice(&line[..tab])?;
    Ok((record.map(|(source, index)| RecordRef { source, index }), &line[tab + 1..]))
}

fn item<T>(items: &[T], number: usize) -> Result<&T> {
    items.get(number).ok_or_else(malformed)
}

fn malformed() -> StoreError {
    StoreError::Damaged("a segment of events is malformed".into())
}

/// How many events two segments both begin with.
pub(crate) fn shared_events(one: &[u8], other: &[u8]) -> usize {
    let shared = lines(one).zip(lines(other)).take_while(|(one, other)| one == other);
    shared.filter(|((letter, _), _)| *letter == EVENT).count()
}
