//! Reminds an agent of the goal, the scoreboard and the failed approaches in each round.

use loopscope_replay::guidance;
use loopscope_trace::ReminderKind;

use crate::events;
use crate::file::Agent;
use crate::run::Runner;

impl Runner<'_> {
    pub(crate) fn show_north_star(&mut self, agent: &Agent) {
        let round = self.state.open_round();
        let agent_state = &self.state.agents[&agent.name];
        let is_due = agent_state.north_star_round != Some(round)
            && (round > 1 || agent_state.is_fresh_from_compaction);
        if self.spec.guards.north_star && is_due && !agent.on_call {
            let text = guidance::north_star(self.journal);
            self.record([events::reminder(ReminderKind::NorthStar, &agent.name, text)]);
        }
    }
}
