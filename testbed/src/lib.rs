//! Systems to try seffer on: the file-sharing case study, and a way to record it.

pub mod demo;
pub mod fileshare;
