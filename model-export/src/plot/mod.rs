//! Draws plots as SVG, both as files of their own and inside the report.

mod axis;

use maud::{Markup, html};

pub use self::axis::{Axis, Unit};
use crate::text::{legal_in_xml, shortened};

/// Okabe and Ito's palette, whose colours the colour-blind can tell apart.
pub const PALETTE: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
/// The room that a character and a line of text take, in pixels.
const CHAR_WIDTH: f64 = 7.3;
const LINE_HEIGHT: f64 = 18.0;
const MAX_LEGEND_CHARS: usize = 28;

/// Two axes and what is drawn over them.
pub struct Plot {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// What is drawn, from back to front, each with its CSS colour.
    pub layers: Vec<(Layer, &'static str)>,
    /// What the first colours of the [`PALETTE`] stand for.
    pub legend: Vec<String>,
}

/// Marks of one kind. Points are `[x, y]` in the units of the axes.
pub enum Layer {
    /// A dot at each point.
    Dots(Vec<[f64; 2]>),
    /// A cross at each point.
    Crosses(Vec<[f64; 2]>),
    /// A line from the x axis up to each point.
    Stems(Vec<[f64; 2]>),
    /// A line through the points, which breaks off where it leaves the plot.
    Curve(Vec<[f64; 2]>),
    /// A vertical band between two values of x.
    Band(f64, f64),
}

impl Plot {
    /// Returns the text of an SVG file. Its font is monospaced, so that it is known what fits.
    pub fn to_svg_file(&self, title: &str) -> String {
        let (width, height) = (800.0, 520.0);
        let area = Area::new(self, [40.0, 60.0], [width, height - 60.0]);
        let y_name_position =
            format!("translate(20 {}) rotate(-90)", area.top.midpoint(area.bottom));
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) } font-family="monospace" font-size="12" {
                title { (title) }
                rect width="100%" height="100%" fill="white" {}
                @for (line, y) in two_lines(title, width - 20.0).iter().zip([24.0, 24.0 + LINE_HEIGHT]) {
                    (text([width / 2.0, y], "middle", line))
                }
                text transform=(y_name_position) text-anchor="middle" { (axis_name(&self.y, area.bottom - area.top)) }
                (area.draw())
            }
        };
        legal_in_xml(&svg.into_string()) + "\n"
    }

    /// Returns a small `svg` element for a page, which gives it its font, text colour and title.
    pub(crate) fn to_html(&self) -> Markup {
        let (width, bottom) = (320.0, 156.0);
        let lines_below = if self.x.sample.is_some() { 3.3 } else { 2.3 };
        html! {
            svg.plot viewBox={ "0 0 " (width) " " ((bottom + lines_below * LINE_HEIGHT).round()) } fill="currentColor" role="img"
                aria-label={ "A plot of " (self.y.name) " over " (self.x.name) } {
                (text([0.0, 12.0], "start", &axis_name(&self.y, width)))
                (Area::new(self, [10.0, 28.0], [width, bottom]).draw())
            }
        }
    }
}

/// The rectangle between a plot's axes, in pixels.
struct Area<'a> {
    plot: &'a Plot,
    legend: Vec<String>,
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl<'a> Area<'a> {
    /// Takes what remains between two corners once the labels and the legend have their room.
    fn new(plot: &'a Plot, [left, top]: [f64; 2], [right, bottom]: [f64; 2]) -> Self {
        let legend: Vec<_> = plot.legend.iter().map(|n| shortened(n, MAX_LEGEND_CHARS)).collect();
        let legend_width = if legend.is_empty() { 0.0 } else { 30.0 + max_width(&legend) };
        let left = (left + max_width(&plot.y.labels())).round();
        let right = (right - 10.0 - legend_width.max(max_width(&plot.x.labels()) / 2.0)).round();
        Self { plot, legend, left, top, right, bottom }
    }

    fn draw(&self) -> Markup {
        let Self { plot, left, top, right, bottom, .. } = *self;
        let x_label_width = max_width(&plot.x.labels()) + CHAR_WIDTH;
        html! {
            g stroke="currentColor" stroke-opacity="0.18" {
                @for tick in &plot.x.ticks { path d={ "M" (self.x(*tick)) "," (top) "V" (bottom) } {} }
                @for tick in &plot.y.ticks { path d={ "M" (left) "," (self.y(*tick)) "H" (right) } {} }
            }
            @for (tick, label) in fitting_labels(&plot.x, right - left, x_label_width) {
                (text([self.x(tick), bottom + LINE_HEIGHT], "middle", &label))
            }
            @for (tick, label) in fitting_labels(&plot.y, bottom - top, LINE_HEIGHT) {
                (text([left - 7.0, self.y(tick) + 4.0], "end", &label))
            }
            (text([left.midpoint(right), bottom + 2.0 * LINE_HEIGHT], "middle", &axis_name(&plot.x, right - left)))
            @if let Some(sample) = &plot.x.sample { (text([left.midpoint(right), bottom + 3.0 * LINE_HEIGHT - 3.0], "middle", sample)) }
            @for (row, (name, colour)) in self.legend.iter().zip(PALETTE).enumerate() {
                @let y = top + LINE_HEIGHT * (row + 1) as f64;
                rect x=(right + 10.0) y=(y - 6.0) width="14" height="4" fill=(colour) {}
                (text([right + 30.0, y], "start", name))
            }
            @for (layer, colour) in &plot.layers {
                g style={ "color:" (colour) } fill="none" stroke="currentColor" stroke-linejoin="round" { (self.layer(layer)) }
            }
        }
    }

    fn layer(&self, layer: &Layer) -> Markup {
        html! {
            @match layer {
                Layer::Dots(points) => g fill="currentColor" fill-opacity="0.55" stroke="none" {
                    @for [x, y] in points { circle cx=(self.x(*x)) cy=(self.y(*y)) r="3" {} }
                },
                Layer::Crosses(points) => path stroke-width="1.5" d=(self.repeat(points, "m-3,0h6m-3,-3v6")) {},
                Layer::Stems(points) => path stroke-width="3" opacity="0.7" d=(self.repeat(points, &format!("V{}", self.bottom))) {},
                Layer::Curve(points) => path stroke-width="1.5" d=(self.curve(points)) {},
                // The outline keeps a band visible however narrow it is.
                Layer::Band(from, to) => path fill="currentColor" stroke-width="2" opacity="0.4"
                    d={ "M" (self.x(*from)) "," (self.top) "V" (self.bottom) "H" (self.x(*to)) "V" (self.top) "z" } {},
            }
        }
    }

    /// Returns path data that draws `shape` from each point.
    fn repeat(&self, points: &[[f64; 2]], shape: &str) -> String {
        points.iter().map(|[x, y]| format!("M{},{}{shape}", self.x(*x), self.y(*y))).collect()
    }

    fn curve(&self, points: &[[f64; 2]]) -> String {
        let mut path = String::new();
        let is_outside = |[_, y]: &[f64; 2]| !(self.top..=self.bottom).contains(&self.y(*y));
        for visible in points.split(is_outside) {
            for (index, [x, y]) in visible.iter().enumerate() {
                let command = if index == 0 { 'M' } else { 'L' };
                path += &format!("{command}{},{}", self.x(*x), self.y(*y));
            }
        }
        path
    }

    fn x(&self, value: f64) -> f64 {
        to_tenth(self.left + self.plot.x.position(value) * (self.right - self.left))
    }

    fn y(&self, value: f64) -> f64 {
        to_tenth(self.bottom - self.plot.y.position(value) * (self.bottom - self.top))
    }
}

/// Finer coordinates would only make the file longer.
fn to_tenth(pixels: f64) -> f64 {
    (10.0 * pixels).round() / 10.0
}

fn text([x, y]: [f64; 2], anchor: &str, content: &str) -> Markup {
    html! { text x=(x) y=(y) text-anchor=(anchor) { (content) } }
}

fn max_width(texts: &[String]) -> f64 {
    CHAR_WIDTH * texts.iter().map(|text| text.chars().count()).max().unwrap_or(0) as f64
}

/// Returns the ticks with their labels, or only every nth if the labels would overlap.
fn fitting_labels(
    axis: &Axis,
    length: f64,
    label_size: f64,
) -> impl Iterator<Item = (f64, String)> {
    let spacing = length / (axis.ticks.len() - 1) as f64;
    let stride = (label_size / spacing).ceil() as usize;
    axis.ticks.iter().copied().zip(axis.labels()).step_by(stride.max(1))
}

fn axis_name(axis: &Axis, length: f64) -> String {
    let note = if axis.is_logarithmic { " (log scale)" } else { "" };
    shortened(&axis.name, ((length / CHAR_WIDTH) as usize).saturating_sub(note.len())) + note
}

/// Wraps `text` to `width`, at a space if the first line's second half has one.
fn two_lines(text: &str, width: f64) -> Vec<String> {
    let max_chars = (width / CHAR_WIDTH) as usize;
    let Some((end, _)) = text.char_indices().nth(max_chars) else { return vec![text.to_owned()] };
    let end = text[..end].rfind(' ').filter(|space| 2 * space > end).unwrap_or(end);
    vec![text[..end].to_owned(), shortened(text[end..].trim_start(), max_chars)]
}
