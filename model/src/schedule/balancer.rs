//! Chooses the replica that serves each execution.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Place, Station};
use crate::Balancing;

pub(super) struct Balancer<'a> {
    stations: &'a [Station],
    /// The replica whose turn it is at each station.
    next: Vec<u32>,
    /// For each request and each of its executions, the replica whose turn it was.
    taken: Vec<Vec<Option<u32>>>,
}

impl<'a> Balancer<'a> {
    pub(super) fn new(stations: &'a [Station]) -> Self {
        Self { stations, next: vec![0; stations.len()], taken: Vec::new() }
    }

    /// An execution keeps its replica at all stations of its component. `seed` is the request's own.
    pub(super) fn replica(&mut self, request: usize, seed: u64, place: Place) -> usize {
        let Station { replicas, balancing, .. } = self.stations[place.station];
        if replicas == 1 {
            return 0;
        }
        if balancing == Balancing::Random {
            let mut rng = Pcg64Mcg::seed_from_u64(seed ^ u64::from(place.execution));
            return rng.random_range(0..replicas) as usize;
        }
        let taken = grown_to(grown_to(&mut self.taken, request), place.execution as usize);
        let next = &mut self.next[place.station];
        *taken.get_or_insert_with(|| std::mem::replace(next, (*next + 1) % replicas)) as usize
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    list.resize_with(list.len().max(index + 1), T::default);
    &mut list[index]
}
