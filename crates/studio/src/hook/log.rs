//! One agent's log, read as it grows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use loopscope_import::{Format, Importer, Record};
use loopscope_trace::{Body, Event, RunHeader};

use super::CodingAgent;
use crate::{Error, Result};

/// This much of what was last read is read again, to notice a file that has been rewritten.
const OVERLAP_BYTES: usize = 256;
/// A log shows its format within this many lines.
const MOST_OPENING_LINES: usize = 64;

#[derive(Default)]
pub(super) struct Log {
    pub path: PathBuf,
    pub header: RunHeader,
    pub events: Vec<Event>,
    /// The events before this position are as they were when it was last set.
    pub unchanged: usize,
    reader: Option<(CodingAgent, Importer)>,
    /// The lines so far, while the format is not known.
    opening: Vec<Record>,
    bytes_read: u64,
    lines_read: u32,
    last_bytes: Vec<u8>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    /// `None` while the log is missing or says nothing yet.
    pub fn agent(&self) -> Option<CodingAgent> {
        self.reader.as_ref().map(|(agent, _)| *agent)
    }

    /// Reads the whole lines that have been added.
    pub fn catch_up(&mut self) -> Result<()> {
        let bytes = match self.new_bytes() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => read.map_err(|it| Error::failed(format!("{}: {it}", self.path.display())))?,
        };
        let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n') else { return Ok(()) };
        let whole = &bytes[..=end];
        self.bytes_read += whole.len() as u64;
        self.last_bytes = whole[whole.len().saturating_sub(OVERLAP_BYTES)..].to_vec();
        for line in String::from_utf8_lossy(whole).lines() {
            self.lines_read += 1;
            let record = Record { line: self.lines_read, text: line.to_owned() };
            match &mut self.reader {
                _ if line.trim().is_empty() => {}
                Some((_, importer)) => importer.feed(&record),
                None => self.recognise(record),
            }
        }
        let Some((_, importer)) = &mut self.reader else { return Ok(()) };
        importer.take_problems();
        if let Some(draft) = importer.drafts().last_mut()
            && let Some(first) = draft.first_change()
        {
            self.header.clone_from(&draft.header);
            self.events.truncate(first);
            self.events.extend_from_slice(&draft.events()[first - draft.released()..]);
            self.unchanged = self.unchanged.min(first);
            draft.release();
        }
        Ok(())
    }

    fn new_bytes(&mut self) -> io::Result<Vec<u8>> {
        if self.path.metadata()?.len() == self.bytes_read {
            return Ok(Vec::new());
        }
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.bytes_read - self.last_bytes.len() as u64))?;
        file.read_to_end(&mut bytes)?;
        if !bytes.starts_with(&self.last_bytes) {
            *self = Self::new(self.path.clone());
            return std::fs::read(&self.path);
        }
        bytes.drain(..self.last_bytes.len());
        Ok(bytes)
    }

    fn recognise(&mut self, record: Record) {
        if self.opening.len() == MOST_OPENING_LINES {
            return;
        }
        self.opening.push(record);
        let values: Vec<_> = self.opening.iter().filter_map(|it| it.parse().ok()).collect();
        let known = Format::claiming(&values).into_iter().find_map(|format| match format.name {
            "claude-code" => Some((CodingAgent::Claude, format)),
            "codex" => Some((CodingAgent::Codex, format)),
            _ => None,
        });
        if let Some((agent, format)) = known {
            let mut importer = Importer::new(format, &self.path, 0);
            self.opening.drain(..).for_each(|record| importer.feed(&record));
            self.reader = Some((agent, importer));
        }
    }

    /// The position of the tool call with this id. It is sought among the latest.
    pub fn tool_call(&self, id: &str) -> Option<usize> {
        let is_it =
            |event: &Event| event.tool_call().is_some_and(|it| it.call_id.as_deref() == Some(id));
        self.events.iter().rposition(is_it)
    }

    /// The position of the model call that asked for the tool call at `position`.
    pub fn reply_of(&self, position: usize) -> Option<usize> {
        let source = self.events[position].sources.first()?;
        self.events[..position].iter().rposition(|event| event.id == *source)
    }

    /// The position of a tool call of the latest reply that has no answer yet.
    pub fn unanswered(&self) -> Option<usize> {
        let start =
            self.events.iter().rposition(|it| it.model_call().is_some() || is_prompt(it))?;
        let is_open = |event: &Event| {
            event.tool_call().is_some_and(|it| it.call_id.is_some() && it.answer().is_none())
        };
        Some(start + self.events[start..].iter().rposition(is_open)?)
    }
}

/// Whether a person wrote the event. Interruptions and the program's own words have an intent.
pub(super) fn is_prompt(event: &Event) -> bool {
    event.is_from_user() && matches!(&event.body, Body::Message(said) if said.intent.is_none())
}
