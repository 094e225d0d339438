//! Writes a run out for a model to read, within a size.

use std::collections::BTreeSet;

use loopscope_trace::Body;
use serde_json::json;

use crate::runs::LoadedRun;

/// What a line takes besides its text, roughly.
const LINE_OVERHEAD: usize = 80;
const SHORTEST_TEXT: usize = 240;
/// How many events on each side of a lead are kept when a run is too long.
const AROUND_LEAD: usize = 3;

pub(crate) struct Digest {
    pub text: String,
    pub is_abridged: bool,
}

pub(super) fn write(run: &LoadedRun, leads: &[(usize, String)], budget: usize) -> Digest {
    let Digest { text, is_abridged } = of_events(run, run.events().len(), leads, budget);
    let mut lines = vec![text];
    if let Some(status) = run.annotations.outcome.or(run.analysis.outcome().map(|it| it.status)) {
        lines.push(format!("HOW IT ENDED: {}", json!(status)));
    }
    if !leads.is_empty() {
        lines.push("WHAT SIMPLE RULES FOUND, WHICH MAY BE WRONG:".into());
    }
    let lead = |(step, text): &(usize, String)| {
        Some(
            json!({"event": run.events().get(*step)?.id, "found": shortened(text, 400)})
                .to_string(),
        )
    };
    lines.extend(leads.iter().filter_map(lead));
    Digest { text: lines.join("\n"), is_abridged }
}

/// Without how the run was judged. A model that knew would find more faults in the failures.
pub(crate) fn blind(run: &LoadedRun, budget: usize) -> Digest {
    let verdict = run
        .events()
        .iter()
        .rev()
        .take_while(|it| matches!(it.body, Body::Verification(_) | Body::End(_)));
    of_events(run, run.events().len() - verdict.count(), &[], budget)
}

/// The first `count` events, as one JSON line for each text, so that nothing in a trace can pass
/// for our own words.
fn of_events(run: &LoadedRun, count: usize, leads: &[(usize, String)], budget: usize) -> Digest {
    let provenance = run.provenance();
    let steps = chosen_steps(count, leads, budget / (SHORTEST_TEXT + LINE_OVERHEAD));
    let texts: Vec<_> = steps
        .iter()
        .flat_map(|&step| provenance.texts_of(step).map(move |(part, text)| (step, part, text)))
        .collect();
    let size = |longest: usize| -> usize {
        texts.iter().map(|it| it.2.len().min(longest) + LINE_OVERHEAD).sum()
    };
    let mut longest = budget;
    while longest > SHORTEST_TEXT / 2 && size(longest) > budget {
        longest = longest * 3 / 4;
    }
    let mut lines = vec!["THE RUN:".to_string()];
    lines.extend(texts.iter().map(|&(step, part, text)| {
        let (event, agent) = (&run.events()[step].id, run.actor(step));
        json!({"event": event, "agent": agent, "kind": part, "text": shortened(text, longest)})
            .to_string()
    }));
    let is_abridged = steps.len() < count || texts.iter().any(|it| it.2.len() > longest);
    Digest { text: lines.join("\n"), is_abridged }
}

/// The leads with their surroundings, and then as much of the start and the end as fits.
fn chosen_steps(count: usize, leads: &[(usize, String)], most: usize) -> BTreeSet<usize> {
    let around =
        leads.iter().flat_map(|(step, _)| step.saturating_sub(AROUND_LEAD)..=step + AROUND_LEAD);
    let ends = (0..count).flat_map(|step| [step, count - 1 - step]);
    let mut steps = BTreeSet::new();
    for step in [0].into_iter().chain(leads.iter().map(|it| it.0)).chain(around).chain(ends) {
        if steps.len() >= most {
            break;
        }
        steps.extend((step < count).then_some(step));
    }
    steps
}

fn shortened(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.trim().into();
    }
    let (head, tail) = (
        text.floor_char_boundary(longest * 2 / 3),
        text.ceil_char_boundary(text.len() - longest / 3),
    );
    format!("{} […] {}", &text[..head], &text[tail..])
}
