use loopscope_studio::{Result, RunEdit, Scope, Settings, Studio};
use loopscope_trace::EndStatus;

use crate::options::{ReadingOptions, named};
use crate::output::Output;
use crate::show;

/// Rename, tag or annotate runs, label their outcome, or change how they are read
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, a name or a trace file
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
    /// A name; an empty one restores the trace's own
    #[arg(long)]
    name: Option<String>,
    /// Tags, in place of the run's own
    #[arg(long, value_name = "TAG,…", value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// The batch to move them to; an empty name takes them out of theirs
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// A note; an empty one removes it
    #[arg(long)]
    note: Option<String>,
    /// How it really ended; `unknown` removes the label
    #[arg(long, value_name = "succeeded|failed|unknown", value_parser = named::<EndStatus>)]
    outcome: Option<EndStatus>,
    /// Read every run from the same file or service this way, later ones too
    #[arg(long, requires = "ReadingOptions")]
    whole_source: bool,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let ids = studio.resolver().resolve_all(&self.runs).await?;
        let tags = self.tags.map(|tags| tags.into_iter().filter(|tag| !tag.is_empty()).collect());
        let edit = RunEdit {
            name: self.name,
            tags,
            note: self.note,
            outcome: self.outcome,
            batch: self.batch,
        };
        for id in &ids {
            studio.editor().edit(id, &edit).await?;
        }
        let settings = self.reading.settings();
        if settings != Settings::default() {
            let scope = if self.whole_source { Scope::Source } else { Scope::Run };
            studio.editor().change_settings(&ids, scope, |old| settings.clone().or(old)).await?;
        }
        output.answer(&studio.summaries().get_many(&ids).await?, |runs| show::summaries(runs))
    }
}
