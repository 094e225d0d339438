//! Whole runs, written for other programs and for another Loopscope.

mod otlp;

use std::io::Write;

use loopscope_trace::json::Object;
use loopscope_trace::{EVENT_COUNT, FORMAT_VERSION, lines_with_refs};
pub use otlp::write_otlp;
use serde_json::Value;

use crate::{Result, Run};

/// The field of a `run` line that carries what the user added to the run.
pub const USER_DATA: &str = "user_data";

/// Writes a run in the trace format, exactly as it is stored. Rounds that follow from a rule are
/// left out, so that the reader can still change the rule. With `full_inputs` it is version 1, in
/// which each call restates its conversation.
pub fn write_native(
    run: Run<'_>,
    user_data: Object,
    full_inputs: bool,
    out: &mut impl Write,
) -> Result<()> {
    let mut header = run.header.to_line();
    header.shift_insert(1, "id".into(), run.facts.id.clone().into());
    if !full_inputs {
        header.insert("version".into(), FORMAT_VERSION.into());
        header.shift_insert(3, EVENT_COUNT.into(), run.events.len().into());
    }
    header.shift_remove(USER_DATA);
    if !user_data.is_empty() {
        header.insert(USER_DATA.into(), user_data.into());
    }
    write_line(&header.into(), out)?;
    match full_inputs {
        true => run.events.iter().try_for_each(|it| write_line(&serde_json::to_value(it)?, out)),
        false => lines_with_refs(run.events).try_for_each(|line| write_line(&line?, out)),
    }
}

fn write_line(line: &Value, out: &mut impl Write) -> Result<()> {
    let mut text = serde_json::to_vec(line)?;
    text.push(b'\n');
    Ok(out.write_all(&text)?)
}
