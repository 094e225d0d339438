//! A command of the user's that decides how a run turned out.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use loopscope_trace::{End, EndStatus, OutcomeBasis, Redactor, Verification};
use serde_json::json;

use crate::{Ending, Journal, ShellOutput, Workdir, run_shell};

const LONGEST_OUTPUT_CHARS: usize = 2000;

/// Runs `command` in `workdir` if the run ran its course, and gives the ending that follows. The
/// command finds the run's events in the file that `LOOPSCOPE_TRACE` names.
pub(crate) async fn verify(
    journal: &mut Journal,
    command: &str,
    workdir: &Workdir,
    ending: Ending,
    redactor: &Redactor,
) -> Ending {
    let Ending::Done(end) = ending else { return ending };
    let cancellation = journal.host().cancellation().clone();
    let ran = match cancellation.run_until_cancelled(run(journal, command, workdir)).await {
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

async fn run(journal: &Journal, command: &str, workdir: &Workdir) -> std::io::Result<ShellOutput> {
    // The folder for temporary files may be inside the one that was copied.
    let shown = std::env::temp_dir().canonicalize()?;
    let place = workdir.behind(&shown);
    std::fs::create_dir_all(&place)?;
    let mut trace = std::io::BufWriter::new(tempfile::NamedTempFile::new_in(place)?);
    writeln!(trace, "{}", json!(journal.header().to_line()))?;
    for event in journal.events() {
        writeln!(trace, "{}", json!(event))?;
    }
    trace.flush()?;
    let path = shown.join(trace.get_ref().path().file_name().unwrap_or_default());
    let variables = BTreeMap::from([("LOOPSCOPE_TRACE".into(), path.display().to_string())]);
    run_shell(workdir.shell(command, &variables)?, "", false, Duration::MAX).await
}
