//! Runs a program behind a loopback proxy, which records, replays and brakes its model calls.
//!
//! The proxy's handlers only move bytes. Everything that is decided is decided by one
//! [`Session`], which takes their errands in order.

mod agents;
mod collector;
mod exchanges;
mod graph;
mod http;
mod keys;
mod launch;
mod passed_on;
mod program;
mod proxy;
mod relay;
mod session;
mod spans;
mod tape;

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use loopscope_models::Providers;
use loopscope_trace::{Event, Redactor};
use tokio::time::{Instant, sleep_until};

pub(crate) use graph::graph_program;
pub(crate) use launch::Launch;
pub(crate) use passed_on::PassedOn;
pub use program::{Program, ProgramError};
use proxy::Proxy;
use session::Session;
pub use spans::Export;

use crate::check::check_ending;
use crate::fork::Replay;
use crate::{Ending, Flow, HostError, Journal, ProcessTree, Workdir, Workspaces, read_output};

/// How long a program that was refused a call has to tidy up before it is ended.
const LAST_WORDS: Duration = Duration::from_secs(2);
const SHOWN_OUTPUT_CHARS: usize = 1500;

/// What running a program needs from the machine.
#[derive(Clone)]
pub struct Surroundings {
    pub providers: Providers,
    pub redactor: Redactor,
    pub workspaces: Workspaces,
    /// A folder of this run's own, for the copy that it works in and for its output.
    pub scratch: PathBuf,
    pub io: ProgramIo,
    /// Reads the spans that the program exported.
    pub read_spans: fn(&[Export]) -> Vec<Event>,
}

/// Where a program's input comes from and its output goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProgramIo {
    /// It has no input, and the end of its output is kept if it fails.
    #[default]
    Detached,
    /// It shares ours.
    Shared,
    /// It shares ours, but prints only to standard error.
    OutputToStderr,
}

/// Runs `program` in its own folder. The caller closes the journal.
pub async fn record(
    journal: &mut Journal,
    program: &Program,
    surroundings: &Surroundings,
) -> Flow<Ending> {
    let workdir = Workdir::direct(&program.folder);
    let launch = Launch::new(program, &workdir, &surroundings.redactor);
    run_program(journal, &launch, None, surroundings).await
}

pub(crate) async fn run_program(
    journal: &mut Journal,
    launch: &Launch<'_>,
    fork: Option<&Replay<'_>>,
    surroundings: &Surroundings,
) -> Flow<Ending> {
    journal.save().await?;
    let providers = match surroundings.providers.for_program(
        launch.workdir.original().unwrap_or(launch.workdir.path()),
        &launch.command,
        &launch.env,
    ) {
        Ok(providers) => providers,
        Err(reason) => return Ok(Ending::Broke(reason)),
    };
    providers.addresses_from_files().for_each(|text| journal.notice("gateway", text));
    let redirect = launch.workdir.redirect();
    let (proxy, mut errands) =
        match Proxy::start(&providers, &surroundings.redactor, redirect).await {
            Ok(started) => started,
            Err(error) => {
                return Ok(Ending::Broke(format!(
                    "the recorder could not listen on loopback: {error}"
                )));
            }
        };
    let mut tree = match spawn(launch, &proxy, surroundings) {
        Ok(tree) => tree,
        Err(error) => {
            let name = launch.command.first().map_or("", String::as_str);
            return Ok(Ending::Broke(format!("`{name}` could not be started: {error}")));
        }
    };
    tracing::debug!(process = tree.child().id(), "program started");
    let cancellation = journal.host().cancellation().clone();
    let mut session = Session::new(journal, fork);
    let serve = async {
        let mut deadline = None;
        loop {
            let errand = tokio::select! {
                Some(errand) = errands.recv() => errand,
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => return Ok(()),
                else => return Ok(()),
            };
            session.handle(errand).await?;
            deadline = deadline.or(session.has_refused().then(|| Instant::now() + LAST_WORDS));
        }
    };
    let exit: Result<Option<ExitStatus>, HostError> = tokio::select! {
        biased;
        () = cancellation.cancelled() => Ok(None),
        served = serve => served.map(|()| None),
        exit = tree.wait() => Ok(exit.ok()),
    };
    // Calls in flight report how far they got, and then the channel closes.
    proxy.close();
    session.close();
    let drain = async {
        while let Some(errand) = errands.recv().await {
            session.handle(errand).await?;
        }
        Ok(())
    };
    let ((), drained) = tokio::join!(tree.end(), drain);
    let exit = drained.and(exit)?;
    tracing::debug!(exit_status = exit.and_then(|exit| exit.code()), "program ended");
    let ending = session.finish(exit, surroundings.read_spans);
    let ending = if cancellation.is_cancelled() { Ending::Cancelled } else { ending };
    if exit.is_some_and(|exit| !exit.success()) && !matches!(ending, Ending::Done(_)) {
        keep_output(journal, surroundings);
    }
    let _ = std::fs::remove_file(output_path(surroundings));
    check_ending(journal, ending, launch.workdir, &surroundings.redactor).await
}

fn spawn(
    launch: &Launch<'_>,
    proxy: &Proxy,
    surroundings: &Surroundings,
) -> std::io::Result<ProcessTree> {
    let mut command = launch.to_command()?;
    command.envs(proxy.variables());
    match surroundings.io {
        ProgramIo::Shared => {}
        ProgramIo::OutputToStderr => {
            command.stdout(std::io::stderr());
        }
        ProgramIo::Detached => {
            std::fs::create_dir_all(&surroundings.scratch)?;
            let output = File::create(output_path(surroundings))?;
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        }
    }
    ProcessTree::spawn(
        &mut command,
        surroundings.io != ProgramIo::Detached && std::io::stdin().is_terminal(),
    )
}

fn output_path(surroundings: &Surroundings) -> PathBuf {
    surroundings.scratch.join("output.txt")
}

/// Nobody saw what a detached program printed, and it usually says why it failed.
fn keep_output(journal: &mut Journal, surroundings: &Surroundings) {
    let Ok(output) = File::open(output_path(surroundings)).and_then(read_output) else { return };
    let end = surroundings.redactor.hide_known_in_end(&output, SHOWN_OUTPUT_CHARS);
    if !end.is_empty() {
        journal.notice("program_output", format!("The program's output ends:\n{end}"));
    }
}
