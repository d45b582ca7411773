//! Lowers one behaviour to a SEFF.
//!
//! This file has the builder's state: the actions so far and the symbol table. Each submodule adds
//! the methods that lower one kind of construct, starting from [`steps`].

mod aggregates;
mod calls;
mod elements;
mod formulas;
mod kinds;
mod lists;
mod loops;
mod payload;
mod repeat;
mod steps;
mod threads;
mod time;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use seffer_model::{Action, Behaviour, Expr, Step, Walk};
use seffer_proto::{Name, OperationId, Path};

use elements::ElementBinding;
use lists::{DerivedList, ReplyCollector};

use super::latency::Latencies;
use super::message::SymbolicMessage;
use super::variable::{MessageType, REQUEST};
use super::{Lowering, intrinsics};
use crate::palladio::ExportError;
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, Component, Id, SeffAction, SeffKey};
use crate::palladio::names::signature_name;
use crate::palladio::stoex::{
    CONTROL, CharacterisationType, FLAG, NUMBER, PcmVariable, Term, identifier,
};

pub(super) struct SeffBuilder<'l, 'm> {
    lowering: &'l mut Lowering<'m>,
    behaviour: &'m Behaviour,
    request_type: MessageType<'m>,
    key: SeffKey,
    /// Whether the callers pass [`recursion_depth`], if the operation is recursive.
    knows_depth: bool,
    mode: Mode,
    latencies: Latencies<'m>,
    /// The id of the step that is being lowered, with which the ids of its actions start.
    step: Id,
    /// The actions of the innermost block so far.
    actions: Vec<SeffAction>,
    /// The symbol table, which says what each name that a step has bound stands for.
    names: BTreeMap<Name, Binding<'m>>,
    /// The current element of each list that is being iterated over, outermost first.
    elements: Vec<ElementBinding>,
    /// The aggregates that have been computed, so that a second read gives the same value.
    aggregates: Vec<(Expr, Term)>,
    /// The flag that a `break` of the innermost loop sets, so that the remaining actions are skipped.
    has_left: PcmVariable,
    /// The lists of replies that the innermost loop keeps.
    collectors: Vec<ReplyCollector<'m>>,
    /// The first segments of the names of all variables so far.
    used_roots: BTreeSet<String>,
    /// The root of each name that the innermost iteration or thread has bound.
    local_roots: BTreeMap<Name, String>,
    /// In the usage model, which has no parameters, formulas read the request as built so far.
    own_request: Option<SymbolicMessage<'m>>,
}

#[derive(Clone)]
enum Binding<'m> {
    /// The value of a `let` or a loop's index.
    Value(Term),
    Reply(Reply<'m>),
    List(DerivedList<'m>),
}

/// The reply to a call, whose variables are kept under `root`.
#[derive(Clone)]
struct Reply<'m> {
    callee: &'m OperationId,
    root: String,
}

#[derive(Clone, Copy, Default)]
struct Mode {
    /// The steps run only for the values that they bind: no time passes and no call counts.
    replaying: bool,
    /// The steps are an iteration of a parallel loop, so a return ends only that iteration.
    in_parallel_loop: bool,
    precision: Precision,
}

/// What matters of the value of a formula.
#[derive(Clone, Copy, Default, PartialEq)]
enum Precision {
    #[default]
    Distribution,
    /// Sums and counts may be estimated from one element, where that keeps the mean.
    Mean,
    /// Only the few bytes that encode the number depend on it, so it is worth no helper call.
    Magnitude,
}

impl<'l, 'm> SeffBuilder<'l, 'm> {
    pub(super) fn new(
        lowering: &'l mut Lowering<'m>,
        behaviour: &'m Behaviour,
        key: SeffKey,
    ) -> Self {
        let request_type =
            MessageType::request(&lowering.model.schema, &behaviour.operation.method);
        let mut used_roots = BTreeSet::from([REQUEST, CONTROL].map(str::to_owned));
        if let Some(shape) = request_type.shape(&[]) {
            let parameters = shape.fields.iter().map(|field| &field.name).chain(shape.oneofs());
            used_roots.extend(parameters.map(|name| identifier(name)));
        }
        lowering.with_magnitudes.remove(&key);
        Self {
            lowering,
            behaviour,
            request_type,
            knows_depth: matches!(key.component, Component::Reentered(_)),
            key,
            mode: Mode::default(),
            latencies: Latencies::default(),
            step: Id::new("entry"),
            actions: Vec::new(),
            names: BTreeMap::new(),
            elements: Vec::new(),
            aggregates: Vec::new(),
            has_left: FLAG.of(&[CONTROL, "left"]),
            collectors: Vec::new(),
            used_roots,
            local_roots: BTreeMap::new(),
            own_request: None,
        }
    }

    /// Appends the action that stands for the current step.
    fn emit(&mut self, name: &str, kind: ActionKind) {
        self.actions.push(SeffAction { id: self.step.clone(), name: name.to_owned(), kind });
    }

    /// Appends a further action that the current step needs.
    fn emit_auxiliary(&mut self, name: &str, kind: ActionKind) {
        self.actions.push(SeffAction { id: self.step.child(name), name: name.to_owned(), kind });
    }

    /// Appends a branch that runs the actions of `build` if `guard` holds.
    fn emit_if(&mut self, name: &str, guard: Term, build: impl FnOnce(&mut Self)) {
        let then = self.block(build);
        if guard == true.into() {
            return self.actions.extend(then);
        }
        self.emit_auxiliary(name, ActionKind::Branch { guard, then, otherwise: Vec::new() });
    }

    /// Appends an assignment to a local variable.
    fn emit_set(&mut self, variable: &PcmVariable, value: impl Into<Term>) {
        self.actions.push(intrinsics::hold(
            &self.key.component,
            &self.step,
            variable,
            value.into(),
        ));
    }

    fn emit_increment(&mut self, counter: &PcmVariable) {
        self.emit_set(counter, Term::from(counter) + 1.0);
    }

    /// Returns the actions that `build` emits. They may never run, so their aggregates are forgotten.
    fn block(&mut self, build: impl FnOnce(&mut Self)) -> Vec<SeffAction> {
        let outer_actions = mem::take(&mut self.actions);
        let outer_state = (self.step.clone(), self.mode, self.aggregates.clone());
        build(self);
        (self.step, self.mode, self.aggregates) = outer_state;
        mem::replace(&mut self.actions, outer_actions)
    }

    /// Runs `build`, and then forgets the names that it has bound.
    fn in_scope(&mut self, build: impl FnOnce(&mut Self)) {
        let outer = (self.names.clone(), mem::take(&mut self.local_roots));
        build(self);
        (self.names, self.local_roots) = outer;
    }

    /// Returns `name`, or `name_2` and so on, whichever is not yet the root of a variable.
    fn fresh_root(&mut self, name: &str) -> String {
        let stem = identifier(name);
        let mut candidates = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}_{n}")));
        candidates
            .find(|root| self.used_roots.insert(root.clone()))
            .expect("numbers do not run out")
    }

    fn fresh_variable(
        &mut self,
        name: &str,
        characterisation: CharacterisationType,
    ) -> PcmVariable {
        characterisation.of(&[&self.fresh_root(name)])
    }

    /// Returns the root for a name that a step binds, which is the same in both arms of a branch.
    fn local_root(&mut self, name: &Name) -> String {
        if !self.local_roots.contains_key(name) {
            let root = self.fresh_root(name);
            self.local_roots.insert(name.clone(), root);
        }
        self.local_roots[name].clone()
    }

    fn bind(&mut self, name: &Name, binding: Binding<'m>) {
        let reads_name = |term: &Expr| term.variables().iter().any(|v| v.path.root() == Some(name));
        self.aggregates.retain(|(term, _)| !reads_name(term));
        self.names.insert(name.clone(), binding);
    }

    /// Returns what the first segment of `path` stands for, unless it is a field of the request.
    fn binding(&self, path: &Path) -> Option<Binding<'m>> {
        self.names.get(path.root()?).cloned()
    }

    /// Stores a random `value` in a temporary variable, so that all its uses see the same draw.
    fn evaluate_once(&mut self, name: &str, value: Term) -> Term {
        if !value.is_random() {
            return value;
        }
        let temporary = self.fresh_variable(name, CharacterisationType::Value(value.value_type()));
        self.emit_set(&temporary, value);
        Term::Read(temporary)
    }

    /// Rounds `value` to a count. Any but a plain constant or variable is stored in a temporary.
    fn evaluate_count_once(&mut self, name: &str, value: Term) -> Term {
        let count = value.count();
        if !count.is_random() && matches!(count, Term::Constant(_) | Term::Read(_)) {
            return count;
        }
        let temporary = self.fresh_variable(name, CharacterisationType::NumberOfElements);
        self.emit_set(&temporary, count);
        Term::Read(temporary)
    }

    /// Records that a number has only its magnitude right.
    fn assume_magnitude(&mut self) {
        self.lowering.with_magnitudes.insert(self.key.clone());
    }

    /// Records an assumption that concerns this operation.
    fn assume(&mut self, assumption: Assumption) {
        self.lowering.assumptions.add_at(assumption, &self.behaviour.operation);
    }

    fn signature_name(&self) -> String {
        signature_name(self.behaviour.operation.short_method())
    }

    /// Makes the export fail, and returns a placeholder with which lowering can go on until then.
    fn unsupported(&mut self, cause: String) -> Term {
        let operation = self.behaviour.operation.clone();
        self.lowering.first_error.get_or_insert(ExportError::Unsupported { operation, cause });
        0.0.into()
    }
}

/// The flag that a return sets, so that the remaining actions can be skipped.
fn has_returned() -> PcmVariable {
    FLAG.of(&[CONTROL, "returned"])
}

/// The number of calls of the same cycle that are running around this one.
fn recursion_depth() -> PcmVariable {
    NUMBER.of(&[CONTROL, "depth"])
}

fn may_return(steps: &[Step]) -> bool {
    Walk::new(steps).any(|step| matches!(step.action, Action::Return { .. }))
}
