//! What a rate of requests asks of each component.

use std::collections::BTreeMap;

use seffer_proto::{Name, OperationId};

use super::{Load, Prediction};
use crate::Model;

/// What a component has to do each second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    /// The calls that it serves.
    pub load: Load,
    /// Its own time per second, which is the mean number of executions that work in it at once.
    pub busy: f64,
    /// The CPU cores that this takes, if the model has a CPU share for all of its operations.
    pub cores: Option<f64>,
}

impl Model {
    /// The demands of `rate` requests a second, given the `prediction` for one call of `operation`.
    /// Background traffic is left out.
    pub fn demands(
        &self,
        operation: &OperationId,
        prediction: &Prediction,
        rate: f64,
    ) -> BTreeMap<Name, Demand> {
        let idle = Demand { load: Load::default(), busy: 0.0, cores: Some(0.0) };
        let mut demands = BTreeMap::new();
        for (operation, load) in
            prediction.operations.iter().chain([(operation, &prediction.entry)])
        {
            let demand = demands.entry(operation.component.clone()).or_insert(idle);
            demand.load.add(*load, |value| rate * value);
        }
        for (operation, seconds) in &prediction.own_seconds {
            let demand = demands.entry(operation.component.clone()).or_insert(idle);
            let share = self.behaviour(operation).and_then(|behaviour| behaviour.cpu_share);
            demand.busy += rate * seconds;
            demand.cores =
                demand.cores.zip(share).map(|(cores, share)| cores + rate * seconds * share);
        }
        demands
    }
}
