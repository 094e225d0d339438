use loopscope_studio::lab::Preset;
use loopscope_studio::{Result, Studio};
use loopscope_trace::RoundRule;

use crate::options::{BrakeOptions, named};
use crate::output::Output;

/// List, save or delete named sets of brakes, which --preset takes
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Save brakes under a name
    Save {
        name: String,
        #[command(flatten)]
        brakes: BrakeOptions,
        /// What its brakes count as a round [default: as in --preset, or as each run does]
        #[arg(long, value_name = "call|turn", value_parser = named::<RoundRule>)]
        rounds: Option<RoundRule>,
        /// What it is for
        #[arg(long)]
        note: Option<String>,
    },
    /// Delete a preset that you saved
    Delete { name: String },
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        match self.change {
            None => output.answer(&studio.presets().all().await?, |presets| {
                presets.iter().map(text).collect::<Vec<_>>().join("\n")
            }),
            Some(Change::Save { name, brakes, rounds, note }) => {
                let chosen = brakes.chosen(studio).await?;
                let rounds = match rounds {
                    Some(rule) => Some(rule.into()),
                    None => chosen.round_basis()?,
                };
                let preset = Preset::new(&name, chosen.brakes, note).counting(rounds);
                save(studio, output, &preset).await?;
                output.answer(&preset, text)
            }
            Some(Change::Delete { name }) => {
                studio.presets().delete(&name).await?;
                output.answer(&serde_json::json!({"deleted": name}), |_| format!("Deleted {name}."))
            }
        }
    }
}

/// Saves a preset, and shows the one that it replaces so that the user can save that again.
pub(super) async fn save(studio: &Studio, output: &Output, preset: &Preset) -> Result<()> {
    let old = studio.presets().all().await?.into_iter().find(|it| it.name == preset.name);
    studio.presets().save(preset, true).await?;
    if let Some(old) = old.filter(|old| old != preset) {
        output.note(format!("This replaces {}", text(&old)));
    }
    Ok(())
}

fn text(preset: &Preset) -> String {
    let origin = if preset.built_in { " (built in)" } else { "" };
    let note = preset.note.as_ref().map(|note| format!("\n    {note}")).unwrap_or_default();
    let rounds = preset.rounds.map(|it| format!(" (counts rounds {it})")).unwrap_or_default();
    format!("{}{origin}: {}{rounds}{note}", preset.name, preset.brakes)
}
