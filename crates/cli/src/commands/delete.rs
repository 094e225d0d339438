use loopscope_studio::{Error, Expiry, Result, RunFilter, Studio};
use serde_json::json;

use crate::opening::note_backups;
use crate::output::Output;
use crate::show;

/// Delete runs from the store and give their space back. Trace files and forks stay whole
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, a name, or the file that they came from
    #[arg(value_name = "RUN", required_unless_present_any = ["older_than", "batch"])]
    runs: Vec<String>,
    /// Every run that has not changed in the store for this many days, but for those that you have
    /// added anything to
    #[arg(long, value_name = "DAYS", conflicts_with = "runs")]
    older_than: Option<u32>,
    /// Every run of the batch with exactly this name, but for those that are in another batch too
    #[arg(long, value_name = "NAME", conflicts_with_all = ["runs", "older_than"])]
    batch: Option<String>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        if let Some(days) = self.older_than {
            let expiry = studio.deleter().delete_older_than(days).await?;
            note_backups(studio, output);
            return output.answer(&expiry, describe);
        }
        let ids = match &self.batch {
            Some(batch) => only_in(studio, output, batch).await?,
            None => studio.resolver().resolve_as_stored(&self.runs).await?,
        };
        studio.deleter().delete(&ids).await?;
        note_backups(studio, output);
        output.answer(&json!({"runs": ids}), |_| {
            format!("Deleted {}.", show::count(ids.len(), "run"))
        })
    }
}

async fn only_in(studio: &Studio, output: &Output, batch: &String) -> Result<Vec<String>> {
    let mut runs = studio.list().matching(&RunFilter::default()).await?;
    runs.retain(|run| run.batches.contains(batch));
    if runs.is_empty() {
        return Err(Error::not_found(format!("there is no batch `{batch}`"))
            .hint("`loopscope cohorts --all --by batch` lists them."));
    }
    let (own, shared): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.batches.len() == 1);
    if !shared.is_empty() {
        output.note(format!(
            "Kept, as they are in another batch too: {}.",
            show::count(shared.len(), "run")
        ));
    }
    Ok(own.into_iter().map(|run| run.id).collect())
}

fn describe(Expiry { runs, kept, traces_without_run, .. }: &Expiry) -> String {
    let listed = |heading: String, ids: &[String]| {
        let ids = ids.iter().map(|id| format!("\n  {}", show::line(id, usize::MAX)));
        heading + &ids.collect::<String>()
    };
    let mut lines = vec![listed(format!("Deleted {}.", show::count(runs.len(), "run")), runs)];
    if *traces_without_run > 0 {
        let traces = show::count(*traces_without_run, "trace");
        lines.push(format!("Deleted {traces} that had made no run."));
    }
    if !kept.is_empty() {
        let runs = show::count(kept.len(), "older run");
        lines
            .push(listed(format!("Kept {runs} that you added to. Name a run to delete it."), kept));
    }
    lines.join("\n")
}
