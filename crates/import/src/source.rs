//! Turns a file or a stream into records, whatever its compression, encoding and layout.

mod charset;
mod decode;
mod event_folder;
mod record;
mod repair;
mod scanner;
mod window;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use self::decode::Decoded;
pub use self::event_folder::{event_folder_of, files_of_event_folder, is_event_folder};
pub use self::record::Record;
pub use self::scanner::Position;
use self::scanner::Scanner;
use crate::formats::{Container, Format, Records, lookalikes};

/// The largest record. A document that is not a list is one record.
pub const MAX_RECORD_BYTES: usize = 256 << 20;
/// How deep a record's arrays and objects may nest.
pub const MAX_NESTING: usize = 100;
/// How many times larger than its compressed form a source may be, once past 64 MiB.
pub const MAX_EXPANSION: u64 = 500;

const RECORDS_FOR_DETECTION: usize = 32;
const BYTES_FOR_DETECTION: usize = 4 << 20;
/// A source with this many bad lines before its format shows is not a trace.
const PROBLEMS_FOR_DETECTION: usize = 10_000;
/// A source with more lines of other text than this for each record is a text that quotes JSON.
const MOST_TEXT_LINES_PER_RECORD: usize = 20;

/// Something in a source that could not be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub line: Option<u32>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Record(Record),
    Problem(Problem),
    /// The source ends in the middle of something, which its writer may yet finish.
    Unfinished(Problem),
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It may well be a trace, but it cannot be read.
    #[error("{}", .0.message)]
    Damaged(Problem),
    #[error("not in a format that Loopscope reads ({cause}). It reads {}", Format::names())]
    UnknownFormat { cause: String, line: Option<u32> },
    #[error("not in a format that Loopscope reads. It looks like {0}")]
    Lookalike(&'static str),
}

impl OpenError {
    pub fn to_problem(&self) -> Problem {
        let line = match self {
            Self::Io(_) | Self::Lookalike(_) => None,
            Self::Damaged(problem) => problem.line,
            Self::UnknownFormat { line, .. } => *line,
        };
        Problem { line, message: self.to_string() }
    }
}

/// The records of a file or stream, in order, read as they are asked for.
pub struct Source {
    format: &'static Format,
    read_ahead: VecDeque<(Item, Option<Position>)>,
    rest: Rest,
    /// Whether offsets in the text are offsets in the file.
    is_plain: bool,
    position: Option<Position>,
}

/// What a source has beyond the items that were read ahead.
enum Rest {
    Text(Box<Scanner>),
    Records(Records),
}

impl Rest {
    fn text(scanner: Scanner) -> Self {
        Self::Text(Box::new(scanner))
    }

    fn next(&mut self) -> Option<(Item, Option<Position>)> {
        Some(match self {
            Self::Text(scanner) => (scanner.next()?, Some(scanner.position())),
            Self::Records(records) => match records.next()? {
                Ok(record) => (Item::Record(record), None),
                Err(message) => (Item::Problem(Problem { line: None, message }), None),
            },
        })
    }
}

impl Source {
    /// Opens a file, or a folder of events, and detects its format. An empty file gives `None`.
    pub fn open(path: &Path) -> Result<Option<Self>, OpenError> {
        if is_event_folder(path) {
            let read_ahead = event_folder::items(path).map(|item| (item, None)).collect();
            let (format, rest) = (Format::OPENHANDS, Rest::Records(Box::new(std::iter::empty())));
            return Ok(Some(Self { format, read_ahead, rest, is_plain: false, position: None }));
        }
        Self::detect(decode::decode(Box::new(File::open(path)?))?, Some(path))
    }

    /// The same for a stream, such as standard input.
    pub fn from_reader(reader: impl Read + Send + 'static) -> Result<Option<Self>, OpenError> {
        Self::detect(decode::decode(Box::new(reader))?, None)
    }

    /// Reads a stream whose format is known.
    pub fn in_format(
        reader: impl Read + Send + 'static,
        format: &'static Format,
    ) -> Result<Self, OpenError> {
        let Decoded::Text { text, .. } = decode::decode(Box::new(reader))? else {
            return Err(OpenError::UnknownFormat { cause: "it is not JSON".into(), line: None });
        };
        let rest = Rest::text(Scanner::new(text));
        Ok(Self { format, read_ahead: VecDeque::new(), rest, is_plain: false, position: None })
    }

    /// Continues reading a file from a position that an earlier `Source` gave.
    pub fn resume(path: &Path, format: &'static Format, position: Position) -> io::Result<Self> {
        Ok(Self {
            format,
            read_ahead: VecDeque::new(),
            rest: Rest::text(Scanner::resume(File::open(path)?, position)?),
            is_plain: true,
            position: Some(position),
        })
    }

    pub fn format(&self) -> &'static Format {
        self.format
    }

    /// The first record, as long as none has been taken.
    pub fn first_record(&self) -> Option<&Record> {
        let mut items = self.read_ahead.iter().map(|(item, _)| item);
        items.find_map(|item| if let Item::Record(record) = item { Some(record) } else { None })
    }

    /// Where the items returned so far end, if the file is one that can be resumed there.
    pub fn position(&self) -> Option<Position> {
        self.position.filter(|_| self.is_plain)
    }

    fn detect(decoded: Decoded, path: Option<&Path>) -> Result<Option<Self>, OpenError> {
        let (mut rest, is_plain) = match decoded {
            Decoded::Text { text, is_plain } => (Rest::text(Scanner::new(text)), is_plain),
            Decoded::Container { container, bytes, is_plain } => {
                (Rest::Records(unpack(container, bytes, path.filter(|_| is_plain))?), false)
            }
        };
        let (mut sample, mut read_ahead) = (Sample::default(), VecDeque::new());
        while !sample.is_enough()
            && let Some(next) = rest.next()
        {
            sample.add(&next.0);
            read_ahead.push_back(next);
        }
        if path.is_some_and(|path| Format::is_read_with_another(path, &sample.values)) {
            return Ok(None);
        }
        let Some(format) = sample.format()? else { return Ok(None) };
        let beside = path.map(|path| format.records_beside(path)).unwrap_or_default();
        for value in beside.iter().rev() {
            read_ahead
                .push_front((Item::Record(Record { line: 1, text: value.to_string() }), None));
        }
        // The other files may change too, so such a source is always read from its start.
        let is_plain = is_plain && beside.is_empty();
        Ok(Some(Self { format, read_ahead, rest, is_plain, position: None }))
    }
}

impl Iterator for Source {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let (item, position) = self.read_ahead.pop_front().or_else(|| self.rest.next())?;
        self.position = position;
        Some(item)
    }
}

/// The one record of a file that holds a single JSON object, in whatever format.
pub(crate) fn read_document(path: &Path) -> Result<Record, Problem> {
    let not_one = || Problem { line: None, message: "it must hold one JSON object".into() };
    let decoded =
        File::open(path).map_err(OpenError::Io).and_then(|it| decode::decode(Box::new(it)));
    let Decoded::Text { text, .. } = decoded.map_err(|error| error.to_problem())? else {
        return Err(not_one());
    };
    let mut scanner = Scanner::new(text);
    match (scanner.next(), scanner.next()) {
        (Some(Item::Record(record)), None | Some(Item::Problem(_))) => Ok(record),
        (Some(Item::Problem(problem) | Item::Unfinished(problem)), _) => Err(problem),
        _ => Err(not_one()),
    }
}

/// The objects in a file that belongs with a source, as far as it is there and can be read.
/// A link is not followed, so nothing outside the source's folder is read.
pub(crate) fn read_beside(path: &Path) -> Vec<Value> {
    let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
    let file = is_file.then(|| File::open(path).ok()).flatten();
    let Some(Ok(Decoded::Text { text, .. })) = file.map(|it| decode::decode(Box::new(it))) else {
        return Vec::new();
    };
    let mut scanner = Scanner::new(text);
    let parsed = |item| if let Item::Record(record) = item { record.parse().ok() } else { None };
    std::iter::from_fn(|| scanner.next()).filter_map(parsed).collect()
}

/// The objects in a text that is not a trace, read as leniently as a trace's records.
pub fn read_json(text: String) -> Result<Vec<Value>, Problem> {
    let mut scanner = Scanner::new(Box::new(io::Cursor::new(text)));
    let parse = |item| match item {
        Item::Record(record) if record.is_list_break() => None,
        Item::Record(record) => {
            Some(record.parse().map_err(|message| Problem { line: None, message }))
        }
        Item::Problem(problem) | Item::Unfinished(problem) => Some(Err(problem)),
    };
    std::iter::from_fn(|| scanner.next()).filter_map(parse).collect()
}

/// A container is read by its path, so one that comes as a stream is first put in a file.
fn unpack(container: &Container, mut bytes: impl Read, path: Option<&Path>) -> io::Result<Records> {
    if let Some(path) = path {
        return Ok((container.records)(path));
    }
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut bytes, &mut copy)?;
    // The file is removed when the records are dropped.
    Ok(Box::new((container.records)(copy.path()).inspect(move |_| _ = copy.path())))
}

/// The beginning of a source, by which its format is known.
#[derive(Default)]
struct Sample {
    values: Vec<Value>,
    bytes: usize,
    problems: usize,
    text_lines: usize,
    first_problem: Option<Problem>,
    /// The first problem that was met in JSON, as opposed to other text.
    first_damage: Option<Problem>,
}

impl Sample {
    fn is_enough(&self) -> bool {
        self.values.len() >= RECORDS_FOR_DETECTION
            || self.values.last().is_some_and(Format::is_shown_by)
            || self.bytes >= BYTES_FOR_DETECTION
            || self.problems >= PROBLEMS_FOR_DETECTION
    }

    fn add(&mut self, item: &Item) {
        let problem = match item {
            Item::Record(record) if record.is_list_break() => return,
            Item::Record(record) => {
                self.bytes += record.text.len();
                match record.parse() {
                    Ok(value) => return self.values.push(value),
                    Err(message) => Problem { line: Some(record.line), message },
                }
            }
            Item::Problem(problem) | Item::Unfinished(problem) => problem.clone(),
        };
        self.problems += 1;
        if problem.message.starts_with(scanner::NOT_JSON) {
            self.text_lines += 1;
        } else {
            self.first_damage.get_or_insert_with(|| problem.clone());
        }
        self.first_problem.get_or_insert(problem);
    }

    fn format_of_records(&self) -> Result<&'static Format, OpenError> {
        if let Some(name) = lookalikes::of_records(&self.values) {
            return Err(OpenError::Lookalike(name));
        }
        let is_text = self.text_lines > MOST_TEXT_LINES_PER_RECORD * self.values.len();
        let cause = match Format::claiming(&self.values).first() {
            Some(format) if !(is_text && format.asks_little()) => return Ok(format),
            _ if is_text => "it is text with a little JSON in it".into(),
            _ => shape(&self.values[0]),
        };
        Err(OpenError::UnknownFormat { cause, line: None })
    }

    fn format(self) -> Result<Option<&'static Format>, OpenError> {
        if !self.values.is_empty() {
            return self.format_of_records().map(Some);
        }
        match (self.first_problem, self.first_damage) {
            (None, _) => Ok(None),
            (Some(first), Some(damage)) if first == damage => Err(OpenError::Damaged(damage)),
            (Some(first), damage) => {
                let Problem { message, line } = damage.unwrap_or(first);
                Err(OpenError::UnknownFormat { cause: message, line })
            }
        }
    }
}

fn shape(value: &Value) -> String {
    let Some(object) = value.as_object().filter(|object| !object.is_empty()) else {
        return "its JSON has no fields".into();
    };
    let keys: Vec<_> = object.keys().take(6).map(|key| format!("`{key:.30}`")).collect();
    format!("its JSON has the fields {}", keys.join(", "))
}
