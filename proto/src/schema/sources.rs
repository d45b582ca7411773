//! Finds the files that paths, folders and globs stand for.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::SchemaError;

#[derive(Default)]
pub(super) struct Sources {
    pub(super) protos: Vec<PathBuf>,
    pub(super) descriptor_sets: Vec<PathBuf>,
    /// The folders that were searched. They also serve as import roots.
    pub(super) roots: Vec<PathBuf>,
}

impl Sources {
    pub(super) fn find(paths: &[PathBuf]) -> Result<Self, SchemaError> {
        let mut sources = Self::default();
        for path in paths {
            if path.is_dir() {
                sources.search(path, Path::new("**/*.proto"))?;
            } else if !path.exists() && path.to_string_lossy().contains(['*', '?', '[']) {
                // The part that exists is taken literally, since a folder's name may hold brackets.
                let folder = path.ancestors().find(|folder| folder.is_dir());
                let folder = folder.unwrap_or(Path::new(""));
                sources.search(folder, path.strip_prefix(folder).unwrap_or(path))?;
            } else {
                sources.add(path.clone());
            }
        }
        Ok(sources)
    }

    fn search(&mut self, folder: &Path, pattern: &Path) -> Result<(), SchemaError> {
        let shown = folder.join(pattern);
        let fail = |cause: &str| SchemaError(format!("{}: {cause}", shown.display()));
        let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let matches = glob::glob_with(&pattern.to_string_lossy(), options);
        let matches = matches.map_err(|error| fail(error.msg))?.collect::<Result<Vec<_>, _>>();
        let mut files = matches.map_err(|error| fail(&error.to_string()))?;
        files.retain(|path| path.is_file());
        if files.is_empty() {
            return Err(fail("no file matches"));
        }
        for file in files {
            self.add(file);
        }
        self.roots.push(folder.to_owned());
        Ok(())
    }

    fn add(&mut self, file: PathBuf) {
        let is_proto =
            file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto"));
        if is_proto { self.protos.push(file) } else { self.descriptor_sets.push(file) }
    }
}
