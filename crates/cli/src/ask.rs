//! Putting questions to the user at the terminal.

use std::io::{IsTerminal, stderr, stdin};

use loopscope_studio::{Answer, Error, Question, Result, Topic};
use tokio::sync::oneshot;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show what it would do and cost
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
}

impl Consent {
    /// Fails unless the user agrees to start `what`, such as "the fork".
    pub async fn obtain(&self, output: &Output, what: &str) -> Result<()> {
        let hint = format!("Add --yes to start {what}.");
        self.ask(output, &format!("Start {what}?"), "nothing was started", &hint).await
    }

    /// Fails unless the user agrees to a change that they have been shown.
    pub async fn obtain_for_change(&self, output: &Output) -> Result<()> {
        self.ask(output, "Make this change?", "nothing was changed", "Add --yes to make it.").await
    }

    async fn ask(&self, output: &Output, question: &str, refusal: &str, hint: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !is_interactive() {
            let message = format!("{refusal}, because there is no terminal to confirm at");
            return Err(Error::usage(message).hint(hint));
        }
        output.note(format!("{question} [y/N]"));
        match read_line().await.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::failed(refusal)),
        }
    }
}

pub fn is_interactive() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// The next line that the user types. It is read on its own thread, since a read cannot be
/// cancelled.
pub fn read_line() -> oneshot::Receiver<String> {
    let (sender, line) = oneshot::channel();
    std::thread::spawn(move || {
        stdin().lines().next().and_then(std::io::Result::ok).map(|it| sender.send(it))
    });
    line
}

pub fn how_to_answer(question: &Question, id: &str, can_type: bool) -> String {
    let (typed, flags) = match question.topic {
        Topic::ToolResult { .. } => (
            "Type the result, or /error TEXT, /simulate or /stop:",
            "TEXT, or with --error TEXT, --simulate or --stop",
        ),
        Topic::Brake { .. } => (
            "Press Enter to go on, type advice for the agent, or type /stop:",
            "--continue, or with advice for the agent, or --stop",
        ),
        Topic::ReplayMiss { .. } => (
            "Type /continue to go on with live models from here, or press Enter to stop:",
            "--continue or --stop",
        ),
        Topic::Person => ("Type your answer, or /stop:", "TEXT, or with --stop"),
    };
    if can_type {
        typed.into()
    } else {
        format!("The run is waiting. Answer in the window, or with: loopscope answer {id} {flags}")
    }
}

pub fn typed_answer(question: &Question, line: String) -> Answer {
    match (line.trim(), &question.topic) {
        ("/stop", _) | ("", Topic::ReplayMiss { .. }) => Answer::Stop,
        ("/continue", _) | ("", Topic::Brake { .. }) => Answer::Continue,
        ("/simulate", _) => Answer::Simulate,
        (typed, _) => match typed.strip_prefix("/error") {
            Some(text) => Answer::Error { text: text.trim().into() },
            None => Answer::Text { text: line },
        },
    }
}
