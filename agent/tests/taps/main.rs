//! Drives whole taps. Each test plays both the caller and the service, frame by frame.

mod attribution;
mod cancellation;
mod connections;
mod exporting;
mod flow;
mod forwarding;
mod frames;
mod headers;
mod keepalive;
mod lifecycle;
mod messages;
mod reflection;
mod rig;
mod stopping;
