//! Tells places apart by the values in scope that their calls copy.

use std::collections::BTreeMap;

use seffer_proto::Schema;

use super::{MAX_PLACES, Places, Provenance, spread};
use crate::features::FeatureScope;
use crate::structure::subtrace::{Site, SubTrace};
use crate::structure::values::{ByTrace, Relation, Sent, Source, VOTERS};

/// Origins are looked for in this many sub-traces, each with this many of its calls.
const TRACES: usize = 120;
const CALLS: usize = 12;
/// The bits by which an origin's calls must be likelier with it than by chance.
const PROOF: f64 = 25.0;
/// How often the calls that several origins could give are labelled by their neighbours.
const PASSES: usize = 3;

/// Where the values of one site's calls come from, if that is more than one place.
pub(super) struct Origins {
    site: Site,
    /// For each call of the site, the origins that give its value, as bits.
    fits: ByTrace<u8>,
    /// How often each origin gives the value of another sub-trace's call.
    chances: Vec<f64>,
}

/// A variable of the requests that may be made from a source.
struct Origin<'s> {
    sent: &'s ByTrace<f64>,
    /// Ascending.
    held: &'s ByTrace<f64>,
    relation: Relation,
}

impl Origin<'_> {
    fn gives(&self, scope: usize, (trace, call): (usize, usize)) -> bool {
        let wanted = self.relation.undo(self.sent[trace][call]);
        self.held[scope].binary_search_by(|held| held.total_cmp(&wanted)).is_ok()
    }

    /// The bits that it saves on `calls`, and how often it holds by chance.
    fn proof(&self, calls: &[(usize, usize)]) -> (f64, f64) {
        let all = calls.len() as f64;
        let hits = calls.iter().filter(|at| self.gives(at.0, **at)).count() as f64;
        let strangers = calls.iter().zip(calls.iter().cycle().skip(calls.len() / 2));
        let lucky = strangers.filter(|(at, other)| self.gives(other.0, **at)).count();
        let (share, chance) = (hits / all, (lucky as f64 + 0.5) / (all + 1.0));
        let term = |p: f64, q: f64| if p > 0.0 { p * libm::log2(p / q) } else { 0.0 };
        let bits = all * (term(share, chance) + term(1.0 - share, 1.0 - chance));
        (if share > chance { bits } else { 0.0 }, chance)
    }
}

impl Origins {
    pub(super) fn of(
        schema: &Schema,
        context: &FeatureScope,
        subtraces: &[SubTrace],
        site: Site,
    ) -> Option<Self> {
        let calls: ByTrace<_> = subtraces.iter().map(|trace| trace.calls_of(&[site])).collect();
        let sent = Some(Sent::all(schema, &calls)).filter(|sent| !sent.is_empty())?;
        let calling: Vec<usize> =
            (0..subtraces.len()).filter(|&at| !calls[at].is_empty()).collect();
        let probed: Vec<usize> =
            calling.iter().copied().step_by(calling.len().div_ceil(TRACES)).collect();
        let held_in = |source: &Source, chosen: &[usize]| {
            let mut held = vec![Vec::new(); subtraces.len()];
            for &at in chosen {
                held[at] = source.values(&subtraces[at].row());
                held[at].sort_unstable_by(f64::total_cmp);
            }
            held
        };
        let sources = Source::all(context);
        let held: Vec<_> = sources.iter().map(|source| held_in(source, &probed)).collect();
        let some_calls = |trace: usize| {
            (0..calls[trace].len())
                .step_by(calls[trace].len().div_ceil(CALLS))
                .map(move |c| (trace, c))
        };
        let probes: Vec<_> = probed.iter().flat_map(|&trace| some_calls(trace)).collect();
        let origins_of = |sent: &Sent| {
            let fits = calls.iter().map(|calls| vec![0; calls.len()]).collect();
            let (mut origins, mut open) =
                (Self { site, fits, chances: Vec::new() }, probes.clone());
            while !open.is_empty() && origins.chances.len() < MAX_PLACES - 1 {
                let Some((source, origin, chance)) = best_origin(sent, &sources, &held, &open)
                else {
                    break;
                };
                let origin = Origin { held: &held_in(source, &calling), ..origin };
                open.retain(|&at| !origin.gives(at.0, at));
                origins.add(&origin, chance);
            }
            let is_mixed = origins.fits.iter().flatten().any(|fits| fits & 1 == 0);
            (is_mixed && !origins.chances.is_empty()).then_some(origins)
        };
        // The variable whose origins leave least doubt.
        let doubt = |origins: &Self| {
            origins.fits.iter().flatten().filter(|fits| fits.count_ones() != 1).count()
        };
        sent.iter().filter_map(origins_of).min_by_key(doubt)
    }

    fn add(&mut self, origin: &Origin, chance: f64) {
        for (trace, fits) in self.fits.iter_mut().enumerate() {
            for (call, fits) in fits.iter_mut().enumerate() {
                *fits |= u8::from(origin.gives(trace, (trace, call))) << self.chances.len();
            }
        }
        self.chances.push(chance);
    }

    /// For each call of the site in a sub-trace, the origins that give its value, as bits.
    pub(super) fn fits(&self, trace: usize) -> &[u8] {
        &self.fits[trace]
    }

    pub(super) fn provenance(&self) -> Provenance {
        if self.fits.iter().flatten().any(|fits| *fits == 0) {
            Provenance::Partial
        } else {
            Provenance::Full
        }
    }

    pub(super) fn count(&self) -> usize {
        self.chances.len()
    }

    /// Gives each origin a place, and the calls without an origin another. If several origins could
    /// explain a call, it takes the place that most often lies between those of its neighbours.
    pub(super) fn places(&self, subtraces: &[SubTrace]) -> Places {
        let (none, weight) =
            (self.count(), |place: usize| self.chances.get(place).map_or(1.0, |c| 1.0 / c));
        let has_rest = self.provenance() == Provenance::Partial;
        let options = |fits: u8| {
            (0..=none).filter(move |&p| if p == none { has_rest } else { fits >> p & 1 == 1 })
        };
        let likeliest = |fits: &u8| options(*fits).max_by(|a, b| weight(*a).total_cmp(&weight(*b)));
        let mut places =
            spread(subtraces, self.site, self.fits.iter().flatten().filter_map(likeliest));
        for _ in 0..PASSES {
            let state = |trace: usize, at: usize, places: &Places| {
                subtraces[trace].calls.get(at).map(|event| (event.site, places[trace][at]))
            };
            let mut steps: BTreeMap<_, f64> = BTreeMap::new();
            let mut visits: BTreeMap<_, f64> = BTreeMap::new();
            for (trace, at) in (0..subtraces.len())
                .flat_map(|c| (0..=subtraces[c].calls.len()).map(move |at| (c, at)))
            {
                let from = state(trace, at.wrapping_sub(1), &places);
                *steps.entry((from, state(trace, at, &places))).or_default() += 1.0;
                *visits.entry(from).or_default() += 1.0;
            }
            // The rarest steps are those of calls that were mislabelled, so they count for little.
            let step = |from, to| {
                let seen = steps.get(&(from, to)).map_or(0.1, |n| *n);
                (seen / visits.get(&from).map_or(1.0, |n| *n)).powi(2)
            };
            for (trace, fits) in self.fits.iter().enumerate() {
                let own = (0..subtraces[trace].calls.len())
                    .filter(|&at| subtraces[trace].calls[at].site == self.site);
                for (at, &fits) in own.zip(fits) {
                    let [before, after] =
                        [at.wrapping_sub(1), at + 1].map(|at| state(trace, at, &places));
                    let odds = |place: usize| {
                        let own = Some((self.site, place));
                        weight(place) * step(before, own) * step(own, after)
                    };
                    let best = options(fits).max_by(|a, b| odds(*a).total_cmp(&odds(*b)));
                    places[trace][at] = best.unwrap_or(none);
                }
            }
        }
        places
    }
}

/// The origin that explains `calls` best, the first of equals, with how often it holds by chance.
fn best_origin<'s>(
    sent: &'s Sent,
    sources: &'s [Source],
    held: &'s [ByTrace<f64>],
    calls: &[(usize, usize)],
) -> Option<(&'s Source, Origin<'s>, f64)> {
    let options = sources.iter().zip(held).flat_map(|(source, held)| {
        let voters = calls
            .iter()
            .step_by(calls.len().div_ceil(VOTERS))
            .map(|&(trace, call)| (sent.values[trace][call], &held[trace][..]));
        let relations = Relation::likely([&sent.kind, &source.feature.kind], voters).into_iter();
        relations.map(move |relation| (source, Origin { sent: &sent.values, held, relation }))
    });
    let proved = options.map(|(source, origin)| (origin.proof(calls), source, origin));
    let ((bits, chance), source, origin) = proved.min_by(|a, b| b.0.0.total_cmp(&a.0.0))?;
    (bits > PROOF).then_some((source, origin, chance))
}
