//! The sources of calls for seffer: recording gRPC taps, files of spans, and an OTLP receiver.
//!
//! A tap listens on one address and forwards to another. An [`Agent`] runs the taps of a [`Config`]
//! and writes what passes them to a trace. Nothing that goes wrong in recording changes a call.
//! An [`Importer`] and a [`Collector`] make traces of spans. This crate knows nothing of models.
//!
//! ```no_run
//! # async fn record() -> Result<(), Box<dyn std::error::Error>> {
//! use seffer_agent::{Agent, Config, Options};
//!
//! let config = Config::load("seffer.toml".as_ref())?;
//! let agent = Agent::start(config, "calls.trace".as_ref(), Options::default()).await?;
//! println!("send calls to {}", agent.addresses()[0]);
//! let summary = agent.stop().await?;
//! # Ok(())
//! # }
//! ```

mod agent;
mod collector;
mod config;
mod cpu;
mod error;
mod metrics;
mod net;
mod options;
mod recorder;
mod reflection;
mod sender;
mod summary;
mod tap;

pub use agent::Agent;
pub use collector::{Collected, Collector, CollectorOptions};
pub use config::{Acceptor, Config, ConfigError, ConfigText, Dialer, Edge, UpstreamTls, Wait};
pub use error::Error;
pub use options::Options;
pub use sender::Destination;
pub use summary::{Counts, Sending, Summary, TapSummary};

/// Begins the message of a call that a tap ends because its service cannot be reached.
pub const LOST_UPSTREAM: &str = "the tap cannot reach its upstream";
