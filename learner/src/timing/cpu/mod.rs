//! Estimates the CPU time of one execution from the readings of its component.
//!
//! By the service demand law, that is the CPU time that was used beyond idling, divided by the
//! number of executions: 0.1 cores at 10 requests a second are 10 ms each. This also holds under a
//! steady load, where a regression cannot tell idling from work. A regression on own time only
//! divides the total among a component's operations.

mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use seffer_gp::Factors;
use seffer_model::units::number;
use seffer_model::{Doubt, Topic};
use seffer_proto::{Name, OperationId};
use serde::{Deserialize, Serialize};

pub(crate) use windows::CpuWindows;

use crate::execution::seconds;
use windows::Window;

/// Idle use is measured over runs of idle windows, each of at least these seconds and at most so
/// many windows. A window without any CPU time may last a second.
const MIN_IDLE_SECONDS: f64 = 0.3;
const MAX_IDLE_WINDOWS: usize = 10;
/// Without idle windows, a regression gives the idle use if it explains this share of the variance.
/// A looser fit takes noise in the own times for idling.
const CLOSE_FIT: f64 = 0.8;
/// An operation's own coefficient is used if its standard error is below this share of it, or of
/// the component's mean.
const PRECISION: f64 = 0.25;
/// Past this variance inflation factor the mix of operations hardly varies, and only the noise in
/// their own times tells them apart.
const MAX_INFLATION: f64 = 30.0;
/// Idle use raises a doubt if it exceeds this share of all use.
const MUCH_IDLING: f64 = 0.15;

/// The CPU time that the readings give one operation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CpuDemand {
    /// The CPU seconds of one execution.
    pub(crate) seconds: f64,
    /// Whether `seconds` includes the component's idle use, because that is not known.
    pub(crate) includes_idling: bool,
    pub(crate) doubts: Vec<Doubt>,
}

impl CpuDemand {
    /// The CPU seconds per second of own time, to three digits, given an execution's mean own time.
    pub(crate) fn share_of(&self, own_seconds: f64) -> Option<f64> {
        let share = self.seconds / own_seconds;
        format!("{share:.2e}").parse().ok().filter(|share: &f64| share.is_finite())
    }
}

/// The readings of all replicas and recordings, by component.
#[derive(Default)]
pub(crate) struct CpuReadings(BTreeMap<Name, Component>);

#[derive(Default)]
struct Component {
    /// The windows from the first execution of each replica to its last.
    windows: Vec<Window>,
    /// The cores that it used in each run of idle windows.
    idle_cores: Vec<f64>,
    /// The cores that one replica may use, by the latest reading that says so.
    available_cores: Option<f64>,
}

impl CpuReadings {
    /// Adds a recording. If it `is_sampled`, a window without a kept execution need not be idle.
    pub(crate) fn add(&mut self, recording: CpuWindows, is_sampled: bool) {
        for (component, cores) in recording.available_cores {
            self.0.entry(component).or_default().available_cores = Some(cores);
        }
        for ((component, _), mut windows) in recording.replicas {
            let component = self.0.entry(component).or_default();
            // Clean-up follows an execution, so the next window counts as busy too.
            for at in (1..windows.len()).rev() {
                windows[at].is_busy |= windows[at - 1].is_busy;
            }
            let first = windows.iter().position(|window| window.is_busy).unwrap_or(0);
            let end = windows.iter().rposition(|window| window.is_busy).map_or(0, |last| last + 1);
            if is_sampled {
                for window in &mut windows[first..end] {
                    window.is_busy = true;
                }
            }
            let idle: Vec<&Window> = windows.iter().filter(|window| !window.is_busy).collect();
            let runs = idle.chunks(MAX_IDLE_WINDOWS);
            let runs = runs
                .filter(|run| run.iter().map(|it| it.seconds()).sum::<f64>() >= MIN_IDLE_SECONDS);
            component.idle_cores.extend(runs.map(|run| cores(run.iter().copied())));
            component.windows.extend(windows.drain(first..end));
        }
    }

    pub(crate) fn available_cores(&self, component: &Name) -> Option<f64> {
        self.0.get(component)?.available_cores
    }

    pub(crate) fn demands(&self) -> BTreeMap<OperationId, CpuDemand> {
        self.0.iter().flat_map(|(name, component)| component.demands(name)).collect()
    }
}

impl Component {
    fn demands(&self, name: &str) -> Vec<(OperationId, CpuDemand)> {
        let windows = &self.windows;
        let operations: BTreeSet<_> = windows.iter().flat_map(|w| w.work.keys()).collect();
        let work =
            |operation, window: &Window| window.work.get(operation).copied().unwrap_or_default();
        let own_times: Vec<Vec<f64>> = (operations.iter())
            .map(|&operation| windows.iter().map(|w| work(operation, w).own_seconds).collect())
            .collect();

        let all_cores = cores(windows.iter());
        let idle_cores = self.idle_cores(&own_times);
        let beyond_idling = |w: &Window| seconds(w.used) - idle_cores.unwrap_or(0.0) * w.seconds();
        let used: Vec<f64> = windows.iter().map(beyond_idling).collect();
        let idling = idle_cores.filter(|idle| *idle > MUCH_IDLING * all_cores).map(|idle| {
            let idle = number(idle);
            format!("{name} used {idle} cores when idle, which the CPU time of requests leaves out")
        });

        let mut demands = Vec::new();
        for (operation, (total, is_told_apart)) in zip(operations, divide(&own_times, &used)) {
            let executions: f64 = windows.iter().map(|w| work(operation, w).executions).sum();
            let mut doubts = Vec::from_iter(idling.clone());
            if !is_told_apart {
                doubts.push(format!(
                    "its CPU time could not be told from that of {name}'s other operations, and is \
                     taken to be like theirs; record it alone for a while"
                ));
            }
            let doubts = doubts.into_iter().map(|text| Doubt::new(Topic::Load, text)).collect();
            let seconds = total / executions;
            if seconds.is_finite() {
                let demand = CpuDemand { seconds, includes_idling: idle_cores.is_none(), doubts };
                demands.push((operation.clone(), demand));
            }
        }
        demands
    }

    /// The cores that one replica uses without any request, if the readings show that.
    fn idle_cores(&self, own_times: &[Vec<f64>]) -> Option<f64> {
        if !self.idle_cores.is_empty() {
            // The median is taken, as a process that has just started is busy without any request.
            let mut sorted = self.idle_cores.clone();
            sorted.sort_by(f64::total_cmp);
            return Some(sorted[(sorted.len() - 1) / 2]);
        }
        let lengths: Vec<f64> = self.windows.iter().map(Window::seconds).collect();
        let used: Vec<f64> = self.windows.iter().map(|window| seconds(window.used)).collect();
        let columns: Vec<&[f64]> =
            [&lengths].into_iter().chain(own_times).map(Vec::as_slice).collect();
        let with_work = regress(&columns, &used)?;
        let without = regress(&[&lengths], &used)?;
        let is_close = with_work.misfit() < (1.0 - CLOSE_FIT) * without.misfit();
        is_close.then(|| with_work.coefficients(|_, exact| exact)[0].max(0.0))
    }
}

/// Divides the CPU time that was `used` among the operations. Returns the seconds of each, and
/// whether its own times told it apart from the others.
fn divide(own_times: &[Vec<f64>], used: &[f64]) -> Vec<(f64, bool)> {
    let totals: Vec<f64> = own_times.iter().map(|column| column.iter().sum()).collect();
    let all_used = used.iter().sum::<f64>().max(0.0);
    if totals.len() == 1 {
        return vec![(all_used, true)];
    }
    let mean_share = all_used / totals.iter().sum::<f64>();
    let mut shares: Vec<Option<f64>> = vec![None; totals.len()];
    let columns: Vec<&[f64]> = own_times.iter().map(Vec::as_slice).collect();
    if let Some(fit) = regress(&columns, used) {
        let noise = fit.misfit() / (used.len() - columns.len()) as f64;
        let estimates = fit.coefficients(|_, exact| exact).into_iter().zip(fit.variances());
        for ((share, column), (estimate, variance)) in
            shares.iter_mut().zip(&columns).zip(estimates)
        {
            let inflation = variance * column.iter().map(|time| time * time).sum::<f64>();
            let is_precise = (variance * noise).sqrt() < PRECISION * estimate.max(mean_share);
            if is_precise && inflation < MAX_INFLATION {
                *share = Some(estimate.max(0.0));
            }
        }
    }
    let parts =
        shares.iter().zip(&totals).map(|(share, total)| share.unwrap_or(mean_share) * total);
    let scale = all_used / parts.clone().sum::<f64>().max(f64::MIN_POSITIVE);
    parts.zip(&shares).map(|(part, share)| (part * scale, share.is_some())).collect()
}

/// A least-squares fit, unless the columns are dependent or the rows too few to estimate the noise.
fn regress(columns: &[&[f64]], goal: &[f64]) -> Option<Factors> {
    const SPARE_ROWS: usize = 5;
    if goal.len() < columns.len() + SPARE_ROWS {
        return None;
    }
    Factors::new(columns, goal, &vec![1.0; goal.len()])
}

fn cores<'a>(windows: impl Iterator<Item = &'a Window> + Clone) -> f64 {
    let used: f64 = windows.clone().map(|window| seconds(window.used)).sum();
    used / windows.map(Window::seconds).sum::<f64>()
}
