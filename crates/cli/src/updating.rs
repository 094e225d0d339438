//! Reading outdated runs again before a command answers from them.

use loopscope_studio::{Result, Studio};

use crate::commands::Command;
use crate::output::Output;
use crate::show;

const PROBLEMS_SHOWN: usize = 10;

/// The server does it in the background. The others show no stored figure, and must work at once,
/// or on a full disk.
pub fn is_needed_by(command: &Command) -> bool {
    use Command::*;
    if let Open(args) = command {
        return args.has_paths();
    }
    !matches!(
        command,
        Serve(_) | Delete(_) | Doctor(_) | Models(_) | Pause(_) | Cancel(_) | Presets(_)
    )
}

pub async fn update(studio: &Studio, output: &Output) -> Result<()> {
    let imports = studio.importer();
    let runs = imports.outdated().await?;
    let bar = (!runs.is_empty()).then(|| output.progress("{bar:24} {pos}/{len} runs read again"));
    let progress = |done: usize| {
        if let Some(bar) = &bar {
            bar.set_length(runs.len() as u64);
            bar.set_position(done as u64);
        }
    };
    let problems = imports.update(&runs, progress).await.map_err(|mut error| {
        error.message = format!("cannot read the runs of an earlier version again: {error}");
        error
    })?;
    drop(bar);
    problems.iter().take(PROBLEMS_SHOWN).for_each(|problem| output.note(show::problem(problem)));
    if problems.len() > PROBLEMS_SHOWN {
        let more = problems.len() - PROBLEMS_SHOWN;
        output.note(format!("… and {more} more, which `loopscope import --again --json` lists."));
    }
    Ok(())
}
