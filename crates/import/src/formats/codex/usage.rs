//! What each call of a Codex session used.

use loopscope_trace::{ServiceTier, Usage, read_usage};
use serde_json::Value;

/// The service tier and the web searches, which affect a call's price and are logged apart from its
/// tokens.
#[derive(Default)]
pub(super) struct Billing {
    /// It holds until the user changes it.
    tier: Option<ServiceTier>,
    /// Searches since the last count.
    searches: u64,
}

impl Billing {
    pub fn note_settings(&mut self, settings: &Value) {
        if let Some(tier) = settings.get("service_tier") {
            self.tier = tier.as_str().and_then(ServiceTier::named);
        }
    }

    pub fn note_item(&mut self, item: &Value) {
        let is_search = item["action"]["type"].as_str().is_none_or(|action| action == "search");
        self.searches += u64::from(item["type"] == "web_search_call" && is_search);
    }

    /// `counts`, with the call's tier and searches added.
    pub fn bill(&mut self, counts: Usage) -> Usage {
        let web_searches = Some(std::mem::take(&mut self.searches)).filter(|&count| count > 0);
        Usage { service_tier: counts.service_tier.or(self.tier), web_searches, ..counts }
    }
}

/// `total_tokens` is left out, since Codex also uses it for the size of the context.
pub(super) fn counts(reported: &Value) -> Usage {
    let mut reported = reported.as_object().cloned().unwrap_or_default();
    reported.shift_remove("total_tokens");
    read_usage(&reported.into())
}
