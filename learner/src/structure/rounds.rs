//! Ways to cut the calls of a loop into its turns.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Turns;

use super::case::{Case, Item, Site};
use super::order::{Group, sites};

/// The best order of more sites than this is not searched for, only approached.
const MAX_ORDERED: usize = 12;

/// For each case, the number of the round that each of its calls belongs to.
pub(super) type Rounds = Vec<Vec<usize>>;

/// How many rounds one case has.
pub(super) fn count(rounds: &[usize]) -> usize {
    rounds.iter().max().map_or(0, |last| last + 1)
}

/// The plausible cuts, the likeliest first, each once.
pub(super) fn candidates(cases: &[Case]) -> Vec<Rounds> {
    let ranks = body_order(cases);
    let rank = |item: &Item| ranks[&item.site];
    let last = |round: &[Item]| round[round.len() - 1].site;
    let mut found = vec![cut(cases, |round, next| rank(next) <= ranks[&last(round)])];

    // An inner loop repeats its own sites, so only the first or last sites mark the outer turns.
    if ranks.len() > 1 {
        found.push(cut(cases, |round, next| rank(next) < ranks[&last(round)]));
        let [opening, closing]: [Group; 2] = [<[Item]>::first, <[Item]>::last].map(|pick| {
            cases.iter().filter_map(|case| pick(&case.calls)).map(|item| item.site).collect()
        });
        found.push(cut(cases, |round, next| {
            closing.contains(&last(round)) && opening.contains(&next.site)
        }));
        found.push(cut(cases, |_, next| opening.contains(&next.site)));
        found.push(cut(cases, |round, _| closing.contains(&last(round))));
        found.push(cut(cases, |round, next| round.iter().any(|item| item.site == next.site)));
        found.push(cut(cases, |_, _| true));
    }
    // A retry belongs to the turn of the call that failed.
    let retried = |round: &[Item], next: &Item| {
        last(round) == next.site && round[round.len() - 1].call.failed()
    };
    found
        .push(cut(cases, |round, next| rank(next) <= ranks[&last(round)] && !retried(round, next)));
    let common_length = cases.iter().map(|case| case.calls.len()).fold(0, gcd);
    if common_length > 1 && cases.iter().any(|case| case.calls.len() > common_length) {
        found.push(cut(cases, |round, _| round.len() == common_length));
    }
    let mut seen = BTreeSet::new();
    found.retain(|rounds| seen.insert(rounds.clone()));
    found
}

/// Starts a new round wherever `starts` says so, given the round so far and the next call.
fn cut(cases: &[Case], starts: impl Fn(&[Item], &Item) -> bool) -> Rounds {
    let cut_case = |case: &Case| {
        let (mut round, mut from) = (0, 0);
        let number = |at: usize| {
            if at > 0 && starts(&case.calls[from..at], &case.calls[at]) {
                (round, from) = (round + 1, at);
            }
            round
        };
        (0..case.calls.len()).map(number).collect()
    };
    cases.iter().map(cut_case).collect()
}

/// The site of the call that `pick` gives, if it is the same in every case that has calls.
pub(super) fn common(
    cases: &[Case],
    pick: impl for<'c, 'a> Fn(&'c [Item<'a>]) -> Option<&'c Item<'a>>,
) -> Option<Site> {
    let mut picked = cases.iter().filter_map(|case| pick(&case.calls)).map(|item| item.site);
    picked.next().filter(|first| picked.all(|site| site == *first))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Each site's place in the order of a loop's body: the order in which the calls go back to an
/// earlier site least often, and so take the fewest turns.
fn body_order(cases: &[Case]) -> BTreeMap<Site, usize> {
    let sites = Vec::from_iter(sites(cases));
    let index = |item: &Item| sites.partition_point(|site| *site < item.site);
    let mut follows = vec![vec![0u64; sites.len()]; sites.len()];
    for pair in cases.iter().flat_map(|case| case.calls.windows(2)) {
        follows[index(&pair[0])][index(&pair[1])] += 1;
    }
    let order = if sites.len() <= MAX_ORDERED {
        best_order(&follows)
    } else {
        by_first_call(cases, &sites)
    };
    order.into_iter().enumerate().map(|(rank, at)| (sites[at], rank)).collect()
}

/// Solves the linear ordering problem over all subsets.
fn best_order(follows: &[Vec<u64>]) -> Vec<usize> {
    let members = |set: usize| (0..follows.len()).filter(move |site| set & (1 << site) != 0);
    // For each set of sites that comes first: the most forward steps within it, and its last site.
    let mut best = vec![(0, 0); 1 << follows.len()];
    for set in 1..best.len() {
        let ending_in = |last: usize| {
            let before = set & !(1 << last);
            (best[before].0 + members(before).map(|site| follows[site][last]).sum::<u64>(), last)
        };
        best[set] = members(set).map(ending_in).max().unwrap_or_default();
    }
    let sets = std::iter::successors(Some(best.len() - 1), |&set| Some(set & !(1 << best[set].1)));
    let mut order: Vec<usize> = sets.take(follows.len()).map(|set| best[set].1).collect();
    order.reverse();
    order
}

fn by_first_call(cases: &[Case], sites: &[Site]) -> Vec<usize> {
    let earliest = |&at: &usize| {
        cases
            .iter()
            .filter_map(|case| case.calls.iter().position(|item| item.site == sites[at]))
            .min()
    };
    let mut order: Vec<usize> = (0..sites.len()).collect();
    order.sort_by_cached_key(earliest);
    order
}

/// How the turns of a loop overlap, given the start and end of each turn in each case.
pub(super) fn overlap(cases: &[Vec<(u64, u64)>]) -> Turns {
    let peak = |turns: &Vec<(u64, u64)>| {
        let mut changes: Vec<_> =
            turns.iter().flat_map(|&(start, end)| [(start, 1), (end, -1)]).collect();
        changes.sort_unstable();
        let running = changes.iter().scan(0i64, |running, (_, change)| {
            *running += change;
            Some(*running)
        });
        (turns.len(), running.max().unwrap_or(0) as usize)
    };
    let peaks: Vec<_> = cases.iter().filter(|turns| turns.len() > 1).map(peak).collect();
    if peaks.iter().filter(|(_, peak)| *peak > 1).count() * 20 <= peaks.len() {
        return Turns::InOrder;
    }
    // A limit shows as a ceiling that most of the long loops reach.
    let ceiling = peaks.iter().map(|(_, peak)| *peak).max().unwrap_or(1);
    let long: Vec<_> = peaks.iter().filter(|(turns, _)| *turns > ceiling).collect();
    let reached = long.iter().filter(|(_, peak)| *peak == ceiling).count();
    if reached >= 3 && 2 * reached >= long.len() {
        Turns::AtMost(ceiling as u32)
    } else {
        Turns::AtOnce
    }
}
