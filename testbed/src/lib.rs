//! The testbed of seffer: it makes the workload itself.
//!
//! A [`Setup`] is a config with ranges for requests and replies. [`stub`] stands in for the
//! services that a component needs, [`drive`] sends it requests, and [`explore`] does both and lets
//! the learner choose them. [`measure`] runs experiments. [`fileshare`] and [`programs`] are systems
//! to try all this on.
//!
//! ```no_run
//! # async fn stand_in() -> Result<(), seffer_testbed::Error> {
//! use seffer_testbed::Setup;
//! use seffer_testbed::stub::{Place, Stubs};
//!
//! let mut setup = Setup::load("seffer.toml".as_ref(), None, None).await?;
//! let _stubs = Stubs::start(&mut setup, Place::BehindTaps, None, 1).await?;
//! // An agent with this config records the stubs' answers, for as long as they are kept.
//! let config = setup.into_taps();
//! # Ok(())
//! # }
//! ```

pub mod demo;
pub mod drive;
mod error;
pub mod explore;
pub mod fileshare;
mod grpc;
pub mod inputs;
pub mod measure;
mod setup;
pub mod stub;

pub use error::Error;
pub use setup::Setup;
