//! Finds retries that multiply: a call is retried, and so is one that it makes in turn.
//!
//! ```text
//! Front:  repeat at most 3 times  back = Back/Get()  until back.status == "OK"
//! Back:   repeat at most 4 times  read = Db/Read()   until read.status == "OK"
//!
//! while Db/Read fails, one request calls it 3 * 4 = 12 times
//! ```

use std::collections::BTreeMap;

use seffer_proto::{OperationId, Scalar, Segment, Status};

use super::cost::{Estimator, FACTOR};
use super::{Cost, Finding, FindingKind, Tenfold, with_loops};
use crate::units::{count, number, percent};
use crate::{
    Action, Behaviour, Breakdown, Call, Distribution, Domain, Model, Question, Rule, Step,
};

/// For each operation so far, the longest chain of retries whose failure it may hand on.
#[derive(Default)]
pub(super) struct Chains<'a>(BTreeMap<&'a OperationId, Chain<'a>>);

#[derive(Clone)]
struct Chain<'a> {
    /// The limit on the attempts in each tier that retries, the outermost first.
    attempts: Vec<Option<u64>>,
    /// The operation that the innermost tier retries.
    target: &'a OperationId,
}

impl<'a> Chains<'a> {
    /// The findings of one behaviour, whose callees have been seen.
    pub(super) fn find(&mut self, estimator: &Estimator<'a>) -> Vec<Finding> {
        let behaviour = estimator.behaviour;
        let mut findings = Vec::new();
        let mut chains = Vec::new();
        for (step, loops) in with_loops(&behaviour.steps) {
            let Some(call) = step.action.as_call() else { continue };
            let below = self.0.get(&call.operation);
            let retry = loops.iter().rev().find_map(|it| Some((*it, attempts(it, call)?)));
            let Some((retry, limit)) = retry else {
                chains.extend(below.cloned());
                continue;
            };
            let mut chain =
                below.cloned().unwrap_or(Chain { attempts: Vec::new(), target: &call.operation });
            chain.attempts.insert(0, limit);
            if below.is_some() {
                findings.extend(describe(estimator, retry, step, &chain));
            }
            chains.push(chain);
        }
        if may_fail(behaviour)
            && let Some(longest) = chains.into_iter().max_by_key(|chain| chain.attempts.len())
        {
            self.0.insert(&behaviour.operation, longest);
        }
        findings
    }
}

/// The limit on the attempts, if `step` is a loop that goes on until `call` has some status.
fn attempts(step: &Step, call: &Call) -> Option<Option<u64>> {
    let Domain::Until { condition, at_most } = &step.action.as_loop()?.domain else { return None };
    let status = [call.name.clone(), "status".into()].map(Segment::Field);
    condition.variables().iter().any(|read| read.path.segments() == status).then_some(*at_most)
}

fn may_fail(behaviour: &Behaviour) -> bool {
    behaviour.walk().any(|step| match &step.action {
        Action::Return { status, .. } => status.rule != Rule::Exact(Status::OK.into()),
        _ => false,
    })
}

fn describe(estimator: &Estimator, retry: &Step, call: &Step, chain: &Chain) -> Option<Finding> {
    let Estimator { model, behaviour, .. } = *estimator;
    let mut statuses = model.predict(&statuses_of(chain.target)).ok()?.statuses;
    statuses.remove(&Status::OK);
    let failing: f64 = statuses.values().sum();

    // What failures cost is the time that the loop takes beyond that without any.
    let with_failures = |factor| {
        let changed = scale_failures(estimator.reached(), chain.target, &statuses, factor);
        estimator.breakdown(&changed, None).ok()
    };
    let without = with_failures(0.0)?.of_step(retry).seconds;
    let cost = |of: &Breakdown| Cost::of((of.of_step(retry).seconds - without).max(0.0), of);
    let now = estimator.now()?;

    let mut finding = Finding::new(FindingKind::NestedRetries, behaviour, &[retry], cost(now));
    let target = model.short_label(chain.target);
    finding.calls.push(chain.target.clone());
    finding.title = format!("retries of {target} multiply across {} tiers", chain.attempts.len());
    let factors =
        chain.attempts.iter().map(|it| it.map_or("unlimited".into(), |it| it.to_string()));
    let total = chain.attempts.iter().try_fold(1.0, |all, limit| Some(all * (*limit)? as f64));
    finding.formula = format!(
        "calls while it fails = {}{}",
        factors.collect::<Vec<_>>().join(" * "),
        total.map(|total| format!(" = {}", number(total))).unwrap_or_default()
    );
    finding.tenfold = with_failures(FACTOR)
        .map(|then| Tenfold { input: format!("the failures of {target}"), cost: cost(&then) });
    finding.evidence = format!(
        "{} of its calls failed, and the outer loop made {} attempts on average in {}",
        percent(failing.min(1.0)),
        number(now.of_step(call).runs / now.of_step(retry).runs.max(f64::MIN_POSITIVE)),
        count(behaviour.executions, "execution")
    );
    finding.advice = "retry in one tier only, or give the tiers one budget of retries".to_owned();
    if total.is_none() {
        let text =
            "the recording never reached the limit on the attempts of one tier, if it has one";
        finding.warnings.push(text.to_owned());
    }
    Some(finding)
}

fn statuses_of(operation: &OperationId) -> Question {
    Question { means_only: true, ..Question::new(operation.clone()) }
}

/// A copy of `model` in which `target` has `factor` times these `failures`, or else only failures.
fn scale_failures(
    model: &Model,
    target: &OperationId,
    failures: &BTreeMap<Status, f64>,
    factor: f64,
) -> Model {
    let failing: f64 = failures.values().sum();
    let factor = factor.min(1.0 / failing);
    let scaled = failures.iter().map(|(status, share)| (*status, share * factor));
    let all =
        scaled.chain([(Status::OK, 1.0 - failing * factor)]).filter(|(_, share)| *share > 0.0);
    let statuses = Distribution::of(all.map(|(status, share)| (Scalar::from(status), share)));
    let mut changed = model.clone();
    for behaviour in changed.behaviours.iter_mut().filter(|it| it.operation == *target) {
        behaviour.visit_mut(&mut |step| {
            if let (Action::Return { status, .. }, Some(statuses)) = (&mut step.action, &statuses) {
                *status = Rule::Random(statuses.clone()).into();
            }
        });
    }
    changed
}
