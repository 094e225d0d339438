//! Opening the data folder, and showing how the upgrade of an earlier release's store goes.

use std::sync::OnceLock;

use loopscope_studio::{MigrationProgress, Result, Studio, default_home};

use crate::output::Output;

pub async fn open_studio(output: &Output) -> Result<Studio> {
    let (home, bar) = (default_home()?, OnceLock::new());
    let progress = |step: MigrationProgress| {
        let bar = bar.get_or_init(|| {
            output.note(MigrationProgress::NOTICE);
            output.progress("{spinner} {msg}")
        });
        bar.set_message(step.to_string());
    };
    let studio = Studio::open_with(&home, &progress).await?;
    if let Some(bar) = bar.into_inner() {
        drop(bar);
        output.note("The store is upgraded.");
        note_backups(&studio, output);
    }
    Ok(studio)
}

/// A backup takes room, and keeps the text of runs that are deleted later.
pub fn note_backups(studio: &Studio, output: &Output) {
    for backup in studio.backups() {
        output.note(format!(
            "{} still holds all runs from before the upgrade. Remove it when you need it no more.",
            backup.display()
        ));
    }
}
