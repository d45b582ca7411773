//! Follows the executions of one replica by multiple hypothesis tracking, which is a beam search
//! over the assignments of calls to executions.
//!
//! A hypothesis picks one track for each running execution. Hypotheses share their tracks, so each
//! track is scored once:
//!
//! ```text
//!                 execution A     execution B     weight
//! hypothesis 0    Get(7) Put      Get(9)          0.9
//! hypothesis 1    Get(7)          Get(9) Put      0.1
//! ```
//!
//! Each step extends every hypothesis in every possible way, joins those that come to the same
//! state, and keeps a bounded number of them. The [`Lattice`] remembers the way back. Verdicts are
//! given whenever only one hypothesis is left.

use std::sync::Arc;

use super::lattice::{Choice, Lattice, LatticeArc, Outcome, Verdict};
use super::lookahead::Step;
use super::model::{Model, ScoredTrack};
use super::observation::Observation;
use super::pruning::resample;
use crate::attribution::context::Candidates;
use crate::attribution::routes::NumberMap;
use crate::hash::Random;

/// A hypothesis is dropped if it has less than this share of the best one's weight.
const MIN_WEIGHT: f64 = 1e-6;
/// A call is added to no track whose log weight with it is this far below the best one's.
const GATE: f64 = 20.0;
/// A call is offered to at most this many executions, which are those that began last.
const MAX_CANDIDATES: usize = 256;
/// The best hypothesis is taken for true once the lattice has this many arcs.
const MAX_ARCS: usize = 1 << 18;

pub(super) struct Beam<'m> {
    model: &'m Model,
    width: usize,
    choice: Choice,
    random: Random,
    /// Sorted by number.
    running: Vec<Running<'m>>,
    hypotheses: Vec<Hypothesis>,
    lattice: Lattice,
    /// The verdicts that have not been taken yet.
    verdicts: Vec<Verdict>,
    /// The position of each state among the next hypotheses. It is kept only for its capacity.
    positions: NumberMap<u64, usize>,
}

#[derive(Clone, Copy)]
struct Hypothesis {
    /// Its probability. The weights add up to 1.
    weight: f64,
    /// The exclusive or of its tracks' state hashes, but for a part that all hypotheses share.
    state: u64,
}

/// An execution, with the tracks that the hypotheses have for it.
struct Running<'m> {
    number: usize,
    tracks: Vec<ScoredTrack<'m>>,
    /// The position of each hypothesis's track. It is empty if there is only one track.
    picks: Vec<u16>,
    /// The probability that its true track has not been dropped.
    confidence: f64,
    /// Whether the beam has been cut down to its width while it had several tracks.
    was_pruned: bool,
}

/// How well a call continues a track.
struct Fit {
    log_likelihood: f64,
    /// The same with the probability of the track itself.
    log_weight: f64,
}

/// One way in which a step may go, for the hypotheses that have a certain track.
struct Extension<'m> {
    outcome: Outcome,
    log_likelihood: f64,
    /// What it does to a hypothesis's state.
    state_change: u64,
    /// The track that takes the place of that one.
    track: Option<ScoredTrack<'m>>,
}

/// The extensions that concern one execution, or none for background traffic.
struct Alternative {
    execution: Option<usize>,
    /// For each of its tracks, the position of its extension.
    extensions: Vec<Option<usize>>,
}

/// A hypothesis with an extension.
#[derive(Clone, Copy)]
struct Branch {
    from: usize,
    execution: Option<usize>,
    extension: usize,
    weight: f64,
}

/// The branches that come to one state.
#[derive(Clone, Copy)]
struct Successor {
    hypothesis: Hypothesis,
    /// The heaviest branch, whose tracks stand for all.
    branch: Branch,
}

impl<'m> Beam<'m> {
    /// A beam of at most `width` hypotheses.
    pub(super) fn new(model: &'m Model, width: u16, choice: Choice, seed: u64) -> Self {
        Self {
            model,
            width: width.into(),
            choice,
            random: Random(seed),
            running: Vec::new(),
            hypotheses: vec![Hypothesis { weight: 1.0, state: 0 }],
            lattice: Lattice::default(),
            verdicts: Vec::new(),
            positions: NumberMap::default(),
        }
    }

    pub(super) fn step(&mut self, step: &Step) {
        match step {
            Step::Begin(call) => self.running.push(Running {
                number: call.number,
                tracks: vec![self.model.begin(call)],
                picks: Vec::new(),
                confidence: 1.0,
                was_pruned: false,
            }),
            Step::CallFor(call, parent) => self.add_given_call(call, *parent),
            Step::Call(call, candidates) => self.add_call(call, candidates),
            Step::End(number, time) => self.end(*number, *time),
        }
        if self.hypotheses.len() == 1 || self.lattice.arcs() > MAX_ARCS {
            self.settle();
        }
    }

    /// Takes one hypothesis for true, and gives the verdicts on all steps so far.
    pub(super) fn settle(&mut self) {
        let weights: Vec<_> = self.hypotheses.iter().map(|hypothesis| hypothesis.weight).collect();
        let chosen = self.choice.among(weights.iter().copied(), &mut self.random);
        if weights.len() > 1 {
            for execution in &mut self.running {
                execution.settle(&weights, chosen);
            }
            self.hypotheses = vec![Hypothesis { weight: 1.0, state: 0 }];
        }
        self.lattice.trace_back(weights, chosen, self.choice, &mut self.random, &mut self.verdicts);
    }

    /// The verdicts that have been given since this was last asked.
    pub(super) fn take_verdicts(&mut self) -> impl Iterator<Item = Verdict> {
        self.verdicts.drain(..)
    }

    fn position(&self, number: usize) -> Option<usize> {
        self.running.binary_search_by_key(&number, |execution| execution.number).ok()
    }

    fn add_given_call(&mut self, call: &Arc<Observation>, parent: usize) {
        let Some(at) = self.position(parent) else { return };
        let extend = |track: &ScoredTrack<'m>| {
            Extension::of_call(track, call, track.log_likelihood(call), Outcome::Given)
        };
        let extensions: Vec<_> = self.running[at].tracks.iter().map(extend).collect();
        self.advance(call.number, 1.0, &[Alternative::of_all(at, &extensions)], extensions);
    }

    fn add_call(&mut self, call: &Arc<Observation>, candidates: &Candidates) {
        self.wait_until(call.sent.start);
        let candidates = self.positions_of(candidates, call.operation);
        let background = self.model.background.log_intensity(call);
        let fits_of = |&at: &usize| self.running[at].fits(call, &self.hypotheses);
        let fits: Vec<_> = candidates.iter().map(fits_of).collect();
        let best = fits.iter().flatten().map(|fit| fit.log_weight).fold(background, f64::max);
        if best > background && candidates.len() > 1 {
            self.doubt_unknown(&candidates, call);
        }

        let mut extensions = vec![Extension::of_background(background)];
        let mut alternatives = vec![Alternative { execution: None, extensions: vec![Some(0)] }];
        let passes_gate = |fit: &Fit| fit.log_weight >= best - GATE;
        for (&at, fits) in candidates.iter().zip(&fits) {
            if !fits.iter().any(passes_gate) {
                continue;
            }
            let execution = &self.running[at];
            let outcome = Outcome::Parent(execution.number);
            let mut positions = vec![None; fits.len()];
            for ((track, fit), position) in execution.tracks.iter().zip(fits).zip(&mut positions) {
                if passes_gate(fit) {
                    *position = Some(extensions.len());
                    extensions.push(Extension::of_call(track, call, fit.log_likelihood, outcome));
                }
            }
            alternatives.push(Alternative { execution: Some(at), extensions: positions });
        }
        self.advance(call.number, 1.0, &alternatives, extensions);
    }

    /// Weighs the hypotheses by how likely their executions are to have made no call up to `now`.
    fn wait_until(&mut self, now: u64) {
        let mut factors = Vec::new();
        for Running { tracks, picks, .. } in &mut self.running {
            factors.clear();
            for track in tracks {
                let change = track.wait_until(now);
                factors.push(if change == 0.0 { 1.0 } else { libm::exp(change) });
            }
            for (hypothesis, &pick) in self.hypotheses.iter_mut().zip(&*picks) {
                hypothesis.weight *= factors[usize::from(pick)];
            }
            if !picks.is_empty() {
                normalise(&mut self.hypotheses);
            }
        }
    }

    /// Gives up on the executions for which the model cannot say whether they made `call`.
    fn doubt_unknown(&mut self, candidates: &[usize], call: &Observation) {
        if candidates.len() == MAX_CANDIDATES {
            for execution in &mut self.running {
                execution.confidence = 0.0;
            }
        }
        let is_familiar = self.model.familiar.contains(&call.operation);
        for &at in candidates {
            let execution = &mut self.running[at];
            if !is_familiar || execution.tracks.iter().any(|track| track.hangs(call.sent.start)) {
                execution.confidence = 0.0;
            }
        }
    }

    fn positions_of(&self, candidates: &Candidates, operation: usize) -> Vec<usize> {
        if let Some(donor) = candidates.deadline_donor
            && self.model.inheriting_deadlines.contains(&operation)
        {
            return Vec::from_iter(self.position(donor));
        }
        if !candidates.traced.is_empty() {
            return candidates.traced.iter().filter_map(|&number| self.position(number)).collect();
        }
        let passed_over = self.running.len().saturating_sub(MAX_CANDIDATES);
        (passed_over..self.running.len()).collect()
    }

    fn end(&mut self, number: usize, time: u64) {
        let Some(at) = self.position(number) else { return };
        let Running { ref tracks, confidence, was_pruned, .. } = self.running[at];
        let end = |scored: &ScoredTrack| Extension {
            // A beam that has dropped the truth must leave some execution with odd calls.
            outcome: if was_pruned && scored.ends_oddly(time) {
                Outcome::Suspect
            } else {
                Outcome::Ended(scored.track.content_hash)
            },
            log_likelihood: scored.log_likelihood_of_end(time) - scored.outlook,
            state_change: scored.track.state_hash(),
            track: None,
        };
        let extensions: Vec<_> = tracks.iter().map(end).collect();
        self.advance(number, confidence, &[Alternative::of_all(at, &extensions)], extensions);
        self.running.remove(at);
    }

    /// Replaces the hypotheses by their best successors, and adds a layer to the lattice.
    fn advance(
        &mut self,
        number: usize,
        confidence: f64,
        alternatives: &[Alternative],
        mut extensions: Vec<Extension<'m>>,
    ) {
        let branches = self.branches(alternatives, &extensions);
        let (successors, targets) = self.recombine(&branches, &extensions);
        let weights: Vec<_> = successors.iter().map(|it| it.hypothesis.weight).collect();
        let kept = resample(&weights, self.width, self.random.uniform());
        let mut new_positions = vec![None; successors.len()];
        for (position, &(successor, _)) in kept.iter().enumerate() {
            new_positions[successor] = Some(position as u16);
        }
        let arcs = branches.iter().zip(targets).filter_map(|(branch, target)| {
            Some(LatticeArc {
                from: branch.from as u16,
                to: new_positions[target]?,
                share: (branch.weight / weights[target]) as f32,
                outcome: extensions[branch.extension].outcome,
            })
        });
        self.lattice.push(number, self.hypotheses.len(), confidence, arcs);

        let reweighted = |(at, weight): (usize, f64)| {
            let Successor { hypothesis, branch } = successors[at];
            Successor { hypothesis: Hypothesis { weight, ..hypothesis }, branch }
        };
        let kept: Vec<_> = kept.into_iter().map(reweighted).collect();
        for (at, execution) in self.running.iter_mut().enumerate() {
            execution.was_pruned |= weights.len() > self.width && !execution.picks.is_empty();
            execution.follow(at, &kept, &mut extensions);
        }
        self.hypotheses.clear();
        self.hypotheses.extend(kept.iter().map(|successor| successor.hypothesis));
        normalise(&mut self.hypotheses);
    }

    /// The hypotheses with each of their extensions, but for the improbable ones.
    fn branches(&self, alternatives: &[Alternative], extensions: &[Extension]) -> Vec<Branch> {
        let log_likelihoods = extensions.iter().map(|extension| extension.log_likelihood);
        let greatest = log_likelihoods.clone().fold(f64::MIN, f64::max);
        let factors: Vec<_> = log_likelihoods.map(|log| libm::exp(log - greatest)).collect();
        let mut branches = Vec::new();
        let mut best = 0.0_f64;
        for (from, hypothesis) in self.hypotheses.iter().enumerate() {
            for &Alternative { execution, ref extensions } in alternatives {
                let track = execution.map_or(0, |at| self.running[at].pick(from));
                let Some(extension) = extensions[track] else { continue };
                let weight = hypothesis.weight * factors[extension];
                best = best.max(weight);
                if weight >= MIN_WEIGHT * best {
                    branches.push(Branch { from, execution, extension, weight });
                }
            }
        }
        branches.retain(|branch| branch.weight >= MIN_WEIGHT * best);
        branches
    }

    /// Joins the branches that come to the same state. Also returns each branch's successor.
    fn recombine(
        &mut self,
        branches: &[Branch],
        extensions: &[Extension],
    ) -> (Vec<Successor>, Vec<usize>) {
        self.positions.clear();
        let mut successors: Vec<Successor> = Vec::with_capacity(branches.len());
        let mut targets = Vec::with_capacity(branches.len());
        for &branch in branches {
            let state =
                self.hypotheses[branch.from].state ^ extensions[branch.extension].state_change;
            let target = *self.positions.entry(state).or_insert_with(|| {
                successors
                    .push(Successor { hypothesis: Hypothesis { weight: 0.0, state }, branch });
                successors.len() - 1
            });
            let successor = &mut successors[target];
            successor.hypothesis.weight += branch.weight;
            if branch.weight > successor.branch.weight {
                successor.branch = branch;
            }
            targets.push(target);
        }
        (successors, targets)
    }
}

fn normalise(hypotheses: &mut [Hypothesis]) {
    let total: f64 = hypotheses.iter().map(|hypothesis| hypothesis.weight).sum();
    for hypothesis in hypotheses {
        hypothesis.weight /= total;
    }
}

impl<'m> Running<'m> {
    /// The position of a hypothesis's track.
    fn pick(&self, hypothesis: usize) -> usize {
        self.picks.get(hypothesis).map_or(0, |&track| track.into())
    }

    /// How well `call` continues each track.
    fn fits(&self, call: &Observation, hypotheses: &[Hypothesis]) -> Vec<Fit> {
        let fit = |track: &ScoredTrack, log_probability: f64| {
            let log_likelihood = track.log_likelihood(call);
            Fit { log_likelihood, log_weight: log_likelihood + log_probability }
        };
        if let [only] = &self.tracks[..] {
            return vec![fit(only, 0.0)];
        }
        let mut weights = vec![0.0; self.tracks.len()];
        for (&track, hypothesis) in self.picks.iter().zip(hypotheses) {
            weights[usize::from(track)] += hypothesis.weight;
        }
        self.tracks
            .iter()
            .zip(weights)
            .map(|(track, weight)| fit(track, libm::log(weight)))
            .collect()
    }

    /// Keeps the tracks of the `successors`. This execution is at the position `own`.
    fn follow(&mut self, own: usize, successors: &[Successor], extensions: &mut [Extension<'m>]) {
        let is_own = |branch: &Branch| branch.execution == Some(own);
        if self.picks.is_empty() && !successors.iter().any(|it| is_own(&it.branch)) {
            return;
        }
        let mut old: Vec<_> = self.tracks.drain(..).map(Some).collect();
        // The old tracks come first in this table, and then those of the extensions.
        let mut new_positions = vec![0; old.len() + extensions.len()];
        let mut picks = Vec::with_capacity(successors.len());
        for Successor { branch, .. } in successors {
            let Extension { outcome, track, .. } = &mut extensions[branch.extension];
            let (source, track) =
                if is_own(branch) && matches!(outcome, Outcome::Given | Outcome::Parent(_)) {
                    (old.len() + branch.extension, track.take())
                } else {
                    let pick = self.pick(branch.from);
                    (pick, old[pick].take())
                };
            if let Some(track) = track {
                new_positions[source] = self.tracks.len() as u16;
                self.tracks.push(track);
            }
            picks.push(new_positions[source]);
        }
        if self.tracks.len() == 1 {
            picks.clear();
        }
        self.picks = picks;
    }

    /// Keeps only the track of the `chosen` hypothesis, among hypotheses with these `weights`.
    fn settle(&mut self, weights: &[f64], chosen: usize) {
        let content = |hypothesis| self.tracks[self.pick(hypothesis)].track.content_hash;
        let agreeing = weights.iter().enumerate().filter(|(at, _)| content(*at) == content(chosen));
        self.confidence *= agreeing.map(|(_, weight)| weight).sum::<f64>();
        let kept = self.pick(chosen);
        self.tracks.swap(0, kept);
        self.tracks.truncate(1);
        self.picks.clear();
    }
}

impl<'m> Extension<'m> {
    fn of_background(log_likelihood: f64) -> Self {
        Self { outcome: Outcome::Background, log_likelihood, state_change: 0, track: None }
    }

    fn of_call(
        before: &ScoredTrack<'m>,
        call: &Arc<Observation>,
        log_likelihood: f64,
        outcome: Outcome,
    ) -> Self {
        let after = before.with(call);
        Self {
            outcome,
            log_likelihood: log_likelihood + after.outlook - before.outlook,
            state_change: before.track.state_hash() ^ after.track.state_hash(),
            track: Some(after),
        }
    }
}

impl Alternative {
    /// The only alternative of a step, which has an extension for each track of one execution.
    fn of_all(execution: usize, extensions: &[Extension]) -> Self {
        Self { execution: Some(execution), extensions: (0..extensions.len()).map(Some).collect() }
    }
}
