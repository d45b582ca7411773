//! A chart as SVG.

use super::axis::Axis;

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 520.0;
const TOP: f64 = 60.0;
const BOTTOM: f64 = HEIGHT - 60.0;
/// The width of a letter. The font is monospaced, so that it is known what fits.
const LETTER: f64 = 7.3;
const LINE: f64 = 16.0;
const TITLE_LINES: usize = 2;
const LEGEND_LETTERS: usize = 28;
/// Okabe and Ito's, which the colour-blind can tell apart.
pub(super) const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

pub(super) struct Canvas<'a> {
    x: &'a Axis,
    y: &'a Axis,
    left: f64,
    right: f64,
    parts: Vec<String>,
}

impl<'a> Canvas<'a> {
    /// A grid, with a legend that names the first of the [`COLOURS`].
    pub(super) fn new(x: &'a Axis, y: &'a Axis, legend: &[String]) -> Self {
        let legend: Vec<_> = legend.iter().map(|name| clipped(name, LEGEND_LETTERS)).collect();
        let left = 40.0 + widest(y.ticks().iter().map(|(_, label)| label));
        let overhang = widest(x.ticks().iter().map(|(_, label)| label)) / 2.0;
        let right = WIDTH - 10.0 - overhang.max(30.0 + widest(legend.iter()));
        let mut canvas = Self { x, y, left, right, parts: Vec::new() };
        canvas.grid();
        for (nth, (name, colour)) in legend.iter().zip(COLOURS).enumerate() {
            let height = TOP + 10.0 + 1.25 * LINE * nth as f64;
            canvas.path(&format!("M{:.1} {height}h14", right + 10.0), colour, 4.0);
            canvas.text((right + 30.0, height + 4.0), "start", name);
        }
        canvas
    }

    fn grid(&mut self) {
        let ticks = self.x.ticks();
        let room = (self.right - self.left) / (ticks.len() - 1) as f64;
        let stride =
            ((widest(ticks.iter().map(|(_, label)| label)) + LETTER) / room).ceil() as usize;
        for (nth, (value, label)) in ticks.iter().enumerate() {
            let at = self.across(*value);
            self.path(&format!("M{at:.1} {TOP}V{BOTTOM}"), "#ddd", 1.0);
            if nth % stride.max(1) == 0 {
                self.text((at, BOTTOM + 20.0), "middle", label);
            }
        }
        for (value, label) in self.y.ticks() {
            let at = self.up(value);
            self.path(&format!("M{:.1} {at:.1}H{:.1}", self.left, self.right), "#ddd", 1.0);
            self.text((self.left - 8.0, at + 4.0), "end", &label);
        }
    }

    pub(super) fn point(&mut self, (x, y): (f64, f64), colour: &str) {
        let (x, y) = (self.across(x), self.up(y));
        self.parts.push(format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}" opacity="0.5"/>"#
        ));
    }

    /// A line through `points`, broken off where it leaves the frame.
    pub(super) fn curve(&mut self, points: impl Iterator<Item = (f64, f64)>, colour: &str) {
        let (mut path, mut pen) = (String::new(), 'M');
        for (x, y) in points.map(|(x, y)| (self.across(x), self.up(y))) {
            let is_inside = (TOP - 1.0..=BOTTOM + 1.0).contains(&y);
            if is_inside {
                path += &format!("{pen}{x:.1} {y:.1}");
            }
            pen = if is_inside { 'L' } else { 'M' };
        }
        self.path(&path, colour, 1.5);
    }

    /// The file's text, with a title and the names of the axes.
    pub(super) fn finish(mut self, title: &str, across: &str, up: &str) -> String {
        let mut rest = title;
        for line in 1..=TITLE_LINES {
            let (text, after) = first_line(rest, letters(WIDTH - 20.0), line == TITLE_LINES);
            self.text((WIDTH / 2.0, 8.0 + LINE * line as f64), "middle", &text);
            rest = after;
        }
        let named = |name, axis: &Axis, length| {
            let note = if axis.logarithmic { " (log scale)" } else { "" };
            clipped(name, letters(length) - note.len()) + note
        };
        let across = named(across, self.x, self.right - self.left);
        self.text(((self.left + self.right) / 2.0, HEIGHT - 15.0), "middle", &across);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
             font-family=\"monospace\" font-size=\"12\">\n<title>{}</title>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n\
             <text transform=\"translate(20 {}) rotate(-90)\" text-anchor=\"middle\">{}</text>\n\
             </svg>\n",
            escaped(title),
            self.parts.join("\n"),
            (TOP + BOTTOM) / 2.0,
            escaped(&named(up, self.y, BOTTOM - TOP)),
        )
    }

    fn across(&self, value: f64) -> f64 {
        self.left + self.x.share(value) * (self.right - self.left)
    }

    fn up(&self, value: f64) -> f64 {
        BOTTOM - self.y.share(value) * (BOTTOM - TOP)
    }

    fn path(&mut self, path: &str, colour: &str, width: f64) {
        self.parts.push(format!(
            r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
        ));
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        let text = escaped(text);
        self.parts
            .push(format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#));
    }
}

fn letters(length: f64) -> usize {
    (length / LETTER) as usize
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    LETTER * texts.map(|text| text.chars().count()).max().unwrap_or(0) as f64
}

fn clipped(text: &str, letters: usize) -> String {
    first_line(text, letters, true).0
}

/// As much of `text` as fits, and the rest. A line that is not the last ends at a space if it can.
fn first_line(text: &str, letters: usize, is_last: bool) -> (String, &str) {
    let Some((end, _)) = text.char_indices().nth(letters) else { return (text.to_owned(), "") };
    if is_last {
        return (text.chars().take(letters - 1).chain(['…']).collect(), "");
    }
    let end = text[..end].rfind(' ').filter(|space| 2 * space > end).unwrap_or(end);
    (text[..end].to_owned(), text[end..].trim_start())
}

/// `text` as XML character data, which has no way to write control characters.
fn escaped(text: &str) -> String {
    let is_unwritable =
        |c: char| seffer_proto::is_unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unwritable, " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
