//! What a model call used, and all else that its price depends on.

mod providers;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use strum::Display;
use ts_rs::TS;

pub use self::providers::{ReportedTokens, read_usage};

/// A count that was not recorded is `None`, never zero.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub struct Usage {
    /// All prompt tokens, cache reads and writes included.
    pub input_tokens: Option<u64>,
    /// Reasoning included.
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    /// The part of the cache writes that is kept for an hour, at a higher rate.
    pub cache_write_1h_tokens: Option<u64>,
    /// The part of the input and the output that is audio.
    pub audio_tokens: Option<u64>,
    /// Searches that the provider ran, and bills one by one.
    pub web_searches: Option<u64>,
    /// `None` is the standard tier.
    pub service_tier: Option<ServiceTier>,
    /// Whether inference was kept in the United States, for which Anthropic charges more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub us_only: bool,
    /// Whether the output was counted before the reply was over, so that the true count is higher.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub output_partial: bool,
    /// Their tokens are in none of the counts above.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<SideCall>>", optional)]
    pub side_calls: Vec<SideCall>,
}

/// A way of serving a call that has its own rates.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, TS,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServiceTier {
    Fast,
    Priority,
    Flex,
    Batch,
    /// A tier that we do not know, or a mix of tiers.
    Other,
}

/// Work of a model that is billed with a call, such as an advisor's answer or a compaction.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct SideCall {
    pub purpose: String,
    /// `None` is the model of the call itself.
    pub model: Option<String>,
    /// Unknown where the source shows only that the work was done.
    #[serde(default)]
    pub usage: Usage,
}

impl ServiceTier {
    /// The tier that a provider calls `name`, unless that is its standard one.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        // Vertex AI writes `ON_DEMAND_FLEX`.
        match name.strip_prefix("on_demand_").unwrap_or(&name) {
            "" | "auto" | "default" | "standard" | "standard_only" | "on_demand" => None,
            name if name.ends_with("unspecified") => None,
            "fast" => Some(Self::Fast),
            "priority" => Some(Self::Priority),
            "flex" => Some(Self::Flex),
            "batch" => Some(Self::Batch),
            _ => Some(Self::Other),
        }
    }
}

impl Usage {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// The call's counts with those of its side calls added.
    pub fn with_side_calls(&self) -> Self {
        let mut whole = Self { side_calls: Vec::new(), ..self.clone() };
        self.side_calls.iter().for_each(|side| whole.add_counts(&side.usage));
        whole
    }

    /// What is left of these counts once `part` is taken out.
    pub fn without(mut self, part: &Self) -> Self {
        for (count, part) in self.counts_mut().into_iter().zip(part.counts()) {
            *count = count.map(|count| count.saturating_sub(part.unwrap_or(0)));
        }
        self
    }

    /// Takes what it lacks from another record of the same call.
    pub fn complete_with(&mut self, other: &Self) {
        if self.is_unknown() {
            return self.clone_from(other);
        }
        self.service_tier = self.service_tier.or(other.service_tier);
        self.us_only |= other.us_only;
        self.web_searches = self.web_searches.or(other.web_searches);
        // Parts of another input count would be counted twice, or exceed the whole.
        if self.input_tokens == other.input_tokens {
            for (ours, theirs) in self.counts_mut().into_iter().zip(other.counts()) {
                *ours = ours.or(theirs.filter(|&count| count > 0));
            }
            if self.side_calls.is_empty() {
                self.side_calls.clone_from(&other.side_calls);
            }
        }
    }

    fn add_counts(&mut self, other: &Self) {
        for (sum, term) in self.counts_mut().into_iter().zip(other.counts()) {
            *sum = term.map(|term| sum.unwrap_or(0).saturating_add(term)).or(*sum);
        }
        self.output_partial |= other.output_partial;
    }

    fn counts(&self) -> [Option<u64>; 7] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.cache_write_1h_tokens,
            self.audio_tokens,
            self.web_searches,
        ]
    }

    fn counts_mut(&mut self) -> [&mut Option<u64>; 7] {
        [
            &mut self.input_tokens,
            &mut self.output_tokens,
            &mut self.cache_read_tokens,
            &mut self.cache_write_tokens,
            &mut self.cache_write_1h_tokens,
            &mut self.audio_tokens,
            &mut self.web_searches,
        ]
    }
}

/// A sum is unknown only while all of its terms are.
impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        if self.is_unknown() {
            *self = other;
        } else if !other.is_unknown() {
            self.add_counts(&other);
            if self.service_tier != other.service_tier {
                self.service_tier = Some(ServiceTier::Other);
            }
            self.us_only |= other.us_only;
            self.side_calls.extend(other.side_calls);
        }
    }
}
