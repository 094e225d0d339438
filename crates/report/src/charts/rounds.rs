//! The four metrics over one round axis.

use loopscope_analysis::{CostBasis, RoundMetrics, StateBasis};
use loopscope_trace::EscalationSource;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Drawn, GRID, MUTED, SERIES, letter, percent, text_style, whole_number};
use crate::Run;

/// A longer run is drawn as the means of stretches of rounds.
const MOST_POINTS: usize = 240;

pub(super) struct Panel {
    title: String,
    colour: RGBColor,
    top: f64,
    label: fn(&f64) -> String,
    /// How many rounds each value stands for.
    stride: usize,
    runs: Vec<Vec<Option<f64>>>,
}

pub(super) fn panels(runs: &[Run<'_>]) -> Vec<Panel> {
    let longest = runs.iter().map(|run| run.analysis.last_round() as usize).max().unwrap_or(0);
    let stride = longest.div_ceil(MOST_POINTS).max(1);
    let panel = |title: &str,
                 basis: Option<String>,
                 colour,
                 least_top,
                 label: fn(&f64) -> String,
                 figure: fn(&RoundMetrics) -> Option<f64>| {
        let values = |run: &Run<'_>| {
            let rounds = run.analysis.rounds();
            rounds
                .chunks(stride)
                .map(|rounds| RoundMetrics::mean(rounds, figure))
                .collect::<Vec<_>>()
        };
        let runs: Vec<_> = runs.iter().map(values).collect();
        let known = || runs.iter().flatten().flatten().copied();
        let basis = if known().next().is_some() { basis } else { Some("unknown".into()) };
        let means = (stride > 1).then(|| format!("means of {stride} rounds"));
        let notes: Vec<_> = basis.into_iter().chain(means).collect();
        let title =
            if notes.is_empty() { title.into() } else { format!("{title} ({})", notes.join(", ")) };
        Panel { title, colour, top: known().fold(least_top, f64::max), label, stride, runs }
    };
    let derived = |test: fn(&Run<'_>) -> bool| runs.iter().any(test).then(|| "derived".to_owned());
    let bases = runs.iter().map(|run| run.analysis.totals(..).cost_basis);
    let cost_basis =
        bases.filter(|it| !matches!(it, CostBasis::Recorded | CostBasis::Unknown)).max();
    vec![
        panel(
            "State-change rate",
            derived(|run| run.analysis.state_basis() == StateBasis::Derived),
            RGBColor(0x12, 0x97, 0x7a),
            1.0,
            percent,
            |round| round.state_change_rate,
        ),
        panel("Message overlap", None, RGBColor(0xde, 0x94, 0x13), 1.0, percent, |it| {
            it.message_overlap
        }),
        panel(
            "Escalations",
            derived(|run| run.header.escalations == EscalationSource::Derived),
            RGBColor(0xd1, 0x55, 0x2a),
            2.0,
            |count| format!("{count}"),
            |round| round.escalations.map(f64::from),
        ),
        panel(
            "Cost",
            cost_basis.map(|basis| basis.to_string()),
            RGBColor(0x64, 0x74, 0xc9),
            0.0001,
            |usd| format!("${}", format!("{usd:.5}").trim_end_matches('0').trim_end_matches('.')),
            |round| round.totals.cost_usd,
        ),
    ]
}

pub(super) fn draw<B: DrawingBackend>(
    panels: &[Panel],
    area: &DrawingArea<B, Shift>,
    scale: u32,
) -> Drawn<B> {
    let (width, height) = area.dim_in_pixel();
    let (plots, foot) = area.split_vertically(height - 18 * scale);
    let note = "Round. A gap is a figure that is not known.";
    foot.draw_text(note, &text_style(13 * scale, &MUTED), ((70 * scale) as i32, 0))?;
    let runs = panels.first().map_or(0, |panel| panel.runs.len());
    for run in (0..runs).filter(|_| runs > 1) {
        let left = width as i32 - ((runs - run) as u32 * 64 * scale) as i32;
        let style = text_style(15 * scale, &SERIES[run % SERIES.len()]);
        foot.draw_text(&format!("— {}", letter(run)), &style, (left, 0))?;
    }
    let areas = plots.split_evenly((panels.len(), 1));
    panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area, scale))
}

impl Panel {
    fn draw<B: DrawingBackend>(&self, area: &DrawingArea<B, Shift>, scale: u32) -> Drawn<B> {
        let points = self.runs.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let stride = self.stride as f64;
        let middle = |at: usize| 0.5 + (at as f64 + 0.5) * stride;
        super::draw_title(area, &self.title, scale)?;
        let mut chart = ChartBuilder::on(area)
            .margin_top(26 * scale)
            .margin_right(16 * scale)
            .x_label_area_size(20 * scale)
            .y_label_area_size(70 * scale)
            .build_cartesian_2d(0.5..0.5 + points as f64 * stride, 0.0..self.top)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .set_all_tick_mark_size(3 * scale)
            .x_labels(points.min(20))
            .y_labels(3)
            .x_label_formatter(&whole_number)
            .y_label_formatter(&self.label)
            .label_style(text_style(13 * scale, &MUTED))
            .draw()?;
        for (run, values) in self.runs.iter().enumerate() {
            let known = values.iter().enumerate().filter_map(|(at, value)| Some((at, (*value)?)));
            let known: Vec<_> = known.collect();
            if self.runs.len() == 1 {
                // A zero gets a thin bar, to distinguish it from an unknown value.
                let bar = |&(at, value): &(usize, f64)| {
                    let (left, right) = (middle(at) - 0.4 * stride, middle(at) + 0.4 * stride);
                    Rectangle::new(
                        [(left, 0.0), (right, value.max(self.top / 40.0))],
                        self.colour.filled(),
                    )
                };
                chart.draw_series(known.iter().map(bar))?;
                continue;
            }
            let colour = SERIES[run % SERIES.len()];
            for unbroken in known.chunk_by(|one, next| one.0 + 1 == next.0) {
                let line = unbroken.iter().map(|&(at, value)| (middle(at), value));
                let series = LineSeries::new(line, colour.filled().stroke_width(2 * scale));
                chart.draw_series(series.point_size(if points > 60 {
                    scale
                } else {
                    3 * scale
                }))?;
            }
        }
        Ok(())
    }
}
