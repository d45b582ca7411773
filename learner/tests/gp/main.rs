//! Tests of the formula engine through its public interface.

mod evidence;
mod evolution;
mod exact;
mod input;
mod noise;
mod study;
mod tables;
