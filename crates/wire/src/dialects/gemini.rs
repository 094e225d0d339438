//! Gemini's own API.

mod contents;
mod reply;
mod request;
mod settings;
mod stream;

use serde_json::Value;

pub(crate) use self::settings::nested_settings;
use crate::{Auth, Dialect, Framing, PathParams, Routes, items, path_segment};

pub static DIALECT: Dialect = Dialect {
    name: "gemini",
    auth: Auth::Header("x-goog-api-key"),
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint,
    has_deployments: false,
    sibling: None,
    requests: &request::Codec,
    replies: &reply::Codec,
};

/// Gemini 3 refuses a call without its signature, unless the call carries this marker.
pub(super) const FOREIGN_CALL: &str = "skip_thought_signature_validator";

const VERSIONS: [&str; 3] = ["/v1beta", "/v1alpha", "/v1"];
/// How the paths of OpenAI's clients go on after `v1/`. Google serves these apart from its own API.
const COMPATIBLE: [&str; 5] = ["chat/", "embeddings", "images/", "audio/", "responses"];

/// Google's SDKs take a base address without the version, and LiteLLM takes one with it.
struct Endpoint;

fn split_version(base: &str) -> (&str, &str) {
    let version = VERSIONS.into_iter().find(|version| base.ends_with(version));
    base.split_at(base.len() - version.map_or(0, str::len))
}

/// What comes before the model's name in `path`, that name, and the method that is called.
fn around_model(path: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = path.split_once("models/")?;
    rest.rsplit_once(':').map(|(model, method)| (before, model, method))
}

fn model_segment(model: &str) -> String {
    path_segment(model.trim_start_matches("models/"))
}

impl Routes for Endpoint {
    fn default_base(&self) -> &'static str {
        ""
    }

    fn root(&self, base: &str) -> String {
        if split_version(base).1.is_empty() { format!("{base}/v1beta") } else { base.into() }
    }

    fn call(&self, model: &str) -> String {
        format!("models/{}:streamGenerateContent?alt=sse", model_segment(model))
    }

    fn parse_call(&self, path: &str, query: &str) -> Option<PathParams> {
        let (_, model, method) = around_model(path)?;
        let is_streamed = match method {
            "generateContent" => false,
            // Without this the reply is one slow JSON list, which is passed on and not recorded.
            "streamGenerateContent" if query.split('&').any(|it| it == "alt=sse") => true,
            _ => return None,
        };
        Some(PathParams { model: Some(model.into()), is_streamed: Some(is_streamed) })
    }

    fn with_model(&self, path: &str, model: &str) -> Option<String> {
        let (before, _, method) = around_model(path)?;
        Some(format!("{before}models/{}:{method}", model_segment(model)))
    }

    fn sdk_suffix<'a>(&self, base: &'a str) -> &'a str {
        split_version(base).1
    }

    fn forwarded(&self, base: &str, path: &str) -> String {
        let is_compatible = |rest: &&str| COMPATIBLE.iter().any(|it| rest.starts_with(it));
        match path.strip_prefix("v1/").or(Some(path)).filter(is_compatible) {
            Some(rest) => format!("{}/openai/{rest}", self.root(base)),
            None => format!("{}/{path}", split_version(base).0),
        }
    }

    fn list_models(&self) -> &'static str {
        "models?pageSize=1000"
    }

    fn model_names(&self, listing: &Value) -> Vec<String> {
        let names = items(&listing["models"]).iter().filter_map(|model| model["name"].as_str());
        names.map(|name| name.trim_start_matches("models/").into()).collect()
    }
}
