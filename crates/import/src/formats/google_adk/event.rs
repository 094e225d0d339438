//! A session's events. The API and the command write camel case, and `model_dump` snake case.

use loopscope_trace::json::{self, Object};
use loopscope_trace::{ChatMessage, ErrorKind, Reasoning, Role, ToolRequest};
use serde::Deserialize;
use serde_json::Value;

use crate::fields::field;
use crate::typed::{Flag, Text, Time, or_default};

/// The id that ties the code that a model runs to its result, as they have none.
const CODE_ID: &str = "code";

/// ADK asks a person for these in the shape of a tool call, which no model made.
const REQUESTS_TO_PERSON: [&str; 2] = ["adk_request_confirmation", "adk_request_credential"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    pub id: Text,
    pub author: Text,
    #[serde(alias = "invocationId")]
    pub invocation_id: Text,
    #[serde(alias = "time")]
    pub timestamp: Time,
    /// Set under an agent that runs others side by side, as `parent.child`.
    pub branch: Text,
    pub partial: Flag,
    #[serde(deserialize_with = "or_default")]
    content: Content,
    #[serde(deserialize_with = "or_default")]
    pub actions: Actions,
    #[serde(alias = "longRunningToolIds", deserialize_with = "or_default")]
    pub long_running_tool_ids: Vec<Text>,
    #[serde(alias = "modelVersion")]
    pub model_version: Text,
    #[serde(alias = "usageMetadata")]
    pub usage_metadata: Value,
    #[serde(alias = "finishReason")]
    pub finish_reason: Text,
    #[serde(alias = "errorCode")]
    pub error_code: Text,
    #[serde(alias = "errorMessage")]
    pub error_message: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Actions {
    #[serde(alias = "stateDelta", deserialize_with = "or_default")]
    pub state_delta: Object,
    #[serde(alias = "requestedToolConfirmations", deserialize_with = "or_default")]
    requested_tool_confirmations: Object,
    #[serde(alias = "requestedAuthConfigs", deserialize_with = "or_default")]
    requested_auth_configs: Object,
    pub compaction: Option<Summary>,
    #[serde(alias = "rewindBeforeInvocationId")]
    pub rewind_before_invocation_id: Text,
}

#[derive(Deserialize)]
pub(super) struct Summary {
    #[serde(default, alias = "compactedContent", deserialize_with = "or_default")]
    compacted_content: Content,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    #[serde(deserialize_with = "or_default")]
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    text: Text,
    thought: Flag,
    #[serde(alias = "functionCall")]
    function_call: Option<Function>,
    #[serde(alias = "functionResponse")]
    function_response: Option<Function>,
    #[serde(alias = "executableCode")]
    executable_code: Option<Object>,
    #[serde(alias = "codeExecutionResult")]
    code_execution_result: Option<CodeResult>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    id: Text,
    name: Text,
    #[serde(deserialize_with = "or_default")]
    args: Object,
    response: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CodeResult {
    outcome: Text,
    output: Text,
}

pub(super) struct Answer {
    pub tool: String,
    pub message: ChatMessage,
    pub failure: Option<ErrorKind>,
}

impl Content {
    fn text(&self, is_thought: bool) -> Option<String> {
        let parts =
            self.parts.iter().filter(|it| it.thought.0 == is_thought && !it.text.is_empty());
        Some(parts.map(|part| &*part.text).collect::<Vec<_>>().join("\n"))
            .filter(|it| !it.is_empty())
    }
}

impl Summary {
    pub fn text(&self) -> Option<String> {
        self.compacted_content.text(false)
    }
}

impl Event {
    /// Whether it has a field that only a model's reply has.
    pub fn shows_model(&self) -> bool {
        self.usage_metadata.is_object()
            || !self.model_version.is_empty()
            || !self.finish_reason.is_empty()
    }

    /// What its author said, thought and asked for, if anything.
    pub fn message(&self, role: Role) -> Option<ChatMessage> {
        let thought =
            self.content.text(true).map(|text| Reasoning { text, ..Reasoning::default() });
        let message = ChatMessage {
            role,
            content: self.content.text(false).map(loopscope_trace::Content::Text),
            tool_calls: self.content.parts.iter().filter_map(Part::request).collect(),
            reasoning: thought.into_iter().collect(),
            ..ChatMessage::default()
        };
        let is_empty = message == ChatMessage { role, ..ChatMessage::default() };
        (!is_empty).then_some(message)
    }

    /// The tools' answers, without those that only say that a call waits for a person.
    pub fn answers(&self) -> impl Iterator<Item = Answer> {
        let waiting =
            [&self.actions.requested_tool_confirmations, &self.actions.requested_auth_configs];
        self.content.parts.iter().filter_map(Part::answer).filter(move |answer| {
            let id = answer.message.tool_call_id.as_deref().unwrap_or_default();
            !waiting.iter().any(|calls| calls.contains_key(id))
        })
    }
}

impl Part {
    fn request(&self) -> Option<ToolRequest> {
        let (id, name, args) = match (&self.function_call, &self.executable_code) {
            (Some(call), _) if REQUESTS_TO_PERSON.contains(&&*call.name) => return None,
            (Some(call), _) => (&*call.id, &*call.name, &call.args),
            (None, code) => (CODE_ID, "code_execution", code.as_ref()?),
        };
        let arguments = Value::from(args.clone()).to_string();
        Some(ToolRequest { id: id.into(), name: name.into(), arguments })
    }

    fn answer(&self) -> Option<Answer> {
        let (mut message, failure) = match (&self.function_response, &self.code_execution_result) {
            (Some(answer), _) if REQUESTS_TO_PERSON.contains(&&*answer.name) => return None,
            (Some(Function { id, response, .. }), _) => {
                // ADK wraps what a tool returns if that is no dictionary.
                let is_wrapped = response.as_object().is_some_and(|it| it.keys().eq(["result"]));
                let value = if is_wrapped { &response["result"] } else { response };
                (ChatMessage::tool_result(&**id, json::display(value)), failure(response))
            }
            (None, result) => {
                let CodeResult { outcome, output } = result.as_ref()?;
                let failure = match &**outcome {
                    "OUTCOME_FAILED" => Some(ErrorKind::Failed),
                    "OUTCOME_DEADLINE_EXCEEDED" => Some(ErrorKind::Timeout),
                    _ => None,
                };
                (ChatMessage::tool_result(CODE_ID, &**output), failure)
            }
        };
        message.is_error = failure.map(|_| true);
        let tool = self.function_response.as_ref().map(|it| it.name.0.clone()).unwrap_or_default();
        Some(Answer { tool, message, failure })
    }
}

/// An answer has no flag. These are the ways in which ADK's own tools, and its guide, report failure.
fn failure(response: &Value) -> Option<ErrorKind> {
    let error = &response["error"];
    let has_error =
        error.is_object() || error == true || error.as_str().is_some_and(|it| !it.is_empty());
    let exit_code = json::number(field(response, &["returncode", "exit_code"]));
    let failed = has_error
        || response["status"] == "error"
        || field(response, &["isError", "is_error"]) == true
        || exit_code.is_some_and(|code| code != 0.0);
    match error.as_str() {
        Some("This tool call is rejected.") => Some(ErrorKind::Denied),
        _ => failed.then_some(ErrorKind::Failed),
    }
}
