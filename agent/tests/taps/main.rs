//! Drives whole taps. Each test plays both the caller and the service, frame by frame.

mod attribution;
mod connections;
mod forwarding;
mod reflection;
mod rig;
mod stopping;
