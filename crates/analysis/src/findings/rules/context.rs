//! Contexts that grow too large, and what is lost when they are compacted.

use std::collections::BTreeMap;

use foldhash::HashMap;
use loopscope_trace::{Body, ToolCall, estimate_tokens, json};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::agents::Deed;
use crate::effects::CallReading;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::json_text;
use crate::text::wording::grouped;

const HUGE_RESULT_TOKENS: u64 = 10_000;
const FULL_SHARE: f64 = 0.75;
/// The limit for a model whose window is not known.
const LARGE_CONTEXT_TOKENS: u64 = 150_000;
/// How many calls after a compaction are put down to it.
const CALLS_AFTER_COMPACTION: usize = 15;

/// A call's position, its input tokens and its model's window.
type LargeCall = (usize, u64, Option<u64>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sizes {
    /// Each huge result's tokens and position.
    huge: Vec<(u64, usize)>,
    bloated: BTreeMap<Option<String>, Vec<LargeCall>>,
    windows: HashMap<String, Option<u64>>,
}

impl Rule for Sizes {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        // A submitted patch goes to no model.
        let answer = case.call(index).filter(|it| !it.1.ends_work()).and_then(|it| it.0.answer());
        if let Some(text) =
            answer.map(json_text).filter(|text| text.len() as u64 >= HUGE_RESULT_TOKENS)
        {
            let tokens = estimate_tokens(&text);
            self.huge.extend(
                (tokens >= HUGE_RESULT_TOKENS && !holds_image(&text)).then_some((tokens, index)),
            );
        }
        let tokens = case.analysis.step(index).entry.input_tokens();
        let Some((call, tokens)) = case.events[index].model_call().zip(tokens) else { return };
        let model = call.model.as_deref();
        let window = match self.windows.get(model.unwrap_or_default()) {
            Some(&window) => window,
            None => *self
                .windows
                .entry(model.unwrap_or_default().into())
                .or_insert(case.analysis.context_window(model)),
        };
        if tokens >= window.map_or(LARGE_CONTEXT_TOKENS, |it| (it as f64 * FULL_SHARE) as u64) {
            self.bloated
                .entry(case.author(index).map(str::to_owned))
                .or_default()
                .push((index, tokens, window));
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let mut huge = self.huge.clone();
        huge.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
        // Only the largest few are followed, as each takes a pass over the run.
        let huge = huge
            .into_iter()
            .enumerate()
            .filter_map(|(rank, (tokens, index))| huge_result(case, index, tokens, rank < 10));
        huge.chain(self.bloated.values().filter_map(|calls| bloated_context(case, calls))).collect()
    }
}

fn huge_result(case: &Case<'_>, index: usize, tokens: u64, follows: bool) -> Option<Lead> {
    let reading = case.reading(index)?;
    let carriers = if follows { calls_that_carry(case, index, tokens) } else { 0 };
    let carried = match carriers {
        0 => String::new(),
        1 => ", which the next model call was given".to_owned(),
        calls => format!(", which {} later model calls carried", grouped(calls)),
    };
    let message = format!("{} returned about {} tokens{carried}.", reading.name, grouped(tokens));
    let severity = if tokens >= 3 * HUGE_RESULT_TOKENS { Severity::Medium } else { Severity::Low };
    let lead = Lead::new(case, FindingKind::HugeToolResult, severity, index, [], message)
        .about(&reading.program);
    Some(Lead { carried_tokens: Some(tokens * carriers).filter(|&it| it > 0), ..lead })
}

/// An encoded PNG or JPEG is long, but it is not sent as text.
fn holds_image(text: &str) -> bool {
    [";base64,", "iVBORw0KGgo", "/9j/4"].iter().any(|mark| text.contains(mark))
}

/// The agent's later calls, until a compaction or until its context is too small to hold the result.
fn calls_that_carry(case: &Case<'_>, call: usize, tokens: u64) -> u64 {
    let later = (call..case.events.len())
        .take_while(|&index| !matches!(case.events[index].body, Body::Compaction(_)))
        .map(|index| case.analysis.step(index))
        .filter(|step| step.act.deed == Deed::Call && step.act.agent == case.caller(call));
    later.take_while(|step| step.entry.input_tokens().is_some_and(|it| 2 * it > tokens)).count()
        as u64
}

fn bloated_context(case: &Case<'_>, calls: &[LargeCall]) -> Option<Lead> {
    let (first, (_, tokens, window)) = (calls.first()?.0, *calls.iter().max_by_key(|it| it.1)?);
    // A larger window than the listed one may have been switched on.
    let window = window.filter(|&window| window >= tokens.max(1));
    let share = window.map(|it| format!(", {}% of the model’s window", tokens * 100 / it));
    let message = format!(
        "{}’s context was large from round {} on, and reached {} tokens{}.",
        case.name(first),
        case.analysis.round_of(first),
        grouped(tokens),
        share.unwrap_or_default(),
    );
    let severity = if calls.len() >= 3 { Severity::Medium } else { Severity::Low };
    let lead = Lead::new(
        case,
        FindingKind::BloatedContext,
        severity,
        first,
        calls.iter().map(|it| it.0),
        message,
    );
    let start = lead.round;
    Some(lead.wasting_from(start))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Compactions {
    /// The latest time that each call was made.
    done: HashMap<u64, usize>,
    calls_since: usize,
    /// Each compaction, with the calls that were made again after it and their first times.
    losses: Vec<(usize, Vec<(usize, usize)>)>,
}

impl Rule for Compactions {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        if matches!(case.events[index].body, Body::Compaction(_)) {
            self.losses.pop_if(|(_, again)| again.is_empty());
            self.losses.push((index, Vec::new()));
            self.calls_since = 0;
        }
        let Some((call, reading)) = case.call(index) else { return };
        self.calls_since += 1;
        let earlier = self.done.insert(reading.exchange.call, index);
        if let Some(((compaction, again), earlier)) = self.losses.last_mut().zip(earlier)
            && earlier < *compaction
            && self.calls_since <= CALLS_AFTER_COMPACTION
        {
            let is_needless =
                case.reading(earlier).is_some_and(|it| it.exchange == reading.exchange)
                    || reading.adds_up();
            let is_routine = reading.checks().next().is_some() || reading.is_poll;
            let is_own = case.caller(earlier) == case.caller(index);
            if is_needless && !is_routine && is_own && !mentions(summary(case, *compaction), call) {
                again.push((earlier, index));
            }
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let lead = |(compaction, again): &(usize, Vec<(usize, usize)>)| {
            let is_costly = |it: &CallReading| {
                it.failed || it.acts().next().is_some() || it.edits().next().is_some()
            };
            let worst = again.iter().find(|(_, call)| case.reading(*call).is_some_and(is_costly));
            let &(earlier, call) = worst.or(again.first())?;
            let reading = case.reading(call)?;
            let message = format!(
                "After the compaction in round {}, {} called {} again, as it had in round {}.{}",
                case.analysis.round_of(*compaction),
                case.name(call),
                reading.name,
                case.analysis.round_of(earlier),
                if summary(case, *compaction).is_empty() {
                    ""
                } else {
                    " The summary had left it out."
                },
            );
            // Files have to be read again after a compaction.
            let severity = if worst.is_some() { Severity::Medium } else { Severity::Low };
            let proof =
                again.iter().flat_map(|&(earlier, call)| [earlier, call]).chain([*compaction]);
            let lead =
                Lead::new(case, FindingKind::LostInCompaction, severity, call, proof, message);
            Some(Lead { wasted: Some((lead.round, lead.round)), ..lead.about(&reading.program) })
        };
        self.losses.iter().filter_map(lead).collect()
    }
}

fn summary<'a>(case: &Case<'a>, index: usize) -> &'a str {
    let Body::Compaction(compaction) = &case.events[index].body else { return "" };
    compaction.summary.as_deref().unwrap_or_default()
}

/// Whether a summary names the call's first argument, or its tool where it has none.
fn mentions(summary: &str, call: &ToolCall) -> bool {
    let args = json::unwrapped(&call.args);
    let first = args.as_object().and_then(|args| args.values().find_map(|value| value.as_str()));
    summary.contains(first.or(args.as_str()).filter(|it| it.len() > 2).unwrap_or(&call.tool))
}
