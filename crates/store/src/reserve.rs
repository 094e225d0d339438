//! Disk space that the store sets aside, so that runs can be read and deleted on a full disk.
//!
//! SQLite needs room to open a store, to log a deletion and to move its log into the database.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::home::create_private;

const SMALLEST_BYTES: u64 = 256 << 10;
const LARGEST_BYTES: u64 = 64 << 20;
/// A deletion logs about one page for every few hundred that it frees.
const STORE_BYTES_PER_BYTE: u64 = 100;
/// The log fills and empties all the time, so the reserve follows it down only after this much.
const SLACK_BYTES: u64 = 16 << 20;
/// Enough for the index of the log, which is made whenever the store is opened.
const BYTES_TO_OPEN: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) struct Reserve {
    path: PathBuf,
    database: PathBuf,
}

impl Reserve {
    pub fn beside(database: &Path) -> Self {
        Self { path: database.with_extension("reserve"), database: database.into() }
    }

    /// Sets aside what the database's file will need to grow to `store_bytes`, if it is shorter.
    pub fn cover(&self, store_bytes: u64) -> io::Result<()> {
        match store_bytes.saturating_sub(len(&self.database)) {
            0 => Ok(()),
            pending => self.resize(self.usual_bytes() + pending, SLACK_BYTES),
        }
    }

    /// Grows to the usual size, if the disk has the room.
    pub fn fill(&self) {
        let _ = self.resize(self.usual_bytes(), u64::MAX);
    }

    /// Takes the usual size, unless the log still holds pages for the database.
    pub fn settle(&self) {
        if len(&self.database.with_extension("db-wal")) == 0 {
            let _ = self.resize(self.usual_bytes(), 0);
        }
    }

    /// Hands over what was set aside for the log's pages, just before they are moved.
    pub fn give_room_to_close(&self) {
        if len(&self.path) > self.usual_bytes() {
            let _ = self.resize(self.usual_bytes(), 0);
        }
    }

    /// Says whether there was anything to give.
    pub fn give_room_to_open(&self) -> bool {
        let held = len(&self.path);
        held > 0 && self.resize(held.saturating_sub(BYTES_TO_OPEN), 0).is_ok()
    }

    pub fn release(&self) {
        let _ = self.resize(0, 0);
    }

    fn usual_bytes(&self) -> u64 {
        (SMALLEST_BYTES + len(&self.database) / STORE_BYTES_PER_BYTE).min(LARGEST_BYTES)
    }

    /// After a failure the reserve is as it was.
    fn resize(&self, wanted: u64, slack: u64) -> io::Result<()> {
        let held = len(&self.path);
        if (wanted..=wanted.saturating_add(slack)).contains(&held) {
            return Ok(());
        }
        create_private(&self.path)?;
        if held > wanted {
            return File::options().write(true).open(&self.path)?.set_len(wanted);
        }
        let mut file = File::options().append(true).open(&self.path)?;
        append_noise(&mut file, wanted - held).inspect_err(|_| _ = file.set_len(held))
    }
}

/// Zeros would take no room on a file system that compresses.
fn append_noise(file: &mut File, mut bytes: u64) -> io::Result<()> {
    let mut block = vec![0; bytes.min(SMALLEST_BYTES) as usize];
    blake3::Hasher::new().finalize_xof().fill(&mut block);
    while bytes > 0 {
        let piece = &block[..bytes.min(SMALLEST_BYTES) as usize];
        file.write_all(piece)?;
        bytes -= piece.len() as u64;
    }
    Ok(())
}

fn len(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}
