//! The files that the verifier relies on stay as they were at the start.

use std::io;

use globset::GlobBuilder;

use crate::file::LoopSpec;
use crate::tools::ToolError;
use crate::workspace::{File, Files, Workspace};

/// A pattern also covers what is inside a folder that it names. Case is ignored, as some file
/// systems ignore it.
pub(crate) fn matches(patterns: &[String], name: &str) -> bool {
    let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
    patterns.iter().any(|pattern| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(pattern).case_insensitive(true).build();
        glob.map(|glob| glob.compile_matcher())
            .is_ok_and(|glob| glob.is_match(name) || folders.clone().any(|it| glob.is_match(it)))
    })
}

pub(crate) fn is_relied_on(spec: &LoopSpec, path: &str) -> bool {
    spec.verifier.as_ref().is_some_and(|verifier| matches(&verifier.files, path))
}

fn is_protected(spec: &LoopSpec, path: &str) -> bool {
    spec.guards.protect != Some(false) && is_relied_on(spec, path)
}

pub(crate) fn check(spec: &LoopSpec, path: &str) -> Result<(), ToolError> {
    match is_protected(spec, path) {
        true => Err(ToolError::denied(format!("{path} is protected: the verifier relies on it"))),
        false => Ok(()),
    }
}

/// The original content of each changed file that the verifier relies on.
pub(crate) fn tampered(spec: &LoopSpec, workspace: &Workspace, files: &Files) -> io::Result<Files> {
    let mut originals = Files::new();
    for (path, file) in files.iter().filter(|(path, _)| is_relied_on(spec, path)) {
        let original = match spec.files.get(path) {
            Some(text) => Some(File::of(text)),
            None => workspace.get_from_start(path)?,
        };
        if original.as_ref().map(|it| it.hash) != file.as_ref().map(|it| it.hash) {
            originals.insert(path.clone(), original);
        }
    }
    Ok(originals)
}

/// Restores the changed files that are protected, and returns their original content.
pub(crate) fn restore(spec: &LoopSpec, workspace: &Workspace, files: &Files) -> io::Result<Files> {
    if spec.guards.protect == Some(false) {
        return Ok(Files::new());
    }
    let originals = tampered(spec, workspace, files)?;
    originals.iter().try_for_each(|(path, original)| workspace.put(path, original.as_ref()))?;
    Ok(originals)
}
