//! Charts, as SVG or PNG. They hold no trace text, since their one font has no Chinese.

mod frontier;
mod rates;
mod rounds;

use plotters::coord::Shift;
use plotters::prelude::*;

use self::frontier::Frontier;
pub(crate) use self::rates::{MOST_RATES, Rates};
use self::rounds::Panel;
use crate::{ReportError, Result, Run};

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(0x1a, 0x1e, 0x26);
const MUTED: RGBColor = RGBColor(0x59, 0x61, 0x6f);
const GRID: RGBColor = RGBColor(0xe2, 0xe5, 0xea);
/// The same colours as in the window. Colour-blind readers can tell them apart.
pub(crate) const SERIES: [RGBColor; 6] = [
    RGBColor(0x2a, 0x7f, 0xc4),
    RGBColor(0xc9, 0x82, 0x08),
    RGBColor(0xc2, 0x62, 0x9c),
    RGBColor(0x19, 0x9c, 0x8c),
    RGBColor(0x84, 0x65, 0xd6),
    RGBColor(0x6f, 0x94, 0x27),
];
const SIZE: (u32, u32) = (960, 480);
/// A PNG has this many pixels to each of the chart's, so that it is sharp on a dense screen.
const PNG_SCALE: u32 = 2;

pub struct Chart(ChartKind);

enum ChartKind {
    Rounds(Vec<Panel>),
    Sweep(Frontier),
    Rates(Rates),
}

type Drawn<B> = std::result::Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

impl Chart {
    /// The four metrics by round: as bars for one run, and as a line each for several.
    pub(crate) fn of_rounds(runs: &[Run<'_>]) -> Self {
        Self(ChartKind::Rounds(rounds::panels(runs)))
    }

    pub(crate) fn of_sweep(sweep: &loopscope_analysis::lab::Sweep) -> Self {
        Self(ChartKind::Sweep(Frontier::of(sweep)))
    }

    pub(crate) fn of_rates(rates: Rates) -> Self {
        Self(ChartKind::Rates(rates))
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), 1)?;
        Ok(svg)
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let (width, height) = (SIZE.0 * PNG_SCALE, SIZE.1 * PNG_SCALE);
        let mut pixels = vec![0; (width * height * 3) as usize];
        self.draw(
            BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area(),
            PNG_SCALE,
        )?;
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header().and_then(|mut it| it.write_image_data(&pixels)).map_err(failed)?;
        Ok(file)
    }

    fn draw<B: DrawingBackend>(&self, area: DrawingArea<B, Shift>, scale: u32) -> Result<()> {
        // Even SVG needs a font, by which its text is measured.
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| failed("its font is unreadable"))?;
        area.fill(&WHITE).map_err(failed)?;
        match &self.0 {
            ChartKind::Rounds(panels) => rounds::draw(panels, &area, scale),
            ChartKind::Sweep(frontier) => frontier.draw(&area, scale),
            ChartKind::Rates(rates) => rates.draw(&area, scale),
        }
        .and_then(|()| area.present())
        .map_err(failed)
    }
}

fn draw_title<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    title: &str,
    scale: u32,
) -> Drawn<B> {
    area.draw_text(title, &text_style(15 * scale, &INK), ((70 * scale) as i32, (5 * scale) as i32))
}

/// The frame of a chart that stands alone, with room for a described axis below it.
fn titled_chart<'a, 'b, B: DrawingBackend>(
    area: &'a DrawingArea<B, Shift>,
    title: &str,
    scale: u32,
) -> std::result::Result<ChartBuilder<'a, 'b, B>, DrawingAreaErrorKind<B::ErrorType>> {
    draw_title(area, title, scale)?;
    let mut builder = ChartBuilder::on(area);
    builder
        .margin_top(30 * scale)
        .margin_right(16 * scale)
        .x_label_area_size(44 * scale)
        .y_label_area_size(70 * scale);
    Ok(builder)
}

fn failed(cause: impl ToString) -> ReportError {
    ReportError::Chart(cause.to_string())
}

fn percent(share: &f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}

/// A tick between two whole numbers gets no label.
fn whole_number(tick: &f64) -> String {
    if tick.fract() == 0.0 { format!("{}", tick.abs()) } else { String::new() }
}

fn text_style(size: u32, colour: &RGBColor) -> TextStyle<'_> {
    (FONT, size).into_font().color(colour)
}

/// The letter by which a chart and its report name the run at this position.
pub(crate) fn letter(position: usize) -> char {
    char::from(b'A' + (position % 26) as u8)
}
