//! Bisections as people read them.

use loopscope_studio::lab::{BisectPreview, BisectSnapshot, Bisection, ForkResult};

use crate::commands::experiment::budget_text;
use crate::show;

pub fn preview(preview: &BisectPreview) -> String {
    let BisectPreview { from, to, first, .. } = preview;
    let price =
        show::estimate(preview.estimated_usd, preview.cache_saving_usd, first.estimate.is_partial);
    let models = first
        .agents
        .iter()
        .map(|it| format!("{} on {}", it.agent, it.model.as_deref().unwrap_or("an unknown model")));
    let mut lines = vec![
        format!(
            "Bisect snapshots {from} to {to}: up to {} from {}, {} at a time. {}",
            show::count(preview.most_forks, "fork"),
            show::count(preview.most_snapshots, "snapshot"),
            preview.concurrency,
            first.summary
        ),
        format!("  Agents:    {}", show::line(&models.collect::<Vec<_>>().join(", "), 300)),
    ];
    let commands = first.command.iter().flat_map(|it| it.lines());
    lines.extend(commands.map(|command| format!("  Command:   {command}")));
    lines.extend(first.check.iter().map(|check| format!("  Check:     {check}")));
    lines.push(format!(
        "  Estimate:  {price} for {} tokens, if it takes the dearest path and each fork goes as \
         the run did",
        preview.estimated_tokens
    ));
    lines.push(format!("  Budget:    {}", budget_text(preview.budget)));
    let caveats = preview.caveats.iter().chain(first.caveats.iter().map(|it| &it.text));
    lines.extend(caveats.map(|caveat| format!("- {caveat}")));
    lines.join("\n")
}

pub fn blockers(preview: &BisectPreview) -> String {
    preview.blockers.iter().map(|blocker| format!("\nIt cannot start: {blocker}")).collect()
}

pub fn progress(bisection: &Bisection) -> Option<String> {
    let judged: usize = bisection.snapshots.iter().map(|it| it.passed + it.failed).sum();
    (judged > 0).then(|| format!("{} judged. {}", show::count(judged, "fork"), bisection.message))
}

pub fn result(bisection: &Bisection) -> String {
    let row = |snapshot: &BisectSnapshot| {
        let forks = snapshot.forks.iter().map(|fork| {
            let mark = match fork.result {
                ForkResult::Passed => '+',
                ForkResult::Failed => '-',
                _ => '?',
            };
            format!("{mark}{}", fork.run.as_deref().unwrap_or("deleted"))
        });
        vec![
            snapshot.at.to_string(),
            format!("{} of {}", snapshot.passed, snapshot.passed + snapshot.failed),
            show::interval(snapshot.success_rate, show::percent),
            forks.collect::<Vec<_>>().join(" "),
        ]
    };
    let headings = [">SNAPSHOT", ">PASSED", "RATE (95%)", "FORKS: + PASSED, - FAILED, ? NEITHER"];
    let scripted = if bisection.is_scripted { " The models were scripted." } else { "" };
    let mut lines = vec![
        show::table(&headings, bisection.snapshots.iter().map(row)) + "\n",
        format!("{}{scripted}", bisection.message),
    ];
    lines.extend(bisection.caveats.iter().map(|caveat| format!("- {caveat}")));
    let usd = bisection.spent_usd.map(|usd| format!(" for {}", show::dollars(Some(usd))));
    lines.push(format!(
        "Spent {} tokens{}, of a budget of {}.",
        bisection.spent_tokens,
        usd.unwrap_or_default(),
        budget_text(bisection.budget)
    ));
    let resume = format!("`loopscope bisect resume {}`", bisection.id);
    lines.push(match &bisection.reason {
        Some(reason) => {
            format!("{reason}\n{resume} goes on; --budget allows more, and --skip N leaves out a snapshot.")
        }
        None => format!("For more evidence: {resume} with --samples K or --also N."),
    });
    lines.join("\n")
}

pub fn list(bisections: &[Bisection]) -> String {
    let row = |it: &Bisection| {
        let (last, spent) = (show::known(it.last_savable), show::dollars(it.spent_usd));
        vec![it.id.clone(), show::line(&it.name, 50), it.state.to_string(), last, spent]
    };
    show::table(&["ID", "NAME", "STATE", ">LAST SAVABLE", ">SPENT"], bisections.iter().map(row))
}
