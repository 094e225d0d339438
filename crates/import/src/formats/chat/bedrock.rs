//! Bedrock's model invocation logs, in which each record has one request and its response.

use serde_json::{Value, json};

pub(super) fn is_invocation(record: &Value) -> bool {
    record["schemaType"] == "ModelInvocationLog"
}

/// The record as `{request, response}`.
pub(super) fn exchange(mut record: Value) -> Result<Value, String> {
    let mut body = |side: &str, name: &str| Some(record.get_mut(side)?.get_mut(name)?.take());
    let (request, response) = (body("input", "inputBodyJson"), body("output", "outputBodyJson"));
    let request = request.filter(|request| request["messages"].is_array());
    let mut request = request.ok_or(
        "this invocation has no `messages`: it is no chat, or its body was too large and is in S3",
    )?;
    let mut response = response.filter(super::is_message).ok_or(
        "this invocation has no whole reply: it failed, or its reply is in S3 or in streamed pieces",
    )?;
    // The model may be given as the address of a profile.
    let model = json!(record["modelId"].as_str().and_then(|id| id.rsplit('/').next()));
    request["modelId"] = model.clone();
    (response["modelId"], response["timestamp"]) = (model, record["timestamp"].clone());
    Ok(json!({"request": request, "response": response}))
}
