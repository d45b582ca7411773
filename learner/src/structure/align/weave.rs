//! Matches the calls of turns that may overlap, one site at a time.
//!
//! Once a site is matched, its replies are figures of the turns, and may explain the next site.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Expr, Rule, Threshold};
use seffer_proto::Scalar;

use super::chains::{self, Role};
use super::links::{Link, options};
use super::{Grid, Matching, Tallies, lens};
use crate::execution::scramble;
use crate::structure::Search;
use crate::structure::case::{Item, Site, logic};
use crate::structure::draft::provisional;
use crate::structure::loops::{Signal, repetitions};
use crate::structure::order::by_first_start;
use crate::structure::values::{ByCase, Source, fingerprint};
use crate::tables::Effort;

/// A formula for a site's tallies needs so many turns whose tally is known.
const FEW_ROWS: usize = 8;
/// So many places in the gap of a threshold are tried.
const MAX_PLACES: usize = 48;
/// A call chooses among so many turns that hold its values.
const MAX_OPTIONS: usize = 256;

/// The matching of one site's calls.
struct Dealt {
    matchings: Vec<Matching>,
    /// Calls with the same mark could change places.
    marks: ByCase<u64>,
}

/// The state of a weave.
struct Loom<'c, 'a> {
    grid: Grid<'c, 'a>,
    /// For each call that has been dealt.
    roles: ByCase<Option<Role>>,
    certain: Vec<bool>,
    /// The sites that have been dealt, and their tallies.
    sites: Vec<Site>,
    known: Vec<Tallies>,
    /// How many of them have been looked at for their replies.
    peeked: usize,
}

impl Search<'_> {
    /// Gives each call a turn; none if more than `most_guessed` sites have no evidence.
    pub(in crate::structure) fn weave(
        &mut self,
        grid: &Grid,
        most_guessed: usize,
    ) -> Option<Vec<Matching>> {
        let (cases, mut guessed_sites) = (grid.cases, 0);
        let order = by_first_start(cases);
        let mut loom = Loom {
            grid: grid.clone(),
            roles: cases.iter().map(|case| vec![None; case.calls.len()]).collect(),
            certain: vec![true; cases.len()],
            sites: Vec::new(),
            known: Vec::new(),
            peeked: 0,
        };
        self.fitter.spend(cases.iter().map(|case| case.calls.len()).sum());
        let mut pending = order.clone();
        while let Some(&first) = pending.first() {
            let before = pending.len();
            pending.retain(|&site| {
                loom.by_evidence(self, site).map(|dealt| loom.enter(site, dealt)).is_none()
            });
            if pending.len() == before && !loom.peek_at_replies(self) {
                let dealt = loom
                    .by_formula(self, first)
                    .or_else(|| loom.by_links(self, first))
                    .or_else(|| {
                        guessed_sites += 1;
                        (guessed_sites <= most_guessed).then(|| loom.by_clock(self, first))
                    })?;
                loom.enter(pending.remove(0), dealt);
            }
        }
        let matching = |((case, roles), certain): ((_, Vec<Option<Role>>), bool)| {
            let roles: Vec<Role> = roles.into_iter().flatten().collect();
            Matching { turns: chains::untangle(case, &roles, &order), certain }
        };
        Some(cases.iter().zip(loom.roles).zip(loom.certain).map(matching).collect())
    }
}

impl<'a> Loom<'_, 'a> {
    /// The roles of a site's calls in one case.
    fn roles_of(&mut self, case: usize, site: Site) -> Vec<(&Item<'a>, &mut Option<Role>)> {
        let calls = self.grid.cases[case].calls.iter().zip(&mut self.roles[case]);
        calls.filter(|(item, _)| item.site == site).collect()
    }

    fn enter(&mut self, site: Site, Dealt { matchings, marks }: Dealt) {
        let mut tallies = self.grid.tabulate(|_, _| 0);
        for (case, (matching, marks)) in matchings.iter().zip(marks).enumerate() {
            let dealt = matching.turns.iter().zip(marks);
            for ((_, role), (&turn, mark)) in self.roles_of(case, site).into_iter().zip(dealt) {
                *role = Some(Role { turn, mark: scramble(mark, site.into()) });
                tallies[case].get_mut(turn).into_iter().for_each(|tally| *tally += 1);
            }
            self.certain[case] &= matching.certain;
        }
        self.sites.push(site);
        self.known.push(tallies);
    }

    /// By links that leave no choice, or by tallies.
    fn by_evidence(&self, search: &Search, site: Site) -> Option<Dealt> {
        let calls = self.grid.calls_of(&[site]);
        let (mut links, counts) = (self.grid.links(search.schema, &calls), lens(&calls));
        if links.is_empty() {
            links.extend(self.grid.ranked_link(search.schema, &calls));
        }
        let linked = (!links.is_empty()).then(|| self.deal(&calls, &links, None));
        linked.filter(|dealt| dealt.matchings.iter().all(|matching| matching.certain)).or_else(
            || Some(self.deal(&calls, &links, Some(&self.grid.tallies(&counts, &self.known)?))),
        )
    }

    /// Gives each call the turn that `links` and `tallies` allow and that has had fewest so far.
    fn deal(&self, calls: &ByCase<Item>, links: &[Link], tallies: Option<&Tallies>) -> Dealt {
        let deal_case = |(case, calls): (usize, &Vec<Item>)| {
            let (held, count) = (self.grid.frames[case].len(), calls.len());
            let quota = |turn: usize| tallies.map_or(usize::MAX, |tallies| tallies[case][turn]);
            let mut slots: Vec<_> = tallies.iter().flat_map(|all| slots(&all[case])).collect();
            let requests = || calls.iter().map(|item| fingerprint(&item.call.request)).collect();
            let mut marks: Vec<u64> = if links.is_empty() { vec![0; count] } else { requests() };
            let mut order: Vec<usize> = (0..count).collect();
            order.sort_by_cached_key(|&call| options(links, case, call).take(MAX_OPTIONS).count());
            // Where the turns could all send the same requests, each gets one of every kind.
            let turns = (0..held).filter(|&turn| quota(turn) > 0).count();
            if tallies.is_some() && links.is_empty() && repetitions(calls).is_multiple_of(turns) {
                marks = requests();
                order.sort_by_key(|&call| marks[call]);
            }
            let (mut used, mut matching) =
                (vec![0; held], Matching { turns: vec![0; count], certain: true });
            let mut taken: BTreeMap<(usize, u64), usize> = BTreeMap::new();
            for call in order {
                let choices: Vec<_> = options(links, case, call).take(MAX_OPTIONS).collect();
                let least_used = choices.iter().min_by_key(|&&(turn, copies)| {
                    let alike = taken.get(&(turn, marks[call])).copied().unwrap_or(0);
                    (used[turn] >= quota(turn), alike * 1000 / copies)
                });
                let has_room = |turn: &usize| used[*turn] < quota(*turn);
                let linked = least_used.map(|choice| choice.0);
                let turn = match self.grid.beyond[case] {
                    0 => (linked.filter(has_room))
                        .or_else(|| std::iter::from_fn(|| slots.pop()).find(has_room))
                        .or(linked),
                    _ if links.is_empty() => slots.pop(),
                    _ => linked.filter(has_room),
                };
                matching.certain &= tallies.is_some() || choices.len() == 1;
                if let Some(turn) = turn {
                    used[turn] += 1;
                    *taken.entry((turn, marks[call])).or_default() += 1;
                }
                let last = held.saturating_sub(usize::from(self.grid.beyond[case] == 0));
                matching.turns[call] = turn.unwrap_or(last);
            }
            (matching, marks)
        };
        let (matchings, marks) = calls.iter().enumerate().map(deal_case).unzip();
        Dealt { matchings, marks }
    }

    /// Adds the replies of the sites that no turn calls twice. Gives whether there were new ones.
    fn peek_at_replies(&mut self, search: &Search) -> bool {
        let fresh = std::mem::replace(&mut self.peeked, self.sites.len())..self.sites.len();
        let once = fresh.filter(|&at| self.known[at].iter().flatten().all(|&tally| tally <= 1));
        let (sites, mut any) = (Vec::from_iter(once.map(|at| self.sites[at])), false);
        for site in sites {
            let calls = self.grid.calls_of(&[site]);
            let calls: Vec<_> = calls.iter().flatten().map(|item| item.call).collect();
            let outcome = |at: usize| (&calls[at].status, &calls[at].reply);
            if (1..calls.len()).all(|at| outcome(at) == outcome(0)) {
                continue;
            }
            let name = provisional("peek", site as usize, search.depth);
            for (case, roles) in self.roles.iter_mut().enumerate() {
                let dealt = self.grid.cases[case].calls.iter().zip(roles.iter_mut());
                for (Item { call, .. }, role) in dealt.filter(|(item, _)| item.site == site) {
                    let Some(Role { turn, mark }) = role else { continue };
                    *mark = scramble(*mark, fingerprint(&call.reply) ^ u64::from(call.failed()));
                    if let Some(frame) = self.grid.frames[case].get_mut(*turn) {
                        *frame = frame.with_call(&name, call.status, call.reply.clone());
                    }
                }
            }
            self.grid.inside = search.after_call(&self.grid.inside, &name, &calls);
            let mut sources = Source::all(&self.grid.inside);
            sources.retain(|source| {
                source.input.source.variables().iter().any(|v| v.path.root() == Some(&name))
            });
            self.grid.add_columns(sources, &name);
            any = true;
        }
        any
    }

    /// By a formula for the turns whose tallies are plain, if it gives all other counts too.
    fn by_formula(&self, search: &mut Search, site: Site) -> Option<Dealt> {
        let (grid, calls) = (&self.grid, self.grid.calls_of(&[site]));
        let (links, counts) = (grid.links(search.schema, &calls), lens(&calls));
        let whole: Vec<usize> = (0..counts.len()).filter(|&case| grid.is_whole(case)).collect();
        let linked = (!links.is_empty()).then(|| self.deal(&calls, &links, None).matchings);
        let at_most_once = whole.iter().all(|&case| counts[case] <= grid.frames[case].len());
        let mut rows = Vec::new();
        for &case in &whole {
            let (frames, count) = (&grid.frames[case], counts[case]);
            let mut tallies = vec![0; frames.len()];
            match linked.as_ref().map(|all| &all[case]).filter(|matching| matching.certain) {
                Some(matching) => matching.turns.iter().for_each(|&turn| tallies[turn] += 1),
                None if count == 0 || frames.len() == 1 => tallies.fill(count),
                None if at_most_once && count == frames.len() => tallies.fill(1),
                None => continue,
            }
            rows.extend(frames.iter().map(|f| grid.cases[case].point_in(f.clone())).zip(tallies));
        }
        let is_guard = rows.iter().all(|(_, tally)| *tally <= 1);
        let scalar =
            |n: usize| if is_guard { Scalar::Bool(n > 0) } else { Scalar::Number(n as f64) };
        let slot = logic(&grid.inside, rows.into_iter().map(|(point, n)| (point, scalar(n))));
        (slot.target.len() >= FEW_ROWS && slot.judge(search.fitter).exact).then_some(())?;
        let formula = slot.fit(search.fitter, Effort::Ranking);
        let Rule::Exact(mut expr) = formula.rule else { return None };

        let tally = |expr: &Expr, case: usize, turn: usize| {
            let value = expr.evaluate(&grid.frames[case][turn]);
            (value.number() as usize + usize::from(value.is_true())).min(counts[case] + 1)
        };
        let misses = |expr: &Expr| {
            let total = |case: usize| (0..grid.frames[case].len()).map(move |t| (case, t));
            let is_off = |case: &&usize| {
                total(**case).map(|(c, t)| tally(expr, c, t)).sum::<usize>() != counts[**case]
            };
            whole.iter().filter(is_off).count()
        };
        for threshold in &formula.evidence.thresholds {
            if misses(&expr) > 0 {
                expr = self.placings(&expr, threshold).min_by_key(misses).unwrap_or(expr.clone());
            }
        }
        let tallies = (misses(&expr) == 0).then(|| grid.tabulate(|c, t| tally(&expr, c, t)))?;
        Some(self.deal(&calls, &links, Some(&tallies)))
    }

    /// `expr` with a threshold at each place in its gap that some turn's value has.
    fn placings(&self, expr: &Expr, threshold: &Threshold) -> impl Iterator<Item = Expr> + use<> {
        let Threshold { input, below, above, .. } = threshold.clone();
        let values = self.grid.frames.iter().flatten().map(|frame| input.evaluate(frame).number());
        let in_gap = values.filter(|value| (below..above).contains(value));
        let (places, expr) = (BTreeSet::from_iter(in_gap.map(f64::to_bits)), expr.clone());
        places.into_iter().take(MAX_PLACES).map(move |place| {
            expr.rewrite(&mut |part| match part {
                Expr::Binary(op, left, right) if op.is_comparison() && **left == input => {
                    matches!(**right, Expr::Number(limit) if (below..above).contains(&limit)).then(
                        || Expr::binary(*op, input.clone(), Expr::Number(f64::from_bits(place))),
                    )
                }
                _ => None,
            })
        })
    }

    /// By links as far as they go.
    fn by_links(&self, search: &Search, site: Site) -> Option<Dealt> {
        let calls = self.grid.calls_of(&[site]);
        let links = self.grid.links(search.schema, &calls);
        (!links.is_empty()).then(|| self.deal(&calls, &links, None))
    }

    /// By when the calls start.
    fn by_clock(&self, search: &Search, site: Site) -> Dealt {
        let calls = self.grid.calls_of(&[site]);
        let signals = Signal::all(search.schema, self.grid.cases);
        let goes_on = |item: &Item| signals.iter().any(|signal| signal.goes_on(item));
        let deal_case = |(at, case)| {
            let fresh = self.grid.shuffled_turns(at);
            let certain = fresh.len() == 1 || calls[at].is_empty();
            let turns = chains::follow(case, &self.roles[at], site, fresh, &goes_on);
            let marks = calls[at].iter().map(|item| u64::from(goes_on(item))).collect();
            (Matching { turns, certain }, marks)
        };
        let (matchings, marks) = self.grid.cases.iter().enumerate().map(deal_case).unzip();
        Dealt { matchings, marks }
    }
}

/// Each turn as often as it is called: all first calls, then all second ones, and all that reversed.
fn slots(tallies: &[usize]) -> Vec<usize> {
    let each = tallies.iter().enumerate().flat_map(|(turn, &n)| (0..n).map(move |nth| (nth, turn)));
    let mut slots: Vec<_> = each.collect();
    slots.sort_unstable();
    slots.into_iter().rev().map(|(_, turn)| turn).collect()
}
