//! Prints the steps of one behaviour.

use std::collections::BTreeSet;

use seffer_proto::{Name, Path, Status};

use super::layout::{WIDTH, columns};
use super::selection::Selection;
use super::{Detail, heading, time};
use crate::units::{count, number, seconds};
use crate::{
    Action, Assignment, Behaviour, Breakdown, Call, Domain, Expr, Formula, Location, Loop, Model,
    Payload, Rule, Step,
};

/// `time` gives each call the time that it adds to a mean request.
pub(super) fn print(
    model: &Model,
    behaviour: &Behaviour,
    selection: &Selection,
    time: Option<&Breakdown>,
) -> String {
    let (detail, read, text) = (selection.detail, BTreeSet::new(), String::new());
    let mut printer = Printer { model, behaviour, selection, detail, time, read, text };
    // A shown step may read an update that comes later in its loop, so one pass is not enough.
    loop {
        let before = printer.read.len();
        for Step { action, .. } in behaviour.walk() {
            printer.note_names_read(action);
        }
        if printer.read.len() == before {
            break;
        }
    }
    printer.block(&behaviour.steps, 1, true);
    printer.text
}

struct Printer<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    selection: &'a Selection<'a>,
    detail: Detail,
    time: Option<&'a Breakdown>,
    /// The names that the shown steps read. Other names need not be introduced.
    read: BTreeSet<&'a Name>,
    text: String,
}

/// One field of a request or a reply, as text.
struct Field {
    text: String,
    remarks: Vec<String>,
}

impl<'a> Printer<'a> {
    /// Adds the names that are read by what is shown of `action`.
    fn note_names_read(&mut self, action: &'a Action) {
        let message = Location::of_message(&self.behaviour.operation, action);
        if let (Detail::Brief, Some((location, payload))) = (self.detail, message) {
            let selection = self.selection;
            let fields =
                payload.fields.iter().filter(|it| selection.has_field(&location, payload, it));
            let bytes =
                payload.other_bytes.iter().filter(|it| selection.has_other_bytes(&location, it));
            let shown = fields.map(|field| &field.value).chain(bytes).chain(action.decisions());
            let paths = shown.flat_map(Formula::variables).map(|variable| &variable.path);
            self.read.extend(paths.filter_map(Path::root));
        } else if self.is_shown(action) {
            self.read.extend(action.names_read());
        }
        for list in action.as_loop().into_iter().flat_map(|repeated| &repeated.replies) {
            if self.has_name(&list.name) {
                self.read.insert(&list.of);
            }
        }
    }

    /// Whether a list of replies is introduced.
    fn has_name(&self, name: &Name) -> bool {
        self.detail != Detail::Brief || self.read.contains(name)
    }

    fn write(&mut self, depth: usize, text: &str, remarks: &[String]) {
        self.text += &self.detail.line(depth, text, remarks);
    }

    fn remarks(&self, formula: &Formula) -> Vec<String> {
        let mut remarks = formula.remarks();
        if self.detail == Detail::All {
            remarks.extend(formula.evidence.alternatives.iter().map(|other| format!("or {other}")));
        }
        remarks
    }

    /// `is_last` says that nothing follows these steps, so that a plain return can be left out.
    fn block(&mut self, steps: &[Step], depth: usize, is_last: bool) {
        for (at, step) in steps.iter().enumerate() {
            if self.is_shown(&step.action) {
                self.step(step, depth, is_last && at + 1 == steps.len());
            }
        }
    }

    /// Returns the text of a block instead of writing it.
    fn block_text(&mut self, steps: &[Step], depth: usize, is_last: bool) -> String {
        let before = self.text.len();
        self.block(steps, depth, is_last);
        self.text.split_off(before)
    }

    fn is_shown(&self, action: &Action) -> bool {
        match action {
            Action::Work { seconds } => self.selection.has_time(self.behaviour, seconds),
            Action::Let { name, .. } | Action::List { name, .. } | Action::Update { name, .. } => {
                self.detail == Detail::All || self.read.contains(name)
            }
            _ => true,
        }
    }

    fn step(&mut self, step: &Step, depth: usize, is_last: bool) {
        let action = &step.action;
        let caption = self.model.caption(action);
        match action {
            Action::Call(call) => self.call(step, call, caption, depth),
            Action::Work { seconds } if seconds.rule.stall_chance().is_some() => {
                self.write(depth, &caption, &[]);
            }
            Action::Work { seconds } => {
                let spread = time::spread(&seconds.rule).into_iter();
                let remarks: Vec<_> = spread.chain(self.remarks(seconds)).collect();
                self.write(depth, &caption, &remarks);
            }
            Action::Let { value, .. } | Action::Update { value, .. } => {
                self.write(depth, &caption, &self.remarks(value));
            }
            Action::List { .. } | Action::Break {} => self.control(depth, &caption, action),
            Action::Loop(repeated) => self.run_loop(repeated, action, depth),
            Action::Branch { .. } => self.branch("if", action, depth, is_last),
            Action::Fork { joined, detached } => self.fork(joined, detached, depth),
            Action::Return { status, reply } => self.reply(caption, status, reply, depth, is_last),
        }
    }

    fn run_loop(&mut self, repeated: &Loop, action: &Action, depth: usize) {
        let index = self.index(&repeated.index);
        if let Domain::Until { at_most, .. } = repeated.domain {
            let cap = at_most.map(|cap| format!(" at most {cap} times")).unwrap_or_default();
            self.write(depth, &format!("repeat{cap}{index}"), &[]);
            self.block(&repeated.body, depth + 1, false);
            self.control(depth, &self.model.caption(action), action);
        } else {
            self.control(depth, &self.model.caption_with(action, &index), action);
            self.block(&repeated.body, depth + 1, false);
        }
        for list in &repeated.replies {
            if self.has_name(&list.name) {
                self.write(depth, &list.to_string(), &[]);
            }
        }
    }

    /// Writes the line of a loop, a list or a branch, with the remarks on what decides it.
    fn control(&mut self, depth: usize, text: &str, action: &Action) {
        let mut remarks = Vec::new();
        let mut target = action.setting_target().filter(|_| self.detail != Detail::Outline);
        for formula in action.decisions() {
            remarks.extend(self.remarks(formula));
            if matches!(formula.rule, Rule::Chance(_) | Rule::Random(_)) {
                remarks.push(format!("unexplained, {}", count(formula.evidence.rows, "case")));
                remarks.extend(target.take().map(|target| format!("set as {target}")));
            }
        }
        remarks.extend(heading::thin_evidence(action));
        self.write(depth, text, &remarks);
    }

    /// The words that introduce a loop's index, if any step reads it.
    fn index(&self, name: &Name) -> String {
        if self.read.contains(name) { format!(", counting {name} from 0") } else { String::new() }
    }

    fn branch(&mut self, keyword: &str, action: &Action, depth: usize, is_last: bool) {
        let Action::Branch { guard, then, otherwise } = action else { return };
        self.control(depth, &format!("{keyword} {}", guard.rule), action);
        match self.block_text(then, depth + 1, is_last) {
            text if text.is_empty() => self.write(depth + 1, "nothing", &[]),
            text => self.text += &text,
        }
        let shown: Vec<_> = otherwise.iter().filter(|step| self.is_shown(&step.action)).collect();
        if let [Step { action: inner @ Action::Branch { .. }, .. }] = shown[..] {
            return self.branch("else if", inner, depth, is_last);
        }
        let text = self.block_text(otherwise, depth + 1, is_last);
        if !text.is_empty() {
            self.write(depth, "else", &[]);
            self.text += &text;
        }
    }

    fn fork(&mut self, joined: &[Vec<Step>], detached: &[Vec<Step>], depth: usize) {
        for steps in detached {
            self.write(depth, "without waiting", &[]);
            self.block(steps, depth + 1, false);
        }
        if let [receiver, reader] = joined
            && Step::any_reads_reply(reader, receiver)
        {
            self.block(receiver, depth, false);
            self.write(depth, "while its messages arrive", &[]);
            return self.block(reader, depth + 1, false);
        }
        for (at, steps) in joined.iter().enumerate() {
            self.write(depth, if at == 0 { "in parallel" } else { "and" }, &[]);
            self.block(steps, depth + 1, false);
        }
    }

    fn call(&mut self, step: &Step, call: &Call, callee: String, depth: usize) {
        let is_read = self.read.contains(&call.name);
        let head = if is_read { format!("{} = {callee}", call.name) } else { callee };
        let fields = self.fields(&Location::Request(call.operation.clone()), &call.arguments);
        let time = self.time.map(|time| time.of_step(step).seconds).filter(|time| *time > 0.0);
        let mut remarks = Vec::from_iter(time.map(seconds));
        if self.detail != Detail::Brief {
            remarks.extend(call.transit.iter().map(|it| format!("transit {}", it.rule.as_time())));
            remarks.extend(
                call.callee_time.iter().map(|it| format!("{} each from here", it.rule.as_time())),
            );
        }
        // After a route or a statement, empty brackets would read as a part of it.
        if self.detail == Detail::Brief && fields.is_empty() && call.operation.method.contains(' ')
        {
            self.write(depth, &head, &remarks);
        } else {
            self.write_message(depth, &head, &fields, remarks);
        }
    }

    fn reply(
        &mut self,
        head: String,
        status: &Formula,
        reply: &Payload,
        depth: usize,
        is_last: bool,
    ) {
        let fields = self.fields(&Location::Reply(self.behaviour.operation.clone()), reply);
        let is_ok = status.rule == Rule::Exact(Status::OK.into());
        if !fields.is_empty() {
            let head = if is_ok { head } else { head + " with " };
            self.write_message(depth, &head, &fields, self.remarks(status));
        } else if !(is_ok && is_last) {
            self.write(depth, &head, &self.remarks(status));
        }
    }

    /// The fields that are shown of `payload`, which is at `location`.
    fn fields(&self, location: &Location, payload: &Payload) -> Vec<Field> {
        let shown =
            payload.fields.iter().filter(|it| self.selection.has_field(location, payload, it));
        let mut fields: Vec<_> = shown
            .map(|field| {
                let mut remarks = self.remarks(&field.value);
                remarks.extend(field.pool.map(|size| format!("from a pool of {}", number(size))));
                Field { text: assignment(field), remarks }
            })
            .collect();
        if let Some(bytes) = &payload.other_bytes
            && self.selection.has_other_bytes(location, bytes)
        {
            let text = format!("other bytes = {}", bytes.rule);
            fields.push(Field { text, remarks: self.remarks(bytes) });
        }
        fields
    }

    /// Writes `head(fields)` on one line, or with a line per field if it is long or has remarks.
    fn write_message(
        &mut self,
        depth: usize,
        head: &str,
        fields: &[Field],
        mut remarks: Vec<String>,
    ) {
        let texts: Vec<&str> = fields.iter().map(|field| field.text.as_str()).collect();
        let whole = format!("{head}({})", texts.join(", "));
        let is_plain = fields.iter().all(|field| field.remarks.is_empty());
        let fits = 2 * depth + columns(&whole) <= WIDTH;
        let is_single = fields.len() == 1 && (fits || self.detail == Detail::Outline);
        if fields.is_empty() || is_single || is_plain && fits {
            remarks.extend(fields.iter().flat_map(|field| field.remarks.clone()));
            return self.write(depth, &whole, &remarks);
        }
        self.write(depth, &format!("{head}("), &remarks);
        for (at, Field { text, remarks }) in fields.iter().enumerate() {
            let end = if at + 1 == fields.len() { ")" } else { "," };
            self.write(depth + 2, &format!("{text}{end}"), remarks);
        }
    }
}

/// `target = value`. A surrogate is not printed as if it had been recorded.
fn assignment(field: &Assignment) -> String {
    let value = match &field.value.rule {
        rule if field.is_surrogate && rule.is_independent() => "(not kept)".into(),
        Rule::Exact(expr) if field.is_surrogate => format!("about {expr}"),
        rule => rule.to_string(),
    };
    format!("{} = {value}", Expr::Variable(field.target.clone()))
}
