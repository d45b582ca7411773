//! What in a reply tells the caller to call again.

use seffer_proto::{Path, Scalar, Schema, Variable};

use super::{Segmentation, counts};
use crate::features::MessageLayout;
use crate::structure::order::sites;
use crate::structure::subtrace::{CallEvent, Site, SubTrace};

/// A failure, or a field such as `more` or `next_page_token`.
pub(in crate::structure) struct Signal {
    site: Site,
    /// The field, and whether it is set in the reply that ends the calls. None for a failure.
    field: Option<(Variable, bool)>,
}

impl Signal {
    /// Those after which the site is called again, and which a site's last call does not give.
    pub(in crate::structure) fn all(schema: &Schema, subtraces: &[SubTrace]) -> Vec<Self> {
        let mut signals = Vec::new();
        for site in sites(subtraces) {
            let calls: Vec<_> = subtraces.iter().map(|trace| trace.calls_of(&[site])).collect();
            let all = || calls.iter().flatten().map(|event| event.call);
            let method = all().next().and_then(|call| schema.methods.get(&call.operation.method));
            let replies = all().map(|call| &*call.reply);
            let layout =
                method.map(|m| MessageLayout::of(schema, &m.reply, &Path::default(), replies));
            let variables = layout.into_iter().flat_map(|layout| layout.variables);
            let fields = variables.map(|f| f.variable).filter(|v| v.path.lists().next().is_none());
            let completed = || subtraces.iter().zip(&calls).filter(|(trace, _)| !trace.fails());
            let last_calls = || completed().filter_map(|(_, calls)| calls.last());
            let constant = fields.filter_map(|field| {
                let last = is_set(last_calls().next()?, &field);
                last_calls().all(|event| is_set(event, &field) == last).then_some((field, last))
            });
            let own =
                [None].into_iter().chain(constant.map(Some)).map(|field| Self { site, field });
            signals.extend(own.filter(|signal| {
                calls.iter().flat_map(|calls| calls.iter().rev().skip(1)).any(|i| signal.goes_on(i))
            }));
        }
        signals
    }

    pub(in crate::structure) fn goes_on(&self, event: &CallEvent) -> bool {
        event.site == self.site
            && match &self.field {
                None => event.call.failed(),
                Some((field, last)) => is_set(event, field) != *last,
            }
    }

    /// Whether the site's latest call in `segment` asks for another.
    pub(super) fn asks_for_more(&self, segment: &[CallEvent]) -> bool {
        segment
            .iter()
            .rfind(|event| event.site == self.site)
            .is_some_and(|event| self.goes_on(event))
    }

    pub(super) fn site(&self) -> Site {
        self.site
    }

    /// Whether each segment but the last asks for another, and the last only if it is at the cap.
    pub(super) fn ends(&self, subtraces: &[SubTrace], segments: &Segmentation) -> bool {
        let cap = counts(segments).into_iter().max().unwrap_or(0);
        subtraces.iter().zip(segments).all(|(trace, numbers)| {
            let mut rest = &trace.calls[..];
            numbers.chunk_by(|a, b| a == b).all(|segment| {
                let goes_on =
                    self.asks_for_more(rest.split_off(..segment.len()).unwrap_or_default());
                if rest.is_empty() {
                    !goes_on || segment[0] + 1 == cap || trace.fails()
                } else {
                    goes_on
                }
            })
        })
    }
}

fn is_set(event: &CallEvent, field: &Variable) -> bool {
    let value = event.call.reply.descend(field.path.segments(), 0, &|_| None).aspect(field.aspect);
    !value.loosely_equals(&Scalar::Unset)
}
