//! Two runs' tool calls, aligned by what they did and not by their rounds or their wording.

use foldhash::HashSet;
use loopscope_trace::effect::Effect;
use loopscope_trace::{ToolCall, json};
use serde::Serialize;
use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use ts_rs::TS;

use super::Compared;
use crate::CallReading;
use crate::text::fingerprint::{self, hash};
use crate::text::wording::shortened;

/// Aligning takes time in proportion to the product of the two lengths.
const MOST_ACTIONS: usize = 1000;
const LONGEST_TEXT: usize = 400;
const MOST_FIELDS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct AlignedActions {
    pub pairs: Vec<ActionPair>,
    /// The position of the first pair with an action that the other run never takes.
    pub first_difference: Option<usize>,
    /// The same among edits and outside acts, which change something.
    pub first_different_change: Option<usize>,
    /// Whether a run has more actions than were aligned.
    pub is_cut: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ActionPair {
    pub relation: ActionRelation,
    pub runs: [Option<Action>; 2],
    /// For two calls of one tool: the arguments that differ, with each run's value.
    pub fields: Vec<(String, String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ActionRelation {
    Same,
    /// The same tool, or an edit of the same file, with other arguments or another result.
    Changed,
    /// The other run does this too, but not at this point.
    Moved,
    /// The other run never does this.
    Alone,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Action {
    pub step: usize,
    pub round: u32,
    /// The call in a few words.
    pub text: String,
    /// Its error, or the result of its check.
    pub result: Option<String>,
    pub failed: bool,
    /// Whether it edits a file or acts outside.
    pub changes_something: bool,
}

/// An action, with what it is compared by.
struct Keyed<'a> {
    action: Action,
    call: &'a ToolCall,
    /// Equal for calls that did the same.
    deed: u64,
    /// Equal for calls that tried the same sort of thing.
    sort: u64,
}

impl AlignedActions {
    /// `None` if neither run has a tool call.
    pub(super) fn of(first: &Compared<'_>, second: &Compared<'_>) -> Option<Self> {
        let (first, second) = (actions(first), actions(second));
        let is_cut = first.len().max(second.len()) > MOST_ACTIONS;
        let deeds =
            [&second, &first].map(|run| run.iter().map(|it| it.deed).collect::<HashSet<_>>());
        let runs = [&first, &second].map(|run| &run[..run.len().min(MOST_ACTIONS)]);
        let pair = |sides: [Option<&Keyed<'_>>; 2]| {
            let is_elsewhere =
                |side: usize| sides[side].is_none_or(|it| deeds[side].contains(&it.deed));
            let (relation, fields) = match sides {
                [Some(one), Some(other)] if one.deed == other.deed => {
                    (ActionRelation::Same, Vec::new())
                }
                _ if is_elsewhere(0) && is_elsewhere(1) => (ActionRelation::Moved, Vec::new()),
                [Some(one), Some(other)] => {
                    (ActionRelation::Changed, differing_fields(one.call, other.call))
                }
                _ => (ActionRelation::Alone, Vec::new()),
            };
            ActionPair { relation, runs: sides.map(|it| Some(it?.action.clone())), fields }
        };
        let mut pairs = Vec::new();
        // Equal deeds anchor the alignment. Between them, actions of one sort are put side by side.
        for (is_matched, gap) in matched(runs, |it| it.deed) {
            let inner = if is_matched { vec![(true, gap)] } else { matched(gap, |it| it.sort) };
            for (is_matched, [ones, others]) in inner {
                if is_matched {
                    pairs.extend(
                        ones.iter().zip(others).map(|(one, other)| pair([Some(one), Some(other)])),
                    );
                } else {
                    pairs.extend(ones.iter().map(|one| pair([Some(one), None])));
                    pairs.extend(others.iter().map(|other| pair([None, Some(other)])));
                }
            }
        }
        let differs = |pair: &ActionPair| {
            matches!(pair.relation, ActionRelation::Changed | ActionRelation::Alone)
        };
        let changes = |pair: &ActionPair| pair.runs.iter().flatten().any(|it| it.changes_something);
        (!pairs.is_empty()).then(|| Self {
            first_difference: pairs.iter().position(differs),
            first_different_change: pairs.iter().position(|pair| differs(pair) && changes(pair)),
            pairs,
            is_cut,
        })
    }

    pub fn parting(&self) -> Option<&ActionPair> {
        self.pairs.get(self.first_difference?)
    }
}

/// Both runs in stretches, each with whether its actions have equal keys one by one.
fn matched<'a, 'b>(
    runs: [&'a [Keyed<'b>]; 2],
    key: fn(&Keyed<'_>) -> u64,
) -> Vec<(bool, [&'a [Keyed<'b>]; 2])> {
    let keys = runs.map(|run| run.iter().map(key).collect::<Vec<_>>());
    let stretch = |op: DiffOp| {
        (matches!(op, DiffOp::Equal { .. }), [&runs[0][op.old_range()], &runs[1][op.new_range()]])
    };
    capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]).into_iter().map(stretch).collect()
}

fn actions<'a>(run: &Compared<'a>) -> Vec<Keyed<'a>> {
    let action = |(step, _)| {
        let (call, reading) = run.analysis.call(run.events, step)?;
        // Thoughts and to-do lists are wording.
        if reading.effects.iter().all(|effect| matches!(effect, Effect::Note | Effect::Wait)) {
            return None;
        }
        let check = reading.checks().next_back().map(|check| check.summary());
        let action = Action {
            step,
            round: run.analysis.round_of(step),
            text: shortened(&reading.name, LONGEST_TEXT),
            result: check.or(reading.error.clone()).map(|text| shortened(&text, LONGEST_TEXT)),
            failed: reading.failed,
            changes_something: reading.edits().next().is_some() || reading.acts().next().is_some(),
        };
        let deeds: Vec<u64> =
            reading.effects.iter().map(|effect| deed(effect, call, reading)).collect();
        let sort = match reading.edits().next() {
            Some(edit) => hash(&edit.path),
            None => hash(&reading.program),
        };
        Some(Keyed { action, call, deed: hash((deeds, reading.failed)), sort })
    };
    run.analysis.in_order(run.events.into()).filter_map(action).collect()
}

fn deed(effect: &Effect, call: &ToolCall, reading: &CallReading) -> u64 {
    match effect {
        // A file is the same file, whichever program shows it.
        Effect::Read(read) if !read.paths.is_empty() => hash(("read", &read.paths, &read.query)),
        Effect::Edit(edit) => {
            hash(("edit", &edit.path, fingerprint::exact(&serde_json::json!(edit.change))))
        }
        Effect::Check(check) => {
            hash(("check", check.check as u8, &check.scope, check.result as u8))
        }
        // What is said on finishing or handing over is wording.
        Effect::Finish | Effect::HandOver | Effect::Note | Effect::Wait => hash(&call.tool),
        Effect::Read(_) | Effect::Act(_) | Effect::Unknown => reading.exchange.call,
    }
}

fn differing_fields(one: &ToolCall, other: &ToolCall) -> Vec<(String, String, String)> {
    let (ones, others) = (json::unwrapped(&one.args), json::unwrapped(&other.args));
    let (Some(ones), Some(others)) = (ones.as_object(), others.as_object()) else {
        return Vec::new();
    };
    let names = ones.keys().chain(others.keys().filter(|name| !ones.contains_key(*name)));
    let shown = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text.clone(),
        value => value.map(json::canonical).unwrap_or_default(),
    };
    let fields = names.map(|name| (name, shown(ones.get(name)), shown(others.get(name))));
    let differing = fields.filter(|(_, first, second)| one.tool == other.tool && first != second);
    let short = |(name, one, other): (&String, String, String)| {
        (name.clone(), shortened(&one, LONGEST_TEXT), shortened(&other, LONGEST_TEXT))
    };
    differing.take(MOST_FIELDS).map(short).collect()
}
