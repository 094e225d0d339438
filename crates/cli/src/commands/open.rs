use std::path::PathBuf;

use loopscope_studio::{Error, FirstView, ImportProblem, Result, ServeOptions, Studio};
use serde_json::json;

use super::{import, serve};
use crate::output::Output;
use crate::show;

/// Start the studio and open it in a browser, on the traces in any files or folders that you name
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders to import and show, or - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The batch to put their runs in [default: the name of the folder or file]
    #[arg(long, value_name = "NAME", requires = "paths")]
    batch: Option<String>,
    /// The port to listen on [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

impl Args {
    pub fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let (view, problems) = match self.has_paths() {
            true => self.import(studio, output).await?,
            false => (FirstView::Runs, Vec::new()),
        };
        let server = studio
            .serve(&ServeOptions { port: self.port.unwrap_or(0), ..serve::options() })
            .await?;
        let url = server.url_of(&view);
        let answer = json!({
            "url": url, "origin": server.origin(), "token": server.token(), "problems": problems,
        });
        output.answer(&answer, |_| url)?;
        let is_opening = !self.no_browser && has_display() && {
            let address = server.launch_url(&view)?;
            // Detached, so that Ctrl-C here does not close the user's browser.
            let opened = tokio::task::spawn_blocking(|| open::that_detached(address)).await?;
            opened.inspect_err(|error| output.note(format!("No browser started: {error}"))).is_ok()
        };
        output.note(match is_opening {
            true => "Opening it in your browser. If that fails, use the address above. Press Ctrl-C to stop.",
            false => serve::ADVICE,
        });
        super::interruption().await;
        Ok(())
    }

    async fn import(
        &self,
        studio: &Studio,
        output: &Output,
    ) -> Result<(FirstView, Vec<ImportProblem>)> {
        let (bar, progress) = import::progress_bar(output);
        let report = studio.importer().import(&self.paths, self.batch.as_deref(), progress).await?;
        let runs = import::summaries(studio, &report.runs, &bar).await?;
        bar.finish_and_clear();
        import::report_problems(&report.problems, output);
        if report.failed_paths > 0 {
            output.fail();
        }
        let view = match &runs[..] {
            [] => {
                let error = Error::failed("no run was found, so there is nothing to show");
                return Err(error.hint("`loopscope open` without a path starts the studio."));
            }
            [run] => FirstView::Run(run.id.clone()),
            _ => import::shared_batch(&runs).cloned().map_or(FirstView::Runs, FirstView::Batch),
        };
        let problems = show::count(report.problems.len(), "problem");
        output.note(format!("{}, {problems}.", show::count(runs.len(), "run")));
        Ok((view, report.problems))
    }
}

/// Without one, the system would start a text browser, which cannot show the page.
fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(any(windows, target_os = "macos"))
        || ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(is_set)
}
