//! Evaluates list expressions. An element is a frame in which `list[]` stands for it.
//!
//! The learner runs its candidates with these functions too, so they take the way to get a formula's
//! value as an argument.

use foldhash::{HashMap, HashSet};
use seffer_proto::{Aspect, Path, Scalar, Value};

use super::Frame;
use super::frame::Key;
use super::message::to_count;
use crate::{Formula, ListExpr, Partition, Sort, TotalLimit};

/// Gives the value of a formula in a frame.
type Evaluate<'e> = &'e mut dyn FnMut(&Formula, &Frame) -> Scalar;

impl ListExpr {
    /// Its elements in `frame`, in order.
    pub fn elements(&self, frame: &Frame, evaluate: Evaluate) -> Vec<Frame> {
        self.elements_and_ties(frame, evaluate).0
    }

    /// Its elements, and whether the sort key of one of them equals that of any other candidate.
    pub(super) fn elements_and_ties(
        &self,
        frame: &Frame,
        evaluate: Evaluate,
    ) -> (Vec<Frame>, bool) {
        let mut keys = HashSet::default();
        let mut elements = Vec::new();
        for element in frame.elements(&self.lists) {
            if self.filter.as_ref().is_some_and(|filter| !evaluate(filter, &element).is_true()) {
                continue;
            }
            let key = self.distinct.as_ref().map(|key| Key::from(evaluate(key, &element)));
            if key.is_none_or(|key| keys.insert(key)) {
                elements.push(element);
            }
        }
        let first = self.first.as_ref().map(|first| to_count(&evaluate(first, frame)) as usize);
        let first = first.unwrap_or(usize::MAX);
        let mut has_ties = false;
        if let Some(Sort { key, descending }) = &self.sort {
            let mut keyed: Vec<(Scalar, Frame)> =
                elements.into_iter().map(|element| (evaluate(key, &element), element)).collect();
            keyed.sort_by(
                |(a, _), (b, _)| if *descending { b.total_cmp(a) } else { a.total_cmp(b) },
            );
            has_ties =
                keyed.windows(2).take(first).any(|two| two[0].0.total_cmp(&two[1].0).is_eq());
            elements = keyed.into_iter().map(|(_, element)| element).collect();
        }
        elements.truncate(first);
        (elements, has_ties)
    }

    /// What its first list holds at each of `elements`.
    pub fn values<'f>(&self, elements: impl IntoIterator<Item = &'f Frame>) -> Vec<Value> {
        let path = self.lists.first().map(Path::each).unwrap_or_default();
        elements.into_iter().map(|element| element.value(&path).clone()).collect()
    }
}

impl Partition {
    /// The parts that `elements` fall into. The limits are evaluated in `frame`.
    pub fn parts<'f>(
        &self,
        elements: &'f [Frame],
        frame: &Frame,
        evaluate: Evaluate,
    ) -> Vec<Vec<&'f Frame>> {
        self.parts_and_totals(elements, frame, evaluate, |_| {})
    }

    /// Like [`parts`](Self::parts). It also gives `compared` each total that may end a batch.
    pub(super) fn parts_and_totals<'f>(
        &self,
        elements: &'f [Frame],
        frame: &Frame,
        evaluate: Evaluate,
        mut compared: impl FnMut(f64),
    ) -> Vec<Vec<&'f Frame>> {
        let mut parts: Vec<Vec<&Frame>> = Vec::new();
        match self {
            Self::Groups { key } => {
                let mut places = HashMap::default();
                for element in elements {
                    let key = Key::from(evaluate(key, element));
                    let place = *places.entry(key).or_insert(parts.len());
                    if place == parts.len() {
                        parts.push(Vec::new());
                    }
                    parts[place].push(element);
                }
            }
            Self::Batches { size, total } => {
                let size = size.as_ref().map_or(u64::MAX, |size| to_count(&evaluate(size, frame)));
                let limit = total.as_ref().map(|total| evaluate(&total.limit, frame).number());
                let mut so_far = 0.0;
                for element in elements {
                    let weigh = |total: &TotalLimit| evaluate(&total.weight, element).number();
                    let weight = total.as_deref().map_or(0.0, weigh);
                    let mut is_over = || {
                        let Some((total, limit)) = total.as_ref().zip(limit) else { return false };
                        let sum = if total.overshoots { so_far } else { so_far + weight };
                        compared(sum);
                        sum > limit || total.overshoots && sum == limit
                    };
                    match parts.last_mut() {
                        Some(batch) if (batch.len() as u64) < size && !is_over() => {
                            batch.push(element);
                            so_far += weight;
                        }
                        _ => {
                            parts.push(vec![element]);
                            so_far = weight;
                        }
                    }
                }
            }
        }
        parts
    }
}

impl Frame {
    /// A frame for each element of `lists`, which are read side by side. Past a list's cap, the
    /// recorded elements are used again.
    pub fn elements<'l>(&self, lists: &'l [Path]) -> Box<dyn Iterator<Item = Self> + 'l> {
        let mut around = lists.iter().flat_map(Path::lists);
        if let Some(outer) = around.find(|outer| self.cursor(outer).is_none()) {
            let outer = self.side_by_side(vec![outer.into()]);
            return Box::new(outer.flat_map(|frame| frame.elements(lists)));
        }
        Box::new(self.side_by_side(lists.to_vec()))
    }

    fn side_by_side(&self, lists: Vec<Path>) -> impl Iterator<Item = Self> + use<> {
        let lengths = lists.iter().map(|list| to_count(&self.value(list).aspect(Aspect::Len)));
        let (count, frame) = (lengths.min().unwrap_or(0) as usize, self.clone());
        (0..count).map(move |nth| {
            lists.iter().fold(frame.clone(), |inside, list| {
                let recorded = frame.value(list).as_list().map_or(0, |list| list.items.len());
                inside.with_element(list, nth % recorded.max(1))
            })
        })
    }
}
