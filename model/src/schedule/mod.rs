//! A discrete-event simulation of requests that compete for workers, connections and cores.
//!
//! The interpreter turns each request into [`Task`]s, and the scheduler owns the clock. It knows
//! nothing of formulas or messages.
//!
//! ```text
//! one worker    request 1   |-- 3 s --|
//!               request 2      |·wait·|-- 3 s --|
//! one core      request 1   |--|- at half speed -|
//!               request 2      |- at half speed -|--|
//! ```

mod balancer;
mod cores;
mod scheduler;
#[cfg(test)]
mod tests;

pub(crate) use scheduler::simulate;

use crate::Balancing;

/// What a thread of a request does next.
#[derive(Clone, Debug)]
pub(crate) enum Task {
    /// Lets these seconds pass.
    Delay(f64),
    /// Keeps `cores` busy for `seconds`, or for longer if others want them too.
    Compute {
        at: Place,
        seconds: f64,
        cores: f64,
    },
    /// Takes a worker or a connection, first come, first served.
    Acquire(Place),
    Release(Place),
    /// Runs the branches in order, `at_most` at a time, and waits for all.
    Parallel {
        at_most: usize,
        branches: Vec<Vec<Task>>,
    },
    /// Starts tasks that nothing waits for.
    Detached(Vec<Task>),
}

/// A station, in the replica that serves one execution of a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) station: usize,
    /// Tells the request's executions apart. Each goes to one replica.
    pub(crate) execution: u32,
}

/// Workers, connections or cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Station {
    /// How many each replica has. It is infinite where there is no limit.
    pub(crate) size: f64,
    pub(crate) replicas: u32,
    pub(crate) balancing: Balancing,
    /// A replica is crowded if this many are taken.
    pub(crate) crowd: u32,
}

/// When requests arrive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traffic {
    /// An open loop: this many requests a second, as a Poisson process.
    Rate(f64),
    /// A closed loop: each of these users sends a request as soon as the last one is answered.
    Users(u32),
}

/// What the measured requests did at one station, in all replicas together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// The seconds for which they held a worker or a connection, or the CPU seconds that they used.
    pub(crate) busy: f64,
    /// The seconds that they lost to other requests.
    pub(crate) waited: f64,
    /// The share of their acquisitions that met a crowd.
    pub(crate) crowded: f64,
}

/// The result of a simulation.
pub(crate) struct Measurements {
    /// The response time of each measured request.
    pub(crate) seconds: Vec<f64>,
    /// The usage of each station.
    pub(crate) usage: Vec<Usage>,
}

/// Requests hold workers while they wait for each other's.
#[derive(Debug)]
pub(crate) struct Deadlock;
