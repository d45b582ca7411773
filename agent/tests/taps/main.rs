//! Drives whole taps. Each test plays both the caller and the service, frame by frame.

mod attribution;
mod forwarding;
mod rig;
mod stopping;
