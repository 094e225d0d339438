//! Says of one loop where it began, how often it went round and what it kept hitting.

use foldhash::HashSet;

use super::{Pattern, Series};
use crate::agents::Deed;
use crate::effects::{Answer, CallReading};
use crate::findings::ranking::Lead;
use crate::findings::run_view::{Case, POLLS_IN_VAIN};
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{counted, listed, quoted, round_span};

/// A loop that the agent left by itself is a medium finding from so many calls on.
const COSTLY_CALLS: usize = 4;

pub(super) fn lead(case: &Case<'_>, group: &[&Series]) -> Option<Lead> {
    let calls = members(case, group)?;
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
    let times = tries_of(main).count();
    let rounds = (case.analysis.round_of(first), case.analysis.round_of(last));
    let waits = distinct.iter().any(|it| it.1.is_poll)
        && distinct.iter().all(|it| it.1.is_poll || it.1.only_reads());
    if waits && !(times >= POLLS_IN_VAIN && rounds.1 == case.last_round()) {
        return None;
    }
    let (agent, span) = (case.name(case.decision_behind(first)), round_span(rounds.0, rounds.1));
    let has = |pattern| group.iter().any(|series| series.pattern == pattern);
    let error = most_common(calls.iter().filter_map(|it| it.1.error.as_deref()));
    let hitting =
        |lead_in: &str| error.map_or(".".into(), |error| format!("{lead_in}{}", quoted(error)));
    let (kind, subject, message): (_, &str, _) = if calls.iter().all(|it| it.1.failed) {
        let what = match calls.len() - times {
            0 => format!("{} failed {times} times", main.name),
            _ if times < super::TIMES => {
                format!("calls of {} failed in the same way {} times", main.program, calls.len())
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
            calls.len(),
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
            calls.len(),
            hitting(". It kept hitting "),
        );
        (FindingKind::CyclingCalls, error.unwrap_or_default(), message)
    } else if has(Pattern::SameEdit) {
        let file =
            main.edits().find_map(|edit| edit.path.as_deref()).map(|path| format!(" to {path}"));
        let between = (first..=last).filter_map(|index| case.reading(index)?.error.as_deref());
        let error = most_common(between).map(|error| format!(" It kept hitting {}", quoted(error)));
        let message = format!(
            "{agent} made the same edit{} {times} times in {span}.{}",
            file.unwrap_or_default(),
            error.unwrap_or_default()
        );
        (FindingKind::RepeatedCall, "same edit", message)
    } else {
        let (call, _) = case.call(main_at)?;
        let result = Some(Answer::of(call).text).filter(|text| !text.trim().is_empty());
        let result = result.map_or(".".into(), |text| format!(": {}", quoted(&text)));
        let message = format!(
            "{agent} called {} {times} times in {span}, and got the same result each time{result}",
            main.name
        );
        (FindingKind::RepeatedCall, "", message)
    };
    let severity = match case.loop_severity(rounds.1) {
        Severity::Medium if calls.len() < COSTLY_CALLS && !case.never_left(rounds.1) => {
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
    // Each call's first try may have been needed, but a series of new calls has only one.
    let tried = if 2 * distinct.len() > calls.len() { first } else { distinct.last()?.0 };
    let lead = Lead::new(case, kind, severity, first, calls.iter().map(|it| it.0), message);
    let lead = Lead { agent: case.author(case.decision_behind(first)).map(str::to_owned), ..lead };
    Some(
        lead.about(&format!("{} {subject}", main.program))
            .wasting_from(case.analysis.round_of(tried) + 1)
            .braked_by(brakes),
    )
}

/// The loop's calls, with their first lap: no series has that, as its calls were still new.
fn members<'a>(case: &Case<'a>, group: &[&Series]) -> Option<Vec<(usize, &'a CallReading)>> {
    let mut indices: Vec<usize> =
        group.iter().flat_map(|series| series.calls.iter().copied()).collect();
    indices.sort_unstable();
    let identity = |reading: &CallReading| match reading.edits().next() {
        Some(_) => (reading.exchange.call, 0),
        None => (reading.exchange.call, reading.exchange.answer),
    };
    let known: HashSet<_> =
        indices.iter().filter_map(|&index| case.reading(index)).map(identity).collect();
    let own = |index: usize| case.reading(index).filter(|_| case.caller(index) == group[0].agent);
    let (mut first, last) = (*indices.first()?, *indices.last()?);
    let mut others = 0;
    for index in (0..first).rev().take_while(|&index| case.deed(index) != Deed::PersonSpeaks) {
        match (case.reading(index), own(index).is_some_and(|it| known.contains(&identity(it)))) {
            (None, _)
                if matches!(case.events[index].body, loopscope_trace::Body::StateWrite(_)) =>
            {
                break;
            }
            (None, _) => {}
            (_, true) => (first, others) = (index, 0),
            (Some(other), _) if other.advances || others == 1 => break,
            _ => others += 1,
        }
    }
    let calls = (first..=last).filter_map(|index| Some((index, own(index)?)));
    Some(
        calls
            .filter(|(index, it)| {
                known.contains(&identity(it)) || indices.binary_search(index).is_ok()
            })
            .collect(),
    )
}

/// Of two that are as common, the later.
fn most_common<'a>(texts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = foldhash::HashMap::<&str, (usize, usize)>::default();
    for (at, text) in texts.enumerate() {
        let count = counts.entry(text).or_default();
        *count = (count.0 + 1, at);
    }
    counts.into_iter().max_by_key(|it| it.1).map(|it| it.0)
}
