//! One cap on the memory that all connections together hold for decoding.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A buffer of up to this size needs no lease, so small calls are decoded even if the budget is spent.
pub(crate) const FREE_BYTES: usize = 4 << 10;

/// A number of bytes that its clones share.
#[derive(Clone, Debug)]
pub struct Budget {
    available: Arc<AtomicUsize>,
}

/// A part of a [`Budget`], which returns to it when this is dropped.
#[derive(Debug)]
pub struct Lease {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    /// A budget of this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self { available: Arc::new(AtomicUsize::new(bytes)) }
    }

    /// A lease of no bytes yet.
    pub fn lease(&self) -> Lease {
        Lease { budget: self.clone(), bytes: 0 }
    }
}

impl Lease {
    /// Makes the lease cover `bytes`, and returns whether the budget allows that. If it does not,
    /// the lease stays as it was.
    #[must_use]
    pub fn resize(&mut self, bytes: usize) -> bool {
        let exchange = |available: usize| (available + self.bytes).checked_sub(bytes);
        let is_granted = bytes == self.bytes
            || self.budget.available.fetch_update(Relaxed, Relaxed, exchange).is_ok();
        if is_granted {
            self.bytes = bytes;
        }
        is_granted
    }

    /// Works like [`Self::resize`] for a buffer, whose first few kilobytes are free.
    #[must_use]
    pub fn cover(&mut self, buffer_bytes: usize) -> bool {
        self.resize(buffer_bytes.saturating_sub(FREE_BYTES))
    }

    /// Returns all its bytes to the budget.
    pub fn release(&mut self) {
        if self.bytes > 0 {
            self.budget.available.fetch_add(std::mem::take(&mut self.bytes), Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leases_together_never_exceed_the_budget() {
        let budget = Budget::new(100);
        let [mut first, mut second] = [budget.lease(), budget.lease()];
        assert!(first.resize(70) && !second.resize(31) && second.resize(30));
        assert!(!first.resize(71) && first.resize(60) && second.resize(40));
        drop(first);
        assert!(second.resize(100) && !second.cover(FREE_BYTES + 101));
    }
}
