//! Whole runs, written for other programs and for another Loopscope.

mod otlp;

use std::io::Write;

use loopscope_trace::json::Object;
pub use otlp::write_otlp;
use serde_json::Value;

use crate::{Result, Run};

/// The field of a `run` line that carries what the user added to the run.
pub const USER_DATA: &str = "user_data";

/// Writes a run in the trace format, exactly as it is stored. Rounds that follow from a rule are
/// left out, so that the reader can still change the rule.
pub fn write_native(run: Run<'_>, user_data: Object, out: &mut impl Write) -> Result<()> {
    let mut header = run.header.to_line();
    header.shift_insert(1, "id".into(), run.facts.id.clone().into());
    header.shift_remove(USER_DATA);
    if !user_data.is_empty() {
        header.insert(USER_DATA.into(), user_data.into());
    }
    let events = run.events.iter().map(serde_json::to_value);
    for line in std::iter::once(Ok(Value::Object(header))).chain(events) {
        writeln!(out, "{}", line?)?;
    }
    Ok(())
}
