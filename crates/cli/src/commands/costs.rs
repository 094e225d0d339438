use loopscope_studio::{CostSplit, Result, Studio};

use crate::options::{ReadingOptions, Selection};
use crate::output::Output;
use crate::show;

/// Show where the money of a run, or of many, went
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        output.answer(&studio.patterns().costs(&self.selection.choice(&studio).await?).await?, text)
    }
}

pub fn text(split: &CostSplit) -> String {
    let rows = split.parts.iter().filter(|part| part.has_row()).map(|part| {
        let basis = if part.is_estimate { "estimated" } else { "" };
        let share = show::fine_percent(split.share_of(part));
        vec![
            part.title.into(),
            show::dollars(part.cost_usd),
            share,
            show::known(part.tokens),
            basis.into(),
        ]
    });
    let basis = split.cost_usd.map(|_| split.cost_basis.to_string()).unwrap_or_default();
    let total = vec![
        "Total".into(),
        show::dollars(split.cost_usd),
        String::new(),
        show::known(split.tokens),
        basis,
    ];
    let tokens = if split.tokens_estimated { ">TOKENS (EST.)" } else { ">TOKENS" };
    let mut lines =
        vec![show::table(&["SPENT ON", ">COST", ">SHARE", tokens, ""], rows.chain([total]))];
    let of_runs = |count: u32| format!("{count} of {}", show::count(split.runs as usize, "run"));
    match split.runs_without_cost {
        0 => {}
        all if all == split.runs => lines.push("No cost is known, so the shares are of tokens. --assume-model prices calls that name no model.".into()),
        some => lines.push(format!("No cost is known for {}.", of_runs(some))),
    }
    if split.runs_without_cache_counts > 0 {
        lines.push(format!(
            "Cache misses are unknown for {}, for want of cache counts.",
            of_runs(split.runs_without_cache_counts)
        ));
    }
    lines.join("\n")
}
