use loopscope_studio::{Result, ReviewItem, ReviewQueue, ReviewState, Studio};

use super::provenance::text::{passage, reach, reviewed};
use crate::options::{Filter, named};
use crate::output::Output;
use crate::show;

/// List the claims of many runs that need a decision, the most consequential first
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, a name or a trace file [default: all that meet the filters]
    #[arg(value_name = "RUN", conflicts_with = "Filter")]
    runs: Vec<String>,
    /// Which claims to list
    #[arg(long, value_name = "open|confirmed|dismissed|all", default_value = "open")]
    #[arg(value_parser = named::<ReviewState>)]
    state: ReviewState,
    /// List at most this many [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filter: Filter,
}

const SHOWN: usize = 20;

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let bar = output.progress("{spinner} reading claims");
        let runs = if self.runs.is_empty() {
            studio.list().matching(&self.filter.to_filter()).await?
        } else {
            let mut ids = studio.resolver().resolve_all(&self.runs).await?;
            ids.sort();
            ids.dedup();
            studio.summaries().get_many(&ids).await?
        };
        let limit = self.limit.unwrap_or(if output.is_json() { usize::MAX } else { SHOWN });
        let queue = studio.review().queue(&runs, self.state, limit, None).await?;
        bar.finish_and_clear();
        output.answer(&queue, text)
    }
}

fn text(queue: &ReviewQueue) -> String {
    let ReviewQueue { items, open, confirmed, dismissed, runs_read, .. } = queue;
    let mut parts: Vec<_> = items.iter().map(item).collect();
    let mut counts = format!(
        "{open} open, {confirmed} confirmed and {dismissed} dismissed in {}; {} shown.",
        show::count(*runs_read, "run"),
        items.len()
    );
    if !items.is_empty() {
        counts += "\nDecide with `loopscope provenance RUN --id ID --confirm` or `--dismiss`, \
                   or under Review in the window.";
    }
    parts.push(counts);
    parts.join("\n\n")
}

fn item(item: &ReviewItem) -> String {
    let verdict = item.claim.as_ref().map_or("traced".into(), |claim| claim.verdict.to_string());
    let mut lines = vec![
        format!("{verdict}: {}", show::line(&item.text, 100)),
        format!("Run {}, id {}", show::line(&item.run, 100), show::line(&item.id, 40)),
    ];
    if let Some(claim) = &item.claim {
        lines.extend([passage(&claim.origin), show::line(&claim.reason, 300)]);
        lines.extend(claim.evidence.iter().map(|it| format!("Checked against {}", passage(it))));
        let reach = Some(reach(claim.reach)).filter(|it| !it.is_empty());
        lines.extend(reach.map(|it| format!("Resting on it: {it}")));
    }
    let review = item.review.iter().map(reviewed).filter(|it| !it.is_empty());
    lines.extend(review.map(|it| format!("Review: {}", show::line(&it, 300))));
    lines.join("\n  ")
}
