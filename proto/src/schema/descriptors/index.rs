//! Finds types by name, whichever file declares them.

use std::collections::HashMap;

use super::format::{EnumType, Field, File, MessageType, ResolvedFeatures};

/// A declared type, with the features that are in effect for it.
#[derive(Clone, Copy)]
pub(super) enum Definition<'f> {
    Message(&'f MessageType, ResolvedFeatures),
    Enum(&'f EnumType, ResolvedFeatures),
}

/// The types by full name. A name that has two conflicting declarations maps to `None`.
#[derive(Default)]
pub(super) struct Index<'f>(HashMap<String, Option<Definition<'f>>>);

impl<'f> Index<'f> {
    /// Indexes the types of `files`. Those of `fallbacks` count only where `files` lack the name.
    pub(super) fn new(
        files: &'f [(File, ResolvedFeatures)],
        fallbacks: &'f [(File, ResolvedFeatures)],
    ) -> Self {
        let mut index = Self::of(fallbacks);
        index.0.extend(Self::of(files).0);
        index
    }

    fn of(files: &'f [(File, ResolvedFeatures)]) -> Self {
        let mut index = Self::default();
        for (file, features) in files {
            index.add_scope(&file.package, &file.messages, &file.enums, *features);
        }
        index
    }

    fn add_scope(
        &mut self,
        scope: &str,
        messages: &'f [MessageType],
        enums: &'f [EnumType],
        features: ResolvedFeatures,
    ) {
        for message in messages {
            let name = qualify(scope, &message.name);
            let features = features.with(&message.options.features);
            self.add_scope(&name, &message.messages, &message.enums, features);
            self.add(name, Definition::Message(message, features));
        }
        for declared in enums {
            let features = features.with(&declared.options.features);
            self.add(qualify(scope, &declared.name), Definition::Enum(declared, features));
        }
    }

    fn add(&mut self, name: String, definition: Definition<'f>) {
        let known = self.0.entry(name).or_insert(Some(definition));
        known.take_if(|known| !known.agrees_with(definition));
    }

    /// The full names of the messages that are not entries of maps, sorted.
    pub(super) fn messages(&self) -> Vec<&str> {
        let names = self.0.iter().filter_map(|(name, definition)| match definition {
            Some(Definition::Message(message, _)) if !message.options.map_entry => Some(&**name),
            _ => None,
        });
        let mut names: Vec<&str> = names.collect();
        names.sort_unstable();
        names
    }

    /// The full name and definition of the type that `name` means within `scope`.
    ///
    /// protoc writes full names with a leading dot, but some servers send them as declared.
    pub(super) fn resolve(
        &self,
        scope: &str,
        name: &str,
    ) -> Result<(&str, Definition<'f>), String> {
        let found = match name.strip_prefix('.') {
            Some(full) => self.0.get_key_value(full),
            None => {
                let outer = scope.rmatch_indices('.').map(|(dot, _)| &scope[..dot]);
                let mut scopes = [scope].into_iter().chain(outer).chain([""]);
                scopes.find_map(|scope| self.0.get_key_value(&qualify(scope, name)))
            }
        };
        match found {
            Some((full, Some(definition))) => Ok((full, *definition)),
            Some((full, None)) => Err(format!("`{full}` is declared in two different ways")),
            None => Err(format!("no usable file declares `{}`", name.trim_start_matches('.'))),
        }
    }
}

impl Definition<'_> {
    fn agrees_with(self, other: Self) -> bool {
        fn signature(field: &Field) -> impl PartialEq {
            (&field.name, field.number, field.kind, &field.type_name, field.is_repeated())
        }
        match (self, other) {
            (Self::Message(ours, _), Self::Message(theirs, _)) => {
                ours.fields.iter().map(signature).eq(theirs.fields.iter().map(signature))
            }
            (Self::Enum(ours, _), Self::Enum(theirs, _)) => ours.cases().eq(theirs.cases()),
            _ => false,
        }
    }
}

pub(super) fn qualify(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { format!("{scope}.{name}") }
}
