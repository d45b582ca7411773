//! Prints behaviours as indented text, with remarks on the evidence in the margin.

mod brief;
mod caption;
mod heading;
mod layout;
mod lists;
mod rule;
mod selection;
mod steps;
#[cfg(test)]
mod tests;
mod time;

pub(crate) use layout::{WIDTH, wrapped};

pub use self::brief::Brief;
use crate::units::{count, number, percent, seconds};
use crate::{Behaviour, Breakdown, Capacity, Model, Question};
use selection::Selection;

/// A request with more steps than this gets no breakdown.
const MAX_STEPS: u64 = 1_000_000;

/// How much of a behaviour to print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// The control flow, the values that drive something, and where the time goes.
    #[default]
    Brief,
    /// The steps with all arguments that vary, in lines of any length. It runs no behaviour.
    Outline,
    /// Every step and field, alternative formulas, and all that is known of the time.
    All,
}

impl Model {
    /// The text of all behaviours, callers before their callees, and then the background traffic.
    pub fn show(&self, detail: Detail) -> String {
        let selection = Selection::new(self, detail);
        let mut behaviours = self.callers_first();
        let is_listed = |behaviour: &&Behaviour| {
            detail == Detail::Brief
                && behaviour.outside_rate == 0.0
                && behaviour.calls().next().is_none()
        };
        // The time of an inner operation that calls nothing stands beside its calls.
        let listed = behaviours.extract_if(.., |behaviour| is_listed(behaviour));
        let list: String = listed.map(|it| self.text(it, &selection, None)).collect();

        let timed = |it| self.text(it, &selection, self.recorded_breakdown(it, detail).as_ref());
        let mut parts: Vec<String> = behaviours.into_iter().map(timed).collect();
        parts.extend([list, self.background_text(detail)]);
        parts.extend(self.capacity_text(detail));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    /// The text of one behaviour.
    pub fn show_behaviour(&self, behaviour: &Behaviour, detail: Detail) -> String {
        let breakdown = self.recorded_breakdown(behaviour, detail);
        let text = self.text(behaviour, &Selection::new(self, detail), breakdown.as_ref());
        let has_capacity = detail != Detail::Outline && self.reaches_limit(behaviour);
        match has_capacity.then(|| self.recorded_capacity(behaviour)).flatten() {
            Some(capacity) => text + &detail.line(1, &capacity.to_string(), &[]),
            None => text,
        }
    }

    fn recorded_capacity(&self, entry: &Behaviour) -> Option<Capacity> {
        self.capacity(&Question::new(entry.operation.clone())).ok()
    }

    fn text(
        &self,
        behaviour: &Behaviour,
        selection: &Selection,
        time: Option<&Breakdown>,
    ) -> String {
        let detail = selection.detail;
        let mut text =
            detail.line(0, &self.abbreviated_label(&behaviour.operation), &behaviour.remarks());
        text += &steps::print(self, behaviour, selection, time);
        text.extend(footer(behaviour, detail, time).iter().map(|note| detail.line(1, note, &[])));
        let hints = behaviour.hints().into_iter().map(|hint| format!("hint: {hint}"));
        let warnings = behaviour.doubts.iter().map(|doubt| format!("warning: {doubt}"));
        text.extend(hints.chain(warnings).map(|sentence| detail.note(&sentence)));
        text
    }

    /// The recorded mean response time, divided as the steps divide it.
    fn recorded_breakdown(&self, behaviour: &Behaviour, detail: Detail) -> Option<Breakdown> {
        if detail == Detail::Outline {
            return None;
        }
        let question =
            Question { max_steps: MAX_STEPS, ..Question::new(behaviour.operation.clone()) };
        let breakdown = self.breakdown(&question).ok()?;
        let is_recorded = behaviour.mean_seconds > 0.0;
        Some(if is_recorded { breakdown.scaled_to(behaviour.mean_seconds) } else { breakdown })
    }

    fn background_text(&self, detail: Detail) -> String {
        let lines = self.background.iter().map(|traffic| {
            let caller = traffic.caller.as_deref().unwrap_or("outside");
            let callee = match detail {
                Detail::Brief => self.short_label(&traffic.operation),
                Detail::Outline | Detail::All => traffic.operation.to_string(),
            };
            let remarks = [count(traffic.calls, "call"), number(traffic.rate) + " a second"];
            detail.line(1, &format!("{caller} → {callee}"), &remarks)
        });
        let heading = (!self.background.is_empty()).then(|| "background\n".to_owned());
        heading.into_iter().chain(lines).collect()
    }

    /// The greatest rate of the recorded mix, if a limit was seen.
    fn capacity_text(&self, detail: Detail) -> Option<String> {
        let entry = self.busiest_limited_entry().filter(|_| detail != Detail::Outline)?;
        let label = self.short_label(&entry.operation);
        Some(detail.line(0, &format!("{label}: {}", self.recorded_capacity(entry)?), &[]))
    }
}

/// The lines on time below a behaviour's steps.
fn footer(behaviour: &Behaviour, detail: Detail, time: Option<&Breakdown>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(time) = time {
        lines.push(format!("({time})"));
    } else if behaviour.calls().next().is_some() {
        lines.push(format!("(mean response time {})", seconds(behaviour.mean_seconds)));
    }
    if detail != Detail::Brief {
        if let Some(share) = behaviour.cpu_share {
            let idling = if behaviour.cpu_includes_idling { ", with any idle use" } else { "" };
            lines.push(format!("(own time uses {} of a core{idling})", percent(share)));
        }
        lines.extend(behaviour.warm_up.map(time::warm_up));
        lines.extend(behaviour.stalls.map(time::stalls));
    }
    lines
}
