//! What may enter the shared state: a fact with evidence, or a decision with a second party.

use loopscope_trace::{Event, StateWrite, USER, WriteKind, json};
use serde_json::Value;

use super::protect::matches;
use crate::events;
use crate::state::LoopState;
use crate::tools::{self, ToolOutcome, files};
use crate::workspace::{self, Workspace};

pub(crate) enum GateDecision {
    /// With the id of the event that supports it, if there is one.
    Passed(Option<String>),
    /// It is kept under another key, where nobody can cite it.
    SetAside(ToolOutcome),
    Refused(String),
}

pub(crate) fn admit(
    state: &LoopState,
    workspace: &Workspace,
    agent: &str,
    write: &StateWrite,
    event: &Event,
) -> GateDecision {
    let key = &write.key;
    let set_aside = |prefix: &str, kind: WriteKind, told: &str| {
        let key = format!("{prefix}:{key}");
        let told = format!("Kept as `{key}`: {told}");
        let write = StateWrite { key, kind: Some(kind), based_on: None, ..write.clone() };
        let event = Event { marks: event.marks.clone(), ..events::draft(write) };
        GateDecision::SetAside(ToolOutcome::done(told, [event]))
    };
    let (source, evidence) = (event.marks.source.as_deref(), event.marks.evidence.as_deref());
    match write.kind {
        Some(WriteKind::Fact) => find(state, workspace, source, evidence).map_or_else(
            |why| GateDecision::Refused(format!("not a fact: {why}")),
            GateDecision::Passed,
        ),
        Some(WriteKind::Decision) => {
            let may_decide = state.spec.agent(agent).is_some_and(|it| matches(&it.decides, key));
            let seconded = state.shared.get(&format!("proposed:{key}")).filter(|proposal| {
                proposal.writer.as_deref() != Some(agent)
                    && json::canonical(&proposal.value) == json::canonical(&write.value)
            });
            match seconded {
                None if !may_decide => set_aside(
                    "proposed",
                    WriteKind::Decision,
                    "it stands once another agent writes the same.",
                ),
                _ => GateDecision::Passed(seconded.map(|proposal| proposal.event.clone())),
            }
        }
        _ => set_aside(
            "draft",
            WriteKind::Inference,
            "an inference stays a draft, which nobody can cite.",
        ),
    }
}

/// Looks for `evidence` in `source`, and gives the id of the event that holds it, if one does.
pub(crate) fn find(
    state: &LoopState,
    workspace: &Workspace,
    source: Option<&str>,
    evidence: Option<&str>,
) -> Result<Option<String>, String> {
    let source = source.map(str::trim).filter(|it| !it.is_empty()).ok_or("it names no source")?;
    let quote = evidence
        .map(collapse_whitespace)
        .filter(|it| !it.is_empty())
        .ok_or("it quotes no evidence")?;
    let texts = texts_of(state, workspace, source, &quote)?;
    let found = texts.into_iter().find(|(_, text)| collapse_whitespace(text).contains(&quote));
    found.map(|(id, _)| id).ok_or_else(|| format!("the evidence is not in `{source}`"))
}

/// The texts of `source`. A value that an agent wrote is a source only if the gate checked it.
fn texts_of(
    state: &LoopState,
    workspace: &Workspace,
    source: &str,
    quote: &str,
) -> Result<Vec<(Option<String>, String)>, String> {
    if let Some((id, text)) = state.inputs.get(source.strip_prefix("input:").unwrap_or(source)) {
        return Ok(vec![(Some(id.clone()), text.clone())]);
    }
    if source == USER {
        return Ok(state.answers.values().map(|answer| (None, answer.clone())).collect());
    }
    let path =
        workspace::relative(source.strip_prefix(workspace::KEY_PREFIX).unwrap_or(source)).ok();
    let keys =
        [Some(source.to_owned()), path.as_ref().map(|it| format!("{}{it}", workspace::KEY_PREFIX))];
    let drafts = ["draft", "proposed"].map(|prefix| format!("{prefix}:{source}"));
    if let Some(entry) =
        keys.into_iter().flatten().chain(drafts).find_map(|it| state.shared.get(&it))
    {
        return match &entry.writer {
            Some(writer) if !entry.is_checked => Err(format!("`{source}` is only {writer}'s word")),
            _ => Ok(vec![(Some(entry.event.clone()), as_text(&entry.value))]),
        };
    }
    // A built-in tool returns what agents wrote, and any tool may echo its arguments.
    let is_outside = tools::built_in_names().all(|name| name != source);
    let calls = state
        .finished_calls
        .iter()
        .filter(|it| is_outside && it.tool == source && it.error.is_none());
    let calls: Vec<_> = calls.collect();
    if !calls.is_empty() {
        let unprompted =
            calls.into_iter().filter(|it| !collapse_whitespace(&as_text(&it.args)).contains(quote));
        return Ok(unprompted.map(|call| (Some(call.id.clone()), as_text(&call.answer))).collect());
    }
    let saved = path.filter(|path| workspace.was_there_at_start(path));
    let text = saved.and_then(|path| files::content(workspace, &path).ok());
    text.map(|text| vec![(None, text)]).ok_or_else(|| format!("there is no source `{source}`"))
}

fn as_text(value: &Value) -> String {
    json::display(value).into_owned()
}

/// A quote may be wrapped differently from its source.
fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
