//! The state of lowering one SEFF.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use seffer_model::{Behaviour, Call, Expr};
use seffer_proto::{Name, Path};

use super::figure::{MessageType, REQUEST};
use super::message::Draft;
use super::{Lowering, helpers};
use crate::palladio::ExportError;
use crate::palladio::assumption::Assumption;
use crate::palladio::id::Id;
use crate::palladio::routine::{Purpose, Routine};
use crate::palladio::stoex::{Characterisation, Key, Term, Type, identifier};
use crate::palladio::tree::{Action, Kind};

/// The first segment of the variables that steer a SEFF, such as whether it has returned.
const CONTROL: &str = "_control";

pub(super) struct Builder<'l, 'm> {
    pub(super) lowering: &'l mut Lowering<'m>,
    pub(super) behaviour: &'m Behaviour,
    pub(super) routine: Routine,
    pub(super) scope: Scope<'m>,
    pub(super) mode: Mode,
    /// The lists that are being passed over, outermost first.
    pub(super) cursors: Vec<Cursor>,
    /// In the usage model, the request so far, which stands in for the parameters.
    pub(super) own_request: Option<Draft<'m>>,
    /// What the ids of further actions start with.
    pub(super) step: Id,
    actions: Vec<Action>,
    roots: BTreeSet<String>,
    /// The root of each name that the innermost turn or thread has bound.
    locals: BTreeMap<Name, String>,
}

/// What formulas can read at a point.
#[derive(Clone, Default)]
pub(super) struct Scope<'m> {
    pub(super) names: BTreeMap<Name, Binding<'m>>,
    /// The totals that have been added up, so that a second reading gives the same.
    pub(super) totals: Vec<(Expr, Term)>,
}

#[derive(Clone)]
pub(super) enum Binding<'m> {
    Value(Term),
    Call { call: &'m Call, root: String },
    Batch { list: Path, len: Term },
}

/// How steps are lowered at a point.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    /// The steps run only for the values that they bind: no time passes and no call counts.
    pub(super) replaying: bool,
    /// The steps are a concurrent turn, whose return ends only the turn.
    pub(super) in_turn: bool,
    /// A total has to be one expression, or its mean is all that matters.
    pub(super) rough_totals: bool,
}

/// Where a list is read.
pub(super) struct Cursor {
    pub(super) list: Path,
    pub(super) element: Element,
}

pub(super) enum Element {
    /// Each figure is drawn once per turn, into a variable under `root`.
    Held { root: String, sources: BTreeMap<Key, Term> },
    /// Each read is a draw.
    Drawn,
    /// Each read is a draw for the same place in another list.
    Copied,
}

impl<'l, 'm> Builder<'l, 'm> {
    pub(super) fn new(
        lowering: &'l mut Lowering<'m>,
        behaviour: &'m Behaviour,
        routine: Routine,
    ) -> Self {
        let request = MessageType::request(&lowering.model.schema, &behaviour.operation.method);
        let fields = request.members().map(|name| identifier(name));
        let replaying = matches!(routine.purpose, Purpose::Replay(_));
        Self {
            lowering,
            behaviour,
            routine,
            scope: Scope::default(),
            mode: Mode { replaying, ..Mode::default() },
            cursors: Vec::new(),
            own_request: None,
            step: Id::new("entry"),
            actions: Vec::new(),
            roots: fields.chain([REQUEST, CONTROL].map(str::to_owned)).collect(),
            locals: BTreeMap::new(),
        }
    }

    pub(super) fn request_type(&self) -> MessageType<'m> {
        MessageType::request(&self.lowering.model.schema, &self.behaviour.operation.method)
    }

    /// Adds the action that is the current step itself.
    pub(super) fn emit(&mut self, name: impl Into<String>, kind: Kind) {
        self.push(Action { id: self.step.clone(), name: name.into(), kind });
    }

    /// Adds an action that assists the current step.
    pub(super) fn assist(&mut self, name: &str, kind: Kind) {
        self.push(Action { id: self.step.child(name), name: name.to_owned(), kind });
    }

    pub(super) fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    /// The actions that `build` adds, as a sequence that may or may not run.
    pub(super) fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Action> {
        let outer = mem::take(&mut self.actions);
        let (step, mode, totals) = (self.step.clone(), self.mode, self.scope.totals.clone());
        build(self);
        (self.step, self.mode, self.scope.totals) = (step, mode, totals);
        mem::replace(&mut self.actions, outer)
    }

    /// Adds the actions of `build`, to run if `guard` holds.
    pub(super) fn when(&mut self, name: &str, guard: Term, build: impl FnOnce(&mut Self)) {
        let then = self.nested(build);
        self.assist(name, Kind::Branch { guard, then, otherwise: Vec::new() });
    }

    /// Runs `build`, and forgets the names that it binds.
    pub(super) fn scoped(&mut self, build: impl FnOnce(&mut Self)) {
        let (names, locals) = (self.scope.names.clone(), mem::take(&mut self.locals));
        build(self);
        (self.scope.names, self.locals) = (names, locals);
    }

    /// Runs `build` in another mode.
    pub(super) fn in_mode<T>(&mut self, mode: Mode, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.mode, mode);
        let built = build(self);
        self.mode = outer;
        built
    }

    /// A first segment like `name` that no variable has yet.
    pub(super) fn fresh_root(&mut self, name: &str) -> String {
        let stem = identifier(name);
        let numbered = (2..).map(|n| format!("{stem}_{n}"));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        candidates.find(|root| self.roots.insert(root.clone())).expect("numbers do not run out")
    }

    pub(super) fn fresh_key(&mut self, name: &str, characterisation: Characterisation) -> Key {
        Key::new(&[&self.fresh_root(name)], characterisation)
    }

    /// The root for a name that a step binds, the same in both arms of a branch.
    pub(super) fn local_root(&mut self, name: &Name) -> String {
        if !self.locals.contains_key(name) {
            let root = self.fresh_root(name);
            self.locals.insert(name.clone(), root);
        }
        self.locals[name].clone()
    }

    pub(super) fn bind(&mut self, name: &Name, binding: Binding<'m>) {
        let reads_name = |term: &Expr| term.variables().iter().any(|v| v.path.root() == Some(name));
        self.scope.totals.retain(|(term, _)| !reads_name(term));
        self.scope.names.insert(name.clone(), binding);
    }

    pub(super) fn set(&mut self, key: &Key, value: impl Into<Term>) {
        self.push(self.setting(key, value.into()));
    }

    pub(super) fn setting(&self, key: &Key, value: Term) -> Action {
        helpers::hold(&self.routine.host, &self.step, key, value)
    }

    /// `value`, drawn once if it is random, so that it can be read many times.
    pub(super) fn steady(&mut self, name: &str, value: Term) -> Term {
        if !value.is_random() {
            return value;
        }
        let key = self.fresh_key(name, Characterisation::Value(value.value_type()));
        self.set(&key, value);
        Term::Read(key)
    }

    /// As [`steady`](Self::steady), rounded to a count.
    pub(super) fn steady_count(&mut self, name: &str, value: Term) -> Term {
        let count = value.count();
        if !count.is_random() && matches!(count, Term::Constant(_) | Term::Read(_)) {
            return count;
        }
        let key = self.fresh_key(name, Characterisation::NumberOfElements);
        self.set(&key, count);
        Term::Read(key)
    }

    pub(super) fn assume(&mut self, assumption: Assumption) {
        let place = self.lowering.model.label(&self.behaviour.operation);
        self.lowering.assumptions.note_at(assumption, place);
    }

    pub(super) fn refuse(&mut self, cause: String) {
        let operation = self.behaviour.operation.clone();
        self.lowering.refusal.get_or_insert(ExportError::Unsupported { operation, cause });
    }

    /// Refuses a variant that the model's crate has gained since this one was written.
    pub(super) fn refuse_unknown(&mut self, what: &str) -> Term {
        self.refuse(format!("this export does not know {what}; upgrade seffer"));
        Term::unset(Type::Number)
    }
}

/// Whether a return has been passed that could not skip the remaining actions.
pub(super) fn returned() -> Key {
    Key::new(&[CONTROL, "returned"], Characterisation::Value(Type::Bool))
}

/// How many calls of a cycle are running around this one.
pub(super) fn recursion_depth() -> Key {
    Key::new(&[CONTROL, "depth"], Characterisation::Value(Type::Number))
}
