use loopscope_studio::{Answer, Error, Result, Studio};

use crate::follow;
use crate::output::Output;

/// Answer the question that a run is waiting on, or show it
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, the beginning of one, or a name
    run: String,
    /// The tool's result, or advice for the agent
    #[arg(group = "answer")]
    text: Option<String>,
    /// The tool failed, with this message
    #[arg(long, value_name = "TEXT", group = "answer")]
    error: Option<String>,
    /// Let a model make up the tool's result
    #[arg(long, group = "answer")]
    simulate: bool,
    /// Go on past a brake, or with live models past a request that was not recorded
    #[arg(long = "continue", group = "answer")]
    goes_on: bool,
    /// End the run
    #[arg(long, group = "answer")]
    stop: bool,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolver().resolve(&self.run).await?;
        let question = studio.executions().live(&id).await?.question;
        let question = question.ok_or_else(|| {
            Error::failed(format!("the run `{id}` is not waiting for an answer"))
                .hint("`loopscope runs --status waiting` lists those that are.")
        })?;
        let answers = [
            self.text.map(|text| Answer::Text { text }),
            self.error.map(|text| Answer::Error { text }),
            self.simulate.then_some(Answer::Simulate),
            self.goes_on.then_some(Answer::Continue),
            self.stop.then_some(Answer::Stop),
        ];
        let Some(answer) = answers.into_iter().flatten().next() else {
            return output.answer(&question, |question| question.text.clone());
        };
        let running = studio
            .executions()
            .answer(&id, &question.id, answer, follow::interaction(output))
            .await?;
        follow::if_ours(studio, output, &id, running).await
    }
}
