//! `loopscope hook`, which never opens the store and never fails an agent's session.

mod install;

use std::io::{IsTerminal, Read, stdin};
use std::time::Duration;

use loopscope_studio::{Error, HookRules, Hooks, Result, default_home, hook_warning};
use loopscope_trace::BrakeAction;
use serde_json::Value;

use self::install::Place;
use crate::options::{BrakeOptions, ReadingOptions, named};
use crate::output::Output;

/// After this, the session goes on without an answer. Both agents would wait longer.
const DEADLINE: Duration = Duration::from_secs(20);

/// Enforce brakes inside ordinary Claude Code and Codex sessions
///
/// `hook install` sets it up. The agent then runs this before each tool call, with the call on
/// standard input. Whatever goes wrong in it, the session goes on with a warning.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    rules: RuleOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the change to an agent's settings that adds the hook, then make it
    Install {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        rules: Box<RuleOptions>,
    },
    /// Take the hook out of an agent's settings again
    Uninstall(Place),
    /// Keep one session in memory; the hook starts this by itself
    #[command(hide = true)]
    Serve { key: String },
}

#[derive(clap::Args)]
struct RuleOptions {
    #[command(flatten)]
    brakes: BrakeOptions,
    /// What a tripped brake does. An agent that ignores a nudge is stopped
    #[arg(long, value_name = "stop|nudge", default_value = "stop", value_parser = named::<BrakeAction>)]
    on_brake: BrakeAction,
    /// Send the agent back, once a turn, if its report contradicts its last check
    #[arg(long)]
    check_report: bool,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl RuleOptions {
    async fn to_rules(&self) -> Result<HookRules> {
        let (home, choice, reading) =
            (default_home()?, self.brakes.choice(), self.reading.settings());
        HookRules::new(&home, &choice, self.on_brake, self.check_report, reading).await
    }
}

impl Args {
    pub async fn run(self, output: &Output) -> Result<()> {
        match self.action {
            Some(Action::Install { place, rules }) => {
                place.change(Some(&rules.to_rules().await?), output).await
            }
            Some(Action::Uninstall(place)) => place.change(None, output).await,
            Some(Action::Serve { key }) => Hooks::open(&default_home()?)?.serve(&key),
            None if stdin().is_terminal() => Err(Error::usage(
                "an agent runs this command, with its tool call on standard input",
            )
            .hint("Set it up with `loopscope hook install`.")),
            None => {
                let answer =
                    match tokio::time::timeout(DEADLINE, tokio::spawn(answer(self.rules))).await {
                        Ok(joined) => joined.unwrap_or_else(|panic| Err(panic.into())),
                        Err(_) => Err(Error::failed("it took too long")),
                    };
                finish(answer, output)
            }
        }
    }
}

async fn answer(options: RuleOptions) -> Result<Option<Value>> {
    let read = || {
        let mut input = Vec::new();
        stdin().read_to_end(&mut input).map(|_| input).map_err(Error::failed)
    };
    let input = tokio::task::spawn_blocking(read).await??;
    let (rules, hooks) = (options.to_rules().await?, Hooks::open(&default_home()?)?);
    tokio::task::spawn_blocking(move || hooks.answer(rules, &input)).await?
}

/// Wrong usage ends a command with status 2, which to an agent means "block this call". So if an
/// agent ran the hook with wrong options, this warns and exits instead.
pub fn excuse(error: &clap::Error) {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let mut names = words.iter().filter(|word| !word.to_string_lossy().starts_with('-'));
    let is_hook = names.next().is_some_and(|name| name == "hook")
        && names.next().is_none_or(|name| name != "install" && name != "uninstall");
    if is_hook && error.use_stderr() && !stdin().is_terminal() {
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        finish(Err(Error::usage(cause)), &Output::new(false))
    }
}

/// Exits with status 0, without waiting for work that has missed the deadline.
fn finish(answer: Result<Option<Value>>, output: &Output) -> ! {
    let answer = answer.unwrap_or_else(|error| {
        output.note(format!("warning: {error}"));
        Some(hook_warning(&error))
    });
    let _ = answer.map(|answer| output.verbatim(&format!("{answer}\n")));
    std::process::exit(0)
}
