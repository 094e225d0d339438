//! A command of the user's that decides how a run turned out.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use loopscope_trace::{End, EndStatus, OutcomeBasis, Redactor, Verification};
use serde_json::json;

use crate::{Ending, Journal, ShellOutput, run_shell, shell_command};

const LONGEST_OUTPUT_CHARS: usize = 2000;

/// Runs `command` in `folder` if the run ran its course, and gives the ending that follows. The
/// command finds the run's events in the file that `LOOPSCOPE_TRACE` names.
pub(crate) async fn verify(
    journal: &mut Journal,
    command: &str,
    folder: &Path,
    ending: Ending,
    redactor: &Redactor,
) -> Ending {
    let Ending::Done(end) = ending else { return ending };
    let cancellation = journal.host().cancellation().clone();
    let ran = match cancellation.run_until_cancelled(run(journal, command, folder)).await {
        None => return Ending::Cancelled,
        Some(Ok(ran)) => ran,
        Some(Err(error)) => return Ending::Broke(format!("the check could not be run: {error}")),
    };
    let output = redactor.hide_known_in_end(&ran.text, LONGEST_OUTPUT_CHARS);
    if ran.was_not_run() {
        return Ending::Broke(format!("the check could not be run: {output}"));
    }
    let passed = ran.code == Some(0);
    let detail = Some(json!({"exit_status": ran.code, "output": output}));
    journal.push(journal.event(Verification {
        passed: Some(passed),
        detail,
        ..Verification::default()
    }));
    let status = match end.status {
        _ if passed => EndStatus::Succeeded,
        stopped @ (EndStatus::BudgetExceeded | EndStatus::Blocked) => stopped,
        _ => EndStatus::Failed,
    };
    let verdict = if passed { "The check passed." } else { "The check failed." };
    let reason = Some(end.reason.map_or(verdict.into(), |reason| format!("{verdict} {reason}")));
    Ending::Done(End { status, reason, basis: Some(OutcomeBasis::Verified), ..end })
}

async fn run(journal: &Journal, command: &str, folder: &Path) -> std::io::Result<ShellOutput> {
    let mut trace = std::io::BufWriter::new(tempfile::NamedTempFile::new()?);
    writeln!(trace, "{}", json!(journal.header().to_line()))?;
    for event in journal.events() {
        writeln!(trace, "{}", json!(event))?;
    }
    trace.flush()?;
    let mut shell = shell_command(command);
    shell.current_dir(folder).env("LOOPSCOPE_TRACE", trace.get_ref().path());
    run_shell(shell, "", false, Duration::MAX).await
}
