//! The registry of provider APIs. To add one, write its module and list it in [`ALL`].

pub mod anthropic;
pub mod azure;
pub mod gemini;
pub mod openai;
pub mod responses;

use serde::de::{Deserialize, Deserializer, Error};

use crate::{Dialect, Route};

pub static ALL: &[&Dialect] = &[
    &openai::DIALECT,
    &anthropic::DIALECT,
    &responses::DIALECT,
    &gemini::DIALECT,
    &azure::DIALECT,
    &azure::RESPONSES,
];

/// The API that `path` calls a model in, if any. `path` is what an SDK adds to its base address.
pub fn route(path: &str, query: &str) -> Option<Route> {
    let path = path.trim_matches('/');
    ALL.iter().find_map(|&api| {
        Some(Route { api, path: path.into(), params: api.routes.parse_call(path, query)? })
    })
}

/// Most servers offer OpenAI's chat completions, so settings that name no API mean that one.
impl Default for &'static Dialect {
    fn default() -> Self {
        &openai::DIALECT
    }
}

impl<'de> Deserialize<'de> for &'static Dialect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        ALL.iter().copied().find(|api| api.name == name).ok_or_else(|| {
            let names: Vec<String> = ALL.iter().map(|api| format!("`{}`", api.name)).collect();
            Error::custom(format!("unknown API `{name}`, expected one of {}", names.join(", ")))
        })
    }
}
