//! Model clients: streams, errors and retries.

use std::collections::BTreeMap;

use loopscope_models::{Completion, ModelError, Progress, ProviderConfig, Providers, TokenCounter};
use loopscope_tests::{Say, ScriptedModel};
use loopscope_trace::{ChatMessage, Role};
use loopscope_wire::{Request, dialects};
use serde_json::json;

fn providers(server: &ScriptedModel) -> Providers {
    let mut env = BTreeMap::from(server.env());
    env.insert("LOOPSCOPE_MODEL_RETRIES", "1".into());
    Providers::new(|name| env.get(name).cloned(), &BTreeMap::new())
}

async fn ask(providers: &Providers, model: &str) -> (Result<Completion, ModelError>, String) {
    let messages = [ChatMessage::new(Role::User, "Hello")].into_iter().collect();
    let params = json!({"temperature": 0.5}).as_object().cloned().unwrap_or_default();
    let request = Request { messages, params, ..Request::default() };
    let mut streamed = String::new();
    let model = providers.resolve(model).expect("a known provider");
    let on_progress = |progress: Progress<'_>| match progress {
        Progress::Text(text) => streamed.push_str(text),
        Progress::Restart => streamed.clear(),
        Progress::Waiting(_) => {}
    };
    (model.complete(&request, on_progress).await, streamed)
}

#[tokio::test]
async fn both_apis_stream_text_and_tool_calls() {
    let server = ScriptedModel::replying([Say::text("Let me look.")
        .and_call("find", json!({"q": "茶"}))
        .and_call("count", json!({}))]);
    for model in ["openai/a", "anthropic/a"] {
        let (completion, streamed) = ask(&providers(&server), model).await;
        let reply = completion.unwrap().reply;
        assert_eq!(streamed, "Let me look.");
        let calls = reply.message.tool_calls.iter().map(|it| (it.name.as_str(), it.args()));
        assert_eq!(calls.collect::<Vec<_>>(), [("find", json!({"q": "茶"})), ("count", json!({}))]);
        assert_eq!((reply.usage.input_tokens, reply.usage.output_tokens), (Some(100), Some(10)));
    }
    let asked = server.asked();
    assert_eq!(asked[0].header("authorization"), format!("Bearer {}", ScriptedModel::KEY));
    assert_eq!(asked[1].header("x-api-key"), ScriptedModel::KEY);
}

#[tokio::test]
async fn only_retryable_failures_are_retried() {
    let soon = |say: Say| say.header("retry-after-ms", "1");
    for (first, tries) in [
        (soon(Say::error(429, "Slow down.")), 2),
        (soon(Say::error(529, "Overloaded")), 2),
        (Say::text("one two three four five six").broken_off(), 2),
        (Say::error(429, "insufficient_quota"), 1),
        (Say::error(429, "Later.").header("retry-after", "3600"), 1),
        (Say::error(500, "No.").header("x-should-retry", "false"), 1),
        (Say::error(400, "Malformed."), 1),
        (Say::error(404, "No such model."), 1),
    ] {
        let server = ScriptedModel::replying([first.clone(), Say::text("Fine.")]);
        let (completion, streamed) = ask(&providers(&server), "openai/a").await;
        assert_eq!((server.asked().len(), completion.is_ok()), (tries, tries == 2), "{first:?}");
        assert_eq!(streamed, if tries == 2 { "Fine." } else { "" });
    }
}

#[tokio::test]
async fn a_refused_key_is_not_repeated_in_the_error() {
    let said = format!("Incorrect API key provided: {}", ScriptedModel::KEY);
    let server = ScriptedModel::replying([Say::error(401, &said)]);
    assert_eq!(
        ask(&providers(&server), "openai/a").await.0.unwrap_err().to_string(),
        "openai refused the API key (Incorrect API key provided: [key]); check the key in OPENAI_API_KEY"
    );
}

#[tokio::test]
async fn a_setting_that_the_model_refuses_is_left_out_and_reported() {
    let server = ScriptedModel::start(|asked| match asked.body.get("temperature") {
        Some(_) => Say::error(400, "Unsupported parameter: 'temperature'"),
        None => Say::text("Fine."),
    });
    let completion = ask(&providers(&server), "openai/a").await.0.unwrap();
    assert!(completion.adaptations.iter().any(|it| it.to_string().contains("`temperature`")));
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let say = Say::text("never ends at all");
    for say in [say.clone().hanging(), say.kept_alive()] {
        let server = ScriptedModel::replying([say]);
        let mut env = BTreeMap::from(server.env());
        env.insert("LOOPSCOPE_MODEL_TIMEOUT", "0.2".into());
        let providers = Providers::new(|name| env.get(name).cloned(), &BTreeMap::new());
        assert!(matches!(ask(&providers, "openai/a").await.0, Err(ModelError::Timeout { .. })));
    }
}

#[test]
fn only_openais_own_address_is_asked_in_responses() {
    for (address, api) in [
        ("", "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("https://api.openai.com.example/v1", "openai"),
        ("http://127.0.0.1:4000/v1", "openai"),
    ] {
        let env = |name: &str| (name == "OPENAI_BASE_URL").then(|| address.to_owned());
        let providers = Providers::new(env, &BTreeMap::new());
        assert_eq!(providers.resolve("gpt-6-sol").unwrap().provider.api.name, api, "{address}");
        assert_eq!(providers.resolve("deepseek-v4-pro").unwrap().provider.name, "deepseek");
        let error = providers.resolve("azure/mine").unwrap().check().unwrap_err();
        assert_eq!(error.to_string(), "azure needs an address; set AZURE_OPENAI_ENDPOINT");
    }
}

#[tokio::test]
async fn a_provider_from_the_settings_lists_its_models() {
    let server = ScriptedModel::replying([]);
    let config = serde_json::from_value(json!({"ollama": {"base_url": server.url()}})).unwrap();
    let providers = Providers::new(|_| None, &config);
    assert_eq!(providers.models("ollama").await.unwrap(), ["approve", "fail", "slow", "tool"]);
    assert_eq!(providers.resolve("ollama/org/m:7b").unwrap().label(), "ollama/org/m:7b");
    assert!(matches!(providers.resolve("mystery"), Err(ModelError::UnclearModel { .. })));
}

#[tokio::test]
async fn every_api_can_be_set_in_the_settings_and_called() {
    let typescript = <ProviderConfig as ts_rs::TS>::decl(&ts_rs::Config::default());
    for api in dialects::ALL {
        assert!(typescript.contains(&format!("\"{}\"", api.name)), "{api:?} in {typescript}");
        let server = ScriptedModel::replying([Say::text("Fine.")]);
        let config = json!({"work": {"api": api, "base_url": server.url(), "key_env": "KEY"}});
        let env = |name: &str| (name == "KEY").then(|| ScriptedModel::KEY.to_owned());
        let providers = Providers::new(env, &serde_json::from_value(config).unwrap());
        let (completion, streamed) = ask(&providers, "work/a").await;
        assert_eq!([&*completion.unwrap().reply.message.text(), &*streamed], ["Fine."; 2]);
        let (name, value) = api.auth.header(ScriptedModel::KEY);
        assert_eq!(server.asked()[0].header(name), value, "{api:?}");
    }
}

#[test]
fn an_sdks_path_is_forwarded_below_the_base_address() {
    for (name, api, base, sent, expected) in [
        ("openai", "openai", "", "v1/embeddings", "/embeddings"),
        ("work", "openai", "", "v1/embeddings", "/v1/embeddings"),
        ("work", "responses", "/llm/v2/?v=1", "v1/responses", "/llm/v2/responses?v=1"),
        ("anthropic", "anthropic", "", "v1/messages", "/v1/messages"),
        ("anthropic", "anthropic", "", "messages", "/v1/messages"),
        ("anthropic", "anthropic", "/gate/v1", "messages", "/gate/v1/messages"),
        ("anthropic", "anthropic", "/gate", "messages", "/gate/messages"),
        ("gemini", "gemini", "/v1beta", "v1/models/m:countTokens", "/v1/models/m:countTokens"),
        ("gemini", "gemini", "", "v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("azure", "azure", "/gate/openai/v1/", "openai/responses", "/gate/openai/responses"),
        ("azure", "azure", "", "v1/embeddings", "/openai/v1/embeddings"),
        ("anthropic", "anthropic", "/gate/v1", "v1/messages", "/gate/v1/messages"),
        ("anthropic", "anthropic", "/gate/v1/messages", "api/hello", "/gate/api/hello"),
    ] {
        let config = json!({name: {"api": api, "base_url": format!("http://127.0.0.1{base}")}});
        let providers = Providers::new(|_| None, &serde_json::from_value(config).unwrap());
        let url = providers.at_route(name).unwrap().forwarded_url(sent, None).unwrap();
        assert_eq!(url.as_str(), format!("http://127.0.0.1{expected}"));
    }
}

/// The counts are those of OpenAI's own `tiktoken` for Python.
#[test]
fn tokens_are_counted_as_openai_counts_them() {
    for (text, tokens) in [
        ("The tests pass, so the work is done.", 10),
        ("for (i = 0; i < n; i++) { a[i] ^= 0x9e37; }", 26),
        ("3f2a9c0b7d1e4f68a5b2c9d0e7f14a36", 29),
        ("测试已经全部通过了。", 6),
        ("<|endoftext|>", 7),
        (&" ".repeat(4000), 32),
        (&"=".repeat(60_000), 937),
    ] {
        assert_eq!(TokenCounter::default().text(text), tokens, "{text:.40}");
    }
}
