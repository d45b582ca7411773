//! Evaluates a formula on one row of a table, with the interpreter that runs models.
//!
//! The formula's scalar features become literals. Each feature of a list becomes a list of plain
//! values, and the interpreter reads such lists side by side:
//!
//! ```text
//! sum(items[].price where items[].price > limit)    becomes    sum(`0`[] where `1`[] > 30)
//! ```

use std::sync::Arc;

use seffer_model::{Expr, Frame};
use seffer_proto::{Aspect, Name, Path, Scalar, Value};

/// The cells of one row. A feature is known by the expression that reads it.
pub trait Row {
    /// The cell of `source`, if that is a column.
    fn cell(&self, source: &Expr) -> Option<Scalar>;

    /// The value of `source` for each element, if that is a column of a list.
    fn elements(&self, source: &Expr) -> Option<Vec<Scalar>>;

    /// The value of `expr` in this row. It is unset if `first` or `last` finds no element.
    fn evaluate(&self, expr: &Expr) -> Scalar {
        let mut binder = Binder { row: self, frame: Frame::new(Arc::new(Value::Unset)), lists: 0 };
        binder.bind(expr, false).evaluate(&binder.frame)
    }
}

struct Binder<'a, R: ?Sized> {
    row: &'a R,
    frame: Frame,
    /// How many lists the frame has.
    lists: usize,
}

impl<R: Row + ?Sized> Binder<'_, R> {
    /// Replaces each feature in `expr` with a literal, or with a list that it adds to the frame.
    fn bind(&mut self, expr: &Expr, is_in_aggregate: bool) -> Expr {
        expr.rewrite(&mut |part| {
            // Outside an aggregate, `items[].price` may be a column with a loop's current element.
            if is_in_aggregate && let Some(elements) = self.row.elements(part) {
                return Some(self.add_list(elements));
            }
            if let Some(cell) = self.row.cell(part) {
                return Some(cell.into());
            }
            let aggregate = part.as_aggregate()?;
            let term = self.bind(aggregate.term, true);
            let filter = aggregate.filter.map(|filter| self.bind(filter, true));
            Some(Expr::aggregate(aggregate.op, term, filter))
        })
    }

    fn add_list(&mut self, elements: Vec<Scalar>) -> Expr {
        let name = Name::from(self.lists.to_string());
        self.lists += 1;
        let items: Vec<_> = elements.into_iter().map(value).collect();
        self.frame = self.frame.with_list(&name, items);
        Expr::read(Path::named(name).each(), Aspect::Value)
    }
}

fn value(scalar: Scalar) -> Value {
    match scalar {
        Scalar::Unset => Value::Unset,
        Scalar::Bool(flag) => Value::Bool(flag),
        Scalar::Number(number) => Value::Float(number),
        Scalar::Category(name) => Value::Category(name),
        Scalar::Integer(integer) => {
            u64::try_from(integer.get()).map_or(Value::Int(integer.get() as i64), Value::Uint)
        }
    }
}
