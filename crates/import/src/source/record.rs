//! One record of a source, and its lenient parsing.

use serde_json::Value;

use super::repair;

/// One JSON value of a source, as it is stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The line of the file on which it starts, from 1.
    pub line: u32,
    pub text: String,
}

impl Record {
    /// The record that separates two top-level lists, whose elements would otherwise run together.
    pub(super) const LIST_BREAK: &str = "[]";

    pub fn is_list_break(&self) -> bool {
        self.text == Self::LIST_BREAK
    }

    /// Reads the text as JSON, allowing for what Python and people write, such as `NaN`.
    pub fn parse(&self) -> Result<Value, String> {
        self.parse_with_loss().map(|(value, _)| value)
    }

    /// The same, with a message if the value lacks something that the text has.
    pub fn parse_with_loss(&self) -> Result<(Value, Option<String>), String> {
        if let Ok(value) = serde_json::from_str(&self.text) {
            return Ok((value, None));
        }
        let value = serde_json::from_str(&repair::repaired(&self.text)).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            let line = self.line as usize + error.line().saturating_sub(1);
            format!("not valid JSON: {cause} (line {line}, column {})", error.column())
        })?;
        let loss = repair::first_non_finite(&self.text).map(|number| {
            format!("`{number:.20}` is not a finite number, so it is read as unknown (null)")
        });
        Ok((value, loss))
    }
}
