//! Finds where the records of a text begin and end. It does not parse them.
//!
//! A record is a top-level object or an element of a top-level array. One rule therefore serves
//! JSON Lines, documents, documents in a row, and any of these among the lines of a log.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr, memchr3};
use regex::bytes::Regex;

use super::charset::Charset;
use super::decode::Bytes;
use super::window::StreamBuffer;
use super::{Item, MAX_NESTING, MAX_RECORD_BYTES, Problem, Record};

pub(super) const NOT_JSON: &str = "not JSON";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How far into a line of a log its JSON may begin.
const MAX_PREFIX_BYTES: usize = 4096;
const MAX_INDENT: usize = 16;

/// Lines that a logger, a shell or a page puts around JSON. Nothing is lost by skipping them.
static LOG_LINE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u)^(?: \[?\d{4}[-/]\d\d | \[?\d\d:\d\d | \# | // | \$\x20 | ``` | --- | === | \x1b\[
            | \[?(?:trace|debug|info|notice|warn|warning|error|critical)\b )",
    )
    .ok()
});

/// A place between two records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: u64,
    line: u32,
    in_list: bool,
    after_list: bool,
}

pub(super) struct Scanner {
    window: StreamBuffer,
    in_list: bool,
    /// Whether the last record was an element of a list that has closed.
    after_list: bool,
    /// Where the last complete item ended.
    position: Position,
    /// The indentation at which the next record is sought after a damaged one.
    indent: usize,
    held: Option<Item>,
    charset: Charset,
    is_done: bool,
}

enum Damage {
    CutShort,
    TooDeep,
    /// The text ended, or the record exceeded the size limit.
    Open,
}

impl Scanner {
    pub fn new(text: Bytes) -> Self {
        let start = Position { offset: 0, line: 1, in_list: false, after_list: false };
        Self::over(StreamBuffer::new(text), start)
    }

    pub fn resume(file: File, position: Position) -> io::Result<Self> {
        Ok(Self::over(StreamBuffer::at(file, position.offset, position.line)?, position))
    }

    fn over(window: StreamBuffer, position: Position) -> Self {
        Self {
            window,
            in_list: position.in_list,
            after_list: position.after_list,
            position,
            indent: 0,
            held: None,
            charset: Charset::default(),
            is_done: false,
        }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn next(&mut self) -> Option<Item> {
        if self.held.is_some() || self.is_done {
            return self.held.take();
        }
        let item = self.scan();
        if let Some(Item::Record(_) | Item::Problem(_)) = item {
            let Self { in_list, after_list, .. } = *self;
            let StreamBuffer { offset, line, .. } = self.window;
            self.position = Position { offset, line, in_list, after_list };
            return item;
        }
        self.is_done = true;
        let line = Some(self.window.line);
        let failure = self.window.error.take();
        failure.map(|error| Item::Problem(Problem { line, message: error.to_string() })).or(item)
    }

    fn scan(&mut self) -> Option<Item> {
        loop {
            let Some(byte) = self.skip_separators() else {
                let message = "the file ends before its list does".into();
                return self.in_list.then_some(Item::Unfinished(Problem { line: None, message }));
            };
            let item = match byte {
                b'{' => Some(self.record()),
                b'[' if self.in_list => Some(self.record()),
                b'[' if self.opens_list(0) => self.open_list(),
                b']' if self.in_list => {
                    (self.in_list, self.after_list) = (false, true);
                    self.window.advance(1);
                    None
                }
                b'n' if self.in_list && self.window.has_at(0, b"null") => {
                    self.window.advance(4);
                    None
                }
                0xef if self.window.has_at(0, BYTE_ORDER_MARK) => {
                    self.window.advance(BYTE_ORDER_MARK.len());
                    None
                }
                _ => self.other_text(),
            };
            if item.is_some() {
                return item;
            }
        }
    }

    fn skip_separators(&mut self) -> Option<u8> {
        let is_content = |byte: &u8| !matches!(byte, b' ' | b',' | 9..=13 | 0 | 0x1a | 0x1e);
        let spaces = self.window.bytes().iter().take(256).take_while(|byte| !is_content(byte));
        let spaces = &self.window.bytes()[..spaces.count()];
        if let Some(line_break) = memchr::memrchr(b'\n', spaces) {
            self.indent = (spaces.len() - line_break - 1).min(MAX_INDENT);
        }
        self.window.skip_to(|bytes| bytes.iter().position(is_content))
    }

    fn next_visible(&mut self, from: usize) -> Option<usize> {
        self.window.find(from, |bytes| bytes.iter().position(|byte| !byte.is_ascii_whitespace()))
    }

    /// Tells a list from a log's `[12:00:01]`.
    fn opens_list(&mut self, index: usize) -> bool {
        let next = self.next_visible(index + 1).and_then(|next| self.window.get(next));
        matches!(next, None | Some(b'{' | b'[' | b']' | b'/'))
    }

    fn open_list(&mut self) -> Option<Item> {
        self.window.advance(1);
        self.in_list = true;
        let line = self.window.line;
        std::mem::take(&mut self.after_list)
            .then(|| Item::Record(Record { line, text: Record::LIST_BREAK.into() }))
    }

    /// Skips to the JSON in this line, or else skips the line.
    fn other_text(&mut self) -> Option<Item> {
        let mut len = 0;
        let ending = loop {
            let byte = self.window.get(len);
            let starts_json = match byte {
                None | Some(b'\n') => break byte,
                _ if len >= MAX_PREFIX_BYTES => break byte,
                Some(b'{') => self
                    .next_visible(len + 1)
                    .is_some_and(|next| self.window.get(next) == Some(b'"')),
                Some(b'[') if !self.in_list => {
                    self.next_visible(len + 1).and_then(|next| self.window.get(next)) == Some(b'{')
                }
                _ => false,
            };
            // Quotes before it mean that the line is the tail of some other JSON.
            if starts_json && len > 0 && !self.window.bytes()[..len].contains(&b'"') {
                self.window.advance(len);
                return None;
            }
            len += 1;
        };
        let text = &self.window.bytes()[..len];
        let is_log = LOG_LINE.as_ref().is_some_and(|pattern| pattern.is_match(text));
        let message = format!("{NOT_JSON}: {:.60}", String::from_utf8_lossy(text).trim_end());
        let problem = Problem { line: Some(self.window.line), message };
        self.window.skip_to(|bytes| memchr(b'\n', bytes));
        match ending {
            _ if is_log => None,
            None => Some(Item::Unfinished(problem)),
            Some(_) => Some(Item::Problem(problem)),
        }
    }

    fn record(&mut self) -> Item {
        let line = self.window.line;
        self.after_list = false;
        let damage = match self.measure() {
            Ok(len) => return self.take(len),
            Err(damage) => damage,
        };
        let is_too_large = self.window.is_full();
        let message = match damage {
            Damage::TooDeep => format!("nested deeper than {MAX_NESTING} levels, the limit"),
            Damage::Open if is_too_large => {
                format!("a record is larger than {} MiB, the limit", MAX_RECORD_BYTES >> 20)
            }
            Damage::Open => "not valid JSON: the file ends in the middle of this record".into(),
            Damage::CutShort => {
                "not valid JSON: this record is cut short, or lacks a comma or a quote".into()
            }
        };
        let problem = Problem { line: Some(line), message };
        let has_more = self.skip_to_next_record();
        if matches!(damage, Damage::Open) && !is_too_large && !has_more {
            return Item::Unfinished(problem);
        }
        self.in_list &= has_more;
        Item::Problem(problem)
    }

    /// The length of the object or array at the start of the window.
    fn measure(&mut self) -> Result<usize, Damage> {
        let (mut index, mut depth) = (0, 0);
        // Two values with no comma between them show that a line was cut short.
        let mut after_value = false;
        loop {
            match self.window.get(index).ok_or(Damage::Open)? {
                b'{' | b'[' | b'"' if after_value => return Err(Damage::CutShort),
                b'{' | b'[' if depth == MAX_NESTING => return Err(Damage::TooDeep),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(index + 1),
                b'}' | b']' => (depth, after_value) = (depth - 1, true),
                b'"' => (index, after_value) = (self.string_end(index + 1)?, true),
                b',' | b':' => after_value = false,
                b'/' if self.window.has_at(index, b"//") => {
                    index = self
                        .window
                        .find(index, |bytes| memchr(b'\n', bytes))
                        .ok_or(Damage::Open)?;
                }
                _ => {}
            }
            index += 1;
        }
    }

    fn string_end(&mut self, mut index: usize) -> Result<usize, Damage> {
        loop {
            let special = |bytes: &[u8]| memchr3(b'"', b'\\', b'\n', bytes);
            let from = index;
            index = self.window.find(index, special).ok_or(Damage::Open)?;
            let byte = self.window.bytes()[index];
            match byte {
                b'"' => return Ok(index),
                b'\\' if !self.ends_in_backslash(from..index + 1) => index += 1,
                b'\\' if self.window.get(index + 1) != Some(b'\n') => index += 2,
                _ => return Err(Damage::CutShort),
            }
        }
    }

    /// In GBK, Big5 and Shift JIS, the second byte of a character may be that of a backslash.
    fn ends_in_backslash(&mut self, part: Range<usize>) -> bool {
        self.window.bytes()[part.end - 2].is_ascii()
            || self.charset.decode(&mut self.window, part).0.ends_with('\\')
    }

    /// Skips to the next line that opens an object at the indentation of the damaged record.
    fn skip_to_next_record(&mut self) -> bool {
        while self.window.skip_to(|bytes| memchr(b'\n', bytes)).is_some() {
            let indent = (1..=MAX_INDENT)
                .take_while(|&index| matches!(self.window.get(index), Some(b' ' | b'\t')))
                .count();
            let first = self.window.get(indent + 1);
            let is_log = !self.in_list && indent == 0 && !matches!(first, Some(b'"' | b'}' | b']'));
            if first.is_some_and(|first| !first.is_ascii_whitespace())
                && (is_log || (indent <= self.indent && first == Some(b'{')))
            {
                return true;
            }
            self.window.advance(1);
        }
        false
    }

    fn take(&mut self, len: usize) -> Item {
        let line = self.window.line;
        let (text, is_damaged) = self.charset.decode(&mut self.window, 0..len);
        let text = text.into_owned();
        if is_damaged {
            let message = "this record has damaged bytes, which were read as \u{fffd}".into();
            self.held = Some(Item::Problem(Problem { line: Some(line), message }));
        }
        self.window.advance(len);
        Item::Record(Record { line, text })
    }
}
