//! The text of a file before an edit, which Claude Code logs with each edit.

use foldhash::HashMap;
use loopscope_trace::{ContentHash, ToolCall};
use serde_json::Value;

use crate::fields::{field, text};

/// What each file should hold after its latest edit. An original that follows from the edits
/// before it is left out, so that a large file is not stored again for each of many edits.
#[derive(Default)]
pub(super) struct Originals(HashMap<String, ContentHash>);

impl Originals {
    /// `details` is the `toolUseResult` of the line that answers `call`.
    pub fn add_to(&mut self, call: &mut ToolCall, details: &Value) {
        if call.tool == "Bash" {
            // A command may have changed any file, so the next original of each must be kept.
            self.0.clear();
        }
        let original = field(details, &["originalFile", "originalFileContents"]).as_str();
        let Some(original) = original.filter(|text| !text.is_empty()) else { return };
        let edits =
            call.args["edits"].as_array().map_or(std::slice::from_ref(&call.args), Vec::as_slice);
        let after = edits.iter().fold(original.to_owned(), |file, edit| {
            let times = if edit["replace_all"] == true { usize::MAX } else { 1 };
            match text(&edit["old_string"]) {
                "" => file,
                old => file.replacen(old, text(&edit["new_string"]), times),
            }
        });
        let expected = self.0.insert(text(&call.args["file_path"]).into(), ContentHash::of(after));
        if expected != Some(ContentHash::of(original)) {
            call.file_before = Some(original.into());
        }
    }
}
