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

use super::ranking::RawFinding;
use super::run_view::RunView;
use crate::{RoundMetrics, StateBasis};

/// A rule over events. Its state holds positions and hashes, and never the events themselves.
trait PerEventRule {
    /// Reads the next event. It may look back, but not ahead or at how the run ends.
    fn step(&mut self, run: &RunView<'_>, index: usize);

    /// What the events so far show, if the run ends here.
    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding>;
}

/// A rule over the figures of rounds.
trait PerRoundRule: Clone {
    fn round(&mut self, run: &RunView<'_>, round: &RoundMetrics);

    fn findings(self, run: &RunView<'_>) -> Vec<RawFinding>;
}

macro_rules! rules {
    (events: $($name:ident: $rule:ty,)*; rounds: $($round_name:ident: $round_rule:ty,)*) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub(super) struct Rules {
            steps_read: usize,
            rounds_read: usize,
            /// The analysis's restart count and state basis at the last read. If either changes,
            /// all is read again.
            read_under: (u32, StateBasis),
            $($name: $rule,)*
            $($round_name: $round_rule,)*
        }

        impl Rules {
            pub fn catch_up(&mut self, run: &RunView<'_>) {
                let (order, restarts) = run.analysis.order();
                let read_under = (restarts, run.analysis.state_basis());
                if self.read_under != read_under || self.steps_read > order.len() {
                    *self = Self { read_under, ..Self::default() };
                }
                for &index in &order[self.steps_read..] {
                    $(self.$name.step(run, index);)*
                }
                // The last round may still grow.
                let closed = run.rounds().len().saturating_sub(1);
                for round in run.rounds().iter().take(closed).skip(self.rounds_read) {
                    $(self.$round_name.round(run, round);)*
                }
                (self.steps_read, self.rounds_read) = (order.len(), closed);
            }

            pub fn findings(&mut self, run: &RunView<'_>) -> Vec<RawFinding> {
                self.catch_up(run);
                let mut findings = Vec::new();
                $(let mut rule = self.$round_name.clone();
                run.rounds().last().into_iter().for_each(|round| rule.round(run, round));
                findings.extend(rule.findings(run));)*
                $(findings.extend(self.$name.findings(run));)*
                findings
            }
        }
    };
}

rules! {
    events:
        oscillations: oscillations::Oscillations,
        loops: loops::Loops,
        persistent_failures: persistent_failures::PersistentFailures,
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
        leftovers: leftovers::Leftovers,
        expected: expected::ExpectedActions,
        bad_replies: bad_replies::BadReplies,
        endings: endings::Endings,
    ;
    rounds:
        stalls: progress::Stalls,
        echoes: progress::Echoes,
        plateaus: progress::Plateaus,
}
