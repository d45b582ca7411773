//! Learns behaviour models from traces, and formulas from tables by genetic programming.

pub mod gp;
mod table;

pub use table::{Column, Table, TableError, Values};
