//! Runs a check: the command that decides how a fork, a recording or a loop turned out.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use loopscope_analysis::Check;
use loopscope_trace::{
    End, EndStatus, OutcomeBasis, Redactor, Verification, VerificationProblem, json,
};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{Ending, Flow, Halt, Journal, Workdir, run_shell};

const TRACE_VARIABLE: &str = "LOOPSCOPE_TRACE";
/// How much of the end of its output is kept: for agents to read, and after a run for the user.
const LONGEST_DETAIL_CHARS: usize = 4000;
const LONGEST_OUTPUT_CHARS: usize = 2000;

/// What a check is given, beside its command.
pub struct CheckInput<'a> {
    pub workdir: &'a Workdir,
    pub redactor: &'a Redactor,
    pub stdin: &'a str,
    pub variables: BTreeMap<String, String>,
    /// Whether `$LOOPSCOPE_TRACE` names a file of the run's events.
    pub has_trace: bool,
}

pub struct CheckOutput {
    /// `None` if it was stopped at its timeout.
    exit_status: Option<i32>,
    /// Without known keys, and with the paths of the user's own folder in place of the copy's.
    text: String,
}

/// Halts the run if it is cancelled meanwhile, or if the command cannot be started.
pub async fn run_check(
    journal: &Journal,
    check: &Check,
    input: CheckInput<'_>,
) -> Flow<CheckOutput> {
    let CheckInput { workdir, redactor, stdin, mut variables, has_trace } = input;
    let run = async {
        let trace = has_trace.then(|| write_trace(journal, workdir)).transpose()?;
        let path = trace.as_ref().map(|(_, path)| path.display().to_string());
        variables.extend(path.map(|path| (TRACE_VARIABLE.into(), path)));
        run_shell(workdir.shell(&check.command, &variables)?, stdin, false, check.timeout()).await
    };
    let not_run = |why: String| Halt::broke(format!("the check could not be run: {why}"));
    let began = Instant::now();
    tracing::debug!(timeout = %check.shown_timeout(), "check started");
    let output =
        journal.unless_cancelled(run).await?.map_err(|error| not_run(error.to_string()))?;
    tracing::debug!(exit_status = output.code, elapsed = ?began.elapsed(), "check ended");
    let text = redactor.hide_known(&output.text);
    let text = workdir.redirect().to_original(&text).unwrap_or(text);
    if output.was_not_run() || (output.code == Some(1) && workdir.lacks_program(&check.command)) {
        return Err(not_run(last_chars(&text, LONGEST_OUTPUT_CHARS)));
    }
    Ok(CheckOutput { exit_status: output.code, text })
}

impl CheckOutput {
    /// The exit status decides. A last line of JSON may add a score and problems.
    pub fn verification(&self) -> Verification {
        let (before, last_line) = self.text.rsplit_once('\n').unwrap_or(("", &self.text));
        let report = serde_json::from_str(last_line).ok().filter(Value::is_object);
        let text = if report.is_some() { before } else { &self.text };
        let mut detail = last_chars(text, LONGEST_DETAIL_CHARS);
        if self.exit_status.is_none() {
            detail.push_str("\nThe check did not finish in time.");
        }
        let reported = read_verification(&report.unwrap_or_default());
        Verification {
            passed: Some(self.exit_status == Some(0)),
            detail: reported.detail.or((!detail.is_empty()).then(|| detail.trim().into())),
            ..reported
        }
    }
}

/// Reads the report of a check, or of a model that reviews the work.
pub fn read_verification(report: &Value) -> Verification {
    let problem = |problem: &Value| VerificationProblem {
        text: json::display(problem.get("text").unwrap_or(problem)).into(),
        blocking: Some(json::flag(&problem["blocking"]).unwrap_or(true)),
        ..VerificationProblem::default()
    };
    Verification {
        passed: json::flag(&report["passed"]),
        score: json::number(&report["score"]),
        detail: report.get("detail").cloned(),
        problems: report["problems"].as_array().into_iter().flatten().map(problem).collect(),
    }
}

/// Runs the spec's check, if the run has one and came to its end, and gives the ending that follows.
pub(crate) async fn check_ending(
    journal: &mut Journal,
    ending: Ending,
    workdir: &Workdir,
    redactor: &Redactor,
) -> Flow<Ending> {
    let (Ending::Done(end), Some(check)) = (ending.clone(), journal.spec().check.clone()) else {
        return Ok(ending);
    };
    journal.save().await?;
    // A recorded command holds the names of variables in place of their keys.
    let check = Check { command: redactor.restore_known(&check.command), ..check };
    let input =
        CheckInput { workdir, redactor, stdin: "", variables: BTreeMap::new(), has_trace: true };
    let output = run_check(journal, &check, input).await?;
    let text = last_chars(&output.text, LONGEST_OUTPUT_CHARS);
    let verification = Verification {
        // A slow check says nothing about the work.
        passed: output.exit_status.map(|status| status == 0),
        detail: Some(json!({"exit_status": output.exit_status, "output": text})),
        ..output.verification()
    };
    let passed = verification.passed;
    journal.push(journal.event(verification));
    let (status, verdict) = match (passed, end.status) {
        (None, _) => {
            return Ok(Ending::Broke(format!(
                "the check did not finish in {}, so the outcome is unknown; allow it more \
                 time (--verify-timeout)",
                check.shown_timeout()
            )));
        }
        (Some(true), _) => (EndStatus::Succeeded, "The check passed."),
        (_, stopped @ (EndStatus::BudgetExceeded | EndStatus::Blocked)) => {
            (stopped, "The check failed.")
        }
        _ => (EndStatus::Failed, "The check failed."),
    };
    let reason = Some(end.reason.map_or(verdict.into(), |reason| format!("{verdict} {reason}")));
    Ok(Ending::Done(End { status, reason, basis: Some(OutcomeBasis::Verified), ..end }))
}

/// A temporary file of the run's events, and the path at which the check sees it.
fn write_trace(journal: &Journal, workdir: &Workdir) -> io::Result<(NamedTempFile, PathBuf)> {
    let (file, path) = workdir.temporary_file()?;
    let mut writer = BufWriter::new(file);
    writeln!(writer, "{}", json!(journal.header().to_line()))?;
    for event in journal.events() {
        writeln!(writer, "{}", json!(event))?;
    }
    Ok((writer.into_inner()?, path))
}

fn last_chars(text: &str, count: usize) -> String {
    text.chars().skip(text.chars().count().saturating_sub(count)).collect()
}
