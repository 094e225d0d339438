//! The tools that read and write the workspace.

use std::io;

use loopscope_trace::{Body, ErrorKind};
use serde_json::Value;

use super::{Effect, Fault, state, text};
use crate::guards::{protect, versions};
use crate::workspace::{self, File, KEY_PREFIX, RESULTS, Workspace};
use crate::world::World;

const MOST_LISTED: usize = 1000;

pub(crate) fn list(workspace: &Workspace) -> Effect {
    let paths = workspace.paths();
    let mut lines: Vec<String> = paths.iter().take(MOST_LISTED).cloned().collect();
    lines.extend(paths.len().checked_sub(MOST_LISTED + 1).map(|it| format!("and {} more", it + 1)));
    Effect::done(if lines.is_empty() { "There are no files.".into() } else { lines.join("\n") }, [])
}

pub(crate) fn read(world: &World, workspace: &Workspace, args: &Value) -> Result<Effect, Fault> {
    let path = workspace::relative(text(args, "path")).map_err(Fault::invalid)?;
    let count = |name| args[name].as_u64().and_then(|count| usize::try_from(count).ok());
    let content = content(workspace, &path)?;
    let part = content.chars().skip(count("offset").unwrap_or(0));
    let part: String = part.take(count("limit").unwrap_or(usize::MAX)).collect();
    let read = (!is_result(&path)).then(|| state::read_of(world, &format!("{KEY_PREFIX}{path}")));
    Ok(Effect::done(part, read))
}

/// Writes, edits or deletes, as `tool` says.
pub(crate) fn change(
    world: &World,
    workspace: &Workspace,
    agent: &str,
    tool: &str,
    args: &Value,
) -> Result<Effect, Fault> {
    let path = workspace::relative(text(args, "path")).map_err(Fault::invalid)?;
    if is_result(&path) {
        return Err(Fault::invalid(format!("{RESULTS} holds tool results, which cannot change")));
    }
    refuse_unsaved(workspace, &path)?;
    // The record decides, not the disk, so that a call that a crash cut short can be made again.
    let before = match world.files.get(&path) {
        Some(Some(file)) if file.bytes.is_none() => workspace.get(&path),
        Some(file) => file.clone(),
        None if workspace.was_there_at_start(&path) => {
            workspace.get_from_start(&path).map_err(|error| fault(&path, &error))?
        }
        None => workspace.get(&path),
    };
    let missing = || fault(&path, &io::ErrorKind::NotFound.into());
    let after = match tool {
        "write_file" => Some(File::of(text(args, "content"))),
        "edit_file" => Some(edited(before.as_ref().ok_or_else(missing)?, args)?),
        _ => before.as_ref().map(|_| None).ok_or_else(missing)?,
    };
    let is_executable = before.is_some_and(|file| file.is_executable);
    let after = after.map(|file| File { is_executable, ..file });
    let mut write = workspace.recorded(&path, after.as_ref());
    let key = format!("{KEY_PREFIX}{path}");
    // An edit applies to the present text, so it cannot undo anyone's work.
    let based_on = if tool == "edit_file" {
        world.state.version(&key)
    } else {
        world.state.seen_by(agent, &key)
    };
    if let Body::StateWrite(write) = &mut write.body {
        write.based_on = Some(based_on);
    }
    if let Err(fault) = protect::check(&world.spec, &path) {
        return Ok(state::rejected(write, fault));
    }
    if let Some(conflict) = versions::conflict(world, &write) {
        return Ok(conflict);
    }
    workspace.put(&path, after.as_ref()).map_err(|error| fault(&path, &error))?;
    let verb = if after.is_some() { "Wrote" } else { "Deleted" };
    Ok(Effect::done(format!("{verb} {path}."), [write]))
}

fn edited(file: &File, args: &Value) -> Result<File, Fault> {
    let (content, old) =
        (file.text().ok_or(Fault::invalid("that is no text file"))?, text(args, "old"));
    match content.matches(old).count() {
        1 => Ok(File::of(content.replacen(old, text(args, "new"), 1))),
        0 => Err(Fault::invalid("the file does not have the old text; read it again")),
        _ => Err(Fault::invalid("the file has the old text more than once; quote more of it")),
    }
}

fn refuse_unsaved(workspace: &Workspace, path: &str) -> Result<(), Fault> {
    match workspace.is_in_unsaved_folder(path) {
        true => {
            Err(Fault::denied(format!("{path} is in an ignored folder, which only commands reach")))
        }
        false => Ok(()),
    }
}

fn is_result(path: &str) -> bool {
    path.split('/').next() == Some(RESULTS)
}

pub(crate) fn content(workspace: &Workspace, path: &str) -> Result<String, Fault> {
    refuse_unsaved(workspace, path)?;
    if workspace.is_users_credential(path) {
        return Err(Fault::denied(format!("{path} holds credentials")));
    }
    let bytes = workspace.bytes(path).map_err(|error| fault(path, &error))?;
    String::from_utf8(bytes).map_err(|_| Fault::invalid(format!("{path} is no text file")))
}

fn fault(path: &str, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::NotFound => Fault::invalid(format!("there is no file {path}")),
        io::ErrorKind::PermissionDenied => Fault::denied(format!("{path}: {error}")),
        _ => Fault::new(ErrorKind::Failed, format!("{path}: {error}")),
    }
}
