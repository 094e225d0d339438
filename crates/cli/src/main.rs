//! The `loopscope` command: a thin shell around the studio's use cases.

mod ask;
mod commands;
mod destination;
mod follow;
mod hook;
mod opening;
mod options;
mod output;
mod redacting;
mod show;
mod updating;

use std::ffi::OsString;
use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use loopscope_studio::{Result, start_logging};

use crate::commands::Command;
use crate::output::Output;

/// A local studio for AI-agent loops: see where a run stalled, and fork it from any round.
///
/// In a terminal, `loopscope` alone starts the studio and opens it in a browser.
///
/// Runs are kept in the folder that LOOPSCOPE_HOME names, or else in the platform's data folder.
#[derive(Parser)]
#[command(name = "loopscope", version, max_term_width = 100)]
struct Cli {
    /// Print one JSON value on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Log what is being done on standard error
    #[arg(long, short, global = true)]
    verbose: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    OnStore(Box<Command>),
    Hook(Box<hook::Args>),
    /// Print a script that completes this command in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::try_parse_from(arguments()).unwrap_or_else(|error| {
        hook::excuse(&error);
        error.exit()
    });
    start_logging(cli.verbose);
    let output = Output::new(cli.json);
    let done = match cli.action {
        Action::OnStore(command) => run(*command, &output).await,
        Action::Hook(args) => args.run(&output).await,
        Action::Completions { shell } => output.answer(&completions(shell), String::clone),
    };
    output.finish(done)
}

/// A person who types the bare command gets `open`. A script gets the usage error, since a server
/// would keep it waiting for ever.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.len() == 1 && stdin().is_terminal() && stdout().is_terminal() {
        words.push("open".into());
    }
    words
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "loopscope", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

async fn run(command: Command, output: &Output) -> Result<()> {
    let studio = opening::open_studio(output).await?;
    let work = async {
        if updating::is_needed_by(&command) {
            updating::update(&studio, output).await?;
        }
        command.run(&studio, output).await
    };
    let done = work.await;
    studio.close().await;
    // The operating system reclaims a large run's memory much faster than dropping it would.
    std::mem::forget(studio);
    done
}
