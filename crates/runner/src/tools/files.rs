//! The tools that read and write the workspace.

use std::io;

use loopscope_trace::{Body, ErrorKind};
use serde_json::Value;

use super::{ToolError, ToolOutcome, shared_state, text};
use crate::guards::{protect, versions};
use crate::state::LoopState;
use crate::workspace::{self, File, KEY_PREFIX, RESULTS, Workspace};

const MOST_LISTED: usize = 1000;

pub(crate) fn list(workspace: &Workspace) -> ToolOutcome {
    let paths = workspace.paths();
    let mut lines: Vec<String> = paths.iter().take(MOST_LISTED).cloned().collect();
    lines.extend(paths.len().checked_sub(MOST_LISTED + 1).map(|it| format!("and {} more", it + 1)));
    ToolOutcome::done(
        if lines.is_empty() { "There are no files.".into() } else { lines.join("\n") },
        [],
    )
}

pub(crate) fn read(
    state: &LoopState,
    workspace: &Workspace,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let path = workspace::relative(text(args, "path")).map_err(ToolError::invalid)?;
    let count = |name| args[name].as_u64().and_then(|count| usize::try_from(count).ok());
    let content = content(workspace, &path)?;
    let part = content.chars().skip(count("offset").unwrap_or(0));
    let part: String = part.take(count("limit").unwrap_or(usize::MAX)).collect();
    let read =
        (!is_result(&path)).then(|| shared_state::read_of(state, &format!("{KEY_PREFIX}{path}")));
    Ok(ToolOutcome::done(part, read))
}

/// Writes, edits or deletes, as `tool` says.
pub(crate) fn change(
    state: &LoopState,
    workspace: &Workspace,
    agent: &str,
    tool: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let path = workspace::relative(text(args, "path")).map_err(ToolError::invalid)?;
    if is_result(&path) {
        return Err(ToolError::invalid(format!(
            "{RESULTS} holds tool results, which cannot change"
        )));
    }
    refuse_unsaved(workspace, &path)?;
    // Start from the recorded content, not the disk's, so that a call can be repeated after a crash.
    let before = match state.files.get(&path) {
        Some(Some(file)) if file.bytes.is_none() => workspace.get(&path),
        Some(file) => file.clone(),
        None if workspace.was_there_at_start(&path) => {
            workspace.get_from_start(&path).map_err(|error| tool_error(&path, &error))?
        }
        None => workspace.get(&path),
    };
    let missing = || tool_error(&path, &io::ErrorKind::NotFound.into());
    let after = match tool {
        "write_file" => Some(File::of(text(args, "content"))),
        "edit_file" => Some(edited(before.as_ref().ok_or_else(missing)?, args)?),
        _ => before.as_ref().map(|_| None).ok_or_else(missing)?,
    };
    let is_executable = before.is_some_and(|file| file.is_executable);
    let after = after.map(|file| File { is_executable, ..file });
    let mut write = workspace.write_event(&path, after.as_ref());
    let key = format!("{KEY_PREFIX}{path}");
    // An edit applies to the present text, so it cannot undo anyone's work.
    let based_on = if tool == "edit_file" {
        state.shared.version(&key)
    } else {
        state.shared.seen_by(agent, &key)
    };
    if let Body::StateWrite(write) = &mut write.body {
        write.based_on = Some(based_on);
    }
    if let Err(error) = protect::check(&state.spec, &path) {
        return Ok(shared_state::rejected(write, error));
    }
    if let Some(conflict) = versions::conflict(state, &write) {
        return Ok(conflict);
    }
    workspace.put(&path, after.as_ref()).map_err(|error| tool_error(&path, &error))?;
    let verb = if after.is_some() { "Wrote" } else { "Deleted" };
    Ok(ToolOutcome::done(format!("{verb} {path}."), [write]))
}

fn edited(file: &File, args: &Value) -> Result<File, ToolError> {
    let (content, old) =
        (file.text().ok_or(ToolError::invalid("that is no text file"))?, text(args, "old"));
    match content.matches(old).count() {
        1 => Ok(File::of(content.replacen(old, text(args, "new"), 1))),
        0 => Err(ToolError::invalid("the file does not have the old text; read it again")),
        _ => Err(ToolError::invalid("the file has the old text more than once; quote more of it")),
    }
}

fn refuse_unsaved(workspace: &Workspace, path: &str) -> Result<(), ToolError> {
    match workspace.is_in_unsaved_folder(path) {
        true => Err(ToolError::denied(format!(
            "{path} is in an ignored folder, which only commands reach"
        ))),
        false => Ok(()),
    }
}

fn is_result(path: &str) -> bool {
    path.split('/').next() == Some(RESULTS)
}

pub(crate) fn content(workspace: &Workspace, path: &str) -> Result<String, ToolError> {
    refuse_unsaved(workspace, path)?;
    if workspace.is_users_credential(path) {
        return Err(ToolError::denied(format!("{path} holds credentials")));
    }
    let bytes = workspace.bytes(path).map_err(|error| tool_error(path, &error))?;
    String::from_utf8(bytes).map_err(|_| ToolError::invalid(format!("{path} is no text file")))
}

fn tool_error(path: &str, error: &io::Error) -> ToolError {
    match error.kind() {
        io::ErrorKind::NotFound => ToolError::invalid(format!("there is no file {path}")),
        io::ErrorKind::PermissionDenied => ToolError::denied(format!("{path}: {error}")),
        _ => ToolError::new(ErrorKind::Failed, format!("{path}: {error}")),
    }
}
