use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use loopscope_studio::{Error, ImportReport, Result, Sources, Studio};

use crate::output::Output;
use crate::show;

/// Watch folders, and import their traces as they are written
///
/// A folder stays on the list until it is removed, and the window and `serve` watch it too.
#[derive(clap::Args)]
pub struct Args {
    /// Folders to add to the list
    folders: Vec<PathBuf>,
    /// Add the folders of the coding agents found on this machine
    #[arg(long)]
    agents: bool,
    /// Take a folder off the list, and exit. Its runs stay
    #[arg(long, value_name = "FOLDER")]
    remove: Vec<PathBuf>,
    /// Show the list and what each folder gave, and exit
    #[arg(long)]
    list: bool,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let found =
            if self.agents { studio.sources().overview().await?.offers } else { Vec::new() };
        for folder in self.folders.into_iter().chain(found.into_iter().map(|it| it.path.into())) {
            studio.watcher().add(&folder).await?;
        }
        for folder in &self.remove {
            studio.watcher().remove(folder).await?;
        }
        let sources = studio.sources().overview().await?;
        if self.list || !self.remove.is_empty() {
            return output.answer(&sources, describe);
        }
        if sources.folders.is_empty() {
            let hint = offers(&sources).unwrap_or("Name one: loopscope watch FOLDER".into());
            return Err(Error::usage("there is no folder to watch").hint(hint));
        }
        output.answer(&sources, describe)?;
        if sources.is_watching {
            output.note("Another Loopscope is watching. This one will take over when it ends.");
        }
        output.note("Watching. Press Ctrl-C to stop.");
        let told = Mutex::new(HashSet::new());
        let tell = |report: &ImportReport| {
            let Ok(mut told) = told.lock() else { return };
            news(report).filter(|line| told.insert(line.clone())).for_each(|it| output.note(it));
        };
        let watcher = studio.watcher();
        tokio::select! {
            ended = watcher.watch(tell) => Ok(ended?),
            () = super::interruption() => Ok(()),
        }
    }
}

fn news(report: &ImportReport) -> impl Iterator<Item = String> {
    let problems = report.problems.iter().map(show::problem);
    report.runs.iter().map(|run| format!("run {run}")).chain(problems)
}

fn describe(sources: &Sources) -> String {
    let rows = sources.folders.iter().map(|folder| {
        let counts = &folder.counts;
        let path = format!("{}{}", folder.path, if folder.exists { "" } else { " (missing)" });
        let numbers = [counts.files, counts.runs, counts.problems, counts.skipped];
        [path].into_iter().chain(numbers.map(|number| number.to_string())).collect()
    });
    let list = match sources.folders.is_empty() {
        true => "No folder is watched.".into(),
        false => show::table(&["FOLDER", ">FILES", ">RUNS", ">PROBLEMS", ">SKIPPED"], rows),
    };
    [Some(list), offers(sources)].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn offers(sources: &Sources) -> Option<String> {
    let found: Vec<_> =
        sources.offers.iter().map(|it| format!("{} ({})", it.name, it.path)).collect();
    (!found.is_empty())
        .then(|| format!("Found logs of {}.\nAdd them: loopscope watch --agents", found.join(", ")))
}
