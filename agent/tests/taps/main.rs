//! Drives whole taps. Each test plays both the caller and the service, frame by frame.

mod attribution;
mod cancellation;
mod connections;
mod databases;
mod exporting;
mod flow;
mod forwarding;
mod frames;
mod headers;
mod http;
mod keepalive;
mod lifecycle;
mod messages;
mod peer;
mod reflection;
mod rig;
mod stopping;
