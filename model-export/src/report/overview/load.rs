//! The greatest rate, and the curve of response time over load.

use maud::{Markup, html};
use seffer_model::units::{count, number};
use seffer_model::{LoadPrediction, LoadedTimes, PredictError, Simulation};

use super::folded_after;
use crate::plot::{Axis, Layer, Plot, Unit};
use crate::report::page::Analysis;
use crate::report::{Operation, Report, prose};

/// All operations are simulated in one mix, so further curves would tell little more.
const MAX_CURVES: usize = 3;
const TAIL: u8 = 99;

pub(super) fn section(report: &Report, analyses: &[Analysis]) -> Markup {
    let mut cards = Vec::new();
    for entry in report.entries().into_iter().take(MAX_CURVES) {
        let simulation = report.model.simulation(&report.question(entry));
        cards.push(card(entry, &analyses[entry.position], &simulation));
        if !simulation.is_ok_and(|it| it.capacity().bound().is_some()) {
            break;
        }
    }
    html! { section #load { h2 { "Response time over load" } (folded_after(1, &cards, "curve")) } }
}

fn card(
    entry: &Operation,
    analysis: &Analysis,
    simulation: &Result<Simulation, PredictError>,
) -> Markup {
    let recorded = [entry.behaviour.outside_rate, entry.behaviour.mean_seconds];
    html! {
        article.panel {
            h3 { (entry.link()) }
            @match simulation {
                Ok(simulation) => {
                    (curve(simulation, entry.is_entry().then_some(("mean as recorded", recorded))))
                    @if simulation.capacity().bound().is_none() {
                        p.note {
                            "Without a limit there is no curve. Record at a higher load, or with " code { "pid" } " for CPU time, or "
                            a href={ "#" (entry.anchor()) "-ask" } { "ask about a limit" } " such as " code { "workers(" (entry.id().component) ")" } "."
                        }
                    }
                    @let warnings = Vec::from_iter(analysis.doubts.iter().map(|doubt| &doubt.text).chain(simulation.warnings()));
                    @if !warnings.is_empty() {
                        details.warning {
                            summary { (count(warnings.len() as u64, "warning")) }
                            ul { @for warning in warnings { li { (prose(warning)) } } }
                        }
                    }
                },
                Err(error) => p.warning { "No prediction: " (error) },
            }
        }
    }
}

/// Writes the capacity, and draws the curve up to it with one named `point`, a rate and a time.
pub(in crate::report) fn curve(simulation: &Simulation, point: Option<(&str, [f64; 2])>) -> Markup {
    let capacity = simulation.capacity();
    html! {
        p.capacity { (capacity) }
        @if let Some(bound) = capacity.bound() {
            @match simulation.curve() {
                Ok(curve) => figure.curve {
                    (plot(&curve, bound.rate, point.map(|(_, point)| point)).to_html())
                    figcaption.note.key {
                        span.formula { "mean" } span.tail { "p" (TAIL) }
                        @if let Some((name, _)) = point { span.recorded { (name) } }
                        span.threshold { (number(bound.rate)) " a second" }
                    }
                },
                Err(error) => p.warning { "No curve: " (error) },
            }
        }
    }
}

fn plot(curve: &[LoadPrediction], greatest_rate: f64, point: Option<[f64; 2]>) -> Plot {
    let line = |time: fn(&LoadedTimes) -> Option<f64>| -> Vec<[f64; 2]> {
        curve.iter().filter_map(|it| Some([it.rate, time(it.times.as_ref()?)?])).collect()
    };
    let mean = line(|times| Some(times.mean.seconds));
    let tail = line(|times| Some(times.percentiles.get(&TAIL)?.seconds));
    let corners = [[0.0, 0.0], [greatest_rate, 0.0]];
    let all = mean.iter().chain(&tail).chain(&point).chain(&corners);
    let (rates, times): (Vec<_>, Vec<_>) = all.map(|[rate, time]| (*rate, *time)).unzip();
    Plot {
        x: Axis::new("requests a second", Unit::Plain, &rates),
        y: Axis::new("simulated response time", Unit::Seconds, &times),
        layers: vec![
            (Layer::Band(greatest_rate, greatest_rate), "var(--green)"),
            (Layer::Curve(tail), "var(--violet)"),
            (Layer::Curve(mean), "var(--orange)"),
            (Layer::Dots(Vec::from_iter(point)), "var(--blue)"),
        ],
        legend: Vec::new(),
    }
}
