//! The testbed of seffer makes the workload itself, where recording only watches one.
//!
//! A [`Setup`] is a config with ranges for requests and replies, from which [`inputs`] draws
//! messages. [`stub`] answers in place of the services that a component needs, and [`drive`] sends
//! requests to the component. [`explore`] does both, and lets [`active_learning`] choose the
//! requests. [`measure`] runs experiments. [`fileshare`] is the system that the [`demo`] records.

pub mod active_learning;
mod channel;
pub mod demo;
pub mod drive;
mod error;
pub mod explore;
pub mod fileshare;
mod grpc;
mod http;
pub mod inputs;
pub mod measure;
mod serving;
mod setup;
pub mod stub;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::Error;
pub use setup::Setup;

/// Locks `mutex`, even if a task panicked while it held the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
