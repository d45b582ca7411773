//! Runs a lowered system by SimuLizar's rules for variables, evaluating the StoEx that is written.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use seffer_proto::OperationId;

use crate::palladio::routine::{Purpose, Routine};
use crate::palladio::stoex::Term;
use crate::palladio::stoex::testing::{Stoex, Value, World};
use crate::palladio::tree::{Action, Architecture, Kind, Usage};

type Frame = BTreeMap<String, Slot>;

#[derive(Clone)]
enum Slot {
    Fixed(Value),
    Lazy(Rc<Stoex>, Rc<Frame>),
}

pub(super) struct Simulator<'a> {
    architecture: &'a Architecture,
    /// By the address of their terms.
    parsed: RefCell<HashMap<*const Term, Rc<Stoex>>>,
    random: Cell<u64>,
    /// Calls, request bytes and reply bytes, without the requests from outside.
    pub(super) loads: BTreeMap<OperationId, [f64; 3]>,
    depth: usize,
}

struct At<'a>(&'a Simulator<'a>, &'a Frame);

impl World for At<'_> {
    fn read(&self, key: &str) -> Value {
        match self.1.get(key).unwrap_or_else(|| panic!("{key} is not set")) {
            Slot::Fixed(value) => value.clone(),
            Slot::Lazy(stoex, origin) => stoex.evaluate(&At(self.0, origin)),
        }
    }

    /// Knuth's linear congruential generator.
    fn uniform(&self) -> f64 {
        self.0.random.update(|x| x.wrapping_mul(6364136223846793005).wrapping_add(1));
        (self.0.random.get() >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl<'a> Simulator<'a> {
    pub(super) fn new(architecture: &'a Architecture) -> Self {
        let (parsed, loads) = Default::default();
        Self { architecture, parsed, random: Cell::new(1), loads, depth: 0 }
    }

    /// Runs the scenario's first kind of request, and gives its seconds.
    pub(super) fn run(&mut self) -> f64 {
        self.block(&self.architecture.usage.visits[0].actions, &mut Frame::new(), &mut Frame::new())
    }

    fn stoex(&self, term: &Term, is_count: bool) -> Rc<Stoex> {
        let text = || if is_count { term.to_stoex_count() } else { term.to_stoex() };
        self.parsed.borrow_mut().entry(term).or_insert_with(|| Stoex::parse(&text()).into()).clone()
    }

    fn value(&self, term: &Term, is_count: bool, frame: &Frame) -> Value {
        self.stoex(term, is_count).evaluate(&At(self, frame))
    }

    fn assign(&self, usages: &[Usage], source: &Frame) -> Frame {
        let slot = |Usage { key, value }: &Usage| match key.is_lazy() {
            true => Slot::Lazy(self.stoex(value, key.is_count()), Rc::new(source.clone())),
            false => Slot::Fixed(self.value(value, key.is_count(), source)),
        };
        usages.iter().map(|usage| (usage.key.to_string(), slot(usage))).collect()
    }

    fn block(&mut self, actions: &[Action], frame: &mut Frame, results: &mut Frame) -> f64 {
        actions.iter().map(|action| self.action(&action.kind, frame, results)).sum()
    }

    fn action(&mut self, kind: &Kind, frame: &mut Frame, results: &mut Frame) -> f64 {
        match kind {
            Kind::Call { routine, inputs, outputs } => {
                let (seconds, given) = self.call(routine, self.assign(inputs, frame));
                frame.extend(self.assign(outputs, &given));
                seconds
            }
            Kind::Demand { seconds, .. } => self.value(seconds, false, frame).number(),
            Kind::SetResults(usages) => {
                results.extend(self.assign(usages, frame));
                0.0
            }
            Kind::Branch { guard, then, otherwise } => {
                let arm = if self.value(guard, false, frame).truth() { then } else { otherwise };
                self.block(arm, frame, results)
            }
            Kind::Loop { count, body } => {
                let turns = 0..self.value(count, true, frame).int();
                turns.map(|_| self.block(body, frame, results)).sum()
            }
            Kind::Iterate { parameter, body } => {
                let turns =
                    0..At(self, frame).read(&format!("{parameter}.NUMBER_OF_ELEMENTS")).int();
                turns.map(|_| self.block(body, &mut self.fix(parameter, frame), results)).sum()
            }
            Kind::Fork { joined, detached } => {
                let mut thread =
                    |body: &Vec<_>| self.block(body, &mut frame.clone(), &mut Frame::new());
                detached.iter().for_each(|body| _ = thread(body));
                joined.iter().map(thread).fold(0.0, f64::max)
            }
        }
    }

    /// `frame` with one draw of each variable under `parameter`.
    fn fix(&self, parameter: &str, frame: &Frame) -> Frame {
        let mut fixed = frame.clone();
        for (key, slot) in
            fixed.iter_mut().filter(|(key, _)| key.split('.').next() == Some(parameter))
        {
            *slot = Slot::Fixed(At(self, frame).read(key));
        }
        fixed
    }

    fn call(&mut self, routine: &Routine, mut frame: Frame) -> (f64, Frame) {
        let mut results = Frame::new();
        self.depth += 1;
        let seconds = self.block(&self.architecture.seffs[routine], &mut frame, &mut results);
        self.depth -= 1;
        if let (Purpose::Operation(operation), 1..) = (&routine.purpose, self.depth) {
            let sent = At(self, &frame).read("request.BYTESIZE").int();
            let received = At(self, &results).read("RETURN.BYTESIZE").int();
            let load = self.loads.entry(operation.clone()).or_default();
            load.iter_mut().zip([1, sent, received]).for_each(|(total, x)| *total += f64::from(x));
        }
        (seconds, results)
    }
}
