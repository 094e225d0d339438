//! Recording a program.

use std::io::Read;
use std::path::PathBuf;

use loopscope_analysis::Brakes;
use loopscope_import::spans::{self, otlp};
use loopscope_replay::{BrakeAction, Conduct, Export, Program, Rules, record};
use loopscope_trace::{EscalationSource, Event, RoundRule, RunHeader};

use super::folders::PROGRAM;
use super::{Attendance, Running, new_run_id};
use crate::execute::Executions;
use crate::{Error, Result};

const FORMAT: &str = "recording";
const MOST_INFLATED_BYTES: u64 = 64 << 20;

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
    pub name: Option<String>,
    pub tags: Vec<String>,
}

impl Executions {
    /// Starts a program behind the recorder.
    pub async fn record(&self, request: RecordRequest, attendance: Attendance) -> Result<Running> {
        let RecordRequest {
            command,
            folder,
            keep_env,
            brakes,
            on_brake,
            rounds,
            verify,
            name,
            tags,
        } = request;
        let folder = folder
            .canonicalize()
            .map_err(|error| Error::usage(format!("{}: {error}", folder.display())))?;
        let mut program = Program::new(
            &command,
            folder,
            &keep_env,
            verify.as_deref(),
            &self.keys.redactor().await?,
        )
        .map_err(Error::usage)?;
        let owner = self.own(&new_run_id()?, FORMAT, attendance).await?;
        let surroundings = self.surroundings(owner.id(), attendance).await?;
        let (workspaces, redactor) =
            (surroundings.workspaces.clone(), surroundings.redactor.clone());
        let _saving = self.folders.lock_saved_folders().await?;
        let save = move || (program.save_folder(&workspaces, &redactor), program);
        let (saved, program) = tokio::task::spawn_blocking(save).await?;
        owner.keep(PROGRAM, &program);

        let has_brakes = brakes != Brakes::default();
        let mut header = RunHeader {
            name: name.or_else(|| Some(program.short_name())),
            time: Some(std::time::SystemTime::now().into()),
            brakes: has_brakes.then(|| brakes.to_object()),
            rounds: rounds.or(has_brakes.then_some(RoundRule::Call)),
            escalations: EscalationSource::Derived,
            tags,
            ..RunHeader::default()
        };
        Program::describe(Some(&program), &mut header);
        let on_brake = on_brake.without_arbiter();
        Conduct { on_brake, ..Conduct::default() }.write_to(&mut header);
        let rules = Rules {
            header,
            prices: self.config.read()?.prices.clone(),
            brakes,
            on_brake,
            ..Rules::default()
        };
        self.launch(owner, rules, Vec::new(), async move |mut journal| {
            if let Err(error) = saved {
                journal.notice("folder", format!("The program's folder was not saved: {error}."));
            }
            let ending = record(&mut journal, &program, &surroundings).await;
            (journal, ending)
        })
        .await
    }
}

/// The events in a program's own spans. They only lend names, so what cannot be read is passed over.
pub(super) fn read_spans(exports: &[Export]) -> Vec<Event> {
    let read = |export: &Export| {
        let mut body = export.body.to_vec();
        if export.content_encoding.contains("gzip") {
            body.clear();
            flate2::read::MultiGzDecoder::new(&*export.body)
                .take(MOST_INFLATED_BYTES)
                .read_to_end(&mut body)
                .ok()?;
        }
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
