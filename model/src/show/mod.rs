//! Prints behaviours as indented text, with remarks on the evidence in the margin.

mod caption;
mod heading;
mod lists;
mod rule;
mod steps;
#[cfg(test)]
mod tests;
mod time;

use std::collections::BTreeSet;

use seffer_proto::is_unprintable;

use crate::units::{count, number, percent, seconds};
use crate::{Behaviour, Model};

/// The column at which remarks start.
const MARGIN: usize = 55;

/// How much of a behaviour to print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Leaves out constant arguments and brief own time.
    #[default]
    Outline,
    /// Prints every step and field, and alternative formulas.
    All,
}

impl Model {
    /// The text of all behaviours, callers before their callees, and then the background traffic.
    pub fn show(&self, detail: Detail) -> String {
        let mut parts: Vec<String> =
            self.callers_first().into_iter().map(|b| self.show_behaviour(b, detail)).collect();
        let background = self.background.iter().map(|traffic| {
            let caller = traffic.caller.as_deref().unwrap_or("outside");
            let remarks = [count(traffic.calls, "call"), number(traffic.rate) + " a second"];
            line(1, &format!("{caller} → {}", traffic.operation), &remarks)
        });
        if !self.background.is_empty() {
            parts.push(format!("background\n{}", background.collect::<String>()));
        }
        parts.join("\n")
    }

    /// The text of one behaviour.
    pub fn show_behaviour(&self, behaviour: &Behaviour, detail: Detail) -> String {
        let mut text = line(0, &self.abbreviated_label(&behaviour.operation), &behaviour.remarks());
        text += &steps::print(self, behaviour, detail);
        text.extend(footer(behaviour).iter().map(|footnote| line(1, footnote, &[])));
        text
    }

    /// All behaviours, depth first from the entry operations, so that callees follow their callers.
    pub fn callers_first(&self) -> Vec<&Behaviour> {
        let entries = self.behaviours.iter().filter(|behaviour| behaviour.outside_rate > 0.0);
        let mut pending: Vec<_> = entries.chain(&self.behaviours).rev().collect();
        let mut ordered = Vec::new();
        let mut seen = BTreeSet::new();
        while let Some(behaviour) = pending.pop() {
            if seen.insert(&behaviour.operation) {
                ordered.push(behaviour);
                let callees: Vec<_> =
                    behaviour.calls().filter_map(|c| self.behaviour(&c.operation)).collect();
                pending.extend(callees.into_iter().rev());
            }
        }
        ordered
    }
}

/// The lines below a behaviour's steps.
fn footer(behaviour: &Behaviour) -> Vec<String> {
    let mut lines = Vec::new();
    if behaviour.calls().next().is_some() {
        lines.push(format!("(mean response time {})", seconds(behaviour.mean_seconds)));
    }
    if let Some(share) = behaviour.cpu_share {
        let idling = if behaviour.cpu_includes_idling { ", with any idle use" } else { "" };
        lines.push(format!("(own time uses {} of a core{idling})", percent(share)));
    }
    lines.extend(behaviour.warm_up.map(time::warm_up));
    lines.extend(behaviour.stalls.map(time::stalls));
    lines.extend(behaviour.hints().iter().map(|hint| format!("hint: {hint}")));
    lines.extend(behaviour.doubts.iter().map(|doubt| format!("warning: {doubt}")));
    lines
}

/// One line of output, indented by `depth` levels.
fn line(depth: usize, text: &str, remarks: &[String]) -> String {
    let mut line = "  ".repeat(depth) + text;
    if !remarks.is_empty() {
        line = format!("{line:<0$}  {1}", MARGIN - 2, remarks.join(", "));
    }
    // Names come from traces and schemas, and must not be able to control the terminal.
    line.replace(is_unprintable, "\u{fffd}") + "\n"
}
