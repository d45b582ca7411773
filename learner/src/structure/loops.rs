//! Reads repeated calls as a loop: over a list, over its batches, counted, or until a condition.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Frame, Turns};
use seffer_proto::{Aspect, Name, Path, Scalar};

use super::align::{Elements, Matching};
use super::case::{Block, Case, Cost, Exit, Item, logic, work};
use super::contest::Contest;
use super::draft::provisional;
use super::rounds::{self, Rounds};
use super::{Node, Over, Search};
use crate::tables::{Context, Slot};

/// A list is not taken for a loop's if it is this many times as long as the loop makes calls.
const MAX_ELEMENTS_PER_CALL: f64 = 200.0;

const FEW_TURNS: usize = 3;
/// A loop whose control costs less has no room for a guard on its index.
const PLAIN_LOOP: f64 = 36.0;

/// One turn of a loop in one case.
struct Turn<'a> {
    frame: Frame,
    calls: Vec<Item<'a>>,
    certain: bool,
}

/// A way to read the cases' calls as the turns of a loop.
struct Reading<'a> {
    /// Of the index or the batch.
    name: Name,
    /// The context of a turn.
    inside: Context,
    /// For each case.
    turns: Vec<Vec<Turn<'a>>>,
    failure: Failure,
}

/// Where an execution returns that fails without a call after the loop's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    AfterLoop,
    /// In the turn of its last call.
    InTurn,
    /// In that turn if the call failed, and else at the next element, before any call for it.
    AtNextElement,
}

impl Failure {
    fn breaks_off(self, case: &Case) -> bool {
        match self {
            Self::AfterLoop => false,
            Self::InTurn => case.fails() && !case.calls.is_empty(),
            Self::AtNextElement => case.fails(),
        }
    }

    /// The first `ways` places, as far as they differ for these cases.
    fn possible(cases: &[Case], ways: usize) -> Vec<Self> {
        let all = [Self::AfterLoop, Self::InTurn, Self::AtNextElement].into_iter().take(ways);
        all.filter(|way| *way == Self::AfterLoop || cases.iter().any(|case| way.breaks_off(case)))
            .collect()
    }
}

/// A learned body, and what is needed to close the loop around it.
struct Body {
    block: Block,
    /// The own time before the loop.
    opening: Option<Node>,
    turns: Turns,
    exits: Vec<Option<Exit>>,
}

impl Search<'_> {
    /// Offers each plausible loop that accounts for all calls of `cases`, the likeliest first.
    pub(super) fn loops(&mut self, context: &Context, cases: &[Case], contest: &mut Contest) {
        let cuts = rounds::candidates(cases);
        let lists = lists_side_by_side(context, cases);
        let mut unmatched = Vec::new();
        for lists in &lists {
            if !self.for_each(context, cases, lists, &cuts, false, contest) {
                unmatched.push(lists);
            }
            contest.settle_if_exact();
        }
        for rounds in &cuts {
            for list in lists.iter().flatten() {
                self.offer(contest, |search, limit| {
                    search.batches(context, cases, list, rounds, limit)
                });
            }
        }
        contest.settle_if_exact();
        for rounds in &cuts {
            for failure in Failure::possible(cases, 2) {
                self.offer(contest, |search, limit| {
                    search.counted(context, cases, rounds, failure, limit)
                });
            }
            self.offer(contest, |search, limit| search.until(context, cases, rounds, limit));
            contest.settle_if(|cost| cost.is_exact() && cost.control < PLAIN_LOOP);
        }
        // A few turns, or unexplained arguments, may well be one operation called from several places.
        if cuts[0].iter().any(|rounds| rounds::count(rounds) > FEW_TURNS) {
            contest.settle_if(Cost::is_exact);
        }
        for lists in unmatched {
            self.for_each(context, cases, lists, &cuts, true, contest);
        }
    }

    fn name(&self, role: &str, cases: &[Case]) -> Name {
        let first = cases.iter().find_map(|case| case.calls.first());
        provisional(role, first.map_or(0, |item| item.call.number), self.depth)
    }

    /// Offers the loops over `lists` in which calls are matched to elements by evidence, or else by
    /// a guess. Gives whether there was any such match.
    fn for_each(
        &mut self,
        context: &Context,
        cases: &[Case],
        lists: &[Path],
        cuts: &[Rounds],
        guessed: bool,
        contest: &mut Contest,
    ) -> bool {
        if self.is_done(contest) {
            return false;
        }
        let name = self.name("index", cases);
        let inside = context.with_elements(lists).with_index(&name);
        let elements = Elements::new(cases, lists, &name, &inside);
        let concurrent = cases.iter().any(|case| {
            case.calls
                .windows(2)
                .any(|pair| pair[0].site == pair[1].site && pair[1].call.start < pair[0].released())
        });
        let anchors =
            if guessed { BTreeMap::new() } else { elements.anchors(self.schema, concurrent) };
        let by_round = |matchings: Vec<Matching>, rounds: &Rounds| -> Vec<Matching> {
            let spread = |(matching, rounds): (Matching, &Vec<usize>)| Matching {
                elements: rounds.iter().map(|&round| matching.elements[round]).collect(),
                certain: matching.certain,
            };
            matchings.into_iter().zip(rounds).map(spread).collect()
        };
        let mut candidates = Vec::new();
        for rounds in cuts.iter().filter(|_| !guessed) {
            let counts: Vec<usize> = rounds.iter().map(|rounds| rounds::count(rounds)).collect();
            candidates.extend(
                (!anchors.is_empty())
                    .then(|| elements.complete(&anchors, rounds, concurrent))
                    .flatten(),
            );
            candidates
                .extend(elements.by_counts(&counts).map(|matchings| by_round(matchings, rounds)));
        }

        if guessed {
            candidates
                .extend(elements.by_guess(&cuts[0]).map(|matchings| by_round(matchings, &cuts[0])));
        }
        candidates.sort_by_cached_key(|matchings| !elements.are_all_matched(matchings));
        let mut seen = BTreeSet::new();
        for matchings in candidates.iter().filter(|matchings| seen.insert(*matchings)) {
            // A guess makes up which elements caused a call, and then pays for explaining that.
            let refund = if guessed { guessed_bits(matchings, &elements.frames) } else { 0.0 };
            for failure in Failure::possible(cases, 3) {
                self.offer(contest, |search, limit| {
                    let turns = element_turns(cases, matchings, &elements.frames, failure);
                    let reading =
                        Reading { name: name.clone(), inside: inside.clone(), turns, failure };
                    let (over, cost) =
                        (Over::Elements(lists.to_vec()), Cost::STEP + Cost::bits(-refund));
                    search.close(context, cases, reading, over, cost, limit)
                });
            }
        }
        // That every element has its calls proves the loop, whatever its body leaves to chance.
        let lens = BTreeSet::from_iter(elements.frames.iter().map(Vec::len));
        if lens.len() > 2 && candidates.first().is_some_and(|best| elements.are_all_matched(best)) {
            contest.settle_if(|_| true);
        }
        !candidates.is_empty()
    }

    /// A loop over runs of a list, where the calls carry lists as long as those runs.
    fn batches(
        &mut self,
        context: &Context,
        cases: &[Case],
        list: &Path,
        rounds: &Rounds,
        limit: f64,
    ) -> Option<Block> {
        let held: Vec<_> = cases
            .iter()
            .map(|case| case.frame.value(list).as_list().map_or(&[][..], |l| &l.items))
            .collect();
        let counts =
            || held.iter().zip(rounds).map(|(items, rounds)| (items.len(), rounds::count(rounds)));
        let complete =
            || counts().zip(cases).filter(|(_, case)| !case.fails()).map(|(count, _)| count);
        let least = complete()
            .filter(|(_, turns)| *turns > 0)
            .map(|(len, turns)| len.div_ceil(turns))
            .max()?;
        let carried =
            cases.iter().flat_map(|case| &case.calls).map(|item| longest_list(&item.call.request));
        let size = carried.max().filter(|&size| size >= least.max(2))?;
        if complete().any(|(len, turns)| len.div_ceil(size) != turns)
            || counts().any(|(len, turns)| len.div_ceil(size) < turns)
        {
            return None;
        }
        let name = self.name("batch", cases);
        let frame = |case: usize, turn: usize| {
            cases[case]
                .frame
                .with_batch(&name, held[case].chunks(size).nth(turn).unwrap_or_default())
        };
        let cut_short = counts().any(|(len, turns)| turns < len.div_ceil(size));
        let failure = if cut_short { Failure::InTurn } else { Failure::AfterLoop };
        let turns = round_turns(cases, rounds, frame);
        let reading = Reading { inside: context.with_batch(&name, list), name, turns, failure };
        let over = Over::Batches { list: list.clone(), size: size as u64 };
        self.close(context, cases, reading, over, Cost::STEP + Cost::bits(8.0), limit)
    }

    fn counted(
        &mut self,
        context: &Context,
        cases: &[Case],
        rounds: &Rounds,
        failure: Failure,
        limit: f64,
    ) -> Option<Block> {
        let complete = cases.iter().zip(rounds).filter(|(case, _)| !failure.breaks_off(case));
        let count = logic(
            context,
            complete
                .map(|(case, rounds)| (case.point(), Scalar::Number(rounds::count(rounds) as f64))),
        );
        if count.target.iter().all(|turns| turns.number() <= 1.0) {
            return None;
        }
        let cost = Cost::STEP + Cost::control(count.judge(self.fitter));
        let reading = self.numbered(context, cases, rounds, failure);
        self.close(context, cases, reading, Over::Count(count), cost, limit)
    }

    fn numbered<'a>(
        &self,
        context: &Context,
        cases: &[Case<'a>],
        rounds: &Rounds,
        failure: Failure,
    ) -> Reading<'a> {
        let name = self.name("index", cases);
        let turns = round_turns(cases, rounds, |case, turn| {
            cases[case].frame.with_scalar(&name, Scalar::Number(turn as f64))
        });
        Reading { inside: context.with_index(&name), name, turns, failure }
    }

    /// A loop that goes on until something that its last turn has seen.
    fn until(
        &mut self,
        context: &Context,
        cases: &[Case],
        rounds: &Rounds,
        limit: f64,
    ) -> Option<Block> {
        let counts: Vec<usize> = rounds.iter().map(|rounds| rounds::count(rounds)).collect();
        let most = counts.iter().copied().max().filter(|&most| most > 1 && !counts.contains(&0))?;
        let reading = self.numbered(context, cases, rounds, Failure::AfterLoop);
        let name = reading.name.clone();
        let mut body = self.body(context, cases, reading, limit - 2.0 * Cost::STEP.control)?;
        if body.turns != Turns::InOrder {
            return None;
        }
        let turns = cases
            .iter()
            .zip(&counts)
            .flat_map(|(case, &count)| (1..=count).map(move |turn| (case, turn, count)));
        let after: Vec<_> = turns.zip(body.block.exits.iter().flatten()).collect();
        let done = |cap: Option<usize>| -> Slot {
            let asked = after.iter().filter(|((_, turn, _), _)| Some(*turn) != cap);
            let rows = asked.map(|((case, turn, count), exit)| {
                (case.point_in(exit.frame.clone()), Scalar::Bool(turn == count))
            });
            logic(&body.block.context, rows)
        };
        let (open, capped) = (done(None), done(Some(most)));
        let [open_cost, capped_cost] =
            [&open, &capped].map(|done| Cost::control(done.judge(self.fitter)));
        let capped_cost = capped_cost + Cost::bits(6.0);
        let (done, at_most, cost) = match capped_cost.control < open_cost.control {
            true => (capped, Some(most as u64), capped_cost),
            false => (open, None, open_cost),
        };
        let last_turns = after.iter().filter(|((_, turn, count), _)| turn == count);
        body.exits = last_turns.map(|(_, exit)| Some((*exit).clone())).collect();
        let context = body.block.context.clone();
        Some(body.close(
            context,
            name,
            Over::Until { done, at_most },
            Cost::STEP + Cost::STEP + cost,
        ))
    }

    fn close(
        &mut self,
        context: &Context,
        cases: &[Case],
        reading: Reading,
        over: Over,
        cost: Cost,
        limit: f64,
    ) -> Option<Block> {
        let name = reading.name.clone();
        Some(self.body(context, cases, reading, limit - cost.control)?.close(
            context.clone(),
            name,
            over,
            cost,
        ))
    }

    fn body(
        &mut self,
        context: &Context,
        cases: &[Case],
        reading: Reading,
        limit: f64,
    ) -> Option<Body> {
        let spans: Vec<Vec<_>> =
            reading.turns.iter().map(|turns| turns.iter().filter_map(span).collect()).collect();
        let overlap = rounds::overlap(&spans);
        let mut cases = cases.to_vec();
        let usual = if overlap == Turns::InOrder { usual_pause(&cases, &spans) } else { Some(0) };
        let opening = usual
            .filter(|_| !self.reordered)
            .and_then(|usual| work(context, &mut cases, |case| case.lull().saturating_sub(usual)));

        let (mut inner, mut exits) = (Vec::new(), Vec::new());
        for ((case, turns), spans) in cases.iter().zip(reading.turns).zip(&spans) {
            let returns = reading.failure.breaks_off(case) && !turns.is_empty();
            let (mut clock, last) = (case.clock, turns.len().wrapping_sub(1));
            for (nth, turn) in turns.into_iter().enumerate() {
                let (start, end) = span(&turn).unwrap_or((clock, clock));
                let begun = if overlap == Turns::InOrder { clock.min(start) } else { start };
                let (certain, ends) = (case.certain && turn.certain, returns && nth == last);
                inner.push(Case {
                    execution: case.execution,
                    calls: turn.calls,
                    frame: turn.frame,
                    clock: begun,
                    horizon: if ends { case.horizon } else { end.min(case.horizon) },
                    certain,
                    ends,
                });
                clock = clock.max(end);
            }
            // Turns that all start at once in the model were started one by one. The time for that
            // is left for the next step.
            let longest = spans.iter().map(|(start, end)| end - start).max().unwrap_or(0);
            let clock =
                if overlap == Turns::AtOnce { clock.min(case.clock + longest) } else { clock };
            exits.push((!returns).then(|| Exit { frame: case.frame.clone(), clock }));
        }
        // A turn that is no simpler than the whole loop would be read as a loop again, without end.
        let longest = |cases: &[Case]| cases.iter().map(|case| case.calls.len()).max();
        if longest(&inner) == longest(&cases)
            && inner.iter().filter(|turn| !turn.calls.is_empty()).count()
                <= cases.iter().filter(|case| !case.calls.is_empty()).count()
        {
            return None;
        }
        // A loop may always run to its end, and only a case that did shows what comes then.
        exits.iter().flatten().next()?;
        let block = self.inner(&reading.inside, inner, limit)?;
        Some(Body { block, opening, turns: overlap, exits })
    }
}

impl Body {
    fn close(self, context: Context, name: Name, over: Over, cost: Cost) -> Block {
        let mut cost = cost + self.block.cost;
        cost.control = cost.control.max(2.0 * Cost::STEP.control);
        let node = Node::Loop { name, over, turns: self.turns, body: self.block.nodes };
        Block {
            nodes: self.opening.into_iter().chain([node]).collect(),
            cost,
            context,
            exits: self.exits,
        }
    }
}

/// From the start of a turn's first call to the end of its last.
fn span(turn: &Turn) -> Option<(u64, u64)> {
    Some((turn.calls.first()?.call.start, turn.calls.iter().map(Item::released).max()?))
}

/// The mean pause between turns, if the pause before the first is so much longer that most of it
/// must come before the loop.
fn usual_pause(cases: &[Case], spans: &[Vec<(u64, u64)>]) -> Option<u64> {
    let mean = |pauses: Vec<u64>| pauses.iter().sum::<u64>().checked_div(pauses.len() as u64);
    let between = spans
        .iter()
        .flat_map(|spans| spans.windows(2))
        .map(|pair| pair[1].0.saturating_sub(pair[0].1));
    let first = cases.iter().filter(|case| !case.calls.is_empty()).map(Case::lull);
    let first = mean(first.collect())?;
    mean(between.collect()).filter(|usual| first > 2 * usual)
}

/// The lists in scope that a loop could run over, with those that are always equally long together.
fn lists_side_by_side(context: &Context, cases: &[Case]) -> Vec<Vec<Path>> {
    let calls: usize = cases.iter().map(|case| case.calls.len()).sum();
    let mut classes: Vec<(Vec<f64>, Vec<Path>)> = Vec::new();
    for list in context.lists() {
        let lens: Vec<f64> =
            cases.iter().map(|case| case.frame.value(&list).aspect(Aspect::Len).number()).collect();
        let possible =
            cases.iter().zip(&lens).all(|(case, &len)| len > 0.0 || case.calls.is_empty());
        match classes.iter_mut().find(|(known, _)| *known == lens) {
            Some((_, class)) => class.push(list),
            None if possible
                && lens.iter().sum::<f64>() <= MAX_ELEMENTS_PER_CALL * calls as f64 =>
            {
                classes.push((lens, vec![list]))
            }
            None => {}
        }
    }
    classes.into_iter().map(|(_, class)| class).collect()
}

fn round_turns<'a>(
    cases: &[Case<'a>],
    rounds: &Rounds,
    frame: impl Fn(usize, usize) -> Frame,
) -> Vec<Vec<Turn<'a>>> {
    let turns = |(nth, (case, rounds)): (usize, (&Case<'a>, &Vec<usize>))| {
        deal(case, rounds, (0..rounds::count(rounds)).map(|turn| frame(nth, turn)), true)
    };
    cases.iter().zip(rounds).enumerate().map(turns).collect()
}

fn element_turns<'a>(
    cases: &[Case<'a>],
    matchings: &[Matching],
    frames: &[Vec<Frame>],
    failure: Failure,
) -> Vec<Vec<Turn<'a>>> {
    let turns = |((case, matching), frames): ((&Case<'a>, &Matching), &Vec<Frame>)| {
        let goes_on = failure == Failure::AtNextElement
            && case.calls.last().is_none_or(|last| !last.call.failed());
        let reached = rounds::count(&matching.elements) + usize::from(goes_on);
        let taken = frames.iter().take(if failure.breaks_off(case) { reached } else { usize::MAX });
        let mut turns = deal(case, &matching.elements, taken.cloned(), matching.certain);
        if !matching.elements.is_sorted() {
            turns.sort_by_key(span);
        }
        turns
    };
    cases.iter().zip(matchings).zip(frames).map(turns).collect()
}

/// A turn for each frame, with each call in the turn that `turn_of` names.
fn deal<'a>(
    case: &Case<'a>,
    turn_of: &[usize],
    frames: impl Iterator<Item = Frame>,
    certain: bool,
) -> Vec<Turn<'a>> {
    let mut turns: Vec<_> =
        frames.map(|frame| Turn { frame, calls: Vec::new(), certain }).collect();
    for (item, &turn) in case.calls.iter().zip(turn_of) {
        turns[turn].calls.push(*item);
    }
    turns
}

/// The bits that say which elements caused a call, given how many did.
fn guessed_bits(matchings: &[Matching], frames: &[Vec<Frame>]) -> f64 {
    let choose = |(matching, frames): (&Matching, &Vec<Frame>)| -> f64 {
        let (all, taken) = (frames.len(), BTreeSet::from_iter(&matching.elements).len());
        (0..taken).map(|nth| libm::log2((all - nth) as f64 / (nth + 1) as f64)).sum()
    };
    matchings.iter().zip(frames).map(choose).sum()
}

fn longest_list(value: &seffer_proto::Value) -> usize {
    let fields = value.as_message().map_or(&[][..], |message| &message.fields);
    let longest = fields.iter().map(|(_, field)| longest_list(field)).max();
    value.as_list().map_or(longest.unwrap_or(0), |list| list.len() as usize)
}
