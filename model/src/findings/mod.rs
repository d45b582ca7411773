//! Finds what is slow or will not scale, and says what it costs.
//!
//! Each kind of finding has a detector, which reads the steps of the behaviours. What a finding
//! costs comes from the interpreter: once for the recorded requests, and once for ten times the
//! input that drives it.

mod bottleneck;
mod connections;
mod cost;
mod effects;
mod growth;
mod independent;
mod per_element;
mod repeated;
mod retries;
mod superlinear;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;

use seffer_proto::OperationId;

use crate::{Behaviour, Model, Step, StepId, Topic, Walk};
use cost::Estimator;

/// Something that makes an operation slow, or will as its input or load grows.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The pattern that was found.
    pub kind: FindingKind,
    /// The operation that it is in.
    pub operation: OperationId,
    /// Whether it is only known to be somewhere in that operation's component. The operation is then
    /// the one in which it would cost most.
    pub is_of_component: bool,
    /// The steps of that operation's behaviour that it is about, if any.
    pub steps: Vec<StepId>,
    /// The operations that those steps call.
    pub calls: Vec<OperationId>,
    /// What was found, in a few words and without the operation's name.
    pub title: String,
    /// What it grows with.
    pub formula: String,
    /// Its cost for the recorded requests.
    pub now: Cost,
    /// Its cost at ten times the input that drives it, if one does.
    pub tenfold: Option<Tenfold>,
    /// The most seconds that running its calls together would take off a mean response time.
    pub saving: Option<f64>,
    /// What the recording showed.
    pub evidence: String,
    /// What to do about it.
    pub advice: String,
    /// Each reason not to rely on it.
    pub warnings: Vec<String>,
}

/// The patterns that are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    /// A loop makes calls for each element, as in an N+1 query.
    CallPerElement,
    /// Calls or own time grow faster than an input does.
    SuperlinearGrowth,
    /// Calls wait for each other, though none reads another's reply.
    IndependentCalls,
    /// An execution sends the same request again, and gets the same reply.
    RepeatedCalls,
    /// A call is retried whose callee retries too.
    NestedRetries,
    /// A component opens a connection for most calls.
    ConnectionPerCall,
    /// A limit on workers, cores or connections sets the greatest rate.
    Bottleneck,
}

/// A part of an operation's mean response time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// The time for which the reply is delayed. It is infinite if a queue grows without end.
    pub seconds: f64,
    /// That time's share of the response time.
    pub share: f64,
}

/// The cost of a finding at ten times one input.
#[derive(Clone, Debug, PartialEq)]
pub struct Tenfold {
    /// The input, such as `len(items)`.
    pub input: String,
    /// The cost then.
    pub cost: Cost,
}

impl Model {
    /// All findings, ranked by the time that they cost all recorded executions together. Those for
    /// which only an upper bound is known come last.
    pub fn findings(&self) -> Vec<Finding> {
        self.findings_with_progress(|_, _| {})
    }

    /// Like [`findings`](Self::findings). `progress` is told how many operations are done, of how many.
    pub fn findings_with_progress(&self, progress: impl Fn(usize, usize)) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut terms = superlinear::Terms::default();
        let mut chains = retries::Chains::default();
        for (done, behaviour) in self.callees_first().into_iter().enumerate() {
            progress(done, self.behaviours.len());
            let estimator = Estimator::new(self, behaviour);
            let steep = terms.find(&estimator);
            // A loop whose calls grow faster than linear has that finding alone.
            let steps = steep.iter().filter(|it| !it.calls.is_empty()).flat_map(|it| &it.steps);
            let steps = BTreeSet::from_iter(steps);
            let covered = behaviour.walk().filter(|step| steps.contains(&step.id)).flat_map(walk);
            let covered = BTreeSet::from_iter(covered.map(|step| &step.id));
            let is_separate = |finding: &Finding| !covered.contains(&finding.steps[0]);
            findings.extend(per_element::find(&estimator).into_iter().filter(is_separate));
            findings.extend(steep);
            findings.extend(independent::find(&estimator));
            findings.extend(repeated::find(&estimator));
            findings.extend(chains.find(&estimator));
            findings.extend(connections::find(&estimator));
        }
        findings.extend(bottleneck::find(self));

        let total_seconds = |finding: &Finding| {
            let behaviour = self.behaviour(&finding.operation);
            let executions = behaviour.map_or(0, |it| it.executions + it.left_out).max(1);
            finding.saving_or_cost() * executions as f64
        };
        findings.sort_by(|a, b| total_seconds(b).total_cmp(&total_seconds(a)));
        findings.sort_by_key(|finding| finding.kind.has_upper_bound_as_cost());
        connections::keep_costliest(&mut findings);
        findings
    }
}

impl FindingKind {
    /// Whether the cost of such a finding is not measured, but only bounded from above.
    pub fn has_upper_bound_as_cost(self) -> bool {
        self == Self::ConnectionPerCall
    }
}

impl Finding {
    /// A finding about `steps` of `behaviour`, with that behaviour's doubts and no text yet.
    fn new(kind: FindingKind, behaviour: &Behaviour, steps: &[&Step], now: Cost) -> Self {
        let doubts = behaviour.doubts.iter().cloned().chain(behaviour.too_few_executions());
        let doubts = doubts.filter(|doubt| doubt.about != Topic::Load);
        Self {
            kind,
            operation: behaviour.operation.clone(),
            is_of_component: false,
            steps: steps.iter().map(|step| step.id.clone()).collect(),
            calls: callees(steps.iter().flat_map(|step| walk(step))),
            title: String::new(),
            formula: String::new(),
            now,
            tenfold: None,
            saving: None,
            evidence: String::new(),
            advice: String::new(),
            warnings: doubts.map(|doubt| doubt.text).collect(),
        }
    }

    /// Calls that are only needed at the same time cost no more than their overlap would save.
    fn saving_or_cost(&self) -> f64 {
        match (self.kind, self.saving) {
            (FindingKind::IndependentCalls, Some(saving)) => saving,
            _ => self.now.seconds,
        }
    }

    /// Whether it takes at least this share of the response time, now or at ten times its input.
    fn reaches(&self, share: f64) -> bool {
        self.now.share >= share || self.tenfold.as_ref().is_some_and(|it| it.cost.share >= share)
    }
}

/// `step` and all that is inside it.
fn walk(step: &Step) -> Walk<'_> {
    Walk::new(std::slice::from_ref(step))
}

/// The operations that `steps` themselves call, each once.
fn callees<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<OperationId> {
    let mut seen = BTreeSet::new();
    let called = steps.into_iter().filter_map(|step| Some(&step.action.as_call()?.operation));
    called.filter(|callee| seen.insert(*callee)).cloned().collect()
}

/// Each step of `steps` at any depth, with the loops around it from the outermost on.
fn with_loops(steps: &[Step]) -> Vec<(&Step, Vec<&Step>)> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = steps.iter().rev().map(|step| (step, Vec::new())).collect();
    while let Some((step, loops)) = pending.pop() {
        let mut inside = loops.clone();
        inside.extend(step.action.as_loop().map(|_| step));
        let inner = step.action.blocks().into_iter().flatten().rev();
        pending.extend(inner.map(|inner| (inner, inside.clone())));
        found.push((step, loops));
    }
    found
}
