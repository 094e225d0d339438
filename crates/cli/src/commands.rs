//! The commands, a module each.

use clap::Subcommand;
use loopscope_studio::{Result, RunChoice, Studio};

use crate::output::Output;

/// Each module has an `Args`, whose documentation is its help and whose `run` does the work.
macro_rules! commands {
    ($($variant:ident: $module:ident,)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
                match self {
                    $(Self::$variant(args) => Box::pin(args.run(studio, output)).await,)*
                }
            }
        }
    };
}

mod answer;
mod bisect;
mod cancel;
mod changes;
mod check;
mod cohorts;
mod compare;
mod costs;
mod delete;
mod diagnose;
mod doctor;
mod edit;
mod events;
mod experiment;
mod export;
mod fork;
mod import;
mod mcp;
mod metrics;
mod models;
mod open;
mod outcomes;
mod patterns;
mod pause;
mod presets;
mod provenance;
mod record;
mod report;
mod resume;
mod review;
mod run;
mod runs;
mod search;
mod serve;
mod state;
mod sweep;
mod watch;
mod whatif;

commands! {
    Open: open,
    Import: import,
    Serve: serve,
    Runs: runs,
    Metrics: metrics,
    Events: events,
    State: state,
    Changes: changes,
    Search: search,
    Diagnose: diagnose,
    Patterns: patterns,
    Costs: costs,
    Provenance: provenance,
    Review: review,
    Whatif: whatif,
    Fork: fork,
    Bisect: bisect,
    Record: record,
    Run: run,
    Pause: pause,
    Resume: resume,
    Answer: answer,
    Cancel: cancel,
    Models: models,
    Sweep: sweep,
    Experiment: experiment,
    Presets: presets,
    Outcomes: outcomes,
    Compare: compare,
    Cohorts: cohorts,
    Report: report,
    Export: export,
    Check: check,
    Mcp: mcp,
    Edit: edit,
    Delete: delete,
    Doctor: doctor,
    Watch: watch,
}

pub async fn chosen_ids(studio: &Studio, choice: &RunChoice) -> Result<Vec<String>> {
    Ok(studio.list().chosen(choice).await?.into_iter().map(|run| run.id).collect())
}

/// Resolves when the user presses Ctrl-C or the system asks us to stop.
pub async fn interruption() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            return tokio::select! {
                _ = tokio::signal::ctrl_c() => {}
                _ = terminate.recv() => {}
            };
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}
