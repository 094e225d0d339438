//! A fork shows a recording's secrets to no provider that has not had them.

use loopscope_models::Model;
use loopscope_trace::{Body, Event};

use super::Follower;
use crate::CaveatKind;

impl Follower<'_> {
    /// `model` as it may be asked in place of the call at `index`.
    pub(super) fn kept_from_secrets(&mut self, model: Model, index: usize) -> Model {
        if self.has_seen_recording(&model, index) {
            return model;
        }
        let redaction = self.redaction.get_or_insert_with(|| {
            let mut redaction = self.redactor.redaction();
            redaction.learn_run(self.journal.header(), &self.recording.events);
            redaction.into()
        });
        let (has_secrets, model) = (!redaction.is_empty(), model.redacted(redaction.clone()));
        if has_secrets {
            let text = format!("{model} is sent placeholders in place of this run's secrets.");
            self.notice(CaveatKind::SecretsHidden.into(), &text);
        }
        model
    }

    fn has_seen_recording(&self, model: &Model, index: usize) -> bool {
        let events = &self.recording.events;
        // A fork stores its secrets although its model was not sent them.
        let tells_of_hiding = |it: &Event| matches!(&it.body, Body::Notice(it) if it.kind == <&str>::from(CaveatKind::SecretsHidden));
        if events.iter().any(tells_of_hiding) {
            return false;
        }
        let is_unchanged = self.replay.request.models().get(self.recording.agent(index)).is_none();
        if is_unchanged && events[index].model_call().is_some_and(|call| call.model.is_some()) {
            return true;
        }
        let mut names: Vec<_> =
            events.iter().filter_map(|event| event.model_call()?.model.as_deref()).collect();
        names.dedup();
        let is_alike = |name: &&str| {
            self.replay
                .fork
                .resources
                .providers
                .resolve(name)
                .is_ok_and(|it| it.shares_provider_with(model))
        };
        !names.is_empty() && names.iter().all(is_alike)
    }
}
