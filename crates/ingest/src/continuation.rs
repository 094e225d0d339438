//! Whether one list of events is another at a later stage. Resemblance is not enough: all that
//! the earlier one says must still be there.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use loopscope_trace::{
    Body, ContentHash, Context, End, EndStatus, Event, Message, ModelCall, RunHeader,
};
use regex::Regex;
use serde::Serialize;

/// What an export has in the place of a secret or an e-mail address.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\[(?:secret|hidden)[^\]]*\]|[a-z]{7,8}@hidden\.invalid").ok());

/// Whether `later` holds all of `earlier`, each event as it was or completed.
pub(crate) fn continues(later: &[&Event], earlier: &[&Event]) -> bool {
    let mut comparison = Comparison::default();
    if is_timed(earlier) {
        // No rerun has the same times, so events may have come in between, as a subagent's do.
        let by_id: HashMap<_, _> = later.iter().map(|event| (&event.id, event)).collect();
        return earlier.iter().all(|event| {
            by_id.get(&event.id).is_some_and(|it| comparison.is_earlier_form(event, it))
        });
    }
    earlier.len() <= later.len()
        && earlier
            .iter()
            .zip(later)
            .all(|(earlier, later)| comparison.is_earlier_form(earlier, later))
}

/// The same for a document that is saved after each step, whose ending moves with every save.
pub(crate) fn continues_document(later: &[&Event], earlier: &[&Event]) -> bool {
    let (Some(end), [steps @ .., _]) = (ending(earlier), earlier) else {
        return continues(later, earlier);
    };
    let is_open = end.status == EndStatus::Unknown && end.reason.is_none();
    let was_resumed = is_timed(steps) && later.len() > earlier.len();
    let has_spent_less = ending(later).is_some_and(|it| {
        is_less(it.cost_usd, end.cost_usd) || is_less(it.usage.input_tokens, end.usage.input_tokens)
    });
    let may_move = (is_open || was_resumed) && !has_spent_less && later.len() >= earlier.len();
    continues(later, if may_move { steps } else { earlier })
}

/// Whether two headers disagree on something that is fixed when a run begins.
pub(crate) fn begin_differently(one: &RunHeader, other: &RunHeader) -> bool {
    fn differ<T: Serialize>(one: &Option<T>, other: &Option<T>) -> bool {
        one.is_some()
            && other.is_some()
            && !equals_unless_redacted(one, other)
            && !equals_unless_redacted(other, one)
    }
    differ(&one.task, &other.task)
        || differ(&one.time, &other.time)
        || differ(&one.brakes, &other.brakes)
}

fn ending<'a>(events: &[&'a Event]) -> Option<&'a End> {
    if let Body::End(end) = &events.last()?.body { Some(end) } else { None }
}

fn is_timed(events: &[&Event]) -> bool {
    let mut acts = events.iter().filter(|it| !matches!(it.body, Body::End(_) | Body::Notice(_)));
    acts.clone().next().is_some() && acts.all(|event| event.time.is_some())
}

fn is_less<T: PartialOrd>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one < other)
}

/// Must not be used again after it has found a difference, as it notes pairs before comparing them.
#[derive(Default)]
struct Comparison {
    /// Pairs of inputs that are written differently and say the same.
    alike: HashSet<(ContentHash, ContentHash)>,
}

impl Comparison {
    fn is_earlier_form(&mut self, earlier: &Event, later: &Event) -> bool {
        let is_same_event = (&earlier.id, earlier.time, earlier.round, &earlier.agent)
            == (&later.id, later.time, later.round, &later.agent);
        is_same_event
            && match (&earlier.body, &later.body) {
                (Body::ToolCall(one), Body::ToolCall(other)) if one.answer().is_none() => {
                    one.tool == other.tool && equals_unless_redacted(&one.args, &other.args)
                }
                (Body::ModelCall(one), Body::ModelCall(other)) => {
                    // Only its time shows that a longer reply is the same one, written further.
                    let may_grow = earlier.time.is_some();
                    is_earlier_call(one, other, may_grow) && self.is_same(&one.input, &other.input)
                }
                (one, other) => one == other || equals_unless_redacted(one, other),
            }
    }

    fn is_same(&mut self, earlier: &Context, later: &Context) -> bool {
        let mut unknown = earlier.prefixes().zip(later.prefixes()).take_while(|(one, other)| {
            one.hash() != other.hash() && self.alike.insert((one.hash(), other.hash()))
        });
        earlier.len() == later.len()
            && unknown.all(|(one, other)| means_the_same(one.last(), other.last()))
    }
}

fn is_earlier_call(earlier: &ModelCall, later: &ModelCall, may_grow: bool) -> bool {
    fn keeps<T: PartialOrd>(earlier: Option<T>, later: Option<T>, may_grow: bool) -> bool {
        earlier.is_none() || earlier == later || (may_grow && earlier < later)
    }
    let has_grown = || match (&earlier.output, &later.output) {
        (Some(one), Some(other)) => {
            other.text().starts_with(&*one.text()) && other.tool_calls.starts_with(&one.tool_calls)
        }
        (one, _) => one.is_none(),
    };
    keeps(earlier.model.as_ref(), later.model.as_ref(), false)
        && keeps(earlier.error.as_ref(), later.error.as_ref(), false)
        && keeps(earlier.usage.input_tokens, later.usage.input_tokens, may_grow)
        && keeps(earlier.usage.output_tokens, later.usage.output_tokens, may_grow)
        && keeps(earlier.cost_usd, later.cost_usd, may_grow)
        && (earlier.params.is_none() || equals_unless_redacted(&earlier.params, &later.params))
        && (means_the_same(earlier.output.as_ref(), later.output.as_ref())
            || (may_grow && has_grown()))
}

/// Agents move marks for the provider's cache from message to message, which changes no meaning.
fn means_the_same(earlier: Option<&Message>, later: Option<&Message>) -> bool {
    match earlier.zip(later) {
        Some((one, other)) => {
            one.hash() == other.hash()
                || one.meaning() == other.meaning()
                || equals_unless_redacted(&**one, &**other)
        }
        None => earlier.is_none() && later.is_none(),
    }
}

/// Whether `shown` equals `whole`, except for what an export redacted.
fn equals_unless_redacted<T: Serialize>(shown: &T, whole: &T) -> bool {
    let [shown, whole] = [shown, whole].map(|it| serde_json::to_string(it).unwrap_or_default());
    let Some(placeholder) = PLACEHOLDER.as_ref() else { return shown == whole };
    let mut pieces = Vec::from_iter(placeholder.split(&shown)).into_iter();
    let Some(mut rest) = whole.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}
