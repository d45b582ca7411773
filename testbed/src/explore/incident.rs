//! The request that a service did not survive.

use seffer_model::units::number;
use seffer_proto::{Aspect, Name, Scalar, Value};

/// So many elements of a list are described.
const SHOWN: usize = 8;

/// A request after which a service was gone, or which it did not answer.
#[derive(Debug)]
pub struct Incident {
    /// What happened.
    pub fault: Fault,
    /// The component that it happened to.
    pub component: Name,
    /// What was called.
    pub method: Name,
    /// The request's figures, and the error that a stub was to give meanwhile.
    pub description: String,
    /// The request as it was sent: gRPC messages, each behind its prefix.
    pub body: Vec<u8>,
}

/// What happened to a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It dropped the call, or took no connection afterwards.
    Crashed,
    /// It gave no answer in time.
    Hung,
}

/// The figures of a message, as in `{sizes: 3, image: 500 bytes}`.
pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Message(message) => {
            let set = message.fields.iter().filter(|(_, field)| *field != Value::Unset);
            let fields = set.map(|(name, field)| format!("{name}: {}", describe(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        Value::List(list) => {
            let more = (list.items.len() > SHOWN).then(|| format!("… {} in all", list.len()));
            format!(
                "[{}]",
                Vec::from_iter(list.items.iter().take(SHOWN).map(describe).chain(more)).join(", ")
            )
        }
        Value::Length(bytes) => format!("{bytes} bytes"),
        Value::Int(whole) => whole.to_string(),
        Value::Uint(whole) => whole.to_string(),
        single => match single.aspect(Aspect::Value) {
            Scalar::Category(text) => format!("{text:?}"),
            Scalar::Bool(flag) => flag.to_string(),
            other => number(other.number()),
        },
    }
}
