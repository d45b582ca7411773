//! Presents the result of a search as text or as JSON.

use std::fmt;

use seffer_gp::{Extrapolation, Stop, Study};
use seffer_model::units::{count, number, percent};
use seffer_model::{Evidence, Expr, Rule};
use seffer_proto::Scalar;
use serde_json::{Value, json};

use super::accuracy::Accuracy;
use super::dataset::{Dataset, evaluate};
use crate::table::Table;

/// The spread around a formula is measured on at most this many rows.
const MAX_SPREAD_ROWS: usize = 20_000;
const MAX_RUNNERS_UP: usize = 4;
/// A curve extrapolates badly if its median error on the largest values is above this, and is also
/// this many times its median error on all rows.
const BAD_ERROR: f64 = 0.1;
const BAD_ERROR_RATIO: f64 = 3.0;

pub(super) struct Report<'a> {
    data: &'a Dataset,
    study: &'a Study,
    /// The generation of the best formula, if the paper's method found it. That method chooses the
    /// formula by the held-out rows, so the report calls them a validation set.
    generation: Option<usize>,
    /// The best formula, on all rows.
    pub best: Accuracy,
    /// The formula that was found without the held-out rows, on those rows.
    held_out: Option<Accuracy>,
    /// The short curve that a long formula corrects, on all rows.
    short: Option<Accuracy>,
    /// Each test on the largest values of a feature, with the accuracy on those rows.
    beyond: Vec<(&'a Extrapolation, Accuracy)>,
    /// The Pareto front: each formula is smaller and less accurate than the one before it.
    runners_up: Vec<Accuracy>,
}

impl<'a> Report<'a> {
    pub(super) fn new(study: &'a Study, generation: Option<usize>, data: &'a Dataset) -> Self {
        let all_rows: Vec<_> = (0..data.rows()).collect();
        let mut runners_up: Vec<Accuracy> = Vec::new();
        for expr in &study.runners_up {
            let candidate = Accuracy::measure(expr.clone(), data, &all_rows);
            if runners_up.first().is_none_or(|smaller| candidate.mean < smaller.mean) {
                runners_up.insert(0, candidate);
            }
        }
        runners_up.truncate(MAX_RUNNERS_UP);
        let measure = |rule, rows| Accuracy::measure(expression(rule), data, rows);
        let held_out = study.holdout.as_ref().map(|holdout| measure(&holdout.rule, &holdout.rows));
        let best = measure(&study.fit.formula.rule, &all_rows);
        let short =
            study.short_curve.clone().map(|curve| Accuracy::measure(curve, data, &all_rows));
        let tests = study.extrapolations.iter();
        let beyond =
            tests.map(|test| (test, Accuracy::measure(test.curve.clone(), data, &test.rows)));
        Self {
            data,
            study,
            generation,
            best,
            held_out,
            short,
            beyond: beyond.collect(),
            runners_up,
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let Evidence { ranges, thresholds, alternatives, .. } = &self.study.fit.formula.evidence;
        let poles =
            self.study.poles.iter().map(|pole| json!({"input": pole.feature, "at": pole.at}));
        let beyond = self.beyond.iter().map(|(test, accuracy)| {
            let mut object = accuracy.to_json();
            object["input"] = json!(test.feature);
            object["above"] = json!(test.above);
            object
        });
        let best = self.best.to_json();
        let mut object = json!({
            "formula": best["formula"],
            "nodes": best["nodes"],
            "target": self.data.target.name,
            "rule": self.rule().0,
            "error": best["error"],
            "held_out": self.held_out.as_ref().map(Accuracy::to_json),
            "beyond": beyond.collect::<Value>(),
            "short": self.short.as_ref().map(Accuracy::to_json),
            "rows_left_out": self.data.rows_left_out,
            "ranges": ranges,
            "thresholds": thresholds,
            "poles": poles.collect::<Value>(),
            "rivals": alternatives,
            "stop": self.stop().0,
            "runners_up": self.runners_up.iter().map(Accuracy::to_json).collect::<Value>(),
        });
        if let Some(generation) = self.generation {
            object["validation"] = object["held_out"].take();
            object["generation"] = json!(generation);
        }
        object
    }

    /// The name of the kind of rule, and what it means.
    fn rule(&self) -> (&'static str, String) {
        let formula = &self.study.fit.formula;
        match formula.rule {
            Rule::Exact(_) => ("exact", "it gives every row".into()),
            Rule::Mostly { .. } => {
                let share = percent(formula.evidence.explained);
                ("mostly", format!("it gives {share} of the rows exactly"))
            }
            Rule::Noisy { .. } => {
                ("noisy", format!("90% of the rows lie within {}", self.spread()))
            }
            Rule::Chance(_) => ("chance", "it is the probability of true".into()),
            Rule::Random(_) => {
                ("random", "no input explains the target, so this is a typical value".into())
            }
        }
    }

    /// Describes how close 90% of the rows come to the formula. Ratios are used unless some are
    /// negative or undefined, or they all round to the same text; then it is a distance.
    fn spread(&self) -> String {
        let Self { data, best: Accuracy { expr, .. }, .. } = self;
        let features = data.features_read_by(expr);
        let mut ratios = Vec::new();
        let mut distances = Vec::new();
        let mut are_ratios_valid = true;
        for row in (0..data.rows()).step_by(data.rows().div_ceil(MAX_SPREAD_ROWS)) {
            let observed = data.target.cells[row].number();
            let predicted = evaluate(expr, &features, row).number();
            are_ratios_valid &= predicted != 0.0 && observed / predicted >= 0.0;
            ratios.push(observed / predicted);
            distances.push((observed - predicted).abs());
        }
        let percentile = |values: &mut [f64], percent: usize| {
            number(*values.select_nth_unstable_by(values.len() * percent / 100, f64::total_cmp).1)
        };
        let [low, high] = [5, 95].map(|percent| percentile(&mut ratios, percent));
        if are_ratios_valid && low != high {
            return format!("{low} to {high} times it");
        }
        format!("{} of it", percentile(&mut distances, 90))
    }

    /// The name of the reason why the search stopped, and what it means.
    fn stop(&self) -> (&'static str, &'static str) {
        match self.study.fit.stop {
            Stop::ExactFit => ("exact_fit", "at an exact fit"),
            Stop::Stalled => ("stalled", "when the search made no more progress"),
            Stop::Interrupted => ("interrupted", "when interrupted; this is the best so far"),
            Stop::OutOfBudget => {
                ("out_of_budget", "at the end of the budget; a higher --effort may find more")
            }
        }
    }

    /// Whether the error of a test on the largest values is much more than noise.
    fn is_far_off(&self, beyond: &Accuracy) -> bool {
        let usual = self.short.as_ref().unwrap_or(&self.best).median.unwrap_or(0.0);
        beyond.median.is_some_and(|median| median > BAD_ERROR.max(BAD_ERROR_RATIO * usual))
    }

    /// Writes the labelled lines below the formula.
    fn write_evidence(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |label: &str, text: &str| writeln!(f, "{label:11}{text}");
        let error = |of: &Accuracy| format!("{of} on {}", count(of.rows as u64, "row"));
        let (rule, meaning) = self.rule();
        line("rule", &format!("{rule}: {meaning}"))?;
        line("error", &error(&self.best))?;
        match (&self.held_out, self.generation) {
            (Some(validation), Some(_)) => line("validation", &error(validation))?,
            (None, Some(_)) => {}
            (None, None) => line("held out", "nothing, as there are too few rows")?,
            (Some(same), None) if same.expr == self.best.expr => line("held out", &error(same))?,
            (Some(other), None) => {
                line("held out", &format!("{}, by the formula found without them:", error(other)))?;
                line("", &other.expr.to_string())?;
            }
        }
        if let Some(short) = &self.short {
            line("short", &short.expr.to_string())?;
            line("", &format!("{}; the formula has this trend beyond the ranges", error(short)))?;
        }
        for (Extrapolation { feature, above, .. }, accuracy) in &self.beyond {
            let curve = if self.short.is_some() { "the short curve" } else { "the curve" };
            let rows = format!("{} with {feature} above {above}", error(accuracy));
            line("beyond", &format!("{rows}, by {curve} fitted without them"))?;
            if self.is_far_off(accuracy) {
                line("", &format!("so measure a larger {feature} rather than predict it"))?;
            }
        }
        let Evidence { ranges, thresholds, alternatives, .. } = &self.study.fit.formula.evidence;
        for range in ranges {
            line("range", &format!("{} from {} to {}", range.input, range.min, range.max))?;
        }
        for gap in thresholds {
            line("threshold", &format!("{} between {} and {}", gap.input, gap.below, gap.above))?;
        }
        for pole in &self.study.poles {
            line("pole", &format!("unbounded near {} = {}", pole.feature, pole.at))?;
        }
        for alternative in alternatives {
            line("as good", &alternative.to_string())?;
        }
        line("stopped", self.stop().1)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} = {}\n", self.data.target.source, self.best.expr)?;
        self.write_evidence(f)?;
        if self.runners_up.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(3);
        table.row(["nodes", "error", "simpler formula"]);
        for accuracy @ Accuracy { expr, .. } in &self.runners_up {
            table.row([expr.node_count().to_string(), accuracy.to_string(), expr.to_string()]);
        }
        write!(f, "\n{table}")
    }
}

/// The expression of a rule. If no feature explains the target, it is the mode or the median.
fn expression(rule: &Rule) -> Expr {
    let Rule::Random(values) = rule else {
        return rule.expr().cloned().unwrap_or(Expr::Number(0.0));
    };
    let mode = values.outcomes().iter().max_by(|a, b| a.1.total_cmp(&b.1));
    if let Some((category @ Scalar::Category(_), _)) = mode {
        return category.clone().into();
    }
    match values.quantile(0.5) {
        // A distribution averages neighbouring values, which adds digits that no row had.
        &Scalar::Number(median) if median.fract() != 0.0 => {
            Expr::Number(format!("{median:.4e}").parse().unwrap_or(median))
        }
        median => median.clone().into(),
    }
}
