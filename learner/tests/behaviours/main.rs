//! Small services, and the behaviours that are learned from them.

#![allow(clippy::needless_update, reason = "`m!` fills in the fields that a test leaves out")]

mod aggregates;
mod branches;
mod check;
mod cpu;
mod doubts;
mod errors;
mod extremes;
mod findings;
mod limits;
mod lists;
mod loops;
mod overlap;
mod plain;
mod privacy;
mod relations;
mod rig;
mod texts;
mod times;
mod values;
mod workload;
