//! The text of a file before an edit, which Claude Code logs with each edit.

use std::borrow::Cow;

use foldhash::HashMap;
use loopscope_trace::{ContentHash, ToolCall};

use crate::fields::text;

/// What each file should hold after its latest edit. An original that follows from the edits
/// before it is left out, so that a large file is not stored again for each of many edits.
#[derive(Default)]
pub(super) struct Originals(HashMap<String, ContentHash>);

impl Originals {
    /// `original` is on the line that answers `call`.
    pub fn add_to(&mut self, call: &mut ToolCall, original: Option<&str>) {
        if call.tool == "Bash" {
            // A command may have changed any file, so the next original of each must be kept.
            self.0.clear();
        }
        let Some(original) = original.filter(|text| !text.is_empty()) else { return };
        let edits =
            call.args["edits"].as_array().map_or(std::slice::from_ref(&call.args), Vec::as_slice);
        let after = edits.iter().fold(Cow::Borrowed(original), |file, edit| {
            let times = if edit["replace_all"] == true { usize::MAX } else { 1 };
            match text(&edit["old_string"]) {
                "" => file,
                old => file.replacen(old, text(&edit["new_string"]), times).into(),
            }
        });
        let expected =
            self.0.insert(text(&call.args["file_path"]).into(), ContentHash::of(&*after));
        if expected.is_none_or(|expected| expected != ContentHash::of(original)) {
            call.file_before = Some(original.into());
        }
    }
}
