//! The `.eval` form of a log: a ZIP archive with the header and each sample as a JSON file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use crate::formats::Container;
use crate::{MAX_EXPANSION, MAX_RECORD_BYTES, Record};

pub(in crate::formats) const CONTAINER: Container =
    Container { recognises, records: |path| Container::whole(records(path)) };

/// A log that is still being written has only the second.
const HEADERS: [&str; 2] = ["header.json", "_journal/start.json"];
/// Small archives compress at any ratio and do no harm.
const UNCHECKED_BYTES: u64 = 64 << 20;
/// The members are held in memory together.
const MAX_BYTES: u64 = 4 << 30;
/// Where the name of a ZIP's first member begins.
const NAME_OFFSET: usize = 30;

fn recognises(head: &[u8]) -> bool {
    let name = head.get(NAME_OFFSET..).unwrap_or_default();
    let known = ["_journal/", "samples/", "header.json", "summaries.json", "reductions.json"];
    head.starts_with(b"PK\x03\x04") && known.iter().any(|known| name.starts_with(known.as_bytes()))
}

fn records(path: &Path) -> Result<Vec<Record>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    let mut archive = ZipArchive::new(BufReader::new(file))
        .map_err(|error| format!("this Inspect log is damaged or cut short: {error}"))?;
    let header = HEADERS.into_iter().find(|name| archive.index_for_name(name).is_some());
    let is_sample = |name: &&str| name.starts_with("samples/") && name.ends_with(".json");
    let mut names: Vec<_> = archive.file_names().filter(is_sample).map(str::to_owned).collect();
    names.sort_by_cached_key(|name| order(name));
    names.splice(..0, header.map(str::to_owned));

    let mut allowed = size.saturating_mul(MAX_EXPANSION).clamp(UNCHECKED_BYTES, MAX_BYTES);
    let mut records = Vec::new();
    for (line, name) in (1..).zip(&names) {
        // The sizes that an archive states may be false, so only what comes out is counted.
        let mut bytes = Vec::new();
        let limit = allowed.min(MAX_RECORD_BYTES as u64);
        let read = archive.by_name(name).map_err(std::io::Error::from);
        let read = read.and_then(|member| member.take(limit + 1).read_to_end(&mut bytes));
        allowed = allowed.checked_sub(bytes.len() as u64).ok_or_else(|| {
            format!(
                "it expands to over {MAX_EXPANSION} times its size or over {} GiB, which is the \
                 limit; if it is a real log, unzip it and import the folder",
                MAX_BYTES >> 30
            )
        })?;
        let text = match read {
            Err(error) => unreadable(name, &error.to_string()),
            Ok(len) if len > MAX_RECORD_BYTES => unreadable(
                name,
                &format!("it is larger than {} MiB, the limit", MAX_RECORD_BYTES >> 20),
            ),
            Ok(_) => String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()),
        };
        records.push(Record { line, text });
    }
    Ok(records)
}

fn unreadable(name: &str, cause: &str) -> String {
    serde_json::json!({ (Container::UNREADABLE): format!("{name:.100} cannot be read: {cause}") })
        .to_string()
}

/// The archive has samples in the order in which they finished. Sort them as a `.json` log does: by
/// epoch, then by id.
fn order(name: &str) -> (Option<u64>, Option<u64>, String) {
    let stem = name.trim_start_matches("samples/").trim_end_matches(".json");
    let (id, epoch) = stem.rsplit_once("_epoch_").unwrap_or((stem, ""));
    (epoch.parse().ok(), id.parse().ok(), id.into())
}
