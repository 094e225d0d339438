//! The one process that may write to an executing run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_replay::{Answer, Ending, Host, HostError, Partial, Question};
use loopscope_store::{Lock, RunWrite};
use loopscope_trace::{Event, RunHeader};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Interaction;
use super::signals::Signals;
use crate::execute::Executions;
use crate::runs::{Execution, find};
use crate::sync::locked;
use crate::{Error, Result};

/// How often, at most, signals are read and a reply in progress is written out.
const PACE: Duration = Duration::from_millis(50);
const LOCK_TRIES: usize = 8;

pub(super) struct Owner {
    executions: Executions,
    id: String,
    format: String,
    interaction: Interaction,
    /// Run values to be stored with the next events.
    values: Mutex<Vec<(&'static str, Value)>>,
    partial: watch::Sender<Option<Partial>>,
    cancellation: CancellationToken,
    is_pause_due: AtomicBool,
    _lock: Lock,
}

impl Executions {
    /// Becomes the owner of the run `id`, which need not exist yet.
    pub(super) async fn own(
        &self,
        id: &str,
        format: &str,
        interaction: Interaction,
    ) -> Result<Owner> {
        let lock = self.take_lock(&Execution::lock_name(id)).await?;
        let taken = || Error::usage(format!("the run `{id}` is being executed already"));
        let owner = Owner {
            executions: self.clone(),
            id: id.into(),
            format: format.into(),
            interaction,
            values: Mutex::default(),
            partial: watch::Sender::default(),
            cancellation: CancellationToken::new(),
            is_pause_due: AtomicBool::new(false),
            _lock: lock.ok_or_else(taken)?,
        };
        owner.keep(Execution::NAME, &Execution::default());
        Ok(owner)
    }

    /// It tries several times, since someone who only looks at a lock holds it for an instant.
    pub(crate) async fn take_lock(&self, name: &str) -> Result<Option<Lock>> {
        for _ in 0..LOCK_TRIES {
            if let Some(lock) = self.home.try_lock(name)? {
                return Ok(Some(lock));
            }
            tokio::time::sleep(PACE).await;
        }
        Ok(None)
    }
}

impl Owner {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Sets a run value, in the same transaction as the next events.
    pub fn keep(&self, name: &'static str, value: &impl Serialize) {
        locked(&self.values).push((name, json!(value)));
    }

    /// Does `work`, meanwhile heeding a cancellation and publishing replies in progress.
    pub(super) async fn attend<T>(&self, work: impl Future<Output = T>) -> T {
        let duties = async {
            tokio::join!(self.heed_cancellation(), self.heed_pauses(), self.publish_partials());
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = duties => never,
        }
    }

    async fn heed_cancellation(&self) {
        match self.next_signal(|signals| signals.cancel.then_some(())).await {
            Ok(()) => self.cancellation.cancel(),
            Err(error) => {
                tracing::warn!("this run can no longer be cancelled from elsewhere: {error}")
            }
        }
    }

    async fn heed_pauses(&self) {
        while self.next_signal(|signals| signals.pause.then_some(())).await.is_ok()
            && self
                .executions
                .change_signals(&self.id, |signals| signals.pause = false)
                .await
                .is_ok()
        {
            self.is_pause_due.store(true, Ordering::Relaxed);
        }
    }

    /// A file, because a commit for each word would be slow and would wake every reader.
    async fn publish_partials(&self) {
        let (mut partials, path) =
            (self.partial.subscribe(), self.executions.partial_path(&self.id));
        let draft = path.with_extension("draft");
        while partials.changed().await.is_ok() {
            let text = json!(*partials.borrow_and_update()).to_string();
            let _ = std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path));
            tokio::time::sleep(PACE).await;
        }
    }

    async fn next_signal<T>(&self, pick: impl Fn(Signals) -> Option<T>) -> Result<T> {
        let mut commits = self.executions.store.subscribe();
        loop {
            if let Some(picked) = pick(self.executions.signals(&self.id).await?) {
                return Ok(picked);
            }
            commits.changed().await.map_err(Error::failed)?;
            tokio::time::sleep(PACE).await;
        }
    }

    /// Clears away what only mattered while the run was executing.
    pub(super) async fn leave(&self, ending: &Ending) -> Result<()> {
        let _ = std::fs::remove_file(self.executions.partial_path(&self.id));
        if *ending != Ending::Waiting {
            self.set_question(None).await?;
            self.executions
                .change_signals(&self.id, |signals| *signals = Signals::default())
                .await?;
        }
        Ok(())
    }

    async fn set_question(&self, question: Option<&Question>) -> Result<()> {
        let mut store = self.executions.store.write().await?;
        let run = find(&mut store, &self.id).await?;
        let execution = Execution { question: question.map(|question| json!(question)) };
        store.set_run_value(&run, Execution::NAME, Some(&execution)).await?;
        Ok(store.commit().await?)
    }

    async fn write(&self, header: &RunHeader, keep: usize, events: &[Event]) -> Result<()> {
        let mut store = self.executions.store.write().await?;
        store
            .put_run(RunWrite {
                id: &self.id,
                format: &self.format,
                source: None,
                header,
                keep,
                events,
            })
            .await?;
        let values = std::mem::take(&mut *locked(&self.values));
        for (name, value) in values {
            let run = find(&mut store, &self.id).await?;
            store.set_run_value(&run, name, Some(&value)).await?;
        }
        Ok(store.commit().await?)
    }

    async fn answer_to(&self, question: Question, must_wait: bool) -> Result<Option<Answer>> {
        let answer =
            |signals: Signals| signals.answer.filter(|(id, _)| *id == question.id).map(|it| it.1);
        // A run that was left waiting finds its answer there when it is resumed.
        let mut given = answer(self.executions.signals(&self.id).await?);
        if given.is_none() {
            self.set_question(Some(&question)).await?;
            if self.interaction.is_unattended && !must_wait {
                return Ok(None);
            }
            given = self
                .cancellation
                .run_until_cancelled(self.next_signal(answer))
                .await
                .transpose()?;
            self.set_question(None).await?;
        }
        self.executions.change_signals(&self.id, |signals| signals.answer = None).await?;
        Ok(given.or(Some(Answer::Stop)))
    }
}

fn for_journal<T>(result: Result<T>) -> std::result::Result<T, HostError> {
    result.map_err(|error| HostError(error.message))
}

impl Host for Owner {
    fn save<'a>(
        &'a self,
        header: &'a RunHeader,
        from: usize,
        events: &'a [Event],
    ) -> BoxFuture<'a, std::result::Result<(), HostError>> {
        self.write(header, from, events).map(for_journal).boxed()
    }

    fn show(&self, partial: Option<Partial>) {
        self.partial.send_replace(partial);
    }

    fn ask(
        &self,
        question: Question,
        must_wait: bool,
    ) -> BoxFuture<'_, std::result::Result<Option<Answer>, HostError>> {
        self.answer_to(question, must_wait).map(for_journal).boxed()
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn take_pause(&self) -> bool {
        self.is_pause_due.swap(false, Ordering::Relaxed)
    }
}
