//! A generative model of a component's executions, which says how well a call continues a track.
//!
//! The likelihood of a call is the product of three terms:
//!
//! ```text
//! P(its operation | the track so far)        a decision tree on the track's features
//! p(its gap | the previous operation, its own)
//! P(its values | the track) / P(its values)  the fields that it copies
//! ```
//!
//! The end of an execution has the first two. A call that no execution made has the intensity of
//! the [`background`].

mod background;
mod copies;
mod features;
mod gaps;
mod outlook;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::lookahead::Step;
use super::observation::{Layouts, ONE, Observation};
use super::sample::Sample;
use super::track::{Field, Owner, Track};
use super::traffic::TimerSigns;
use crate::hash::thinned;
use background::Background;
use copies::{CopiedField, Target};
use features::Feature;
use gaps::{GapDensity, Tempering};
use outlook::Outlook;
use tree::{Table, Tree};

/// A tree is grown from about this many examples at most.
const MAX_TREE_ROWS: usize = 2000;
/// A model that is fitted to fewer calls of an operation only repeats its own guesses about them.
const ENOUGH_CALLS: usize = 12;
/// Until more is known, the typical gap is taken to be this share of the median execution.
const GAP_SHARE: f64 = 0.25;
/// In the first model, the likelihood of an operation's `n`th call falls with this power of `n`.
const SPREADING: f64 = 3.0;
/// An action or an overlap is odd if it is less probable than this.
const ODD: f64 = 1.0 / 32.0;
const LOG_ODD: f64 = -5.0 * std::f64::consts::LN_2;
/// An execution hangs if it is silent for this many times the duration at this rank.
const HUNG_FACTOR: u64 = 10;
const LONG_RANK: f64 = 0.99;

/// What an execution does next: it calls the operation with this number, or it ends.
type Action = Option<usize>;

/// What an execution did next, under some assignment of the calls.
pub(super) struct Example<'a> {
    pub(super) track: Track,
    /// The call that it made; none if it ended.
    pub(super) call: Option<&'a Observation>,
    pub(super) time: u64,
}

/// What a model is fitted to.
#[derive(Default)]
pub(super) struct Assignment<'a> {
    pub(super) examples: Vec<Example<'a>>,
    /// The calls without context, each with whether it is background traffic.
    pub(super) without_context: Vec<(&'a Observation, bool)>,
}

/// What is known of a component whatever the assignment.
pub(super) struct Priors<'a> {
    layouts: &'a Layouts,
    /// By the operation that is called.
    targets: BTreeMap<usize, Vec<Arc<Target>>>,
    timer_signs: BTreeMap<usize, TimerSigns>,
    inheriting_deadlines: BTreeSet<usize>,
    /// The operations of which the sample has enough calls.
    frequent: BTreeSet<usize>,
    /// In nanoseconds.
    typical_gap: f64,
}

/// How far training has come, which decides what a model may believe.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    /// The weight of the timing, from 0 to 1.
    pub(super) trust: f64,
    pub(super) timers: Timers,
}

/// Which timers a model allows for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timers {
    /// Those that call while nothing runs.
    Idle,
    /// All that are possible, so that each has a chance to win its calls from the executions.
    Suspected,
    /// Those that have won calls, and the periodic ones.
    Found,
}

pub(super) struct Model {
    /// By operation, and by whether the executions' messages are known.
    operations: BTreeMap<(usize, bool), OperationModel>,
    /// For the executions of an operation that the sample lacks.
    unseen: OperationModel,
    pub(super) background: Background,
    /// The operations that the sample calls often enough to learn from, or that copy a value.
    pub(super) familiar: BTreeSet<usize>,
    /// The operations whose calls inherit their deadlines.
    pub(super) inheriting_deadlines: BTreeSet<usize>,
}

struct OperationModel {
    /// By the operation that was called last.
    after: BTreeMap<Option<usize>, Continuations>,
    /// For a track whose last call was never seen in this operation.
    after_unseen: Continuations,
    /// By the operation that is called.
    copies: BTreeMap<usize, Vec<CopiedField>>,
    /// An execution hangs once it has neither called nor ended for this many nanoseconds.
    longest_silence: u64,
    /// Whether a call rather goes to an execution that has made fewer calls of its operation. The
    /// first model assumes so, as calls that fall at random would hide that each execution makes one.
    spreads_calls: bool,
}

/// How executions go on after a call of one operation, or after their start.
struct Continuations {
    /// The actions that were seen, sorted. Their positions are the classes of the tree, and the
    /// class after them stands for any one other action.
    actions: Vec<Action>,
    /// By class.
    gaps: Vec<GapDensity>,
    tree: Tree<Feature, Forecast>,
}

/// What follows the tracks in one leaf of a tree.
struct Forecast {
    /// By class.
    log_probabilities: Vec<f64>,
    outlook: Outlook,
}

/// A track with what the model expects of it.
pub(super) struct ScoredTrack<'m> {
    pub(super) track: Track,
    /// Its [`Outlook`], as a log density.
    pub(super) outlook: f64,
    /// Whether any of its calls is one that such a track seldom makes.
    has_oddity: bool,
    model: &'m OperationModel,
    continuations: &'m Continuations,
    forecast: &'m Forecast,
}

impl Example<'_> {
    fn action(&self) -> Action {
        self.call.map(|call| call.operation)
    }
}

impl<'a> Priors<'a> {
    /// `span` is the length of the recording in nanoseconds.
    pub(super) fn new(sample: &Sample, span: u64, layouts: &'a Layouts) -> Self {
        let mut executions = Vec::new();
        let mut calls = Vec::new();
        for step in sample.windows.iter().flatten() {
            match step {
                Step::Begin(execution) => executions.push(execution.as_ref()),
                Step::Call(call, _) | Step::CallFor(call, _) => calls.push(call.as_ref()),
                Step::End(..) => {}
            }
        }
        let mut targets = BTreeMap::new();
        let mut frequent = BTreeSet::new();
        for (operation, calls) in grouped(calls, |call| call.operation) {
            targets.insert(operation, Target::all(&calls, layouts));
            if calls.len() >= ENOUGH_CALLS {
                frequent.insert(operation);
            }
        }
        let median = duration_at(0.5, executions.into_iter()).unwrap_or(span);
        Self {
            layouts,
            targets,
            frequent,
            timer_signs: sample.traffic.timer_signs(span),
            inheriting_deadlines: sample.traffic.inheriting_deadlines(),
            typical_gap: GAP_SHARE * median.max(1) as f64,
        }
    }

    /// Whether a timer may have made any of the calls.
    pub(super) fn allow_timers(&self) -> bool {
        self.timer_signs.values().any(|signs| signs.is_possible)
    }

    /// How many actions an execution of the component can take.
    fn actions(&self) -> usize {
        self.timer_signs.len() + 1
    }
}

/// A quantile of the durations of some executions, as far as their ends are known.
fn duration_at<'a>(rank: f64, executions: impl Iterator<Item = &'a Observation>) -> Option<u64> {
    let ended = executions.filter(|execution| execution.served.end != Observation::UNKNOWN_END);
    let durations = ended.map(|it| it.served.end - it.served.start).sorted_unstable().collect_vec();
    durations.get((rank * durations.len() as f64) as usize).copied()
}

impl Model {
    pub(super) fn fit(assignment: &Assignment, priors: &Priors, stage: Stage) -> Self {
        let Assignment { examples, without_context } = assignment;
        let tempering = Tempering { trust: stage.trust, scale: priors.typical_gap };
        let operations: BTreeMap<_, _> =
            grouped(examples, |example| kind_of(example.track.execution()))
                .map(|(kind, examples)| (kind, OperationModel::fit(&examples, priors, tempering)))
                .collect();
        let mut familiar = priors.frequent.clone();
        for (&callee, fields) in operations.values().flat_map(|model| &model.copies) {
            if !fields.is_empty() {
                familiar.insert(callee);
            }
        }
        let mut unseen = OperationModel::fit(&[], priors, tempering);
        unseen.spreads_calls = examples.is_empty();
        Self {
            operations,
            familiar,
            unseen,
            inheriting_deadlines: priors.inheriting_deadlines.clone(),
            background: Background::fit(without_context, &priors.timer_signs, stage.timers),
        }
    }

    /// The track of an execution that has just begun.
    pub(super) fn begin(&self, execution: &Arc<Observation>) -> ScoredTrack<'_> {
        let model = self.operations.get(&kind_of(execution)).unwrap_or(&self.unseen);
        model.score(Track::new(execution))
    }
}

fn kind_of(execution: &Observation) -> (usize, bool) {
    (execution.operation, execution.has_messages())
}

impl OperationModel {
    fn fit(examples: &[&Example], priors: &Priors, tempering: Tempering) -> Self {
        let after = grouped(examples.iter().copied(), |example| example.track.previous)
            .map(|(previous, own)| (previous, Continuations::fit(&own, priors, tempering)));
        let mut copies = BTreeMap::new();
        for (action, calls) in grouped(examples.iter().copied(), Example::action) {
            if let Some(callee) = action {
                let fields = CopiedField::all(&priors.targets[&callee], &calls, priors.layouts);
                copies.insert(callee, fields);
            }
        }
        let ended = examples.iter().filter(|example| example.call.is_none());
        let long = duration_at(LONG_RANK, ended.map(|example| example.track.execution()));
        Self {
            after: after.collect(),
            after_unseen: Continuations::fit(&[], priors, tempering),
            copies,
            longest_silence: long.map_or(u64::MAX, |long| long.saturating_mul(HUNG_FACTOR)),
            spreads_calls: false,
        }
    }

    fn score(&self, track: Track) -> ScoredTrack<'_> {
        let continuations = self.after.get(&track.previous).unwrap_or(&self.after_unseen);
        let forecast = continuations.tree.leaf(|feature| feature.value(&track));
        let outlook = forecast.outlook.log_density(&track, track.latest_start);
        ScoredTrack { track, outlook, has_oddity: false, model: self, continuations, forecast }
    }
}

impl Continuations {
    fn fit(examples: &[&Example], priors: &Priors, tempering: Tempering) -> Self {
        let mut actions = Vec::new();
        let mut gaps = Vec::new();
        for (action, own) in grouped(examples.iter().copied(), Example::action) {
            actions.push(action);
            gaps.push(GapDensity::fit(own.iter().map(|it| it.track.gap_to(it.time)), tempering));
        }
        gaps.push(GapDensity::fit([], tempering));

        let rows = thinned(examples.iter().copied(), MAX_TREE_ROWS).collect_vec();
        let is_open = actions.len() > 1;
        let table = Table {
            columns: if is_open { features::columns(&rows, priors.layouts) } else { Vec::new() },
            classes: rows.iter().map(|row| class_of(row.action(), &actions)).collect(),
        };
        let forecast = |leaf: &[usize], probabilities: Vec<f64>| Forecast {
            log_probabilities: probabilities.into_iter().map(libm::log).collect(),
            outlook: Outlook::fit(leaf.iter().map(|&row| rows[row]), tempering),
        };
        let prior = vec![1.0 / priors.actions() as f64; actions.len() + 1];
        Self { tree: Tree::grow(&table, &prior, forecast), actions, gaps }
    }
}

fn class_of(action: Action, actions: &[Action]) -> usize {
    actions.binary_search(&action).unwrap_or(actions.len())
}

impl ScoredTrack<'_> {
    /// This track with one more call.
    pub(super) fn with(&self, call: &Arc<Observation>) -> Self {
        let has_oddity = self.has_oddity || self.is_odd(Some(call.operation), call.sent.start);
        ScoredTrack { has_oddity, ..self.model.score(self.track.with(call)) }
    }

    /// Whether the execution is an unusual one if it ends at `time` with these calls.
    pub(super) fn ends_oddly(&self, time: u64) -> bool {
        self.has_oddity || self.is_odd(None, time)
    }

    fn is_odd(&self, action: Action, time: u64) -> bool {
        let Continuations { actions, gaps, .. } = self.continuations;
        let class = class_of(action, actions);
        self.forecast.log_probabilities[class] < LOG_ODD
            || gaps[class].share_like(self.track.gap_to(time)) < ODD
    }

    /// Updates the outlook to the time `now`, and returns by how much that changes it.
    pub(super) fn wait_until(&mut self, now: u64) -> f64 {
        let before = self.outlook;
        self.outlook = self.forecast.outlook.log_density(&self.track, now);
        self.outlook - before
    }

    /// The log likelihood that `call` is the track's next action.
    pub(super) fn log_likelihood(&self, call: &Observation) -> f64 {
        let fields = self.model.copies.get(&call.operation).into_iter().flatten();
        let copies = fields.map(|field| libm::log(field.likelihood_ratio(&self.track, call)));
        let mut log_likelihood =
            self.log_likelihood_of(Some(call.operation), call.sent.start) + copies.sum::<f64>();
        if self.model.spreads_calls {
            let calls = Field { owner: Owner::Calls(call.operation), column: ONE };
            log_likelihood -= SPREADING * libm::log(1.0 + self.track.total(calls).sum);
        }
        log_likelihood
    }

    /// Whether the execution lasts or has been silent for so long that it is not like those of the model.
    pub(super) fn hangs(&self, now: u64) -> bool {
        let silence = self.track.gap_to(now);
        self.track.execution().served.end == Observation::UNKNOWN_END
            || !silence.overlaps && silence.nanoseconds > self.model.longest_silence
    }

    /// The log likelihood that the execution makes no more calls, and ends at `time`.
    pub(super) fn log_likelihood_of_end(&self, time: u64) -> f64 {
        self.log_likelihood_of(None, time)
    }

    fn log_likelihood_of(&self, action: Action, time: u64) -> f64 {
        let Continuations { actions, gaps, .. } = self.continuations;
        let class = class_of(action, actions);
        self.forecast.log_probabilities[class] + gaps[class].log_density(self.track.gap_to(time))
    }
}

/// Groups items by their keys, in the order of the keys.
fn grouped<'a, T, K: Ord>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (K, Vec<&'a T>)>
where
    T: 'a,
{
    let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups.into_iter()
}
