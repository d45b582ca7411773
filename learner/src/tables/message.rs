//! The tables for the fields of a message that a step sends.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use seffer_model::{Assignment, Distribution, Expr, Payload, Rule};
use seffer_proto::{Aspect, Name, Path, Scalar, Schema, Segment, Value, Variable};

use super::wide::MAX_COLUMNS;
use super::{
    Context, Effort, Figure, Fitter, Input, Kind, Point, Purpose, Sheet, Slot, Survey, Verdict,
};
use crate::execution::scramble;

/// The most elements, over all messages, that a field inside a list is learned from.
const MAX_ELEMENTS: usize = 8000;
/// A skeleton is ranked by at most this many fields of each call.
const MAX_JUDGED: usize = 12;
/// A field of a wide message may always read so many inputs that are named like it.
const MAX_NAMESAKES: usize = 4;
/// A field's distribution keeps so many points until the thresholds on it are known.
const DRAFT_POINTS: usize = 2000;

/// The requests of a call site, or the replies of a return.
#[derive(Clone, Debug)]
pub(crate) struct MessageSlot {
    pub(crate) context: Context,
    /// The name of the messages' type; empty without a schema.
    pub(crate) message: Name,
    pub(crate) points: Vec<Point>,
    pub(crate) values: Vec<Arc<Value>>,
}

/// Where a figure is set.
#[derive(Default)]
pub(crate) struct Places {
    /// The message of each place.
    rows: Vec<usize>,
    pub(crate) points: Vec<Point>,
    pub(crate) values: Vec<Scalar>,
}

/// The inputs of many figures, with the message of each point.
struct Shared {
    sheet: Sheet,
    rows: Vec<usize>,
}

impl Places {
    fn into_slot(self, figure: &Figure, mut inputs: Vec<Input>) -> Slot {
        // Of inputs that are equal, the one with the field's own name is the likely source.
        inputs.sort_by_key(|input| Reverse(figure.likeness(&input.source)));
        Slot { sheet: Sheet::new(inputs, self.points), target: self.values }
    }
}

impl MessageSlot {
    /// The figures that the messages set.
    pub(crate) fn figures(&self, schema: &Schema) -> Vec<Figure> {
        Survey::of(schema, &self.message, &Path::default(), self.values.iter().map(|v| &**v))
            .figures
    }

    /// How well the fields outside lists can be explained, taken together.
    pub(crate) fn judge(&self, schema: &Schema, fitter: &mut Fitter) -> Verdict {
        let mut figures = self.figures(schema);
        figures.retain(|figure| figure.variable.path.lists().next().is_none());
        figures.truncate(MAX_JUDGED);
        let mut total = Verdict { bits: 0.0, exact: true };
        if !figures.is_empty() {
            let sheet = Sheet::new(self.context.inputs(Purpose::Logic), self.points.clone());
            for figure in figures {
                let verdict = fitter.judge(&sheet, &self.column(&figure));
                total = Verdict {
                    bits: total.bits + verdict.bits,
                    exact: total.exact && verdict.exact,
                };
            }
        }
        total
    }

    /// The values of a figure outside lists.
    pub(crate) fn column(&self, Figure { variable, kind }: &Figure) -> Vec<Scalar> {
        let read = |value: &Value| {
            value.descend(variable.path.segments(), 0, &|_| None).aspect(variable.aspect)
        };
        self.values.iter().map(|value| kind.coerce(read(value))).collect()
    }

    /// A formula for each figure.
    pub(crate) fn fit(&self, schema: &Schema, fitter: &Fitter) -> Payload {
        let figures = self.figures(schema);
        let (is_wide, mut shared) = (figures.len() > MAX_COLUMNS, BTreeMap::new());
        if is_wide {
            for figure in &figures {
                shared.entry(element_around(figure)).or_insert_with_key(|path| self.shared(path));
            }
        }
        let fit = |figure: &Figure| {
            let slot = match shared.get(&element_around(figure)) {
                Some(shared) => self.slot_in_wide(figure, shared),
                None => self.slot(figure),
            };
            let mut formula = slot.unvaried_copy(figure).unwrap_or_else(|| {
                if figure.kind != Kind::Identifier && !is_wide {
                    return slot.fit(fitter, Effort::Full);
                }
                // Of very many fields, only those that seem to follow from something get evolution.
                let quick = slot.fit(fitter, Effort::Quick);
                let is_settled =
                    matches!(quick.rule, Rule::Exact(_)) || quick.rule.is_independent();
                if is_settled || figure.kind == Kind::Identifier {
                    quick
                } else {
                    slot.fit(fitter, Effort::Full)
                }
            });
            if let (Rule::Random(values), Kind::Number) = (&mut formula.rule, &figure.kind)
                && let Some(all) = Distribution::in_full(slot.sheet.weighted(&slot.target))
            {
                *values = all.summarised(DRAFT_POINTS);
            }
            Assignment::new(figure.variable.clone(), slot.illustrated(formula))
        };
        Payload::new(figures.par_iter().map(fit).collect())
    }

    /// A row for each place at which the interpreter will ask for `figure`: in each element of the
    /// lists around it, and only where the fields around it are set.
    pub(crate) fn slot(&self, figure: &Figure) -> Slot {
        let places = self.places(figure);
        let inputs = self.inputs(&figure.variable.path, &places);
        places.into_slot(figure, inputs)
    }

    /// What all figures of the element at `path` may read. The empty path is the message itself.
    fn shared(&self, path: &Path) -> Shared {
        let variable = Variable::new(path.clone(), Aspect::Has);
        let places = self.places(&Figure { variable, kind: Kind::Flag });
        Shared { sheet: Sheet::new(self.inputs(path, &places), places.points), rows: places.rows }
    }

    /// As [`slot`](Self::slot), without reading every input once more for each of many figures.
    fn slot_in_wide(&self, figure: &Figure, Shared { sheet, rows }: &Shared) -> Slot {
        let cells = sheet.ranked();
        let read = |&at: &usize| {
            let value = self.at(rows[at], &sheet.points[at], figure.variable.path.segments());
            figure.kind.coerce(value.aspect(figure.variable.aspect))
        };
        let mut inputs = if sheet.inputs.len() > MAX_COLUMNS {
            cells.inputs_for(&Vec::from_iter(cells.rows.iter().map(read)))
        } else {
            sheet.inputs.clone()
        };
        let is_namesake = |input: &&Input| figure.likeness(&input.source) > 0;
        inputs.retain(|input| !is_namesake(&input));
        let mut namesakes = Vec::from_iter(sheet.inputs.iter().filter(is_namesake));
        namesakes.sort_by_key(|input| Reverse(figure.likeness(&input.source)));
        inputs.extend(namesakes.into_iter().take(MAX_NAMESAKES).cloned());
        self.places(figure).into_slot(figure, inputs)
    }

    pub(crate) fn places(&self, figure: &Figure) -> Places {
        let Variable { path, aspect } = &figure.variable;
        let mut all = Vec::new();
        for (row, value) in self.values.iter().enumerate() {
            visit(value, path.segments(), &mut Vec::new(), &mut |found, positions| {
                if *aspect == Aspect::Has || !matches!(found, Value::Unset) {
                    all.push((row, positions.to_vec(), found.aspect(*aspect)));
                }
            });
        }
        let stride = all.len().div_ceil(MAX_ELEMENTS).max(1) as u64;
        let kept =
            all.into_iter().zip(0..).filter(|(_, nth)| scramble(0, *nth).is_multiple_of(stride));
        let mut places = Places::default();
        for ((row, positions, value), _) in kept {
            places.rows.push(row);
            places.points.push(Point { positions, ..self.points[row].clone() });
            places.values.push(figure.kind.coerce(value));
        }
        places
    }

    fn inputs(&self, path: &Path, Places { rows, points, .. }: &Places) -> Vec<Input> {
        let beside =
            self.context.list_figures().filter(|other| self.runs_beside(path, other, rows, points));
        beside.map(Input::from).chain(self.context.inputs(Purpose::Logic)).collect()
    }

    /// What the message in `row` has at `path`, in the elements that `point` stands on.
    fn at(&self, row: usize, point: &Point, path: &[Segment]) -> &Value {
        self.values[row].descend(path, 0, &|list| point.positions.get(depth(list)).copied())
    }

    /// Whether the lists around `other` are always as long as those around `path`.
    fn runs_beside(&self, path: &Path, other: &Figure, rows: &[usize], points: &[Point]) -> bool {
        let theirs = self.context.free_lists(&other.variable.path);
        theirs.len() <= path.lists().count()
            && path.lists().zip(theirs).all(|(ours, theirs)| {
                let their_len = Expr::read(theirs.into(), Aspect::Len);
                rows.iter().zip(points).all(|(&row, point)| {
                    self.at(row, point, ours).aspect(Aspect::Len) == point.value(&their_len)
                })
            })
    }
}

/// The innermost element that `figure` is in, or the empty path.
fn element_around(figure: &Figure) -> Path {
    figure
        .variable
        .path
        .lists()
        .next_back()
        .map_or_else(Path::default, |list| Path::from(list).each())
}

fn depth(path: &[Segment]) -> usize {
    path.iter().filter(|segment| **segment == Segment::Each).count()
}

/// Calls `found` with each value at `path`, and its position in the lists on the way.
fn visit(
    value: &Value,
    path: &[Segment],
    positions: &mut Vec<usize>,
    found: &mut impl FnMut(&Value, &[usize]),
) {
    match (path.split_first(), value) {
        (None, _) => found(value, positions),
        (Some((Segment::Field(name), rest)), Value::Message(message)) if !message.opaque => {
            visit(message.field(name).unwrap_or(&Value::Unset), rest, positions, found);
        }
        (Some((Segment::Each, rest)), Value::List(list)) => {
            for (position, item) in list.items.iter().enumerate() {
                positions.push(position);
                visit(item, rest, positions, found);
                positions.pop();
            }
        }
        _ => {}
    }
}
