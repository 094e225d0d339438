//! Shares of runs side by side, for the numbered rows of a table.

use loopscope_analysis::lab::Interval;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Drawn, GRID, INK, MUTED, SERIES, text_style};

pub(crate) const MOST_RATES: usize = 15;

pub(crate) struct Rates {
    pub title: &'static str,
    /// What the numbers along the bottom stand for.
    pub axis: &'static str,
    /// One or two series, each with a name and a share for each row.
    pub series: Vec<(&'static str, Vec<Option<Interval>>)>,
}

impl Rates {
    pub(super) fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        scale: u32,
    ) -> Drawn<B> {
        let shares =
            || self.series.iter().flat_map(|(_, shares)| shares.iter().take(MOST_RATES).flatten());
        let top = shares().map(|share| share.high).fold(0.05, f64::max);
        let rows = self
            .series
            .iter()
            .map(|(_, shares)| shares.len())
            .max()
            .unwrap_or(0)
            .clamp(1, MOST_RATES);
        let mut chart = super::titled_chart(area, self.title, scale)?
            .build_cartesian_2d(0.5..rows as f64 + 0.5, 0.0..1.05 * top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .disable_x_mesh()
            .bold_line_style(GRID)
            .axis_style(GRID)
            .x_desc(self.axis)
            .x_labels(rows + 1)
            .x_label_formatter(&super::whole_number)
            .y_label_formatter(&super::percent)
            .label_style(text_style(13 * scale, &MUTED))
            .draw()?;
        // A chart of few rows keeps its bars narrow.
        let span = (0.15 * rows as f64).min(0.7);
        let width = span / self.series.len() as f64;
        for ((position, (name, shares)), colour) in
            self.series.iter().enumerate().zip([SERIES[1], SERIES[0]])
        {
            let left = |row: usize| row as f64 + 1.0 - span / 2.0 + position as f64 * width;
            let known = || {
                shares
                    .iter()
                    .take(MOST_RATES)
                    .enumerate()
                    .filter_map(|(row, it)| Some((left(row), (*it)?)))
            };
            let bars = known().map(|(left, share)| {
                Rectangle::new([(left, 0.0), (left + width, share.value)], colour.filled())
            });
            let key =
                move |(x, y)| Circle::new((x + (8 * scale) as i32, y), 5 * scale, colour.filled());
            chart.draw_series(bars)?.label(*name).legend(key);
            chart.draw_series(known().map(|(left, share)| {
                let ends = [share.low, share.high].map(|end| (left + width / 2.0, end));
                PathElement::new(ends, INK.stroke_width(scale))
            }))?;
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .legend_area_size(26 * scale)
            .margin(12 * scale)
            .label_font(text_style(15 * scale, &INK))
            .background_style(WHITE.mix(0.9))
            .draw()
    }
}
