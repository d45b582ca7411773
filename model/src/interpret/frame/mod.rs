//! The variables at one point of an execution.

mod accumulator;
mod elements;
mod memo;
mod overflow;
#[cfg(test)]
mod tests;

use std::iter::successors;
use std::sync::Arc;

use seffer_proto::{Aspect, List, Name, Path, Scalar, Segment, Status, Value, Variable};

pub(super) use accumulator::Key;
use elements::ElementScope;
use memo::Memo;

use crate::{Aggregate, Aggregation, Expr, Scope};

/// A request, and everything that the steps so far have bound.
///
/// The bindings are a persistent linked list, so binding a name gives a new frame at constant cost
/// and leaves the old one as it was. The learner reads its feature tables from frames, so it sees
/// each variable just as the interpreter will.
#[derive(Clone, Debug)]
pub struct Frame {
    request: Arc<Value>,
    newest: Option<Arc<Link>>,
}

#[derive(Debug)]
struct Link {
    binding: Binding,
    older: Option<Arc<Link>>,
}

#[derive(Debug)]
enum Binding {
    Value {
        name: Name,
        value: Value,
    },
    Call {
        name: Name,
        status: Value,
        reply: Arc<Value>,
    },
    /// Makes `list[]` mean the element at `position`.
    Cursor {
        list: Path,
        position: usize,
    },
    Memo(Memo),
}

impl Frame {
    /// The frame at the start of an execution.
    pub fn new(request: Arc<Value>) -> Self {
        Self { request, newest: None }
    }

    /// This frame, with `name` bound to a number, flag, category or fingerprint.
    #[must_use]
    pub fn with_scalar(&self, name: &Name, scalar: Scalar) -> Self {
        let value = match scalar {
            Scalar::Number(number) => Value::Float(number),
            // Nothing reads this length, but a string without a fingerprint is known by it.
            Scalar::Integer(integer) if scalar.is_fingerprint() => {
                Value::text(u64::try_from(-integer.get()).unwrap_or(1), &scalar)
            }
            Scalar::Integer(integer) => {
                let integer = integer.get();
                u64::try_from(integer).map_or(Value::Int(integer as i64), Value::Uint)
            }
            Scalar::Bool(flag) => Value::Bool(flag),
            Scalar::Category(category) => Value::Category(category),
            _ => Value::Unset,
        };
        self.with(Binding::Value { name: name.clone(), value })
    }

    /// This frame, with `name` bound to a list of `items`.
    #[must_use]
    pub fn with_list(&self, name: &Name, items: Vec<Value>) -> Self {
        self.with(Binding::Value { name: name.clone(), value: Value::List(List::new(items)) })
    }

    /// This frame, with each of `names` bound as it is in `other`, if it is bound there.
    #[must_use]
    pub fn with_values_of(&self, other: &Self, names: &[&Name]) -> Self {
        let values = names.iter().filter_map(|&wanted| {
            other.bindings().find_map(|binding| match binding {
                Binding::Value { name, value } if name == wanted => Some((name, value)),
                _ => None,
            })
        });
        values.fold(self.clone(), |frame, (name, value)| {
            frame.with(Binding::Value { name: name.clone(), value: value.clone() })
        })
    }

    /// This frame, after the call `name` has ended.
    #[must_use]
    pub fn with_call(&self, name: &Name, status: Status, reply: Arc<Value>) -> Self {
        self.with(Binding::Call {
            name: name.clone(),
            status: Value::Category(status.name()),
            reply,
        })
    }

    /// This frame, with `list[]` bound to the element at `position`.
    #[must_use]
    pub fn with_element(&self, list: &Path, position: usize) -> Self {
        self.with(Binding::Cursor { list: list.clone(), position })
    }

    /// This frame, prepared for evaluating the same aggregates many times.
    #[must_use]
    pub(super) fn with_memo(&self) -> Self {
        self.with(Binding::Memo(Memo::default()))
    }

    /// The value at `path`.
    pub fn value(&self, path: &Path) -> &Value {
        self.at(&[]).value(path.segments())
    }

    /// The reply to the call `wanted`, if that was made and has succeeded.
    pub fn successful_reply(&self, wanted: &Name) -> Option<&Value> {
        let (status, reply) = self.bindings().find_map(|binding| match binding {
            Binding::Call { name, status, reply } if name == wanted => Some((status, reply)),
            _ => None,
        })?;
        Status::from_scalar(&status.aspect(Aspect::Value)).is_ok().then_some(reply)
    }

    /// The reply to the call `wanted`, if that has succeeded since `start`, a frame that led to this.
    pub(super) fn successful_reply_since(&self, start: &Self, wanted: &Name) -> Option<&Value> {
        let links = successors(self.newest.as_ref(), |link| link.older.as_ref());
        let is_old = |link| start.newest.as_ref().is_some_and(|start| Arc::ptr_eq(start, link));
        let mut newer = links.take_while(|link| !is_old(link));
        newer.find(|link| matches!(&link.binding, Binding::Call { name, .. } if name == wanted))?;
        self.successful_reply(wanted)
    }

    /// The number of elements in `list`, over all elements of the lists around it that have no
    /// bound one.
    pub fn total_len(&self, list: &Path) -> u64 {
        let len = Expr::read(list.clone(), Aspect::Len);
        let is_single = list.lists().all(|outer| self.cursor(outer).is_some());
        let total = if is_single { len } else { Expr::aggregate(Aggregation::Sum, len, None) };
        total.evaluate(self).number() as u64
    }

    /// Whether the recording holds only some of the elements of `list`, or of a list around it that
    /// has no bound element. An aggregate over such a list may be an estimate.
    pub fn is_cut_short(&self, list: &Path) -> bool {
        let Some(outer) = list.lists().find(|outer| self.cursor(outer).is_none()) else {
            return self.value(list).as_list().is_some_and(|list| list.overflow.is_some());
        };
        let outer = Path::from(outer);
        self.value(&outer).as_list().is_some_and(|List { items, overflow }| {
            overflow.is_some()
                || (0..items.len()).any(|at| self.with_element(&outer, at).is_cut_short(list))
        })
    }

    /// A scope that reads each list at its bound element, or else at one of `positions`. The
    /// outermost list without a bound element takes the first position, and so on.
    pub fn scope_at<'a>(&'a self, positions: &'a [usize]) -> impl Scope + 'a {
        self.at(positions)
    }

    fn at<'a, 'p>(&'a self, positions: &'p [usize]) -> Positioned<'a, 'p> {
        Positioned { frame: self, positions }
    }

    fn with(&self, binding: Binding) -> Self {
        let newest = Some(Arc::new(Link { binding, older: self.newest.clone() }));
        Self { request: self.request.clone(), newest }
    }

    fn bindings(&self) -> impl Iterator<Item = &Binding> {
        successors(self.newest.as_deref(), |link| link.older.as_deref()).map(|link| &link.binding)
    }

    pub(super) fn cursor(&self, wanted: &[Segment]) -> Option<usize> {
        self.bindings().find_map(|binding| match binding {
            Binding::Cursor { list, position } if list.segments() == wanted => Some(*position),
            _ => None,
        })
    }

    /// The oldest memo that is newer than every binding that `aggregate` reads.
    fn memo_for(&self, aggregate: Aggregate) -> Option<&Memo> {
        self.bindings().find(|binding| matches!(binding, Binding::Memo(_)))?;
        // This runs for each element of a loop, so the usual aggregate must allocate nothing.
        let has_part = |wanted: &dyn Fn(&Expr) -> bool| {
            let mut is_found = false;
            for expr in [aggregate.term].into_iter().chain(aggregate.filter) {
                expr.visit(&mut |part| {
                    is_found |= wanted(part);
                    !is_found
                });
            }
            is_found
        };
        let is_nested = has_part(&|part| match part {
            Expr::Variable(variable) => variable.path.lists().nth(1).is_some(),
            other => other.as_aggregate().is_some(),
        });
        let lists = if is_nested { aggregate.outer_lists() } else { Vec::new() };
        let mut oldest = None;
        for binding in self.bindings() {
            let is_read = match binding {
                Binding::Value { name, .. } | Binding::Call { name, .. } => has_part(
                    &|part| matches!(part, Expr::Variable(it) if it.path.root() == Some(name)),
                ),
                Binding::Cursor { list, .. } => lists.contains(&list.segments()),
                Binding::Memo(memo) => {
                    oldest = Some(memo);
                    false
                }
            };
            if is_read {
                break;
            }
        }
        oldest
    }

    /// The value that `path` starts at, and the number of segments that name that value.
    fn origin(&self, path: &[Segment]) -> (&Value, usize) {
        let Some(Segment::Field(root)) = path.first() else { return (&self.request, 0) };
        let bound = self.bindings().find_map(|binding| match binding {
            Binding::Value { name, value } if name == root => Some((value, 1)),
            Binding::Call { name, status, reply } if name == root => match path.get(1) {
                Some(Segment::Field(part)) if **part == *"status" => Some((status, 2)),
                _ => Some((&**reply, 2)),
            },
            _ => None,
        });
        bound.unwrap_or((&self.request, 0))
    }
}

/// The scope that [`Frame::scope_at`] gives.
struct Positioned<'a, 'p> {
    frame: &'a Frame,
    positions: &'p [usize],
}

impl<'a> Positioned<'a, '_> {
    fn value(&self, path: &[Segment]) -> &'a Value {
        let element = |list: &[Segment]| {
            self.frame.cursor(list).or_else(|| {
                let entered = (0..list.len()).filter(|&at| list[at] == Segment::Each);
                let unbound = entered.filter(|&at| self.frame.cursor(&list[..at]).is_none());
                self.positions.get(unbound.count()).copied()
            })
        };
        let (origin, from) = self.frame.origin(path);
        origin.descend(path, from, &element)
    }
}

impl Scope for Positioned<'_, '_> {
    fn read(&self, Variable { path, aspect }: &Variable) -> Scalar {
        self.value(path.segments()).aspect(*aspect)
    }

    fn aggregate(&self, aggregate: Aggregate) -> Scalar {
        self.frame.aggregate(aggregate)
    }
}

impl Scope for Frame {
    fn read(&self, variable: &Variable) -> Scalar {
        self.at(&[]).read(variable)
    }

    fn aggregate(&self, aggregate: Aggregate) -> Scalar {
        let evaluate = || ElementScope::new(self).aggregate(aggregate);
        match self.memo_for(aggregate) {
            Some(memo) => memo.value(aggregate, evaluate),
            None => evaluate(),
        }
    }
}
