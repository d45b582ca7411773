//! Makes the requests of a load. Workloads alternate by weighted round robin.

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::Setup;
use crate::inputs::Sampler;
use crate::setup::Workload;

pub(super) struct RequestGenerator {
    setup: Setup,
    rng: Pcg64Mcg,
    /// The weight of each workload.
    weights: Vec<f64>,
    /// How many requests each workload has made.
    sent: Vec<usize>,
}

impl RequestGenerator {
    pub(super) fn new(setup: Setup, seed: u64) -> Self {
        // If all workloads replay files, a longer file goes faster, so that they end together.
        let all_replay = setup.workloads.iter().all(|workload| workload.replayed.is_some());
        let weight = |workload: &Workload| match &workload.replayed {
            Some(bodies) if all_replay => workload.weight * bodies.len() as f64,
            _ => workload.weight,
        };
        let weights: Vec<f64> = setup.workloads.iter().map(weight).collect();
        Self { sent: vec![0; weights.len()], weights, setup, rng: Pcg64Mcg::seed_from_u64(seed) }
    }

    /// Returns the workload that is furthest behind its share, and the body of its next call.
    pub(super) fn next(&mut self) -> (usize, Bytes) {
        let progress = |index: &usize| (self.sent[*index] as f64 + 0.5) / self.weights[*index];
        let behind = (0..self.sent.len()).min_by(|a, b| progress(a).total_cmp(&progress(b)));
        let index = behind.expect("a load has a workload");
        let workload @ Workload { space, replayed, .. } = &self.setup.workloads[index];
        let body = match replayed {
            Some(bodies) => bodies[self.sent[index] % bodies.len()].clone(),
            None => {
                let request = space.draw(&Sampler::uniform(self.rng.random()), None);
                workload.encode(&self.setup.schema, &request, &mut self.rng)
            }
        };
        self.sent[index] += 1;
        (index, body)
    }
}
