//! Deriving runs again from their stored records, as this version reads them.
//!
//! A source is marked with its reader's version only after its runs are written, so work that is
//! interrupted is found again. What the user added is stored apart from the events, and stays.

mod trial;

use std::collections::HashSet;

use loopscope_import::{Format, Problem};
use loopscope_store::{SourceContent, StoreError};

use self::trial::Trial;
use crate::input::Origin;
use crate::part::{Part, Role};
use crate::resumed::link_resumed_sessions;
use crate::source_writer::SourceWriter;
use crate::{FileImporter, ImportProblem, ImportReport, IngestError, Result};

/// The store's value that says that runs were read again, and sessions not yet compared since.
const RELINKING: &str = "sessions_to_compare";

/// One pass over some runs.
#[derive(Default)]
struct Pass {
    /// Whether to read also what this version has read already.
    is_forced: bool,
    sources_done: HashSet<i64>,
    problems: Vec<ImportProblem>,
}

impl FileImporter {
    /// The runs that an older version of their reader read, the last changed first.
    pub async fn outdated_runs(&self) -> Result<Vec<String>> {
        Ok(self.store.read().await?.outdated_runs(&Format::reader_versions()).await?)
    }

    /// Reads what is outdated of these runs again, and of the traces that made no run. `progress`
    /// is told how many runs are done. Returns why some were left as they were.
    pub async fn update_runs(
        &self,
        runs: &[String],
        progress: impl Fn(usize),
    ) -> Result<Vec<ImportProblem>> {
        let mut pass = Pass::default();
        self.read_runs_again(runs, &mut pass, progress).await?;
        let readers = Format::reader_versions();
        let traces = self.store.read().await?.outdated_traces_without_run(&readers).await?;
        for traces in traces.chunks(1000) {
            self.read_traces_again("traces without a run", traces, &mut pass).await?;
        }
        Ok(pass.problems)
    }

    /// Reads runs again, outdated or not. The files are not needed. Other runs from the same files
    /// are read again with them.
    #[tracing::instrument(level = "debug", name = "import_again", skip_all, fields(runs = runs.len()))]
    pub async fn import_again(&self, runs: &[String]) -> Result<ImportReport> {
        let mut pass = Pass { is_forced: true, ..Pass::default() };
        self.read_runs_again(runs, &mut pass, |_| {}).await?;
        let runs = self.store.read().await?.current_ids(runs).await?;
        Ok(ImportReport { runs, problems: pass.problems, ..ImportReport::default() })
    }

    async fn read_runs_again(
        &self,
        runs: &[String],
        pass: &mut Pass,
        progress: impl Fn(usize),
    ) -> Result<()> {
        if !runs.is_empty() {
            self.note_relinking(true).await?;
        }
        for (done, run) in runs.iter().enumerate() {
            progress(done);
            self.read_run_again(run, pass).await?;
        }
        if !runs.is_empty() || self.store.read().await?.value(RELINKING).await? == Some(true) {
            link_resumed_sessions(&self.store).await?;
            self.note_relinking(false).await?;
        }
        Ok(())
    }

    async fn note_relinking(&self, is_due: bool) -> Result<()> {
        let mut store = self.store.write().await?;
        store.set_value(RELINKING, &is_due).await?;
        Ok(store.commit().await?)
    }

    async fn read_run_again(&self, run: &str, pass: &mut Pass) -> Result<()> {
        let mut store = self.store.read().await?;
        let Some(run) = store.current_id(run).await? else { return Ok(()) };
        let parts: Vec<Part> = store.parts_of(&run).await?;
        let traces = store.traces_of_run(&run).await?;
        drop(store);
        let version = Format::OTLP.reader_version();
        let due = traces.iter().filter(|it| pass.is_forced || it.reader_version < version);
        let due = due.filter(|it| pass.sources_done.insert(it.source));
        let due: Vec<_> = due.map(|it| it.key).collect();
        self.read_traces_again(&format!("run {run}"), &due, pass).await?;
        for part in parts {
            if pass.sources_done.insert(part.source) {
                self.read_source_again(part.source, pass).await?;
            }
        }
        Ok(())
    }

    async fn read_traces_again(&self, name: &str, traces: &[i64], pass: &mut Pass) -> Result<()> {
        if traces.is_empty() {
            return Ok(());
        }
        let Err(error) = self.spans.derive_again(traces.to_vec()).await else { return Ok(()) };
        pass.problems.push(left_as_it_was(name, cause_of(error)?));
        let mut store = self.store.write().await?;
        let sources: Vec<_> = store.traces(traces).await?.iter().map(|it| it.source).collect();
        store.set_reader_version(&sources, Format::OTLP.reader_version()).await?;
        Ok(store.commit().await?)
    }

    async fn read_source_again(&self, source: i64, pass: &mut Pass) -> Result<()> {
        let Some((_, head)) = self.store.read().await?.reader_of(source).await? else {
            return Ok(());
        };
        let _lock = self.lock_content(head).await?;
        // Another process may have read it while this one waited.
        let mut store = self.store.read().await?;
        let found = store.content(source).await?.zip(store.reader_of(source).await?);
        drop(store);
        let Some((content, (read_by, _))) = found else { return Ok(()) };
        let format = Format::named(&content.format);
        let Some(mut format) = format.filter(|it| pass.is_forced || read_by < it.reader_version())
        else {
            return Ok(());
        };
        let name = content.name.clone();
        match self.write_runs_again(content, &mut format).await {
            Ok(causes) => {
                pass.problems.extend(causes.into_iter().map(|it| left_as_it_was(&name, it)))
            }
            Err(error) => pass.problems.push(left_as_it_was(&name, cause_of(error)?)),
        }
        let mut store = self.store.write().await?;
        store.set_reader_version(&[source], format.reader_version()).await?;
        Ok(store.commit().await?)
    }

    /// Returns why some of the source's runs were left as they were. `format` becomes the one that
    /// the records turn out to be in.
    async fn write_runs_again(
        &self,
        mut content: SourceContent,
        format: &mut &'static Format,
    ) -> Result<Vec<String>> {
        let mut parts: Vec<Part> =
            self.store.read().await?.parts_from(content.source, 0..=u32::MAX).await?;
        parts.retain(|part| part.detail.role != Role::Copy);
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let trial = Trial::best(&self.store, &content, format, &parts).await?;
        let mut store = self.store.write().await?;
        if trial.format.name != format.name {
            store.set_source_format(content.source, trial.format.name).await?;
            (*format, content.format) = (trial.format, trial.format.name.into());
        }
        let mut before = Vec::new();
        for part in parts.iter_mut().filter(|part| trial.accepted.contains(&part.position)) {
            before.extend(store.run(&part.run).await?);
            if trial.renamed.contains(&part.position) {
                // The run keeps its id, and is known by the one that it now declares too.
                part.detail.is_declared = false;
                store.put_part(part).await?;
            }
        }
        store.commit().await?;
        if before.is_empty() {
            return Ok(trial.refusals);
        }

        let (name, head) = (content.name.clone(), Default::default());
        let writer =
            SourceWriter::begin(&self.store, format, &name, head, Some(content), Origin::Stream);
        let mut writer = writer.await?;
        (writer.trusts_stored_runs, writer.only_positions) = (false, Some(trial.accepted));
        let mut writer =
            writer.replay(&self.store).await.map_err(|error| error.into_error(&name))?;
        let mut store = self.store.write().await?;
        writer.note_openings(&mut store).await?;
        for run in &before {
            store.restore_updated_at(run).await?;
        }
        store.commit().await?;
        Ok(trial.refusals)
    }
}

/// The cause of a failure that trying again would not mend. Any other stays an error.
fn cause_of(error: IngestError) -> Result<String> {
    match error {
        IngestError::NotReadAgain(_)
        | IngestError::Internal(_)
        | IngestError::Store(StoreError::Damaged(_)) => Ok(error.to_string()),
        other => Err(other),
    }
}

fn left_as_it_was(name: &str, cause: String) -> ImportProblem {
    let message = format!("kept as an earlier version read it: {cause}");
    ImportProblem::new(name, Problem { line: None, message })
}
