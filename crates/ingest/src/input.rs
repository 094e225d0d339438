//! Content that can be read from its start more than once, and its records in batches.

use std::fs::File;
use std::io::{self, Cursor, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopscope_import::{
    Format, Item, OpenError, Position, Problem, Record, Source, files_of_event_folder,
    is_event_folder,
};
use loopscope_trace::{ContentHash, Timestamp};
use serde::{Deserialize, Serialize};

use crate::walk::is_named_like_a_trace;
use crate::{FileOutcome, Result};

/// How much is read, derived and committed at a time.
const BATCH_BYTES: usize = 4 << 20;
/// What a record or a problem takes in memory beside its text, once it is an event.
const BYTES_PER_ITEM: usize = 128;

/// Who sent something to a receiver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    /// Someone who showed the token.
    Trusted,
    /// Anyone on this machine, who may not change a run that came from a file or an execution.
    Anonymous,
}

/// What posted events are stored under, before the id of their run.
pub(crate) const POSTED: &str = "/v1/events";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    File,
    /// Standard input, an upload or posted events, whose name says little about what it holds.
    Stream,
    /// Events that were posted without the token, by anyone on this machine.
    Anonymous,
}

#[derive(Clone)]
pub(crate) struct Input {
    pub name: String,
    content: Content,
}

#[derive(Clone)]
enum Content {
    File(PathBuf),
    /// A copy of a stream, in a file that has no name.
    Copy(Arc<File>),
    Bytes(Arc<[u8]>, Origin),
}

/// A file's size and time, which show that it has changed without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub size: u64,
    pub modified: Option<Timestamp>,
}

impl FileStamp {
    /// A database's changes go to its write-ahead log first, so that counts as part of it.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let own = path.metadata().ok()?;
        let files: Vec<_> = if own.is_dir() {
            files_of_event_folder(path).iter().filter_map(|file| file.metadata().ok()).collect()
        } else {
            let mut log = path.as_os_str().to_owned();
            log.push("-wal");
            [own].into_iter().chain(std::fs::metadata(log).ok().filter(|it| it.len() > 0)).collect()
        };
        Some(Self {
            size: files.iter().map(|it| it.len()).sum(),
            modified: files.iter().filter_map(|it| it.modified().ok()).max().map(Timestamp::from),
        })
    }
}

impl Input {
    pub fn of_file(path: PathBuf) -> Self {
        Self { name: path.to_string_lossy().into(), content: Content::File(path) }
    }

    pub fn of_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), content: Content::Bytes(bytes.into(), Origin::Stream) }
    }

    pub(crate) fn of_post(name: &str, bytes: Vec<u8>, origin: Origin) -> Self {
        Self { name: name.into(), content: Content::Bytes(bytes.into(), origin) }
    }

    pub(crate) fn origin(&self) -> Origin {
        match self.content {
            Content::File(_) => Origin::File,
            Content::Copy(_) => Origin::Stream,
            Content::Bytes(_, origin) => origin,
        }
    }

    /// A file, or else a copy, made in `scratch`, of standard input or a pipe.
    pub async fn of_path(
        path: &Path,
        scratch: &Path,
    ) -> Result<std::result::Result<Self, Problem>> {
        let (path, scratch) = (path.to_owned(), scratch.to_owned());
        let open = move || -> io::Result<Self> {
            let is_stdin = path == Path::new("-");
            if !is_stdin && (path.metadata()?.is_file() || is_event_folder(&path)) {
                return Ok(Self::of_file(path.canonicalize()?));
            }
            let _span = tracing::debug_span!("copy_stream", path = ?path).entered();
            let mut copy = tempfile::tempfile_in(scratch)?;
            match is_stdin {
                true => io::copy(&mut io::stdin().lock(), &mut copy)?,
                false => io::copy(&mut open_stream(&path)?, &mut copy)?,
            };
            Ok(Self { name: "standard input".into(), content: Content::Copy(Arc::new(copy)) })
        };
        let opened = tokio::task::spawn_blocking(open).await?;
        Ok(opened.map_err(|error| OpenError::Io(error).to_problem()))
    }

    pub fn path(&self) -> Option<&Path> {
        if let Content::File(path) = &self.content { Some(path) } else { None }
    }

    /// Says in `outcome` why it cannot be opened, unless it is plainly not meant as a trace.
    pub fn note_refusal(&self, error: &OpenError, is_in_folder: bool, outcome: &mut FileOutcome) {
        outcome.is_skipped = is_in_folder
            && !matches!(error, OpenError::Io(_))
            && !self.path().is_some_and(is_named_like_a_trace);
        outcome.report(Vec::from_iter((!outcome.is_skipped).then(|| error.to_problem())));
    }

    /// Starts reading. A copy's readers share one position, so only the newest may be used.
    pub fn open(&self) -> std::result::Result<Option<Source>, OpenError> {
        match &self.content {
            Content::File(path) => Source::open(path),
            Content::Bytes(bytes, _) => Source::from_reader(Cursor::new(bytes.clone())),
            Content::Copy(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Source::from_reader(file)
            }
        }
    }
}

/// A device such as `/dev/zero` would fill the disk.
fn open_stream(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;
        let kind = path.metadata()?.file_type();
        if (kind.is_char_device() || kind.is_block_device()) && path != Path::new("/dev/null") {
            return Err(io::Error::other("it is a device, not a file or a pipe"));
        }
    }
    File::open(path)
}

/// Consecutive records of a source.
pub(crate) struct Batch {
    pub format: &'static Format,
    pub records: Vec<Record>,
    pub hashes: Vec<ContentHash>,
    pub problems: Vec<Problem>,
    /// The record that the source ends in the middle of.
    pub unfinished: Option<Problem>,
    /// Where the batch ends, in a file that can be resumed there.
    pub position: Option<Position>,
    pub is_last: bool,
}

impl Batch {
    pub fn of(format: &'static Format, records: Vec<Record>) -> Self {
        let hashes = records.iter().map(|record| ContentHash::of(&record.text)).collect();
        let problems = Vec::new();
        Self { format, records, hashes, problems, unfinished: None, position: None, is_last: true }
    }

    pub fn read(source: &mut Source) -> Self {
        Self::read_up_to(source, BATCH_BYTES)
    }

    pub fn read_up_to(source: &mut Source, max_bytes: usize) -> Self {
        let (mut records, mut problems, mut unfinished) = (Vec::new(), Vec::new(), None);
        let (mut bytes, mut is_last) = (0, false);
        while bytes < max_bytes && !is_last {
            bytes += BYTES_PER_ITEM;
            match source.next() {
                Some(Item::Record(record)) => {
                    bytes += record.text.len();
                    records.push(record);
                }
                Some(Item::Problem(problem)) => problems.push(problem),
                Some(Item::Unfinished(problem)) => unfinished = Some(problem),
                None => is_last = true,
            }
        }
        let position = Source::position(source);
        Self { problems, unfinished, position, is_last, ..Self::of(source.format(), records) }
    }
}
