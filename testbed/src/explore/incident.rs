//! Describes a request that made a service crash or hang.

use seffer_model::units::number;
use seffer_proto::{Aspect, Name, Scalar, Value};

use super::{Case, GivenAnswer};

/// Only this many elements of a list are described.
const SHOWN_ELEMENTS: usize = 8;
/// Only this many of the stubs' answers are, from the last one back.
const SHOWN_ANSWERS: usize = 3;

/// A request after which a service was gone, or which it did not answer.
#[derive(Debug)]
pub struct Incident {
    /// What happened.
    pub kind: IncidentKind,
    /// The component that it happened to.
    pub component: Name,
    /// The method and the request's variables.
    pub description: String,
    /// What it takes to repeat it.
    pub case: Case,
}

/// What happened to a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncidentKind {
    /// It dropped the call, or took no connection afterwards.
    Crash,
    /// It gave no answer in time.
    Hang,
}

impl Incident {
    /// A line for each of the last answers that the stubs gave before it.
    pub fn last_answers(&self) -> Vec<String> {
        let answers = &self.case.answers;
        let skipped = answers.len().saturating_sub(SHOWN_ANSWERS);
        let line = |(GivenAnswer { method, status, reply, .. }, nth): (&GivenAnswer, usize)| {
            let answer = if status.is_ok() { describe(reply) } else { status.to_string() };
            format!("call {nth} of {}, {method}, got {answer} from its stub", answers.len())
        };
        answers.iter().zip(1..).skip(skipped).map(line).collect()
    }
}

/// Describes a message as in `{sizes: 3, image: 500 bytes}`.
pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Message(message) => {
            let set = message.fields.iter().filter(|(_, field)| *field != Value::Unset);
            let fields = set.map(|(name, field)| format!("{name}: {}", describe(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Value::List(list) => {
            let mut shown: Vec<_> = list.items.iter().take(SHOWN_ELEMENTS).map(describe).collect();
            if list.items.len() > SHOWN_ELEMENTS {
                shown.push(format!("… {} in all", list.len()));
            }
            format!("[{}]", shown.join(", "))
        }
        Value::Length(bytes) | Value::Fingerprinted { length: bytes, .. } => {
            format!("{bytes} bytes")
        }
        Value::Int(integer) => integer.to_string(),
        Value::Uint(integer) => integer.to_string(),
        single => match single.aspect(Aspect::Value) {
            Scalar::Category(text) => format!("{text:?}"),
            Scalar::Bool(flag) => flag.to_string(),
            other => number(other.number()),
        },
    }
}
