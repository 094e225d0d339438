use loopscope_studio::{Result, Studio};

use crate::output::Output;

/// Have a running loop wait once the call that is under way is done
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, the beginning of one, or a name
    run: String,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolver().resolve(&self.run).await?;
        studio.executions().pause(&id).await?;
        output.answer(&studio.summaries().get(&id).await?, |run| {
            format!("It pauses before its next step. To go on: loopscope resume {}", run.id)
        })
    }
}
