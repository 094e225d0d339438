//! Log lines that end up in the state, or in what an agent sends.

use std::borrow::Cow;

use foldhash::HashMap;
use loopscope_trace::{Body, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{RunView, SAMPLED_EVENTS, ends};
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint::hash;
use crate::text::json_text;
use crate::text::patterns::patterns;
use crate::text::tokens::tokens;
use crate::text::wording::{name_words, quoted, shortened};

patterns! {
    /// A line of a log.
    DEBUG_LINE = r"(?m)^[^A-Za-z\n]{0,12}(\d[\d:.,TZ\ /+-]*[\]\ ]*)?
        (\[(?i:debug|trace)\]|<(?i:debug)>|(?i:debug):|(DEBUG|TRACE)[\]:\ ]\ *[^\ =]).*$";
}

/// The position of the event in which some debug text first appeared, and its line.
type FirstSeen = (usize, String);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DebugAsData {
    by_id: HashMap<u64, FirstSeen>,
    by_value: HashMap<u64, FirstSeen>,
    uses: Vec<(usize, FirstSeen)>,
}

impl PerEventRule for DebugAsData {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        let sends = || run.reading(index).is_some_and(|reading| reading.adds_up());
        let stored = match &event.body {
            Body::StateWrite(write) if write.rejected.is_none() && !is_for_logs(&write.key) => {
                Some(json_text(&write.value))
            }
            Body::ToolCall(call) if sends() && !is_for_logs(&call.tool) => {
                Some(json_text(&call.args))
            }
            _ => None,
        };
        if let Some(origin) = stored.and_then(|text| self.origin_of(run, index, &text)) {
            self.uses.push((index, origin));
        }
        let Some(text) = received(run, index) else { return };
        let lines: Vec<&str> = if is_debug_message(run, index) {
            self.by_id.insert(hash(&event.id), (index, shortened(&text, 200)));
            text.lines().collect()
        } else {
            DEBUG_LINE.find_iter(&text).map(|line| line.as_str()).collect()
        };
        for line in lines {
            for value in values(line) {
                self.by_value.entry(value).or_insert_with(|| (index, shortened(line, 200)));
            }
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let finding = |(index, (origin, line)): &(usize, FirstSeen)| {
            let target = match &run.events[*index].body {
                Body::StateWrite(write) => {
                    format!("stored debug text in `{}`", shortened(&write.key, 60))
                }
                Body::ToolCall(call) if run.tells_teammate(call) => return None,
                _ => "sent a value that came only from debug text".to_owned(),
            };
            let message = format!("{} {target}: {}", run.name(*index), quoted(line));
            let severity = if run.succeeded() { Severity::Medium } else { Severity::High };
            Some(RawFinding::new(
                run,
                FindingKind::DebugAsData,
                severity,
                *index,
                [*origin],
                message,
            ))
        };
        let key = (FindingKind::DebugAsData, run.succeeded(), run.analysis.agents().len());
        self.uses.iter().filter_map(|it| run.remembered(key, it.0, || finding(it))).collect()
    }
}

impl DebugAsData {
    /// The debug text that `text` contains or cites, or that is the only source of one of its
    /// values.
    fn origin_of(&mut self, run: &RunView<'_>, index: usize, text: &str) -> Option<FirstSeen> {
        let pasted = DEBUG_LINE.find(text).map(|line| (index, line.as_str().to_owned()));
        let cited =
            || run.events[index].sources.iter().find_map(|id| self.by_id.get(&hash(id))).cloned();
        if let Some(origin) = pasted.or_else(cited) {
            return Some(origin);
        }
        let value = (!self.by_value.is_empty())
            .then(|| values(text).find(|it| self.by_value.contains_key(it)))??;
        // The value is removed so that the run is searched only once for it.
        self.by_value.remove(&value).filter(|_| !has_proper_source(run, value, index))
    }
}

/// Whether a value also appears outside debug text: in the task, a result or a user's message.
/// In a very long run, it searches only the start and the latest events.
fn has_proper_source(run: &RunView<'_>, value: u64, until: usize) -> bool {
    let is_source =
        |index: &usize| !run.activity(*index).is_work() && !is_debug_message(run, *index);
    let indices = ends(0..until + 1, 2 * SAMPLED_EVENTS).into_iter().flatten();
    let texts = indices.rev().filter(is_source).filter_map(|index| received(run, index));
    let mut texts = texts.chain(run.header.task.iter().map(Cow::from));
    texts.any(|text| values(&DEBUG_LINE.replace_all(&text, "")).any(|it| it == value))
}

fn received<'a>(run: &RunView<'a>, index: usize) -> Option<Cow<'a, str>> {
    match &run.events.at(index).body {
        Body::ToolCall(call) => call.answer().map(json_text),
        Body::Message(message) => Some(json::display(&message.payload)),
        _ => None,
    }
}

fn is_debug_message(run: &RunView<'_>, index: usize) -> bool {
    matches!(run.intent(index), Some("debug" | "log" | "debug_log" | "trace"))
}

fn is_for_logs(name: &str) -> bool {
    let words =
        ["log", "logs", "debug", "trace", "stdout", "stderr", "output", "messages", "issue"];
    name_words(name).iter().any(|word| words.contains(&word.as_str()))
}

/// Ids and amounts: tokens with a digit that are too long to recur by chance, other than years.
fn values(text: &str) -> impl Iterator<Item = u64> {
    let is_value = |word: &str| {
        let is_year = word.len() == 4 && (word.starts_with("19") || word.starts_with("20"));
        word.len() >= 4 && !is_year && word.bytes().any(|byte| byte.is_ascii_digit())
    };
    tokens(text).filter(move |token| is_value(&text[token.span.clone()])).map(|token| token.hash)
}
