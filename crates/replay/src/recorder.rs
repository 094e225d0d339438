//! Runs a program behind a loopback proxy, which records, replays and brakes its model calls.
//!
//! The proxy's handlers only move bytes. Everything that is decided is decided by one
//! [`Session`], which takes their messages in order.

mod agents;
mod collector;
mod exchanges;
mod graph;
mod http;
mod keys;
mod launch;
mod own_replies;
mod passed_on;
mod program;
mod proxy;
mod recorded_calls;
mod relay;
mod session;
mod spans;
mod unrecorded;

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use loopscope_models::Providers;
use loopscope_trace::{Event, Redactor};
use tokio::time::{Instant, sleep_until};

pub(crate) use exchanges::Exchange;
pub(crate) use graph::graph_program;
pub(crate) use launch::Launch;
pub(crate) use passed_on::PassedOn;
pub use program::{Program, ProgramError};
use proxy::Proxy;
use session::Session;
pub use spans::Export;
pub(crate) use unrecorded::given_variables;

use crate::check::check_ending;
use crate::coding_agent::Routing;
use crate::fork::Replay;
use crate::{Ending, Flow, HostError, Journal, ProcessTree, Workdir, Workspaces, read_output};

/// How long a program that was refused a call has to tidy up before it is ended.
const LAST_WORDS: Duration = Duration::from_secs(2);
const SHOWN_OUTPUT_CHARS: usize = 1500;

/// What running a program needs from the machine.
#[derive(Clone)]
pub struct ExecutionContext {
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
    execution_context: &ExecutionContext,
) -> Flow<Ending> {
    let workdir = Workdir::direct(&program.folder);
    let launch = Launch::new(program, &workdir, &execution_context.redactor);
    run_program(journal, launch, None, execution_context).await
}

pub(crate) async fn run_program(
    journal: &mut Journal,
    mut launch: Launch<'_>,
    fork: Option<&Replay<'_>>,
    execution_context: &ExecutionContext,
) -> Flow<Ending> {
    journal.save().await?;
    let folder = launch.workdir.original().unwrap_or(launch.workdir.path());
    let routing = Routing::of(&launch.command, folder);
    let providers =
        match execution_context.providers.for_program(folder, &launch.command, &launch.env) {
            Ok(providers) => routing.iter().fold(providers, |providers, it| it.add_to(providers)),
            Err(reason) => return Ok(Ending::Broke(reason)),
        };
    providers.addresses_from_files().for_each(|text| journal.notice("gateway", text));
    unrecorded::clouds(&launch)
        .into_iter()
        .for_each(|text| journal.notice("unrecorded_service", text));
    journal.save().await?;
    let redirect = launch.workdir.redirect();
    let (proxy, mut messages) =
        match Proxy::start(&providers, &execution_context.redactor, redirect, journal.is_fork())
            .await
        {
            Ok(started) => started,
            Err(error) => {
                return Ok(Ending::Broke(format!(
                    "the recorder could not listen on loopback: {error}"
                )));
            }
        };
    if let Some(obstacle) = routing.as_ref().and_then(Routing::obstacle) {
        journal.notice("gateway", format!("{obstacle}."));
    }
    let routed = routing.as_ref().map(|it| it.apply(&mut launch, proxy.url(), fork.is_some()));
    let _settings = routed.transpose()?;
    // A coding agent would add its input to its task, and wait for it.
    let has_input = routing.is_none() || fork.is_none();
    let mut tree = match spawn(&launch, &proxy, has_input, execution_context) {
        Ok(tree) => tree,
        Err(error) => {
            let name = launch.command.first().map_or("", String::as_str);
            return Ok(Ending::Broke(format!("`{name}` could not be started: {error}")));
        }
    };
    tracing::debug!(process = tree.child().id(), "program started");
    let cancellation = journal.host().cancellation().clone();
    let mut session = Session::new(journal, fork, routing.as_ref().map(Routing::agent));
    let serve = async {
        let mut deadline = None;
        loop {
            let message = tokio::select! {
                Some(message) = messages.recv() => message,
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => return Ok(()),
                else => return Ok(()),
            };
            session.handle(message).await?;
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
        while let Some(message) = messages.recv().await {
            session.handle(message).await?;
        }
        Ok(())
    };
    let ((), drained) = tokio::join!(tree.end(), drain);
    let exit = drained.and(exit)?;
    tracing::debug!(exit_status = exit.and_then(|exit| exit.code()), "program ended");
    let ending = session.finish(exit, execution_context.read_spans);
    let ending = if cancellation.is_cancelled() { Ending::Cancelled } else { ending };
    if exit.is_some_and(|exit| !exit.success()) && !matches!(ending, Ending::Done(_)) {
        keep_output(journal, execution_context);
    }
    let _ = std::fs::remove_file(output_path(execution_context));
    check_ending(journal, ending, launch.workdir, &execution_context.redactor).await
}

fn spawn(
    launch: &Launch<'_>,
    proxy: &Proxy,
    has_input: bool,
    execution_context: &ExecutionContext,
) -> std::io::Result<ProcessTree> {
    let mut command = launch.to_command()?;
    command.envs(proxy.variables());
    if !has_input {
        command.stdin(Stdio::null());
    }
    match execution_context.io {
        ProgramIo::Shared => {}
        ProgramIo::OutputToStderr => {
            command.stdout(std::io::stderr());
        }
        ProgramIo::Detached => {
            std::fs::create_dir_all(&execution_context.scratch)?;
            let output = File::create(output_path(execution_context))?;
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        }
    }
    ProcessTree::spawn(
        &mut command,
        has_input && execution_context.io != ProgramIo::Detached && std::io::stdin().is_terminal(),
    )
}

fn output_path(execution_context: &ExecutionContext) -> PathBuf {
    execution_context.scratch.join("output.txt")
}

/// Nobody saw what a detached program printed, and it usually says why it failed.
fn keep_output(journal: &mut Journal, execution_context: &ExecutionContext) {
    let Ok(output) = File::open(output_path(execution_context)).and_then(read_output) else {
        return;
    };
    let end = execution_context.redactor.hide_known_in_end(&output, SHOWN_OUTPUT_CHARS);
    if !end.is_empty() {
        journal.notice("program_output", format!("The program's output ends:\n{end}"));
    }
}
