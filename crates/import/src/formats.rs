//! The formats that we read, and how each is recognised.

mod atif;
mod chat;
mod claude_code;
mod cline;
mod codex;
mod codex_exec;
mod copilot_cli;
mod cursor;
mod gemini_cli;
mod google_adk;
mod group_chat;
mod history_reader;
mod inspect;
mod jaeger;
mod langfuse;
mod langgraph;
mod langsmith;
mod log_reader;
pub(crate) mod lookalikes;
mod mini_swe_agent;
mod mlflow;
mod native;
mod openai_agents;
mod opencode;
mod openhands;
mod otlp;
mod pi;
mod pydantic_ai;
mod qwen_code;
mod smolagents;
mod span_list;
mod span_reader;
mod sqlite;
mod swe_agent;
mod tau2_bench;
mod tau_bench;
mod versions;

use std::path::Path;

use serde_json::Value;

pub use self::claude_code::WARM_UP;
pub(crate) use self::openhands::is_event as is_openhands_event;
use crate::Record;
use crate::draft::Drafts;

/// Spans and checkpoints, which are tried before the others.
const SPAN_FORMATS: &[&Format] = &[
    &otlp::FORMAT,
    &jaeger::FORMAT,
    &mlflow::FORMAT,
    &langfuse::FORMAT,
    &langsmith::FORMAT,
    &langgraph::FORMAT,
    &openai_agents::FORMAT,
    &span_list::FORMAT,
];

/// In the order in which they are tried: the more particular a format, the earlier.
#[rustfmt::skip]
const EVENT_FORMATS: &[&Format] = &[
    // Logs of particular agents and benchmarks.
    &claude_code::FORMAT,
    &tau_bench::FORMAT,
    &codex::FORMAT,
    &codex_exec::FORMAT,
    &gemini_cli::FORMAT,
    &qwen_code::FORMAT,
    &pi::FORMAT,
    &opencode::FORMAT,
    &cline::FORMAT,
    &copilot_cli::FORMAT,
    &cursor::FORMAT,
    &atif::FORMAT,
    &inspect::FORMAT,
    &swe_agent::FORMAT,
    &mini_swe_agent::FORMAT,
    &openhands::FORMAT,
    &tau2_bench::FORMAT,
    &pydantic_ai::FORMAT,
    &smolagents::FORMAT,
    &google_adk::FORMAT,
    &group_chat::FORMAT,

    // Formats that ask little of a file.
    &native::FORMAT,
    &chat::FORMAT,
];

const CONTAINERS: &[&Container] =
    &[&inspect::archive::CONTAINER, &sqlite::DATABASE, &otlp::PROTOBUF];

pub struct Format {
    /// The name that runs carry and that users see. It is stored, so it never changes.
    pub name: &'static str,
    /// Whether a source that begins with these records is in this format.
    pub(crate) recognises: fn(&[Value]) -> bool,
    /// A reader for the source at this path. The path may name a run; it never decides a format.
    pub(crate) reader: fn(&Path) -> Box<dyn Reader>,
}

impl Format {
    /// Our own trace format.
    pub const NATIVE: &Self = &native::FORMAT;
    pub const OTLP: &Self = &otlp::FORMAT;
    pub(crate) const OPENHANDS: &Self = &openhands::FORMAT;

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|format| format.name == name)
    }

    /// The names of all formats, for a message.
    pub(crate) fn names() -> String {
        let mut names: Vec<_> = Self::all().map(|format| format.name).collect();
        names.sort_unstable();
        names.join(", ")
    }

    /// Whether its records become spans, which [`Importer::take_spans`] gives, and not drafts.
    ///
    /// [`Importer::take_spans`]: crate::Importer::take_spans
    pub fn holds_spans(&self) -> bool {
        SPAN_FORMATS.iter().any(|format| format.name == self.name)
    }

    /// The formats that a source which begins with these records shows signs of, likeliest first.
    /// Many logs hold chat messages, so `chat` takes only what no other format does.
    pub fn claiming(first_records: &[Value]) -> Vec<&'static Self> {
        let claims = Self::all().filter(|format| (format.recognises)(first_records));
        let mut claims: Vec<_> = claims.collect();
        if claims.len() > 1 {
            claims.retain(|format| format.name != chat::FORMAT.name);
        }
        claims
    }

    /// Whether this record alone shows its source's format, so that no more need be parsed twice.
    pub(crate) fn is_shown_by(record: &Value) -> bool {
        claude_code::is_certain(record)
    }

    /// Whether one stray object in a text could pass for this format.
    pub fn asks_little(&self) -> bool {
        [native::FORMAT.name, chat::FORMAT.name].contains(&self.name)
    }

    /// What the files beside a source add to it. These records are stored before its own.
    pub(crate) fn records_beside(&self, path: &Path) -> Vec<Value> {
        match self.name {
            name if name == cline::FORMAT.name => cline::records_beside(path),
            name if name == qwen_code::FORMAT.name => qwen_code::records_beside(path),
            _ => Vec::new(),
        }
    }

    /// Whether the file gives nothing of its own, because it is read along with one beside it.
    pub(crate) fn is_read_with_another(path: &Path, first_records: &[Value]) -> bool {
        cline::is_read_with_its_task(path, first_records)
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        SPAN_FORMATS.iter().chain(EVENT_FORMATS).copied()
    }
}

/// A binary file that holds JSON records. Their format is then detected like that of any others.
pub(crate) struct Container {
    /// Whether a file that begins with these bytes, up to 4 KiB of them, is of this kind.
    pub recognises: fn(&[u8]) -> bool,
    /// A file that holds nothing of ours may give no records, which is no error.
    pub records: fn(&Path) -> Records,
}

/// A container's records, read as they are asked for. An error ends them.
pub(crate) type Records = Box<dyn Iterator<Item = Result<Record, String>> + Send>;

impl Container {
    /// The records of a container that has to be read whole.
    fn whole(read: Result<Vec<Record>, String>) -> Records {
        match read {
            Ok(records) => Box::new(records.into_iter().map(Ok)),
            Err(cause) => Box::new(std::iter::once(Err(cause))),
        }
    }

    /// The key under which a record says why a part could not be read, so that the others still are.
    const UNREADABLE: &str = "unreadable_part";

    /// The cause, if `record` stands for such a part.
    fn check(record: &Value) -> Result<(), String> {
        record[Self::UNREADABLE].as_str().map_or(Ok(()), |cause| Err(cause.into()))
    }

    pub fn detect(head: &[u8]) -> Option<&'static Self> {
        CONTAINERS.iter().copied().find(|container| (container.recognises)(head))
    }
}

/// Reads one source. A record is a line of JSON Lines, an element of a top-level array, or a
/// whole document, so a format reads the same in any of these layouts.
///
/// A reader accounts for each record that it passes over, with `Drafts::count`.
pub(crate) trait Reader: Send {
    /// Reads the next record. An error is reported with the record's line, and reading goes on.
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String>;

    /// Reads the next record without building it as a value first. `None` leaves it to `read`.
    fn read_text(&mut self, _text: &str, _drafts: &mut Drafts) -> Option<Result<(), String>> {
        None
    }

    /// Whether the source has shown that it may have any number of kinds that are its own.
    fn expects_unknown_records(&self) -> bool {
        false
    }

    /// What the source says that it holds, and has not had so far.
    fn missing(&self) -> Option<String> {
        None
    }

    /// Whether old events may be sealed and let go, so that a source of any size fits in memory.
    /// Such a reader finds events with `Draft::get`, since `Draft::events` may lack the first.
    fn edits_only_recent_events(&self) -> bool {
        false
    }

    /// Called between two top-level lists of a source.
    fn begin_list(&mut self) {}

    /// Called when no more records are at hand. A live source may still bring more afterwards.
    fn settle(&mut self, _drafts: &mut Drafts) {}
}
