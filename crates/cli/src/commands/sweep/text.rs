//! A sweep as people read it.

use loopscope_studio::lab::{Enforcement, Population, Recommendation, SweepReport, SweptConfig};

use crate::show;

/// Up to this many configurations of the user's own are all shown.
pub const SHORT_TABLE: usize = 40;
const FRONTIER_SHOWN: usize = 5;

pub fn sweep(report: &SweepReport, is_full: bool) -> String {
    let sweep = &report.sweep;
    let mut parts = vec![
        recommendation("Recommended", &sweep.recommended),
        enforcement(&sweep.recommended.enforcement),
    ];
    let hook = sweep.recommended.hook_command.iter();
    parts.extend(hook.map(|it| format!("To use them in your coding agent's sessions:\n  {it}")));
    parts.extend(sweep.by_tag.iter().map(|group| {
        let runs = show::count(group.population.runs, "run");
        recommendation(&format!("For {} ({runs})", show::line(&group.tag, 60)), &group.recommended)
    }));
    let mut title = String::from(match sweep.population.successes {
        0 => "There is no frontier without a checked or labelled success.",
        _ => "* is on the frontier: nothing saves more without losing more.",
    });
    let shown: Vec<_> = match is_full {
        true => sweep.configs.iter().collect(),
        false => {
            title += &format!(" --full shows all {}.", sweep.configs.len());
            short_frontier(&sweep.configs)
                .chain(sweep.configs.iter().filter(|it| it.preset.is_some()))
                .collect()
        }
    };
    parts.extend([
        population(&sweep.population),
        configs(&shown, &sweep.population),
        title,
        report.caveats.join("\n"),
    ]);
    parts.join("\n\n")
}

/// The start of the frontier, where the fewest successes are lost, with one row for each loss.
fn short_frontier(configs: &[SweptConfig]) -> impl Iterator<Item = &SweptConfig> {
    let mut frontier =
        Vec::from_iter(configs.iter().filter(|it| it.on_frontier && it.preset.is_none()));
    frontier.sort_by_key(|config| config.score.successes_lost);
    frontier.dedup_by_key(|config| config.score.successes_lost);
    frontier.into_iter().take(FRONTIER_SHOWN)
}

fn population(population: &Population) -> String {
    let Population { successes, failures, claimed_successes, unknown, .. } = population;
    let mut text = format!(
        "{} of {}: {successes} succeeded, {failures} did not",
        show::count(population.runs, "run"),
        show::count(population.tasks, "task"),
    );
    if claimed_successes + unknown > 0 {
        text += &format!(", {claimed_successes} claim success, {unknown} unknown");
    }
    if population.cost_usd.is_some() {
        let (all, worst) = (population.cost_usd, show::dollars(population.worst_run_usd));
        text +=
            &format!(". Cost {}, the worst run {worst}", show::cost(all, population.cost_basis));
    }
    text + "."
}

fn configs(configs: &[&SweptConfig], population: &Population) -> String {
    let counts_apart = population.claimed_successes + population.unknown > 0;
    let row = |config: &&SweptConfig| {
        let score = &config.score;
        let name = config.preset.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let mut row = vec![
            if config.on_frontier { "*" } else { "" }.into(),
            format!("{name}{}{}", config.brakes, untested(config)),
            score.stopped.to_string(),
            if population.successes > 0 { score.successes_lost.to_string() } else { "-".into() },
            show::fine_percent(score.saved_share),
            show::dollars(score.worst_run_usd),
        ];
        let apart = [score.claimed_successes_lost, score.unknown_stopped];
        row.extend(apart.iter().filter(|_| counts_apart).map(usize::to_string));
        row
    };
    let saved = format!(">{} SAVED", population.share_of.to_string().to_uppercase());
    let mut headings = vec!["", "BRAKES", ">STOPPED", ">LOST", &saved, ">WORST RUN"];
    headings.extend([">CLAIMED LOST", ">UNKNOWN STOPPED"].into_iter().filter(|_| counts_apart));
    show::table(&headings, configs.iter().map(row))
}

fn untested(config: &SweptConfig) -> String {
    match config.untested.join(", ") {
        none if none.is_empty() => none,
        settings => format!("\n  untested: {settings}"),
    }
}

fn recommendation(title: &str, recommended: &Recommendation) -> String {
    let score = &recommended.score;
    let mut lines = vec![
        format!("{title}: {}", recommended.brakes),
        recommended.message.clone(),
        format!(
            "  On these runs:  saves {} of the {}, loses {}; the worst run costs {}.",
            show::fine_percent(score.saved_share),
            score.saved_share_of,
            show::count(score.successes_lost, "success"),
            show::dollars(score.worst_run_usd),
        ),
    ];
    lines.extend(recommended.held_out.iter().map(|held_out| {
        format!(
            "  Held out:       saves {}, loses {} of {}, or {}; the worst run costs {}.\n  \
             Ranges are 95% intervals.",
            show::interval(held_out.saved_share, show::fine_percent),
            held_out.score.successes_lost,
            held_out.successes,
            show::interval(held_out.loss_share, show::fine_percent),
            show::dollars(held_out.score.worst_run_usd),
        )
    }));
    lines.join("\n")
}

fn enforcement(settings: &[Enforcement]) -> String {
    let row = |it: &Enforcement| {
        let untested = (!it.tested).then_some("Untested: too few runs record what it limits.");
        let own = it.equivalents.iter().map(|own| format!("{}: {}", own.framework, own.setting));
        let notes: Vec<_> =
            untested.into_iter().chain(it.note).map(String::from).chain(own).collect();
        vec![format!("{}={}", it.setting, it.value), it.recorder.to_string(), notes.join("\n")]
    };
    show::table(&["BRAKE", "RECORDER ENFORCES", "NOTES AND EQUIVALENTS"], settings.iter().map(row))
}
