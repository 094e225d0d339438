//! Contexts that grow too large, and what is lost when they are compacted.

use std::collections::BTreeMap;

use foldhash::HashMap;
use loopscope_trace::{Body, ToolCall, estimate_tokens, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::{Activity, AgentId};
use crate::effects::CallReading;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::json_text;
use crate::text::wording::grouped;

const HUGE_RESULT_TOKENS: u64 = 10_000;
/// Later calls are counted only for this many of the largest results.
const FOLLOWED_RESULTS: usize = 10;
const FULL_SHARE: f64 = 0.75;
/// The limit for a model whose window is not known.
const LARGE_CONTEXT_TOKENS: u64 = 150_000;
/// How many calls after a compaction can be blamed on it.
const CALLS_AFTER_COMPACTION: usize = 15;

/// A call's position, its input tokens and its model's window.
type LargeCall = (usize, u64, Option<u64>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct HugeResult {
    index: usize,
    tokens: u64,
    agent: Option<AgentId>,
    /// How many of the agent's later model calls included it. The count stops at a compaction, or
    /// at a context too small to hold it.
    carriers: u64,
    is_in_context: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sizes {
    /// The largest first.
    huge: Vec<HugeResult>,
    bloated: BTreeMap<Option<String>, Vec<LargeCall>>,
    windows: HashMap<String, Option<u64>>,
}

impl PerEventRule for Sizes {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        // A submitted patch goes to no model.
        let answer = run.call(index).filter(|it| !it.1.ends_work()).and_then(|it| it.0.answer());
        if let Some(text) =
            answer.map(json_text).filter(|text| text.len() as u64 >= HUGE_RESULT_TOKENS)
        {
            let tokens = estimate_tokens(&text);
            if tokens >= HUGE_RESULT_TOKENS && !holds_image(&text) {
                let (agent, rank) =
                    (run.caller(index), self.huge.partition_point(|it| it.tokens >= tokens));
                self.huge.insert(
                    rank,
                    HugeResult { index, tokens, agent, carriers: 0, is_in_context: true },
                );
            }
        }
        let facts = run.analysis.facts_of(index);
        let tokens = facts.tally.input_tokens();
        for result in self.huge.iter_mut().take(FOLLOWED_RESULTS) {
            result.is_in_context &= !matches!(run.events[index].body, Body::Compaction(_));
            if facts.actor.activity == Activity::Call && facts.actor.agent == result.agent {
                result.is_in_context &= tokens.is_some_and(|it| 2 * it > result.tokens);
                result.carriers += u64::from(result.is_in_context);
            }
        }
        let Some((call, tokens)) = run.events[index].model_call().zip(tokens) else { return };
        let model = call.model.as_deref();
        let window = match self.windows.get(model.unwrap_or_default()) {
            Some(&window) => window,
            None => *self
                .windows
                .entry(model.unwrap_or_default().into())
                .or_insert(run.analysis.context_window(model)),
        };
        if tokens >= window.map_or(LARGE_CONTEXT_TOKENS, |it| (it as f64 * FULL_SHARE) as u64) {
            self.bloated
                .entry(run.author(index).map(str::to_owned))
                .or_default()
                .push((index, tokens, window));
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let huge = self.huge.iter().enumerate().filter_map(|(rank, result)| {
            let carriers = if rank < FOLLOWED_RESULTS { result.carriers } else { 0 };
            let find = || huge_result(run, result.index, result.tokens, carriers);
            run.remembered((FindingKind::HugeToolResult, carriers), result.index, find)
        });
        huge.chain(self.bloated.values().filter_map(|calls| bloated_context(run, calls))).collect()
    }
}

fn huge_result(run: &RunView<'_>, index: usize, tokens: u64, carriers: u64) -> Option<RawFinding> {
    let reading = run.reading(index)?;
    let carried = match carriers {
        0 => String::new(),
        1 => ", which the next model call was given".to_owned(),
        calls => format!(", which {} later model calls carried", grouped(calls)),
    };
    let message = format!("{} returned about {} tokens{carried}.", reading.name, grouped(tokens));
    let severity = if tokens >= 3 * HUGE_RESULT_TOKENS { Severity::Medium } else { Severity::Low };
    let finding = RawFinding::new(run, FindingKind::HugeToolResult, severity, index, [], message)
        .about(&reading.program);
    Some(RawFinding { carried_tokens: Some(tokens * carriers).filter(|&it| it > 0), ..finding })
}

/// An encoded PNG or JPEG is long, but it is not sent as text.
pub(in crate::findings) fn holds_image(text: &str) -> bool {
    [";base64,", "iVBORw0KGgo", "/9j/4"].iter().any(|mark| text.contains(mark))
}

fn bloated_context(run: &RunView<'_>, calls: &[LargeCall]) -> Option<RawFinding> {
    let (first, (_, tokens, window)) = (calls.first()?.0, *calls.iter().max_by_key(|it| it.1)?);
    // A larger window than the listed one may have been switched on.
    let window = window.filter(|&window| window >= tokens.max(1));
    let share = window.map(|it| format!(", {}% of the model’s window", tokens * 100 / it));
    let message = format!(
        "{}’s context was large from round {} on, and reached {} tokens{}.",
        run.name(first),
        run.analysis.round_of(first),
        grouped(tokens),
        share.unwrap_or_default(),
    );
    let severity = if calls.len() >= 3 { Severity::Medium } else { Severity::Low };
    let finding = RawFinding::new(
        run,
        FindingKind::BloatedContext,
        severity,
        first,
        calls.iter().map(|it| it.0),
        message,
    );
    let start = finding.round;
    Some(finding.wasting_from(start))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Compactions {
    /// The latest time that each call was made.
    done: HashMap<u64, usize>,
    calls_since: usize,
    /// Each compaction, with the calls repeated after it, as pairs of the earlier and the later
    /// position.
    losses: Vec<(usize, Vec<(usize, usize)>)>,
}

impl PerEventRule for Compactions {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        if matches!(run.events[index].body, Body::Compaction(_)) {
            self.losses.pop_if(|(_, again)| again.is_empty());
            self.losses.push((index, Vec::new()));
            self.calls_since = 0;
        }
        let Some((call, reading)) = run.call(index) else { return };
        self.calls_since += 1;
        let earlier = self.done.insert(reading.exchange.call, index);
        if let Some(((compaction, again), earlier)) = self.losses.last_mut().zip(earlier)
            && earlier < *compaction
            && self.calls_since <= CALLS_AFTER_COMPACTION
        {
            let is_needless =
                run.reading(earlier).is_some_and(|it| it.exchange == reading.exchange)
                    || reading.adds_up();
            let is_routine = reading.checks().next().is_some() || reading.is_poll;
            let is_own = run.caller(earlier) == run.caller(index);
            if is_needless && !is_routine && is_own && !mentions(summary(run, *compaction), call) {
                again.push((earlier, index));
            }
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let finding = |(compaction, again): &(usize, Vec<(usize, usize)>)| {
            let is_costly = |it: &CallReading| {
                it.failed || it.acts().next().is_some() || it.edits().next().is_some()
            };
            let worst = again.iter().find(|(_, call)| run.reading(*call).is_some_and(is_costly));
            let &(earlier, call) = worst.or(again.first())?;
            let reading = run.reading(call)?;
            let message = format!(
                "After the compaction in round {}, {} called {} again, as it had in round {}.{}",
                run.analysis.round_of(*compaction),
                run.name(call),
                reading.name,
                run.analysis.round_of(earlier),
                if summary(run, *compaction).is_empty() {
                    ""
                } else {
                    " The summary had left it out."
                },
            );
            // Files have to be read again after a compaction.
            let severity = if worst.is_some() { Severity::Medium } else { Severity::Low };
            let proof =
                again.iter().flat_map(|&(earlier, call)| [earlier, call]).chain([*compaction]);
            let finding =
                RawFinding::new(run, FindingKind::LostInCompaction, severity, call, proof, message);
            Some(RawFinding {
                wasted: Some((finding.round, finding.round)),
                ..finding.about(&reading.program)
            })
        };
        let remembered = |loss: &(usize, Vec<(usize, usize)>)| {
            run.remembered(FindingKind::LostInCompaction, loss.1.last()?.1, || finding(loss))
        };
        self.losses.iter().filter_map(remembered).collect()
    }
}

fn summary<'a>(run: &RunView<'a>, index: usize) -> &'a str {
    let Body::Compaction(compaction) = &run.events.at(index).body else { return "" };
    compaction.summary.as_deref().unwrap_or_default()
}

/// Whether a summary names the call's first argument, or its tool where it has none.
fn mentions(summary: &str, call: &ToolCall) -> bool {
    let args = json::unwrapped(&call.args);
    let first = args.as_object().and_then(|args| args.values().find_map(|value| value.as_str()));
    summary.contains(first.or(args.as_str()).filter(|it| it.len() > 2).unwrap_or(&call.tool))
}
