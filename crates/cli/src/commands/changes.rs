use loopscope_studio::{Changes, DiffBasis, Error, FileChange, FileStatus, Result, Studio};

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

const CHECKS_SHOWN: usize = 20;

/// Show the files that a coding run changed, their diffs, and its checks
#[derive(clap::Args)]
pub struct Args {
    /// An id, the beginning of one, a name or a trace file
    run: String,
    /// The end of this round; 0 is the start [default: the last]
    #[arg(long, value_name = "N")]
    at: Option<u32>,
    /// Print only the patch, in the form that `git apply` takes
    #[arg(long)]
    patch: bool,
    /// With --patch, leave out the files whose change is not known, in place of failing
    #[arg(long, requires = "patch")]
    partial: bool,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolver().resolve(&self.run).await?;
        let changes = self.reading.of(studio).views().changes(&id, self.at).await?;
        if !self.patch || output.is_json() {
            return output.answer(&changes, text);
        }
        let unknown = changes.left_out.join(", ");
        if !unknown.is_empty() && !self.partial {
            let cause =
                format!("the log does not show enough of these files for a patch: {unknown}");
            return Err(Error::failed(cause).hint("Add --partial for a patch of the other files."));
        } else if !unknown.is_empty() {
            output.note(format!("Left out: {unknown}"));
        }
        if let Some(warning) = unnamed(&changes) {
            output.note(warning);
        }
        output.verbatim(&changes.patch)
    }
}

fn text(changes: &Changes) -> String {
    let mut parts = Vec::new();
    if changes.files.is_empty() {
        parts.push(format!("No file was edited up to round {}.", changes.at));
    } else {
        let folder = changes.folder.as_ref().map(|it| format!(", in {it}")).unwrap_or_default();
        let table =
            show::table(&["FILE", "STATUS", ">LINES", "NOTE"], changes.files.iter().map(row));
        parts.push(format!("Files up to round {}{folder}:\n{table}", changes.at));
    }
    parts.extend(unnamed(changes));
    let skipped = changes.checks.len().saturating_sub(CHECKS_SHOWN);
    let checks = changes.checks.iter().skip(skipped).map(|run| {
        let (command, failing) = (&run.check.command, run.check.failing.join(", "));
        vec![
            run.round.to_string(),
            show::line(command, 60),
            run.summary.clone(),
            show::line(&failing, 60),
        ]
    });
    let table = show::table(&[">ROUND", "COMMAND", "RESULT", "FAILING"], checks);
    parts.push(match (changes.checks.len(), skipped) {
        (0, _) => "No tool call ran a check.".into(),
        (_, 0) => format!("Checks:\n{table}"),
        (all, _) => format!("The last {CHECKS_SHOWN} of {all} checks:\n{table}"),
    });
    let diffs = changes
        .files
        .iter()
        .filter_map(|file| Some(format!("=== {}\n{}", file.path, file.diff.as_ref()?.trim_end())));
    parts.into_iter().chain(diffs).collect::<Vec<_>>().join("\n\n")
}

fn unnamed(changes: &Changes) -> Option<String> {
    let count =
        Some(changes.unnamed_edits.len()).filter(|&count| count > 0 && !changes.is_submitted)?;
    let commands = if count == 1 { "1 command".into() } else { format!("{count} commands") };
    Some(format!("{commands} may have changed other files without naming them."))
}

fn row(file: &FileChange) -> Vec<String> {
    let basis = match (file.status, file.basis) {
        (FileStatus::Unchanged, _) if file.steps.is_empty() => None,
        (FileStatus::Unchanged, _) => Some("removed or put back"),
        (_, DiffBasis::Rebuilt) => None,
        (_, DiffBasis::Shown) if file.steps.is_empty() => {
            Some("in the patch, but no call names it")
        }
        (_, DiffBasis::Shown) => Some("as git printed it"),
        (_, DiffBasis::Fragments) => Some("edits only, their place unknown"),
        (_, DiffBasis::Unknown) => Some("changed by a command, content unknown"),
    };
    let rejected = (file.rejected_edits > 0).then(|| format!("{} rejected", file.rejected_edits));
    let notes = [
        file.stray.then_some("stray"),
        file.outside.then_some("outside the folder"),
        basis,
        rejected.as_deref(),
    ];
    let lines =
        file.lines_added.zip(file.lines_removed).filter(|_| file.status != FileStatus::Unchanged);
    vec![
        show::line(&file.path, 80),
        file.status.to_string(),
        lines.map(|(added, removed)| format!("+{added} -{removed}")).unwrap_or_default(),
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}
