//! Recorded settings, read from any provider's names for a dialect to write under its own.
//!
//! Only known settings are read, so a trace cannot slip other fields into a request.

use loopscope_trace::json::{self, Object, field};
use serde_json::Value;

use crate::dialects::gemini;
use crate::{items, portable_name};

const OUTPUT_LIMITS: [&str; 4] =
    ["max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens"];
const STOPS: [&str; 3] = ["stop", "stop_sequences", "stopSequences"];

/// Settings that an API takes as they are or not at all.
const VERBATIM: [&str; 14] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "logit_bias",
    "logprobs",
    "verbosity",
    "thinking",
    "thinkingConfig",
    "safetySettings",
];

pub(crate) struct Settings {
    /// Those of [`VERBATIM`] that are set, in their recorded order.
    pub verbatim: Vec<(String, Value)>,
    /// A string or a list of them.
    pub stop: Option<Value>,
    pub tool_choice: Option<ToolChoice>,
    pub parallel_tool_calls: Option<bool>,
    pub effort: Option<Effort>,
    /// The form that the reply must take: its `type`, and the `name` and `schema` of a JSON schema.
    pub format: Option<Object>,
    pub output_limit: Option<u64>,
}

pub(crate) enum ToolChoice {
    Auto,
    None,
    Required,
    Named(String),
}

/// The two scales have different levels, so neither is translated to the other.
pub(crate) enum Effort {
    /// OpenAI's: how much to reason.
    Reasoning(Value),
    /// Anthropic's: how much to spend on the whole reply.
    Output(Value),
}

impl Settings {
    /// `output_limit` overrides the recorded one. Without tools, the settings for them are left out.
    pub fn read(params: &Object, output_limit: Option<u64>, has_tools: bool) -> Self {
        let nested = gemini::nested_settings(params);
        let set = params.iter().chain(&nested).filter(|(_, value)| !value.is_null());
        let set: Vec<_> = set.map(|(name, value)| (name.clone(), parsed(name, value))).collect();
        let params: Value = set.iter().cloned().collect();
        let only_one = params["tool_choice"]["disable_parallel_tool_use"].as_bool();
        let parallel = params["parallel_tool_calls"].as_bool().or(only_one.map(|one| !one));
        let recorded_limit = json::count(field(&params, &OUTPUT_LIMITS)).filter(|&limit| limit > 0);
        Self {
            verbatim: set.into_iter().filter(|it| VERBATIM.contains(&it.0.as_str())).collect(),
            stop: Some(field(&params, &STOPS)).filter(|stop| !items(stop).is_empty()).cloned(),
            tool_choice: tool_choice(&params["tool_choice"]).filter(|_| has_tools),
            parallel_tool_calls: parallel.filter(|_| has_tools),
            effort: effort(&params),
            format: format(&params),
            output_limit: output_limit.or(recorded_limit),
        }
    }
}

/// Span attributes often hold numbers and objects as text.
fn parsed(name: &str, value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    parsed.filter(|it| it.is_array() || !STOPS.contains(&name)).unwrap_or_else(|| value.clone())
}

fn tool_choice(choice: &Value) -> Option<ToolChoice> {
    let mode = choice.as_str().or(choice["type"].as_str())?;
    match (choice["function"]["name"].as_str().or(choice["name"].as_str()), mode) {
        (Some(name), _) => Some(ToolChoice::Named(portable_name(name))),
        (None, "any" | "required") => Some(ToolChoice::Required),
        (None, "auto") => Some(ToolChoice::Auto),
        (None, "none") => Some(ToolChoice::None),
        (None, _) => None,
    }
}

fn effort(params: &Value) -> Option<Effort> {
    let reasoning = [&params["reasoning_effort"], &params["reasoning"]["effort"]];
    let reasoning = reasoning.into_iter().find(|effort| effort.is_string());
    let output = Some(&params["output_config"]["effort"]).filter(|effort| !effort.is_null());
    reasoning.cloned().map(Effort::Reasoning).or(output.cloned().map(Effort::Output))
}

fn format(params: &Value) -> Option<Object> {
    let formats =
        [&params["response_format"], &params["text"]["format"], &params["output_config"]["format"]];
    let format =
        formats.into_iter().find(|it| it["type"].as_str().is_some_and(|it| it != "text"))?;
    let mut flat = format["json_schema"].as_object().or(format.as_object())?.clone();
    flat.insert("type".into(), format["type"].clone());
    if flat.contains_key("schema") {
        flat.entry("name").or_insert("output".into());
    }
    Some(flat)
}
