//! Finds the aggregates that suit an objective: screens the simple ones, and improves the best of
//! them one change at a time (hill climbing).

use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};

use super::aggregate::{Aggregate, Evaluators};
use super::neighbours::Neighbourhood;
use super::objective::Objective;
use crate::data::{Data, evenly_spaced, varies};
use crate::search::enumerate::fingerprint;
use crate::tree::{Evaluator, Kind};

/// At most this many aggregates with both a term and a filter are screened.
const MAX_FILTERED: usize = 4000;
/// Those are screened only if a simple aggregate falls short of paying for itself by less than this.
const PROMISING_BITS: f64 = -2.0;
const MAX_STEPS: usize = 6;
/// After each step, this many of the best neighbours have their constants tuned.
const TUNED_NEIGHBOURS: usize = 3;
const MAX_TUNING_STEPS: usize = 12;

/// An aggregate with what every objective needs to know of it.
struct Evaluated {
    aggregate: Aggregate,
    kind: Kind,
    bits: f64,
    values: Vec<f64>,
}

/// An aggregate with the bits that it saves beyond its own.
pub(super) struct Scored {
    pub gain: f64,
    pub aggregate: Aggregate,
}

pub(super) struct LocalSearch {
    neighbourhoods: Vec<Neighbourhood>,
    simple: Vec<Evaluated>,
    filtered: OnceLock<Vec<Evaluated>>,
}

/// One objective, and the buffers for scoring aggregates by it.
struct Climb<'a> {
    search: &'a LocalSearch,
    objective: &'a mut Objective,
    data: &'a Data,
    evaluators: Evaluators,
    evaluator: Evaluator,
}

impl LocalSearch {
    pub(super) fn new(neighbourhoods: Vec<Neighbourhood>) -> Self {
        let mut search = Self { neighbourhoods, simple: Vec::new(), filtered: OnceLock::new() };
        search.simple =
            search.different(search.neighbourhoods.iter().flat_map(Neighbourhood::simple));
        search
    }

    pub(super) fn values(&self, aggregate: &Aggregate) -> Vec<f64> {
        aggregate.values(&self.neighbourhoods[aggregate.list].elements, &mut Evaluators::default())
    }

    /// Whether `cells` are the lengths of a list.
    pub(super) fn is_length(&self, cells: &[f64]) -> bool {
        self.neighbourhoods.iter().any(|neighbourhood| {
            let lengths = neighbourhood.elements.by_row().map(|range| range.len() as f64);
            lengths.eq(cells.iter().copied())
        })
    }

    fn evaluate(&self, aggregate: Aggregate, evaluators: &mut Evaluators) -> Option<Evaluated> {
        let elements = &self.neighbourhoods[aggregate.list].elements;
        let kind = aggregate.kind(&elements.data.catalog)?;
        let bits = aggregate.bits(&elements.data.catalog, self.neighbourhoods.len());
        let values = aggregate.values(elements, evaluators);
        let is_usable = varies(&values) && values.iter().all(|value| value.is_finite());
        is_usable.then_some(Evaluated { aggregate, kind, bits, values })
    }

    /// The shortest of `aggregates` for each column of values.
    fn different(&self, aggregates: impl Iterator<Item = Aggregate>) -> Vec<Evaluated> {
        let mut evaluators = Evaluators::default();
        let mut all: Vec<Evaluated> = Vec::new();
        let mut places = HashMap::new();
        for new in aggregates.filter_map(|aggregate| self.evaluate(aggregate, &mut evaluators)) {
            let place =
                *places.entry((fingerprint(&new.values), new.kind as u8)).or_insert(all.len());
            match all.get_mut(place) {
                None => all.push(new),
                Some(known) if new.bits < known.bits => *known = new,
                Some(_) => {}
            }
        }
        all
    }

    fn filtered(&self) -> &[Evaluated] {
        self.filtered.get_or_init(|| {
            let all: Vec<Aggregate> =
                self.neighbourhoods.iter().flat_map(Neighbourhood::filtered).collect();
            self.different(evenly_spaced(all.len(), MAX_FILTERED).map(|at| all[at].clone()))
        })
    }

    /// The best aggregate for `objective` that climbing finds, from the `known` one and from the
    /// `starts` best of the screened ones.
    pub(super) fn best(
        &self,
        objective: &mut Objective,
        known: Option<&Aggregate>,
        starts: usize,
        data: &Data,
    ) -> Option<Scored> {
        let mut climb = Climb {
            search: self,
            objective,
            data,
            evaluators: Evaluators::default(),
            evaluator: Evaluator::default(),
        };
        let mut screened = climb.screen(&self.simple);
        if known.is_some() || screened.iter().any(|(gain, _)| *gain > PROMISING_BITS) {
            screened.extend(climb.screen(self.filtered()));
        }
        screened.retain(|(gain, _)| *gain > PROMISING_BITS);
        screened.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Aggregates with the same operation mostly climb to the same top.
        let mut chosen: Vec<Scored> = Vec::new();
        for (gain, aggregate) in screened {
            let is_like = |other: &Scored| {
                (other.aggregate.op, other.aggregate.list) == (aggregate.op, aggregate.list)
            };
            if chosen.len() < starts && !chosen.iter().any(is_like) {
                chosen.push(Scored { gain, aggregate: aggregate.clone() });
            }
        }
        chosen.extend(known.map(|known| climb.score(known.clone())));
        chosen.into_iter().map(|start| climb.climb(start)).min_by(|a, b| b.gain.total_cmp(&a.gain))
    }
}

impl Climb<'_> {
    fn gain(&mut self, Evaluated { kind, bits, values, .. }: &Evaluated) -> f64 {
        self.objective.gain(values, *kind, self.data, &mut self.evaluator) - bits
    }

    fn screen<'e>(&mut self, all: &'e [Evaluated]) -> Vec<(f64, &'e Aggregate)> {
        all.iter().map(|evaluated| (self.gain(evaluated), &evaluated.aggregate)).collect()
    }

    fn score(&mut self, aggregate: Aggregate) -> Scored {
        let evaluated = self.search.evaluate(aggregate.clone(), &mut self.evaluators);
        Scored {
            gain: evaluated.map_or(f64::NEG_INFINITY, |evaluated| self.gain(&evaluated)),
            aggregate,
        }
    }

    fn ranked(&mut self, aggregates: Vec<Aggregate>) -> Vec<Scored> {
        let mut scored: Vec<Scored> =
            aggregates.into_iter().map(|aggregate| self.score(aggregate)).collect();
        scored.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        scored
    }

    fn climb(&mut self, start: Scored) -> Scored {
        let neighbourhood = &self.search.neighbourhoods[start.aggregate.list];
        let mut best = self.tuned(start);
        for _ in 0..MAX_STEPS {
            let before = best.gain;
            let mut neighbours = self.ranked(neighbourhood.around(&best.aggregate));
            neighbours.retain(|neighbour| neighbour.aggregate != best.aggregate);
            for neighbour in neighbours.into_iter().take(TUNED_NEIGHBOURS) {
                let tuned = self.tuned(neighbour);
                if tuned.gain > best.gain {
                    best = tuned;
                }
            }
            if best.gain <= before {
                break;
            }
        }
        best
    }

    fn tuned(&mut self, mut best: Scored) -> Scored {
        let neighbourhood = &self.search.neighbourhoods[best.aggregate.list];
        for _ in 0..MAX_TUNING_STEPS {
            match self
                .ranked(neighbourhood.with_moved_constants(&best.aggregate))
                .into_iter()
                .next()
            {
                Some(moved) if moved.gain > best.gain => best = moved,
                _ => break,
            }
        }
        best
    }
}
