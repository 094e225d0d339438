//! Describes one loop: where it began, how often it repeated and which error it kept getting.

use foldhash::HashSet;

use super::{Pattern, Series};
use crate::agents::Activity;
use crate::effects::{CallReading, ToolAnswer};
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{FRUITLESS_POLLS, RunView, SAMPLED_EVENTS, ends};
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{counted, listed, quoted, round_span};

/// A loop that the agent got out of is a medium finding if it has at least this many calls.
const COSTLY_CALLS: usize = 4;

pub(super) fn finding(run: &RunView<'_>, group: &[&Series]) -> Option<RawFinding> {
    let (calls, unread) = members(run, group)?;
    let count = calls.len() + unread;
    let (&(first, _), &(last, _)) = (calls.first()?, calls.last()?);
    let mut seen = HashSet::default();
    let distinct: Vec<(usize, &CallReading)> =
        calls.iter().copied().filter(|it| seen.insert(it.1.exchange.call)).collect();
    let tries_of = |call: &CallReading| {
        let call = call.exchange.call;
        calls.iter().filter(move |it| it.1.exchange.call == call)
    };
    let &(main_at, main) =
        distinct.iter().rev().max_by_key(|it| (tries_of(it.1).count(), it.1.failed))?;
    let mut times = tries_of(main).count();
    if unread > 0 {
        let is_main = |series: &&&Series| {
            !matches!(series.pattern, Pattern::SameError | Pattern::EmptySearch)
                && run
                    .reading(series.calls[0])
                    .is_some_and(|it| it.exchange.call == main.exchange.call)
        };
        times = group.iter().filter(is_main).map(|it| it.calls.len()).fold(times, usize::max);
    }
    let rounds = (run.analysis.round_of(first), run.analysis.round_of(last));
    let waits = distinct.iter().any(|it| it.1.is_poll)
        && distinct.iter().all(|it| it.1.is_poll || it.1.only_reads());
    if waits && !(times >= FRUITLESS_POLLS && rounds.1 == run.last_round()) {
        return None;
    }
    let (agent, span) = (run.name(run.decision_behind(first)), round_span(rounds.0, rounds.1));
    let has = |pattern| group.iter().any(|series| series.pattern == pattern);
    let error = most_common(calls.iter().filter_map(|it| it.1.error.as_deref()));
    let hitting =
        |lead_in: &str| error.map_or(".".into(), |error| format!("{lead_in}{}", quoted(error)));
    let (kind, subject, message): (_, &str, _) = if calls.iter().all(|it| it.1.failed) {
        let what = match count.saturating_sub(times) {
            0 => format!("{} failed {times} times", main.name),
            _ if times < super::TIMES => {
                format!("calls of {} failed in the same way {count} times", main.program)
            }
            others => format!(
                "{} failed {times} times, beside {},",
                main.name,
                counted(others, "other failed call")
            ),
        };
        (
            FindingKind::RepeatedFailure,
            error.unwrap_or_default(),
            format!("{agent}’s {what} in {span}{}", hitting(": ")),
        )
    } else if has(Pattern::EmptySearch) && distinct.len() > 1 {
        let queries =
            distinct.iter().filter_map(|it| it.1.effects.first()?.as_read()?.query.as_deref());
        let queries: Vec<String> = queries.map(quoted).collect();
        let message = format!(
            "{agent} searched {} times in {span}, for {}, and found nothing each time.",
            count,
            listed(&queries)
        );
        (FindingKind::RepeatedCall, "finds nothing", message)
    } else if distinct.len() > 1 {
        let mut names: Vec<&str> = distinct.iter().map(|it| it.1.name.as_str()).collect();
        let mut named = HashSet::default();
        names.retain(|name| named.insert(*name));
        let message = format!(
            "{agent} went round {} in {span}, with {} calls and no new result{}",
            listed(&names),
            count,
            hitting(". It kept hitting "),
        );
        (FindingKind::CyclingCalls, error.unwrap_or_default(), message)
    } else if has(Pattern::SameEdit) {
        let file =
            main.edits().find_map(|edit| edit.path.as_deref()).map(|path| format!(" to {path}"));
        let between = ends(first..last + 1, SAMPLED_EVENTS).into_iter().flatten();
        let between = between.filter_map(|index| run.reading(index)?.error.as_deref());
        let error = most_common(between).map(|error| format!(" It kept hitting {}", quoted(error)));
        let message = format!(
            "{agent} made the same edit{} {times} times in {span}.{}",
            file.unwrap_or_default(),
            error.unwrap_or_default()
        );
        (FindingKind::RepeatedCall, "same edit", message)
    } else {
        let (call, _) = run.call(main_at)?;
        let result = Some(ToolAnswer::of(call).text).filter(|text| !text.trim().is_empty());
        let result = result.map_or(".".into(), |text| format!(": {}", quoted(&text)));
        let message = format!(
            "{agent} called {} {times} times in {span}, and got the same result each time{result}",
            main.name
        );
        (FindingKind::RepeatedCall, "", message)
    };
    let severity = match run.loop_severity(rounds.1) {
        Severity::Medium if calls.len() < COSTLY_CALLS && !run.lasts_to_end(rounds.1) => {
            Severity::Low
        }
        severity => severity,
    };
    let brakes: &[&str] = match kind {
        FindingKind::RepeatedFailure => &["same_failure=3", "same_failure=2", "no_progress=3"],
        FindingKind::RepeatedCall => {
            &["same_call=3", "same_call=2", "no_progress=3", "no_progress=2"]
        }
        _ => &["no_novelty=3", "no_novelty=2"],
    };
    // Waste starts after each call's first attempt. If most calls differ, it starts after the first
    // call.
    let tried = if 2 * distinct.len() > calls.len() { first } else { distinct.last()?.0 };
    let finding = RawFinding::new(run, kind, severity, first, calls.iter().map(|it| it.0), message);
    let finding =
        RawFinding { agent: run.author(run.decision_behind(first)).map(str::to_owned), ..finding };
    Some(
        finding
            .about(&format!("{} {subject}", main.program))
            .wasting_from(run.analysis.round_of(tried) + 1)
            .braked_by(brakes),
    )
}

/// The loop's calls, including its first iteration, which no series has because its calls were
/// still new. Of a very long loop it gives both ends, and the number of calls between them.
fn members<'a>(
    run: &RunView<'a>,
    group: &[&Series],
) -> Option<(Vec<(usize, &'a CallReading)>, usize)> {
    let mut indices: Vec<usize> =
        group.iter().flat_map(|series| series.calls.iter().copied()).collect();
    indices.sort_unstable();
    indices.dedup();
    let (mut first, last) = (*indices.first()?, *indices.last()?);
    let [head, tail] = ends(first..last + 1, SAMPLED_EVENTS);
    let unread = indices.extract_if(.., |index| (head.end..tail.start).contains(index)).count();
    let identity = |reading: &CallReading| match reading.edits().next() {
        Some(_) => (reading.exchange.call, 0),
        None => (reading.exchange.call, reading.exchange.answer),
    };
    let known: HashSet<_> =
        indices.iter().filter_map(|&index| run.reading(index)).map(identity).collect();
    let own = |index: usize| run.reading(index).filter(|_| run.caller(index) == group[0].agent);
    let mut others = 0;
    for index in (0..first)
        .rev()
        .take(SAMPLED_EVENTS)
        .take_while(|&index| run.activity(index) != Activity::UserMessage)
    {
        match (run.reading(index), own(index).is_some_and(|it| known.contains(&identity(it)))) {
            (None, _) if matches!(run.events[index].body, loopscope_trace::Body::StateWrite(_)) => {
                break;
            }
            (None, _) => {}
            (_, true) => (first, others) = (index, 0),
            (Some(other), _) if other.is_new_change || others == 1 => break,
            _ => others += 1,
        }
    }
    let calls = (first..head.end).chain(tail).filter_map(|index| Some((index, own(index)?)));
    let calls = calls.filter(|(index, it)| {
        known.contains(&identity(it)) || indices.binary_search(index).is_ok()
    });
    Some((calls.collect(), unread))
}

/// The most common text. A tie goes to the later one.
fn most_common<'a>(texts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = foldhash::HashMap::<&str, (usize, usize)>::default();
    for (at, text) in texts.enumerate() {
        let count = counts.entry(text).or_default();
        *count = (count.0 + 1, at);
    }
    counts.into_iter().max_by_key(|it| it.1).map(|it| it.0)
}
