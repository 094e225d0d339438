mod preview;
pub mod request;
mod samples;

use loopscope_studio::lab::Budget;
use loopscope_studio::{Finished, ForkKind, ForkPreview, ForkRequest, Result, Running, Studio};

use crate::ask::Consent;
use crate::follow;
use crate::options::ReadingOptions;
use crate::output::Output;

/// Run a run again from one of its rounds, with another model, prompt or brake
///
/// The price and what cannot be reproduced are shown first. Ctrl-C keeps what was done.
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, the beginning of one, a name or a trace file
    run: String,
    /// Keep rounds 1 to N, and do the rest again
    #[arg(
        long,
        value_name = "N",
        required_unless_present = "at_event",
        conflicts_with = "at_event"
    )]
    at: Option<u32>,
    /// Keep everything before this model call instead
    #[arg(long, value_name = "ID")]
    at_event: Option<String>,
    #[command(flatten)]
    consent: Consent,
    /// Fork this many times, and as many times with nothing changed
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=100))]
    samples: Option<u32>,
    /// The most that all samples and controls together may spend
    #[arg(long, value_name = "USD", requires = "samples")]
    budget: Option<f64>,
    /// The same in tokens, for models without a price
    #[arg(long, value_name = "N", requires = "samples")]
    budget_tokens: Option<u64>,
    #[command(flatten)]
    request: request::Options,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = &self.reading.of(studio);
        let request = ForkRequest {
            at: self.at,
            at_event: self.at_event,
            ..self.request.to_request(studio).await?
        };
        let id = studio.resolver().resolve(&self.run).await?;
        let brakes = self.request.brakes.chosen(studio).await?;
        studio.lab().check_rounds(&brakes, std::slice::from_ref(&id)).await?;
        let preview = studio.executions().preview_fork(&id, &request).await?;
        if self.consent.dry_run {
            return output
                .answer(&preview, |preview| preview::text(preview) + &preview::blockers(preview));
        }
        output.note(preview::text(&preview));
        let fork = Fork { studio, output, parent: &id, request, preview };
        if fork.can_start() {
            if let Some(samples) = self.samples {
                fork.announce_samples(samples as usize).await?;
            }
            self.consent.obtain(output, "the fork").await?;
        }
        if let Some(samples) = self.samples {
            let budget = Budget { usd: self.budget, tokens: self.budget_tokens };
            return fork.sample(samples as usize, budget).await;
        }
        let running =
            studio.executions().fork(&id, &fork.request, follow::interaction(output)).await?;
        follow::report(output, &fork.follow(running).await?)
    }
}

/// A fork whose preview the user has seen.
struct Fork<'a> {
    studio: &'a Studio,
    output: &'a Output,
    parent: &'a str,
    request: ForkRequest,
    preview: ForkPreview,
}

impl Fork<'_> {
    /// Nothing is asked about one that cannot, and the studio refuses it with the reasons.
    fn can_start(&self) -> bool {
        self.preview.blockers.is_empty()
    }

    async fn follow(&self, running: Running) -> Result<Finished> {
        let Self { studio, output, preview, .. } = self;
        let told: Vec<&str> = preview.caveats.iter().map(|caveat| caveat.text.as_str()).collect();
        let has_program =
            matches!(preview.kind, ForkKind::Program | ForkKind::Checkpoint | ForkKind::Native);
        follow::follow(studio, output, running, !has_program, &told).await
    }
}
