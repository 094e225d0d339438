//! What happens when a brake trips on a live run.

use loopscope_analysis::{Brake, Brakes, Trip};
use loopscope_trace::{Body, BrakeTrip, End, Event};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Journal;
use crate::guidance::{CONSULT_ALONE, Guidance, WEIGH_ADVICE};
use crate::{Answer, Ending, HostError, Topic};

/// A brake that nudged, or that the user waved on, stays off for this many rounds, since the
/// rounds that tripped it would trip it again at once.
const GRACE_ROUNDS: u32 = 2;
/// A round may never end, so the grace also ends after this many calls.
const GRACE_CALLS: u32 = 12;

/// What a tripped brake does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum BrakeAction {
    #[default]
    Stop,
    /// Remind the agent to change course, and stop if that does not help.
    Nudge,
    /// Allow one last call, without tools, for a final answer.
    WrapUp,
    /// Ask the user.
    Pause,
    /// Put the run before a loop file's arbiter, or else a person.
    Escalate,
    /// Have the agent weigh other views, and stop if that does not help.
    Consult,
}

impl BrakeAction {
    /// Only a loop file has an arbiter, so any other run escalates straight to a person.
    pub fn without_arbiter(self) -> Self {
        if self == Self::Escalate { Self::Pause } else { self }
    }
}

/// Whether a model call may be made.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Go,
    /// Make it, with this as a last message from the user.
    Remind(String),
    /// Make it with this reminder and without tools, and then end the run so.
    WrapUp(String, End),
    Stop(Ending),
}

/// A brake that tripped earlier and let the run go on.
struct Warning {
    brake: String,
    rounds_since: u32,
    calls_since: u32,
}

impl Warning {
    fn is_within(&self, graces: u32) -> bool {
        self.rounds_since < graces * GRACE_ROUNDS && self.calls_since < graces * GRACE_CALLS
    }
}

impl Journal {
    /// Asks the brakes about `call`, and records and carries out what a tripped one does. A pause
    /// with nobody to answer leaves the run waiting, unless it `must_wait`.
    pub async fn before_call(
        &mut self,
        call: &Event,
        must_wait: bool,
    ) -> Result<Verdict, HostError> {
        if self.host.cancellation().is_cancelled() {
            return Ok(Verdict::Stop(Ending::Cancelled));
        }
        if let Err(ending) = self.require_costs() {
            return Ok(Verdict::Stop(ending));
        }
        let limit = self.trip(self.rules.limits, call);
        let warnings = self.warnings(call);
        let mut armed = self.rules.brakes.to_object();
        armed.retain(|key, _| !warnings.iter().any(|it| it.brake == *key && it.is_within(1)));
        let armed = Brakes::from_object(&armed).unwrap_or(self.rules.brakes);
        let (trip, action) = match (self.trip(armed, call), limit) {
            (None, None) => {
                return Ok(self.guidance_for(call).map_or(Verdict::Go, Verdict::Remind));
            }
            (Some(trip), Some(_)) if self.rules.on_brake != BrakeAction::WrapUp => {
                (trip, BrakeAction::Stop)
            }
            (Some(trip), _) => {
                let action = self.action_for(trip.brake, &warnings);
                (trip, action)
            }
            (None, Some(mut limit)) => {
                limit
                    .detail
                    .push_str(" (a default limit, which a brake of the same name replaces)");
                (limit, BrakeAction::Stop)
            }
        };
        let Trip { brake, detail, .. } = &trip;
        let verdict = match action {
            BrakeAction::Stop => Verdict::Stop(Ending::Done(trip.to_end())),
            BrakeAction::WrapUp => {
                let reminder = format!(
                    "You have to stop now, because {detail}. Call no more tools. Give your best \
                     final answer, and say what is left undone."
                );
                Verdict::WrapUp(reminder, trip.to_end())
            }
            // A loop file's runner goes on to ask its arbiter or its advisers.
            BrakeAction::Escalate => {
                Verdict::Remind(format!("The brake {brake} tripped: {detail}."))
            }
            BrakeAction::Consult => Verdict::Remind(format!(
                "The brake {brake} tripped: {detail}.\n{CONSULT_ALONE} {WEIGH_ADVICE}"
            )),
            BrakeAction::Nudge => Verdict::Remind(format!(
                "Reminder: {detail}. Do not repeat what you have tried. Change course, or \
                 finish and say what stands in the way."
            )),
            BrakeAction::Pause => {
                let agent = call.agent.as_deref().unwrap_or_default();
                let text = format!("The brake {brake} paused the run: {detail}.");
                match self
                    .ask(agent, text, Topic::Brake { brake: brake.key().into() }, must_wait)
                    .await?
                {
                    None => return Ok(Verdict::Stop(Ending::Waiting)),
                    Some(Answer::Text { text }) => Verdict::Remind(text),
                    Some(Answer::Continue) => Verdict::Go,
                    Some(_) if self.host.cancellation().is_cancelled() => {
                        Verdict::Stop(Ending::Cancelled)
                    }
                    Some(_) => Verdict::Stop(Ending::Done(trip.to_end())),
                }
            }
        };
        let action = serde_json::json!(action).as_str().map(str::to_owned);
        self.push(self.event(BrakeTrip { action, ..trip.to_event() }));
        Ok(verdict)
    }

    /// What the guards tell an agent before its first call of a round.
    fn guidance_for(&mut self, call: &Event) -> Option<String> {
        let guidance = Some(self.rules.guidance).filter(|it| *it != Guidance::default())?;
        self.analysis();
        let round = self.watch.rounds_before(call) + 1;
        let mut so_far =
            self.watch.analysis().events_in(round).filter(|&it| it >= self.inherited());
        let is_its_call = |event: &Event| event.agent == call.agent && event.model_call().is_some();
        let has_begun = so_far.any(|index| is_its_call(&self.events[index]));
        drop(so_far);
        if has_begun || call.parent_agent.is_some() { None } else { guidance.text(self, round) }
    }

    fn action_for(&self, brake: Brake, warnings: &[Warning]) -> BrakeAction {
        let was_ignored = warnings.iter().any(|it| it.brake == brake.key() && it.is_within(2));
        let is_money = matches!(brake, Brake::MaxCost | Brake::MaxTokens);
        match self.rules.on_brake {
            _ if brake == Brake::StopWhenVerified => BrakeAction::Stop,
            BrakeAction::Nudge | BrakeAction::Consult | BrakeAction::Escalate
                if is_money || was_ignored =>
            {
                BrakeAction::Stop
            }
            action => action,
        }
    }

    /// These are read from the events, so that a resumed run behaves as one that never stopped.
    fn warnings(&mut self, call: &Event) -> Vec<Warning> {
        if self.rules.on_brake == BrakeAction::Stop {
            return Vec::new();
        }
        self.analysis();
        let rounds = self.watch.rounds_before(call);
        let (mut warnings, mut calls_since) = (Vec::new(), 0);
        for (index, event) in self.events.iter().enumerate().rev() {
            match &event.body {
                Body::ModelCall(_) if calls_since >= 2 * GRACE_CALLS => break,
                Body::ModelCall(_) => calls_since += 1,
                Body::Brake(trip)
                    if !matches!(trip.action.as_deref(), None | Some("stop" | "wrap_up")) =>
                {
                    let rounds_since = rounds.saturating_sub(self.watch.analysis().round_of(index));
                    warnings.push(Warning { brake: trip.brake.clone(), rounds_since, calls_since });
                }
                _ => {}
            }
        }
        warnings
    }

    fn trip(&mut self, brakes: Brakes, call: &Event) -> Option<Trip> {
        if brakes == Brakes::default() {
            return None;
        }
        self.analysis();
        self.watch.set_brakes(brakes);
        self.watch.check_before(call)
    }
}
