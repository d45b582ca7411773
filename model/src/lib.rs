//! Formulas, behaviour models and their interpreter.
//!
//! A [`Model`] holds a [`Behaviour`] per operation: [`Step`]s whose counts, guards and arguments
//! are [`Formula`]s. This crate stores, prints and runs them. It knows nothing of learning or XML.
//!
//! ```no_run
//! use seffer_model::{Model, Question};
//!
//! let model = Model::from_json(&std::fs::read_to_string("model.json")?)?;
//! let mut question = Question::new(model.find("Checkout/PlaceOrder")?.operation.clone());
//! question.settings.push("len(items)=500".parse()?);
//! println!("{} s", model.predict(&question)?.seconds);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod behaviour;
mod breakdown;
mod call_graph;
mod component;
mod distribution;
mod doubt;
mod findings;
mod formula;
mod interpret;
mod model;
mod names;
mod predict;
mod schedule;
mod show;
mod simulate;
mod storage;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod units;

pub use behaviour::{
    Action, Assignment, Behaviour, Call, Concurrency, ConnectionCount, Coverage, Domain, Doubt,
    Evidence, FeatureRange, Formula, ListExpr, Location, Loop, Overlap, Partition, Parts, Payload,
    RepeatedCalls, Replies, RequestClass, Rule, Sample, Sort, Stalls, Step, StepId, Threshold,
    Topic, TotalLimit, Waiting, Walk, WarmUp,
};
pub use breakdown::{Breakdown, Part, StepTime};
pub use component::{Balancing, Component, ConnectionPool};
pub use distribution::Distribution;
pub use doubt::UnexplainedPart;
pub use findings::{Cost, Finding, FindingKind, Tenfold};
pub use formula::{
    Aggregate, Aggregation, Binary, Expr, ParseError, Scope, Unary, ValueType, parse_variable,
    reserved_words,
};
pub use interpret::{Frame, MAX_RECURSION, MessageLayout, Observer, Outcome};
pub use model::{Background, Model};
pub use names::{Namesakes, UnknownOperation, abbreviated, abbreviated_method, matches_pattern};
pub use predict::{
    Answer, Bound, Capacity, ComponentLoad, Demand, Limit, Load, LoadPrediction, LoadedTimes,
    Percentile, PredictError, Prediction, Question, Resource, Setting, Simulation,
};
pub use schedule::Traffic;
pub use show::{Brief, Detail};
pub use simulate::{Replay, ReplayedCall, SimulatedCall};
pub use storage::ModelError;
