//! The figures of a message type, each with the values that are usual for it.

use seffer_proto::{
    Aspect, Field, IntEncoding, Label, Name, Path, Scalar, Schema, Shape, Variable,
};

use super::{Figure, Nature, Range};

/// Fields that no rule names are left out beyond this depth, and after this many figures.
const MAX_DEPTH: usize = 5;
const MAX_FIGURES: usize = 400;
/// Not even required fields are followed further: they may require each other without end.
const MAX_REQUIRED_DEPTH: usize = 16;

struct Surveyor<'a> {
    schema: &'a Schema,
    named: &'a [&'a Variable],
    /// The types of the messages around the current field.
    around: Vec<&'a str>,
    figures: Vec<Figure>,
}

/// Outer figures come first. Fields that lead to one of the `named` figures are always set.
pub(super) fn figures(schema: &Schema, message: &str, named: &[&Variable]) -> Vec<Figure> {
    let mut surveyor = Surveyor { schema, named, around: Vec::new(), figures: Vec::new() };
    surveyor.message(message, &Path::default(), false);
    surveyor.figures
}

fn between(min: f64, max: f64) -> Range {
    Range::Between { min, max }
}

impl<'a> Surveyor<'a> {
    fn add(&mut self, path: &Path, aspect: Aspect, nature: Nature, range: Range) -> &mut Figure {
        let variable = Variable::new(path.clone(), aspect);
        self.figures.push_mut(Figure { variable, range, wider: None, reach: None, nature })
    }

    fn is_named(&self, path: &Path) -> bool {
        self.named.iter().any(|variable| variable.path.segments().starts_with(path.segments()))
    }

    fn is_wanted(&self, field: &Field, path: &Path) -> bool {
        let is_endless = matches!(&field.shape, Shape::Message(name)
            if self.around.contains(&&**name) || &**name == "google.protobuf.Any");
        self.is_named(path)
            || field.required && self.around.len() < MAX_REQUIRED_DEPTH
            || !is_endless && self.around.len() <= MAX_DEPTH && self.figures.len() < MAX_FIGURES
    }

    fn message(&mut self, name: &'a str, path: &Path, is_entry: bool) {
        let Some(shape) = self.schema.messages.get(name) else { return };
        self.around.push(name);
        let at = |field: &Field| path.field(field.name.clone());
        let wanted: Vec<_> = shape.fields.iter().filter(|f| self.is_wanted(f, &at(f))).collect();
        for oneof in shape.oneofs() {
            let cases = || wanted.iter().filter(|field| field.oneof.as_ref() == Some(oneof));
            let any_named = cases().any(|field| self.is_named(&at(field)));
            let chosen = cases().filter(|field| !any_named || self.is_named(&at(field)));
            let cases: Vec<_> = chosen.map(|field| Scalar::Category(field.name.clone())).collect();
            self.add(
                &path.field(oneof.clone()),
                Aspect::Value,
                Nature::Other,
                Range::evenly(cases),
            );
        }
        for field in wanted {
            match is_entry && field.number == 1 {
                true => self.key(field, &at(field)),
                false => self.field(field, &at(field)),
            }
        }
        self.around.pop();
    }

    fn field(&mut self, field: &'a Field, path: &Path) {
        if field.label.is_list() {
            let is_nested = path.lists().next().is_some();
            let has_two_keys = matches!(&field.shape, Shape::Message(entry) if field.label == Label::Map
                && self.schema.messages.get(entry).and_then(|e| e.fields.first()).is_some_and(|key| key.shape == Shape::Bool));
            let most = if is_nested || has_two_keys { 2.0 } else { 6.0 };
            let figure = self.add(path, Aspect::Len, Nature::Elements, between(1.0, most));
            figure.wider = Some(between(0.0, most));
            figure.reach = (!has_two_keys).then_some(if is_nested { 20.0 } else { 300.0 });
            return self.value(field, &path.each());
        }
        if field.label == Label::Optional && field.oneof.is_none() {
            let may_lack = !field.required && !self.is_named(path);
            self.add(path, Aspect::Has, Nature::Other, Range::chance(1.0)).wider =
                may_lack.then(|| Range::chance(0.8));
        }
        self.value(field, path);
    }

    fn key(&mut self, field: &Field, path: &Path) {
        match field.shape {
            Shape::Text | Shape::Bytes => {
                self.add(path, Aspect::Len, Nature::Bytes, between(8.0, 16.0))
            }
            Shape::KeptText => self.add(path, Aspect::Value, Nature::Letters, between(8.0, 16.0)),
            Shape::Bool => self.add(path, Aspect::Value, Nature::Key, between(0.0, 1.0)),
            _ => self.add(path, Aspect::Value, Nature::Key, between(0.0, 1000.0)),
        };
    }

    fn value(&mut self, field: &'a Field, path: &Path) {
        use IntEncoding::{Fixed64, Int64, Sfixed64, Sint64, Uint64};
        let words: Vec<String> = field.name.split('_').map(str::to_lowercase).collect();
        let last = words.last().map_or("", String::as_str);
        let is_id = ["id", "ids"].contains(&last) || field.name.ends_with("Id");
        // A made-up token is invalid in a request, and asks for pages without end in a reply.
        let is_cursor = last == "cursor"
            || last == "token"
                && words.iter().any(|w| ["page", "next", "continuation"].contains(&&**w));
        let (aspect, nature, range, wider, reach) = match &field.shape {
            Shape::Message(name) => return self.message(name, path, field.label == Label::Map),
            Shape::Bool => (Aspect::Value, Nature::Other, Range::chance(0.5), None, None),
            Shape::Enum(name) => (Aspect::Value, Nature::Other, self.cases(name), None, None),
            Shape::KeptText => (Aspect::Value, Nature::Letters, between(4.0, 12.0), None, None),
            Shape::Text | Shape::Bytes if is_cursor => {
                let either = Range::evenly([0.0, 16.0].map(Scalar::Number));
                (Aspect::Len, Nature::Bytes, Range::fixed(Scalar::Number(0.0)), Some(either), None)
            }
            Shape::Text => (
                Aspect::Len,
                Nature::Bytes,
                between(8.0, 32.0),
                Some(between(0.0, 32.0)),
                Some(4096.0),
            ),
            Shape::Bytes => (
                Aspect::Len,
                Nature::Bytes,
                between(16.0, 1024.0),
                Some(between(0.0, 4096.0)),
                Some(1e6),
            ),
            Shape::Int(encoding) if is_id || matches!(encoding, Fixed64 | Sfixed64) => {
                let bits = if matches!(encoding, Int64 | Uint64 | Sint64 | Fixed64 | Sfixed64) {
                    52
                } else {
                    31
                };
                let ids = between((1u64 << (bits - 8)) as f64, ((1u64 << bits) - 1) as f64);
                (Aspect::Value, Nature::Identifier, ids, None, None)
            }
            Shape::Int(_) => (
                Aspect::Value,
                Nature::Whole,
                between(1.0, 20.0),
                Some(between(0.0, 20.0)),
                Some(1000.0),
            ),
            Shape::Timestamp => {
                (Aspect::Value, Nature::Identifier, between(1.7e9, 1.8e9), None, None)
            }
            Shape::Duration => (Aspect::Value, Nature::Fraction, between(0.1, 10.0), None, None),
            _ => (Aspect::Value, Nature::Fraction, between(0.0, 1.0), None, Some(1000.0)),
        };
        let figure = self.add(path, aspect, nature, range);
        (figure.wider, figure.reach) = (wider, reach);
    }

    /// All cases of an enum but one that only says that none was chosen.
    fn cases(&self, name: &Name) -> Range {
        let values = self.schema.enums.get(name).map_or(&[][..], |shape| &shape.values);
        let is_blank = values.len() > 1 && values[0].0.ends_with("UNSPECIFIED");
        Range::evenly(
            values[usize::from(is_blank)..].iter().map(|(case, _)| Scalar::Category(case.clone())),
        )
    }
}
