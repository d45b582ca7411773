//! Runs a lowered system by SimuLizar's rules for variables. It evaluates the printed StoEx.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use seffer_proto::OperationId;

use crate::palladio::ir::{ActionKind, PcmModel, SeffAction, SeffKey, SeffKind, VariableUsage};
use crate::palladio::stoex::Term;
use crate::palladio::stoex::evaluator::{Environment, Stoex, Value};

type Frame = BTreeMap<String, Stored>;

#[derive(Clone)]
enum Stored {
    Value(Value),
    Lazy(Rc<Stoex>, Rc<Frame>),
}

pub(super) struct Simulator<'a> {
    pcm: &'a PcmModel,
    /// The StoEx that has been parsed, by the address of its term.
    parsed: RefCell<HashMap<*const Term, Rc<Stoex>>>,
    random: Cell<u64>,
    /// Each operation's calls, request bytes and reply bytes, without the requests from outside.
    pub(super) loads: BTreeMap<OperationId, [f64; 3]>,
    /// The number of operations that are running.
    depth: usize,
}

struct InFrame<'a>(&'a Simulator<'a>, &'a Frame);

impl Environment for InFrame<'_> {
    fn read(&self, variable: &str) -> Value {
        match self.1.get(variable).unwrap_or_else(|| panic!("{variable} is not set")) {
            Stored::Value(value) => value.clone(),
            Stored::Lazy(stoex, origin) => stoex.evaluate(&InFrame(self.0, origin)),
        }
    }

    /// Uses Knuth's linear congruential generator.
    fn uniform(&self) -> f64 {
        self.0.random.update(|x| x.wrapping_mul(6364136223846793005).wrapping_add(1));
        (self.0.random.get() >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl<'a> Simulator<'a> {
    pub(super) fn new(pcm: &'a PcmModel) -> Self {
        let (parsed, loads) = Default::default();
        Self { pcm, parsed, random: Cell::new(1), loads, depth: 0 }
    }

    /// Runs the scenario's first branch, and returns the seconds that it took.
    pub(super) fn run(&mut self) -> f64 {
        self.action(&self.pcm.scenario.branches[0].call.kind, &mut Frame::new(), &mut Frame::new())
    }

    fn stoex(&self, term: &Term, text: impl FnOnce() -> String) -> Rc<Stoex> {
        self.parsed.borrow_mut().entry(term).or_insert_with(|| Stoex::parse(&text()).into()).clone()
    }

    fn value(&self, term: &Term, print: fn(&Term) -> String, frame: &Frame) -> Value {
        self.stoex(term, || print(term)).evaluate(&InFrame(self, frame))
    }

    fn assign(&self, usages: &[VariableUsage], source: &Frame) -> Frame {
        let stored = |usage: &VariableUsage| {
            let stoex = self.stoex(&usage.value, || usage.to_stoex());
            if usage.variable.is_lazy() {
                Stored::Lazy(stoex, Rc::new(source.clone()))
            } else {
                Stored::Value(stoex.evaluate(&InFrame(self, source)))
            }
        };
        usages.iter().map(|usage| (usage.variable.to_string(), stored(usage))).collect()
    }

    fn block(&mut self, actions: &[SeffAction], frame: &mut Frame, results: &mut Frame) -> f64 {
        actions.iter().map(|action| self.action(&action.kind, frame, results)).sum()
    }

    fn action(&mut self, kind: &ActionKind, frame: &mut Frame, results: &mut Frame) -> f64 {
        match kind {
            ActionKind::Call { callee, inputs, outputs } => {
                let (seconds, results) = self.call(callee, self.assign(inputs, frame));
                frame.extend(self.assign(outputs, &results));
                seconds
            }
            ActionKind::Demand { seconds, .. } => {
                self.value(seconds, Term::to_stoex, frame).number()
            }
            ActionKind::Acquire(_) | ActionKind::Release(_) => 0.0,
            ActionKind::SetResults(usages) => {
                results.extend(self.assign(usages, frame));
                0.0
            }
            ActionKind::Branch { guard, then, otherwise } => {
                let arm =
                    if self.value(guard, Term::to_stoex, frame).truth() { then } else { otherwise };
                self.block(arm, frame, results)
            }
            ActionKind::Loop { count, body } => {
                let iterations = 0..self.value(count, Term::to_stoex_count, frame).int();
                assert!(!iterations.is_empty(), "Slingshot fails on a loop without iterations");
                iterations.map(|_| self.block(body, frame, results)).sum()
            }
            ActionKind::Iterate { parameter, body } => {
                let iterations =
                    0..InFrame(self, frame).read(&format!("{parameter}.NUMBER_OF_ELEMENTS")).int();
                assert!(!iterations.is_empty(), "Slingshot fails on a loop without iterations");
                iterations.map(|_| self.block(body, &mut self.fix(parameter, frame), results)).sum()
            }
            ActionKind::Fork { joined, detached } => {
                let mut thread =
                    |body: &Vec<_>| self.block(body, &mut frame.clone(), &mut Frame::new());
                for body in detached {
                    thread(body);
                }
                joined.iter().map(thread).fold(0.0, f64::max)
            }
        }
    }

    /// Returns a copy of `frame` in which each variable under `parameter` is one fixed draw.
    fn fix(&self, parameter: &str, frame: &Frame) -> Frame {
        let mut fixed = frame.clone();
        for name in frame.keys().filter(|name| name.split('.').next() == Some(parameter)) {
            fixed.insert(name.clone(), Stored::Value(InFrame(self, frame).read(name)));
        }
        fixed
    }

    fn call(&mut self, callee: &SeffKey, mut frame: Frame) -> (f64, Frame) {
        let mut results = Frame::new();
        let level = usize::from(matches!(callee.kind, SeffKind::Operation(_)));
        self.depth += level;
        let seconds = self.block(&self.pcm.seffs[callee], &mut frame, &mut results);
        self.depth -= level;
        if let (SeffKind::Operation(operation), 1..) = (&callee.kind, self.depth) {
            let sent = InFrame(self, &frame).read("request.BYTESIZE").int();
            let received = InFrame(self, &results).read("RETURN.BYTESIZE").int();
            let load = self.loads.entry(operation.clone()).or_default();
            *load = [load[0] + 1.0, load[1] + f64::from(sent), load[2] + f64::from(received)];
        }
        (seconds, results)
    }
}
