//! A trie of the paths seen. When a node proves to hold values, its children collapse into one `*`.
//!
//! ```text
//! /ann/stars, /bob/stars, /eve/repos   become   /*/stars, /*/repos
//! ```

use std::collections::BTreeMap;

use super::{ANY, Counters, FinalName, FinalNames, Layout, Syntax, people, vocabulary, words};

/// A position with more distinct values than this holds no fixed words, beyond the common ones.
const MAX_DISTINCT: usize = 12;
/// With at least this many distinct values, it is evidence if they hardly ever repeat.
const MIN_DISTINCT: usize = 4;
/// This many words before the same noun are taken to be its owners, as in `/quillon/stars`.
const MIN_OWNERS: usize = 3;

/// A segment, classified by its own text alone.
pub(super) enum Segment {
    /// A common word, or `*` for a number or an id.
    Fixed(String),
    /// It looks like a word, but so do many user names.
    Candidate(String),
    /// The hash of a segment that is not a word. It is evidence that its siblings are values too.
    Other(u32),
}

impl Segment {
    pub(super) fn of(text: &str) -> Self {
        if words::is_numeric_id(text) {
            return Self::Fixed(ANY.into());
        }
        let masked = words::mask_ids(text);
        if words::is_common(&masked) {
            Self::Fixed(masked)
        } else if words::looks_like_words(&masked) {
            Self::Candidate(masked)
        } else {
            Self::Other(crc32fast::hash(text.as_bytes()))
        }
    }

    pub(super) fn provisional(&self) -> &str {
        match self {
            Self::Fixed(text) => text,
            Self::Candidate(_) | Self::Other(_) => ANY,
        }
    }
}

/// What has been seen after one sequence of segments.
#[derive(Clone, Debug, Default)]
pub(super) struct TrieNode {
    fixed: BTreeMap<String, TrieNode>,
    candidates: BTreeMap<String, TrieNode>,
    /// For the hash of each candidate or other value, the last request that had it.
    values: BTreeMap<u32, u64>,
    /// How many requests had one of `values`.
    requests: u64,
    holds_values: bool,
    hides_words: bool,
    /// The names that end here, by their prefix.
    endings: BTreeMap<String, NameCount>,
}

#[derive(Clone, Debug, Default)]
struct NameCount {
    /// The numbers of the provisional names. There are several once nodes have been merged.
    numbers: Vec<u64>,
    count: u64,
}

impl TrieNode {
    /// Adds a path. If it has a candidate segment, returns the number of its provisional name.
    pub(super) fn add(
        &mut self,
        segments: &[Segment],
        prefix: &str,
        request: u64,
        counters: &mut Counters,
    ) -> Option<u64> {
        let mut position = self;
        let mut has_candidate = false;
        for segment in segments {
            position.observe(segment, request);
            position = match segment {
                Segment::Candidate(word) if !position.holds_values => {
                    has_candidate = true;
                    counters.entry(&mut position.candidates, word.clone())?
                }
                _ => counters.entry(&mut position.fixed, segment.provisional().to_owned())?,
            };
        }
        if !has_candidate {
            return None;
        }
        let ending = counters.entry(&mut position.endings, prefix.to_owned())?;
        ending.count += 1;
        if ending.numbers.is_empty() {
            ending.numbers.push(counters.next_number);
            counters.next_number += 1;
        }
        Some(ending.numbers[0])
    }

    fn observe(&mut self, segment: &Segment, request: u64) {
        let hash = match segment {
            Segment::Fixed(_) => return,
            Segment::Candidate(word) => crc32fast::hash(word.as_bytes()),
            Segment::Other(hash) => *hash,
        };
        if !self.holds_values {
            self.requests += u64::from(self.values.insert(hash, request) != Some(request));
            self.collapse_if_crowded();
        }
        self.hides_words |= self.holds_values && matches!(segment, Segment::Candidate(_));
    }

    fn collapse_if_crowded(&mut self) {
        if self.holds_values || self.values.len() > MAX_DISTINCT {
            self.collapse();
        }
    }

    /// Treats all candidates as values, so that what follows any of them follows `*`.
    fn collapse(&mut self) {
        self.holds_values = true;
        self.values.clear();
        for next in std::mem::take(&mut self.candidates).into_values() {
            self.hide(next);
        }
    }

    /// Moves what followed a candidate below `*`.
    fn hide(&mut self, next: Self) {
        self.hides_words = true;
        self.fixed.entry(ANY.into()).or_default().merge(next);
    }

    fn merge(&mut self, other: Self) {
        for (text, next) in other.fixed {
            self.fixed.entry(text).or_default().merge(next);
        }
        for (text, next) in other.candidates {
            self.candidates.entry(text).or_default().merge(next);
        }
        for (prefix, theirs) in other.endings {
            let ours = self.endings.entry(prefix).or_default();
            ours.numbers.extend(theirs.numbers);
            ours.count += theirs.count;
        }
        self.values.extend(other.values);
        self.requests += other.requests;
        self.holds_values |= other.holds_values;
        self.hides_words |= other.hides_words;
        self.collapse_if_crowded();
    }

    /// Adds the final names of all paths through this node to `out`. The node is at `path`.
    pub(super) fn decide(mut self, layout: &Layout, path: &mut Vec<String>, out: &mut FinalNames) {
        let follows_collection = path.last().is_some_and(|word| match layout.syntax {
            Syntax::Path => vocabulary::is_private(word) || vocabulary::is_plural(word),
            // In `orders.created`, the plural is followed by an event and not by an element.
            Syntax::Destination | Syntax::Host => vocabulary::is_private(word),
        });
        let users = self.users(layout.syntax);
        // If a third of the words are users, the others probably are too.
        if follows_collection || self.seems_variable() || 3 * users.len() >= self.candidates.len() {
            self.collapse();
        }
        for user in users {
            if let Some(next) = self.candidates.remove(&user) {
                self.hide(next);
            }
        }
        if self.hides_words {
            out.hiding_words.insert(layout.join(&[&path[..], &[ANY.into()]].concat()));
        }
        for (prefix, NameCount { numbers, count }) in self.endings {
            let final_name =
                FinalName { name: format!("{prefix}{}", layout.join(path)).into(), count };
            out.names.extend(numbers.into_iter().map(|number| (number, final_name.clone())));
        }
        for (text, next) in self.fixed.into_iter().chain(self.candidates) {
            path.push(text);
            next.decide(layout, path, out);
            path.pop();
        }
    }

    /// The candidates that hold a given name, or that own the same things as several others.
    fn users(&self, syntax: Syntax) -> Vec<String> {
        // Topics often share their endings, as `flight.booking` and `hotel.booking` do.
        let may_own = |word: &str| syntax == Syntax::Path && !vocabulary::is_plural(word);
        let mut owners = BTreeMap::<&str, usize>::new();
        let possible_owners = self.candidates.iter().filter(|(word, _)| may_own(word));
        for noun in possible_owners.flat_map(|(_, next)| next.nouns()) {
            *owners.entry(noun).or_default() += 1;
        }
        let is_user = |(word, next): &(&String, &Self)| {
            people::has_given_name(word)
                || next.nouns().any(|noun| owners.get(noun).is_some_and(|n| *n >= MIN_OWNERS))
        };
        self.candidates.iter().filter(is_user).map(|(word, _)| word.clone()).collect()
    }

    /// The words at this node, without those that can follow anything, such as `list` and `status`.
    fn nouns(&self) -> impl Iterator<Item = &str> {
        let common = self.fixed.keys().filter(|word| vocabulary::is_noun(word));
        common.chain(self.candidates.keys()).map(String::as_str)
    }

    /// Whether the node's values hardly repeat, or most of them are not words.
    fn seems_variable(&self) -> bool {
        let distinct = self.values.len();
        let hardly_repeat = distinct >= MIN_DISTINCT && self.requests < 2 * distinct as u64;
        hardly_repeat || distinct > 2 * self.candidates.len()
    }
}
