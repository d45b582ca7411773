//! Chooses what the plot of a formula shows.

use seffer_model::{Distribution, Expr, Formula, Rule, Sample};
use seffer_proto::{Scalar, Variable};

use crate::plot::{Axis, Layer, Plot, Unit};

const CURVE_STEPS: u32 = 120;
/// The style sheet defines these colours, and uses them for the legend too.
const RECORDED: &str = "var(--blue)";
const FORMULA: &str = "var(--orange)";
const THRESHOLD: &str = "var(--green)";

/// Returns `None` if the model holds no numbers to plot for the formula.
pub(super) fn plot(formula: &Formula, unit: Unit) -> Option<Plot> {
    match (&formula.evidence.sample, &formula.rule) {
        (Some(sample), _) => Some(over_sample(formula, sample, unit)),
        (None, Rule::Random(values)) => distribution(values),
        _ => None,
    }
}

/// Plots the recorded values, the formula's values and its thresholds over one input.
fn over_sample(formula: &Formula, Sample { input, points }: &Sample, unit: Unit) -> Plot {
    let recorded: Vec<_> = points.iter().map(|&[x, recorded, _]| [x, recorded]).collect();
    let predicted: Vec<_> = points.iter().map(|&[x, _, predicted]| [x, predicted]).collect();
    let mut xs: Vec<_> = recorded.iter().map(|[x, _]| *x).collect();
    for range in formula.evidence.ranges.iter().filter(|range| range.input == *input) {
        xs.extend([range.min, range.max]);
    }
    let x = Axis::new(&input.to_string(), Unit::Plain, &xs);
    let x = x.with_sample(points.len(), formula.evidence.rows);
    let curve = formula.rule.expr().and_then(|expr| curve(expr, input, &x, &xs));
    let drawn = recorded.iter().chain(&predicted).chain(curve.iter().flatten());
    let y_name = match unit {
        Unit::Seconds => "time",
        Unit::Truth => "condition",
        Unit::Plain | Unit::Share => "value",
    };
    let y = Axis::new(y_name, unit, &drawn.map(|[_, y]| *y).collect::<Vec<_>>());

    let gaps = formula.evidence.thresholds.iter().filter(|gap| gap.input == *input);
    let mut layers: Vec<_> =
        gaps.map(|gap| (Layer::Band(gap.below, gap.above), THRESHOLD)).collect();
    layers.push((Layer::Dots(recorded), RECORDED));
    layers.push((curve.map_or(Layer::Crosses(predicted), Layer::Curve), FORMULA));
    Plot { x, y, layers, legend: Vec::new() }
}

/// Evaluates `expr` over the range of the `recorded` values of `input`. Returns `None` if it reads
/// anything else, or is not finite throughout.
fn curve(expr: &Expr, input: &Expr, axis: &Axis, recorded: &[f64]) -> Option<Vec<[f64; 2]>> {
    let is_whole = recorded.iter().all(|x| x.fract() == 0.0);
    let steps = axis.subdivide(recorded, CURVE_STEPS).map(|x| if is_whole { x.round() } else { x });
    let mut xs: Vec<_> = steps.chain(recorded.iter().copied()).collect();
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let point = |x: f64| {
        let at_x = expr.rewrite(&mut |part| (part == input).then_some(Expr::Number(x)));
        let y = at_x.evaluate(&|_: &Variable| Scalar::Unset).as_number();
        (at_x.inputs().is_empty() && y.is_finite()).then_some([x, y])
    };
    xs.into_iter().map(point).collect()
}

/// Plots how often each value was recorded, if all are numbers.
fn distribution(distribution: &Distribution) -> Option<Plot> {
    let mut stems = Vec::new();
    for (value, share) in distribution.outcomes() {
        let Scalar::Number(value) = value else { return None };
        stems.push([*value, *share]);
    }
    let values: Vec<_> = stems.iter().map(|[value, _]| *value).collect();
    let shares: Vec<_> = stems.iter().map(|[_, share]| *share).chain([0.0]).collect();
    Some(Plot {
        x: Axis::new("recorded values, summarised", Unit::Plain, &values),
        y: Axis::new("share of cases", Unit::Share, &shares),
        layers: vec![(Layer::Stems(stems), RECORDED)],
        legend: Vec::new(),
    })
}

#[test]
fn a_curve_has_the_values_of_its_formula() {
    let heights = |formula: &str| {
        let axis = Axis::new("n", Unit::Plain, &[1.0, 4.0]);
        let points = curve(&formula.parse().unwrap(), &Expr::named("n"), &axis, &[1.0, 4.0])?;
        Some(points.iter().map(|[_, y]| *y).collect::<Vec<_>>())
    };
    assert_eq!(heights("ceil(n / 2)").unwrap(), [1.0, 1.0, 2.0, 2.0]);
    assert_eq!(heights("n > 2").unwrap(), [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(heights("n + m"), None);
    assert_eq!(heights("count(n > 2)"), None);
}
