//! A picture of the rows and the formula, in SVG.

use seffer_model::Expr;
use seffer_model::units::number;
use seffer_proto::{Scalar, Variable};

use super::data::{Data, evaluate};
use super::sheet::Kind;

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 520.0;
const LEFT: f64 = 90.0;
const RIGHT: f64 = WIDTH - 40.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = HEIGHT - 60.0;
const MAX_POINTS: usize = 2000;
const CURVE_STEPS: u32 = 600;
const TITLE_LETTERS: usize = 110;

struct Axis {
    low: f64,
    high: f64,
    step: f64,
    /// Where `low` and `high` are drawn.
    ends: [f64; 2],
}

impl Axis {
    /// From one round number to another, around `values`.
    fn around(values: &[f64], ends: [f64; 2]) -> Self {
        let (low, high) = extent(values);
        let rough = Some((high - low) / 6.0).filter(|step| step.is_normal()).unwrap_or(1.0);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|s| *s >= rough);
        let step = step.unwrap_or(10.0 * power);
        let low = (low / step).floor() * step;
        Self { low, high: ((high / step).ceil() * step).max(low + step), step, ends }
    }

    fn place(&self, value: f64) -> f64 {
        self.ends[0] + (value - self.low) / (self.high - self.low) * (self.ends[1] - self.ends[0])
    }

    /// The place and label of each grid line.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let values = (0..10).map(|nth| self.low + f64::from(nth) * self.step);
        let decimals = (-self.step.log10()).ceil().max(0.0) as usize;
        values.take_while(|value| *value < self.high + self.step / 2.0).map(move |value| {
            let is_long = decimals > 6 || value.abs() >= 1e15;
            let label = if is_long { number(value) } else { format!("{value:.decimals$}") };
            (self.place(value), label)
        })
    }
}

/// The target over the formula's one input, or over the formula's values if it has several.
pub(super) fn svg(expr: &Expr, data: &Data) -> String {
    let inputs = data.read_by(expr);
    let only = inputs.first().filter(|input| inputs.len() == 1 && input.kind == Kind::Number);
    let across = only.map_or(expr, |input| &input.source);
    let rows = (0..data.rows()).step_by(data.rows().div_ceil(MAX_POINTS));
    let point = |row| (evaluate(across, &inputs, row).number(), data.target.cells[row].number());
    let (xs, ys): (Vec<_>, Vec<_>) = rows.map(point).filter(|(x, _)| x.is_finite()).unzip();
    let (x, y) = (Axis::around(&xs, [LEFT, RIGHT]), Axis::around(&ys, [BOTTOM, TOP]));

    let target = &data.target;
    let mut parts = grid(&x, &y);
    parts.extend(labels(
        &format!("{} = {expr}", target.source),
        &only.map_or(format!("predicted {}", target.name), |input| input.name.clone()),
        &target.name,
    ));
    parts.extend(xs.iter().zip(&ys).map(|(a, b)| {
        let (cx, cy) = (x.place(*a), y.place(*b));
        format!(r##"<circle cx="{cx:.1}" cy="{cy:.1}" r="2.5" fill="#0072b2" opacity="0.5"/>"##)
    }));
    parts.push(curve(extent(&xs), &x, &y, |at| match only {
        Some(_) => expr.evaluate(&|_: &Variable| Scalar::Number(at)).number(),
        None => at,
    }));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         font-family=\"sans-serif\" font-size=\"13\" text-anchor=\"middle\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
        parts.join("\n")
    )
}

fn extent(values: &[f64]) -> (f64, f64) {
    let end = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(0.0);
    (end(f64::min), end(f64::max))
}

fn grid(x: &Axis, y: &Axis) -> Vec<String> {
    let line = |path: String| format!(r##"<path d="{path}" stroke="#ddd"/>"##);
    let upright = x.ticks().flat_map(|(at, label)| {
        let text = format!(r#"<text x="{at:.1}" y="{}">{label}</text>"#, BOTTOM + 20.0);
        [line(format!("M{at:.1} {TOP}V{BOTTOM}")), text]
    });
    let level = y.ticks().flat_map(|(at, label)| {
        let text = format!(
            r#"<text x="{LEFT}" y="{at:.1}" dx="-8" dy="4" text-anchor="end">{label}</text>"#
        );
        [line(format!("M{LEFT} {at:.1}H{RIGHT}")), text]
    });
    upright.chain(level).collect()
}

fn labels(title: &str, across: &str, up: &str) -> [String; 4] {
    let mut short: String = title.chars().take(TITLE_LETTERS).collect();
    short.extend((short.len() < title.len()).then_some('…'));
    let (middle, half_way) = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0);
    [
        format!("<title>{}</title>", escaped(title)),
        format!(r#"<text x="{middle}" y="28">{}</text>"#, escaped(&short)),
        format!(r#"<text x="{middle}" y="{}">{}</text>"#, HEIGHT - 15.0, escaped(across)),
        format!(r#"<text transform="translate(18 {half_way}) rotate(-90)">{}</text>"#, escaped(up)),
    ]
}

/// The graph of `function` from `low` to `high`, broken off where it leaves the frame.
fn curve((low, high): (f64, f64), x: &Axis, y: &Axis, function: impl Fn(f64) -> f64) -> String {
    let (mut path, mut pen) = (String::new(), 'M');
    for step in 0..=CURVE_STEPS {
        let at = low + (high - low) * f64::from(step) / f64::from(CURVE_STEPS);
        let height = y.place(function(at));
        let is_inside = (TOP - 1.0..=BOTTOM + 1.0).contains(&height);
        if is_inside {
            path += &format!("{pen}{:.1} {height:.1}", x.place(at));
        }
        pen = if is_inside { 'L' } else { 'M' };
    }
    format!(r##"<path d="{path}" fill="none" stroke="#d55e00" stroke-width="2"/>"##)
}

/// `text` as XML character data, which has no way to write control characters.
fn escaped(text: &str) -> String {
    let is_unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unwritable, " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
