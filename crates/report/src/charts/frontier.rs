//! Savings against successes lost, for every configuration of a sweep.

use loopscope_analysis::CostBasis;
use loopscope_analysis::lab::{Score, ShareOf, Sweep, SweptConfig};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Drawn, GRID, INK, MUTED, SERIES, text_style};

type Point = (f64, f64);

pub(super) struct Frontier {
    title: String,
    tried: Vec<Point>,
    best: Vec<Point>,
    presets: Vec<Point>,
    recommended: Option<Point>,
}

impl Frontier {
    pub fn of(sweep: &Sweep) -> Self {
        let point = |score: &Score| Some((score.successes_lost as f64, score.saved_share?));
        let points = |wanted: fn(&SweptConfig) -> bool| {
            let configs = sweep.configs.iter().filter(|config| wanted(config));
            let mut points: Vec<_> = configs.filter_map(|config| point(&config.score)).collect();
            points
                .sort_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal));
            points.dedup();
            points
        };
        let runs = &sweep.population;
        let basis = match runs.share_of {
            ShareOf::Cost if runs.cost_basis != CostBasis::Recorded => {
                format!(" ({})", runs.cost_basis)
            }
            ShareOf::Tokens if runs.tokens_estimated => " (estimated)".into(),
            _ => String::new(),
        };
        Self {
            title: format!("Share of the {}{basis} saved over {} runs", runs.share_of, runs.runs),
            tried: points(|_| true),
            best: points(|config| config.on_frontier),
            presets: points(|config| config.preset.is_some()),
            recommended: point(&sweep.recommended.score),
        }
    }

    pub fn draw<B: DrawingBackend>(&self, area: &DrawingArea<B, Shift>, scale: u32) -> Drawn<B> {
        let all = || self.tried.iter().chain(&self.recommended);
        let right = all().map(|it| it.0).fold(1.0, f64::max);
        let top = all().map(|it| it.1).fold(0.05, f64::max);
        let mut chart = super::titled_chart(area, &self.title, scale)?
            .build_cartesian_2d(-0.02 * right..1.02 * right, 0.0..1.05 * top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .x_desc("Successes lost, on the runs that were swept")
            .x_label_formatter(&super::whole_number)
            .y_label_formatter(&super::percent)
            .label_style(text_style(13 * scale, &MUTED))
            .draw()?;
        let steps = self.best.windows(2).flat_map(|two| [two[0], (two[1].0, two[0].1), two[1]]);
        chart.draw_series(LineSeries::new(steps, SERIES[0].stroke_width(2 * scale)))?;
        let recommended = Vec::from_iter(self.recommended);
        for (label, points, radius, style) in [
            ("Tried", &self.tried, 2, MUTED.mix(0.35).filled()),
            ("Frontier", &self.best, 4, SERIES[0].filled()),
            ("Presets", &self.presets, 5, SERIES[1].stroke_width(2 * scale)),
            ("Recommended", &recommended, 8, INK.stroke_width(2 * scale)),
        ] {
            let dots = points.iter().map(|&point| Circle::new(point, radius * scale, style));
            let key = move |(x, y)| Circle::new((x + (8 * scale) as i32, y), radius * scale, style);
            chart.draw_series(dots)?.label(label).legend(key);
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .legend_area_size(26 * scale)
            .margin(12 * scale)
            .label_font(text_style(15 * scale, &INK))
            .background_style(WHITE.mix(0.9))
            .draw()
    }
}
