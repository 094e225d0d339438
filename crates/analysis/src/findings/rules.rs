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

use std::collections::BTreeSet;

pub(super) use claims::unsupported_claims;
pub use claims::{ClaimFault, FlaggedClaim};
pub(super) use context::holds_image;
use serde::{Deserialize, Serialize};

use super::Found;
use super::memo::Memo;
use super::ranking::RawFinding;
use super::run_view::RunView;
use super::stops::Stops;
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
            rounds_read: u32,
            /// The analysis's restart count and state basis at the last read. If either changes,
            /// all is read again.
            read_under: (u32, StateBasis),
            memo: Memo,
            stops: Stops,
            $($name: $rule,)*
            $($round_name: $round_rule,)*
        }

        impl Rules {
            /// Reads up to `most` more events, and says whether that was all of them.
            pub fn advance(&mut self, run: &RunView<'_>, most: usize) -> bool {
                let (analysis, steps) = (run.analysis, run.analysis.measures.order.len());
                let read_under = (analysis.restarts, analysis.state_basis());
                if self.read_under != read_under || self.steps_read > steps {
                    *self = Self { read_under, ..Self::default() };
                }
                let until = steps.min(self.steps_read.saturating_add(most));
                for index in analysis.ordered(self.steps_read..until) {
                    $(self.$name.step(run, index);)*
                }
                self.steps_read = until;
                // The last round may still grow.
                while self.rounds_read + 1 < run.last_round()
                    && analysis.measures.places_of(0, self.rounds_read + 1).end <= until
                    && let Some(round) = run.round(self.rounds_read + 1)
                {
                    $(self.$round_name.round(run, &round);)*
                    self.rounds_read += 1;
                }
                until == steps
            }

            fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
                let mut findings = Vec::new();
                let open = run.round(self.rounds_read + 1);
                $(let mut rule = self.$round_name.clone();
                open.iter().for_each(|round| rule.round(run, round));
                findings.extend(rule.findings(run));)*
                $(findings.extend(self.$name.findings(run));)*
                findings
            }
        }
    };
}

impl Rules {
    /// What the events that were read so far show.
    pub fn found(&mut self, mut run: RunView<'_>) -> Found {
        self.memo.begin_report();
        std::mem::swap(run.memo.get_mut(), &mut self.memo);
        let findings = self.findings(&run);
        self.memo = run.memo.take();
        self.memo.end_report();
        let suggested: BTreeSet<&str> = findings.iter().flat_map(RawFinding::brakes).collect();
        suggested.into_iter().for_each(|brakes| self.stops.search(brakes, run.analysis));
        Found { findings, stops: self.stops.clone(), rejections: self.bad_replies.rejections() }
    }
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
