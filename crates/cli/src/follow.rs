//! Follows an executing run at the terminal: shows its progress, and asks the user its questions.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use loopscope_studio::{
    Answer, Finished, Interaction, Live, ProgramIo, Question, Result, Running, Status, Studio,
    WaitCause,
};
use tokio::sync::oneshot;

use crate::ask::{how_to_answer, is_interactive, read_line, typed_answer};
use crate::commands::interruption;
use crate::output::Output;
use crate::show;

const POLL_INTERVAL: Duration = Duration::from_millis(150);
const PARTIAL_CHARS: usize = 50;
/// How often a wait is told again where there is no progress line.
const WAIT_INTERVAL: Duration = Duration::from_secs(30);

pub fn interaction(output: &Output) -> Interaction {
    let program_io = if output.is_json() { ProgramIo::OutputToStderr } else { ProgramIo::Shared };
    Interaction { is_unattended: !is_interactive(), program_io }
}

/// Follows `running` to its end, and prints its summary.
pub async fn to_the_end(
    studio: &Studio,
    output: &Output,
    running: Running,
    shows_progress: bool,
) -> Result<()> {
    let finished = follow(studio, output, running, shows_progress, &[]).await?;
    report(output, &finished)
}

/// Follows the run `id` if this process executes it, and otherwise prints its current summary.
pub async fn if_ours(
    studio: &Studio,
    output: &Output,
    id: &str,
    running: Option<Running>,
) -> Result<()> {
    match running {
        Some(running) => to_the_end(studio, output, running, true).await,
        None => output.answer(&studio.summaries().get(id).await?, show::summary),
    }
}

pub fn report(output: &Output, finished: &Finished) -> Result<()> {
    let run = &finished.summary;
    if let Some(reason) = &run.reason {
        output.note(if finished.was_cut_short && run.status != Status::Cancelled {
            format!("error: {reason}")
        } else {
            reason.clone()
        });
    }
    if finished.was_cut_short {
        output.fail();
    }
    output.answer(run, |run| {
        let next = match (&run.parent, run.status) {
            (_, Status::Waiting) => String::new(),
            (Some(parent), _) => {
                format!(
                    "Beside its parent: loopscope compare {} {}",
                    show::argument(&parent.run),
                    run.id
                )
            }
            (None, _) => format!("Its rounds: loopscope metrics {}", run.id),
        };
        format!("{}\n\n{next}", show::summary(run))
    })
}

/// Ctrl-C cancels the run. A program that shares the terminal leaves no room for a progress line.
/// Notices that are among `told` are not repeated.
pub async fn follow(
    studio: &Studio,
    output: &Output,
    running: Running,
    shows_progress: bool,
    told: &[&str],
) -> Result<Finished> {
    let bar = if shows_progress {
        output.progress("{spinner} {elapsed} {wide_msg}")
    } else {
        ProgressBar::hidden()
    };
    let id = running.id().to_owned();
    let mut screen = Screen { output, bar, id: &id, told, notices: 0, question: None, wait: None };
    let mut typing: Option<oneshot::Receiver<String>> = None;
    let mut interrupted = Box::pin(interruption());
    let mut poll = tokio::time::interval(POLL_INTERVAL);
    loop {
        tokio::select! {
            finished = running.finished() => {
                let mut live = studio.executions().live(&id).await?;
                live.has_owner = false;
                let (reply, workspace) = (live.reply.take(), live.workspace.take());
                screen.show(live);
                reply.into_iter().for_each(|reply| output.note(reply));
                workspace.into_iter().for_each(|path| output.note(format!("Its files: {path}")));
                return finished;
            }
            () = &mut interrupted => {
                running.cancel();
                interrupted = Box::pin(interruption());
            }
            line = async { typing.as_mut()?.await.ok() }, if typing.is_some() => {
                typing = None;
                if let Some(question) = screen.question.take() {
                    let answer = line.map_or(Answer::Stop, |line| typed_answer(&question, line));
                    if let Err(error) = studio.executions().answer(&id, &question.id, answer, interaction(output)).await {
                        output.note(error.message);
                    }
                }
            }
            _ = poll.tick() => {
                screen.show(studio.executions().live(&id).await?);
                if screen.question.is_some() && is_interactive() {
                    typing.get_or_insert_with(read_line);
                }
            }
        }
    }
}

struct Screen<'a> {
    output: &'a Output,
    bar: ProgressBar,
    id: &'a str,
    told: &'a [&'a str],
    /// How many of the run's notices have been seen.
    notices: usize,
    question: Option<Question>,
    /// The wait that was last told in a line of its own, and when.
    wait: Option<(WaitCause, Instant)>,
}

impl Screen<'_> {
    fn show(&mut self, live: Live) {
        let asked = self.question.as_ref().map(|question| question.text.as_str());
        for notice in live.notices.iter().skip(self.notices) {
            if !self.told.contains(&notice.as_str()) && asked != Some(notice) {
                self.bar.suspend(|| self.output.note(format!("note: {notice}")));
            }
        }
        self.notices = live.notices.len();
        if let Some(question) = live.question.as_ref().filter(|_| live.question != self.question) {
            // The progress line would erase what the user types.
            self.bar.finish_and_clear();
            self.output.note(format!(
                "{}\n{}",
                question.text,
                how_to_answer(question, self.id, live.has_owner && is_interactive())
            ));
        }
        self.question = live.question;
        let wait =
            live.partial.as_ref().and_then(|partial| Some((partial, partial.wait.as_ref()?)));
        if let Some((partial, wait)) = wait {
            let line = format!("{} ({}) waits: {}", partial.agent, partial.model, wait.text);
            let is_told = |(cause, at): (WaitCause, Instant)| {
                cause == wait.cause && at.elapsed() < WAIT_INTERVAL
            };
            if self.bar.is_hidden() && !self.wait.is_some_and(is_told) {
                self.output.note(show::line(&line, 300));
                self.wait = Some((wait.cause, Instant::now()));
            }
            return self.bar.set_message(show::line(&line, 300));
        }
        self.wait = None;
        if let Some(partial) = live.partial {
            let skipped = partial.text.chars().count().saturating_sub(PARTIAL_CHARS);
            let end: String = partial.text.chars().skip(skipped).collect();
            self.bar.set_message(show::line(
                &format!("{} ({}): {end}", partial.agent, partial.model),
                200,
            ));
        }
    }
}
