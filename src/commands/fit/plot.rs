//! Chooses what `--plot` shows.

use std::collections::BTreeMap;

use seffer_model::Expr;
use seffer_model_export::plot::{Axis, Layer, PALETTE, Plot, Unit};
use seffer_proto::{Scalar, Variable};

use super::csv_table::ColumnType;
use super::dataset::{Dataset, Series, evaluate};

const MAX_POINTS: usize = 2000;
const CURVE_STEPS: u32 = 600;
const DIAGONAL_COLOUR: &str = "#666";
/// The fractional parts of this number's multiples spread evenly and have no period.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// What the horizontal axis shows.
#[derive(Clone, Copy)]
enum Abscissa<'a> {
    /// The only number that the formula reads.
    Input(&'a Series),
    /// The row's place in the table, as the formula reads no number.
    Row,
    /// The formula's value, as it reads a list or too many inputs to be drawn. It then shows as the
    /// diagonal.
    Predicted,
}

/// Draws the rows and the formula. Rows that agree in the flags and categories that the formula
/// reads form a group, which has a colour and a curve of its own.
pub(super) fn svg(expr: &Expr, data: &Dataset) -> String {
    let inputs = data.features_read_by(expr);
    let (numbers, categories): (Vec<&Series>, _) = inputs
        .iter()
        .filter(|input| !input.is_field())
        .partition(|input| input.kind == ColumnType::Number);
    let rows = sample_rows(data.rows());
    let mut groups = group_rows(&rows, &categories);
    let abscissa = match numbers[..] {
        _ if groups.len() > PALETTE.len() => {
            groups = group_rows(&rows, &[]);
            Abscissa::Predicted
        }
        _ if inputs.iter().any(|input| input.is_field()) => Abscissa::Predicted,
        [] => Abscissa::Row,
        [only] => Abscissa::Input(only),
        _ => Abscissa::Predicted,
    };
    let point = |&row: &usize| {
        let x = match abscissa {
            Abscissa::Input(input) => input.cells[row].number(),
            Abscissa::Row => (row + 1) as f64,
            Abscissa::Predicted => evaluate(expr, &inputs, row).number(),
        };
        x.is_finite().then(|| [x, data.target.cells[row].number()])
    };

    let (mut xs, mut ys): (Vec<_>, Vec<_>) =
        rows.iter().filter_map(point).map(<(_, _)>::from).unzip();
    let x_name = match abscissa {
        Abscissa::Input(input) => label(input),
        Abscissa::Row => "row".to_owned(),
        Abscissa::Predicted => {
            // Both axes span the same values, so that the diagonal runs from corner to corner.
            xs.append(&mut ys);
            ys.clone_from(&xs);
            format!("predicted {}", label(&data.target))
        }
    };
    let x = Axis::new(&x_name, Unit::Plain, &xs).with_sample(rows.len(), data.rows() as u64);
    let y = Axis::new(&label(&data.target), Unit::Plain, &ys);

    let legend = if groups.len() > 1 { groups.keys().cloned().collect() } else { Vec::new() };
    let mut layers = Vec::new();
    for (rows, colour) in groups.values().zip(PALETTE) {
        let points: Vec<_> = rows.iter().filter_map(point).collect();
        let group_xs: Vec<_> = points.iter().map(|[x, _]| *x).collect();
        layers.push((Layer::Dots(points), colour));
        if !matches!(abscissa, Abscissa::Predicted) {
            let steps = x.subdivide(&group_xs, CURVE_STEPS);
            let curve = steps.map(|x| [x, value_at(expr, &categories, rows[0], x)]).collect();
            layers.push((Layer::Curve(curve), if legend.is_empty() { PALETTE[1] } else { colour }));
        }
    }
    if let Abscissa::Predicted = abscissa {
        let diagonal = x.subdivide(&xs, 1).map(|end| [end, end]).collect();
        layers.push((Layer::Curve(diagonal), DIAGONAL_COLOUR));
    }
    Plot { x, y, layers, legend }.to_svg_file(&format!("{} = {expr}", data.target.source))
}

fn label(series: &Series) -> String {
    match series.unit() {
        Some(unit) => format!("{} in {unit}", series.name),
        None => series.name.clone(),
    }
}

/// Picks one row from each of up to [`MAX_POINTS`] equal stretches of the table (stratified
/// sampling). Taking every nth row could miss a group whose rows alternate with another's.
fn sample_rows(rows: usize) -> Vec<usize> {
    let count = rows.min(MAX_POINTS);
    let pick = |nth: usize| {
        let (start, end) = (nth * rows / count, (nth + 1) * rows / count);
        start + ((nth as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    };
    (0..count).map(pick).collect()
}

/// Groups the rows that agree in all `categories`, under names such as `GET, not cached`.
fn group_rows(rows: &[usize], categories: &[&Series]) -> BTreeMap<String, Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &row in rows {
        let word = |column: &&Series| match &column.cells[row] {
            Scalar::Bool(true) => column.name.clone(),
            Scalar::Bool(false) => format!("not {}", column.name),
            name => name.category().to_owned(),
        };
        let name = categories.iter().map(word).collect::<Vec<_>>().join(", ");
        groups.entry(name).or_default().push(row);
    }
    groups
}

/// Evaluates `expr` with the `categories` as in `row`, and with `number` as its other input.
fn value_at(expr: &Expr, categories: &[&Series], row: usize, number: f64) -> f64 {
    let read = |variable: &Variable| {
        let column = categories.iter().find(|column| column.is(variable));
        column.map_or(Scalar::Number(number), |column| column.cells[row].clone())
    };
    expr.evaluate(&read).number()
}
