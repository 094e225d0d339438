//! One name for one model, and which of a run's models is its main one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::prices::is_local;
use crate::text::patterns::patterns;

/// Snapshots that are other models than the one which their undated name means.
const OTHER_SNAPSHOTS: [&str; 3] =
    ["claude-3-5-sonnet-20240620", "gpt-4o-2024-05-13", "gpt-4o-2024-11-20"];

patterns! {
    /// A hosted model of a family whose names mean the same at every provider.
    HOSTED = r"(?:\A|/)(?<dated>(?<name>(?:claude-|gpt-|gemini-|deepseek-|o\d)[^/]*?)
        (?:[-@]\d{8}|-\d{4}-\d\d-\d\d)?)\z";
}

/// A well-known model's name without its provider and its date. Any other name stays as it is.
pub fn plain_model_name(model: &str) -> &str {
    let is_hosted = !is_local(model) && !model.starts_with("scripted/");
    let name = HOSTED.captures(model).filter(|_| is_hosted).and_then(|found| {
        let dated = found.name("dated").filter(|it| OTHER_SNAPSHOTS.contains(&it.as_str()));
        dated.or(found.name("name"))
    });
    name.map_or(model, |it| it.as_str())
}

/// How much a model was used. The fields are in the order in which they decide the main model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Use {
    is_outside_subagents: bool,
    /// A helper that writes titles or checks commands may make more calls, but they are small.
    tokens_outside_subagents: u64,
    calls: u64,
}

/// The models of a run's calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UsedModels(BTreeMap<String, Use>);

impl UsedModels {
    pub(crate) fn add_call(&mut self, model: &str, tokens: Option<u64>, is_subagents: bool) {
        let used = self.0.entry(plain_model_name(model).to_owned()).or_default();
        used.calls += 1;
        if !is_subagents {
            used.is_outside_subagents = true;
            used.tokens_outside_subagents =
                used.tokens_outside_subagents.saturating_add(tokens.unwrap_or(0));
        }
    }

    pub fn main_first(&self) -> Vec<String> {
        let mut models: Vec<_> = self.0.iter().collect();
        models.sort_by_key(|(_, used)| Reverse(**used));
        models.into_iter().map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_one_name_and_two_models_have_two() {
        for (recorded, plain) in [
            ("openai/gpt-4o-mini-2024-07-18", "gpt-4o-mini"),
            ("anthropic/claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
            ("vertex_ai/claude-opus-4-1@20250805", "claude-opus-4-1"),
            ("publishers/google/models/gemini-2.5-flash", "gemini-2.5-flash"),
            ("openai/gpt-4o-2024-05-13", "gpt-4o-2024-05-13"),
            ("ollama/gpt-oss", "ollama/gpt-oss"),
            ("scripted/gpt-4o", "scripted/gpt-4o"),
            ("mine/tuned-20250101", "mine/tuned-20250101"),
        ] {
            assert_eq!(plain_model_name(recorded), plain);
        }
    }
}
