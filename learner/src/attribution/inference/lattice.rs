//! The lattice of the hypotheses that a beam search has kept, and the backward half of the
//! forward-backward algorithm on it.
//!
//! Each layer is one step. An arc leads from a hypothesis before the step to one after it, and says
//! what happened. Arcs join where two hypotheses have come to the same state:
//!
//! ```text
//!      call 5       call 6       A ends
//!    ┌─ to A ─▶ ● ─ to B ─▶ ● ─ with Put(7) ─┐  0.9
//!  ● ┤                                       ├▶ ●
//!    └─ to B ─▶ ● ─ to A ─▶ ● ─ with Put(9) ─┘  0.1
//! ```

use crate::hash::Random;

/// What a step decides.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// The call's context has named its parent.
    Given,
    /// The call belongs to the execution with this number.
    Parent(usize),
    Background,
    /// The execution ends with calls that have this [hash](super::track::Track::content_hash).
    Ended(u64),
    /// The execution ends with calls that may be only what the search had left for it.
    Suspect,
}

/// The outcome for one call or execution, on the chosen path.
pub(super) struct Verdict {
    pub(super) number: usize,
    pub(super) outcome: Outcome,
    /// The posterior probability of that outcome, over all paths.
    pub(super) certainty: f64,
}

/// How a path is chosen.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    MostProbable,
    /// In proportion to its probability.
    Random,
}

pub(super) struct LatticeArc {
    pub(super) from: u16,
    pub(super) to: u16,
    /// Its share of the probability that flows into `to`.
    pub(super) share: f32,
    pub(super) outcome: Outcome,
}

struct Layer {
    number: usize,
    /// The position of its first arc.
    first_arc: usize,
    /// How many hypotheses there were before it.
    width: usize,
    /// What the certainty of its verdict is multiplied by.
    confidence: f64,
}

#[derive(Default)]
pub(super) struct Lattice {
    layers: Vec<Layer>,
    arcs: Vec<LatticeArc>,
}

impl Choice {
    /// The position of one of the `weights`.
    pub(super) fn among(
        self,
        weights: impl Iterator<Item = f64> + Clone,
        random: &mut Random,
    ) -> usize {
        if let Self::MostProbable = self {
            let by_weight = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1);
            return weights.enumerate().min_by(by_weight).map_or(0, |(position, _)| position);
        }
        let mut left = random.uniform() * weights.clone().sum::<f64>();
        let mut chosen = 0;
        for (position, weight) in weights.enumerate().filter(|(_, weight)| *weight > 0.0) {
            chosen = position;
            left -= weight;
            if left <= 0.0 {
                break;
            }
        }
        chosen
    }
}

impl Lattice {
    /// Adds a layer about the call or execution `number`, whose arcs leave `width` hypotheses.
    pub(super) fn push(
        &mut self,
        number: usize,
        width: usize,
        confidence: f64,
        arcs: impl Iterator<Item = LatticeArc>,
    ) {
        self.layers.push(Layer { number, first_arc: self.arcs.len(), width, confidence });
        self.arcs.extend(arcs);
    }

    pub(super) fn arcs(&self) -> usize {
        self.arcs.len()
    }

    /// Empties the lattice along a path to the hypothesis `last`. The latest hypotheses have the
    /// probabilities `posteriors`.
    pub(super) fn trace_back(
        &mut self,
        mut posteriors: Vec<f64>,
        mut last: usize,
        choice: Choice,
        random: &mut Random,
        verdicts: &mut Vec<Verdict>,
    ) {
        let mut earlier = Vec::new();
        while let Some(Layer { number, first_arc, width, confidence }) = self.layers.pop() {
            let arcs = &self.arcs[first_arc..];
            let inflow =
                |arc: &LatticeArc| if usize::from(arc.to) == last { arc.share.into() } else { 0.0 };
            let chosen = &arcs[choice.among(arcs.iter().map(inflow), random)];
            let mut certainty = 0.0;
            earlier.clear();
            earlier.resize(width, 0.0);
            for arc in arcs {
                let posterior = posteriors[usize::from(arc.to)] * f64::from(arc.share);
                earlier[usize::from(arc.from)] += posterior;
                if arc.outcome == chosen.outcome {
                    certainty += posterior * confidence;
                }
            }
            verdicts.push(Verdict { number, outcome: chosen.outcome, certainty });
            last = chosen.from.into();
            std::mem::swap(&mut posteriors, &mut earlier);
            self.arcs.truncate(first_arc);
        }
    }
}
