//! Azure OpenAI: OpenAI's two APIs at other paths, with deployments in place of models.
//!
//! Our own calls use its v1 API. Programs also use the dated versions.

use serde_json::Value;

use super::{openai, responses};
use crate::{Auth, Dialect, Framing, PathParams, Routes, path_segment};

pub static DIALECT: Dialect = Dialect {
    name: "azure",
    auth: Auth::Header("api-key"),
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint("chat/completions"),
    has_deployments: true,
    sibling: Some(&RESPONSES),
    requests: &openai::request::Codec,
    replies: &openai::reply::Codec,
};

pub static RESPONSES: Dialect = Dialect {
    name: "azure-responses",
    auth: Auth::Header("api-key"),
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint("responses"),
    has_deployments: true,
    sibling: Some(&DIALECT),
    requests: &responses::request::Codec,
    replies: &responses::reply::Codec,
};

struct Endpoint(&'static str);

/// Splits `base` where Azure's own paths begin. People also paste a whole endpoint's address.
fn split(base: &str) -> (&str, &str) {
    let start = base.rfind("/openai/").or(base.strip_suffix("/openai").map(str::len));
    base.split_at(start.unwrap_or(base.len()))
}

/// What comes before the deployment's name in `path`, that name, and the rest.
fn around_deployment(path: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = path.split_once("/deployments/")?;
    rest.split_once('/').map(|(name, after)| (before, name, after))
}

impl Routes for Endpoint {
    fn default_base(&self) -> &'static str {
        ""
    }

    fn root(&self, base: &str) -> String {
        split(base).0.into()
    }

    fn call(&self, _model: &str) -> String {
        format!("openai/v1/{}", self.0)
    }

    fn parse_call(&self, path: &str, _query: &str) -> Option<PathParams> {
        let rest = path.strip_prefix("openai/")?.trim_start_matches("openai/");
        let (model, endpoint) = match around_deployment(path) {
            Some((_, name, endpoint)) => (
                Some(percent_encoding::percent_decode_str(name).decode_utf8_lossy().into()),
                endpoint,
            ),
            None => (None, rest.strip_prefix("v1/").unwrap_or(rest)),
        };
        (endpoint == self.0).then_some(PathParams { model, is_streamed: None })
    }

    fn with_model(&self, path: &str, model: &str) -> Option<String> {
        let (before, _, after) = around_deployment(path)?;
        Some(format!("{before}/deployments/{}/{after}", path_segment(model)))
    }

    fn sdk_suffix<'a>(&self, base: &'a str) -> &'a str {
        split(base).1
    }

    fn forwarded(&self, base: &str, path: &str) -> String {
        // A plain OpenAI client asks for `v1/…`.
        let start = if path.starts_with("v1/") { "openai/" } else { "" };
        format!("{}/{start}{path}", split(base).0)
    }

    fn list_models(&self) -> &'static str {
        "openai/v1/models"
    }

    fn model_names(&self, listing: &Value) -> Vec<String> {
        openai::DIALECT.routes.model_names(listing)
    }
}
