use loopscope_studio::{Result, StateBasis, StateView, Studio};
use loopscope_trace::json;

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

/// Show a run's state at a snapshot, and what changed since the one before
#[derive(clap::Args)]
pub struct Args {
    /// An id, the beginning of one, a name or a trace file
    run: String,
    /// The end of this round; 0 is the start [default: the last]
    #[arg(long, value_name = "N")]
    at: Option<u32>,
    /// The snapshot to compare with [default: the one before]
    #[arg(long, value_name = "N")]
    from: Option<u32>,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolver().resolve(&self.run).await?;
        output.answer(&self.reading.of(studio).views().state(&id, self.at, self.from).await?, text)
    }
}

fn text(view: &StateView) -> String {
    let derived =
        if view.basis == StateBasis::Derived { ", derived from the tool calls" } else { "" };
    let value = |value: Option<&serde_json::Value>| {
        value.map(|value| show::line(&json::display(value), 60)).unwrap_or_default()
    };
    let mut parts = Vec::new();
    if view.state.is_empty() {
        parts.push(format!("There is no state after round {}.", view.at));
    } else {
        let rows = json::sorted(&view.state).into_iter();
        let rows = rows.map(|(key, it)| vec![show::line(key, 60), value(Some(it))]);
        parts.push(format!(
            "State after round {}{derived}:\n{}",
            view.at,
            show::table(&["KEY", "VALUE"], rows)
        ));
    }
    if let Some(from) = view.from {
        let rows = view.diff.iter().map(|change| {
            let kind = change.kind.to_string() + if change.ignored { " (ignored)" } else { "" };
            vec![
                show::line(&change.key, 60),
                kind,
                value(change.before.as_ref()),
                value(change.after.as_ref()),
            ]
        });
        parts.push(match view.diff.is_empty() {
            true => format!("Nothing changed since round {from}."),
            false => format!(
                "Since round {from}:\n{}",
                show::table(&["KEY", "CHANGE", "BEFORE", "AFTER"], rows)
            ),
        });
    }
    parts.extend(view.rejected.iter().map(|write| {
        let [key, reason] =
            [&write.title, &write.answer].map(|it| it.as_deref().unwrap_or_default());
        show::line(&format!("Rejected in round {}: {key} ({reason})", write.round), 200)
    }));
    parts.join("\n\n")
}
