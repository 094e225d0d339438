//! The rules. Each is a fold over a run's events or rounds, and reports what it can prove.

mod bad_replies;
mod claims;
mod context;
mod debug_text;
mod disputes;
mod duplicates;
mod endings;
mod expected;
mod leftovers;
mod loops;
mod oscillations;
mod persistent_failures;
mod progress;
mod reviews;
mod shared_state;
mod successes;
mod weakened_tests;

pub(super) use claims::unsupported_claims;
pub use claims::{ClaimFault, FlaggedClaim};
use serde::{Deserialize, Serialize};

use super::ranking::Lead;
use super::run_view::Case;
use crate::{RoundMetrics, StateBasis};

/// A rule over events. Its state holds positions and hashes, and never the events themselves.
trait Rule {
    /// Takes in the next event. It may look back, but not ahead or at how the run ends.
    fn step(&mut self, case: &Case<'_>, index: usize);

    /// What the events so far show, if the run ends here.
    fn leads(&self, case: &Case<'_>) -> Vec<Lead>;
}

/// A rule over the figures of rounds.
trait RoundRule: Clone {
    fn round(&mut self, case: &Case<'_>, round: &RoundMetrics);

    fn leads(self, case: &Case<'_>) -> Vec<Lead>;
}

macro_rules! rules {
    (events: $($name:ident: $rule:ty,)*; rounds: $($round_name:ident: $round_rule:ty,)*) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub(super) struct Rules {
            steps_read: usize,
            rounds_read: usize,
            /// What the figures that were read rest on. When it changes, they are read again.
            footing: (u32, StateBasis),
            $($name: $rule,)*
            $($round_name: $round_rule,)*
        }

        impl Rules {
            pub fn catch_up(&mut self, case: &Case<'_>) {
                let (order, restarts) = case.analysis.order();
                let footing = (restarts, case.analysis.state_basis());
                if self.footing != footing || self.steps_read > order.len() {
                    *self = Self { footing, ..Self::default() };
                }
                for &index in &order[self.steps_read..] {
                    $(self.$name.step(case, index);)*
                }
                // The last round may still grow.
                let closed = case.rounds().len().saturating_sub(1);
                for round in case.rounds().iter().take(closed).skip(self.rounds_read) {
                    $(self.$round_name.round(case, round);)*
                }
                (self.steps_read, self.rounds_read) = (order.len(), closed);
            }

            pub fn leads(&mut self, case: &Case<'_>) -> Vec<Lead> {
                self.catch_up(case);
                let mut leads = Vec::new();
                $(let mut rule = self.$round_name.clone();
                case.rounds().last().into_iter().for_each(|round| rule.round(case, round));
                leads.extend(rule.leads(case));)*
                $(leads.extend(self.$name.leads(case));)*
                leads
            }
        }
    };
}

rules! {
    events:
        oscillations: oscillations::Oscillations,
        loops: loops::Loops,
        persistent_failures: persistent_failures::UnmovedFailures,
        duplicates: duplicates::DuplicateWrites,
        reviews: reviews::Reviews,
        disputes: disputes::Disputes,
        stale_uses: shared_state::StaleUses,
        drafts: shared_state::DraftsAsFacts,
        debug_text: debug_text::DebugAsData,
        weakened_tests: weakened_tests::WeakenedTests,
        sizes: context::Sizes,
        compactions: context::Compactions,
        successes: successes::Successes,
        leftovers: leftovers::Handover,
        expected: expected::ExpectedActions,
        bad_replies: bad_replies::BadReplies,
        endings: endings::Endings,
    ;
    rounds:
        stalls: progress::Stalls,
        echoes: progress::Echoes,
        plateaus: progress::Plateaus,
}
