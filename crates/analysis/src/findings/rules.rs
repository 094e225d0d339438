//! The rules. Each reads a run and reports what it can prove.

mod calls;
mod claims;
mod context;
mod debug_text;
mod disputes;
mod progress;
mod replies;
mod reviews;
mod shared_state;
mod successes;
mod test_files;

pub(super) use claims::{is_doubtful, unsupported_claims};

use super::case::Case;
use super::ranking::Lead;

const RULES: &[fn(&Case<'_>) -> Vec<Lead>] = &[
    progress::stalls,
    progress::echoes,
    progress::oscillations,
    progress::plateaus,
    calls::repeated_calls,
    calls::repeated_failures,
    calls::duplicate_writes,
    reviews::endless_reviews,
    disputes::open_disputes,
    disputes::repeated_escalations,
    shared_state::stale_uses,
    shared_state::drafts_as_facts,
    debug_text::debug_as_data,
    test_files::weakened_tests,
    context::huge_results,
    context::bloated_contexts,
    context::losses_in_compaction,
    successes::successes_after_failures,
    successes::unverified_success,
    replies::unanswered_messages,
    replies::missing_reply,
];

pub(super) fn apply(case: &Case<'_>) -> Vec<Lead> {
    RULES.iter().flat_map(|rule| rule(case)).collect()
}
