//! Reports the limit that sets the greatest rate, if the recording showed one.

use seffer_proto::Name;

use super::cost::{Estimator, FACTOR};
use super::{Cost, Finding, FindingKind, Tenfold};
use crate::units::{number, percent, seconds};
use crate::{Bound, Breakdown, Limit, Model, Question, Resource, Simulation, Traffic};

pub(super) fn find(model: &Model) -> Option<Finding> {
    let behaviour = model.busiest_limited_entry()?;
    let simulation = model.simulation(&Question::new(behaviour.operation.clone())).ok()?;
    let Bound { rate: greatest, limit } = simulation.capacity().greatest.as_ref()?;
    let rate = behaviour.outside_rate;
    let estimator = Estimator::new(model, behaviour);
    let mut finding = estimator.finding(FindingKind::Bottleneck, &[], &[], |time| time.waiting)?;

    let (component, served) = (&limit.component, served_by(limit));
    // The first of those that it reaches is the behaviour itself.
    let reached = model.reachable(&behaviour.operation).into_iter().skip(1);
    let reached = reached.map(|it| &it.operation);
    finding.calls = reached.filter(|it| it.component == *served).cloned().collect();
    finding.title = format!("{component} is the bottleneck ({limit})");
    let total = limit.size * f64::from(limit.replicas);
    finding.formula = format!(
        "greatest rate = {} / {} per request = {} a second",
        number(total),
        seconds(total / greatest),
        number(*greatest)
    );
    finding.tenfold = waiting_at(&simulation, estimator.now()?, FACTOR * rate)
        .map(|cost| Tenfold { input: "the rate".to_owned(), cost });
    let load = format!(
        "{} a second or {} of that rate",
        number(rate),
        percent((rate / greatest).min(1.0))
    );
    let mut behaviours = model.behaviours.iter().filter(|it| it.operation.component == *component);
    finding.evidence = if behaviours.any(|it| it.waiting.is_some()) {
        format!(
            "requests waited in {component} in the recording, at {load}; the cost is all waiting"
        )
    } else {
        format!("the model sets this limit, but no request was seen to wait for it, at {load}")
    };
    finding.advice = format!(
        "raise the limit, or shorten the time that a request holds it; `seffer predict --rate R --set '{}=N'` tells \
         what that gains",
        setting(limit)
    );
    finding.warnings.extend_from_slice(simulation.warnings());
    Some(finding)
}

/// The time that a request waits at `rate`, which has no end if the system cannot keep up.
fn waiting_at(simulation: &Simulation, recorded: &Breakdown, rate: f64) -> Option<Cost> {
    let Some(times) = simulation.run(Traffic::Rate(rate)).ok()?.times else {
        return Some(Cost { seconds: f64::INFINITY, share: 1.0 });
    };
    let loaded = recorded.clone().with_total(times.mean.seconds);
    Some(Cost::of(loaded.waiting, &loaded))
}

/// The component whose calls have to wait.
fn served_by(limit: &Limit) -> &Name {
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
