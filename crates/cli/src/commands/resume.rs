use loopscope_studio::{Answer, PAUSE, Result, Studio, Topic};

use crate::follow;
use crate::output::Output;

/// Carry on a loop or a fork that was paused, left waiting, cancelled or interrupted
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, the beginning of one, or a name
    run: String,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let (id, interaction) =
            (studio.resolver().resolve(&self.run).await?, follow::interaction(output));
        let question = studio.executions().live(&id).await?.question;
        let running = match question.filter(|it| it.topic == Topic::Brake { brake: PAUSE.into() }) {
            Some(pause) => {
                studio.executions().answer(&id, &pause.id, Answer::Continue, interaction).await?
            }
            None => Some(studio.executions().resume(&id, interaction).await?),
        };
        follow::if_ours(studio, output, &id, running).await
    }
}
