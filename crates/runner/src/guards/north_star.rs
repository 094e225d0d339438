//! The goal, the scoreboard and the failed approaches are put back in each round.

use loopscope_replay::guidance;
use loopscope_trace::ReminderKind;

use crate::events;
use crate::file::Agent;
use crate::run::Run;

impl Run<'_> {
    pub(crate) fn show_north_star(&mut self, agent: &Agent) {
        let round = self.world.open_round();
        let mind = &self.world.minds[&agent.name];
        let is_due =
            mind.oriented_in != Some(round) && (round > 1 || mind.is_fresh_from_compaction);
        if self.spec.guards.north_star && is_due && !agent.on_call {
            let text = guidance::north_star(self.journal);
            self.record([events::reminder(ReminderKind::NorthStar, &agent.name, text)]);
        }
    }
}
