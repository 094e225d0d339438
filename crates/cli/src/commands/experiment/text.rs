//! Experiments as people read them.

use loopscope_studio::lab::{ArmResult, Budget, Experiment, ExperimentPreview, ExperimentRun};

use crate::show;

const RUNS_SHOWN: usize = 8;

pub fn preview(preview: &ExperimentPreview) -> String {
    let price = show::estimate(preview.estimated_usd, preview.cache_saving_usd, false);
    let mut lines = vec![
        format!(
            "{} × {} × {} = {}, {} at a time.",
            show::count(preview.runs, "run"),
            show::count(preview.arms.len(), "arm"),
            show::count(preview.samples, "sample"),
            show::count(preview.trials, "live fork"),
            preview.concurrency
        ),
        runs(&preview.parents),
        format!("Arms: {}", preview.arms.join(" | ")),
        format!(
            "Estimated: {} tokens at {price}. Budget: {}.",
            preview.estimated_tokens,
            budget(preview.budget)
        ),
    ];
    lines.extend(preview.commands.iter().map(|command| format!("Runs: {command}")));
    lines.extend(preview.caveats.iter().map(|caveat| format!("- {caveat}")));
    lines.join("\n") + "\n"
}

fn runs(runs: &[ExperimentRun]) -> String {
    let run = |run: &ExperimentRun| {
        format!(
            "{} after round {}",
            show::line(run.name.as_ref().unwrap_or(&run.id), 40),
            show::known(run.at)
        )
    };
    let more = if runs.len() > RUNS_SHOWN { "; …" } else { "" };
    format!("Forks of: {}{more}", Vec::from_iter(runs.iter().take(RUNS_SHOWN).map(run)).join("; "))
}

pub fn budget(budget: Budget) -> String {
    let usd = budget.usd.map(|usd| show::dollars(Some(usd)));
    let limits = usd.into_iter().chain(budget.tokens.map(|tokens| format!("{tokens} tokens")));
    limits.collect::<Vec<_>>().join(" and ")
}

pub fn progress(experiment: &Experiment) -> String {
    let usd = experiment.spent_usd.map(|usd| format!(" for {}", show::dollars(Some(usd))));
    format!(
        "{} of {} done; {} tokens{}, of a budget of {}.",
        experiment.done,
        show::count(experiment.planned, "trial"),
        experiment.spent_tokens,
        usd.unwrap_or_default(),
        budget(experiment.budget)
    )
}

pub fn results(experiment: &Experiment) -> String {
    let row = |arm: &ArmResult| {
        let basis =
            arm.cost_usd.filter(|cost| cost.value > 0.0).map(|_| format!(" {}", arm.cost_basis));
        let mut row = vec![
            show::line(&arm.name, 50) + if arm.is_scripted { " (scripted)" } else { "" },
            arm.done.to_string(),
            match arm.unjudged {
                0 => show::interval(arm.success_rate, show::percent),
                unjudged => format!("{unjudged} without an outcome"),
            },
            show::interval(arm.cost_usd, show::dollars) + &basis.unwrap_or_default(),
            show::interval(arm.rounds, |mean| show::known(mean.map(|it| format!("{it:.1}")))),
            show::known(arm.tokens.map(|tokens| tokens.value.round())),
            show::line(&arm.models.join(", "), 50),
        ];
        if experiment.pattern.is_some() {
            row.insert(2, show::interval(arm.pattern_rate, show::percent));
        }
        row
    };
    let mut headings =
        vec!["ARM", ">DONE", "SUCCESS", "COST PER FORK", "ROUNDS", ">TOKENS", "MODEL"];
    let mut setup =
        vec![format!("Experiment: {}", show::line(&experiment.name, 100)), runs(&experiment.runs)];
    if let Some(pattern) = &experiment.pattern {
        headings.insert(2, "PATTERN CAME BACK");
        setup.push(format!("Pattern: {}", show::line(pattern, 160)));
    }
    let mut lines = vec![
        setup.join("\n") + "\n",
        show::table(&headings, experiment.arms.iter().map(row)),
        "\nLive forks, counted from the fork point. Ranges are 95% intervals.".into(),
        progress(experiment),
    ];
    lines.extend(experiment.reason.iter().map(|reason| {
        format!("{reason}\n`loopscope experiment resume {}` does the rest.", experiment.id)
    }));
    lines.join("\n")
}

pub fn list(experiments: &[Experiment]) -> String {
    let row = |it: &Experiment| {
        let (done, spent) = (format!("{} of {}", it.done, it.planned), show::dollars(it.spent_usd));
        vec![it.id.clone(), show::line(&it.name, 50), it.state.to_string(), done, spent]
    };
    show::table(&["ID", "NAME", "STATE", ">DONE", ">SPENT"], experiments.iter().map(row))
}
