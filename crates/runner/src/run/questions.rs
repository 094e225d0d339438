//! Questions to a person. An answer is an event, so a resumed run does not ask again.

use std::collections::BTreeMap;

use loopscope_replay::{Answer, Ending, Topic};
use loopscope_trace::{Body, ContentHash, Event, Origin, Question, ReminderKind, USER, json};

use super::{Flow, Halt, Runner};
use crate::events::{self, intent};

/// The name of the brake that a question gives when the user has paused the run.
pub const PAUSE: &str = "pause";
const PAUSED: &str = "The run is paused.";

impl Runner<'_> {
    /// The answer to the question `key`. If it `is_reusable`, a fork that asks the same question
    /// gets its parent's answer. Approval of an action is never reusable.
    pub(crate) async fn ask(
        &mut self,
        key: &str,
        agent: &str,
        text: String,
        is_reusable: bool,
    ) -> Flow<String> {
        if let Some(answer) = self.state.answers.get(key) {
            return Ok(answer.clone());
        }
        if !self.state.asked.contains(key) {
            let question = Question { key: key.into(), text: text.clone(), reusable: is_reusable };
            self.record([events::draft(question).by(agent)]);
        }
        let earlier = self.stored.answers.get(&fingerprint(key, &text)).filter(|_| is_reusable);
        let (answer, origin) = match earlier {
            Some(answer) => (answer.clone(), Origin::Replayed),
            None => match self.journal.ask(agent, text, Topic::Person, false).await? {
                None => return Err(Halt::Ending(Ending::Waiting)),
                Some(Answer::Text { text }) => (text.trim().to_owned(), Origin::default()),
                Some(_) => return Err(Halt::Ending(Ending::Cancelled)),
            },
        };
        self.record([Event { origin, ..answer_message(key, agent, &answer) }]);
        self.save().await?;
        Ok(answer)
    }

    /// Waits if the user has paused the run, now or before it was resumed.
    pub(super) async fn wait_if_paused(&mut self, agent: &str) -> Flow {
        if self.journal.host().take_pause() {
            let key = format!("{PAUSE}:{}", self.journal.next_counted_id());
            let question = Question { key, text: PAUSED.into(), reusable: false };
            self.record([events::draft(question).by(agent)]);
        }
        let is_open =
            |key: &&String| key.starts_with(PAUSE) && !self.state.answers.contains_key(*key);
        let Some(key) = self.state.asked.iter().find(is_open).cloned() else { return Ok(()) };
        let advice = match self
            .journal
            .ask(agent, PAUSED.into(), Topic::Brake { brake: PAUSE.into() }, false)
            .await?
        {
            None => return Err(Halt::Ending(Ending::Waiting)),
            Some(Answer::Continue) => None,
            Some(Answer::Text { text }) => Some(text),
            Some(_) => return Err(Halt::Ending(Ending::Cancelled)),
        };
        let answer = answer_message(&key, agent, advice.as_deref().unwrap_or("Go on."));
        let advice = advice
            .map(|advice| events::reminder(ReminderKind::Pause, agent, format!("[user] {advice}")));
        self.record([answer].into_iter().chain(advice));
        // The user may have paused in order to edit a file.
        let edits = self.workspace_changes()?.0;
        self.record(edits.into_iter().map(|write| write.by(USER)));
        self.save().await
    }
}

fn answer_message(key: &str, agent: &str, text: &str) -> Event {
    events::message(USER, agent, intent::ANSWER, text).marked(|it| it.question = Some(key.into()))
}

fn fingerprint(key: &str, text: &str) -> String {
    ContentHash::of(key).then(ContentHash::of(text)).short()
}

/// The reusable answers among `events`: the id of each, its question's fingerprint and its text.
pub(crate) fn reusable_answers(events: &[Event]) -> Vec<(&str, String, String)> {
    let mut questions = BTreeMap::new();
    let mut answers = Vec::new();
    for event in events {
        match (&event.body, &event.marks.question) {
            (Body::Question(question), _) if question.reusable => {
                questions.insert(&question.key, fingerprint(&question.key, &question.text));
            }
            (Body::Message(answer), Some(key)) => {
                let text = json::display(&answer.payload).into_owned();
                answers.extend(questions.get(key).map(|it| (event.id.as_str(), it.clone(), text)));
            }
            _ => {}
        }
    }
    answers
}
