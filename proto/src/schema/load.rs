//! Finds and compiles `.proto` files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::Schema;
use super::describe::describe;

/// The parser recurses once per brace, so deeper files would exhaust the stack.
const MAX_BRACE_DEPTH: usize = 100;

/// A `.proto` file is missing or broken. The text names the file, the line and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

impl Schema {
    /// The services of `files` and of their imports, with the types that those services use.
    ///
    /// Imports are looked up in `roots`, then beside the files, then among protobuf's own types.
    /// Fields marked `debug_redact` and numbers named like secrets are [dropped](super::Field::dropped).
    pub fn load(files: &[PathBuf], roots: &[PathBuf]) -> Result<Self, SchemaError> {
        let folders = files.iter().filter_map(|file| file.parent().map(Path::to_owned));
        let finder = Finder {
            roots: roots.iter().cloned().chain(folders).collect(),
            paths: Rc::default(),
            first_names: Rc::default(),
        };
        let mut compiler = Compiler::with_file_resolver(finder.clone());
        for file in files {
            compiler.open_file(finder.name(file)?).map_err(|error| finder.explain(&error))?;
        }
        Ok(describe(&compiler.descriptor_pool()))
    }
}

/// Maps the names by which files import each other to paths.
#[derive(Clone)]
struct Finder {
    roots: Vec<PathBuf>,
    /// Where each name was found.
    paths: Rc<RefCell<HashMap<String, PathBuf>>>,
    /// The name under which each canonical path was first opened.
    first_names: Rc<RefCell<HashMap<PathBuf, String>>>,
}

impl Finder {
    /// Names a file relative to the first root that leads to it, or else by its whole path.
    fn name(&self, file: &Path) -> Result<String, SchemaError> {
        let real = fs::canonicalize(file)
            .map_err(|cause| SchemaError(format!("cannot read {}: {cause}", file.display())))?;
        let leads_here = |name: &String| {
            self.find(name).and_then(|path| path.canonicalize().ok()).as_ref() == Some(&real)
        };
        let mut names = self.roots.iter().filter_map(|root| file.strip_prefix(root).ok());
        let name = names.find_map(|relative| Some(import_name(relative)).filter(leads_here));
        let name = name.unwrap_or_else(|| import_name(&real));
        self.paths.borrow_mut().insert(name.clone(), file.to_owned());
        Ok(name)
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let known = self.paths.borrow().get(name).cloned();
        known.or_else(|| self.roots.iter().map(|root| root.join(name)).find(|path| path.is_file()))
    }

    fn explain(&self, error: &protox::Error) -> SchemaError {
        // Only the debug form has the line and column, behind the file's import name.
        let mut text = format!("{error:?}");
        if let Some(name) = error.file()
            && let Some(path) = self.paths.borrow().get(name)
        {
            let rest = text.strip_prefix(name).map_or_else(|| format!(": {text}"), str::to_owned);
            text = format!("{}{rest}", path.display());
        }
        if error.is_file_not_found() {
            text.push_str("; add the folder that holds it to the import roots (`include`)");
        } else if error.is_parse() && text.contains("'edition'") {
            text.push_str("; editions are not supported, only proto2 and proto3");
        }
        SchemaError(text)
    }
}

impl FileResolver for Finder {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let Some(path) = self.find(name) else { return GoogleFileResolver::new().open_file(name) };
        self.paths.borrow_mut().insert(name.to_owned(), path.clone());
        let refuse = |cause| protox::Error::new(format!("cannot read {}: {cause}", path.display()));

        // Under a second name a file would define everything twice, so that name only forwards.
        let real = path.canonicalize().map_err(|cause| refuse(cause.to_string()))?;
        let first = self.first_names.borrow_mut().entry(real).or_insert(name.to_owned()).clone();
        if first != name {
            return File::from_source(name, &format!("import public {first:?};"));
        }

        let bytes = fs::read(&path).map_err(|cause| refuse(cause.to_string()))?;
        if brace_depth(&bytes) > MAX_BRACE_DEPTH {
            return Err(refuse(format!("it nests more than {MAX_BRACE_DEPTH} levels deep")));
        }
        // Lossy, as old files have comments in Latin-1.
        File::from_source(name, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))
    }
}

fn import_name(path: &Path) -> String {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn brace_depth(source: &[u8]) -> usize {
    let depths = source.iter().scan(0_usize, |depth, byte| {
        match byte {
            b'{' => *depth += 1,
            b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
