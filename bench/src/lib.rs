//! Systems with known behaviour that need no network, for benchmarks and tests. It is not shipped.

pub mod programs;
pub mod shop;
