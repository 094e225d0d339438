//! How events fall into rounds.

use foldhash::HashMap;
use loopscope_trace::{Body, Event, Origin, RoundRule, RunHeader};

use crate::agents::{Act, AgentId, Deed};
use crate::text::fingerprint::hash;

/// A number this far past the event's own position is a clock or an id, and not a round.
const LARGEST_LEAD: usize = 10_000;

/// The choices that depend on the whole run. They change only a few times as it grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub rule: RoundRule,
    pub numbered: bool,
    /// Before this position, messages stand in for model calls.
    messages_until: usize,
    /// Only subagents call models, as in a subagent's log read alone, so they make the rounds.
    subagents_lead: bool,
}

impl Plan {
    /// Whether brakes are asked before this act.
    pub fn is_brake_point(&self, index: usize, act: Act) -> bool {
        match act.deed {
            Deed::Call | Deed::FailedCall => true,
            Deed::Message => index < self.messages_until,
            Deed::PersonSpeaks | Deed::Other => false,
        }
    }
}

/// Gathers what a [`Plan`] depends on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    fixed_rule: Option<RoundRule>,
    /// How many events a fork took from its parent, if they hold a round.
    inherited: usize,
    /// A live run cannot know that no top-level agent will ever call a model.
    expects_leader: bool,
    first_call: Option<usize>,
    has_top_level_call: bool,
    numbered: bool,
    has_work: bool,
    after_numbered_snapshot: bool,
    turns: Turns,
    turn_rounds: u32,
}

impl Survey {
    pub fn new(header: &RunHeader, rule: Option<RoundRule>, live: bool) -> Self {
        let fork = header.parent.as_ref();
        Self {
            fixed_rule: rule.or(header.rounds).or(live.then_some(RoundRule::Call)),
            inherited: fork.filter(|fork| fork.at > 0).map_or(0, |fork| fork.inherited_events),
            expects_leader: live && fork.is_none(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, index: usize, event: &Event, act: Act) {
        if matches!(act.deed, Deed::Call | Deed::FailedCall) {
            self.first_call.get_or_insert(index);
            self.has_top_level_call |= !act.by_subagent;
        }
        let numbered = recorded_round(index, event).is_some_and(|round| round > 0);
        match event.body {
            Body::Snapshot(_) => self.after_numbered_snapshot |= numbered && self.has_work,
            Body::End(_) | Body::Brake(_) | Body::Notice(_) => {}
            _ => self.numbered |= numbered,
        }
        if act.deed.is_work() {
            self.has_work = true;
            // Numbered snapshots between the work mark where its rounds end.
            self.numbered |= self.after_numbered_snapshot;
        }
        if act.deed == Deed::PersonSpeaks {
            self.turns.holder = None;
        } else if let Some(agent) = act.agent.filter(|_| act.deed.is_work() && !act.by_subagent) {
            self.turn_rounds += u32::from(self.turns.ends_round(agent, event, self.turn_rounds));
            self.turns.take(agent, event, self.turn_rounds);
        }
    }

    pub fn plan(&self) -> Plan {
        let subagents_lead =
            self.first_call.is_some() && !self.has_top_level_call && !self.expects_leader;
        let takes_turns = self.turns.latest.len() > 1 && self.turn_rounds > 1 && !subagents_lead;
        let default_rule = if takes_turns { RoundRule::Turn } else { RoundRule::Call };
        Plan {
            rule: self.fixed_rule.unwrap_or(default_rule),
            numbered: self.numbered,
            messages_until: match self.first_call {
                None => usize::MAX,
                Some(first) if first >= self.inherited => self.inherited,
                Some(_) => 0,
            },
            subagents_lead,
        }
    }
}

fn recorded_round(index: usize, event: &Event) -> Option<u32> {
    event.round.filter(|&round| round as usize <= index + LARGEST_LEAD)
}

#[derive(Clone, Debug, Default)]
struct Turns {
    holder: Option<AgentId>,
    /// The round and the branch of each agent's latest act.
    latest: HashMap<AgentId, (u32, Option<u64>)>,
}

impl Turns {
    fn ends_round(&self, agent: AgentId, event: &Event, round: u32) -> bool {
        let begins_another = |&(latest_round, branch): &(u32, Option<u64>)| {
            let same_branch = branch.is_some() && branch == event.branch.as_ref().map(hash);
            latest_round == round && self.holder != Some(agent) && !same_branch
        };
        round == 0 || self.latest.get(&agent).is_some_and(begins_another)
    }

    fn take(&mut self, agent: AgentId, event: &Event, round: u32) {
        self.holder = Some(agent);
        self.latest.insert(agent, (round, event.branch.as_ref().map(hash)));
    }
}

/// Gives each event its round, in the order of the trace.
#[derive(Clone, Debug)]
pub(crate) struct Numberer {
    pub plan: Plan,
    round: u32,
    closed_by_snapshot: bool,
    turns: Turns,
}

impl Numberer {
    pub fn new(plan: Plan) -> Self {
        Self { plan, round: 0, closed_by_snapshot: false, turns: Turns::default() }
    }

    /// The round that `event` belongs to, taking a model call to succeed.
    pub fn peek(&self, index: usize, event: &Event, act: Act) -> u32 {
        let is_snapshot = matches!(event.body, Body::Snapshot(_));
        if let Some(round) = recorded_round(index, event)
            && (self.plan.numbered || is_snapshot)
        {
            return round;
        }
        let Some(agent) = self.leader(act) else { return self.round };
        // What a fork adds to a numbered run has no numbers of its own.
        let starts_round = if self.plan.numbered && event.origin == Origin::Recorded {
            self.round == 0 || self.closed_by_snapshot
        } else {
            match self.plan.rule {
                RoundRule::Call => self.plan.is_brake_point(index, act),
                RoundRule::Turn => self.turns.ends_round(agent, event, self.round),
            }
        };
        self.round + u32::from(starts_round)
    }

    pub fn assign(&mut self, index: usize, event: &Event, act: Act) -> u32 {
        let failed = act.deed == Deed::FailedCall;
        let act = if failed { Act { deed: Deed::Other, ..act } } else { act };
        let round = self.peek(index, event, act);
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
        if act.deed == Deed::PersonSpeaks {
            self.turns.holder = None;
        } else if let Some(agent) = self.leader(act) {
            self.turns.take(agent, event, round);
        }
        round
    }

    /// The agent of an act that may start a round.
    fn leader(&self, act: Act) -> Option<AgentId> {
        let works = act.deed.is_work() || act.deed == Deed::FailedCall;
        act.agent.filter(|_| works && (!act.by_subagent || self.plan.subagents_lead))
    }
}
