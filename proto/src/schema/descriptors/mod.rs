//! Turns protobuf descriptors into a [`Schema`].
//!
//! Types are linked by their full names, one method at a time. Unlike in a descriptor pool, the
//! order of the files and their import paths do not matter, and an invalid type affects only the
//! methods that use it.

mod convert;
mod default;
mod format;
mod index;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;
use prost_reflect::DescriptorPool;

pub(crate) use self::convert::SCALAR_TYPES;
pub(super) use self::format::FileSet;
use self::format::{File, ResolvedFeatures};
use self::index::{Index, qualify};
use super::Schema;

/// The most methods that one warning names.
const MAX_NAMED: usize = 3;

impl Schema {
    /// Builds a schema from encoded `FileDescriptorProto`s, and returns warnings for the user.
    ///
    /// The files may come in any order and more than once. If a file is missing or invalid, only
    /// the methods that need its types are left out.
    pub fn from_descriptors(files: &[Vec<u8>]) -> (Self, Vec<String>) {
        let mut warnings = BTreeSet::new();
        let mut usable = Vec::new();
        for bytes in files {
            match decode(bytes) {
                Ok(file) => usable.push(file),
                Err(warning) => drop(warnings.insert(warning)),
            }
        }
        // A server or a descriptor set may leave out the files of `google/protobuf`.
        let pool = DescriptorPool::global();
        let built_in: Vec<_> =
            pool.files().flat_map(|file| decode(&file.encode_to_vec())).collect();
        let index = Index::new(&usable, &built_in);

        let mut schema = Self::default();
        let mut skipped_by_cause = BTreeMap::<String, BTreeSet<String>>::new();
        for (file, _) in &usable {
            for service in &file.services {
                let name = qualify(&file.package, service.name());
                for method in &service.method {
                    if let Err(cause) = convert::add_method(&mut schema, &index, &name, method) {
                        let skipped = skipped_by_cause.entry(cause).or_default();
                        skipped.insert(format!("{name}/{}", method.name()));
                    }
                }
            }
        }
        convert::add_any_cases(&mut schema, &index);
        schema.protect_secrets();
        let skipped =
            skipped_by_cause.iter().map(|(cause, methods)| skipped_warning(cause, methods));
        (schema, warnings.into_iter().chain(skipped).collect())
    }
}

fn decode(bytes: &[u8]) -> Result<(File, ResolvedFeatures), String> {
    let mut file = File::default();
    // Merging keeps what was read before an error, which usually includes the name.
    let outcome = file.merge(bytes);
    let cause = match (outcome, ResolvedFeatures::of(&file)) {
        (Ok(()), Some(dialect)) => return Ok((file, dialect)),
        (Ok(()), None) => "is in an unknown syntax or an edition after 2024",
        (Err(_), _) => "is damaged",
    };
    let name = if file.name.is_empty() { "a file" } else { &file.name };
    Err(format!("the descriptor of {name} {cause}, so its methods are recorded by size only"))
}

fn skipped_warning(cause: &str, methods: &BTreeSet<String>) -> String {
    let mut named = methods.iter().take(MAX_NAMED).cloned().collect::<Vec<_>>().join(", ");
    if methods.len() > MAX_NAMED {
        named += &format!(" and {} more", methods.len() - MAX_NAMED);
    }
    let verb = if methods.len() == 1 { "is" } else { "are" };
    format!("{cause}, so {named} {verb} recorded by size only")
}
