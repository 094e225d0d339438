use loopscope_studio::{ReceiverState, Result, Studio};

use crate::output::Output;
use crate::show;

/// Check that the store is sound and that every run in it can be read
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let bar = output.progress("{bar:24} {pos}/{len} runs");
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let check = studio.doctor().check_store(progress).await?;
        bar.finish_and_clear();
        if !check.problems.is_empty() {
            output.fail();
        }
        output.answer(&check, |check| {
            let (runs, events) =
                (show::count(check.runs, "run"), show::count(check.events, "event"));
            let problems = show::count(check.problems.len(), "problem");
            let mut lines = vec![format!("{}: {runs}, {events}, {problems}.", check.home)];
            lines.extend(check.problems.iter().cloned());
            lines.extend(check.receivers.iter().map(receiver));
            lines.join("\n")
        })
    }
}

fn receiver(ReceiverState { protocol, port, is_receiving }: &ReceiverState) -> String {
    let state = match port {
        None => "its port is off".into(),
        Some(port) if *is_receiving => format!("received on port {port}"),
        Some(port) => {
            format!("not received now; `serve` or the window takes port {port} if it is free")
        }
    };
    format!("OTLP over {protocol}: {state}.")
}
