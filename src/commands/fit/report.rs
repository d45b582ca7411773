//! The result of a search, as text and as JSON.

use std::fmt;

use seffer_gp::{Pole, Stop, Study};
use seffer_model::units::{count, number, percent};
use seffer_model::{Evidence, Expr, Formula, Rule};
use serde_json::{Value, json};

use super::accuracy::Accuracy;
use super::data::{Data, evaluate, expression};
use crate::table::Table;

/// The scatter around a formula is measured on at most so many rows.
const SPREAD_ROWS: usize = 20_000;

const MAX_RUNNERS_UP: usize = 4;

pub(super) struct Report<'a> {
    data: &'a Data,
    formula: &'a Formula,
    stop: Stop,
    poles: &'a [Pole],
    pub winner: Scored,
    /// The formula that was found without some rows, scored on those.
    trial: Option<Scored>,
    /// Each is smaller and less accurate than the one before it.
    runners_up: Vec<Scored>,
    /// Whether the rows of the trial are a validation set, which had a say in the formula.
    pub validated: bool,
}

pub(super) struct Scored {
    pub expr: Expr,
    accuracy: Accuracy,
}

impl Scored {
    fn new(expr: Expr, data: &Data, rows: impl Iterator<Item = usize>) -> Self {
        Self { accuracy: Accuracy::of(&expr, data, rows), expr }
    }

    fn to_json(&self) -> Value {
        json!({"formula": self.expr, "nodes": self.expr.nodes(), "error": self.accuracy.to_json()})
    }
}

impl<'a> Report<'a> {
    pub(super) fn new(study: &'a Study, data: &'a Data) -> Self {
        let on_all = |expr| Scored::new(expr, data, 0..data.rows());
        let mut runners_up: Vec<Scored> = Vec::new();
        for runner in study.runners_up.iter().cloned().map(on_all) {
            if runners_up.first().is_none_or(|last| runner.accuracy.mean < last.accuracy.mean) {
                runners_up.insert(0, runner);
            }
        }
        runners_up.truncate(MAX_RUNNERS_UP);
        let trial = (study.trial.as_ref())
            .map(|trial| Scored::new(expression(&trial.rule), data, trial.unseen.iter().copied()));
        let (formula, stop) = (&study.fit.formula, study.fit.stop);
        let winner = on_all(expression(&formula.rule));
        Self {
            data,
            formula,
            stop,
            poles: &study.poles,
            winner,
            trial,
            runners_up,
            validated: false,
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let Evidence { ranges, thresholds, rivals, .. } = &self.formula.evidence;
        json!({
            "formula": self.winner.expr,
            "nodes": self.winner.expr.nodes(),
            "target": self.data.target.name,
            "rule": self.rule().0,
            "error": self.winner.accuracy.to_json(),
            "held_out": self.trial.as_ref().map(Scored::to_json),
            "rows_left_out": self.data.left_out,
            "ranges": ranges,
            "thresholds": thresholds,
            "poles": self.poles.iter().map(|p| json!({"input": p.input, "at": p.at})).collect::<Vec<_>>(),
            "rivals": rivals,
            "stop": self.stop().0,
            "runners_up": self.runners_up.iter().map(Scored::to_json).collect::<Vec<_>>(),
        })
    }

    /// The name of the kind of rule, and what it means.
    fn rule(&self) -> (&'static str, String) {
        match &self.formula.rule {
            Rule::Exact(_) => ("exact", "it gives every row".into()),
            Rule::Mostly { .. } => {
                let share = percent(self.formula.evidence.explained);
                ("mostly", format!("it gives {share} of the rows exactly"))
            }
            Rule::Noisy { .. } => {
                ("noisy", format!("90% of the rows lie within {}", self.spread()))
            }
            Rule::Chance(_) => ("chance", "it is the probability of true".into()),
            _ => ("random", "no input explains the target, so this is a typical value".into()),
        }
    }

    /// How close 90% of the rows come: as ratios, or as a distance where those say little.
    fn spread(&self) -> String {
        let (expr, rows) = (&self.winner.expr, self.data.rows());
        let (inputs, cells) = (self.data.read_by(expr), &self.data.target.cells);
        let pair = |row| (cells.scalar(row).number(), evaluate(expr, &inputs, row).number());
        let pairs: Vec<_> = (0..rows).step_by(rows.div_ceil(SPREAD_ROWS)).map(pair).collect();
        let quantile = |of: fn(&(f64, f64)) -> f64, percent: usize| {
            let mut values: Vec<_> = pairs.iter().map(of).collect();
            number(*values.select_nth_unstable_by(pairs.len() * percent / 100, f64::total_cmp).1)
        };
        let [low, high] = [5, 95].map(|percent| quantile(|(y, typical)| y / typical, percent));
        if low != high && pairs.iter().all(|(y, typical)| y / typical >= 0.0 && *typical != 0.0) {
            return format!("{low} to {high} times it");
        }
        format!("{} of it", quantile(|(y, typical)| (y - typical).abs(), 90))
    }

    /// The name of the reason to stop, and what it means.
    fn stop(&self) -> (&'static str, &'static str) {
        match self.stop {
            Stop::ExactFit => ("exact_fit", "at an exact fit"),
            Stop::Stalled => ("stalled", "when the search made no more progress"),
            Stop::Interrupted => ("interrupted", "when interrupted; this is the best so far"),
            _ => ("out_of_budget", "at the end of the budget; a higher --effort may find more"),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let error = |Scored { accuracy, .. }: &Scored| {
            format!("{accuracy} on {}", count(accuracy.rows as u64, "row"))
        };
        let (rule, meaning) = self.rule();
        let mut facts =
            vec![("rule", format!("{rule}: {meaning}")), ("error", error(&self.winner))];
        match &self.trial {
            trial if self.validated => facts.extend(trial.iter().map(|t| ("validation", error(t)))),
            None => facts.push(("held out", "nothing, as there are too few rows".into())),
            Some(trial) if trial.expr == self.winner.expr => facts.push(("held out", error(trial))),
            Some(trial) => {
                facts.push((
                    "held out",
                    format!("{}, by the formula found without them:", error(trial)),
                ));
                facts.push(("", trial.expr.to_string()));
            }
        }
        let Evidence { ranges, thresholds, rivals, .. } = &self.formula.evidence;
        let ranges = ranges.iter().map(|r| format!("{} from {} to {}", r.input, r.min, r.max));
        facts.extend(ranges.map(|text| ("range", text)));
        let gaps =
            thresholds.iter().map(|t| format!("{} between {} and {}", t.input, t.below, t.above));
        facts.extend(gaps.map(|text| ("threshold", text)));
        let poles = self.poles.iter().map(|p| format!("unbounded near {} = {}", p.input, p.at));
        facts.extend(poles.map(|text| ("pole", text)));
        facts.extend(rivals.iter().map(|rival| ("as good", rival.to_string())));
        facts.push(("stopped", self.stop().1.into()));
        facts
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} = {}\n", self.data.target.source, self.winner.expr)?;
        for (label, text) in self.facts() {
            writeln!(f, "{label:11}{text}")?;
        }
        if self.runners_up.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(3);
        table.row(["nodes", "error", "simpler formula"]);
        for Scored { expr, accuracy } in &self.runners_up {
            table.row([expr.nodes().to_string(), accuracy.to_string(), expr.to_string()]);
        }
        write!(f, "\n{table}")
    }
}
