//! A window opened from Finder has none of the variables that the user's shell sets, such as `PATH`
//! and keys. Forks need them, so the window asks the shell and starts again with them.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Set in the second start, which must not ask again.
const ADOPTED: &str = "LOOPSCOPE_HAS_SHELL_ENVIRONMENT";
/// The marks set the variables apart from what start-up files print. Any shell reads this alike.
const SCRIPT: &str = r"/usr/bin/printf '\0BEGIN\0'; /usr/bin/env -0; /usr/bin/printf 'END\0'";
const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns only if the window was started from a shell, or the shell's variables cannot be had.
pub fn adopt_environment() -> io::Result<()> {
    // Process 1 is launchd, which starts what Finder and the Dock open.
    if parent_id() != 1 || std::env::var_os(ADOPTED).is_some() {
        return Ok(());
    }
    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/zsh".into());
    let variables = environment_of(Command::new(shell), TIMEOUT)?;
    // Setting variables in a running process is unsafe. This keeps the process id.
    let mut again = Command::new(std::env::current_exe()?);
    Err(again.args(std::env::args_os().skip(1)).envs(variables).env(ADOPTED, "1").exec())
}

fn environment_of(mut shell: Command, timeout: Duration) -> io::Result<Vec<(OsString, OsString)>> {
    shell.args(["-i", "-l", "-c", SCRIPT]);
    let mut shell =
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let printed = shell.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(read_variables(BufReader::new(printed))));
    let variables = receiver.recv_timeout(timeout);
    let _ = shell.kill();
    shell.wait()?;
    variables.ok().flatten().ok_or_else(|| io::Error::other("the shell did not list them"))
}

/// Stops at the mark, because an agent that the shell started may keep the pipe open.
fn read_variables(printed: impl BufRead) -> Option<Vec<(OsString, OsString)>> {
    let mut variables = Vec::new();
    for entry in printed.split(0).map_while(Result::ok).skip_while(|it| it != b"BEGIN") {
        if entry == b"END" {
            return Some(variables).filter(|variables| !variables.is_empty());
        }
        if let Some(at) = entry.iter().position(|byte| *byte == b'=') {
            let text = |bytes: &[u8]| OsString::from_vec(bytes.into());
            variables.push((text(&entry[..at]), text(&entry[at + 1..])));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A shell whose start-up file is `profile`.
    fn shell(profile: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("{profile}; eval \"$4\"; exec sleep 600"), "sh"]);
        shell
    }

    #[test]
    fn the_shells_variables_are_read_whatever_else_it_prints() {
        let shell = shell("echo GREETING=hello; export KEY='a=b\nc'");
        let variables = environment_of(shell, Duration::from_secs(300)).unwrap();
        assert!(variables.contains(&("KEY".into(), "a=b\nc".into())));
        assert!(variables.iter().all(|(name, _)| name != "GREETING"));
    }

    #[test]
    fn a_shell_that_hangs_or_ends_early_does_not_hold_up_the_window() {
        assert!(environment_of(shell("exec sleep 600"), Duration::from_millis(50)).is_err());
        assert!(environment_of(shell("exit"), Duration::from_secs(300)).is_err());
    }
}
