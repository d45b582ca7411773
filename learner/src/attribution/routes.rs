//! Numbers the replicas and operations of a recording, so that their state can lie in lists.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::rc::Rc;

use seffer_proto::{Name, OperationId};
use seffer_trace::Call;

use crate::execution::scramble;

/// A component, and its instance if the taps name them.
type Replica = (Name, Option<Name>);

/// One end of a route.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) replica: usize,
    /// The number of that replica together with the route's operation.
    pub(super) place: usize,
}

/// What the calls of one operation from one replica to another have in common.
pub(super) struct Route {
    pub(super) number: usize,
    pub(super) caller: Option<Name>,
    pub(super) operation: OperationId,
    pub(super) serving: Side,
    pub(super) calling: Option<Side>,
}

#[derive(Default)]
pub(super) struct Routes {
    pub(super) all: Vec<Rc<Route>>,
    numbers: HashMap<(Option<Replica>, OperationId, Option<Name>), usize>,
    replicas: HashMap<Replica, usize>,
    places: HashMap<(usize, OperationId), usize>,
}

impl Routes {
    pub(super) fn of(&mut self, call: &Call) -> Rc<Route> {
        let caller = call.caller.clone().map(|caller| (caller, call.caller_instance.clone()));
        let key = (caller, call.operation.clone(), call.instance.clone());
        if let Some(&number) = self.numbers.get(&key) {
            return self.all[number].clone();
        }
        let mut side = |replica| {
            let replica = number(&mut self.replicas, replica);
            Side { replica, place: number(&mut self.places, (replica, call.operation.clone())) }
        };
        let route = Rc::new(Route {
            serving: side((call.operation.component.clone(), call.instance.clone())),
            calling: key.0.clone().map(side),
            number: number(&mut self.numbers, key),
            caller: call.caller.clone(),
            operation: call.operation.clone(),
        });
        self.all.push(route.clone());
        route
    }
}

fn number<K: Hash + Eq>(numbers: &mut HashMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

/// The element at `index` of a list that grows as needed.
pub(super) fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

/// A map whose keys are integers. It is asked several times per call, so its hash is a cheap one.
pub(super) type NumberMap<K, V> = HashMap<K, V, BuildHasherDefault<Scrambler>>;

#[derive(Default)]
pub(super) struct Scrambler(u64);

impl Hasher for Scrambler {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, number: u64) {
        self.0 = scramble(self.0, number);
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
