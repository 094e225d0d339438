//! A child process whose whole tree ends with it, and with us, however either of us dies.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Waits for its input to close, which also happens when we are killed, and then ends the process
/// `$1`, its group and its descendants. After `exited` the number may be another process's, so
/// only the group is signalled.
const WATCHDOG: &str = r#"
trap '' INT HUP TERM
tree() {
  echo "$1"
  for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do tree "$child"; done
}
read -r state
targets="-$1"
[ "$state" = exited ] || targets="$targets $(tree "$1")"
signal() {
  found=1
  for target in $targets; do kill -s "$1" -- "$target" && found=0; done
  return $found
}
signal TERM
tries=0
while [ $tries -lt 20 ] && signal 0; do sleep 0.1; tries=$((tries + 1)); done
signal KILL
"#;

/// Dropping it ends the tree too.
#[derive(Debug)]
pub struct ProcessTree {
    child: Child,
    watchdog: Option<Child>,
}

impl ProcessTree {
    /// A process that `reads_terminal` stays in our group, since only that group may read it.
    pub fn spawn(command: &mut Command, reads_terminal: bool) -> io::Result<Self> {
        #[cfg(unix)]
        if !reads_terminal {
            command.process_group(0);
        }
        let mut child = command.kill_on_drop(cfg!(windows)).spawn()?;
        let watchdog = child.id().filter(|_| cfg!(unix)).map(watchdog).transpose();
        if watchdog.is_err() {
            let _ = child.start_kill();
        }
        Ok(Self { child, watchdog: watchdog? })
    }

    /// The process itself, for its pipes.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Waits for the process to exit. What it started runs on until [`Self::end`].
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Asks what is left of the tree to stop, and kills it after two seconds.
    pub async fn end(mut self) {
        let has_exited = matches!(self.child.try_wait(), Ok(Some(_)));
        if let Some(mut watchdog) = self.watchdog.take() {
            if let Some(mut input) = watchdog.stdin.take().filter(|_| has_exited) {
                let _ = input.write_all(b"exited\n").await;
            }
            let _ = tokio::join!(watchdog.wait(), self.child.wait());
        } else if let Some(id) = self.child.id() {
            let mut kill = Command::new("taskkill");
            let _ = kill.args(["/T", "/F", "/PID", &id.to_string()]).output().await;
        }
    }
}

fn watchdog(id: u32) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG, "loopscope-watchdog", &id.to_string()]);
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
