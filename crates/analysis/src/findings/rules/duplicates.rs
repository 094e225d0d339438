//! A call with an effect is made again, although the first had that effect or may have had it.

use foldhash::HashMap;
use loopscope_trace::effect::Effect;
use loopscope_trace::{ErrorKind, ToolCall, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::Activity;
use crate::effects::CallReading;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DuplicateWrites {
    /// The calls since a person last spoke. Earlier ones are forgotten, as the person may have
    /// asked for a repeat.
    earlier: HashMap<u64, usize>,
    pairs: Vec<(usize, usize)>,
}

impl PerEventRule for DuplicateWrites {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        if run.activity(index) == Activity::UserMessage {
            self.earlier.clear();
        }
        let Some((call, reading)) = run.call(index).filter(|it| may_have_taken_effect(it.0, it.1))
        else {
            return;
        };
        let Some(first_at) = self.earlier.insert(reading.exchange.call, index) else { return };
        let Some((first, _)) = run.call(first_at) else { return };
        let is_safe = call.idempotency_key.is_some()
            && call.idempotency_key == first.idempotency_key
            || has_key_in_arguments(call);
        let is_blind_retry = first.error_kind == Some(ErrorKind::UnknownOutcome);
        if !is_safe && (reading.adds_up() || is_blind_retry) {
            self.pairs.push((first_at, index));
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let finding = |&(first, second): &(usize, usize)| {
            let (call, reading) = run.call(second).filter(|it| !run.tells_teammate(it.0))?;
            let message = format!(
                "{} repeated {} with {} idempotency key, after the call in round {} {}.",
                run.name(second),
                reading.name,
                if call.idempotency_key.is_some() { "another" } else { "no" },
                run.analysis.round_of(first),
                if run.reading(first)?.failed {
                    "may have gone through"
                } else {
                    "had gone through"
                },
            );
            let severity = if reading.failed { Severity::Medium } else { Severity::High };
            Some(
                RawFinding::new(
                    run,
                    FindingKind::DuplicateWrite,
                    severity,
                    second,
                    [first],
                    message,
                )
                .about(&reading.program),
            )
        };
        let key = (FindingKind::DuplicateWrite, run.analysis.agents().len());
        self.pairs
            .iter()
            .filter_map(|it| run.remembered((key, it.0), it.1, || finding(it)))
            .collect()
    }
}

fn may_have_taken_effect(call: &ToolCall, reading: &CallReading) -> bool {
    let timed_out = || {
        reading
            .error
            .as_ref()
            .map(|it| it.to_lowercase())
            .is_some_and(|it| it.contains("timed out") || it.contains("timeout"))
    };
    // Running an interrupted program again is normal.
    let acts = |effect: &Effect| {
        matches!(effect, Effect::Act(_)) || *effect == Effect::Unknown && !reading.runs_program
    };
    reading.effects.iter().any(acts)
        && match call.error_kind {
            Some(ErrorKind::Timeout | ErrorKind::UnknownOutcome) => true,
            Some(_) => false,
            None => !reading.failed || timed_out(),
        }
}

fn has_key_in_arguments(call: &ToolCall) -> bool {
    let args = json::unwrapped(&call.args);
    let mut names = args.as_object().into_iter().flatten().map(|(name, _)| name.to_lowercase());
    names.any(|name| name.contains("idempoten") || name.contains("dedup"))
}
