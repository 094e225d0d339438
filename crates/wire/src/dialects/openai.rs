//! OpenAI's chat completions, which most other servers offer too.

mod reasoning;
pub(super) mod reply;
pub(super) mod request;
mod stream;
mod usage;

use serde_json::Value;

pub(super) use self::reply::error_body;
pub use self::usage::UsageMerger;
use crate::{Auth, Dialect, Framing, PathParams, Routes, items};

pub static DIALECT: Dialect = Dialect {
    name: "openai",
    auth: Auth::Bearer,
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint("chat/completions"),
    has_deployments: false,
    sibling: Some(&super::responses::DIALECT),
    requests: &request::Codec,
    replies: &reply::Codec,
};

/// OpenAI refuses longer ids.
pub(super) fn is_valid_call_id(id: &str) -> bool {
    (1..=40).contains(&id.len())
}

/// One of OpenAI's endpoints. Its SDKs take a base address that includes the version.
pub(super) struct Endpoint(pub &'static str);

impl Routes for Endpoint {
    fn default_base(&self) -> &'static str {
        "/v1"
    }

    fn root(&self, base: &str) -> String {
        base.into()
    }

    fn call(&self, _model: &str) -> String {
        self.0.into()
    }

    fn parse_call(&self, path: &str, _query: &str) -> Option<PathParams> {
        (path.strip_prefix("v1/").unwrap_or(path) == self.0).then(PathParams::default)
    }

    fn with_model(&self, _path: &str, _model: &str) -> Option<String> {
        None
    }

    fn sdk_suffix<'a>(&self, _base: &'a str) -> &'a str {
        "/v1"
    }

    fn forwarded(&self, base: &str, path: &str) -> String {
        format!("{base}/{}", path.strip_prefix("v1/").unwrap_or(path))
    }

    fn list_models(&self) -> &'static str {
        "models"
    }

    fn model_names(&self, listing: &Value) -> Vec<String> {
        let ids = items(&listing["data"]).iter().filter_map(|model| model["id"].as_str());
        // Google's compatible endpoint lists `models/NAME`, and takes `NAME`.
        ids.map(|id| id.trim_start_matches("models/").into()).collect()
    }
}
