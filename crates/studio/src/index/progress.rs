//! How far indexing has come, for those who wait for it.

use serde::Serialize;
use tokio::sync::watch;
use ts_rs::TS;

/// All counts are 0 while nothing is being indexed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, TS)]
pub struct IndexProgress {
    pub runs_done: usize,
    pub runs: usize,
    /// Of the long runs that are being read now.
    pub events_done: usize,
    pub events: usize,
}

#[derive(Clone, Default)]
pub(crate) struct ProgressReporter(watch::Sender<IndexProgress>);

/// Work that is under way. Dropping it takes it out of the counts.
pub(crate) struct Task {
    reporter: ProgressReporter,
    counts: fn(&mut IndexProgress) -> [&mut usize; 2],
    share: [usize; 2],
}

impl ProgressReporter {
    pub fn subscribe(&self) -> watch::Receiver<IndexProgress> {
        self.0.subscribe()
    }

    /// Whether a page is open, or a command shows the progress.
    pub fn is_watched(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub fn runs(&self, count: usize) -> Task {
        self.task(|it| [&mut it.runs_done, &mut it.runs], count)
    }

    pub fn events(&self, count: usize) -> Task {
        self.task(|it| [&mut it.events_done, &mut it.events], count)
    }

    fn task(&self, counts: fn(&mut IndexProgress) -> [&mut usize; 2], total: usize) -> Task {
        let mut task = Task { reporter: self.clone(), counts, share: [0, 0] };
        task.set([0, total]);
        task
    }
}

impl Task {
    pub fn reach(&mut self, done: usize) {
        self.set([done.min(self.share[1]), self.share[1]]);
    }

    fn set(&mut self, share: [usize; 2]) {
        let before = std::mem::replace(&mut self.share, share);
        self.reporter.0.send_if_modified(|progress| {
            for (at, count) in (self.counts)(progress).into_iter().enumerate() {
                *count = *count - before[at] + share[at];
            }
            before != share
        });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.set([0, 0]);
    }
}
