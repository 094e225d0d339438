//! A large tool result goes to a file, and the model sees its beginning.

use loopscope_trace::{Event, estimate_tokens, json, truncate};

use crate::file::LoopSpec;
use crate::workspace::RESULTS;

/// Notes on `event`, a tool call, what the model is shown in place of too large an answer.
pub(crate) fn shorten(spec: &LoopSpec, event: Event, name: &str) -> Event {
    let Some((call, limit)) = event.tool_call().zip(spec.guards.spill_over) else { return event };
    let text = call.answer().map(json::display).unwrap_or_default();
    let (tokens, length) = (estimate_tokens(&text), text.chars().count());
    if tokens <= limit {
        return event;
    }
    let kept = (length as f64 * limit as f64 / tokens as f64 / 2.0) as usize;
    let is_file = call.tool == "read_file" && !call.failed();
    let path = if is_file {
        json::display(&call.args["path"]).into()
    } else {
        format!("{RESULTS}/{name}.txt")
    };
    let shown = format!(
        "{}\n[{length} characters in all. Read on in {path} with read_file, offset and limit.]",
        truncate(&text, kept)
    );
    event
        .marked(|marks| (marks.shown, marks.spilled_to) = (Some(shown), (!is_file).then_some(path)))
}
