//! Reports: each is one HTML file that loads nothing and runs nothing.

mod batches;
mod comparison;
mod costs;
mod figures;
mod patterns;
mod run;
mod sweep;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{Chart, Result};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STYLE: &str = include_str!("html/report.css");

pub struct Report {
    title: String,
    /// The content above and below the chart.
    above_chart: Markup,
    below_chart: Markup,
    pub chart: Chart,
}

impl Report {
    pub fn html(&self) -> Result<String> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Loopscope" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    h1 { (self.title) }
                    (self.above_chart)
                    figure { (PreEscaped(self.chart.svg()?)) }
                    (self.below_chart)
                    footer { "Made with Loopscope " (env!("CARGO_PKG_VERSION")) ". A dash means unknown." }
                }
            }
        };
        Ok(page.into_string())
    }
}
