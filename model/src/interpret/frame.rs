//! The variables at one point of an execution.

use std::iter::successors;
use std::sync::Arc;

use seffer_proto::{List, Name, Path, Scalar, Segment, Status, Value, Variable};

use crate::{Binary, Expr, Scope};

/// A request, and all that the steps so far have bound.
///
/// Binding gives a new frame and leaves the old one as it was, at constant cost. The learner
/// reads its tables from frames, so it sees each variable just as the interpreter will.
#[derive(Clone, Debug)]
pub struct Frame {
    request: Arc<Value>,
    newest: Option<Arc<Link>>,
}

#[derive(Debug)]
struct Link {
    entry: Entry,
    older: Option<Arc<Link>>,
}

#[derive(Debug)]
enum Entry {
    Value { name: Name, value: Value },
    Call { name: Name, status: Value, reply: Arc<Value> },
    Cursor { list: Path, position: usize },
}

impl Frame {
    /// The frame at the start of an execution.
    pub fn new(request: Arc<Value>) -> Self {
        Self { request, newest: None }
    }

    /// This frame, with `name` bound to a number, flag or category.
    #[must_use]
    pub fn with_scalar(&self, name: &Name, scalar: Scalar) -> Self {
        let value = match scalar {
            Scalar::Number(number) => Value::Float(number),
            Scalar::Integer(integer) => {
                let integer = integer.get();
                u64::try_from(integer).map_or(Value::Int(integer as i64), Value::Uint)
            }
            Scalar::Bool(flag) => Value::Bool(flag),
            Scalar::Category(category) => Value::Category(category),
            _ => Value::Unset,
        };
        self.with(Entry::Value { name: name.clone(), value })
    }

    /// This frame, with `name` bound to a list of `items`.
    #[must_use]
    pub fn with_batch(&self, name: &Name, items: &[Value]) -> Self {
        let value = Value::List(List::new(items.to_vec()));
        self.with(Entry::Value { name: name.clone(), value })
    }

    /// This frame, after the call `name` has ended.
    #[must_use]
    pub fn with_call(&self, name: &Name, status: Status, reply: Arc<Value>) -> Self {
        self.with(Entry::Call { name: name.clone(), status: Value::Category(status.name()), reply })
    }

    /// This frame, standing on one element of `list`.
    #[must_use]
    pub fn with_element(&self, list: &Path, position: usize) -> Self {
        self.with(Entry::Cursor { list: list.clone(), position })
    }

    /// What is at `path`.
    pub fn value(&self, path: &Path) -> &Value {
        self.at(&[]).value(path.segments())
    }

    /// The scope in which the lists that no loop stands on are read at `positions`, outermost
    /// first.
    pub fn scope_at<'a>(&'a self, positions: &'a [usize]) -> impl Scope + 'a {
        self.at(positions)
    }

    fn at<'a, 'p>(&'a self, positions: &'p [usize]) -> At<'a, 'p> {
        At { frame: self, positions }
    }

    fn with(&self, entry: Entry) -> Self {
        let newest = Some(Arc::new(Link { entry, older: self.newest.clone() }));
        Self { request: self.request.clone(), newest }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        successors(self.newest.as_deref(), |link| link.older.as_deref()).map(|link| &link.entry)
    }

    fn cursor(&self, wanted: &[Segment]) -> Option<usize> {
        self.entries().find_map(|entry| match entry {
            Entry::Cursor { list, position } if list.segments() == wanted => Some(*position),
            _ => None,
        })
    }

    /// The value that `path` starts at, and how many segments lead there.
    fn origin(&self, path: &[Segment]) -> (&Value, usize) {
        let Some(Segment::Field(root)) = path.first() else { return (&self.request, 0) };
        let bound = self.entries().find_map(|entry| match entry {
            Entry::Value { name, value } if name == root => Some((value, 1)),
            Entry::Call { name, status, reply } if name == root => match path.get(1) {
                Some(Segment::Field(part)) if **part == *"status" => Some((status, 2)),
                _ => Some((&**reply, 2)),
            },
            _ => None,
        });
        bound.unwrap_or((&self.request, 0))
    }

    fn sum_over(&self, list: &Path, term: &Expr) -> f64 {
        let outer = list.lists().find(|outer| self.cursor(outer).is_none()).map(Path::from);
        let Some(elements) = self.value(outer.as_ref().unwrap_or(list)).as_list() else {
            return 0.0;
        };
        let depth = list.lists().count();
        let beside = term.variables().into_iter().filter_map(|v| v.path.lists().nth(depth));
        let beside: Vec<Path> = beside.map(Path::from).collect();
        let element = |position| {
            if let Some(outer) = &outer {
                return self.with_element(outer, position).sum_over(list, term);
            }
            let frame = beside.iter().fold(self.clone(), |f, list| f.with_element(list, position));
            term.evaluate(&frame).as_number()
        };
        let held: f64 = (0..elements.items.len()).map(element).sum();
        let Some(rest) = &elements.overflow else { return held };
        let recorded = outer.is_none().then(|| overflow_total(elements, list, term)).flatten();
        held + recorded.unwrap_or(held / elements.items.len().max(1) as f64 * rest.len as f64)
    }
}

/// The recorded total of `term` over the elements past a list's cap, if it is one that is kept.
fn overflow_total(elements: &List, list: &Path, term: &Expr) -> Option<f64> {
    let rest = elements.overflow.as_ref()?;
    let (variable, wanted) = match term {
        Expr::Variable(variable) => (variable, Scalar::Bool(true)),
        Expr::Binary(Binary::Equal, left, right) => match (&**left, &**right) {
            (Expr::Variable(variable), Expr::Category(name)) => {
                (variable, Scalar::Category(name.clone()))
            }
            _ => return None,
        },
        _ => return None,
    };
    let inner = variable.path.segments().strip_prefix(list.each().segments())?;
    let inner = Variable::new(inner.into(), variable.aspect);
    if let Some((_, sum)) = rest.sums.iter().find(|(known, _)| *known == inner) {
        return Some(*sum);
    }
    let mut counts = rest.counts.iter().filter(|(known, ..)| *known == inner).peekable();
    counts.peek()?;
    Some(counts.filter(|(_, value, _)| *value == wanted).map(|(.., count)| *count as f64).sum())
}

struct At<'a, 'p> {
    frame: &'a Frame,
    positions: &'p [usize],
}

impl<'a> At<'a, '_> {
    fn value(&self, path: &[Segment]) -> &'a Value {
        let element = |list: &[Segment]| {
            self.frame.cursor(list).or_else(|| {
                let entered = (0..list.len()).filter(|&at| list[at] == Segment::Each);
                let free = entered.filter(|&at| self.frame.cursor(&list[..at]).is_none());
                self.positions.get(free.count()).copied()
            })
        };
        let (origin, from) = self.frame.origin(path);
        origin.descend(path, from, &element)
    }
}

impl Scope for At<'_, '_> {
    fn read(&self, Variable { path, aspect }: &Variable) -> Scalar {
        self.value(path.segments()).aspect(*aspect)
    }

    fn total(&self, term: &Expr) -> f64 {
        term.ranges_over().map_or(0.0, |list| self.frame.sum_over(&list, term))
    }
}

impl Scope for Frame {
    fn read(&self, variable: &Variable) -> Scalar {
        self.at(&[]).read(variable)
    }

    fn total(&self, term: &Expr) -> f64 {
        self.at(&[]).total(term)
    }
}
