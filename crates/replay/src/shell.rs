//! Shell commands whose output is kept: checks, and a loop's tools.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use tokio::process::Command;

use crate::{ProcessTree, windows};

/// Of a longer output, half of this is kept from each end.
const LONGEST_OUTPUT_BYTES: u64 = 1 << 20;

pub struct ShellOutput {
    /// `None` if it had to be stopped. A command that a signal ended has -1.
    pub code: Option<i32>,
    pub text: String,
    pub log: String,
}

impl ShellOutput {
    /// Whether the shell could not find or start the command.
    pub fn was_not_run(&self) -> bool {
        matches!(self.code, Some(126 | 127 | windows::NOT_FOUND))
    }
}

/// Runs `command` with `input`. Standard error is its log if it `keeps_log`, and else output.
pub async fn run_shell(
    mut command: Command,
    input: &str,
    keeps_log: bool,
    timeout: Duration,
) -> io::Result<ShellOutput> {
    // Files, because a pipe stays open for as long as anything that the command started lives.
    let (mut given, text, log) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    given.write_all(input.as_bytes())?;
    given.rewind()?;
    let errors = if keeps_log { &log } else { &text };
    command.stdin(given).stdout(text.try_clone()?).stderr(errors.try_clone()?);
    let mut tree = ProcessTree::spawn(&mut command, false)?;
    let status = tokio::time::timeout(timeout, tree.wait()).await.ok().transpose()?;
    tree.end().await;
    let code = status.map(|status| status.code().unwrap_or(-1));
    Ok(ShellOutput { code, text: read_output(text)?, log: read_output(log)? })
}

/// What a process wrote to `file`, or both ends of it if that is very much.
pub fn read_output(mut file: File) -> io::Result<String> {
    let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
    file.rewind()?;
    if size > LONGEST_OUTPUT_BYTES {
        Read::by_ref(&mut file).take(LONGEST_OUTPUT_BYTES / 2).read_to_end(&mut bytes)?;
        bytes.extend(format!("\n[{} bytes left out]\n", size - LONGEST_OUTPUT_BYTES).bytes());
        file.seek(SeekFrom::Start(size - LONGEST_OUTPUT_BYTES / 2))?;
    }
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().into())
}
