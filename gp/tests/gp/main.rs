//! Tests of the formula engine through its public interface.

mod curves;
mod evidence;
mod evolution;
mod exact;
mod input;
mod lists;
mod long;
mod noise;
mod paper;
mod study;
mod tables;
mod threads;
