//! Rounds without progress: stalls, echoes and plateaus.

use loopscope_trace::Body;
use serde::{Deserialize, Serialize};

use super::PerRoundRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{listed, quoted, round_span};
use crate::{RoundMetrics, StateBasis};

const STALL_ROUNDS: usize = 3;
/// Reading and discussing change no state, so they count as a stall only after this many rounds.
const BUSY_STALL_ROUNDS: usize = 8;
const PLATEAU_ROUNDS: usize = 3;

/// The first and last round of each streak of consecutive rounds that meet a condition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct RoundRanges(Vec<(u32, u32)>);

impl RoundRanges {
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

    /// What `find` makes of each streak of two or more rounds. Of a very long one, it is given both
    /// ends.
    fn findings(
        &self,
        run: &RunView<'_>,
        kind: FindingKind,
        find: fn(&RunView<'_>, &[RoundMetrics]) -> Option<RawFinding>,
    ) -> Vec<RawFinding> {
        let finding = |&(first, last): &(u32, u32)| {
            let find = || find(run, &Vec::from_iter(run.rounds_of(first, last)));
            run.remembered_to_round((kind, first), last, find)
        };
        self.0.iter().filter(|(first, last)| first < last).filter_map(finding).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stalls(RoundRanges);

impl PerRoundRule for Stalls {
    fn round(&mut self, _: &RunView<'_>, round: &RoundMetrics) {
        self.0.add(round.round, round.state_changes == Some(0));
    }

    fn findings(self, run: &RunView<'_>) -> Vec<RawFinding> {
        self.0.findings(run, FindingKind::Stall, stall)
    }
}

fn stall(run: &RunView<'_>, streak: &[RoundMetrics]) -> Option<RawFinding> {
    let is_recorded = run.analysis.state_basis() != StateBasis::Derived;
    let (first, last) = (streak.first()?.round, streak.get(STALL_ROUNDS - 1..)?.last()?.round);
    let severity = run.loop_severity(last);
    let idle = streak.iter().filter(|round| is_idle(run, round)).count();
    let learning = streak.iter().filter(|round| run.has_new_input(round.round)).count();
    let is_fatal = severity == Severity::High
        && (is_recorded && 2 * learning < streak.len() || streak.len() >= BUSY_STALL_ROUNDS);
    // Undoing edits, testing without them and restoring them changes nothing, but is good practice.
    let edits =
        || run.readings_of(first, last).any(|reading| reading.applied_edits().next().is_some());
    let counts =
        is_recorded || idle >= STALL_ROUNDS && (streak.len() >= BUSY_STALL_ROUNDS || !edits());
    let is_stall = 2 * idle >= streak.len() && counts || is_fatal;
    if !is_stall || run.is_polling(first, last) {
        return None;
    }
    let work = |round| run.events_of(round, round).find(|&it| run.activity(it).is_work());
    let proof: Vec<usize> = streak.iter().filter_map(|round| work(round.round)).collect();
    let what = if is_recorded { "no state changed" } else { "nothing new was read or changed" };
    let span = round_span(first, last);
    let message = match first - 1 {
        0 => format!("No progress from the start: {what} in {span}."),
        since if last == run.last_round() => {
            format!("No progress since round {since}: {what} in {span}.")
        }
        _ => format!("No progress for {} rounds: {what} in {span}.", last + 1 - first),
    };
    // Many healthy runs look things up again for a few rounds, and then go on.
    let is_brief = !is_recorded && severity != Severity::High && streak.len() < BUSY_STALL_ROUNDS;
    let severity = if is_brief { Severity::Low } else { severity };
    let finding =
        RawFinding::new(run, FindingKind::Stall, severity, *proof.first()?, proof, message);
    // When a whole team stalls, one member's repeated call is only a symptom, so rank the stall
    // first.
    let is_team = run.workers(first, last).len() > 1;
    let ranks_as =
        if is_team && is_recorded { FindingKind::LostInCompaction } else { finding.kind };
    let finding = RawFinding { ranks_as, agent: finding.agent.filter(|_| !is_team), ..finding };
    Some(finding.wasting_from(first).braked_by(&[
        "no_progress=2",
        "no_progress=3",
        "no_progress=5",
    ]))
}

fn is_idle(run: &RunView<'_>, round: &RoundMetrics) -> bool {
    let rewrites =
        round.keys_touched > Some(0) && run.analysis.state_basis() != StateBasis::Snapshots;
    let repeats = round.message_overlap.is_none_or(|overlap| overlap >= 0.5);
    (rewrites || repeats) && !run.has_new_input(round.round)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Echoes(RoundRanges);

impl PerRoundRule for Echoes {
    fn round(&mut self, run: &RunView<'_>, round: &RoundMetrics) {
        let overlap = round.message_overlap.unwrap_or(0.0);
        let calls = || run.readings_of(round.round, round.round);
        // Repeated wording is not a loop while the work makes progress, as in a batch of edits.
        let is_stalled =
            || round.novel_changes.unwrap_or(0) == 0 && !calls().any(|call| call.is_new);
        let only_talks =
            || round.totals.tool_calls == 0 && calls().next().is_none() && round.score.is_none();
        let is_derived = run.analysis.state_basis() == StateBasis::Derived;
        self.0.add(
            round.round,
            overlap >= 0.6 && is_stalled() || overlap >= 0.9 && is_derived && only_talks(),
        );
    }

    fn findings(self, run: &RunView<'_>) -> Vec<RawFinding> {
        self.0.findings(run, FindingKind::Echo, echo)
    }
}

fn echo(run: &RunView<'_>, streak: &[RoundMetrics]) -> Option<RawFinding> {
    let (first, last) = (streak.first()?.round, streak.last()?.round);
    let overlap =
        streak.iter().filter_map(|it| it.message_overlap).sum::<f64>() / streak.len() as f64;
    let agents = run.workers(first, last);
    let is_long_enough =
        streak.len() >= 3 || streak.len() == 2 && agents.len() > 1 && overlap >= 0.8;
    if !is_long_enough || run.is_polling(first, last) {
        return None;
    }
    let proof: Vec<usize> =
        run.events_of(first, last).filter(|&it| run.words(it).is_some()).collect();
    let (kind, verb) = match agents.len() {
        1 => (FindingKind::RepeatedMessage, "said the same again and again"),
        _ => (FindingKind::Echo, "traded the same words"),
    };
    let message = format!(
        "{} {verb} in {}, with {:.0}% overlap: {}",
        listed(&agents),
        round_span(first, last),
        overlap * 100.0,
        quoted(&run.words(*proof.first()?)?),
    );
    let finding = RawFinding::new(run, kind, run.loop_severity(last), proof[0], proof, message);
    let brakes = &["max_overlap=0.8", "max_overlap=0.6", "max_overlap=0.9 overlap_rounds=3"];
    Some(finding.wasting_from(first).braked_by(brakes))
}

/// A score, and the scored rounds after it that did not beat it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct BestScore {
    peak: u32,
    best: f64,
    end: u32,
    scored_rounds: usize,
    /// The rounds with a new attempt: up to `end`, and so far.
    variants: usize,
    attempts: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Plateaus(Vec<BestScore>);

impl PerRoundRule for Plateaus {
    fn round(&mut self, _: &RunView<'_>, round: &RoundMetrics) {
        let tries_anew = match round.novel_changes {
            Some(changes) => changes > 0,
            None => round.message_overlap.is_some_and(|overlap| overlap < 0.9),
        };
        self.0.last_mut().into_iter().for_each(|level| level.attempts += usize::from(tries_anew));
        let Some(score) = round.score else { return };
        match self.0.last_mut().filter(|level| score <= level.best && round.passed != Some(true)) {
            Some(level) => {
                (level.end, level.scored_rounds) = (round.round, level.scored_rounds + 1);
                level.variants = level.attempts;
            }
            None => {
                self.0.pop_if(|level| level.scored_rounds < PLATEAU_ROUNDS);
                self.0.push(BestScore {
                    peak: round.round,
                    best: score,
                    end: round.round,
                    scored_rounds: 0,
                    variants: 0,
                    attempts: 0,
                });
            }
        }
    }

    fn findings(self, run: &RunView<'_>) -> Vec<RawFinding> {
        let levels = self.0.into_iter().filter(|level| level.scored_rounds >= PLATEAU_ROUNDS);
        let finding = |level: BestScore| {
            run.remembered_to_round((FindingKind::Plateau, level.peak), level.end, || {
                plateau(run, level)
            })
        };
        levels.filter_map(finding).collect()
    }
}

fn plateau(
    run: &RunView<'_>,
    BestScore { peak, best, end, scored_rounds, variants, .. }: BestScore,
) -> Option<RawFinding> {
    if variants < PLATEAU_ROUNDS || 2 * variants < scored_rounds {
        return None;
    }
    let is_score = |index: &usize| matches!(&run.events[*index].body, Body::Verification(it) if it.score.is_some());
    let work = run.events_of(peak + 1, end).find(|&index| run.activity(index).is_work());
    let proof: Vec<usize> = run.events_of(peak, end).filter(is_score).collect();
    let message = format!(
        "The best score, {best}, is from round {peak}. {variants} rounds of new attempts, up to round {end}, did not beat it.",
    );
    let cause = work.or(proof.get(1).copied())?;
    let finding =
        RawFinding::new(run, FindingKind::Plateau, run.loop_severity(end), cause, proof, message);
    Some(finding.wasting_from(peak + 1).braked_by(&[
        "no_improvement=3",
        "no_improvement=2",
        "no_improvement=5",
    ]))
}
