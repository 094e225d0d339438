use loopscope_studio::{Expiry, Result, Studio};
use serde_json::json;

use crate::opening::note_backups;
use crate::output::Output;
use crate::show;

/// Delete runs from the store and give their space back. Trace files and forks stay whole
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, or the file that they came from
    #[arg(value_name = "RUN", required_unless_present = "older_than")]
    runs: Vec<String>,
    /// Every run that has not changed in the store for this many days, but for those that you have
    /// added anything to
    #[arg(long, value_name = "DAYS", conflicts_with = "runs")]
    older_than: Option<u32>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        if let Some(days) = self.older_than {
            let expiry = studio.deleter().delete_older_than(days).await?;
            note_backups(studio, output);
            return output.answer(&expiry, describe);
        }
        let ids = studio.resolver().resolve_as_stored(&self.runs).await?;
        studio.deleter().delete(&ids).await?;
        note_backups(studio, output);
        output.answer(&json!({"runs": ids}), |_| {
            format!("Deleted {}.", show::count(ids.len(), "run"))
        })
    }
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
