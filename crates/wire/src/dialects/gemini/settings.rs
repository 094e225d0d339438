//! Gemini's settings, which are nested and have names of their own.

use loopscope_trace::json::{Object, field};
use serde_json::{Value, json};

use crate::request::{Effort, Settings, ToolChoice};
use crate::tools::json_schema;
use crate::{Encoded, items};

pub(super) const GENERATION: [&str; 2] = ["generationConfig", "generation_config"];
pub(super) const TOOL_CONFIG: [&str; 2] = ["toolConfig", "tool_config"];

/// Each setting's usual name, and Gemini's. The API also takes the usual spelling.
pub(super) const NAMES: [(&str, &str); 7] = [
    ("top_p", "topP"),
    ("temperature", "temperature"),
    ("top_k", "topK"),
    ("seed", "seed"),
    ("presence_penalty", "presencePenalty"),
    ("frequency_penalty", "frequencyPenalty"),
    ("thinkingConfig", "thinkingConfig"),
];

/// What recorded `params` hold in Gemini's nested objects, under the usual names.
pub(crate) fn nested_settings(params: &Object) -> Object {
    let nested =
        |names: [&str; 2]| names.iter().find_map(|it| params.get(*it)).unwrap_or(&Value::Null);
    let config = nested(GENERATION);
    let mut settings = json!({
        "max_tokens": field(config, &["maxOutputTokens", "max_output_tokens"]),
        "stop": field(config, &["stopSequences", "stop_sequences"]),
    });
    for (usual, own) in NAMES {
        settings[usual] = field(config, &[own, usual]).clone();
    }
    let schemas =
        ["responseJsonSchema", "response_json_schema", "responseSchema", "response_schema"];
    let is_json = field(config, &["responseMimeType", "response_mime_type"]) == "application/json";
    settings["response_format"] = match field(config, &schemas) {
        _ if !is_json => Value::Null,
        Value::Null => json!({"type": "json_object"}),
        schema => json!({"type": "json_schema", "schema": json_schema(schema.clone())}),
    };
    let calling = field(nested(TOOL_CONFIG), &["functionCallingConfig", "function_calling_config"]);
    let allowed = items(field(calling, &["allowedFunctionNames", "allowed_function_names"]));
    settings["tool_choice"] = match (calling["mode"].as_str(), allowed) {
        (Some("ANY"), [name]) => json!({"type": "tool", "name": name}),
        (mode, _) => mode.map(str::to_lowercase).into(),
    };
    settings.as_object_mut().map(std::mem::take).unwrap_or_default()
}

pub(super) fn write(settings: &Settings, out: &mut Encoded) {
    let mut config = json!({});
    for (name, value) in &settings.verbatim {
        match NAMES.iter().find(|(usual, _)| usual == name) {
            Some((_, own)) => config[own] = value.clone(),
            None if name == "safetySettings" => out.body[name] = value.clone(),
            None => out.note_dropped(name),
        }
    }
    if let Some(stop) = &settings.stop {
        config["stopSequences"] = items(stop).into();
    }
    if let Some(limit) = settings.output_limit {
        config["maxOutputTokens"] = limit.into();
    }
    if let Some(format) = &settings.format {
        config["responseMimeType"] = "application/json".into();
        if let Some(schema) = format.get("schema") {
            config["responseJsonSchema"] = schema.clone();
        }
    }
    out.body[GENERATION[0]] = config;
    if let Some(choice) = &settings.tool_choice {
        out.body[TOOL_CONFIG[0]] = tool_config(choice);
    }
    if settings.parallel_tool_calls == Some(false) {
        out.note_dropped("parallel_tool_calls");
    }
    match settings.effort {
        Some(Effort::Reasoning(_)) => out.note_dropped("reasoning_effort"),
        Some(Effort::Output(_)) => out.note_dropped("effort"),
        None => {}
    }
}

pub(super) fn tool_config(choice: &ToolChoice) -> Value {
    let calling = match choice {
        ToolChoice::Auto => json!({"mode": "AUTO"}),
        ToolChoice::None => json!({"mode": "NONE"}),
        ToolChoice::Required => json!({"mode": "ANY"}),
        ToolChoice::Named(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
    };
    json!({"functionCallingConfig": calling})
}
