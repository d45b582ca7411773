//! Turns protobuf descriptors into a [`Schema`].
//!
//! Types are linked by name, method by method. Unlike in a descriptor pool, the order of the files
//! and the names by which they import each other play no part, and a fault spoils only what needs it.

mod default;
mod describe;
mod format;
mod index;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;
use protox::file::{FileResolver, GoogleFileResolver};

pub(super) use self::format::FileSet;
use self::format::{Dialect, File};
use self::index::{Index, qualify};
use super::Schema;

/// The files of `google/protobuf` that a server or a descriptor set may leave out.
const WELL_KNOWN: [&str; 10] = [
    "any",
    "api",
    "duration",
    "empty",
    "field_mask",
    "source_context",
    "struct",
    "timestamp",
    "type",
    "wrappers",
];

/// How many methods a warning names.
const MAX_NAMED: usize = 3;

impl Schema {
    /// The services of encoded `FileDescriptorProto`s, and warnings for the user.
    ///
    /// The files may come in any order and more than once. One that is missing or invalid costs
    /// only the methods that need its types.
    pub fn from_descriptors(files: &[Vec<u8>]) -> (Self, Vec<String>) {
        let mut warnings = BTreeSet::new();
        let usable = files
            .iter()
            .filter_map(|bytes| decode(bytes).map_err(|warning| warnings.insert(warning)).ok());
        let (files, well_known) = (usable.collect::<Vec<_>>(), well_known());
        let index = Index::new(&files, &well_known);

        let mut schema = Self::default();
        let mut lost = BTreeMap::<String, BTreeSet<String>>::new();
        for (file, _) in &files {
            for service in &file.services {
                let name = qualify(&file.package, &service.name);
                for method in &service.methods {
                    if let Err(cause) = describe::add_method(&mut schema, &index, &name, method) {
                        lost.entry(cause).or_default().insert(format!("{name}/{}", method.name));
                    }
                }
            }
        }
        describe::add_packed_types(&mut schema, &index);
        schema.drop_secrets();
        let losses = lost.iter().map(|(cause, methods)| explain_loss(cause, methods));
        (schema, warnings.into_iter().chain(losses).collect())
    }
}

fn decode(bytes: &[u8]) -> Result<(File, Dialect), String> {
    let mut file = File::default();
    // What was read before a fault usually includes the name.
    let outcome = file.merge(bytes);
    let cause = match (outcome, Dialect::of(&file)) {
        (Ok(()), Some(dialect)) => return Ok((file, dialect)),
        (Ok(()), None) => "is in an unknown syntax or an edition after 2024",
        (Err(_), _) => "is damaged",
    };
    let name = if file.name.is_empty() { "a file" } else { &file.name };
    Err(format!("the descriptor of {name} {cause}, so its methods are recorded by size only"))
}

fn well_known() -> Vec<(File, Dialect)> {
    let open = |name| {
        let file = GoogleFileResolver::new().open_file(&format!("google/protobuf/{name}.proto"));
        decode(&file.ok()?.file_descriptor_proto().encode_to_vec()).ok()
    };
    WELL_KNOWN.into_iter().filter_map(open).collect()
}

fn explain_loss(cause: &str, methods: &BTreeSet<String>) -> String {
    let mut named = methods.iter().take(MAX_NAMED).cloned().collect::<Vec<_>>().join(", ");
    if methods.len() > MAX_NAMED {
        named += &format!(" and {} more", methods.len() - MAX_NAMED);
    }
    let verb = if methods.len() == 1 { "is" } else { "are" };
    format!("{cause}, so {named} {verb} recorded by size only")
}
