mod text;

use loopscope_studio::lab::{DEFAULT_MAX_LOSS, Preset, Recommendation, SweepRequest};
use loopscope_studio::{Result, RunChoice, Studio};

use crate::destination::{Destination, format_of, protect_inputs};
use crate::options::{ReadingOptions, Selection};
use crate::output::Output;

/// Try many brakes on recorded runs, and recommend some for the loss that you accept
///
/// No model is called. The recommendation is scored on runs that it was not chosen on.
#[derive(clap::Args)]
pub struct Args {
    /// Values to try, such as max_rounds=10,20,off. Every combination is tried. Without any, a grid
    /// that suits the runs is, with all presets
    #[arg(long = "brake", value_name = "K=V,V…")]
    axes: Vec<String>,
    /// Also score this preset
    #[arg(long = "preset", value_name = "NAME")]
    presets: Vec<String>,
    /// The share of successes that you accept losing, such as 0.02 or 2%
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = DEFAULT_MAX_LOSS)]
    max_loss: f64,
    /// Also recommend for the runs with this tag; `size` stands for each `size=…`
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    by_tag: Vec<String>,
    /// Save the recommendation as a preset, and each tag's as NAME.TAG
    #[arg(long, value_name = "NAME")]
    save: Option<String>,
    /// Also write a report to this .html file, or its chart to this .svg or .png file
    #[arg(long, value_name = "FILE")]
    report: Option<std::path::PathBuf>,
    /// Show every configuration, not only the start of the frontier and the presets
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole);
    share.filter(|it| (0.0..=1.0).contains(it)).ok_or("give a share from 0 to 1, or one such as 2%")
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let ids = self.selection.ids(&studio).await?;
        if let Some(path) = &self.report {
            protect_inputs(&studio, path, &self.selection.runs, &ids).await?;
        }
        let request = SweepRequest {
            choice: RunChoice::of(ids),
            grid: Some(self.axes.clone()),
            presets: Some(self.presets),
            max_loss: Some(self.max_loss),
            by_tag: Some(self.by_tag),
        };
        let report = studio.lab().sweep(request).await?;
        if let Some(name) = &self.save {
            let sweep = &report.sweep;
            save(&studio, output, name, &sweep.recommended, sweep.population.runs).await?;
            for group in &sweep.by_tag {
                let name =
                    format!("{name}.{}", group.tag.replace(|it: char| !it.is_alphanumeric(), "-"));
                save(&studio, output, &name, &group.recommended, group.population.runs).await?;
            }
        }
        if let Some(path) = &self.report {
            Destination::save(path, &report.render(format_of(path).unwrap_or_default())?)?;
        }
        let is_short = !self.axes.is_empty() && report.sweep.configs.len() <= text::SHORT_TABLE;
        output.answer(&report, |report| text::sweep(report, self.full || is_short))
    }
}

async fn save(
    studio: &Studio,
    output: &Output,
    name: &str,
    recommended: &Recommendation,
    runs: usize,
) -> Result<()> {
    let note =
        format!("From a sweep of {}. {}", crate::show::count(runs, "run"), recommended.message);
    let preset = Preset::new(name, recommended.brakes, Some(note)).counting(recommended.rounds);
    super::presets::save(studio, output, &preset).await?;
    output.note(format!("Saved. Use it as --preset {name}."));
    Ok(())
}
