//! Shell commands: declared tools, the built-in `run`, and a verifier.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use loopscope_replay::ShellOutput;
use loopscope_trace::{ErrorKind, json};
use serde_json::Value;
use tokio::process::Command;

use super::{ToolError, ToolOutcome};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
pub(crate) const LOOP_DIR: &str = "LOOPSCOPE_LOOP_DIR";
/// Larger arguments are only on standard input, since the environment has a limit.
const LONGEST_VARIABLE_BYTES: usize = 16 << 10;

/// The variables that every command of a loop gets.
pub(crate) fn variables(loop_folder: Option<&Path>) -> BTreeMap<String, String> {
    loop_folder.map(|it| (LOOP_DIR.into(), it.display().to_string())).into_iter().collect()
}

/// Arguments never become part of the command line, so a model cannot add to the command.
pub(crate) fn pass_arguments(command: &mut Command, args: &Value) {
    for (name, value) in args.as_object().into_iter().flatten() {
        let value = json::display(value);
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        if is_plain && value.len() <= LONGEST_VARIABLE_BYTES && !value.contains('\0') {
            command.env(format!("ARG_{}", name.to_ascii_uppercase()), &*value);
        }
    }
}

/// A declared tool says how it failed by the exit statuses of `sysexits.h`.
pub(crate) fn outcome_of(output: ShellOutput, is_declared: bool) -> ToolOutcome {
    let ShellOutput { code, text, log, .. } = output;
    let error = |kind, what: &str| Err(ToolError::new(kind, format!("{what}\n{text}").trim_end()));
    let answer = match code {
        Some(0) => Ok(text.as_str().into()),
        None if is_declared => error(ErrorKind::UnknownOutcome, "it did not finish in time"),
        None => error(ErrorKind::Timeout, "it did not finish in time, and was stopped"),
        Some(64 | 65) if is_declared => error(ErrorKind::Invalid, "the arguments were refused"),
        Some(73) if is_declared => error(ErrorKind::Conflict, "there is a conflict; read again"),
        Some(75) if is_declared => error(ErrorKind::Timeout, "it is unavailable for now"),
        Some(77) if is_declared => error(ErrorKind::Denied, "permission was denied"),
        Some(code) => error(ErrorKind::Failed, &format!("exit status {code}")),
    };
    ToolOutcome { answer, events: Vec::new(), log: Some(log).filter(|log| !log.is_empty()) }
}
