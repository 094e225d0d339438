use loopscope_studio::{Result, Step, Studio};
use loopscope_trace::Origin;

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

/// List a run's events; with --json, whole and in the trace format
#[derive(clap::Args)]
pub struct Args {
    /// An id, the beginning of one, a name or a trace file
    run: String,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let events = self
            .reading
            .of(studio)
            .views()
            .events(&studio.resolver().resolve(&self.run).await?)
            .await?;
        let headings = [">ROUND", "ID", "AGENT", "TYPE", "WHAT"];
        output.answer(&events, |events| show::table(&headings, events.steps().map(row)))
    }
}

fn row(step: Step) -> Vec<String> {
    let labels = [
        (step.origin != Origin::Recorded).then(|| step.origin.to_string()),
        step.derived.then(|| "derived".into()),
        step.failed.then(|| "failed".into()),
    ];
    let labels = labels.into_iter().flatten().map(|label| format!(" ({label})"));
    let requests =
        (!step.requests.is_empty()).then(|| format!("[calls {}]", step.requests.join(", ")));
    let answer = step.answer.map(|answer| format!("→ {answer}"));
    let text = show::line(&step.text, if answer.is_some() { 40 } else { 90 });
    let what: Vec<_> = [step.title, Some(text), requests, answer].into_iter().flatten().collect();
    vec![
        step.round.to_string(),
        show::line(&step.id, usize::MAX),
        show::line(&step.agent.unwrap_or_default(), 20),
        show::line(&step.kind, 20) + &labels.collect::<String>(),
        show::line(&what.join(" "), 90),
    ]
}
