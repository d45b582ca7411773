//! Takes from runs with drawn times what means cannot tell.

use seffer_proto::Value;

use super::chance::Sampling;
use super::tally::{Tally, tidy};
use super::{Percentile, Prediction};
use crate::RequestClass;
use crate::interpret::{Die, Run, TooLarge, World};

/// A percentile is given if at least so many runs reach it.
const TAIL_RUNS: usize = 3;

#[derive(Default)]
pub(super) struct Spread {
    /// Response times, with weights that sum to 1.
    times: Vec<(f64, f64)>,
    has_joined: bool,
}

impl Spread {
    /// Adds runs that stand for `share` of all requests.
    pub(super) fn include(&mut self, timed: Tally<Sampling>, share: f64) {
        let times = timed.times.unwrap_or_default();
        self.times.extend(times.iter().map(|&time| (time, share / times.len() as f64)));
        self.has_joined |= timed.has_joined;
    }

    pub(super) fn complete(mut self, prediction: &mut Prediction) {
        if self.times.is_empty() {
            return;
        }
        self.times.sort_by(|a, b| a.0.total_cmp(&b.0));
        for percent in [50, 90, 99] {
            let percentile = Percentile::of(&self.times, percent);
            let beyond =
                self.times.iter().rev().take_while(|(time, _)| tidy(*time) >= percentile.seconds);
            if beyond.take(TAIL_RUNS).count() == TAIL_RUNS {
                prediction.percentiles.insert(percent, percentile);
            }
        }
        // The slowest of several threads takes longer than the greatest of their means.
        if self.has_joined {
            let mean = self.times.iter().map(|(time, weight)| time * weight).sum();
            prediction.seconds = prediction.seconds.max(tidy(mean));
        }
    }
}

/// Gives each element of the lists in `request` a kind of its own. Lists of a single kind have the
/// right totals on average, but are all quick or all slow.
pub(super) fn mix<W: World>(
    run: &mut Run<W>,
    message: &str,
    request: &mut Value,
    kinds: &[&RequestClass],
) -> Result<(), TooLarge> {
    let Value::Message(request) = request else { return Ok(()) };
    let donors = kinds.iter().map(|kind| run.request(message, &kind.request));
    let donors: Vec<Value> = donors.collect::<Result<_, _>>()?;
    let lens = request.fields.iter().filter_map(|(_, field)| Some(field.as_list()?.items.len()));
    let all: f64 = kinds.iter().map(|kind| kind.share).sum();
    for position in 0..lens.max().unwrap_or(0) {
        let donor = &donors
            [run.choose(Die::of(&kinds[0].request.fields), kinds.iter().map(|k| k.share / all))];
        for (name, field) in &mut request.fields {
            let theirs = donor.as_message().and_then(|donor| donor.field(name)?.as_list());
            if let (Value::List(ours), Some(theirs)) = (field, theirs)
                && position < ours.items.len()
                && !theirs.items.is_empty()
            {
                ours.items[position] = theirs.items[position % theirs.items.len()].clone();
            }
        }
    }
    Ok(())
}
