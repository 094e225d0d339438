//! A sliding buffer over a stream.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::MAX_RECORD_BYTES;
use super::decode::Bytes;

const CHUNK_BYTES: u64 = 256 << 10;
/// How much text on each side of a record is used to tell its encoding.
const CONTEXT_BYTES: usize = 64 << 10;

pub(super) struct StreamBuffer {
    stream: Bytes,
    buffer: Vec<u8>,
    start: usize,
    has_ended: bool,
    /// Why the stream ended early.
    pub error: Option<io::Error>,
    /// The place of the window's first byte in the stream.
    pub offset: u64,
    pub line: u32,
}

impl StreamBuffer {
    pub fn new(stream: Bytes) -> Self {
        let buffer = Vec::new();
        Self { stream, buffer, start: 0, has_ended: false, error: None, offset: 0, line: 1 }
    }

    /// A window that begins at `offset` in a file, as if all before it had been read.
    pub fn at(mut file: File, offset: u64, line: u32) -> io::Result<Self> {
        let (before, mut buffer) = (offset.min(CONTEXT_BYTES as u64), Vec::new());
        file.seek(SeekFrom::Start(offset - before))?;
        (&file).take(before).read_to_end(&mut buffer)?;
        Ok(Self { start: buffer.len(), buffer, offset, line, ..Self::new(Box::new(file)) })
    }

    /// A part of the window with the text on both sides of it, and the offset at which that ends.
    pub fn around(&mut self, part: Range<usize>) -> (&[u8], u64) {
        self.get(part.end + CONTEXT_BYTES);
        let (from, to) = (self.start + part.start, self.start + part.end);
        let before = &self.buffer[from.saturating_sub(CONTEXT_BYTES)..from];
        let after = &self.buffer[to..self.buffer.len().min(to + CONTEXT_BYTES)];
        // No encoding uses a byte below `0` inside a character, so the text can be cut at one.
        let is_boundary = |byte: &u8| *byte < b'0';
        let from = from - before.len() + before.iter().position(is_boundary).unwrap_or(0);
        let to = to + after.iter().rposition(is_boundary).map_or(after.len(), |at| at + 1);
        (&self.buffer[from..to], self.offset + (to - self.start) as u64)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    pub fn is_full(&self) -> bool {
        self.bytes().len() > MAX_RECORD_BYTES
    }

    /// The byte at `index`, unless the stream ends or the window is full before it.
    #[inline]
    pub fn get(&mut self, index: usize) -> Option<u8> {
        self.buffer.get(self.start + index).copied().or_else(|| self.read_up_to(index))
    }

    #[cold]
    fn read_up_to(&mut self, index: usize) -> Option<u8> {
        while self.bytes().len() <= index && self.grow() {}
        self.bytes().get(index).copied()
    }

    /// The first index from `from` on at which `search` finds a byte.
    pub fn find(&mut self, from: usize, search: impl Fn(&[u8]) -> Option<usize>) -> Option<usize> {
        let mut from = from;
        loop {
            self.get(from)?;
            match search(&self.bytes()[from..]) {
                Some(found) => return Some(from + found),
                None => from = self.bytes().len(),
            }
        }
    }

    pub fn has_at(&mut self, index: usize, text: &[u8]) -> bool {
        text.iter().enumerate().all(|(step, &byte)| self.get(index + step) == Some(byte))
    }

    pub fn advance(&mut self, len: usize) {
        let breaks = memchr::memchr_iter(b'\n', &self.bytes()[..len]).count();
        self.line = self.line.saturating_add(u32::try_from(breaks).unwrap_or(u32::MAX));
        self.start += len;
        self.offset += len as u64;
    }

    /// Advances to the byte that `search` finds, holding nothing on the way, and returns it.
    pub fn skip_to(&mut self, search: impl Fn(&[u8]) -> Option<usize>) -> Option<u8> {
        loop {
            self.get(0)?;
            let found = search(self.bytes());
            self.advance(found.unwrap_or(self.bytes().len()));
            if found.is_some() {
                return self.get(0);
            }
        }
    }

    fn grow(&mut self) -> bool {
        if self.has_ended || self.is_full() {
            return false;
        }
        let passed = self.start.saturating_sub(CONTEXT_BYTES);
        self.buffer.drain(..passed);
        self.start -= passed;
        let before = self.buffer.len();
        let read = self.stream.by_ref().take(CHUNK_BYTES).read_to_end(&mut self.buffer);
        // A live file may grow at any moment, so stop at the first end that is seen.
        self.has_ended = !matches!(read, Ok(len) if len as u64 == CHUNK_BYTES);
        self.error = read.err();
        self.buffer.len() > before
    }
}
