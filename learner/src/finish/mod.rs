//! Turns skeletons into behaviours: fits their formulas, and keeps only what is needed.

mod decisions;
mod fit;
mod names;
mod needs;
mod privacy;
mod tidy;
mod times;
mod workload;

use std::sync::atomic::Ordering;

use rayon::prelude::*;
use seffer_model::{Behaviour, Payload};
use seffer_proto::{Aspect, OperationId, Schema};
use serde::{Deserialize, Serialize};

pub(crate) use needs::Needs;
pub(crate) use workload::recorded_requests;

use self::tidy::Nan;
use self::workload::Request;
use crate::structure::Node;
use crate::tables::{Fitter, MessageSlot, Remainder};

/// A behaviour with a formula for every field, and with provisional names. Which fields it keeps
/// depends on all other behaviours.
#[derive(Serialize, Deserialize)]
pub(crate) struct Draft {
    pub(crate) behaviour: Behaviour,
    /// For each call and return, in the order of the text, unless its other bytes are fitted.
    remainders: Vec<Option<Remainder>>,
    requests: Vec<Request>,
    nan: Nan,
}

impl Draft {
    pub(crate) fn new(
        schema: &Schema,
        operation: OperationId,
        mut nodes: Vec<Node>,
        requests: Vec<Request>,
        fitter: &Fitter,
    ) -> Self {
        let slowdowns = times::set_apart(&mut nodes, fitter);
        let mut behaviour = Behaviour::new(operation, fit::steps(&nodes, schema, fitter));
        (behaviour.warm_up, behaviour.stalls) = slowdowns;
        let (mut messages, mut payloads) = (Vec::new(), Vec::new());
        fit::collect_messages(nodes, &mut messages);
        each_payload(&mut behaviour, |payload| payloads.push(payload.clone()));
        let rest = |(slot, payload): (&MessageSlot, &Payload)| {
            let may_lose_fields =
                payload.fields.iter().any(|field| field.target.aspect == Aspect::Value);
            match may_lose_fields && schema.explains_size(&slot.message) {
                true => (None, Some(slot.remainder())),
                false => (slot.other_bytes(schema, payload, fitter), None),
            }
        };
        let (fitted, remainders): (Vec<_>, _) =
            messages.par_iter().zip(&payloads).map(rest).unzip();
        let mut fitted = fitted.into_iter();
        each_payload(&mut behaviour, |payload| payload.other_bytes = fitted.next().flatten());
        let nan = if fitter.has_read_nan.load(Ordering::Relaxed) { Nan::Seen } else { Nan::Absent };
        Self { behaviour, remainders, requests, nan }
    }

    /// The behaviour with only the values that `needs` asks for, fit to be shared, and with names to read.
    pub(crate) fn finish(self, schema: &Schema, needs: &Needs, seed: u64) -> Behaviour {
        let Self { mut behaviour, remainders, requests, nan } = self;
        let fitter = Fitter::new(behaviour.operation.to_string(), seed);
        needs.prune(&mut behaviour);
        let mut remainders = remainders.into_iter();
        each_payload(&mut behaviour, |payload| {
            if let Some(remainder) = remainders.next().flatten() {
                payload.other_bytes = remainder.fit(schema, payload, &fitter);
            }
        });
        behaviour.requests =
            workload::classes(schema, &behaviour.operation, requests, needs, &fitter);

        privacy::conceal(&mut behaviour, needs);
        tidy::tidy(&mut behaviour, nan);
        behaviour.unkept_text = tidy::unkept_text(schema, &behaviour);
        names::give_names(schema, &mut behaviour);
        behaviour
    }
}

fn each_payload(behaviour: &mut Behaviour, mut change: impl FnMut(&mut Payload)) {
    behaviour.visit_mut(&mut |step| step.action.payload_mut().into_iter().for_each(&mut change));
}
