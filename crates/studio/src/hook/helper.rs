//! The process that keeps one session in memory between calls of the hook.
//!
//! The first call binds a socket in the data folder, and starts the helper with that as its standard
//! input. The helper ends with its session, when it has been idle, or when its socket is removed.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use loopscope_trace::ContentHash;
use serde_json::Value;

use super::protocol::{HookEvent, hook_warning};
use super::{Hooks, Request, lock_name};

const LONGEST_IDLE: Duration = Duration::from_secs(15 * 60);
const PACE: Duration = Duration::from_secs(1);
/// The state of a session is kept for this long after it last changed.
const RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// A helper that an earlier build started must not answer for this one.
fn socket_of(hooks: &Hooks, key: &str) -> io::Result<PathBuf> {
    let built = std::env::current_exe()?.metadata()?.modified()?;
    Ok(hooks.file(&format!("{}.sock", ContentHash::of(format!("{key} {built:?}")).short())))
}

pub(super) fn ask(hooks: &Hooks, key: &str, request: &Request) -> io::Result<Option<Value>> {
    let socket = socket_of(hooks, key)?;
    let mut stream = match UnixStream::connect(&socket) {
        Ok(stream) => stream,
        Err(_) if request.input.hook_event_name == HookEvent::SessionEnd => return Ok(None),
        Err(_) => start(hooks, key, &socket)?,
    };
    stream.write_all(&serde_json::to_vec(request)?)?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}

fn start(hooks: &Hooks, key: &str, socket: &Path) -> io::Result<UnixStream> {
    // Parallel tool calls all find that there is no helper.
    let _turn = hooks.home.lock(&lock_name(key)).map_err(io::Error::other)?;
    if let Ok(stream) = UnixStream::connect(socket) {
        return Ok(stream);
    }
    let _ = std::fs::remove_file(socket);
    let listener = UnixListener::bind(socket)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["hook", "serve", key]).env_clear().env("LOOPSCOPE_HOME", hooks.home.path());
    // The agent waits until the hook's output is closed, and may signal the hook's whole group.
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    command.current_dir("/").process_group(0).spawn()?;
    UnixStream::connect(socket)
}

pub(super) fn serve(hooks: &Hooks, key: &str) -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let socket = socket_of(hooks, key)?;
    let identity = || socket.metadata().map(|it| it.ino()).ok();
    let (own, (sender, callers)) = (identity(), mpsc::channel());
    std::thread::spawn(move || {
        listener.incoming().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    let (mut session, mut last_asked) = (hooks.session(key), Instant::now());
    // Callers that are waiting are served even if the socket has gone.
    loop {
        let mut stream = match callers.recv_timeout(PACE) {
            Ok(stream) => stream,
            Err(_) if own.is_none() || identity() != own => return Ok(()),
            Err(RecvTimeoutError::Timeout) if last_asked.elapsed() < LONGEST_IDLE => continue,
            Err(_) => break,
        };
        let Ok(request) = read_request(&mut stream) else { continue };
        let answer = session.answer(&request).unwrap_or_else(|error| Some(hook_warning(&error)));
        let _ = stream.write_all(&serde_json::to_vec(&answer)?);
        drop(stream);
        match request.input.hook_event_name {
            HookEvent::SessionEnd => break,
            // The next tool call reports whatever goes wrong here.
            HookEvent::UserPromptSubmit => drop(session.prepare(&request)),
            _ => {}
        }
        last_asked = Instant::now();
    }
    std::fs::remove_file(&socket)?;
    remove_old_files(&hooks.file(""))
}

fn read_request(stream: &mut UnixStream) -> io::Result<Request> {
    stream.set_read_timeout(Some(5 * PACE))?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

fn remove_old_files(folder: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)?.flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > RETENTION) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
