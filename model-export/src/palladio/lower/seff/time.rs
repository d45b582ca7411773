//! Lowers own time and transit time to resource demands.

use seffer_model::{Binary, Formula, Rule, StepId, Unary};

use super::{Precision, SeffBuilder};
use crate::palladio::OwnTime;
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, Resource};
use crate::palladio::stoex::{MAX_VARIABLE, Term, short};

impl SeffBuilder<'_, '_> {
    /// Splits own time into a CPU demand and a delay. They draw separately, which keeps the means.
    pub(super) fn lower_work(&mut self, step: &StepId, seconds: &Formula) {
        let cpu = self.cpu_share();
        if self.behaviour.warm_up.is_some() {
            self.assume(Assumption::NoWarmUp);
        }
        // A step's id says where it is, as `work-before-store` does.
        let (kind, place) = step.as_str().split_once('-').unwrap_or((step.as_str(), ""));
        let place = match place.strip_prefix("before-end") {
            Some(number) if self.behaviour.calls().next().is_some() => format!("at end{number}"),
            Some(number) => format!("in {}{number}", self.signature_name()),
            None => place.to_owned(),
        };
        let is_split = 0.0 < cpu && cpu < 1.0;
        let latency = self.latencies.at(step);
        let parts = [("compute", Resource::Cpu, cpu), ("wait", Resource::Delay, 1.0 - cpu)];
        for (part, resource, share) in parts {
            if share > 0.0 && !self.mode.replaying {
                let verb = if is_split && kind == "work" { part } else { kind };
                let seconds = self.lower_time(seconds, share);
                let seconds = match resource {
                    _ if latency == 0.0 => seconds,
                    Resource::Cpu if is_split => {
                        // The delay gives up the latency first, as far as it can.
                        let seconds = self.evaluate_once_unless_pmf(seconds);
                        seconds.map(|it| less(it.clone() / cpu, latency).binary(Binary::Min, it))
                    }
                    _ => seconds.map(|it| less(it, latency)),
                };
                let seconds = seconds.quantised().with_short_factors();
                self.emit(&format!("{verb} {place}"), ActionKind::Demand { resource, seconds });
            }
        }
    }

    fn evaluate_once_unless_pmf(&mut self, seconds: Term) -> Term {
        if matches!(seconds, Term::Pmf(_)) {
            seconds
        } else {
            self.evaluate_once("seconds", seconds.quantised())
        }
    }

    /// Appends a delay that is no step of its own.
    pub(super) fn emit_delay(&mut self, name: &str, seconds: Term) {
        if seconds != 0.0.into() && !self.mode.replaying {
            let seconds = seconds.quantised().with_short_factors();
            self.emit_auxiliary(name, ActionKind::Demand { resource: Resource::Delay, seconds });
        }
    }

    /// Returns the share of own time that is a demand on the processor.
    fn cpu_share(&mut self) -> f64 {
        let component = self.lowering.limits.get(&self.behaviour.operation.component);
        let on_cores = component.and_then(|it| it.cpu(self.behaviour));
        let (share, assumption) = match (self.behaviour.cpu_share, self.lowering.own_time) {
            (Some(share), _) => (short(share.min(1.0)), Assumption::TimeAsMeasured),
            (None, _) if let Some((_, share)) = on_cores => (share, Assumption::TimeOnCores),
            (None, OwnTime::Delay) => (0.0, Assumption::TimeAsDelay),
            (None, OwnTime::Cpu) => (1.0, Assumption::TimeAsCpu),
        };
        self.lowering.assumptions.add(assumption);
        if self.behaviour.cpu_includes_idling {
            self.assume(Assumption::IdleCpu);
        }
        if self.behaviour.cpu_share.is_some_and(|share| share > 1.0) {
            self.assume(Assumption::CappedCpu);
        }
        share
    }

    /// Lowers a `share` of a time, which becomes 0 where it is negative, infinite or undefined.
    pub(super) fn lower_time(&mut self, formula: &Formula, share: f64) -> Term {
        // The scatter stays outside the test, which then needs no variable for its draw.
        let (seconds, factor) = match &formula.rule {
            Rule::Noisy { typical, ratio } => (
                self.lower_to(Precision::Mean, &Rule::Exact(typical.clone()).into()),
                Term::pmf(ratio.outcomes().iter().cloned()),
            ),
            _ => (self.lower_to(Precision::Mean, formula), 1.0.into()),
        };
        let factor = factor.map(|factor| factor.unary(Unary::Hinge) * share);
        let seconds = if seconds.is_finite() {
            seconds.map(|seconds| seconds.unary(Unary::Hinge))
        } else {
            let seconds = self.evaluate_once("seconds", seconds);
            let is_finite = seconds.clone().binary(Binary::Less, MAX_VARIABLE);
            is_finite.if_else(seconds.unary(Unary::Hinge), 0.0)
        };
        seconds.times_draw(factor)
    }
}

fn less(seconds: Term, latency: f64) -> Term {
    (seconds - short(latency)).unary(Unary::Hinge)
}
