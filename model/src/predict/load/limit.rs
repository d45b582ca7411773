//! The limits that requests compete for, and the rates that they allow.

use std::fmt;

use seffer_proto::Name;

use crate::units::{count, number};

/// What a component has only so many of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// Its workers.
    Workers,
    /// Its cores.
    Cores,
    /// Its connections to the component with this name.
    Connections(Name),
}

/// One limit of one component. It prints as `4 workers`, or as `3 replicas with 1 core each`.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// The component that has the limit. For connections, that is the caller.
    pub component: Name,
    /// What is limited.
    pub resource: Resource,
    /// How many of them each replica has. A quota may give a fraction of a core.
    pub size: f64,
    /// The number of replicas.
    pub replicas: u32,
}

/// A rate of requests that a limit does not let be passed.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    /// Requests per second, of the operation that is asked about.
    pub rate: f64,
    /// The limit.
    pub limit: Limit,
}

/// How much load a system can take. It prints as one sentence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    /// The greatest rate and the bottleneck; none if no limit was seen.
    pub greatest: Option<Bound>,
    /// The rate at which a component would use all its cores, where CPU time was read.
    pub cpu: Option<Bound>,
    /// The most executions that the operation's own component was seen to run without a limit.
    pub seen_at_once: Option<u32>,
}

impl Limit {
    /// The size in all replicas together.
    pub(super) fn total(&self) -> f64 {
        self.size * f64::from(self.replicas)
    }
}

impl Capacity {
    /// The lowest bound that is known, whether queueing or CPU time showed it.
    pub fn bound(&self) -> Option<&Bound> {
        self.greatest.as_ref().or(self.cpu.as_ref())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = number(self.size);
        let plural = if self.size == 1.0 { "" } else { "s" };
        let own = match &self.resource {
            Resource::Workers => format!("{size} worker{plural}"),
            Resource::Cores => format!("{size} core{plural}"),
            Resource::Connections(callee) => format!("{size} connection{plural} to {callee}"),
        };
        match self.replicas {
            1 => f.write_str(&own),
            replicas => write!(f, "{} with {own} each", count(replicas.into(), "replica")),
        }
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Bound { rate, limit }) = &self.greatest {
            let (rate, component) = (number(*rate), &limit.component);
            return write!(f, "at most {rate} a second; {component} is the bottleneck ({limit})");
        }
        f.write_str("no limit seen")?;
        if let Some(at_once) = self.seen_at_once {
            write!(f, " up to {at_once} at a time")?;
        }
        if let Some(Bound { rate, limit }) = &self.cpu {
            let (rate, component) = (number(*rate), &limit.component);
            write!(f, "; the CPU time of {component} allows {rate} a second ({limit})")?;
        }
        Ok(())
    }
}
