//! The live sources of calls for seffer: recording taps, and an OTLP receiver.
//!
//! A tap listens on one address and forwards to another. An [`Agent`] runs the taps of a [`Config`]
//! and writes what passes them to a trace. Nothing that goes wrong in recording changes a call.
//! A [`Collector`] writes a trace from what it receives by OTLP. This crate knows nothing of models.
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
mod exporter;
mod metrics;
mod name_schedule;
mod net;
mod options;
mod recorder;
mod reflection;
mod summary;
mod tap;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use agent::Agent;
pub use collector::{Collected, Collector, CollectorOptions};
pub use config::{Config, ConfigDuration, ConfigError, ConfigText, OpenApi, TapInfo};
pub use error::Error;
pub use exporter::Destination;
pub use net::tls::UpstreamTls;
pub use net::{Acceptor, Duplex, Endpoint, Socket};
pub use options::Options;
pub use summary::{Counts, ExportCounts, StoredRoutes, Summary, TapSummary};

/// The start of the message with which a tap fails a call when its upstream is down.
pub const UPSTREAM_UNREACHABLE: &str = "the tap cannot reach its upstream";

/// Locks a mutex even after a panic under it, because a fault in recording must not fail calls.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
