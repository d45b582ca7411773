//! Spans, collectors, several agents and shards, as users run them.

#![cfg(unix)]

mod agents;
mod collect;
mod import;
mod report;
mod rig;
