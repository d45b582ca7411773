//! A picture of the rows and the formula.

mod axis;
mod canvas;

use std::collections::BTreeMap;

use seffer_model::Expr;
use seffer_proto::{Scalar, Variable};

use super::data::{Data, Series, evaluate};
use super::sheet::Kind;
use axis::{Axis, extent};
use canvas::{COLOURS, Canvas};

const MAX_POINTS: usize = 2000;
const CURVE_STEPS: u32 = 600;
/// Its multiples' fractions fall in with no period.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// What the target is drawn over.
#[derive(Clone, Copy)]
enum Across<'a> {
    /// The only number that the formula reads.
    Input(&'a Series),
    /// The formula reads no number.
    Row,
    /// The formula has too many inputs to be drawn, and shows as the diagonal.
    Predicted,
}

/// The rows and the formula, in a colour for each case of the flags and categories that it reads.
pub(super) fn svg(expr: &Expr, data: &Data) -> String {
    let inputs = data.read_by(expr);
    let (numbers, switches): (Vec<&Series>, _) =
        inputs.iter().partition(|input| input.kind == Kind::Number);
    let rows = sample(data.rows());
    let mut cases = by_case(&rows, &switches);
    let across = match numbers[..] {
        [] if cases.len() <= COLOURS.len() => Across::Row,
        [only] if cases.len() <= COLOURS.len() => Across::Input(only),
        _ => Across::Predicted,
    };
    if cases.len() > COLOURS.len() {
        cases = by_case(&rows, &[]);
    }

    let point = |row: &usize| {
        let x = match across {
            Across::Input(input) => input.cells[*row].number(),
            Across::Row => (row + 1) as f64,
            Across::Predicted => evaluate(expr, &inputs, *row).number(),
        };
        x.is_finite().then(|| (x, data.target.cells[*row].number()))
    };
    let (mut xs, mut ys): (Vec<_>, Vec<_>) = rows.iter().filter_map(point).unzip();
    if let Across::Predicted = across {
        xs.append(&mut ys);
        ys.clone_from(&xs);
    }
    let (x, y) = (Axis::around(&xs), Axis::around(&ys));
    let legend: Vec<_> = cases.keys().filter(|_| cases.len() > 1).cloned().collect();
    let mut canvas = Canvas::new(&x, &y, &legend);
    for (rows, colour) in cases.values().zip(COLOURS) {
        let points: Vec<_> = rows.iter().filter_map(point).collect();
        points.iter().for_each(|point| canvas.point(*point, colour));
        if let Across::Predicted = across {
            continue;
        }
        let span = extent(&points.iter().map(|(x, _)| *x).collect::<Vec<_>>());
        let steps =
            (0..=CURVE_STEPS).map(|n| x.between(span, f64::from(n) / f64::from(CURVE_STEPS)));
        let graph = steps.map(|at| (at, value(expr, &switches, rows[0], at)));
        canvas.curve(graph, if legend.is_empty() { COLOURS[1] } else { colour });
    }

    let target = &data.target;
    let name = match across {
        Across::Input(input) => input.name.clone(),
        Across::Row => "row".to_owned(),
        Across::Predicted => {
            canvas.curve(<[f64; 2]>::from(extent(&xs)).into_iter().map(|end| (end, end)), "#666");
            format!("predicted {}", target.name)
        }
    };
    canvas.finish(&format!("{} = {expr}", target.source), &name, &target.name)
}

/// A row from each stretch of the table. Even steps could miss a case that comes in turn.
fn sample(rows: usize) -> Vec<usize> {
    let count = rows.min(MAX_POINTS);
    let pick = |nth: usize| {
        let (start, end) = (nth * rows / count, (nth + 1) * rows / count);
        start + ((nth as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    };
    (0..count).map(pick).collect()
}

/// The rows that agree in `switches`, under a name such as `GET, not cached`.
fn by_case(rows: &[usize], switches: &[&Series]) -> BTreeMap<String, Vec<usize>> {
    let mut cases: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &row in rows {
        let word = |switch: &&Series| match &switch.cells[row] {
            Scalar::Bool(true) => switch.name.clone(),
            Scalar::Bool(false) => format!("not {}", switch.name),
            name => name.category().to_owned(),
        };
        cases
            .entry(switches.iter().map(word).collect::<Vec<_>>().join(", "))
            .or_default()
            .push(row);
    }
    cases
}

/// The value of `expr` with the `switches` as in `row`, and `number` for its other input.
fn value(expr: &Expr, switches: &[&Series], row: usize, number: f64) -> f64 {
    let read = |variable: &Variable| {
        let is_read =
            |switch: &&&Series| matches!(&switch.source, Expr::Variable(v) if v == variable);
        switches.iter().find(is_read).map_or(Scalar::Number(number), |s| s.cells[row].clone())
    };
    expr.evaluate(&read).number()
}
