//! Prints behaviours as indented text, with the evidence in the margin.

mod caption;
mod heading;
mod rule;
#[cfg(test)]
mod tests;
mod time;
pub mod units;

use std::collections::BTreeSet;

use seffer_proto::{Aspect, Name, is_unprintable};

use crate::{Action, Assignment, Behaviour, Call, Expr, Formula, Model, Payload, Rule, Step};
use heading::thin_note;
use time::slowdowns;
use units::{count, number, seconds};

/// The column at which remarks start.
const MARGIN: usize = 55;
/// A call with more characters than this gets a line per argument.
const WIDTH: usize = 100;

/// How much of a behaviour to print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Without constant arguments and brief own time.
    #[default]
    Outline,
    /// Every step and field, and rival formulas.
    All,
}

impl Model {
    /// All behaviours, callers before their callees, and then the background traffic.
    pub fn show(&self, detail: Detail) -> String {
        let mut parts: Vec<String> =
            self.callers_first().into_iter().map(|b| self.show_behaviour(b, detail)).collect();
        let background = self.background.iter().map(|traffic| {
            let caller = traffic.caller.as_deref().unwrap_or("outside");
            let text = format!("  {caller} → {}", traffic.operation);
            line(
                &text,
                &[count(traffic.calls, "call"), format!("{} a second", number(traffic.rate))],
            )
        });
        if !self.background.is_empty() {
            parts.push(format!("background\n{}", background.collect::<String>()));
        }
        parts.join("\n")
    }

    /// One behaviour.
    pub fn show_behaviour(&self, behaviour: &Behaviour, detail: Detail) -> String {
        let read = BTreeSet::new();
        let mut page = Page { model: self, behaviour, detail, read, text: String::new() };
        // Steps read only what earlier ones bind, so one pass from the end finds all that is read.
        for step in behaviour.walk().collect::<Vec<_>>().into_iter().rev() {
            if page.is_shown(&step.action) {
                page.read.extend(roots_read(&step.action));
            }
        }
        page.text = line(&self.label(&behaviour.operation), &behaviour.remarks());
        page.block(&behaviour.steps, 1, true);
        if behaviour.calls().next().is_some() {
            page.write(
                1,
                &format!("(mean response time {})", seconds(behaviour.mean_seconds)),
                &[],
            );
        }
        if let Some(share) = behaviour.cpu_share {
            let idling = if behaviour.cpu_includes_idling { ", with any idle use" } else { "" };
            let share = units::percent(share);
            page.write(1, &format!("(own time uses {share} of a core{idling})"), &[]);
        }
        for remark in slowdowns(behaviour) {
            page.write(1, &remark, &[]);
        }
        if !behaviour.unkept_text.is_empty() {
            let fields = behaviour.unkept_text.join(", ");
            page.write(1, &format!("hint: keep_text might explain more; not kept: {fields}"), &[]);
        }
        for warning in &behaviour.doubts {
            page.write(1, &format!("warning: {warning}"), &[]);
        }
        page.text
    }

    /// The behaviours that are called from outside, each followed by those that it calls.
    pub fn callers_first(&self) -> Vec<&Behaviour> {
        let entries = self.behaviours.iter().filter(|behaviour| behaviour.outside_rate > 0.0);
        let mut pending: Vec<_> = entries.chain(&self.behaviours).rev().collect();
        let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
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

fn line(text: &str, notes: &[String]) -> String {
    // Names come from traces and schemas, and must not steer the terminal.
    let line = if notes.is_empty() {
        text.to_owned()
    } else {
        format!("{text:<0$}  {1}", MARGIN - 2, notes.join(", "))
    };
    line.replace(is_unprintable, "\u{fffd}") + "\n"
}

fn is_constant(field: &Assignment) -> bool {
    !is_open(&field.value) && field.value.rule.is_independent()
}

fn is_open(formula: &Formula) -> bool {
    !formula.is_explained()
}

fn roots_read(action: &Action) -> Vec<&Name> {
    let exprs = action.formulas().into_iter().filter_map(|formula| formula.rule.expr());
    let paths = exprs.flat_map(Expr::variables).map(|variable| &variable.path);
    let lists = match action {
        Action::ForEach { lists, .. } => lists.as_slice(),
        Action::ForEachBatch { list, .. } => std::slice::from_ref(list),
        _ => &[],
    };
    paths.chain(lists).filter_map(|path| path.root()).collect()
}

struct Page<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    detail: Detail,
    /// The names that some formula reads; the others need not be introduced.
    read: BTreeSet<&'a Name>,
    text: String,
}

impl Page<'_> {
    fn write(&mut self, depth: usize, text: &str, notes: &[String]) {
        self.text += &line(&format!("{}{text}", "  ".repeat(depth)), notes);
    }

    fn notes(&self, formula: &Formula) -> Vec<String> {
        let mut notes = formula.remarks();
        if self.detail == Detail::All {
            notes.extend(formula.evidence.rivals.iter().map(|rival| format!("or {rival}")));
        }
        notes
    }

    /// The remarks on a count or guard, which say so where it is unexplained.
    fn control_notes(&self, formula: &Formula) -> Vec<String> {
        let mut notes = self.notes(formula);
        if matches!(formula.rule, Rule::Chance(_) | Rule::Random(_)) {
            notes.push(format!("unexplained, {}", count(formula.evidence.rows, "case")));
        }
        notes
    }

    /// `last` says that nothing follows these steps, so that a plain return goes without saying.
    fn block(&mut self, steps: &[Step], depth: usize, last: bool) {
        for (at, step) in steps.iter().enumerate() {
            self.step(&step.action, depth, last && at + 1 == steps.len());
        }
    }

    /// The text of a block, to see whether there is any.
    fn aside(&mut self, steps: &[Step], depth: usize, last: bool) -> String {
        let before = self.text.len();
        self.block(steps, depth, last);
        self.text.split_off(before)
    }

    fn is_shown(&self, action: &Action) -> bool {
        self.detail == Detail::All
            || match action {
                Action::Work { seconds } => self.is_prominent(seconds),
                Action::Let { name, .. } => self.read.contains(name),
                _ => true,
            }
    }

    fn step(&mut self, action: &Action, depth: usize, last: bool) {
        let (index, mut notes, body) = match action {
            _ if !self.is_shown(action) => return,
            Action::Call(call) => return self.call(call, depth),
            Action::Work { seconds } if seconds.rule.stall_chance().is_some() => {
                (None, Vec::new(), &[][..])
            }
            Action::Work { seconds } => {
                let notes = time::spread(&seconds.rule).into_iter().chain(self.notes(seconds));
                (None, notes.collect(), &[][..])
            }
            Action::Branch { .. } => return self.branch("if", action, depth, last),
            Action::Fork { joined, detached } => return self.fork(joined, detached, depth),
            Action::Return { status, reply } => {
                return self.finish(self.model.caption(action), status, reply, depth, last);
            }
            Action::Let { value, .. } => (None, self.notes(value), &[][..]),
            Action::Loop { index, count, body, .. } => {
                (Some(index), self.control_notes(count), &body[..])
            }
            Action::ForEach { index, body, .. } => (Some(index), Vec::new(), &body[..]),
            Action::ForEachBatch { body, .. } => (None, Vec::new(), &body[..]),
            Action::Repeat { index, body, until, at_most } => {
                let cap = at_most.map(|cap| format!(" at most {cap} times")).unwrap_or_default();
                self.write(depth, &format!("repeat{cap}{}", self.index(index)), &[]);
                self.block(body, depth + 1, false);
                (None, self.control_notes(until), &[][..])
            }
        };
        notes.extend(thin_note(action));
        let index = index.map(|name| self.index(name)).unwrap_or_default();
        self.write(depth, &self.model.caption_with(action, &index), &notes);
        self.block(body, depth + 1, false);
    }

    fn index(&self, name: &Name) -> String {
        if self.read.contains(name) { format!(", counting {name} from 0") } else { String::new() }
    }

    fn branch(&mut self, word: &str, action: &Action, depth: usize, last: bool) {
        let Action::Branch { guard, then, otherwise } = action else { return };
        let (arms, mut notes) = ([then, otherwise], self.control_notes(guard));
        notes.extend(thin_note(action));
        self.write(depth, &format!("{word} {}", rule::text(&guard.rule)), &notes);
        match self.aside(arms[0], depth + 1, last) {
            then if then.is_empty() => self.write(depth + 1, "nothing", &[]),
            then => self.text += &then,
        }
        let shown: Vec<_> = arms[1].iter().filter(|step| self.is_shown(&step.action)).collect();
        if let [Step { action: inner @ Action::Branch { .. }, .. }] = shown[..] {
            return self.branch("else if", inner, depth, last);
        }
        let otherwise = self.aside(arms[1], depth + 1, last);
        if !otherwise.is_empty() {
            self.write(depth, "else", &[]);
            self.text += &otherwise;
        }
    }

    fn fork(&mut self, joined: &[Vec<Step>], detached: &[Vec<Step>], depth: usize) {
        for steps in detached {
            self.write(depth, "without waiting", &[]);
            self.block(steps, depth + 1, false);
        }
        for (at, steps) in joined.iter().enumerate() {
            self.write(depth, if at == 0 { "in parallel" } else { "and" }, &[]);
            self.block(steps, depth + 1, false);
        }
    }

    /// Whether a stretch of own time reaches a fifth of the mean response time.
    fn is_prominent(&self, time: &Formula) -> bool {
        // The remark below the steps sums up the stalls.
        if time.rule.stall_chance().is_some() {
            return false;
        }
        let ranges = &time.evidence.ranges;
        let at_middle = |part: &Expr| {
            let range = ranges.iter().find(|range| range.input == *part)?;
            Some(Expr::Number(f64::midpoint(range.min, range.max)))
        };
        let unset = |_: &seffer_proto::Variable| seffer_proto::Scalar::Unset;
        let typical = match &time.rule {
            Rule::Random(values) => Some(values.mean()),
            other => other
                .expr()
                .map(|e| e.rewrite(&mut |part| at_middle(part)).evaluate(&unset).number()),
        };
        self.behaviour.calls().next().is_none()
            || typical.is_some_and(|t| t >= 0.2 * self.behaviour.mean_seconds)
    }

    fn call(&mut self, call: &Call, depth: usize) {
        let name = if self.read.contains(&call.name) {
            format!("{} = ", call.name)
        } else {
            String::new()
        };

        let head = format!("{name}{}", self.model.short_label(&call.operation));
        let fields = self.fields(&call.arguments, |field| !is_constant(field));
        let transit = call.transit.iter().map(|time| format!("transit {}", time::text(&time.rule)));
        self.with_fields(depth, &head, &fields, transit.collect());
    }

    fn finish(
        &mut self,
        head: String,
        status: &Formula,
        reply: &Payload,
        depth: usize,
        last: bool,
    ) {
        let fields =
            self.fields(reply, |field| field.target.aspect != Aspect::Has || !is_constant(field));
        if head == "return OK" && fields.is_empty() && last {
            return;
        }
        if fields.is_empty() {
            self.write(depth, &head, &self.notes(status));
        } else {
            let head = if head == "return OK" { head } else { head + " with " };
            self.with_fields(depth, &head, &fields, self.notes(status));
        }
    }

    fn fields(
        &self,
        payload: &Payload,
        wanted: fn(&Assignment) -> bool,
    ) -> Vec<(String, Vec<String>)> {
        let all = self.detail == Detail::All;
        let shown = payload.fields.iter().filter(|f| all || (wanted(f) && !f.stand_in));
        let other = payload.other_bytes.iter().filter(|other| all || !other.rule.is_independent());
        let other = other
            .map(|bytes| (format!("other bytes = {}", rule::text(&bytes.rule)), self.notes(bytes)));
        shown
            .map(|field| (rule::assignment(field), self.notes(&field.value)))
            .chain(other)
            .collect()
    }

    fn with_fields(
        &mut self,
        depth: usize,
        head: &str,
        fields: &[(String, Vec<String>)],
        mut notes: Vec<String>,
    ) {
        let texts: Vec<&str> = fields.iter().map(|(text, _)| text.as_str()).collect();
        let whole = format!("{head}({})", texts.join(", "));
        let remarks = fields.iter().any(|(_, notes)| !notes.is_empty());
        if fields.len() <= 1 || (!remarks && 2 * depth + whole.chars().count() <= WIDTH) {
            notes.extend(fields.iter().flat_map(|(_, notes)| notes.clone()));
            return self.write(depth, &whole, &notes);
        }
        self.write(depth, &format!("{head}("), &notes);
        for (at, (text, notes)) in fields.iter().enumerate() {
            let end = if at + 1 == fields.len() { ")" } else { "," };
            self.write(depth + 2, &format!("{text}{end}"), notes);
        }
    }
}
