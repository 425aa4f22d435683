//! Draws lines and bars as SVG.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::{Axis, is_drawable};
use crate::report::Unit;
use crate::system::messages::printable;

const WIDTH: i32 = 620;
const TITLE_HEIGHT: i32 = 44;
const CHART_HEIGHT: i32 = 300;
const ROW_HEIGHT: i32 = 24;
const MARGIN: i32 = 16;
/// A generous mean, since the font is the reader's.
const CHARACTER_WIDTH: i32 = 7;
const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xed);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub struct Plot {
    pub title: String,
    pub body: Body,
}

pub enum Body {
    Lines { across: Across, unit: Unit, lines: Vec<Line> },
    Bars(Vec<Bar>),
}

/// What a line's first coordinate means.
pub enum Across {
    /// A position among these names.
    Categories {
        title: String,
        names: Vec<String>,
    },
    Seconds,
}

pub struct Line {
    pub label: String,
    pub color: RGBColor,
    /// 0 is solid, and each higher number has other dashes.
    pub dashes: usize,
    pub points: Vec<(f64, f64)>,
}

pub struct Bar {
    pub label: String,
    pub color: RGBColor,
    pub value: f64,
    pub text: String,
}

fn font(size: u32, side: HPos) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
}

/// Text from a file, made fit for a space this many characters wide.
fn fitted(text: &str, most: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= most { text } else { text.chars().take(most - 1).chain(['…']).collect() }
}

fn width_of(text: &str) -> i32 {
    text.chars().map(|c| if c.is_uppercase() { CHARACTER_WIDTH + 2 } else { CHARACTER_WIDTH }).sum()
}

impl Plot {
    pub fn svg(&self) -> Result<String> {
        let body_height = match &self.body {
            Body::Lines { lines, .. } => {
                CHART_HEIGHT + legend(lines).last().map_or(0, |entry| entry.1.1) + ROW_HEIGHT
            }
            Body::Bars(bars) => ROW_HEIGHT * bars.len() as i32 + MARGIN,
        };
        let mut svg = String::new();
        let size = (WIDTH.cast_unsigned(), (TITLE_HEIGHT + body_height).cast_unsigned());
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let bold = ("sans-serif", 18, FontStyle::Bold).into_font().color(&INK);
        root.draw_text(&fitted(&self.title, 70), &bold, (MARGIN, MARGIN))?;
        let body = root.margin(TITLE_HEIGHT, 0, 0, 0);
        match &self.body {
            Body::Lines { across, unit, lines } => draw_lines(&body, across, *unit, lines)?,
            Body::Bars(bars) => draw_bars(&body, bars)?,
        }
        root.present()?;
        drop((root, body));
        Ok(svg)
    }
}

/// Each line's label and where its entry starts, flowing like text.
fn legend(lines: &[Line]) -> Vec<(String, (i32, i32))> {
    let (mut x, mut y) = (MARGIN, 14);
    let place = |line: &Line| {
        let label = fitted(&line.label, 60);
        let width = 46 + width_of(&label);
        if x + width > WIDTH {
            (x, y) = (MARGIN, y + 20);
        }
        x += width;
        (label, (x - width, y))
    };
    lines.iter().map(place).collect()
}

fn stroke(area: &Area, line: &Line, points: Vec<(i32, i32)>) -> Result<()> {
    let style = line.color.stroke_width(2);
    match line.dashes {
        0 => area.draw(&PathElement::new(points, style))?,
        dashes => area.draw(&plotters::element::DashedPathElement::new(
            points,
            [2, 8, 3, 14][dashes % 4],
            4,
            style,
        ))?,
    }
    Ok(())
}

fn draw_lines(area: &Area, across: &Across, unit: Unit, lines: &[Line]) -> Result<()> {
    let drawable = |line: &Line| -> Vec<(f64, f64)> {
        line.points.iter().copied().filter(|&(x, y)| is_drawable(x) && is_drawable(y)).collect()
    };
    let (xs, ys): (Vec<f64>, Vec<f64>) = lines.iter().flat_map(drawable).unzip();
    let spell = |value: f64| unit.format_round(value);
    let (x_axis, y_axis, x_title) = match across {
        Across::Categories { title, names } => {
            let names: Vec<String> = names.iter().map(|name| fitted(name, 12)).collect();
            (Axis::categories(&names), Axis::fitting(&ys, spell), fitted(title, 60))
        }
        Across::Seconds => {
            let greatest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
            let seconds =
                Axis::from_zero(greatest(&xs), |seconds| ((seconds * 1e6).round() / 1e6).to_string());
            (seconds, Axis::from_zero(greatest(&ys), spell), "seconds".to_owned())
        }
    };
    let (above, below) = area.split_vertically(CHART_HEIGHT);
    let mut chart = ChartBuilder::on(&above)
        .margin_left(MARGIN / 2)
        .margin_right(2 * MARGIN)
        .x_label_area_size(44)
        .y_label_area_size(84)
        .build_cartesian_2d(x_axis.clone(), y_axis.clone())?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .axis_style(INK.mix(0.4))
        .label_style(font(16, HPos::Left))
        .x_label_formatter(&|&x| x_axis.label(x))
        .y_label_formatter(&|&y| y_axis.label(y))
        .x_desc(x_title)
        .y_desc(if y_axis.is_logarithmic { "log scale" } else { "" })
        .draw()?;
    for (line, (label, (x, y))) in lines.iter().zip(legend(lines)) {
        let pixel = |point: &(f64, f64)| {
            let (x, y) = chart.backend_coord(point);
            (x, y - TITLE_HEIGHT)
        };
        let pixels: Vec<(i32, i32)> = drawable(line).iter().map(pixel).collect();
        if matches!(across, Across::Categories { .. }) {
            pixels.iter().try_for_each(|&pixel| area.draw(&Circle::new(pixel, 3, line.color.filled())))?;
        }
        stroke(area, line, pixels)?;
        stroke(&below, line, vec![(x, y), (x + 26, y)])?;
        below.draw_text(&label, &font(16, HPos::Left), (x + 32, y))?;
    }
    Ok(())
}

fn draw_bars(area: &Area, bars: &[Bar]) -> Result<()> {
    let labels: Vec<String> = bars.iter().map(|bar| fitted(&bar.label, 44)).collect();
    let left = MARGIN + labels.iter().map(|label| width_of(label)).max().unwrap_or(0).max(64);
    let value = |bar: &Bar| if is_drawable(bar.value) { bar.value } else { 0.0 };
    let scale = Axis::from_zero(bars.iter().map(value).fold(0.0, f64::max), |_| String::new());
    for ((bar, label), row) in bars.iter().zip(labels).zip(0..) {
        let (y, end) = (ROW_HEIGHT * row + ROW_HEIGHT / 2, scale.map(&value(bar), (left + 8, WIDTH - 72)));
        area.draw_text(&label, &font(16, HPos::Right), (left, y))?;
        area.draw(&Rectangle::new([(left + 8, y - 8), (end + 1, y + 8)], bar.color.filled()))?;
        area.draw_text(&fitted(&bar.text, 16), &font(16, HPos::Left), (end + 6, y))?;
    }
    Ok(())
}
