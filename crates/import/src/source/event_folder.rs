//! The folder in which OpenHands keeps a conversation, with one file for each event.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Item, Problem, Record, read_document};
use crate::formats::is_openhands_event;

const EVENTS: &str = "events";
/// Beside the events: the SDK's settings and totals.
const STATE: &str = "base_state.json";
/// Beside the events: copies of them in pages.
const CACHE: &str = "event_cache";

/// The folder of events that `file` is a part of, or describes. All its files are one source.
pub fn event_folder_of(file: &Path) -> Option<PathBuf> {
    let (name, parent) = (file.file_name()?.to_str()?, file.parent()?);
    let folder = match name {
        STATE | "metadata.json" | "meta.json" => parent.join(EVENTS),
        _ if parent.ends_with(CACHE) => parent.with_file_name(EVENTS),
        _ if parent.ends_with(EVENTS) && number(name).is_some() => parent.to_owned(),
        _ => return None,
    };
    Some(folder)
}

/// Whether one of the first events in `folder` is one of OpenHands.
pub fn is_event_folder(folder: &Path) -> bool {
    let is_event = |file: &PathBuf| parsed(file).is_some_and(|event| is_openhands_event(&event));
    folder.ends_with(EVENTS)
        && folder.symlink_metadata().is_ok_and(|it| it.is_dir())
        && event_files(folder).iter().take(8).any(is_event)
}

/// The files that are read for `folder`, in order.
pub fn files_of_event_folder(folder: &Path) -> Vec<PathBuf> {
    let state = folder.with_file_name(STATE);
    let is_plain_file = state.symlink_metadata().is_ok_and(|it| it.is_file());
    event_files(folder).into_iter().chain(is_plain_file.then_some(state)).collect()
}

pub(super) fn items(folder: &Path) -> impl Iterator<Item = Item> {
    files_of_event_folder(folder).into_iter().filter_map(|file| {
        if file.ends_with(STATE) {
            // Its settings may hold keys, so only the totals are taken.
            let stats = parsed(&file)?.get_mut("stats")?.take();
            let text = json!({"kind": "ConversationStats", "stats": stats}).to_string();
            return Some(Item::Record(Record { line: 1, text }));
        }
        let name = file.file_name()?.to_string_lossy();
        Some(match read_document(&file) {
            Ok(record) => Item::Record(record),
            Err(Problem { line, message }) => {
                Item::Problem(Problem { line, message: format!("{name}: {message}") })
            }
        })
    })
}

fn parsed(file: &Path) -> Option<Value> {
    read_document(file).ok()?.parse().ok()
}

/// Links are left out, since they could lead anywhere.
fn event_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let mut numbered: Vec<_> =
        files.filter_map(|file| Some((number(file.file_name().to_str()?)?, file.path()))).collect();
    numbered.sort();
    numbered.into_iter().map(|(_, path)| path).collect()
}

/// The number in `7.json`, or in the SDK's `event-00007-ID.json`.
fn number(name: &str) -> Option<u64> {
    let stem = name.strip_suffix(".json")?;
    stem.strip_prefix("event-").map_or(Some(stem), |rest| rest.split('-').next())?.parse().ok()
}
