use loopscope_studio::{Result, SearchHit, SearchRequest, Studio};

use crate::output::Output;
use crate::show;

/// Find the events that wrote a phrase
#[derive(clap::Args)]
pub struct Args {
    /// Words in a row, in any case. The last may be unfinished
    #[arg(required = true)]
    text: Vec<String>,
    /// Look in this run only
    #[arg(long)]
    run: Option<String>,
    /// Look in this batch only
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    batch: Option<String>,
    /// The most hits to show
    #[arg(long, default_value_t = SearchRequest::DEFAULT_LIMIT)]
    limit: usize,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let run = match &self.run {
            Some(run) => Some(studio.resolver().resolve(run).await?),
            None => None,
        };
        let request = SearchRequest {
            q: self.text.join(" "),
            run,
            batch: self.batch,
            limit: Some(self.limit),
        };
        let results = studio.views().search(&request).await?;
        output.answer(&results, |results| {
            if results.hits.is_empty() {
                return "No event holds these words.".into();
            }
            let more = if results.more { "\n\nThere are more; --limit shows them." } else { "" };
            show::table(&["RUN", "EVENT", "AGENT", "TEXT"], results.hits.iter().map(row)) + more
        })
    }
}

fn row(hit: &SearchHit) -> Vec<String> {
    vec![
        show::line(&hit.run, usize::MAX),
        show::line(&hit.event, usize::MAX),
        show::line(hit.agent.as_deref().unwrap_or_default(), 20),
        show::line(&format!("{}[{}]{}", hit.before, hit.text, hit.after), 160),
    ]
}
