use std::time::Duration;

use loopscope_studio::{Result, Studio};

use crate::output::Output;
use crate::show;

/// Long enough for a program to be asked to stop and then killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// Stop a fork, recording or loop, wherever it is being executed. It keeps what it has done
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, the beginning of one, or a name
    run: String,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolver().resolve(&self.run).await?;
        studio.executions().cancel(&id).await?;
        let started = std::time::Instant::now();
        while studio.executions().live(&id).await?.has_owner && started.elapsed() < STOP_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        output.answer(&studio.summaries().get(&id).await?, show::summary)
    }
}
