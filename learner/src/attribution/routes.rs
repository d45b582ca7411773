//! Numbers the replicas and operations of a recording, so that their state can be kept in vectors.

use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use seffer_proto::{Name, OperationId};
use seffer_trace::Call;

/// A component, and its instance if the taps name them.
type Replica = (Name, Option<Name>);

/// One end of a route.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) replica: usize,
    /// The number of the pair of this replica and the route's operation.
    pub(super) endpoint: usize,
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
    endpoints: HashMap<(usize, OperationId), usize>,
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
            Side {
                replica,
                endpoint: number(&mut self.endpoints, (replica, call.operation.clone())),
            }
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
pub(super) fn element_at<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

/// A map with integer keys. It is asked several times per call, so it has a cheap hash.
pub(super) type NumberMap<K, V> = HashMap<K, V, foldhash::fast::FixedState>;
