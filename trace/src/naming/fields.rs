//! Tells the names of fields from keys that are data, in JSON objects, queries and forms.
//!
//! A common word is stored at once, and an id or a person's name never. Any other key is stored
//! as an alias, which gets its name only if the key proves to be a field's.
//!
//! ```text
//! objects at one place                    keys
//! {sku: "a", quantity: 2}                 fields, as a map's values are all of one kind
//! {width: 3, depth: 4}, again and again   fields, as they recur
//! {quillon: 3}, {zephyr: 1}, {marlow: 2}  data
//! ```

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use seffer_proto::document::{Alias, Key};
use seffer_proto::{FingerprintKey, Name, Sensitivity, TextDigest};

use super::{ANY, people, words};

/// A place with more distinct keys than this holds maps.
const MAX_FIELDS: usize = 256;
/// Once a namer has this many places, keys that are new to it count as data.
const MAX_PLACES: usize = 100_000;
const MAX_NAME_BYTES: usize = 64;
/// With at least this many distinct keys, it is evidence of a map if each object has few of them,
/// or if most of them are no words.
const MIN_DISTINCT: usize = 6;
/// An object has few of the keys if it has less than one in this many.
const SPARSE_RATIO: u64 = 4;

/// The fields that the user has listed, by paths such as `body.items[].kind`.
#[derive(Clone, Debug, Default)]
pub struct FieldChoices {
    /// The fields whose text is kept, or whose numbers are kept although they look secret.
    pub kept: Vec<String>,
    /// The fields that are not recorded.
    pub ignored: Vec<String>,
    /// The keys that are names wherever they occur, as a description of the service has them.
    pub names: BTreeSet<String>,
}

/// A place in the messages of one route, such as `body.items[].sku`, and what is recorded there.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    index: usize,
    /// What is hidden of its values.
    pub sensitivity: Sensitivity,
    /// Whether a number is dropped if it is in a list.
    pub hides_listed_numbers: bool,
    /// Whether its text is kept.
    pub is_kept: bool,
    /// Whether nothing in it is recorded.
    pub is_ignored: bool,
}

/// The kind of a value, as far as it tells a field from an entry of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the types of JSON")]
pub enum ValueKind {
    Flag,
    Number,
    Text,
    Object,
    List,
    /// A parameter of a query or a form. Its key is likely a name, whatever its value is.
    Parameter,
    /// A parameter without `=`. It may be a flag, as in `?pretty`, or a text, as in `/search?ann`.
    BareParameter,
}

/// Gathers evidence on the keys in the messages of one tap. Unproven keys stay in memory only.
#[derive(Debug)]
pub struct FieldNamer {
    key: FingerprintKey,
    choices: FieldChoices,
    /// The first place stands for all those for which there was no room.
    places: Vec<PlaceState>,
}

#[derive(Debug)]
struct PlaceState {
    place: Place,
    /// The names that lead here, joined by dots. It ends in the place's own name.
    path: String,
    /// The key that leads here, if that may be a name.
    key: Box<str>,
    /// None if the name is stored as it is.
    alias: Option<Alias>,
    evidence: Evidence,
    /// The place of each key that may be a name.
    named: HashMap<Box<[u8]>, usize>,
    /// The place of all keys that are data.
    data: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    /// How often its key has occurred.
    occurrences: u64,
    /// How many objects it has held.
    objects: u64,
    /// A bit for each [`ValueKind`] that the values in its objects have had.
    kinds: u8,
}

impl FieldNamer {
    /// Aliases and fingerprints are made with `key`.
    pub fn new(key: FingerprintKey, mut choices: FieldChoices) -> Self {
        for path in choices.kept.iter_mut().chain(&mut choices.ignored) {
            *path = path.replace("[]", "");
        }
        let mut namer = Self { key, choices, places: Vec::new() };
        namer.add_place(String::new(), Sensitivity::SECRET, false);
        namer
    }

    /// A new place for one part of a route's messages, such as `query`, `body` or `path.id`.
    pub fn add_root(&mut self, path: &str) -> Place {
        let (outer, name) = path.split_once('.').unwrap_or(("", path));
        let is_ignored = self.choices.ignored.iter().any(|ignored| ignored == outer);
        self.add_place(path.to_owned(), Sensitivity::default().of_field(outer, name), is_ignored)
    }

    /// Notes that an object begins at `place`.
    pub fn begin_object(&mut self, place: Place) {
        self.places[place.index].evidence.objects += 1;
    }

    /// Notes a key of an object at `outer`. Returns what to store for it, and its value's place.
    /// A null has no `kind`.
    #[inline]
    pub fn enter(&mut self, outer: Place, key: &[u8], kind: Option<ValueKind>) -> (Key<'_>, Place) {
        let state = &mut self.places[outer.index];
        state.evidence.kinds |= kind.map_or(0, ValueKind::bit);
        let known = state.named.get(key).copied();
        let Some(index) = known.or_else(|| self.add_named(outer, key, kind)) else {
            let data = Key::Data(TextDigest::of(key, Some(&self.key)));
            return (data, self.enter_data(outer, key));
        };
        let state = &mut self.places[index];
        state.evidence.occurrences += 1;
        let stored = match state.alias {
            Some(alias) => Key::Word { alias, length: key.len() as u64 },
            None => Key::Name(&state.key),
        };
        (stored, state.place)
    }

    /// The keys that have proved to be names, among those that have occurred often enough.
    pub fn final_names(&self, min_occurrences: u64) -> BTreeMap<Alias, Name> {
        let mut is_root = vec![true; self.places.len()];
        for state in &self.places {
            for &inner in state.named.values().chain(&state.data) {
                is_root[inner] = false;
            }
        }
        let mut names = BTreeMap::new();
        let roots = (0..self.places.len()).filter(|&index| is_root[index]);
        // The values of a map have one type, so their places are judged together as a group.
        let mut groups: Vec<Vec<usize>> = roots.map(|root| vec![root]).collect();
        while let Some(group) = groups.pop() {
            let objects = Objects::at(&group, &self.places);
            let is_map = objects.are_maps();
            let mut values = objects.data.clone();
            for (key, places) in &objects.named {
                let occurrences = objects.occurrences(places);
                let alias = self.places[places[0]].alias;
                if is_map || alias.is_some() && !objects.is_field(key, occurrences) {
                    values.extend(places);
                    continue;
                }
                groups.push(places.clone());
                if let Some(alias) = alias
                    && occurrences >= min_occurrences
                {
                    names.insert(alias, (*key).into());
                }
            }
            if !values.is_empty() {
                groups.push(values);
            }
        }
        names
    }

    /// Makes the place for a new key, unless the key is data or there is no room.
    fn add_named(&mut self, outer: Place, key: &[u8], kind: Option<ValueKind>) -> Option<usize> {
        let key = str::from_utf8(key).ok()?;
        let state = &self.places[outer.index];
        let has_room = outer.index > 0 && self.places.len() < MAX_PLACES;
        if !has_room || state.named.len() > MAX_FIELDS {
            return None;
        }
        let path = format!("{}.{key}", state.path);
        let is_listed = self.choices.names.contains(key) || self.choices.lead_through(&path);
        let may_be_text = kind == Some(ValueKind::BareParameter) && !words::is_common(key);
        if !is_listed && (may_be_text || !may_be_name(key)) {
            return None;
        }
        let sensitivity = outer.sensitivity.of_field(state.name(), key);
        let index = self.add_place(path, sensitivity, outer.is_ignored).index;
        if !is_listed && !words::is_common(key) {
            self.places[index].alias = Some(self.key.alias(key));
        }
        self.places[index].key = key.into();
        self.places[outer.index].named.insert(key.as_bytes().into(), index);
        Some(index)
    }

    fn enter_data(&mut self, outer: Place, key: &[u8]) -> Place {
        let state = &self.places[outer.index];
        let index = match state.data {
            Some(index) => index,
            None if outer.index == 0 => 0,
            None => {
                let path = format!("{}.{ANY}", state.path);
                let index = self.add_place(path, outer.sensitivity, outer.is_ignored).index;
                self.places[outer.index].data = Some(index).filter(|index| *index > 0);
                index
            }
        };
        self.places[index].evidence.occurrences += 1;
        let mut place = self.places[index].place;
        // Such a key may still name a secret, as `ann_pin` does, and is too rare to be examined.
        let key = String::from_utf8_lossy(key);
        if key.contains(char::is_alphabetic) && words::mask_ids(&key) != ANY {
            place.sensitivity.hides_numbers = true;
            place.sensitivity.hides_text = true;
            place.hides_listed_numbers = true;
        }
        place
    }

    fn add_place(&mut self, path: String, mut sensitivity: Sensitivity, is_ignored: bool) -> Place {
        if self.places.len() >= MAX_PLACES {
            return self.places[0].place;
        }
        let is_kept = self.choices.kept.contains(&path);
        let name = path.rsplit('.').next().unwrap_or_default();
        let hides_listed_numbers = !is_kept && sensitivity.of_elements(name).hides_numbers;
        if is_kept {
            sensitivity = Sensitivity::default();
        }
        let is_ignored = is_ignored || self.choices.ignored.contains(&path);
        let index = self.places.len();
        let place = Place { index, sensitivity, hides_listed_numbers, is_kept, is_ignored };
        self.places.push(PlaceState {
            place,
            path,
            key: Box::default(),
            alias: None,
            evidence: Evidence::default(),
            named: HashMap::default(),
            data: None,
        });
        place
    }
}

impl FieldChoices {
    /// Whether a listed field is at `path` or within it.
    fn lead_through(&self, path: &str) -> bool {
        let listed = self.kept.iter().chain(&self.ignored);
        let mut rests = listed.filter_map(|listed| listed.strip_prefix(path));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl PlaceState {
    fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }
}

impl ValueKind {
    fn bit(self) -> u8 {
        let kind = if self == Self::BareParameter { Self::Parameter } else { self };
        1 << kind as u8
    }
}

/// Whether `key` reads like the name of a field, for where there is no other evidence.
pub fn looks_like_field(key: &str) -> bool {
    may_be_name(key) && is_wordy(key)
}

/// Whether `key` is spelt like the name of a field, and holds no id and no person's name.
fn may_be_name(key: &str) -> bool {
    let bare = key.trim_start_matches(['$', '@', '_']);
    key.len() <= MAX_NAME_BYTES
        && bare.starts_with(|c: char| c.is_ascii_alphabetic())
        && bare.chars().all(|c| c.is_ascii_alphanumeric() || "_-.[]".contains(c))
        && bare.matches(|c: char| c.is_ascii_digit()).count() <= 3
        && !people::has_given_name(bare)
}

/// The evidence on the objects at a group of places.
struct Objects<'a> {
    places: &'a [PlaceState],
    count: u64,
    kinds: u8,
    named: BTreeMap<&'a str, Vec<usize>>,
    data: Vec<usize>,
}

impl<'a> Objects<'a> {
    fn at(group: &[usize], places: &'a [PlaceState]) -> Self {
        let mut objects =
            Self { places, count: 0, kinds: 0, named: BTreeMap::new(), data: Vec::new() };
        for state in group.iter().map(|&index| &places[index]) {
            objects.count += state.evidence.objects;
            objects.kinds |= state.evidence.kinds;
            objects.data.extend(state.data);
            for &index in state.named.values() {
                objects.named.entry(&places[index].key).or_default().push(index);
            }
        }
        objects
    }

    fn occurrences(&self, places: &[usize]) -> u64 {
        places.iter().map(|&index| self.places[index].evidence.occurrences).sum()
    }

    /// Whether the values are too different for a map.
    fn are_mixed(&self) -> bool {
        self.kinds.count_ones() > 1 || self.kinds == ValueKind::Parameter.bit()
    }

    fn are_maps(&self) -> bool {
        let distinct = self.named.len();
        let named: u64 = self.named.values().map(|places| self.occurrences(places)).sum();
        let data = self.occurrences(&self.data);
        let non_words = self.named.keys().filter(|key| !is_wordy(key)).count();
        let is_sparse = SPARSE_RATIO * named < self.count * distinct as u64;
        distinct > MAX_FIELDS
            || data > named
            || distinct >= MIN_DISTINCT && 2 * non_words > distinct
            || !self.are_mixed() && (data > 0 || distinct >= MIN_DISTINCT && is_sparse)
    }

    /// Whether a key of objects that are no maps has occurred often enough to be a field's name.
    fn is_field(&self, key: &str, occurrences: u64) -> bool {
        occurrences > 1 || self.are_mixed() && is_wordy(key)
    }
}

fn is_wordy(key: &str) -> bool {
    key.split(['[', ']', '$', '@']).all(words::looks_like_words)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn namer(choices: FieldChoices) -> (FieldNamer, Place) {
        let mut namer = FieldNamer::new(FingerprintKey::from_secret(b"test"), choices);
        let body = namer.add_root("body");
        (namer, body)
    }

    fn add(namer: &mut FieldNamer, place: Place, value: &Value, stored: &mut Vec<String>) {
        let Value::Object(entries) = value else { return };
        namer.begin_object(place);
        for (key, value) in entries {
            let kind = match value {
                Value::Number(_) => ValueKind::Number,
                Value::Object(_) => ValueKind::Object,
                _ => ValueKind::Text,
            };
            let (key, inner) = namer.enter(place, key.as_bytes(), Some(kind));
            if let Key::Name(name) = key {
                stored.push(name.to_owned());
            }
            add(namer, inner, value, stored);
        }
    }

    /// All keys whose text a trace of these bodies would hold.
    fn stored(bodies: impl IntoIterator<Item = Value>) -> Vec<String> {
        let (mut namer, body) = namer(FieldChoices::default());
        let mut stored = Vec::new();
        for value in bodies {
            add(&mut namer, body, &value, &mut stored);
        }
        stored.extend(namer.final_names(1).values().map(|name| name.to_string()));
        stored.sort();
        stored.dedup();
        stored
    }

    #[test]
    fn the_fields_of_records_are_named() {
        assert_eq!(stored([json!({"sku": "a", "quantity": 2})]), ["quantity", "sku"]);
        assert_eq!(stored(vec![json!({"width": 3, "depth": 4}); 2]), ["depth", "width"]);
    }

    #[test]
    fn the_keys_of_maps_are_not_stored() {
        let users = ["quillon", "zephyr", "marlow", "tamsin", "corvin", "isolde", "barnaby"];
        let scores = users.iter().cycle().take(70).map(|user| json!({*user: 1}));
        assert_eq!(stored(scores), [""; 0]);
        assert_eq!(stored([json!({"quillon": 1, "zephyr": 2})]), [""; 0]);
        assert_eq!(stored(vec![json!({"alice": 1, "quillon": 2}); 9]), [""; 0]);
        let odd = json!({"ann@example.org": "a", "4111111111111111": 1, "Ann Smith": 2});
        assert_eq!(stored(vec![odd; 9]), [""; 0]);
    }

    #[test]
    fn the_values_of_a_map_share_their_evidence() {
        let sizes =
            json!({"quillon": {"width": 1, "depth": 2}, "zephyr": {"width": 3, "depth": 4}});
        assert_eq!(stored([sizes]), ["depth", "width"]);
    }

    #[test]
    fn secrets_stay_hidden_under_any_key_unless_the_user_lists_them() {
        let kept = vec!["body.items[].pin".into()];
        let (mut namer, body) = namer(FieldChoices {
            kept,
            ignored: vec!["body.notes".into()],
            names: BTreeSet::new(),
        });
        let mut at = |path: &str| {
            path.split('.').fold(body, |place, key| namer.enter(place, key.as_bytes(), None).1)
        };
        for path in ["pin", "ann_pin", "17.pin", "salary.17", "card.number"] {
            assert!(at(path).sensitivity.hides_numbers, "{path}");
        }
        assert!(!at("17").sensitivity.hides_numbers && !at("items.pin").sensitivity.hides_numbers);
        assert!(at("items.pin").is_kept && at("notes.17.text").is_ignored);
    }
}
