//! Finds the requests that hang: those that had no reply when the recording ended, although they had
//! waited far longer than any other. What they would have done is unknown, so they are a doubt.

use seffer_model::units::count;
use seffer_model::{Doubt, Topic};

use crate::execution::{Execution, SECOND};

/// A request hangs if it has waited this many times as long as the slowest that was answered.
const PATIENCE: u64 = 2;

/// The requests of one operation that hang.
#[derive(Default)]
pub(super) struct Unanswered {
    requests: u64,
    /// The longest response time of the others.
    longest: u64,
}

impl Unanswered {
    pub(super) fn add_answered(&mut self, Execution { call, .. }: &Execution) {
        self.longest = self.longest.max(call.end.saturating_sub(call.start));
    }

    /// Counts a request that has `waited` until the end of the recording, and returns whether it hangs.
    pub(super) fn add_unfinished(&mut self, waited: u64) -> bool {
        let hangs = waited > SECOND.max(self.longest.saturating_mul(PATIENCE));
        self.requests += u64::from(hangs);
        hangs
    }

    pub(super) fn doubt(&self, answered: u64) -> Option<Doubt> {
        let all = count(self.requests + answered, "request");
        let text = format!(
            "{} of {all} got no reply before the recording ended, and only the others were learned \
             from; `seffer inspect --calls` shows them as unfinished",
            self.requests
        );
        (self.requests > 0).then(|| Doubt::new(Topic::Steps, text))
    }
}
