//! Two batches, as they are named and as people read their comparison.

use loopscope_studio::{BatchComparison, BatchPair, CostBasis, PairedFigure, RunFilter, Wanted};

use crate::show;

const TASKS_SHOWN: usize = 30;
const PATTERNS_SHOWN: usize = 10;

/// The two batches that `filter` names, or else its two tags. The rest of it narrows both.
pub fn pair(mut filter: RunFilter) -> Option<BatchPair> {
    let sides = if filter.batch.0.len() >= 2 { &mut filter.batch } else { &mut filter.tag };
    let Wanted(names) = std::mem::take(sides);
    let [a, b] = <[String; 2]>::try_from(names).ok()?;
    Some(BatchPair { a, b, filter: Some(filter) })
}

pub fn text(compared: &BatchComparison) -> String {
    let (a, b) = (show::line(&compared.a.name, 30), show::line(&compared.b.name, 30));
    let cost = match compared.cost_basis {
        CostBasis::Recorded | CostBasis::Unknown => "Cost per run".into(),
        basis => format!("Cost per run ({basis})"),
    };
    let figures = [
        row("Success", compared.success_rate, show::percent),
        row(&cost, compared.cost_usd, show::dollars),
        row("Rounds per run", compared.rounds, |rounds| {
            show::known(rounds.map(|it| format!("{it:.1}")))
        }),
    ];
    let mut parts = vec![compared.summary.clone()];
    if !compared.tasks.is_empty() {
        let table = show::table(&["", &a, &b, "DIFFERENCE", "EVIDENCE"], figures);
        parts.push(format!("{table}\nMeans over the paired tasks. Ranges are 95% intervals."));
    }
    if compared.success_rate.is_some() {
        let (gained, lost) = (tasks("Gained", &compared.gained), tasks("Lost", &compared.lost));
        parts.push(format!("{gained}\n{lost}\nUnchanged: {}", compared.unchanged.len()));
    }
    let changes = compared.patterns.iter().take(PATTERNS_SHOWN);
    let changes = changes.map(|it| row(&show::line(&it.title, 72), Some(it.rate), show::percent));
    match compared.patterns.is_empty() {
        true if compared.tasks.is_empty() => {}
        true => parts.push("No pattern came or went.".into()),
        false => parts.push(show::table(
            &["PATTERNS THAT CAME OR WENT", &a, &b, "DIFFERENCE", "EVIDENCE"],
            changes,
        )),
    }
    parts.push(compared.notes.join("\n"));
    parts.join("\n\n")
}

fn row(title: &str, figure: Option<PairedFigure>, shown: fn(Option<f64>) -> String) -> Vec<String> {
    let signed = |amount: f64| {
        format!("{}{}", if amount < 0.0 { "-" } else { "+" }, shown(Some(amount.abs())))
    };
    let difference = figure.and_then(|it| it.difference);
    vec![
        title.into(),
        shown(figure.map(|it| it.a)),
        shown(figure.map(|it| it.b)),
        show::known(
            difference.map(|it| {
                format!("{} ({} to {})", signed(it.value), signed(it.low), signed(it.high))
            }),
        ),
        figure.map_or("", |it| if it.is_clear { "clear" } else { "could be chance" }).into(),
    ]
}

fn tasks(title: &str, tasks: &[String]) -> String {
    let shown = Vec::from_iter(tasks.iter().take(TASKS_SHOWN).map(|task| show::line(task, 80)));
    let more = if tasks.len() > TASKS_SHOWN { ", …" } else { "" };
    match tasks.len() {
        0 => format!("{title}: 0"),
        count => format!("{title}: {count} ({}{more})", shown.join(", ")),
    }
}
