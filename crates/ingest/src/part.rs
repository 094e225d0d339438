//! A part of a run: what one source gave to it.

use loopscope_import::{Draft, RecordCounts, SubagentLink};
use loopscope_store::RunPart;
use serde::{Deserialize, Serialize};

pub(crate) type Part = RunPart<PartDetail>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartDetail {
    pub role: Role,
    /// The id that the part has, or would have, as a run of its own.
    pub id: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_declared: bool,
    /// Whether its source describes the run, as the first file of a rotated log does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_header: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<SubagentLink>,
    /// They are kept here, apart from the run, so that a record that gives no event changes no run.
    #[serde(default, skip_serializing_if = "RecordCounts::is_empty")]
    pub records: RecordCounts,
}

impl PartDetail {
    /// Whether the part can be this draft's, as far as their ids tell.
    pub fn can_be(&self, draft: &Draft) -> bool {
        let declared = draft.declared_id.as_ref().filter(|_| self.is_declared);
        declared.is_none_or(|id| self.id.starts_with(id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Main,
    /// An earlier or later file of the same rotated log.
    Continuation,
    Subagent,
    Snapshots,
    /// It holds nothing that another part does not, and gives no events.
    Copy,
}

/// The formats whose resumed sessions begin with a copy of an earlier one.
pub(crate) const COPYING_FORMATS: [&str; 3] = ["claude-code", "qwen-code", "pi"];
