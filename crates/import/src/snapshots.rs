//! Folders of numbered JSON files, such as `round-003.json`, that each hold a run's whole state.

use std::path::{Path, PathBuf};

use loopscope_trace::{Event, Snapshot, json};
use serde_json::Value;

use crate::source::read_document;
use crate::{Problem, Record};

/// The name of such a folder.
pub const SNAPSHOT_FOLDER: &str = "snapshots";

#[derive(Debug, Default)]
pub struct Snapshots {
    /// Each snapshot, by round, with the text of its file.
    pub rounds: Vec<(Event, Record)>,
    pub problems: Vec<(PathBuf, Problem)>,
}

/// The round of a file in a folder of snapshots: the last number in its name.
pub fn snapshot_round(path: &Path) -> Option<u32> {
    path.parent()?.file_name().filter(|folder| *folder == SNAPSHOT_FOLDER)?;
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let stem = name.strip_suffix(".json").filter(|stem| !stem.starts_with('.'))?;
    let mut numbers = stem.rsplit(|character: char| !character.is_ascii_digit());
    numbers.find(|digits| !digits.is_empty())?.parse().ok()
}

/// Reads a folder of snapshots. Links are not followed, since they could lead anywhere.
pub fn read_snapshots(folder: &Path) -> Snapshots {
    let mut snapshots = Snapshots::default();
    let is_folder = folder.symlink_metadata().is_ok_and(|it| it.is_dir());
    let entries = is_folder.then(|| folder.read_dir().ok()).flatten().into_iter().flatten();
    let mut files: Vec<_> = entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|entry| Some((snapshot_round(&entry.path())?, entry.path())))
        .collect();
    files.sort();
    for (round, path) in files {
        let is_taken = snapshots.rounds.last().is_some_and(|(last, _)| last.round == Some(round));
        let read = if is_taken {
            Err(Problem { line: None, message: format!("another file has round {round} too") })
        } else {
            read_document(&path).and_then(|record| Ok((snapshot(round, &record)?, record)))
        };
        match read {
            Ok(((event, loss), record)) => {
                snapshots.problems.extend(loss.map(|loss| (path, loss)));
                snapshots.rounds.push((event, record));
            }
            Err(problem) => snapshots.problems.push((path, problem)),
        }
    }
    snapshots
}

/// A file holds the state itself, or a `snapshot` event. What it lost in reading comes with it.
fn snapshot(round: u32, record: &Record) -> Result<(Event, Option<Problem>), Problem> {
    let problem = |message| Problem { line: Some(record.line), message };
    let (Value::Object(mut state), loss) = record.parse_with_loss().map_err(problem)? else {
        return Err(problem("a snapshot must be a JSON object".into()));
    };
    let is_event = state.get("type").is_some_and(|kind| kind == "snapshot")
        || (state.len() == 2 && state.get("round").and_then(json::count).is_some());
    if let Some(Value::Object(inner)) = state.get("state").filter(|_| is_event) {
        state = inner.clone();
    }
    let event = Event::new(format!("snapshot-{round}"), Snapshot { state });
    Ok((Event { round: Some(round), ..event }, loss.map(problem)))
}
