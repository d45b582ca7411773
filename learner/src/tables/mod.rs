//! Turns what was in scope at a step into a table for the formula engine.

mod cells;
mod constants;
mod context;
mod fitter;
mod illustration;
mod message;
pub(crate) mod naming;
mod remainder;
mod screen;
mod sheet;
mod survey;
mod tally;
mod undefined;
mod wide;

pub(crate) use constants::is_round;
pub(crate) use context::{Context, Input, Purpose};
pub(crate) use fitter::{Effort, Fitter, Slot, Verdict};
pub(crate) use message::MessageSlot;
pub(crate) use remainder::Remainder;
pub(crate) use sheet::{Point, Sheet, varies};
pub(crate) use survey::{Figure, Kind, Survey, is_identifier};
