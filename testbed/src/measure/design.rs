//! Chooses the points of an experiment: by a full factorial design, by one on equidistant levels,
//! at random, or adaptively.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::seq::SliceRandom;
use seffer_agent::{ConfigError, ConfigText};
use serde::Deserialize;
use toml::Spanned;

use super::adaptive;
use super::parameters::{Domain, Parameter, Parameters, Point, cells};

const MAX_POINTS: usize = 200_000;
/// At most this many combinations are tested against the constraints.
const MAX_TRIES: u64 = 2_000_000;
/// An adaptive design chooses among this many points, and takes at most half of them.
const ADAPTIVE_POOL: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum DesignKind {
    Full,
    Equidistant,
    Random,
    Adaptive,
}

use DesignKind::{Adaptive, Equidistant, Full, Random};

pub(super) struct Design {
    kind: DesignKind,
    /// The number of points in a random or adaptive design.
    points: Option<usize>,
    /// The number of values of each range in an equidistant design.
    levels: Option<usize>,
    /// The file and line of the design.
    place: String,
}

/// The points of a design, which are handed out in batches.
pub(super) struct Plan {
    pub(super) candidates: Vec<Point>,
    /// How many of the candidates are measured. Only an adaptive design leaves some out.
    pub(super) size: usize,
    /// How many more points the design asks for.
    pub(super) missing_points: usize,
    is_adaptive: bool,
    chosen: BTreeSet<usize>,
}

impl Design {
    pub(super) fn resolve(
        text: &ConfigText,
        kind: Option<Spanned<DesignKind>>,
        points: Option<usize>,
        levels: Option<usize>,
    ) -> Result<Self, ConfigError> {
        let span = kind.as_ref().map_or(0..0, Spanned::span);
        let kind = match kind {
            Some(kind) => kind.into_inner(),
            None if points.is_some() => Random,
            None if levels.is_some() => Equidistant,
            None => Full,
        };
        let max = if kind == Adaptive { ADAPTIVE_POOL / 2 } else { MAX_POINTS };
        let design = Self { kind, points, levels, place: text.place(span.clone()) };
        let cause = match (kind, points, levels) {
            (Full, None, None) | (Equidistant, None, Some(2..=MAX_POINTS)) => return Ok(design),
            (Random | Adaptive, Some(points @ 1..), None) if points <= max => return Ok(design),
            (Full, ..) => "a full design has neither `points` nor `levels`",
            (Equidistant, ..) => {
                "an equidistant design needs `levels`, at least 2, and has no `points`"
            }
            _ => &format!("this design needs `points`, from 1 to {max}, and has no `levels`"),
        };
        Err(text.error(span, cause))
    }

    pub(super) fn plan(&self, parameters: &Parameters, rng: &mut impl Rng) -> Result<Plan, String> {
        let is_adaptive = self.kind == Adaptive;
        let grid = grid(parameters, self.levels);
        let candidates = match self.points {
            None => grid.map_err(|cause| format!("{}: {cause}", self.place))?,
            Some(points) => {
                let count = if is_adaptive { ADAPTIVE_POOL } else { points };
                let mut points = grid.unwrap_or_else(|_| random_points(parameters, count, rng));
                points.shuffle(rng);
                points.truncate(count);
                points
            }
        };
        if candidates.is_empty() {
            let cause = "no point of this design meets the constraints";
            return Err(format!("{}: {cause}; loosen them, or widen the ranges", parameters.place));
        }
        let wanted = self.points.unwrap_or(candidates.len());
        let size = wanted.min(candidates.len());
        let missing_points = wanted - size;
        Ok(Plan { candidates, size, missing_points, is_adaptive, chosen: BTreeSet::new() })
    }
}

impl Plan {
    /// Returns the positions of the next candidates, given the values measured so far. An adaptive
    /// design begins with a random third of its points, and then adds a tenth at a time.
    pub(super) fn next_batch(&mut self, values: &BTreeMap<usize, Vec<f64>>) -> Option<Vec<usize>> {
        let left = self.size - self.chosen.len();
        let batch = match left {
            0 => return None,
            _ if !self.is_adaptive => (0..left).collect(),
            _ if self.chosen.is_empty() => (0..left.div_ceil(3)).collect(),
            _ => {
                let count = left.min(self.size.div_ceil(10));
                adaptive::select(&self.candidates, &self.chosen, values, count)
            }
        };
        self.chosen.extend(&batch);
        Some(batch)
    }
}

/// Lists every allowed combination of the parameters' values, or of some `levels` of each range.
fn grid(parameters: &Parameters, levels: Option<usize>) -> Result<Vec<Point>, String> {
    let advice = "use fewer `levels`, or a random design";
    let too_many = Err(format!("this design has more than {MAX_POINTS} points; {advice}"));
    let mut points = vec![Point::new()];
    let mut tries = 0_u64;
    for Parameter { name, domain } in &parameters.all {
        let levels = if matches!(domain, Domain::Between { .. }) { levels } else { None };
        let Some(count) = levels.map(|n| n as u64).into_iter().chain(domain.len()).min() else {
            let advice = "give it a `step`, or use another design";
            return Err(format!("`{name}` has no end of values; {advice}"));
        };
        tries = tries.saturating_add(count.saturating_mul(points.len() as u64));
        if tries > MAX_TRIES {
            return too_many;
        }
        let mut values: Vec<_> = (0..count).map(|nth| domain.level(nth, count)).collect();
        values.dedup();
        let longer = points.iter().flat_map(|point| {
            values.iter().map(|value| [&point[..], std::slice::from_ref(value)].concat())
        });
        points = longer.filter(|point| parameters.allows(point)).collect();
    }
    if points.len() > MAX_POINTS { too_many } else { Ok(points) }
}

/// Draws up to `count` distinct allowed points by rejection sampling, for a grid too large to list.
fn random_points(parameters: &Parameters, count: usize, rng: &mut impl Rng) -> Vec<Point> {
    let mut seen = BTreeSet::new();
    let draw = |_| parameters.all.iter().map(|parameter| parameter.domain.random(rng)).collect();
    let is_new = |point: &Point| parameters.allows(point) && seen.insert(cells(point));
    (0..MAX_TRIES).map(draw).filter(is_new).take(count).collect()
}
