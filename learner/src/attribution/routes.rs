//! Numbers the components, replicas and operations of a recording, so that their state can be kept
//! in vectors.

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
    pub(super) component: usize,
    pub(super) replica: usize,
}

/// What the calls of one operation from one replica to another have in common.
pub(super) struct Route {
    pub(super) number: usize,
    pub(super) caller: Option<Name>,
    pub(super) operation: OperationId,
    pub(super) operation_number: usize,
    pub(super) serving: Side,
    pub(super) calling: Option<Side>,
}

#[derive(Default)]
pub(super) struct Routes {
    pub(super) all: Vec<Rc<Route>>,
    numbers: NumberMap<(Option<Replica>, OperationId, Option<Name>), usize>,
    components: NumberMap<Name, usize>,
    replicas: NumberMap<Replica, usize>,
    operations: NumberMap<OperationId, usize>,
}

impl Routes {
    pub(super) fn of(&mut self, call: &Call) -> Rc<Route> {
        let caller = call.caller.clone().map(|caller| (caller, call.caller_instance.clone()));
        let key = (caller, call.operation.clone(), call.instance.clone());
        if let Some(&number) = self.numbers.get(&key) {
            return self.all[number].clone();
        }
        let mut side = |replica: Replica| Side {
            component: number(&mut self.components, replica.0.clone()),
            replica: number(&mut self.replicas, replica),
        };
        let route = Rc::new(Route {
            serving: side((call.operation.component.clone(), call.instance.clone())),
            calling: key.0.clone().map(side),
            number: number(&mut self.numbers, key),
            caller: call.caller.clone(),
            operation: call.operation.clone(),
            operation_number: number(&mut self.operations, call.operation.clone()),
        });
        self.all.push(route.clone());
        route
    }
}

fn number<K: Hash + Eq>(numbers: &mut NumberMap<K, usize>, key: K) -> usize {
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

/// A map that is asked several times per call, and so has a cheap hash.
pub(super) type NumberMap<K, V> = HashMap<K, V, foldhash::fast::FixedState>;
