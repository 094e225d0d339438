//! Divides a run's events into rounds.

use foldhash::HashMap;
use loopscope_trace::{Body, Event, Origin, RoundRule, RunHeader};
use serde::{Deserialize, Serialize};

use crate::agents::{Activity, Actor, AgentId};
use crate::spoilt::Retry;
use crate::text::fingerprint::hash;

/// A round number that exceeds the event's position by more than this is a timestamp or an id, and
/// is ignored.
const MOST_ROUNDS_AHEAD: usize = 10_000;

/// How to number a run's rounds. It depends on the whole run, but changes only a few times as that
/// grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RoundPlan {
    pub rule: RoundRule,
    pub numbered: bool,
    /// Before this position, messages stand in for model calls.
    messages_until: usize,
    /// Only subagents call models, as in a subagent's log read alone, so their calls start the
    /// rounds.
    only_subagents: bool,
}

impl RoundPlan {
    /// Whether brakes are checked before this event.
    pub fn is_brake_point(&self, index: usize, actor: Actor) -> bool {
        match actor.activity {
            Activity::Call | Activity::FailedCall => true,
            Activity::Message => index < self.messages_until,
            Activity::UserMessage | Activity::Other => false,
        }
    }
}

/// Gathers what a [`RoundPlan`] depends on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RoundPlanner {
    fixed_rule: Option<RoundRule>,
    /// How many events a fork inherits, or 0 if it was forked before round 1.
    inherited: usize,
    /// A live run is assumed to get a top-level model call, even if only subagents have called so
    /// far.
    expects_top_level_call: bool,
    first_call: Option<usize>,
    has_top_level_call: bool,
    numbered: bool,
    has_work: bool,
    after_numbered_snapshot: bool,
    turns: Turns,
    turn_rounds: u32,
}

impl RoundPlanner {
    pub fn new(header: &RunHeader, rule: Option<RoundRule>, live: bool) -> Self {
        let fork = header.parent.as_ref();
        Self {
            fixed_rule: rule.or(header.rounds).or(live.then_some(RoundRule::Call)),
            inherited: fork.filter(|fork| fork.at > 0).map_or(0, |fork| fork.inherited_events),
            expects_top_level_call: live && fork.is_none(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, index: usize, event: &Event, actor: Actor) {
        if matches!(actor.activity, Activity::Call | Activity::FailedCall) {
            self.first_call.get_or_insert(index);
            self.has_top_level_call |= !actor.by_subagent;
        }
        let numbered = recorded_round(index, event).is_some_and(|round| round > 0);
        match event.body {
            Body::Snapshot(_) => self.after_numbered_snapshot |= numbered && self.has_work,
            Body::End(_) | Body::Brake(_) | Body::Notice(_) => {}
            _ => self.numbered |= numbered,
        }
        if actor.activity.is_work() {
            self.has_work = true;
            // Numbered snapshots between the work mark where its rounds end.
            self.numbered |= self.after_numbered_snapshot;
        }
        if actor.activity == Activity::UserMessage {
            self.turns.current = None;
        } else if let Some(agent) =
            actor.agent.filter(|_| actor.activity.is_work() && !actor.by_subagent)
        {
            self.turn_rounds += u32::from(self.turns.ends_round(agent, event, self.turn_rounds));
            self.turns.take(agent, event, self.turn_rounds);
        }
    }

    pub fn plan(&self) -> RoundPlan {
        let only_subagents =
            self.first_call.is_some() && !self.has_top_level_call && !self.expects_top_level_call;
        let takes_turns = self.turns.latest.len() > 1 && self.turn_rounds > 1 && !only_subagents;
        let default_rule = if takes_turns { RoundRule::Turn } else { RoundRule::Call };
        RoundPlan {
            rule: self.fixed_rule.unwrap_or(default_rule),
            numbered: self.numbered,
            messages_until: match self.first_call {
                None => usize::MAX,
                Some(first) if first >= self.inherited => self.inherited,
                Some(_) => 0,
            },
            only_subagents,
        }
    }
}

fn recorded_round(index: usize, event: &Event) -> Option<u32> {
    event.round.filter(|&round| round as usize <= index + MOST_ROUNDS_AHEAD)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Turns {
    current: Option<AgentId>,
    /// The round and the branch of each agent's latest model call or message.
    latest: HashMap<AgentId, (u32, Option<u64>)>,
}

impl Turns {
    fn ends_round(&self, agent: AgentId, event: &Event, round: u32) -> bool {
        let begins_another = |&(latest_round, branch): &(u32, Option<u64>)| {
            let same_branch = branch.is_some() && branch == event.branch.as_ref().map(hash);
            latest_round == round && self.current != Some(agent) && !same_branch
        };
        round == 0 || self.latest.get(&agent).is_some_and(begins_another)
    }

    fn take(&mut self, agent: AgentId, event: &Event, round: u32) {
        self.current = Some(agent);
        self.latest.insert(agent, (round, event.branch.as_ref().map(hash)));
    }
}

/// Gives each event its round, in the order of the trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RoundNumberer {
    pub plan: RoundPlan,
    round: u32,
    closed_by_snapshot: bool,
    retry: Retry,
    turns: Turns,
}

impl RoundNumberer {
    pub fn new(plan: RoundPlan) -> Self {
        Self {
            plan,
            round: 0,
            closed_by_snapshot: false,
            retry: Retry::default(),
            turns: Turns::default(),
        }
    }

    /// The round that `event` would belong to, assuming that a model call succeeds.
    pub fn peek(&self, index: usize, event: &Event, actor: Actor) -> u32 {
        let is_snapshot = matches!(event.body, Body::Snapshot(_));
        if let Some(round) = recorded_round(index, event)
            && (self.plan.numbered || is_snapshot)
        {
            return round;
        }
        let Some(agent) = self.round_starter(actor) else { return self.round };
        // What a fork adds to a numbered run has no numbers of its own.
        let starts_round = if self.plan.numbered && event.origin == Origin::Recorded {
            self.round == 0 || self.closed_by_snapshot
        } else {
            match self.plan.rule {
                RoundRule::Call if self.retry.is(agent, event) => false,
                RoundRule::Call => self.plan.is_brake_point(index, actor),
                RoundRule::Turn => self.turns.ends_round(agent, event, self.round),
            }
        };
        self.round + u32::from(starts_round)
    }

    pub fn assign(&mut self, index: usize, event: &Event, actor: Actor) -> u32 {
        let failed = actor.activity == Activity::FailedCall || event.marks.unfinished;
        let actor = if failed { Actor { activity: Activity::Other, ..actor } } else { actor };
        let round = self.peek(index, event, actor);
        self.retry.note(event, actor);
        if matches!(event.body, Body::Snapshot(_)) {
            if self.plan.numbered && event.round == Some(round) && round >= self.round {
                // A snapshot far ahead of the work was read from elsewhere, and closes nothing yet.
                self.closed_by_snapshot |= round <= self.round + 1;
                self.round =
                    if round == self.round + 1 && self.round > 0 { round } else { self.round };
            }
            return round;
        }
        self.closed_by_snapshot &= round == self.round;
        self.round = round;
        if actor.activity == Activity::UserMessage {
            self.turns.current = None;
        } else if let Some(agent) = self.round_starter(actor) {
            self.turns.take(agent, event, round);
        }
        round
    }

    /// The event's agent, if the event can start a round.
    fn round_starter(&self, actor: Actor) -> Option<AgentId> {
        let works = actor.activity.is_work() || actor.activity == Activity::FailedCall;
        actor.agent.filter(|_| works && (!actor.by_subagent || self.plan.only_subagents))
    }
}
