//! Simulated systems whose behaviour is known, for benchmarks and tests. This crate is not shipped.

pub mod attribution;
pub mod programs;
pub mod shop;
