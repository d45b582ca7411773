//! A first pass over a trace that has documents, which finds the names of its aliases and infers
//! the schema of its documents.
//!
//! Both depend on the whole trace. A route is named only after its first calls, and `id` is a list
//! if any request repeats it. A trace of gRPC calls alone needs no survey.

use std::collections::{BTreeMap, HashMap};
use std::io;

use seffer_proto::binary::DecodeError;
use seffer_proto::document::{self, Names, Node, Observed};
use seffer_proto::route::{PATH_FIELD, RequestLine, is_placeholder, segment_field};
use seffer_proto::wire::Digest;
use seffer_proto::{Message, MethodShape, Name, OperationId, Schema, Side, Value};

use super::repair::Repair;
use crate::file::Scanner;
use crate::{CallId, Event, Route};

#[derive(Default)]
pub(super) struct Survey {
    /// The methods whose messages are documents, with their types.
    pub(super) schema: Schema,
    names: Names,
}

/// What the pass has seen so far.
#[derive(Default)]
struct Progress {
    names: Names,
    /// Each route, with its requests and its replies.
    routes: Vec<(Route, [Observed; 2])>,
    /// The route of each open call that has documents.
    open: HashMap<CallId, usize>,
}

impl Survey {
    /// Reads as much of `trace` as is readable. The reader's own pass reports any damage.
    pub(super) fn of(trace: Scanner) -> io::Result<Self> {
        let mut repair = Repair::default();
        let mut progress = Progress::default();
        trace.scan(|records, follows_damage| {
            Ok(repair.add(records, follows_damage, &mut |event: Event| progress.add(event)).is_ok())
        })?;
        Ok(progress.finish())
    }

    /// The final name of a route's method, or none if the route has an alias without a name.
    pub(super) fn method(&self, route: &Route) -> Option<Name> {
        match route.alias {
            Some(alias) => self.names.get(&alias).cloned(),
            None => Some(route.method.clone()),
        }
    }

    /// The message that `digest` describes. It is opaque if the survey has not seen its method.
    pub(super) fn expand(
        &self,
        method: &str,
        side: Side,
        digest: Digest,
    ) -> Result<Value, DecodeError> {
        let (Some(fields), Some(shape)) = (digest.fields, self.schema.methods.get(method)) else {
            return Ok(Value::Message(Message::opaque(digest.size)));
        };
        let message_type = if side == Side::Request { &shape.request } else { &shape.reply };
        let document = Node::parse(fields, digest.size)?;
        Ok(document::expand(&document, message_type, &self.schema, &self.names))
    }
}

impl Progress {
    fn add(&mut self, event: Event) -> Result<(), DecodeError> {
        match event {
            Event::Name { alias, name } => {
                self.names.insert(alias, name);
            }
            Event::Route(route) => self.routes.push((route, Default::default())),
            Event::Start(start) => {
                let number = start.route as usize;
                let (route, _) = self.routes.get(number).ok_or(DecodeError::Invalid)?;
                if !route.protocol.is_grpc() {
                    self.open.insert(start.call, number);
                }
            }
            Event::Message { call, side, digest, .. } => {
                if let (Some(&route), Some(fields)) = (self.open.get(&call), digest.fields) {
                    self.routes[route].1[side as usize].add(&Node::parse(fields, digest.size)?);
                }
            }
            Event::End { call, .. } | Event::Abandon { call } => {
                self.open.remove(&call);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self) -> Survey {
        let mut survey = Survey { schema: Schema::default(), names: self.names };
        let mut methods = BTreeMap::<Name, [Observed; 2]>::new();
        for (route, [mut request, reply]) in self.routes {
            if route.protocol.is_grpc() {
                continue;
            }
            let operation = OperationId::new("", survey.method(&route).unwrap_or(route.method));
            // A segment that has proved to be a fixed word holds no value after all.
            let segments = RequestLine::parse(operation.short_method())
                .into_iter()
                .flat_map(RequestLine::segments);
            for (index, _) in segments.enumerate().filter(|(_, segment)| !is_placeholder(segment)) {
                request.forget(&[PATH_FIELD, &segment_field(index)]);
            }
            let [requests, replies] = methods.entry(operation.method).or_default();
            requests.merge(request);
            replies.merge(reply);
        }
        for (method, [requests, replies]) in methods {
            let [request, reply] = ["request", "reply"].map(|side| format!("{method} {side}"));
            requests.declare(&request, &survey.names, &mut survey.schema);
            replies.declare(&reply, &survey.names, &mut survey.schema);
            let shape = MethodShape { request: request.into(), reply: reply.into() };
            survey.schema.methods.insert(method, shape);
        }
        survey
    }
}
