//! Makes the next request.

use crate::inputs::Draft;
use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{Setup, grpc};

pub(super) struct Source {
    setup: Setup,
    rng: Pcg64Mcg,
    /// For each workload, its share and the requests so far.
    turns: Vec<(f64, usize)>,
}

impl Source {
    pub(super) fn new(setup: Setup, seed: u64) -> Self {
        // Files are replayed at such speeds that they end together.
        let all_replay = setup.workloads.iter().all(|workload| workload.replayed.is_some());
        let turns = setup.workloads.iter().map(|workload| {
            let lines = workload.replayed.as_ref().filter(|_| all_replay).map_or(1, Vec::len);
            (workload.weight * lines as f64, 0)
        });
        Self { turns: turns.collect(), setup, rng: Pcg64Mcg::seed_from_u64(seed) }
    }

    /// The workload that is furthest behind its share, and the body of its call.
    pub(super) fn next(&mut self) -> (usize, Bytes) {
        let progress = |at: usize| (self.turns[at].1 as f64 + 0.5) / self.turns[at].0;
        let at =
            (0..self.turns.len()).min_by(|&a, &b| progress(a).total_cmp(&progress(b))).unwrap_or(0);
        let (workload, nth) = (&self.setup.workloads[at], self.turns[at].1);
        self.turns[at].1 += 1;
        let body = match &workload.replayed {
            Some(bodies) => bodies[nth % bodies.len()].clone(),
            None => {
                let request = workload.space.draw(&Draft::new(self.rng.random()), None);
                grpc::fill(
                    &self.setup.schema,
                    self.setup.request_type(&workload.method),
                    &request,
                    &mut self.rng,
                )
            }
        };
        (at, body)
    }
}
