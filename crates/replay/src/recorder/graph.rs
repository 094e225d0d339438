//! A program that resumes the user's LangGraph graph from one of its checkpoints.

use serde_json::json;

use super::Program;
use crate::fork::Recording;
use crate::{ForkError, GraphEntry};

const DRIVER: &str = include_str!("resume_graph.py");

pub(crate) fn graph_program(
    graph: &GraphEntry,
    recording: &Recording,
) -> Result<Program, ForkError> {
    let problem = |text: &str| ForkError::NoCheckpoint(text.into());
    if graph
        .entry
        .rsplit_once(':')
        .is_none_or(|(module, name)| module.is_empty() || name.is_empty())
    {
        return Err(problem(
            "a graph's entry point is written as module:name, such as agent.graph:app",
        ));
    }
    let checkpoint = recording
        .kept
        .iter()
        .rev()
        .find_map(|&index| recording.events[index].marks.checkpoint.as_ref());
    let checkpoint = checkpoint.ok_or_else(|| {
        problem("this run has no LangGraph checkpoint at or before the fork point")
    })?;
    let database = graph.database.as_deref().or(checkpoint.database.as_deref());
    let order = json!({
        "entry": graph.entry,
        "database": database.ok_or_else(|| problem("the run does not say where its checkpoint database is"))?,
        "thread_id": checkpoint.thread_id,
        "checkpoint_id": checkpoint.checkpoint_id,
        "state": graph.state,
    });
    let python = graph
        .python
        .clone()
        .unwrap_or_else(|| if cfg!(windows) { "python" } else { "python3" }.into());
    Ok(Program {
        title: Some(format!(
            "{python}, resuming {} from {}",
            graph.entry,
            database.unwrap_or_default()
        )),
        database: database.map(Into::into),
        command: vec![python, "-c".into(), DRIVER.into(), order.to_string()],
        folder: dunce::canonicalize(graph.folder.as_deref().unwrap_or("."))
            .map_err(|error| problem(&format!("the graph's folder cannot be used: {error}")))?,
        ..Program::default()
    })
}
