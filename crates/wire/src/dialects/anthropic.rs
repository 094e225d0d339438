//! Anthropic's messages API.

mod reply;
mod request;
mod stream;

use serde_json::Value;

use crate::{Auth, Dialect, Framing, PathParams, Routes, items};

pub static DIALECT: Dialect = Dialect {
    name: "anthropic",
    auth: Auth::Header("x-api-key"),
    headers: &[("anthropic-version", "2023-06-01")],
    framing: Framing::Sse,
    routes: &Endpoint,
    has_deployments: false,
    sibling: None,
    requests: &request::Codec,
    replies: &reply::Codec,
};

/// Anthropic's SDKs take a base address without the version, and add it to each path.
struct Endpoint;

/// LiteLLM also takes an address that ends with the version, or with the whole endpoint.
fn without_version(base: &str) -> &str {
    let base = base.trim_end_matches("/messages");
    base.strip_suffix("/v1").unwrap_or(base)
}

impl Routes for Endpoint {
    fn default_base(&self) -> &'static str {
        ""
    }

    fn root(&self, base: &str) -> String {
        format!("{}/v1", without_version(base))
    }

    fn call(&self, _model: &str) -> String {
        "messages".into()
    }

    fn parse_call(&self, path: &str, _query: &str) -> Option<PathParams> {
        matches!(path, "v1/messages" | "messages").then(PathParams::default)
    }

    fn with_model(&self, _path: &str, _model: &str) -> Option<String> {
        None
    }

    fn sdk_suffix<'a>(&self, _base: &'a str) -> &'a str {
        ""
    }

    fn forwarded(&self, base: &str, path: &str) -> String {
        // The Vercel AI SDK adds no version to its paths. It adds one only to Anthropic's own
        // address, and expects it in any other.
        let first = path.split('/').next().unwrap_or_default();
        let is_unversioned = matches!(first, "messages" | "files" | "skills" | "models");
        if is_unversioned && (base.is_empty() || base != without_version(base)) {
            return format!("{}/{path}", self.root(base));
        }
        format!("{}/{path}", without_version(base))
    }

    fn list_models(&self) -> &'static str {
        "models?limit=1000"
    }

    fn model_names(&self, listing: &Value) -> Vec<String> {
        let ids = items(&listing["data"]).iter().filter_map(|model| model["id"].as_str());
        ids.map(str::to_owned).collect()
    }
}
