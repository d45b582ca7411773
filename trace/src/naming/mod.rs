//! Names routes, [SQL statements](sql) and [fields](FieldNamer) without storing the values in them.
//!
//! One request cannot tell `/cart/checkout` from `/alice/projects`, but many can: a position that
//! holds values has many different ones. So a [`Namer`] first answers with a provisional name and a
//! number, and [`Namer::final_names`] later gives the final name for each number.
//!
//! ```text
//! requested                           provisional   final
//! /hangar/refuel, many times          /*/*          /hangar/refuel
//! /ann/stars, /bob/stars, and others  /*/*          /*/stars
//! ```
//!
//! A segment is kept if it is a common word of routes, or if it looks like a word, its position
//! has few distinct values, it does not follow the name of a collection, and it is nobody's name.

mod fields;
pub mod http;
mod people;
pub mod sql;
mod template;
#[cfg(test)]
mod tests;
mod trie;
mod vocabulary;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::Name;

pub use self::fields::{FieldChoices, FieldNamer, Place, ValueKind, looks_like_field};
pub use self::people::{is_owner_in_key, mask_people};
pub use self::template::Template;
use self::trie::{Segment, TrieNode};
pub use self::words::mask_ids;

/// Stands for a value.
const ANY: &str = "*";
/// Any further segments are left out of a name.
const MAX_SEGMENTS: usize = 12;
/// Once a namer has made this many entries, words that are new to it count as values.
const MAX_ENTRIES: usize = 100_000;
/// Words also count as values if a name and its scope are longer than this, which bounds memory.
const MAX_KEY: usize = 1024;
/// Names and kept text are cut off after this many characters.
const MAX_NAME: usize = 200;

/// What kind of text is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Syntax {
    /// The path of a URL, without its query: `/users/alice/feed`.
    Path,
    /// A queue or topic: `orders.created`, `devices/17/state`.
    Destination,
    /// A host in a domain, of which only the first label can be a value: `alice.blog.example`.
    Host,
}

/// A name that may hold values.
#[derive(Clone, Debug, PartialEq)]
pub struct RawName {
    /// The kind of `text`.
    pub syntax: Syntax,
    /// Text that precedes `text` and is kept as it is, such as `GET `.
    pub prefix: String,
    /// The path, destination or host.
    pub text: String,
}

/// A name that is safe to store.
#[derive(Clone, Debug, PartialEq)]
pub struct Provisional {
    /// The name, with `*` for each segment that is not yet known to be a word.
    pub name: String,
    /// The key of its [`FinalName`]; none if `name` is final already.
    pub number: Option<u64>,
}

/// The final names, by the evidence so far.
#[derive(Clone, Debug, Default)]
pub struct FinalNames {
    /// The final name for the number of each provisional one.
    pub names: BTreeMap<u64, FinalName>,
    /// The patterns, such as `/reports/*`, whose last `*` stands for something that looks like a word.
    pub hiding_words: BTreeSet<String>,
}

/// The final name for a provisional one.
#[derive(Clone, Debug, PartialEq)]
pub struct FinalName {
    /// The name, with the segments that have proved to be words.
    pub name: Name,
    /// How often the name has occurred.
    pub count: u64,
}

/// Gathers evidence on which segments are fixed words. Unproven segments stay in memory only.
///
/// ```
/// use seffer_trace::naming::{Namer, RawName, Syntax};
///
/// let mut namer = Namer::new(1, Vec::new(), false);
/// let raw = RawName { syntax: Syntax::Path, prefix: "GET ".into(), text: "/hangar/17".into() };
/// let provisional = namer.name(&raw, "shop", 1);
/// assert_eq!(provisional.name, "GET /*/*");
/// assert_eq!(&*namer.final_names().names[&1].name, "GET /hangar/*");
/// ```
#[derive(Clone, Debug)]
pub struct Namer {
    templates: Vec<Template>,
    keeps_words: bool,
    roots: BTreeMap<(String, Layout), TrieNode>,
    counters: Counters,
}

#[derive(Clone, Debug)]
struct Counters {
    next_number: u64,
    entries: usize,
}

/// How the segments of a name are put together again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Layout {
    syntax: Syntax,
    separator: char,
    is_rooted: bool,
    suffix: String,
}

impl Namer {
    /// Provisional names are numbered from `first_number`, which must be above 0.
    ///
    /// Whatever matches one of `templates` is named by that template. With `keeps_words`, every
    /// segment that does not look like an id is kept without evidence.
    pub fn new(first_number: u64, templates: Vec<Template>, keeps_words: bool) -> Self {
        let counters = Counters { next_number: first_number, entries: 0 };
        Self { templates, keeps_words, roots: BTreeMap::new(), counters }
    }

    /// Names `raw`, and adds it to the evidence. Names share evidence within a `scope`, such as
    /// their service. A value that occurs several times in the same `request` counts once.
    pub fn name(&mut self, raw: &RawName, scope: &str, request: u64) -> Provisional {
        let (layout, texts) = Layout::split(raw);
        let prefix = &raw.prefix;
        if let Some(template) = Template::best(&self.templates, raw) {
            return Provisional { name: format!("{prefix}{template}"), number: None };
        }
        let texts = &texts[..texts.len().min(MAX_SEGMENTS)];
        if self.keeps_words {
            let masked: Vec<_> = texts.iter().map(|text| mask_ids(text)).collect();
            return Provisional { name: format!("{prefix}{}", layout.join(&masked)), number: None };
        }
        let segments: Vec<_> = texts.iter().map(|text| Segment::of(text)).collect();
        let safe: Vec<_> = segments.iter().map(Segment::provisional).collect();
        let name = format!("{prefix}{}", layout.join(&safe));
        let is_settled = segments.iter().all(|segment| matches!(segment, Segment::Fixed(_)));
        if is_settled || scope.len() + name.len() > MAX_KEY {
            return Provisional { name, number: None };
        }
        let root = self.counters.entry(&mut self.roots, (scope.to_owned(), layout));
        let number = root.and_then(|root| root.add(&segments, prefix, request, &mut self.counters));
        Provisional { name, number }
    }

    /// The final name for each number so far. More evidence may change them.
    pub fn final_names(&self) -> FinalNames {
        let mut final_names = FinalNames::default();
        for ((_, layout), root) in &self.roots {
            root.clone().decide(layout, &mut Vec::new(), &mut final_names);
        }
        final_names
    }

    /// Whether the namer has run out of room, and so treats new words as values.
    pub fn is_full(&self) -> bool {
        self.counters.entries >= MAX_ENTRIES
    }
}

impl Counters {
    /// Returns the entry for `key`, unless it would be new and there is no room.
    fn entry<'a, K: Ord, V: Default>(
        &mut self,
        map: &'a mut BTreeMap<K, V>,
        key: K,
    ) -> Option<&'a mut V> {
        if !map.contains_key(&key) {
            if self.entries >= MAX_ENTRIES {
                return None;
            }
            self.entries += 1;
        }
        Some(map.entry(key).or_default())
    }
}

impl Layout {
    fn split(raw: &RawName) -> (Self, Vec<&str>) {
        let RawName { syntax, text, .. } = raw;
        let (variable, suffix) = match syntax {
            Syntax::Host => text.split_at(text.find('.').unwrap_or(text.len())),
            Syntax::Path | Syntax::Destination => (&**text, ""),
        };
        let layout = Self {
            syntax: *syntax,
            separator: separator(raw),
            is_rooted: *syntax == Syntax::Path || text.starts_with('/'),
            suffix: suffix.to_owned(),
        };
        let segments = segments(variable, layout.separator).collect();
        (layout, segments)
    }

    fn join(&self, segments: &[impl AsRef<str>]) -> String {
        let segments: Vec<_> = segments.iter().map(AsRef::as_ref).collect();
        let root = if self.is_rooted { "/" } else { "" };
        format!("{root}{}{}", segments.join(&self.separator.to_string()), self.suffix)
    }
}

/// Makes one line of bounded length. A hash keeps long texts apart that differ only at the end.
pub fn single_line(text: &str) -> Name {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_NAME) {
        Some((end, _)) => {
            format!("{}… #{:08x}", &line[..end], crc32fast::hash(line.as_bytes())).into()
        }
        None if line.is_empty() => "unnamed".into(),
        None => line.into(),
    }
}

fn separator(raw: &RawName) -> char {
    match raw.syntax {
        Syntax::Path => '/',
        Syntax::Host => '.',
        Syntax::Destination => {
            ['/', ':'].into_iter().find(|c| raw.text.contains(*c)).unwrap_or('.')
        }
    }
}

/// Splits `text` into its non-empty segments, without parameters such as `;jsessionid=…`.
fn segments(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let bare = text.split(separator).filter_map(|segment| segment.split(';').next());
    bare.filter(|segment| !segment.is_empty())
}
