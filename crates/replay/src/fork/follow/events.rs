//! The events that a fork of a trace adds, most of them taken from the recording.

use loopscope_trace::{Body, Event, Notice, Origin};

use super::Follower;
use crate::fork::context::replace_quote;
use crate::{Flow, Halt};

impl Follower<'_> {
    pub(super) fn speak(&mut self, index: usize) -> Flow<()> {
        let mut event = self.replayed(index);
        if self.has_parted {
            let speaker = self.recording.agent(index);
            self.notice("recorded_turn", &format!(
                "From here on the turns of {speaker} are the recorded ones, which answered other replies and may not fit."
            ));
            event.marks.reused_after_parting = true;
        }
        if let (Some(text), Body::Message(message)) =
            (self.replay.changes.edit_of(index), &mut event.body)
        {
            (message.payload, event.origin) = (text.into(), Origin::Simulated);
            self.part();
        }
        self.emit_twin(index, event)
    }

    /// Once the runs have parted, nothing says what the program would have done. Only a message
    /// that passes on a reply can be told.
    pub(super) fn replay_side(&mut self, index: usize) -> Flow<()> {
        if self.answers.was_requested(index) {
            return Ok(());
        }
        let mut event = self.replayed(index);
        if self.has_parted {
            let (Body::Message(message), Some(turn)) = (&mut event.body, self.taken.last()) else {
                return Ok(());
            };
            let passed_on = message
                .payload
                .as_str()
                .and_then(|text| replace_quote(text, &turn.recorded_text, &turn.live_text));
            let Some(text) = passed_on else { return Ok(()) };
            (message.payload, event.origin, event.derived) = (text.into(), Origin::Live, true);
        }
        self.emit_twin(index, event)
    }

    /// The recorded event at `index`, as it happens again now.
    pub(super) fn replayed(&mut self, index: usize) -> Event {
        let recorded = &self.recording.events[index];
        if !self.has_parted || matches!(recorded.body, Body::Message(_)) {
            self.set_round(self.recording.rounds[index]);
        }
        let mut event = Event {
            origin: Origin::Replayed,
            agent: recorded.agent.clone(),
            parent_agent: recorded.parent_agent.clone(),
            sources: recorded
                .sources
                .iter()
                .filter_map(|id| self.new_ids.get(id))
                .cloned()
                .collect(),
            derived: recorded.derived,
            ..self.event(recorded.body.clone())
        };
        event.round = event.round.or(recorded.round.filter(|_| !self.has_parted));
        event.marks.replayed_from = Some(recorded.id.clone());
        event
    }

    pub(super) fn event(&self, body: impl Into<Body>) -> Event {
        Event { round: self.round, ..self.journal.event(body) }
    }

    fn emit_twin(&mut self, index: usize, event: Event) -> Flow<()> {
        let id = self.emit(event)?.id;
        self.new_ids.insert(self.recording.events[index].id.clone(), id);
        Ok(())
    }

    /// Adds `event`, or takes the one that the fork added at this point before it was resumed.
    pub(super) fn emit(&mut self, mut event: Event) -> Flow<Event> {
        match self.done.pop_front() {
            Some(done) if done.body.kind() == event.body.kind() && done.agent == event.agent => {
                Ok(done)
            }
            Some(_) => Err(Halt::broke(
                "the parent has changed since this fork was made, so it cannot be resumed",
            )),
            None => {
                event.id = self.journal.push(event.clone());
                Ok(event)
            }
        }
    }

    pub(super) fn notice(&mut self, kind: &str, text: &str) {
        if self.done.is_empty() {
            self.journal.notice(kind, text);
        }
    }

    pub(super) fn part(&mut self) {
        let is_state =
            |event: &Event| matches!(event.body, Body::StateWrite(_) | Body::Snapshot(_));
        if !std::mem::replace(&mut self.has_parted, true)
            && self.recording.events.iter().any(is_state)
        {
            self.notice(
                Notice::STATE_UNOBSERVED,
                "The fork has parted from the recording. The program is not running, so its state is unknown from here on.",
            );
        }
    }
}
