//! Asks the brakes before each model call, and carries out what a tripped one does.

use loopscope_analysis::{Brake, Brakes, Trip, Warning};
use loopscope_trace::{Body, BrakeAction, BrakeTrip, End, Event, FollowUp, TripAction};

use super::Journal;
use crate::guidance::{CONSULT_ALONE, Guidance, WEIGH_ADVICE};
use crate::{Answer, Ending, Flow, Topic};

/// What the executor that makes a call can do for itself.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// Its run can be left waiting for an answer, and be resumed later.
    pub can_resume: bool,
    /// It has guards, advisers and an arbiter of its own. Others get them as text in a reminder.
    pub has_guards: bool,
}

/// Leave to make a model call, and the conditions on it.
#[derive(Clone, Debug, Default)]
pub struct Permit {
    /// To be sent as a last message from the user.
    pub reminder: Option<String>,
    /// Who is to be asked before the agent goes on. Only for an executor that has guards.
    pub follow_up: Option<FollowUp>,
    /// If this is set, the call is the last: it is offered no tools, and then the run ends so.
    pub end: Option<End>,
}

/// A brake has tripped, and this is what it does.
struct Verdict {
    trip: Trip,
    action: BrakeAction,
}

impl Permit {
    fn reminding(text: String) -> Self {
        Self { reminder: Some(text), ..Self::default() }
    }
}

impl Journal {
    /// Halts the run, or permits `call`.
    pub async fn before_call(&mut self, call: &Event, abilities: Abilities) -> Flow<Permit> {
        if self.host.cancellation().is_cancelled() {
            return Err(Ending::Cancelled.into());
        }
        self.require_costs()?;
        match self.verdict(call) {
            Some(verdict) => self.enforce(verdict, call, abilities).await,
            None if abilities.has_guards => Ok(Permit::default()),
            None => Ok(Permit { reminder: self.guidance_for(call), ..Permit::default() }),
        }
    }

    fn verdict(&mut self, call: &Event) -> Option<Verdict> {
        let limit = self.trip(self.spec.limits, call);
        let warnings = self.warnings(call);
        let Some(trip) = self.trip(self.spec.brakes.armed_after(&warnings), call) else {
            let mut trip = limit?;
            trip.detail.push_str(" (a default limit, which a brake of the same name replaces)");
            return Some(Verdict { trip, action: BrakeAction::Stop });
        };
        let action = match self.spec.on_brake {
            _ if trip.brake == Brake::StopWhenVerified => BrakeAction::Stop,
            BrakeAction::WrapUp => BrakeAction::WrapUp,
            _ if limit.is_some() => BrakeAction::Stop,
            BrakeAction::Pause => BrakeAction::Pause,
            _ if trip.is_past_warning(&warnings) => BrakeAction::Stop,
            action => action,
        };
        Some(Verdict { trip, action })
    }

    async fn enforce(
        &mut self,
        verdict: Verdict,
        call: &Event,
        abilities: Abilities,
    ) -> Flow<Permit> {
        let Verdict { trip, action } = verdict;
        let Trip { brake, detail, .. } = &trip;
        tracing::debug!(%brake, %action, "a brake tripped");
        let cause = format!("The brake {brake} tripped: {detail}.");
        let permit = match action {
            BrakeAction::Stop => Err(Ending::Done(trip.to_end())),
            BrakeAction::Nudge => Ok(Permit::reminding(trip.reminder())),
            BrakeAction::WrapUp => {
                let reminder = format!(
                    "You have to stop now, because {detail}. Call no more tools. Give your best \
                     final answer, and say what is left undone."
                );
                Ok(Permit { end: Some(trip.to_end()), ..Permit::reminding(reminder) })
            }
            BrakeAction::Escalate if abilities.has_guards => {
                Ok(Permit { follow_up: Some(FollowUp::Escalate), ..Permit::reminding(cause) })
            }
            BrakeAction::Consult if abilities.has_guards => {
                Ok(Permit { follow_up: Some(FollowUp::Consult), ..Permit::reminding(cause) })
            }
            BrakeAction::Consult => {
                Ok(Permit::reminding(format!("{cause}\n{CONSULT_ALONE} {WEIGH_ADVICE}")))
            }
            BrakeAction::Pause | BrakeAction::Escalate => {
                let agent = call.agent.as_deref().unwrap_or_default();
                let text = format!("The brake {brake} paused the run: {detail}.");
                let topic = Topic::Brake { brake: brake.key().into() };
                match self.ask(agent, text, topic, !abilities.can_resume).await? {
                    // The trip is not recorded, so the resumed run asks again and finds its answer.
                    None => return Err(Ending::Waiting.into()),
                    Some(Answer::Text { text }) => Ok(Permit::reminding(text)),
                    Some(Answer::Continue) => Ok(Permit::default()),
                    Some(_) if self.host.cancellation().is_cancelled() => Err(Ending::Cancelled),
                    Some(_) => Err(Ending::Done(trip.to_end())),
                }
            }
        };
        let action = Some(TripAction::Known(action));
        self.push(self.event(BrakeTrip { action, ..trip.to_event() }));
        Ok(permit?)
    }

    /// What the guards tell an agent before its first call of a round.
    fn guidance_for(&mut self, call: &Event) -> Option<String> {
        let guidance = Guidance::of(&self.spec.guards)?;
        self.analysis();
        let round = self.live_brakes.rounds_before(call) + 1;
        let mut so_far =
            self.live_brakes.analysis().events_in(round).filter(|&it| it >= self.inherited());
        let is_its_call = |event: &Event| event.agent == call.agent && event.model_call().is_some();
        let has_begun = so_far.any(|index| is_its_call(&self.events[index]));
        drop(so_far);
        if has_begun || call.parent_agent.is_some() { None } else { guidance.text(self, round) }
    }

    /// These are read from the events, so that a resumed run behaves as one that never stopped.
    fn warnings(&mut self, call: &Event) -> Vec<Warning> {
        if self.spec.on_brake == BrakeAction::Stop {
            return Vec::new();
        }
        self.analysis();
        let rounds = self.live_brakes.rounds_before(call);
        let lets_go_on = |action: &TripAction| {
            !matches!(action.known(), Some(BrakeAction::Stop | BrakeAction::WrapUp))
        };
        let (mut warnings, mut calls_since) = (Vec::new(), 0);
        for (index, event) in self.events.iter().enumerate().rev() {
            match &event.body {
                Body::ModelCall(_) if calls_since >= Warning::LONGEST_CALLS => break,
                Body::ModelCall(_) => calls_since += 1,
                Body::Brake(trip) if trip.action.as_ref().is_some_and(lets_go_on) => {
                    let rounds_since =
                        rounds.saturating_sub(self.live_brakes.analysis().round_of(index));
                    warnings.push(Warning { brake: trip.brake.clone(), rounds_since, calls_since });
                }
                _ => {}
            }
        }
        warnings
    }

    fn trip(&mut self, brakes: Brakes, call: &Event) -> Option<Trip> {
        if brakes.is_empty() {
            return None;
        }
        self.analysis();
        self.live_brakes.set_brakes(brakes);
        self.live_brakes.check_before(call)
    }
}
