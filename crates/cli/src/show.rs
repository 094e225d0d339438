//! Values as people read them. What is unknown is shown as a dash, never as zero.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use loopscope_studio::lab::Interval;
use loopscope_studio::{CostBasis, ImportProblem, Status, Summary, Totals};
use loopscope_trace::{OutcomeBasis, format_dollars, truncate};

use crate::output::sanitised;

const UNKNOWN: &str = "-";

/// A table without borders. A heading that begins with `>` is that of a column of numbers.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| sanitised(&cell))));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// The beginning of `text` on one line, in at most `width` characters.
pub fn line(text: &str, width: usize) -> String {
    let words = sanitised(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if words.chars().count() <= width {
        return words;
    }
    truncate(&words, width.saturating_sub(1))
}

pub fn known<T: ToString>(value: Option<T>) -> String {
    value.map_or_else(|| UNKNOWN.into(), |value| value.to_string())
}

pub fn percent(share: Option<f64>) -> String {
    known(share.map(|share| format!("{:.0}%", share * 100.0)))
}

/// To a tenth of a percent, for shares that are compared with each other.
pub fn fine_percent(share: Option<f64>) -> String {
    known(share.map(|share| format!("{:.1}%", share * 100.0)))
}

/// A figure, and the two ends of its interval.
pub fn interval(interval: Option<Interval>, show: fn(Option<f64>) -> String) -> String {
    known(interval.map(|it| {
        let [value, low, high] = [it.value, it.low, it.high].map(|figure| show(Some(figure)));
        if low == high { value } else { format!("{value} ({low} to {high})") }
    }))
}

pub fn dollars(usd: Option<f64>) -> String {
    known(usd.map(format_dollars))
}

/// What forks are expected to cost, given their price without a prompt cache.
pub fn estimate(uncached_usd: Option<f64>, cache_saving_usd: f64, is_partial: bool) -> String {
    let Some(uncached) = uncached_usd else { return "an unknown price".into() };
    let bound = if is_partial { "at least " } else { "" };
    let (likely, most) = (dollars(Some(uncached - cache_saving_usd)), dollars(uncached_usd));
    let without =
        if likely == most { String::new() } else { format!(" ({most} without the prompt cache)") };
    format!("{bound}{likely}{without}")
}

/// A cost, followed by its basis unless it was recorded.
pub fn cost(usd: Option<f64>, basis: CostBasis) -> String {
    match (usd, basis) {
        (None, _) | (_, CostBasis::Recorded) => dollars(usd),
        _ => format!("{} {basis}", dollars(usd)),
    }
}

/// Input and output tokens, marked where some were counted from the text or are missing.
pub fn tokens(totals: &Totals) -> String {
    let estimated = totals.estimated_input_tokens.or(totals.estimated_output_tokens).is_some();
    let mark = match (totals.tokens_partial, estimated) {
        (true, true) => "est. ≥",
        (true, false) => "≥",
        (false, true) => "est. ",
        (false, false) => "",
    };
    format!("{mark}{}", known(totals.tokens()))
}

pub fn status(run: &Summary) -> String {
    judged_status(run.status, run.outcome_basis)
}

pub fn judged_status(status: Status, basis: OutcomeBasis) -> String {
    match basis {
        OutcomeBasis::Unknown => status.to_string(),
        basis => format!("{status} ({basis})"),
    }
}

/// Runs, one to a row.
pub fn summaries(runs: &[Summary]) -> String {
    let row = |run: &Summary| {
        let fork =
            run.parent.as_ref().map(|it| format!(" (fork of {} at {})", line(&it.run, 12), it.at));
        vec![
            line(&run.id, usize::MAX),
            line(&run.name, 40) + &fork.unwrap_or_default(),
            status(run),
            run.rounds.to_string(),
            run.agents.len().to_string(),
            run.totals.model_calls.to_string(),
            run.totals.tool_calls.to_string(),
            tokens(&run.totals),
            cost(run.totals.cost_usd, run.totals.cost_basis),
        ]
    };
    let headings =
        ["ID", "NAME", "STATUS", ">ROUNDS", ">AGENTS", ">CALLS", ">TOOLS", ">TOKENS", "COST"];
    table(&headings, runs.iter().map(row))
}

pub fn summary(run: &Summary) -> String {
    summaries(std::slice::from_ref(run))
}

/// A run's id for a suggested shell command, or `RUN` if it is not safe to paste. Ids come from
/// traces.
pub fn argument(id: &str) -> &str {
    let is_plain = id.starts_with(char::is_alphanumeric)
        && id.chars().all(|it| it.is_alphanumeric() || "-_.:".contains(it));
    if is_plain { id } else { "RUN" }
}

/// Any text as one word of a suggested shell command.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(&sanitised(text)).map(Into::into).unwrap_or_default()
}

pub fn problem(problem: &ImportProblem) -> String {
    let line = problem.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line}: {}", problem.path, problem.message)
}

/// "1 run", "2 runs".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}
