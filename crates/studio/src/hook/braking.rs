//! Whether a tool call may go ahead, by the brakes at the point before the reply that asked for it.
//!
//! That is the what-if's own check, on the session so far. A person can go on where a what-if ends,
//! so a brake counts afresh from a prompt that answers it.

use std::collections::{BTreeMap, BTreeSet};

use loopscope_analysis::{Brake, Brakes, Trip, Warning};
use loopscope_trace::{BrakeAction, EndStatus, Event};
use serde::{Deserialize, Serialize};

use super::HookRules;
use super::history::{History, Reading};

/// What the brakes have done in a session. Events are named by their ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Braking {
    pub stop: Option<Stop>,
    /// For a brake that does not count from the start of the session, the prompt that it counts from.
    counts_from: BTreeMap<String, String>,
    nudges: Vec<Nudge>,
    has_told_of_unpriced: bool,
}

/// It holds until a person writes again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stop {
    pub brake: String,
    pub detail: String,
    /// The last prompt before it.
    prompt: Option<String>,
    /// Whether a hook has reported a prompt since. A slash command is none in the log.
    pub is_answered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nudge {
    brake: String,
    agent: Option<String>,
    /// The session's rounds and this agent's model calls at the time.
    rounds: u32,
    calls: u32,
}

/// The reply that asked for a tool call.
pub(super) struct Point {
    /// Its position in the history, which is the end for a stand-in.
    pub position: usize,
    pub stand_in: Option<Event>,
    /// The first position that no earlier call of the hook has checked.
    pub unchecked: usize,
}

pub(super) enum Verdict {
    GoOn,
    /// It goes on, but `max_cost` cannot see all that is spent.
    Unpriced,
    Nudge(Trip),
    Stopped,
}

impl Braking {
    pub fn check(
        &mut self,
        history: &mut History,
        point: &Point,
        rules: &HookRules,
        reading: Reading<'_>,
    ) -> Verdict {
        if self.holds_stop(history) {
            return Verdict::Stopped;
        }
        let (now, prompt) = (Nudge::at(history, point), history.last_prompt().unwrap_or(0));
        let warnings: Vec<Warning> =
            self.nudges.iter().filter_map(|it| it.seen_from(&now)).collect();
        // A reply whose tools have no hook is caught up with, unless it was within a grace.
        let is_graced = warnings.iter().any(Warning::is_recent);
        let first = if is_graced { point.position } else { point.unchecked.max(prompt) };
        let first = first.min(point.position);
        let starts = self.starts(history, &rules.brakes);
        history.keep_checkpoints(&Vec::from_iter(starts.keys().copied()));
        let mut is_unpriced = false;
        for (&from, brakes) in starts.range(..=point.position) {
            let analysis = history.analyse(from, point.stand_in.as_ref(), reading);
            let (points, armed) = (analysis.brake_history(), brakes.armed_after(&warnings));
            // A stand-in names no model, so its lack of a price says nothing about the session.
            let stand_in = point.stand_in.as_ref().map(|_| point.position - from);
            let excused = analysis.totals_of(stand_in).unpriced_calls;
            is_unpriced |=
                brakes.max_cost.is_some() && analysis.totals(..).unpriced_calls > excused;
            let wanted = first.saturating_sub(from)..=point.position - from;
            let Some(trip) = points.trip_among(&armed, wanted) else { continue };
            // The person has seen this loop, and has asked for more all the same.
            let is_reply = |event: &Event| event.model_call().is_some();
            let opening = history.events[prompt..].iter().position(is_reply);
            let opening = opening.map_or(point.position, |it| prompt + it).saturating_sub(from);
            let alone = only(brakes, |key| key == trip.brake.key());
            let is_loop = trip.status() == EndStatus::Blocked;
            if is_loop && from < prompt && points.trip_among(&alone, opening..=opening).is_some() {
                self.restart(trip.brake.key(), &history.events[prompt]);
                return self.check(history, point, rules, reading);
            }
            return self.enforce(trip, now, &warnings, rules, history);
        }
        match is_unpriced && !std::mem::replace(&mut self.has_told_of_unpriced, true) {
            true => Verdict::Unpriced,
            false => Verdict::GoOn,
        }
    }

    fn enforce(
        &mut self,
        trip: Trip,
        now: Nudge,
        warnings: &[Warning],
        rules: &HookRules,
        history: &History,
    ) -> Verdict {
        let brake = trip.brake.key().to_owned();
        let is_final = trip.brake == Brake::StopWhenVerified || trip.is_past_warning(warnings);
        if rules.on_brake == BrakeAction::Nudge && !is_final {
            self.nudges.retain(|it| (&it.brake, &it.agent) != (&brake, &now.agent));
            // The agent reads it with this call's result, so its grace begins with the next reply.
            let (rounds, calls) = (now.rounds + 1, now.calls + 1);
            self.nudges.push(Nudge { brake, rounds, calls, ..now });
            return Verdict::Nudge(trip);
        }
        let prompt = history.last_prompt().map(|at| history.events[at].id.clone());
        self.stop = Some(Stop { brake, detail: trip.detail, prompt, is_answered: false });
        Verdict::Stopped
    }

    pub fn holds_stop(&mut self, history: &History) -> bool {
        self.lift_answered_stop(history);
        self.stop.is_some()
    }

    fn lift_answered_stop(&mut self, history: &History) {
        let Some(stop) = self.stop.clone() else { return };
        let typed = history.last_prompt().map(|at| &history.events[at]);
        let answer = typed.filter(|prompt| Some(&prompt.id) != stop.prompt.as_ref());
        let reported = || history.events.iter().rfind(|it| stop.is_answered && it.is_from_user());
        if let Some(prompt) = answer.or_else(reported) {
            self.restart(&stop.brake, prompt);
            self.stop = None;
        }
    }

    fn restart(&mut self, brake: &str, prompt: &Event) {
        self.counts_from.insert(brake.into(), prompt.id.clone());
        self.nudges.retain(|nudge| nudge.brake != brake);
    }

    /// The brakes, by the position that each counts from.
    pub fn starts(&self, history: &History, brakes: &Brakes) -> BTreeMap<usize, Brakes> {
        let start = |key: &str| {
            let id = self.counts_from.get(key)?;
            history.events.iter().rposition(|event| event.id == *id)
        };
        let start = |key: &str| start(key).unwrap_or(0);
        let set = brakes.to_object();
        let starts: BTreeSet<usize> = set.keys().map(|key| start(key)).collect();
        starts.into_iter().map(|from| (from, only(brakes, |key| start(key) == from))).collect()
    }
}

/// The brakes with these keys. `overlap_rounds` is no brake, and stays with any.
fn only(brakes: &Brakes, is_kept: impl Fn(&str) -> bool) -> Brakes {
    let mut kept = *brakes;
    Brakes::SETTINGS.iter().filter(|it| !is_kept(it.key)).for_each(|it| kept.unset(it.key));
    Brakes { overlap_rounds: brakes.overlap_rounds, ..kept }
}

impl Nudge {
    /// One that would be given at `point`, with no brake yet.
    fn at(history: &History, point: &Point) -> Self {
        let reply = point.stand_in.as_ref().or(history.events.get(point.position));
        let agent = reply.and_then(|reply| reply.agent.clone());
        let replies =
            history.events[..point.position].iter().filter(|it| it.model_call().is_some());
        Self {
            brake: String::new(),
            rounds: replies.clone().filter(|it| it.parent_agent.is_none()).count() as u32,
            calls: replies.filter(|it| it.agent == agent).count() as u32,
            agent,
        }
    }

    /// Each agent gets a nudge of its own before it is stopped.
    fn seen_from(&self, now: &Self) -> Option<Warning> {
        (self.agent == now.agent).then(|| Warning {
            brake: self.brake.clone(),
            rounds_since: now.rounds.saturating_sub(self.rounds),
            calls_since: now.calls.saturating_sub(self.calls),
        })
    }
}
