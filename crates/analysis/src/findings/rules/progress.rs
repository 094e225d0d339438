//! Rounds that get nowhere: stalls, echoes and plateaus.

use loopscope_trace::Body;
use serde::{Deserialize, Serialize};

use super::RoundRule;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{listed, quoted, round_span};
use crate::{RoundMetrics, StateBasis};

const STALL_ROUNDS: usize = 3;
/// Reading and discussing change no state, so a run gets this long for them.
const BUSY_STALL_ROUNDS: usize = 8;
const PLATEAU_ROUNDS: usize = 3;

/// The first and last round of each unbroken stretch of rounds that pass a test.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stretches(Vec<(u32, u32)>);

impl Stretches {
    fn add(&mut self, round: u32, passes: bool) {
        match self.0.last_mut() {
            Some((_, last)) if passes && *last + 1 == round => *last = round,
            _ if passes => {
                self.0.pop_if(|(first, last)| first == last);
                self.0.push((round, round));
            }
            _ => {}
        }
    }

    fn each<'a>(&self, case: &Case<'a>) -> impl Iterator<Item = &'a [RoundMetrics]> {
        self.0
            .iter()
            .filter_map(|&(first, last)| case.rounds().get(first as usize - 1..last as usize))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stalls(Stretches);

impl RoundRule for Stalls {
    fn round(&mut self, _: &Case<'_>, round: &RoundMetrics) {
        self.0.add(round.round, round.state_changes == Some(0));
    }

    fn leads(self, case: &Case<'_>) -> Vec<Lead> {
        self.0
            .each(case)
            .filter(|row| row.len() >= STALL_ROUNDS)
            .filter_map(|row| stall(case, row))
            .collect()
    }
}

fn stall(case: &Case<'_>, row: &[RoundMetrics]) -> Option<Lead> {
    let is_recorded = case.analysis.state_basis() != StateBasis::Derived;
    let (first, last) = (row.first()?.round, row.last()?.round);
    let severity = case.loop_severity(last);
    let idle = row.iter().filter(|round| is_idle(case, round)).count();
    let learning = row.iter().filter(|round| case.learns(round.round)).count();
    let is_fatal = severity == Severity::High
        && (is_recorded && 2 * learning < row.len() || row.len() >= BUSY_STALL_ROUNDS);
    // Undoing the work, testing without it and putting it back changes nothing, and is sound.
    let edits =
        || case.readings_of(first, last).any(|reading| reading.applied_edits().next().is_some());
    let counts =
        is_recorded || idle >= STALL_ROUNDS && (row.len() >= BUSY_STALL_ROUNDS || !edits());
    let is_stall = 2 * idle >= row.len() && counts || is_fatal;
    if !is_stall || case.is_polling(first, last) {
        return None;
    }
    let work = |round| case.events_of(round, round).find(|&it| case.deed(it).is_work());
    let proof: Vec<usize> = (first..=last).filter_map(work).collect();
    let what = if is_recorded { "no state changed" } else { "nothing new was read or changed" };
    let span = round_span(first, last);
    let message = match first - 1 {
        0 => format!("No progress from the start: {what} in {span}."),
        since if last == case.last_round() => {
            format!("No progress since round {since}: {what} in {span}.")
        }
        _ => format!("No progress for {} rounds: {what} in {span}.", row.len()),
    };
    // Many sound runs look things up again for a few rounds, and then go on.
    let is_brief = !is_recorded && severity != Severity::High && row.len() < BUSY_STALL_ROUNDS;
    let severity = if is_brief { Severity::Low } else { severity };
    let lead = Lead::new(case, FindingKind::Stall, severity, *proof.first()?, proof, message);
    // When a whole team stands still, one member's repeated call is only a part of it.
    let is_team = case.workers(first, last).len() > 1;
    let ranks_as = if is_team && is_recorded { FindingKind::LostInCompaction } else { lead.kind };
    let lead = Lead { ranks_as, agent: lead.agent.filter(|_| !is_team), ..lead };
    Some(lead.wasting_from(first).braked_by(&["no_progress=2", "no_progress=3", "no_progress=5"]))
}

fn is_idle(case: &Case<'_>, round: &RoundMetrics) -> bool {
    let rewrites =
        round.keys_touched > Some(0) && case.analysis.state_basis() != StateBasis::Snapshots;
    let repeats = round.message_overlap.is_none_or(|overlap| overlap >= 0.5);
    (rewrites || repeats) && !case.learns(round.round)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Echoes(Stretches);

impl RoundRule for Echoes {
    fn round(&mut self, case: &Case<'_>, round: &RoundMetrics) {
        let overlap = round.message_overlap.unwrap_or(0.0);
        let calls = || case.readings_of(round.round, round.round);
        // Words that stay the same while the work moves on, as in a batch of edits, are no loop.
        let stands_still =
            || round.novel_changes.unwrap_or(0) == 0 && !calls().any(|call| call.is_new);
        let only_talks =
            || round.totals.tool_calls == 0 && calls().next().is_none() && round.score.is_none();
        let is_derived = case.analysis.state_basis() == StateBasis::Derived;
        self.0.add(
            round.round,
            overlap >= 0.6 && stands_still() || overlap >= 0.9 && is_derived && only_talks(),
        );
    }

    fn leads(self, case: &Case<'_>) -> Vec<Lead> {
        self.0.each(case).filter_map(|row| echo(case, row)).collect()
    }
}

fn echo(case: &Case<'_>, row: &[RoundMetrics]) -> Option<Lead> {
    let (first, last) = (row.first()?.round, row.last()?.round);
    let overlap = row.iter().filter_map(|it| it.message_overlap).sum::<f64>() / row.len() as f64;
    let agents = case.workers(first, last);
    let is_long_enough = row.len() >= 3 || row.len() == 2 && agents.len() > 1 && overlap >= 0.8;
    if !is_long_enough || case.is_polling(first, last) {
        return None;
    }
    let proof: Vec<usize> =
        case.events_of(first, last).filter(|&it| case.words(it).is_some()).collect();
    let (kind, verb) = match agents.len() {
        1 => (FindingKind::RepeatedMessage, "said the same again and again"),
        _ => (FindingKind::Echo, "traded the same words"),
    };
    let message = format!(
        "{} {verb} in {}, with {:.0}% overlap: {}",
        listed(&agents),
        round_span(first, last),
        overlap * 100.0,
        quoted(&case.words(*proof.first()?)?),
    );
    let lead = Lead::new(case, kind, case.loop_severity(last), proof[0], proof, message);
    let brakes = &["max_overlap=0.8", "max_overlap=0.6", "max_overlap=0.9 overlap_rounds=3"];
    Some(lead.wasting_from(first).braked_by(brakes))
}

/// A score, and the scored rounds after it that did not beat it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Level {
    peak: u32,
    best: f64,
    end: u32,
    scored_rounds: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Plateaus(Vec<Level>);

impl RoundRule for Plateaus {
    fn round(&mut self, _: &Case<'_>, round: &RoundMetrics) {
        let Some(score) = round.score else { return };
        match self.0.last_mut().filter(|level| score <= level.best && round.passed != Some(true)) {
            Some(level) => {
                (level.end, level.scored_rounds) = (round.round, level.scored_rounds + 1)
            }
            None => {
                self.0.pop_if(|level| level.scored_rounds < PLATEAU_ROUNDS);
                self.0.push(Level {
                    peak: round.round,
                    best: score,
                    end: round.round,
                    scored_rounds: 0,
                });
            }
        }
    }

    fn leads(self, case: &Case<'_>) -> Vec<Lead> {
        let levels = self.0.into_iter().filter(|level| level.scored_rounds >= PLATEAU_ROUNDS);
        levels.filter_map(|level| plateau(case, level)).collect()
    }
}

fn plateau(case: &Case<'_>, Level { peak, best, end, scored_rounds }: Level) -> Option<Lead> {
    let tries_anew = |round: &&RoundMetrics| match round.novel_changes {
        Some(changes) => changes > 0,
        None => round.message_overlap.is_some_and(|overlap| overlap < 0.9),
    };
    let variants =
        case.rounds().get(peak as usize..end as usize)?.iter().filter(tries_anew).count();
    if variants < PLATEAU_ROUNDS || 2 * variants < scored_rounds {
        return None;
    }
    let is_score = |index: &usize| matches!(&case.events[*index].body, Body::Verification(it) if it.score.is_some());
    let work = case.events_of(peak + 1, end).find(|&index| case.deed(index).is_work());
    let proof: Vec<usize> = case.events_of(peak, end).filter(is_score).collect();
    let message = format!(
        "The best score, {best}, is from round {peak}. {variants} rounds of new attempts, up to round {end}, did not beat it.",
    );
    let cause = work.or(proof.get(1).copied())?;
    let lead =
        Lead::new(case, FindingKind::Plateau, case.loop_severity(end), cause, proof, message);
    Some(lead.wasting_from(peak + 1).braked_by(&[
        "no_improvement=3",
        "no_improvement=2",
        "no_improvement=5",
    ]))
}
