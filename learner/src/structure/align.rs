//! Matches the calls of a loop to the elements of a list.
//!
//! A site whose calls can be matched one by one is an anchor: it is called once per element, or as
//! often as some figure of the element says, or it copies the element's values. The other calls go
//! with the anchored calls of their round.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Binary, Expr, Frame, Unary};
use seffer_proto::{Aspect, Name, Path, Scalar, Schema};

use super::case::{Case, Item, Site};
use super::order::sites;
use super::rounds::{self, Rounds};
use crate::execution::scramble;
use crate::tables::{Context, Input, Kind, Survey};

/// Bounds the conditions that are tried, each with every number of the element.
const MAX_CONDITIONS: usize = 48;
/// Bounds the sites of which every subset is tried.
const MAX_ARMS: usize = 7;
const MAX_CONSTANT: f64 = (1u64 << 32) as f64;

/// The element that each of some calls, or rounds, of one case belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Matching {
    pub(super) elements: Vec<usize>,
    /// No other matching fits as well.
    pub(super) certain: bool,
}

/// For each site that has one, the matching of its calls in each case.
pub(super) type Anchors = BTreeMap<Site, Vec<Matching>>;

/// A list, as the cases of a loop had it.
pub(super) struct Elements<'c, 'a> {
    cases: &'c [Case<'a>],
    /// For each case, the frame of each turn.
    pub(super) frames: Vec<Vec<Frame>>,
    /// What is in scope in a turn, with its values by case and element.
    columns: Vec<(Input, ByCase)>,
    /// How many of the first columns belong to the element.
    own_columns: usize,
}

/// How often something happens for each element of each case.
type Tallies = Vec<Vec<usize>>;
/// A value for each element, or each call, of each case.
type ByCase = Vec<Vec<Scalar>>;

impl<'c, 'a> Elements<'c, 'a> {
    /// `inside` is the context of a turn, in which `index` counts the elements of `lists`.
    pub(super) fn new(
        cases: &'c [Case<'a>],
        lists: &[Path],
        index: &Name,
        inside: &Context,
    ) -> Self {
        let turns = |case: &Case| {
            let len = case.frame.value(&lists[0]).aspect(Aspect::Len).number() as usize;
            let turn = |position: usize| {
                let frame = case.frame.with_scalar(index, Scalar::Number(position as f64));
                lists.iter().fold(frame, |frame, list| frame.with_element(list, position))
            };
            (0..len).map(turn).collect()
        };
        let frames: Vec<Vec<Frame>> = cases.iter().map(turns).collect();
        let (own, outer): (Vec<_>, Vec<_>) =
            inside.single_inputs().into_iter().partition(|input| {
                input.source.variables().iter().any(|variable| {
                    let mut entered = variable.path.lists();
                    variable.path.root() == Some(index)
                        || entered.any(|l| lists.iter().any(|list| list.segments() == l))
                })
            });
        let own_columns = own.len();
        let column = |input: Input| {
            let read = |frame: &Frame| input.kind.coerce(input.source.evaluate(frame));
            let values = frames.iter().map(|turns| turns.iter().map(read).collect()).collect();
            (input, values)
        };
        let columns = own.into_iter().chain(outer).map(column).collect();
        Self { cases, frames, columns, own_columns }
    }

    /// A matching of each site's calls, for the sites that have one.
    pub(super) fn anchors(&self, schema: &Schema, concurrent: bool) -> Anchors {
        let anchor = |site: Site| {
            let calls = self.calls_of(&[site]);
            let copied = self.by_copies(schema, &calls, concurrent);
            let sure = copied.as_ref().is_some_and(|all| {
                concurrent || is_shuffled(all) || all.iter().all(|matching| matching.certain)
            });
            let counted = if sure {
                None
            } else {
                self.by_counts(&Vec::from_iter(calls.iter().map(Vec::len)))
            };
            Some((site, counted.or(copied)?))
        };
        let mut anchors: Anchors = sites(self.cases).into_iter().filter_map(anchor).collect();
        if !concurrent && anchors.values().any(|all| is_shuffled(all)) {
            // The other matchings took the order of the list for granted.
            anchors.retain(|_, all| is_shuffled(all));
            return anchors;
        }
        // The arms of a branch are matched together: each element takes exactly one of them.
        let is_sure = |site: &Site| {
            anchors.get(site).is_some_and(|all| all.iter().all(|matching| matching.certain))
        };
        let loose: Vec<Site> =
            sites(self.cases).into_iter().filter(|site| !is_sure(site)).take(MAX_ARMS).collect();
        for set in (0..1usize << loose.len()).filter(|set| set.count_ones() > 1 && !concurrent) {
            let arms: Vec<Site> = (0..loose.len())
                .filter(|nth| set & (1 << nth) != 0)
                .map(|nth| loose[nth])
                .collect();
            let calls = self.calls_of(&arms);
            if (0..calls.len())
                .all(|case| self.covers(case, self.frames[case].len(), calls[case].len()))
            {
                for arm in arms {
                    let matching = |calls: &Vec<Item>| Matching {
                        elements: (0..calls.len()).filter(|&at| calls[at].site == arm).collect(),
                        certain: true,
                    };
                    anchors.insert(arm, calls.iter().map(matching).collect());
                }
            }
        }
        anchors
    }

    fn calls_of(&self, sites: &[Site]) -> Vec<Vec<Item<'a>>> {
        let of_sites = |case: &Case<'a>| {
            case.calls.iter().copied().filter(|item| sites.contains(&item.site)).collect()
        };
        self.cases.iter().map(of_sites).collect()
    }

    /// Whether a case made the `expected` calls, or fewer because it failed.
    fn covers(&self, case: usize, expected: usize, made: usize) -> bool {
        expected == made || (expected > made && self.cases[case].fails())
    }

    /// Whether every element has calls, for sure.
    pub(super) fn are_all_matched(&self, matchings: &[Matching]) -> bool {
        matchings.iter().enumerate().all(|(case, Matching { elements, certain })| {
            *certain
                && self.covers(case, self.frames[case].len(), BTreeSet::from_iter(elements).len())
        })
    }

    /// Matches things of which each case has `counts`, by a figure or condition of the elements
    /// whose total is that count.
    pub(super) fn by_counts(&self, counts: &[usize]) -> Option<Vec<Matching>> {
        let fits = |tallies: &Tallies| {
            (0..counts.len())
                .all(|case| self.covers(case, tallies[case].iter().sum(), counts[case]))
        };
        let conditions = self.conditions();
        let amounts = self.amounts(counts);
        let mut plain =
            amounts.iter().flat_map(|amount| conditions.iter().map(|holds| product(amount, holds)));
        let tallies = plain
            .find(fits)
            .or_else(|| self.computed_amounts(counts).find(fits))
            .or_else(|| {
                let ordered = self.columns[..self.own_columns]
                    .iter()
                    .filter(|(input, _)| input.kind == Kind::Number);
                let ways = ordered.flat_map(|(_, values)| [(values, 1.0), (values, -1.0)]);
                let mut ways =
                    conditions.iter().flat_map(|holds| ways.clone().map(move |way| (way, holds)));
                ways.find_map(|((values, sign), holds)| {
                    self.beyond_threshold(values, sign, holds, counts).filter(fits)
                })
            })?;
        let matching = |(tallies, &count): (&Vec<usize>, &usize)| {
            let elements =
                tallies.iter().enumerate().flat_map(|(at, &times)| std::iter::repeat_n(at, times));
            Matching { elements: elements.take(count).collect(), certain: true }
        };
        Some(tallies.iter().zip(counts).map(matching).collect())
    }

    fn tabulate(&self, times: impl Fn(usize, usize) -> usize) -> Tallies {
        let case = |(case, turns): (usize, &Vec<Frame>)| {
            (0..turns.len()).map(|at| times(case, at)).collect()
        };
        self.frames.iter().enumerate().map(case).collect()
    }

    /// How often a site might be called for an element: once, a fixed number of times, or as a
    /// number in scope says.
    fn amounts(&self, counts: &[usize]) -> Vec<Tallies> {
        let complete = (0..counts.len()).filter(|&case| !self.cases[case].fails());
        let factor =
            complete.filter_map(|case| counts[case].checked_div(self.frames[case].len())).max();
        let fixed = std::iter::once(1).chain(factor.filter(|&factor| factor > 1));
        let most = counts.iter().max().map_or(0.0, |&most| most as f64);
        let is_amount = |value: &Scalar| {
            (0.0..=most).contains(&value.number()) && value.number().fract() == 0.0
        };
        let numbers = self.columns.iter().filter(|(input, values)| {
            input.kind == Kind::Number && values.iter().flatten().all(is_amount)
        });
        let numbers =
            numbers.map(|(_, values)| self.tabulate(|case, at| values[case][at].number() as usize));
        fixed.map(|times| self.tabulate(|_, _| times)).chain(numbers).collect()
    }

    /// Amounts that round or cap a number of the element, with the constant that gives the total.
    fn computed_amounts(&self, counts: &[usize]) -> impl Iterator<Item = Tallies> {
        // Each never rises with its constant, which can thus be found by bisection.
        const FORMS: [fn(f64, f64) -> f64; 3] =
            [|x, k| (x / k).ceil(), |x, k| (x / k).floor(), |x, k| x.min(MAX_CONSTANT - k)];
        let complete = move || (0..counts.len()).filter(|&case| !self.cases[case].fails());
        let wanted = complete().map(|case| counts[case]).sum::<usize>() as f64;
        let numbers =
            self.columns[..self.own_columns].iter().filter(|(input, _)| input.kind == Kind::Number);
        numbers.flat_map(|(_, values)| FORMS.map(|form| (values, form))).map(
            move |(values, form)| {
                let total = |k: f64| {
                    complete()
                        .flat_map(|case| &values[case])
                        .map(|x| form(x.number(), k).max(0.0))
                        .sum::<f64>()
                };
                let (mut low, mut high) = (1.0, MAX_CONSTANT);
                while low < high {
                    let middle = f64::midpoint(low, high).floor();
                    if total(middle) > wanted { low = middle + 1.0 } else { high = middle }
                }
                self.tabulate(|case, at| form(values[case][at].number(), low).min(wanted) as usize)
            },
        )
    }

    /// Always, and then each test of a flag or category, and of an element's number against another.
    fn conditions(&self) -> Vec<Tallies> {
        let mut tests = vec![Expr::Bool(true)];
        for (at, (Input { source, kind, .. }, _)) in self.columns.iter().enumerate() {
            let compare = |op, other: Expr| Expr::binary(op, source.clone(), other);
            match kind {
                Kind::Flag => {
                    tests.extend([source.clone(), Expr::unary(Unary::Not, source.clone())])
                }
                Kind::Category(names) if names.len() > 1 => {
                    let ops =
                        &[Binary::Equal, Binary::NotEqual][..if names.len() > 2 { 2 } else { 1 }];
                    tests.extend(ops.iter().flat_map(|&op| {
                        names.iter().map(move |n| compare(op, Expr::Category(n.clone())))
                    }));
                }
                Kind::Number if at >= self.own_columns => {
                    let own = self.columns[..self.own_columns]
                        .iter()
                        .filter(|(own, _)| own.kind == Kind::Number);
                    let ops =
                        [Binary::Less, Binary::LessEqual, Binary::Greater, Binary::GreaterEqual];
                    tests.extend(
                        own.flat_map(|(own, _)| ops.map(|op| compare(op, own.source.clone()))),
                    );
                }
                _ => {}
            }
        }
        tests.sort_by_key(|test| matches!(test, Expr::Binary(op, ..) if ![Binary::Equal, Binary::NotEqual].contains(op)));
        let holds = |test: &Expr| {
            self.tabulate(|case, at| usize::from(test.evaluate(&self.frames[case][at]).is_true()))
        };
        tests.iter().take(MAX_CONDITIONS).map(holds).collect()
    }

    /// The elements that meet `holds` and lie beyond the only threshold that could give `counts`.
    fn beyond_threshold(
        &self,
        values: &[Vec<Scalar>],
        sign: f64,
        holds: &Tallies,
        counts: &[usize],
    ) -> Option<Tallies> {
        let mut least_taken = f64::INFINITY;
        for case in (0..counts.len()).filter(|&case| counts[case] > 0 && !self.cases[case].fails())
        {
            let eligible = values[case].iter().zip(&holds[case]).filter(|(_, holds)| **holds > 0);
            let mut sorted: Vec<f64> = eligible.map(|(value, _)| sign * value.number()).collect();
            sorted.sort_by(|a, b| b.total_cmp(a));
            least_taken = least_taken.min(*sorted.get(counts[case] - 1)?);
        }
        Some(self.tabulate(|case, at| {
            holds[case][at] * usize::from(sign * values[case][at].number() >= least_taken)
        }))
    }

    /// Matches calls to the elements whose values they carry.
    fn by_copies(
        &self,
        schema: &Schema,
        calls: &[Vec<Item>],
        concurrent: bool,
    ) -> Option<Vec<Matching>> {
        let all = || calls.iter().flatten().map(|item| item.call);
        let message = &schema.methods.get(&all().next()?.operation.method)?.request;
        let figures =
            Survey::of(schema, message, &Path::default(), all().map(|call| &*call.request)).figures;
        let mut pairs = Vec::new();
        for figure in figures.iter().filter(|figure| figure.variable.path.lists().count() == 0) {
            let read = |item: &Item| {
                let value =
                    item.call.request.descend(figure.variable.path.segments(), 0, &|_| None);
                figure.kind.coerce(value.aspect(figure.variable.aspect))
            };
            let sent: ByCase = calls.iter().map(|calls| calls.iter().map(read).collect()).collect();
            let first = sent.iter().flatten().next()?;
            if sent.iter().flatten().any(|value| value != first) {
                let carries = |held: &&ByCase| {
                    sent.iter()
                        .zip(*held)
                        .all(|(sent, held)| sent.iter().all(|value| held.contains(value)))
                };
                let held =
                    self.columns[..self.own_columns].iter().map(|(_, held)| held).find(carries);
                pairs.extend(held.map(|held| (sent.clone(), held)));
            }
        }
        let all_cases = |pairs: &[(ByCase, &ByCase)], step: Option<usize>| {
            let one = |case: usize| {
                let fits = |call: usize, at: usize| {
                    pairs.iter().all(|(sent, held)| sent[case][call] == held[case][at])
                };
                let (calls, elements) = (calls[case].len(), self.frames[case].len());
                match step {
                    Some(step) => in_order(calls, elements, step, fits),
                    None => in_any_order(calls, elements, fits),
                }
            };
            (0..calls.len()).map(one).collect::<Option<Vec<_>>>()
        };
        // A field with few values may seem a copy by chance, and then contradicts the others.
        let subsets = (!pairs.is_empty()).then_some(&pairs[..]).into_iter().chain(pairs.chunks(1));
        // A map, or a list that the service sorts, is not gone through in the order of the wire.
        let steps = if concurrent { &[None][..] } else { &[Some(1), Some(0), None] };
        steps.iter().find_map(|&step| subsets.clone().find_map(|pairs| all_cases(pairs, step)))
    }

    /// Matches rounds to elements at random, where nothing tells which elements caused none.
    pub(super) fn by_guess(&self, rounds: &Rounds) -> Option<Vec<Matching>> {
        let guess = |((case, rounds), turns): ((&Case, &Vec<usize>), &Vec<Frame>)| {
            let count = rounds::count(rounds);
            let seed = scramble(case.execution.number.into(), case.clock);
            let mut elements: Vec<usize> = (0..turns.len()).collect();
            elements.sort_by_key(|&at| scramble(seed, at as u64));
            let mut elements = elements.get(..count)?.to_vec();
            elements.sort_unstable();
            Some(Matching { elements, certain: count == 0 || count == turns.len() })
        };
        self.cases.iter().zip(rounds).zip(&self.frames).map(guess).collect()
    }

    /// Matches all calls, given the anchors: each other call goes with an anchored one of its round.
    pub(super) fn complete(
        &self,
        anchors: &Anchors,
        rounds: &Rounds,
        concurrent: bool,
    ) -> Option<Vec<Matching>> {
        let any_order = concurrent || anchors.values().any(|all| is_shuffled(all));
        let complete = |(nth, case): (usize, &Case)| {
            let mut next: BTreeMap<_, _> =
                anchors.iter().map(|(site, all)| (site, all[nth].elements.iter())).collect();
            let known: Vec<Option<usize>> =
                case.calls.iter().map(|item| next.get_mut(&item.site)?.next().copied()).collect();
            let mut certain = anchors.values().all(|all| all[nth].certain);
            let mut elements: Vec<usize> = Vec::new();
            for at in 0..known.len() {
                let same_round = |other: &usize| rounds[nth][*other] == rounds[nth][at];
                let behind = (0..=at).rev().take_while(same_round).find_map(|other| known[other]);
                let ahead =
                    || (at..known.len()).take_while(same_round).find_map(|other| known[other]);
                elements.push(behind.or_else(ahead).unwrap_or_else(|| {
                    certain = false;
                    elements.last().map_or(0, |last| last + usize::from(!same_round(&(at - 1))))
                }));
            }
            let fits = elements.iter().all(|&at| at < self.frames[nth].len())
                && (any_order || elements.is_sorted());
            fits.then_some(Matching { elements, certain })
        };
        self.cases.iter().enumerate().map(complete).collect()
    }
}

fn is_shuffled(matchings: &[Matching]) -> bool {
    matchings.iter().any(|matching| !matching.elements.is_sorted())
}

fn product(a: &Tallies, b: &Tallies) -> Tallies {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).collect()).collect()
}

/// Each call takes the first element that fits, at least `step` after the one before. That is
/// certain if doing the same from the end gives the same.
fn in_order(
    calls: usize,
    elements: usize,
    step: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Option<Matching> {
    let greedy = |fits: &dyn Fn(usize, usize) -> bool| {
        let mut from = 0;
        let take =
            |call| (from..elements).find(|&at| fits(call, at)).inspect(|at| from = at + step);
        (0..calls).map(take).collect::<Option<Vec<usize>>>()
    };
    let earliest = greedy(&fits)?;
    let from_end = greedy(&|call, at| fits(calls - 1 - call, elements - 1 - at))?;
    let certain =
        earliest.iter().rev().zip(from_end).all(|(&early, late)| early == elements - 1 - late);
    Some(Matching { elements: earliest, certain })
}

/// Each call takes the first free element that fits. That is certain if it had no choice.
fn in_any_order(
    calls: usize,
    elements: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Option<Matching> {
    let mut free: Vec<usize> = (0..elements).collect();
    let mut matching = Matching { elements: Vec::new(), certain: true };
    for call in 0..calls {
        matching.elements.push(free.remove(free.iter().position(|&at| fits(call, at))?));
        matching.certain &= !free.iter().any(|&at| fits(call, at));
    }
    Some(matching)
}
