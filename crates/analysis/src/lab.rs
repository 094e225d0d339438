//! The brake lab: what brakes would have done to many runs, and which of them to use.

mod association;
mod bounds;
mod case;
mod coverage;
mod enforcement;
mod grid;
mod intervals;
mod paired;
mod peaks;
mod presets;
mod recommend;
mod round_basis;
mod score;
mod stops;
mod sweep;

pub use association::{Association, ByOutcome, TaskOutcomes, holm};
pub use case::{Case, UnpricedCase};
pub use enforcement::{Enforcement, Equivalent, RecorderReach};
pub use grid::{Grid, GridError};
pub use intervals::{Interval, chance_of_lead, mean_interval, rate_interval};
pub use paired::Differences;
pub use peaks::{SettingRange, setting_ranges};
pub use presets::{Preset, built_in_presets};
pub use recommend::{DEFAULT_MAX_LOSS, HeldOut, Recommendation, RecommendationVerdict};
pub use round_basis::RoundBasis;
pub use score::{Population, Score, ShareOf};
pub use sweep::{Sweep, SweepOptions, SweptConfig, TagRecommendation, sweep};

pub use crate::Standing;
