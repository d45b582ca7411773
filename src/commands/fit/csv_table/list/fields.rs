//! Collects the elements of lists into one column of text for each of their fields.
//!
//! ```text
//! [{"price": 3, "to": {"zone": 1}, "tags": ["a", "b"]}, {"price": 5, "tags": []}]
//!
//! items[].price   items[].to.zone   len(items[].tags)
//! 3               1                 2
//! 5               not set           0
//! ```

use std::collections::HashMap;

use csv::StringRecord;
use seffer_proto::{Aspect, Path, Variable};

use super::syntax::Value;

/// Records with ever new keys would otherwise need memory for each key in each element.
const MAX_FIELDS: usize = 200;
/// Comes before each name in a key of [`Fields::positions`].
const STEP: &str = "\0";

pub(super) struct Fields {
    /// The path of an element, such as `items[]`.
    element: Path,
    pub all: Vec<Field>,
    /// The position in `all` of each value, by its names within the element.
    positions: HashMap<String, usize>,
    /// The same for the lengths of inner lists.
    length_positions: HashMap<String, usize>,
}

pub(super) struct Field {
    pub variable: Variable,
    /// The text for each element. It is empty where the value is null or not set.
    pub cells: StringRecord,
    /// The elements that do not have this field, or have the empty string in it.
    pub unset: Vec<usize>,
}

impl Field {
    pub(super) fn new(variable: Variable) -> Self {
        Self { variable, cells: StringRecord::new(), unset: Vec::new() }
    }

    /// Marks the field as not set in those of the first `elements` that have given it no value.
    pub(super) fn pad_to(&mut self, elements: usize) {
        while self.cells.len() < elements {
            self.unset.push(self.cells.len());
            self.cells.push_field("");
        }
    }
}

impl Fields {
    pub(super) fn new(list: &Path) -> Self {
        let element = list.each();
        Self {
            element,
            all: Vec::new(),
            positions: HashMap::new(),
            length_positions: HashMap::new(),
        }
    }

    /// Adds `value`, which lies under the field names `place` in the element with this index.
    pub(super) fn add(
        &mut self,
        index: usize,
        place: &[&str],
        value: &Value,
    ) -> Result<(), String> {
        let mut key: String = place.iter().flat_map(|name| [STEP, name]).collect();
        self.add_at(index, &mut key, value)
    }

    fn add_at(&mut self, index: usize, key: &mut String, value: &Value) -> Result<(), String> {
        match value {
            Value::Null => self.field(index, key, Aspect::Value)?.cells.push_field(""),
            Value::Word(text) => self.field(index, key, Aspect::Value)?.cells.push_field(text),
            Value::Quoted(text) if text.is_empty() => {
                self.field(index, key, Aspect::Value)?.pad_to(index + 1);
            }
            Value::Quoted(text) => self.field(index, key, Aspect::Value)?.cells.push_field(text),
            Value::List(inner) => {
                self.field(index, key, Aspect::Len)?.cells.push_field(&inner.len().to_string());
            }
            Value::Record(fields) => {
                let outer = key.len();
                for (name, value) in fields {
                    key.push_str(STEP);
                    key.push_str(name);
                    self.add_at(index, key, value)?;
                    key.truncate(outer);
                }
            }
        }
        Ok(())
    }

    /// The field at `key`, ready for the cell of the element with this index.
    fn field(&mut self, index: usize, key: &str, aspect: Aspect) -> Result<&mut Field, String> {
        let positions =
            if aspect == Aspect::Len { &mut self.length_positions } else { &mut self.positions };
        let position = match positions.get(key) {
            Some(position) => *position,
            None if self.all.len() == MAX_FIELDS => {
                return Err(format!("the elements have more than {MAX_FIELDS} different fields"));
            }
            None => {
                let names = key.split(STEP).skip(1);
                let path = names.fold(self.element.clone(), |path, name| path.field(name));
                positions.insert(key.into(), self.all.len());
                self.all.push(Field::new(Variable::new(path, aspect)));
                self.all.len() - 1
            }
        };
        let field = &mut self.all[position];
        if field.cells.len() > index {
            return Err(format!("an element has `{}` twice", field.variable));
        }
        field.pad_to(index);
        Ok(field)
    }
}
