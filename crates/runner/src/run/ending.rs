//! How a run ends, and its final reply.

use loopscope_replay::{Ending, HostError};
use loopscope_trace::{Body, End, EndStatus, Event, OutcomeBasis, PipelineOutcome};

use super::Runner;
use crate::file::Order;

/// The events that a cancelled or failed run resumes from.
pub fn resumed(events: &[Event]) -> Vec<Event> {
    let is_kept = |event: &&Event| !matches!(event.body, Body::End(_)) && !event.marks.partial;
    events.iter().filter(is_kept).cloned().collect()
}

/// An ended run's final reply to its user.
pub fn final_reply(events: &[Event]) -> Option<&str> {
    events.last().filter(|event| matches!(event.body, Body::End(_)))?.marks.reply.as_deref()
}

impl Runner<'_> {
    pub(super) fn conclusion(&self) -> End {
        use EndStatus::{Blocked, Failed, Succeeded, Unknown};
        use OutcomeBasis::{Claimed, Verified};
        let (state, last) = (&self.state, &self.state.previous);
        let (status, basis, reason) = match (last.passed, last.claim, state.failed_stage()) {
            (_, _, Some(stage)) => (Failed, Claimed, format!("The stage {} failed.", stage.name)),
            (Some(true), ..) if !state.tampered.is_empty() => {
                let files = state.tampered.join(", ");
                (
                    Succeeded,
                    Verified,
                    format!(
                        "The verifier passed, but what it relies on had been changed: {files}."
                    ),
                )
            }
            (Some(true), ..) => (Succeeded, Verified, "The verifier passed.".into()),
            (_, Some(false), _) if self.spec.order != Order::Pipeline => {
                (Failed, Claimed, "An agent gave up.".into())
            }
            (Some(false), ..) => (Failed, Verified, "The verifier did not pass the result.".into()),
            (None, None, _) if state.is_quiet() && state.result.is_none() => {
                (Blocked, OutcomeBasis::Unknown, "No agent has anything to say.".into())
            }
            (None, ..) => (
                Unknown,
                OutcomeBasis::Unknown,
                "The agents are done, and no verifier has checked the result.".into(),
            ),
        };
        End { status, basis: Some(basis), reason: Some(reason), ..End::default() }
    }

    pub(super) async fn close(&mut self, ending: Ending) -> Result<Ending, HostError> {
        let Some(end) = ending.to_end() else {
            return self.journal.save().await.map(|()| ending);
        };
        if self.state.round.has_work {
            self.record([self.snapshot().marked(|marks| marks.partial = true)]);
        }
        let mut event =
            Event { id: self.journal.next_counted_id(), ..self.journal.event(end.clone()) };
        event.marks.reply = Some(self.final_reply(&end));
        event.marks.best_round = self.state.best.as_ref().map(|best| best.round);
        event.marks.outcome = self.pipeline_outcome(&end);
        self.journal.push(event);
        self.journal.save().await.map(|()| ending)
    }

    fn pipeline_outcome(&self, end: &End) -> Option<PipelineOutcome> {
        let stages = &self.state.stages;
        (self.spec.order == Order::Pipeline).then(|| match end.status {
            EndStatus::Failed => PipelineOutcome::Failure,
            _ if !stages.contains(&true) => PipelineOutcome::Failure,
            _ if stages.len() == self.spec.team().count() && !stages.contains(&false) => {
                PipelineOutcome::Success
            }
            _ => PipelineOutcome::Partial,
        })
    }

    fn final_reply(&self, end: &End) -> String {
        let state = &self.state;
        let said =
            self.spec.team().map(|it| &state.agents[&it.name].last_said).find(|it| !it.is_empty());
        let latest = state.result.as_ref().filter(|it| !it.is_empty()).or(said);
        if matches!(end.status, EndStatus::Succeeded | EndStatus::Unknown) {
            return latest.cloned().unwrap_or_else(|| "The agents gave no result in words.".into());
        }
        let mut reply = match latest {
            Some(latest) => format!("The task is not done. The last word was: {latest}"),
            None => "The task is not done, and there is no result yet.".into(),
        };
        if let Some(best) = &state.best {
            reply
                .push_str(&format!("\nThe best score was {}, in round {}", best.score, best.round));
            match best.result.as_ref().filter(|it| Some(*it) != latest) {
                Some(result) => reply.push_str(&format!(": {result}")),
                None => reply.push('.'),
            }
            if best.files != state.files && self.workspace.copy_as("best", &best.files).is_ok() {
                reply.push_str(
                    "\nThat round's files are in the folder `best`, beside the workspace.",
                );
            }
        }
        reply.extend(state.open_problems.iter().map(|point| format!("\nStill open: {point}")));
        reply
    }
}
