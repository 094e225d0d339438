//! Recording a program.

use std::path::PathBuf;

use loopscope_analysis::{Brakes, RunSpec, Settings};
use loopscope_import::spans::{self, otlp};
use loopscope_replay::{Export, Overlay, Program, RunStart, record};
use loopscope_trace::{BrakeAction, EscalationSource, Event, RoundRule, RunHeader};
use serde_json::json;

use super::folders::PROGRAM;
use super::{Interaction, Running, new_run_id};
use crate::execute::Executions;
use crate::runs::checked_batch;
use crate::{Error, Result};

const FORMAT: &str = "recording";

#[derive(Clone, Debug, Default)]
pub struct RecordRequest {
    pub command: Vec<String>,
    /// The folder that it runs in.
    pub folder: PathBuf,
    /// The variables to store, so that forks get their present values.
    pub keep_env: Vec<String>,
    pub brakes: Brakes,
    pub on_brake: BrakeAction,
    /// With brakes the default is `call`, since they cannot wait to see which rule fits.
    pub rounds: Option<RoundRule>,
    /// A shell command whose exit status decides the outcome.
    pub verify: Option<String>,
    pub verify_timeout_ms: Option<u64>,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub batch: Option<String>,
    /// The id that trials of one task share.
    pub task: Option<String>,
}

impl Executions {
    /// Starts a program behind the recorder.
    pub async fn record(
        &self,
        request: RecordRequest,
        interaction: Interaction,
    ) -> Result<Running> {
        let RecordRequest {
            command,
            folder,
            keep_env,
            brakes,
            on_brake,
            rounds,
            verify,
            verify_timeout_ms,
            name,
            tags,
            batch,
            task,
        } = request;
        let batch = checked_batch(batch.as_deref())?;
        let folder = dunce::canonicalize(&folder)
            .map_err(|error| Error::usage(format!("{}: {error}", folder.display())))?;
        let redactor = self.keys.redactor().await?;
        let mut program =
            Program::new(&command, folder, &keep_env, &redactor).map_err(Error::usage)?;
        let spec = RunSpec {
            brakes,
            on_brake: on_brake.without_arbiter(),
            rounds: rounds.or((!brakes.is_empty()).then_some(RoundRule::Call)),
            ..RunSpec::default()
        };
        let check = Overlay {
            check_command: verify.map(|command| redactor.hide_known(&command)),
            check_timeout_ms: verify_timeout_ms,
            ..Overlay::default()
        };
        let spec = check.apply(spec, &[]).map_err(Error::usage)?;
        let owner = self.own(&new_run_id()?, FORMAT, interaction).await?;
        let execution_context = self.execution_context(owner.id(), interaction).await?;
        let workspaces = execution_context.workspaces.clone();
        let _saving = self.folders.lock_saved_folders().await?;
        let save = move || (program.save_folder(&workspaces, &redactor), program);
        tracing::debug!("saving the folder");
        let (saved, program) = tokio::task::spawn_blocking(save).await?;
        tracing::debug!(is_saved = saved.is_ok(), "done with the folder");
        owner.keep(PROGRAM, &program);

        let mut header = RunHeader {
            name: name.or_else(|| Some(program.short_name())),
            time: Some(std::time::SystemTime::now().into()),
            escalations: EscalationSource::Derived,
            environment: program
                .coding_agent()
                .map(|_| json!({"cwd": program.working_folder().to_string_lossy()})),
            tags,
            ..RunHeader::default()
        };
        header.set_batch(batch);
        header.set_task_id(task);
        program.write_to(&mut header);
        spec.write_to(&mut header);
        let prices = self.config.read()?.prices.clone();
        let start = RunStart { header, events: Vec::new(), settings: Settings::default(), prices };
        self.launch(owner, start, async move |mut journal| {
            if let Err(error) = saved {
                journal.notice("folder", format!("The program's folder was not saved: {error}."));
            }
            let ending = record(&mut journal, &program, &execution_context).await;
            (journal, ending)
        })
        .await
    }
}

/// The events in a program's own spans. They only lend names, so what cannot be read is passed over.
pub(super) fn read_spans(exports: &[Export]) -> Vec<Event> {
    let read = |export: &Export| {
        let is_gzip = export.content_encoding.contains("gzip");
        let body = if is_gzip { otlp::gunzip(&export.body).ok()?? } else { export.body.to_vec() };
        let is_json = export.content_type.contains("json");
        if is_json {
            otlp::from_json(&body)
        } else {
            otlp::from_protobuf(otlp::Signal::Traces, &body)
        }
        .ok()
    };
    let all: Vec<_> = exports.iter().filter_map(read).flat_map(|export| export.spans).collect();
    spans::runs(&all, FORMAT, None).into_iter().flat_map(|run| run.events).collect()
}
