//! The built command, run in scratch folders as a user would run it.

mod common;
mod curves;
mod damage;
mod demo;
mod doubts;
mod export;
mod findings;
mod fit;
mod fleet;
mod inspect;
mod long_traces;
mod models;
mod names;
mod outputs;
mod record;
mod served_report;
mod signals;
mod testbed;
