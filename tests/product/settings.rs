//! `config.toml`: what is refused in it, and changing one entry of it.

use reqwest::Method;
use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn an_unknown_key_is_refused_with_its_line_and_the_key_that_was_meant() {
    let sandbox = Sandbox::new();
    for (text, line, meant) in [
        ("# Ours.\n\n[provider.openai]\nbase_url = \"http://127.0.0.1:1\"", 3, "providers"),
        ("retention = 3", 1, "retention_days"),
        ("[providers.lab]\nbaseurl = \"http://127.0.0.1:1\"", 2, "base_url"),
        ("[providers.lab]\nbase_url = \"x\"\napi_key = \"pasted-key\"", 3, "key_env"),
        ("[prices.m]\ninput = 1\nouptut = 2", 3, "output"),
    ] {
        sandbox.file("home/config.toml", text);
        let (_, error) = sandbox.failure(&["models"]);
        assert!(error.contains(&format!("line {line}:")), "{error}");
        assert!(error.contains(&format!("Did you mean `{meant}`?")), "{error}");
        assert!(!error.contains("pasted-key"), "{error}");
    }
}

#[test]
fn a_built_in_provider_is_replaced_in_any_case() {
    let sandbox = Sandbox::new();
    sandbox.file("home/config.toml", "[providers.OpenAI]\nbase_url = \"http://127.0.0.1:1\"");
    assert!(!sandbox.text(&["models"]).contains("api.openai.com"));
}

#[tokio::test]
async fn a_wrong_request_is_refused_in_plain_words_that_name_its_field() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let address = || json!({"base_url": "http://127.0.0.1:1"});
    let (get, post, put) = (Method::GET, Method::POST, Method::PUT);
    for (method, path, body, field, words) in [
        (&get, "runs?status=nope", json!({}), Some("status"), "`status` cannot be `nope`"),
        (
            &get,
            "runs?limit=many",
            json!({}),
            Some("limit"),
            "`limit` must be a whole number from 0",
        ),
        (&get, "search", json!({}), None, "the request lacks `q`"),
        (
            &get,
            "runs/a/steps/x",
            json!({}),
            None,
            "the address has `x` where it needs a whole number from 0",
        ),
        (&post, "lab/compare", json!({"configs": 1}), Some("configs"), "`configs` must be a list"),
        (&post, "lab/compare", json!({"config": []}), Some("config"), "there is no field `config`"),
        (
            &post,
            "lab/compare",
            json!({"configs": [{"max_rounds": "1,000"}]}),
            Some("configs[0]"),
            "`max_rounds` takes a whole number without commas, not `1,000`",
        ),
        (&put, "config/providers/%20", address(), Some("name"), "the name is missing"),
        (
            &put,
            "config/providers/Scripted",
            address(),
            Some("name"),
            "the name `scripted` stands for a loop file's scripted models",
        ),
        (
            &put,
            "config/providers/mine",
            json!({"base_url": "localhost:80"}),
            Some("base_url"),
            "a provider needs an address that begins with http:// or https://",
        ),
    ] {
        let response = server.api(method.clone(), path).json(&body).send().await.unwrap();
        assert_eq!(response.status(), 400, "{path}");
        let error: serde_json::Value = response.json().await.unwrap();
        assert_eq!((error["field"].as_str(), &error["message"]), (field, &json!(words)));
    }
}

#[tokio::test]
async fn entries_added_at_once_are_all_kept_and_none_is_replaced_unasked() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let inline = "prices = { old = { input = 1, output = 1, context_window = 99 } }\n";
    sandbox.file("home/config.toml", inline);
    let put = async |path: &str, entry| {
        let request = server.api(Method::PUT, &format!("config/{path}")).json(&entry);
        request.send().await.unwrap().status().as_u16()
    };
    let (price, provider) =
        (json!({"input": 2, "output": 3}), json!({"base_url": "http://127.0.0.1:1"}));
    let added = tokio::join!(
        put("prices/org%2Fv1.5", price.clone()),
        put("providers/one", provider.clone()),
        put("providers/two", provider.clone())
    );
    assert_eq!(added, (200, 200, 200));
    assert_eq!(put("prices/old", price.clone()).await, 409);
    assert_eq!(put("providers/openai", provider.clone()).await, 409);
    assert_eq!(put("providers/three", json!({"base_url": "http://me:pw@127.0.0.1"})).await, 400);
    assert_eq!(put("prices/old?replace=true", price).await, 200);
    let config = server.send(Method::DELETE, "config/providers/one", json!({})).await;
    assert_eq!(config["prices"]["old"], json!({"input": 2.0, "output": 3.0, "context_window": 99}));
    assert_eq!(config["prices"]["org/v1.5"]["output"], 3.0);
    assert_eq!(config["providers"].as_object().unwrap().keys().collect::<Vec<_>>(), ["two"]);
}
