//! Reports the limit that sets the greatest rate, if the recording showed one.

use super::cost::{Estimator, FACTOR};
use super::{Cost, Finding, FindingKind, Tenfold};
use crate::units::{number, percent};
use crate::{Behaviour, Bound, Component, Limit, Model, Question, Resource, Simulation, Traffic};

pub(super) fn find(model: &Model) -> Option<Finding> {
    let (behaviour, simulation) = model.busiest_entry()?;
    let Bound { rate: greatest, limit } = simulation.capacity().greatest.as_ref()?;
    let rate = behaviour.outside_rate;
    let recorded = Estimator::new(model, behaviour).cost(|breakdown| breakdown.waiting)?;

    let mut finding = Finding::new(FindingKind::Bottleneck, behaviour, &[], recorded);
    let (component, served) = (&limit.component, served_by(limit));
    let reached = model.reachable(&behaviour.operation).into_iter().map(|it| &it.operation);
    let is_affected = |it: &&_| **it != behaviour.operation;
    finding.calls =
        reached.filter(is_affected).filter(|it| it.component == *served).cloned().collect();
    finding.title = format!("{component} is the bottleneck ({limit})");
    let total = limit.size * f64::from(limit.replicas);
    finding.formula = format!(
        "greatest rate = {} / {} per request = {} a second",
        number(total),
        crate::units::seconds(total / greatest),
        number(*greatest)
    );
    finding.tenfold = waiting_at(&simulation, model, behaviour, FACTOR * rate)
        .map(|cost| Tenfold { input: "the rate".to_owned(), cost });
    finding.evidence = format!(
        "requests waited for it in the recording, at {} a second or {} of that rate; the cost is \
         all waiting",
        number(rate),
        percent((rate / greatest).min(1.0))
    );
    finding.advice = format!(
        "give it more, or hold them for less time; `seffer predict --rate R --set '{}=N'` tells \
         what that gains",
        setting(limit)
    );
    finding.warnings.extend_from_slice(simulation.warnings());
    Some(finding)
}

impl Model {
    /// The operation with the most requests from outside among those that reach a limit, and the
    /// simulation of it beside all others.
    pub(crate) fn busiest_entry(&self) -> Option<(&Behaviour, Simulation)> {
        self.components.iter().find(|component| has_limit(component))?;
        let mut entries = Vec::from_iter(self.behaviours.iter().filter(|it| it.outside_rate > 0.0));
        entries.sort_by(|a, b| b.outside_rate.total_cmp(&a.outside_rate));
        let entry = entries.into_iter().find(|entry| self.reaches_limit(entry))?;
        Some((entry, self.simulation(&Question::new(entry.operation.clone())).ok()?))
    }

    /// Whether `behaviour` runs in, or calls, a component for which a limit was seen.
    pub(crate) fn reaches_limit(&self, behaviour: &Behaviour) -> bool {
        let mut reached = self.reachable(&behaviour.operation).into_iter();
        reached.any(|it| self.component(&it.operation.component).is_some_and(has_limit))
    }
}

fn has_limit(component: &Component) -> bool {
    component.workers.or(component.cores).is_some() || !component.pools.is_empty()
}

/// The time that a request waits at `rate`, which has no end if the system cannot keep up.
fn waiting_at(
    simulation: &Simulation,
    model: &Model,
    entry: &Behaviour,
    rate: f64,
) -> Option<Cost> {
    let Some(times) = simulation.run(Traffic::Rate(rate)).ok()?.times else {
        return Some(Cost { seconds: f64::INFINITY, share: 1.0 });
    };
    let loaded = Estimator::new(model, entry).now()?.clone().with_total(times.mean.seconds);
    Some(Cost::of(loaded.waiting, &loaded))
}

/// The component whose calls have to wait.
fn served_by(limit: &Limit) -> &seffer_proto::Name {
    match &limit.resource {
        Resource::Connections(callee) => callee,
        Resource::Workers | Resource::Cores => &limit.component,
    }
}

/// The name under which `predict` changes `limit`.
fn setting(Limit { component, resource, .. }: &Limit) -> String {
    match resource {
        Resource::Workers => format!("workers({component})"),
        Resource::Cores => format!("cores({component})"),
        Resource::Connections(callee) => format!("connections({component}, {callee})"),
    }
}
