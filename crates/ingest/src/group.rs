//! Importing many files at once.
//!
//! The files of a group are read, derived and compressed in parallel. Those that are new in every
//! way are then stored together, in one transaction. Any other, such as a file that has grown or
//! one whose run has a known id, is read alone when its turn comes, so the result is the same as if
//! all had been.

mod derived;
mod scanned;

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use loopscope_store::Transaction;
use loopscope_trace::ContentHash;
use rayon::prelude::*;
use tokio::task::spawn_blocking;

use self::derived::{DerivedFile, Prepared};
use self::scanned::{Identity, ScannedFile};
use crate::{FileImporter, FileOutcome, FileStamp, ImportReport, Result};

/// A group ends with a folder once it is this large, since subagents are joined within a group.
const USUAL_BYTES: u64 = 2 << 20;
const MAX_BYTES: u64 = 12 << 20;
const MAX_FILES: usize = 512;
/// What the compressed files of a group may expand to.
const MAX_EXPANDED_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(crate) struct ListedFile {
    pub path: PathBuf,
    pub stamp: FileStamp,
    /// Whether the file was found in a folder, where some files may not be traces.
    pub is_in_folder: bool,
}

/// Consecutive files that can be held in memory together.
pub(crate) fn groups(files: &[ListedFile]) -> impl Iterator<Item = &[ListedFile]> {
    fn folder(file: &ListedFile) -> &Path {
        file.path.parent().unwrap_or(&file.path)
    }
    let (mut bytes, mut count) = (0, 0);
    files.chunk_by(move |last, next| {
        (bytes, count) = (bytes + last.stamp.size, count + 1);
        let is_beside =
            folder(last).starts_with(folder(next)) || folder(next).starts_with(folder(last));
        let goes_on = count < MAX_FILES
            && bytes + next.stamp.size <= MAX_BYTES
            && (is_beside || bytes < USUAL_BYTES);
        if !goes_on {
            (bytes, count) = (0, 0);
        }
        goes_on
    })
}

/// What is to be done with a file. `T` is how far a new one has come.
enum Plan<T> {
    Alone,
    /// The store has it as it is.
    Unchanged(FileOutcome),
    /// It holds no records, so only its outcome is stored.
    Unread(FileOutcome),
    New(Box<T>),
}

impl<T> Plan<T> {
    fn new_file(&self) -> Option<&T> {
        if let Self::New(file) = self { Some(file) } else { None }
    }
}

/// A file that its reader panics on is read alone, where that is reported.
fn or_alone<T>(plan: impl FnOnce() -> Plan<T>) -> Plan<T> {
    catch_unwind(AssertUnwindSafe(plan)).unwrap_or(Plan::Alone)
}

/// The part of what the store holds that could make some files other than new.
struct Taken {
    names: HashSet<String>,
    hashes: HashSet<ContentHash>,
    ids: HashSet<String>,
}

impl Taken {
    async fn among(store: &mut Transaction, files: &[&Identity]) -> Result<Self> {
        let names = Vec::from_iter(files.iter().map(|file| file.name.as_str()));
        let heads = Vec::from_iter(files.iter().map(|file| file.head));
        let ids = Vec::from_iter(files.iter().flat_map(|file| &file.ids).map(String::as_str));
        Ok(Self {
            names: store.taken_names(&names).await?,
            hashes: store.hashes_beginning(&heads).await?,
            ids: store.taken_ids(&ids).await?,
        })
    }

    /// Says whether the file is new, and makes those that repeat it other than new.
    fn claim(&mut self, file: &Identity) -> bool {
        let is_new = self.names.insert(file.name.clone())
            && !file.beginnings.iter().any(|hash| self.hashes.contains(hash))
            && file.ids.iter().all(|id| self.ids.insert(id.clone()));
        self.hashes.extend(file.beginnings.last());
        is_new
    }
}

impl FileImporter {
    /// Gives a report for each file. `progress` is told a file's position and how much of it is read.
    #[tracing::instrument(level = "debug", name = "import_group", skip_all, fields(files = files.len()))]
    pub(crate) async fn import_group(
        &self,
        files: &[ListedFile],
        progress: &(dyn Fn(usize, u64) + Sync),
    ) -> Result<Vec<ImportReport>> {
        progress(0, 0);
        let mut plans = match files {
            [_] => VecDeque::from([Plan::Alone]),
            _ => self.plan(files).await?,
        };
        let mut reports = Vec::new();
        while !plans.is_empty() {
            let count = self.count_storable(&mut plans).await?;
            let stored = match count {
                0 => None,
                _ => self.store_together(plans.drain(..count).collect()).await?,
            };
            if count == 0 {
                plans.pop_front();
            }
            let positions = reports.len()..reports.len() + count.max(1);
            let mut outcomes = stored.unwrap_or_default().into_iter();
            for position in positions {
                let (file, mut report) = (&files[position], ImportReport::default());
                match outcomes.next() {
                    Some(outcome) => outcome.add_to(&mut report),
                    None => {
                        let progress = |bytes| progress(position, bytes);
                        self.import_file(file, &progress, &mut report).await?;
                    }
                }
                progress(position, file.stamp.size);
                reports.push(report);
            }
        }
        Ok(reports)
    }

    async fn plan(&self, files: &[ListedFile]) -> Result<VecDeque<Plan<DerivedFile>>> {
        let files = files.to_vec();
        let scan = move || {
            let room = AtomicUsize::new(MAX_EXPANDED_BYTES);
            files.par_iter().map(|file| or_alone(|| ScannedFile::read(file, &room))).collect()
        };
        let mut plans: Vec<Plan<ScannedFile>> = spawn_blocking(scan).await?;
        self.sort_out_known(&mut plans).await?;

        let mut first_source = 0;
        if plans.iter().any(|plan| plan.new_file().is_some()) {
            let mut store = self.store.write().await?;
            first_source = store.reserve_sources(plans.len()).await?;
            store.commit().await?;
        }
        let derive = move |(position, plan): (usize, Plan<ScannedFile>)| match plan {
            Plan::New(file) => or_alone(|| DerivedFile::of(*file, first_source + position as i64)),
            Plan::Alone => Plan::Alone,
            Plan::Unchanged(outcome) => Plan::Unchanged(outcome),
            Plan::Unread(outcome) => Plan::Unread(outcome),
        };
        Ok(spawn_blocking(move || plans.into_par_iter().enumerate().map(derive).collect()).await?)
    }

    /// Leaves as new only the files whose names and records the store does not know.
    async fn sort_out_known(&self, plans: &mut [Plan<ScannedFile>]) -> Result<()> {
        let mut store = self.store.read().await?;
        let files = Vec::from_iter(plans.iter().filter_map(|it| Some(&it.new_file()?.identity)));
        let mut taken = Taken::among(&mut store, &files).await?;
        let known = Vec::from_iter(taken.names.iter().map(String::as_str));
        let mut whole = store.whole_files::<FileOutcome>(&known).await?;
        for plan in plans {
            let Some(file) = plan.new_file().filter(|it| !taken.claim(&it.identity)) else {
                continue;
            };
            let stored = whole.remove(&file.identity.name);
            *plan =
                stored.and_then(|it| file.if_unchanged(it)).map_or(Plan::Alone, Plan::Unchanged);
        }
        Ok(())
    }

    /// How many of the first files can be stored together. The one after them is to be read alone.
    async fn count_storable(&self, plans: &mut VecDeque<Plan<DerivedFile>>) -> Result<usize> {
        let count = plans.iter().take_while(|plan| !matches!(plan, Plan::Alone)).count();
        let files = plans.iter().take(count).filter_map(|plan| Some(&plan.new_file()?.identity));
        let files = Vec::from_iter(files);
        if files.is_empty() {
            return Ok(count);
        }
        let mut taken = Taken::among(&mut self.store.read().await?, &files).await?;
        for plan in plans.iter_mut().take(count) {
            if plan.new_file().is_some_and(|file| !taken.claim(&file.identity)) {
                *plan = Plan::Alone;
            }
        }
        Ok(plans.iter().take_while(|plan| !matches!(plan, Plan::Alone)).count())
    }

    /// The files' outcomes, or `None` if another process has just stored something like them.
    async fn store_together(
        &self,
        plans: Vec<Plan<DerivedFile>>,
    ) -> Result<Option<Vec<FileOutcome>>> {
        let (mut outcomes, mut changed, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for plan in plans {
            match plan {
                Plan::Unchanged(outcome) => outcomes.push(outcome),
                Plan::Unread(outcome) => {
                    changed.push((outcomes.len(), None));
                    outcomes.push(outcome);
                }
                Plan::New(mut file) => {
                    changed.push((outcomes.len(), Some(file.source.content.source)));
                    outcomes.push(std::mem::take(&mut file.outcome));
                    new.push(*file);
                }
                Plan::Alone => return Ok(None),
            }
        }
        if changed.is_empty() {
            return Ok(Some(outcomes));
        }
        let Ok(prepared) = spawn_blocking(move || Prepared::of(new)).await else { return Ok(None) };
        let Prepared { identities, sources, runs, parts } = prepared?;
        let _locks = self.lock_contents(identities.iter().map(|file| file.head).collect()).await?;
        let mut store = self.store.write().await?;
        let mut taken = Taken::among(&mut store, &Vec::from_iter(&identities)).await?;
        if !identities.iter().all(|file| taken.claim(file)) {
            return Ok(None);
        }
        store.add_sources(&sources).await?;
        store.add_runs(runs).await?;
        store.put_parts(&parts).await?;
        let rows =
            changed.iter().map(|&(at, source)| (outcomes[at].name.as_str(), source, &outcomes[at]));
        store.put_files(&Vec::from_iter(rows)).await?;
        store.commit().await?;
        tracing::debug!(files = changed.len(), "stored a group");
        Ok(Some(outcomes))
    }
}
