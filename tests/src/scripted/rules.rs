//! What the real servers refuse. Each rule names its source, and its error has the words by which
//! clients recognise the real one. A rule for some models applies to names like theirs.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Api, Asked};

/// In Base64, as Gemini's are.
pub(super) const GEMINI_SIGNATURE: &str = "c2lnbmVk";
/// The marker for another model's call, bare and in Base64.
/// <https://ai.google.dev/gemini-api/docs/thought-signatures>
const GEMINI_MARKERS: [&str; 2] =
    ["skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="];
const UNSIGNED_CALL: &str = "Function call is missing a thought_signature in functionCall parts.";

/// A status, and the body's `error`.
pub(super) struct Refusal(pub StatusCode, pub Value);

type Checked = Result<(), Refusal>;

fn refuse_if(is_broken: bool, message: impl Into<String>) -> Checked {
    let error = json!({"code": 400, "type": "invalid_request_error", "message": message.into()});
    if is_broken { Err(Refusal(StatusCode::BAD_REQUEST, error)) } else { Ok(()) }
}

fn not_found_if(is_broken: bool, message: &str) -> Checked {
    refuse_if(is_broken, message).map_err(|it| Refusal(StatusCode::NOT_FOUND, it.1))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |list| list)
}

fn is_one_of(asked: &Asked, starts: &[&str]) -> bool {
    starts.iter().any(|start| asked.model().starts_with(start))
}

pub(super) fn check(asked: &Asked) -> Checked {
    if asked.path.starts_with("/openai/") {
        azure(asked)?;
    }
    match asked.api() {
        Api::Chat if asked.path.ends_with("/chat/completions") => chat(asked),
        Api::Chat => Ok(()),
        Api::Responses => responses(asked),
        Api::Anthropic => anthropic(asked),
        Api::Gemini => gemini(asked),
    }
}

/// Only the v1 API does without a version.
/// <https://learn.microsoft.com/azure/foundry/openai/api-version-lifecycle>
fn azure(asked: &Asked) -> Checked {
    let has_version = asked.path.contains("/v1/") || asked.query.contains("api-version=");
    not_found_if(!has_version, "Resource not found")
}

/// `FunctionDefinition.name` in OpenAI's SDK.
fn function_names<'a>(mut names: impl Iterator<Item = &'a Value>) -> Checked {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_bad = |name: &Value| name.as_str().is_some_and(|it| !it.chars().all(is_allowed));
    refuse_if(names.any(is_bad), "Invalid function name: it must match '^[a-zA-Z0-9_-]+$'.")
}

fn chat(asked: &Asked) -> Checked {
    let (body, model, messages) = (&asked.body, asked.model(), asked.messages());
    function_names(list(&body["tools"]).iter().map(|tool| &tool["function"]["name"]))?;
    // https://platform.openai.com/docs/guides/function-calling
    for (position, message) in messages.iter().enumerate() {
        let results = || messages[position + 1..].iter().take_while(|it| it["role"] == "tool");
        let is_open = |call: &Value| !results().any(|it| it["tool_call_id"] == call["id"]);
        refuse_if(
            list(&message["tool_calls"]).iter().any(is_open),
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
        )?;
    }
    // `openai_chat_function_tools_require_reasoning_off` in Pydantic AI's `profiles/openai.py`, and
    // https://github.com/BerriAI/litellm/pull/34569
    let effort = &body["reasoning_effort"];
    let reasons = is_one_of(asked, &["gpt-5.6", "gpt-6"])
        || (is_one_of(asked, &["gpt-5.4", "gpt-5.5"]) && effort.is_string());
    refuse_if(
        reasons && effort != "none" && !list(&body["tools"]).is_empty(),
        format!(
            "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. \
             To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        ),
    )?;
    // The models with `"mode": "responses"` in LiteLLM's table.
    not_found_if(
        model.starts_with("gpt-5") && (model.ends_with("-pro") || model.ends_with("-codex")),
        "This model is only supported in v1/responses and not in v1/chat/completions.",
    )?;
    // `max_tokens` in the SDK's `completion_create_params.py`.
    refuse_if(
        is_one_of(asked, &["gpt-5", "gpt-6", "o3", "o4"]) && !body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    // https://github.com/logancyang/obsidian-copilot/issues/256
    let limit = body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64()).unwrap_or(0);
    refuse_if(
        model.starts_with("gpt-4o") && limit > 16_384,
        format!(
            "max_tokens is too large: {limit}. This model supports at most 16384 completion tokens, whereas you provided {limit}."
        ),
    )?;
    match model {
        _ if model.starts_with("deepseek-") => deepseek(asked),
        _ if model.starts_with("google/gemini-3") => gemini_on_openrouter(asked),
        _ => Ok(()),
    }
}

/// The messages with tool calls since the user's last.
fn calls_of_turn(asked: &Asked) -> impl Iterator<Item = &Value> {
    let turn = asked.messages().iter().rev().take_while(|it| it["role"] != "user");
    turn.filter(|it| !list(&it["tool_calls"]).is_empty())
}

fn deepseek(asked: &Asked) -> Checked {
    // https://github.com/earendil-works/pi/issues/1048
    refuse_if(
        asked.messages().iter().any(|it| it["role"] == "developer"),
        "Failed to deserialize the JSON body: messages[0].role: unknown variant `developer`",
    )?;
    // Pydantic AI's `providers/deepseek.py`, and https://api-docs.deepseek.com/guides/thinking_mode
    refuse_if(
        calls_of_turn(asked).any(|it| !it["reasoning_content"].is_string()),
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
    )?;
    refuse_if(
        asked.body["tool_choice"] == "required" || asked.body["tool_choice"].is_object(),
        "Thinking mode does not support this tool_choice",
    )
}

/// <https://github.com/massgen/MassGen/issues/624>
fn gemini_on_openrouter(asked: &Asked) -> Checked {
    if calls_of_turn(asked).all(|it| is_signature(&it["reasoning_details"][0]["data"])) {
        return Ok(());
    }
    let metadata = json!({"raw": UNSIGNED_CALL, "provider_name": "Google AI Studio"});
    let error = json!({"message": "Provider returned error", "code": 400, "metadata": metadata});
    Err(Refusal(StatusCode::BAD_REQUEST, error))
}

fn is_signature(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it == GEMINI_SIGNATURE || GEMINI_MARKERS.contains(&it))
}

fn responses(asked: &Asked) -> Checked {
    let (body, input) = (&asked.body, asked.messages());
    function_names(list(&body["tools"]).iter().map(|tool| &tool["name"]))?;
    // https://platform.openai.com/docs/guides/conversation-state
    let is_ours = |id: &str| {
        let number = id.split('_').nth(1).and_then(|it| it.parse::<usize>().ok());
        number.is_some_and(|number| number < asked.number)
    };
    let references = input.iter().filter(|it| it["type"] == "item_reference").map(|it| &it["id"]);
    let named: Vec<_> =
        references.chain([&body["previous_response_id"]]).filter_map(Value::as_str).collect();
    not_found_if(!named.iter().all(|id| is_ours(id)), "No item or response has that id.")?;
    // https://platform.openai.com/docs/guides/function-calling
    let is_whole = named.is_empty() && body["conversation"].is_null();
    for item in input.iter().filter(|it| is_whole && it["call_id"].is_string()) {
        refuse_if(
            input.iter().filter(|it| it["call_id"] == item["call_id"]).count() < 2,
            format!("No tool call or no tool output found for {}.", item["call_id"]),
        )?;
    }
    // https://platform.openai.com/docs/guides/reasoning#encrypted-reasoning-items
    let ours = format!("sealed for {}", asked.model());
    let mut sealed = input.iter().filter_map(|it| it["encrypted_content"].as_str());
    refuse_if(sealed.any(|it| it != ours), "The encrypted content could not be verified.")?;
    // The minimum of `max_output_tokens` in OpenAI's OpenAPI description.
    refuse_if(
        body["max_output_tokens"].as_u64().is_some_and(|limit| limit < 16),
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.",
    )
}

/// What binds a thinking block to the system prompt, the tools and the first `count` messages.
pub(super) fn claude_signature(asked: &Asked, count: usize) -> String {
    fn add(value: &Value, hasher: &mut DefaultHasher) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| add(item, hasher)),
            Value::Object(_) if value["type"] != "thinking" => {
                ["name", "text", "content"].iter().for_each(|key| add(&value[key], hasher));
            }
            Value::String(text) => text.hash(hasher),
            _ => {}
        }
    }
    let mut hasher = DefaultHasher::new();
    let before = [&asked.body["system"], &asked.body["tools"]];
    before.into_iter().chain(&asked.messages()[..count]).for_each(|it| add(it, &mut hasher));
    format!("bound{:x}", hasher.finish())
}

fn anthropic(asked: &Asked) -> Checked {
    let (body, messages) = (&asked.body, asked.messages());
    // The rest are in https://platform.claude.com/docs/en/api/messages, unless they say otherwise.
    not_found_if(!asked.path.ends_with("/v1/messages"), "Not Found")?;
    let limit = body["max_tokens"].as_u64();
    refuse_if(limit.is_none(), "max_tokens: Field required")?;
    // `anthropic_max_output_tokens` in Pydantic AI's `profiles/anthropic.py`.
    let most = match asked.model() {
        model if model.starts_with("claude-3-5") => 8192,
        model if model.starts_with("claude-") && model.contains("-4-5") => 64_000,
        _ => 128_000,
    };
    let limit = limit.unwrap_or(0);
    refuse_if(
        limit > most,
        format!(
            "max_tokens: {limit} > {most}, which is the maximum allowed number of output tokens for {}",
            asked.model()
        ),
    )?;
    refuse_if(
        body["thinking"]["budget_tokens"].as_u64() >= Some(limit),
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
    )?;
    for (position, message) in messages.iter().enumerate() {
        let later = messages[position + 1..].iter().skip_while(|it| it["role"] == "assistant");
        let next_turn = later.take_while(|it| it["role"] != "assistant");
        let results: Vec<_> = next_turn.flat_map(|it| list(&it["content"])).collect();
        for block in list(&message["content"]) {
            refuse_if(
                block["type"] == "text" && block["text"] == "",
                "messages: text content blocks must be non-empty",
            )?;
            refuse_if(
                block["type"] == "tool_use"
                    && !results.iter().any(|it| it["tool_use_id"] == block["id"]),
                "`tool_use` ids were found without `tool_result` blocks immediately after.",
            )?;
            if block["type"] == "thinking" {
                thinking(asked, position, &block["signature"])?;
            }
        }
    }
    Ok(())
}

/// <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking>
fn thinking(asked: &Asked, position: usize, signature: &Value) -> Checked {
    let binding = &asked.body["thinking"]["block_binding"];
    refuse_if(
        binding.is_object()
            && !asked.header("anthropic-beta").contains("thinking-binding-controls"),
        "thinking.adaptive.block_binding: Extra inputs are not permitted",
    )?;
    let binds = ["-5-5", "-5-6", "fable-5-"].iter().any(|it| asked.model().contains(it));
    refuse_if(
        binds
            && binding["prefix_mismatch_behavior"] != "drop_block"
            && *signature != claude_signature(asked, position),
        format!(
            "messages.{position}.content.0: Invalid `signature` in `thinking` block. The block is bound to \
             a different conversation. Remove the block, or set \
             `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."
        ),
    )
}

fn gemini(asked: &Asked) -> Checked {
    let (config, contents) = (&asked.body["generationConfig"], asked.messages());
    // The fields of `GenerateContentRequest` in https://ai.google.dev/api/generate-content
    let known = "contents systemInstruction system_instruction tools toolConfig generationConfig \
                 safetySettings cachedContent model serviceTier";
    for name in asked.body.as_object().into_iter().flat_map(|it| it.keys()) {
        refuse_if(
            !known.split(' ').any(|it| it == name),
            format!("Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."),
        )?;
    }
    // https://github.com/google-gemini/cookbook/issues/1290
    refuse_if(
        config["presencePenalty"].is_number() || config["frequencyPenalty"].is_number(),
        "Penalty is not enabled for this model",
    )?;
    // The models' output limits are in https://ai.google.dev/gemini-api/docs/models
    let limit = config["maxOutputTokens"].as_u64().unwrap_or(0);
    refuse_if(
        limit > 65_536,
        format!(
            "Unable to submit request because it has a maxOutputTokens value of {limit} but the supported range is from 1 (inclusive) to 65537 (exclusive)."
        ),
    )?;
    // https://ai.google.dev/gemini-api/docs/function-calling
    let count = |kind: &str| {
        contents.iter().flat_map(|it| list(&it["parts"])).filter(|it| it[kind].is_object()).count()
    };
    refuse_if(
        count("functionCall") != count("functionResponse"),
        "The number of function response parts must equal the number of function call parts.",
    )?;
    // https://ai.google.dev/gemini-api/docs/thought-signatures
    let is_users = |it: &Value| it["role"] != "model" && it["parts"][0]["text"].is_string();
    let turn = contents.iter().rev().take_while(|it| !is_users(it));
    let mut first_calls =
        turn.filter_map(|it| list(&it["parts"]).iter().find(|it| it["functionCall"].is_object()));
    refuse_if(
        is_one_of(asked, &["gemini-3", "gemini-4"])
            && first_calls.any(|call| !is_signature(&call["thoughtSignature"])),
        UNSIGNED_CALL,
    )
}
