//! The fields of a line that are read. The rest, such as the copy of a tool's output, is not built.

use std::borrow::Cow;

use loopscope_trace::json::Object;
use loopscope_wire::CutShort;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::borrowed::{IfObject, Loose};
use crate::conversation::Place;
use crate::{agent_log, counts};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Line<'a> {
    pub r#type: Loose<'a>,
    pub subtype: Loose<'a>,
    pub uuid: Loose<'a>,
    pub parent_uuid: Loose<'a>,
    pub logical_parent_uuid: Loose<'a>,
    pub timestamp: Loose<'a>,
    pub session_id: Loose<'a>,
    pub version: Loose<'a>,
    pub cwd: Loose<'a>,
    pub git_branch: Loose<'a>,
    pub is_sidechain: Loose<'a>,
    pub agent_id: Loose<'a>,
    pub agent_type: Loose<'a>,

    pub message: IfObject<Message<'a>>,
    pub is_meta: Loose<'a>,
    pub is_compact_summary: Loose<'a>,
    pub is_api_error_message: Loose<'a>,
    #[serde(rename = "costUSD")]
    pub cost_usd: Loose<'a>,
    pub tool_use_result: IfObject<ToolDetails<'a>>,
    pub attachment: IfObject<Attachment<'a>>,
    pub compact_metadata: Loose<'a>,

    pub leaf_uuid: Loose<'a>,
    pub summary: Loose<'a>,
    pub ai_title: Loose<'a>,
    pub custom_title: Loose<'a>,

    // The rest is in `stream-json` only.
    #[serde(rename = "session_id")]
    pub printed_session_id: Loose<'a>,
    #[serde(rename = "parent_tool_use_id")]
    pub parent_tool_use_id: Loose<'a>,
    #[serde(rename = "compact_metadata")]
    pub printed_compact_metadata: Loose<'a>,
    pub model_usage: Loose<'a>,
    pub usage: Loose<'a>,
    #[serde(rename = "total_cost_usd")]
    pub total_cost_usd: Loose<'a>,
    #[serde(rename = "is_error")]
    pub is_error: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Message<'a> {
    pub id: Loose<'a>,
    r#type: Loose<'a>,
    pub role: Loose<'a>,
    pub model: Loose<'a>,
    pub content: Value,
    pub usage: Value,
    pub stop_reason: Loose<'a>,
    /// Named only to keep it out of `others`, which is then usually empty.
    #[serde(rename = "stop_sequence")]
    _stop_sequence: Loose<'a>,
    /// A gateway may add another provider's fields.
    #[serde(flatten)]
    others: Object,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct ToolDetails<'a> {
    original_file: Loose<'a>,
    original_file_contents: Loose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Attachment<'a> {
    pub r#type: Loose<'a>,
    pub prompt: Value,
    pub command_mode: Loose<'a>,
    pub origin: Value,
    pub is_meta: Loose<'a>,
}

impl Line<'_> {
    pub fn place(&self) -> Place {
        let id = self.uuid.name().unwrap_or_default();
        Place { id, time: self.timestamp.time(), source_index: None }
    }

    /// Its type, with the subtype of a notice or an attachment.
    pub fn kind(&self) -> Cow<'_, str> {
        let attached = self.attachment.0.as_ref().map(|it| &it.r#type);
        match attached.unwrap_or(&self.subtype).as_str() {
            Some(inner) => counts::nested(self.r#type.text(), inner).into(),
            None => self.r#type.text().into(),
        }
    }

    /// All that the file held before the edit which this line answers.
    pub fn original_file(&self) -> Option<&str> {
        let details = self.tool_use_result.0.as_ref()?;
        let names = [&details.original_file, &details.original_file_contents];
        names.into_iter().find(|it| !it.is_null())?.as_str()
    }
}

impl Message<'_> {
    /// The error of a reply that says that it was cut short.
    pub fn cut_short(&self) -> Option<String> {
        if self.others.values().all(Value::is_null) {
            return CutShort::named(self.stop_reason.text()).map(|why| why.to_string());
        }
        let mut fields = self.others.clone();
        fields.insert("stop_reason".into(), self.stop_reason.value().into_owned());
        agent_log::cut_short(&fields.into())
    }

    /// The fields that say what was said.
    pub fn to_value(&self) -> Value {
        let mut fields = Value::from(self.others.clone());
        (fields["role"], fields["type"]) = (json!(self.role.value()), json!(self.r#type.value()));
        fields["content"] = self.content.clone();
        fields
    }
}
