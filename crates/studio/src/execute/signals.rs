//! Watching, answering and cancelling a run, whichever process owns it.

use std::path::PathBuf;

use loopscope_replay::{Answer, Ending, Partial, Question, RunStart};
use loopscope_runner::{Activity, Loop, final_reply};
use loopscope_trace::ContentHash;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Interaction, Running, refuse_keys};
use crate::execute::Executions;
use crate::runs::LoadedRun;
use crate::runs::{Execution, find};
use crate::{Error, Result};

/// The run value through which others reach a run's owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Signals {
    pub cancel: bool,
    pub pause: bool,
    /// With the id of its question.
    pub answer: Option<(String, Answer)>,
}

const SIGNALS: &str = "signals";

/// What an executing run is doing at this moment.
#[derive(Clone, Debug, Default, Serialize, TS)]
#[ts(rename = "LiveRun")]
pub struct Live {
    /// Whether a process is executing it.
    pub has_owner: bool,
    pub question: Option<Question>,
    pub partial: Option<Partial>,
    pub can_resume: bool,
    /// What the run has said about itself since it began, such as settings that were left out.
    pub notices: Vec<String>,
    /// What a loop file's run is doing. Other runs have none.
    pub activity: Option<Activity>,
    /// The final reply of a loop file's run that has ended.
    pub reply: Option<String>,
    /// The folder in which a loop file's run works, if it holds anything.
    pub workspace: Option<String>,
}

impl Live {
    /// Nothing executes an imported run, so a long one need not be read for this.
    fn of_long_import(run: &LoadedRun) -> Option<Self> {
        let notices = run.analysis.overview().notices.iter();
        let last = run.step_count().checked_sub(1).and_then(|last| run.event(last));
        (run.has_parts() && run.execution.is_none()).then(|| Self {
            has_owner: false,
            question: None,
            partial: None,
            can_resume: false,
            notices: notices.map(|notice| notice.text.clone()).collect(),
            activity: None,
            reply: final_reply(last.map_or(&[], std::slice::from_ref)).map(str::to_owned),
            workspace: None,
        })
    }
}

impl Executions {
    pub async fn live(&self, id: &str) -> Result<Live> {
        if let Some(live) = self.reader.browse(id, |run| Ok(Live::of_long_import(run))).await? {
            return Ok(live);
        }
        let run = self.reader.load(id).await?;
        let id = &run.info().id;
        let has_owner = self.home.is_locked(&Execution::lock_name(id));
        let question =
            run.execution.as_ref().and_then(|it| Question::deserialize(it.question.as_ref()?).ok());
        let answered = self.signals(id).await?.answer.map(|(question, _)| question);
        let partial = std::fs::read(self.partial_path(id)).ok().filter(|_| has_owner);
        let notices =
            run.events()[run.inherited_events()..].iter().filter_map(|event| match &event.body {
                loopscope_trace::Body::Notice(notice) => Some(notice.text.clone()),
                _ => None,
            });
        // A brake that pauses asks before there is an event to show it.
        let activity = Loop::is_in(run.header()).then(|| match Activity::of(run.events()) {
            Activity::Running if question.is_some() => Activity::WaitingForPerson,
            activity => activity,
        });
        Ok(Live {
            has_owner,
            question: question.filter(|question| Some(&question.id) != answered.as_ref()),
            partial: partial.and_then(|json| serde_json::from_slice(&json).ok()?),
            can_resume: !has_owner && self.can_resume(&run).await?,
            notices: notices.collect(),
            activity,
            reply: final_reply(run.events()).map(str::to_owned),
            workspace: self.workspace_of(&run),
        })
    }

    /// Answers the question `question` of a run. One that was left waiting is resumed here.
    pub async fn answer(
        &self,
        id: &str,
        question: &str,
        answer: Answer,
        interaction: Interaction,
    ) -> Result<Option<Running>> {
        refuse_keys(&answer, "the answer", &self.keys.redactor().await?)?;
        let live = self.live(id).await?;
        let asked = live.question.filter(|asked| asked.id == question);
        let asked = asked.ok_or_else(|| {
            Error::usage(format!("the run `{id}` is not waiting for that answer"))
        })?;
        if !asked.topic.takes(&answer) {
            return Err(
                Error::usage("the run's question takes another kind of answer").hint(asked.text)
            );
        }
        if !live.has_owner && answer == Answer::Stop {
            return self.cancel(id).await.map(|()| None);
        }
        self.change_signals(id, |signals| signals.answer = Some((asked.id, answer))).await?;
        if live.has_owner {
            return Ok(None);
        }
        let resumed = self.resume(id, interaction).await;
        if resumed.is_err() {
            self.change_signals(id, |signals| signals.answer = None).await?;
        }
        resumed.map(Some)
    }

    /// Stops a run that is executing, waiting or interrupted. It keeps what it has done.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        let run = self.reader.load(id).await?;
        let id = &run.info().id;
        if run.execution.is_none() || run.analysis.outcome().is_some() {
            return Err(Error::usage(format!("the run `{id}` is not being executed")));
        }
        if self.home.is_locked(&Execution::lock_name(id)) {
            return self.change_signals(id, |signals| signals.cancel = true).await;
        }
        let owner = self.own(id, &run.info().format, Interaction::default()).await?;
        // The last owner may have written more before it went.
        let run = self.reader.load(id).await?;
        if run.analysis.outcome().is_some() {
            return Ok(());
        }
        let (header, events) = (run.header().clone(), run.events().to_vec());
        let start = RunStart { header, events, ..RunStart::default() };
        let cancel = async |journal| (journal, Ok(Ending::Cancelled));
        self.launch(owner, start, cancel).await?.finished().await.map(drop)
    }

    pub(super) async fn signals(&self, id: &str) -> Result<Signals> {
        let mut store = self.store.read().await?;
        let run = find(&mut store, id).await?;
        Ok(store.run_value(&run, SIGNALS).await?.unwrap_or_default())
    }

    /// What was asked of a run's last owner must not stop its next.
    pub(super) async fn forget_stops(&self, id: &str) -> Result<()> {
        self.change_signals(id, |signals| (signals.cancel, signals.pause) = (false, false)).await
    }

    pub(super) async fn change_signals(
        &self,
        id: &str,
        change: impl FnOnce(&mut Signals),
    ) -> Result<()> {
        let mut store = self.store.write().await?;
        let run = find(&mut store, id).await?;
        let mut signals = store.run_value(&run, SIGNALS).await?.unwrap_or_default();
        change(&mut signals);
        store
            .set_run_value(&run, SIGNALS, Some(&signals).filter(|it| **it != Signals::default()))
            .await?;
        Ok(store.commit().await?)
    }

    pub(super) fn partial_path(&self, id: &str) -> PathBuf {
        self.home.path().join("locks").join(format!("{}.partial", ContentHash::of(id)))
    }
}
