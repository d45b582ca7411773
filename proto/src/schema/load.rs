//! Compiles `.proto` files and reads descriptor sets.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use prost::Message as _;
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::Schema;
use super::descriptors::FileSet;
use super::sources::Sources;

/// The parser recurses once per brace, so deeper files would exhaust the stack.
const MAX_BRACE_DEPTH: usize = 100;

/// A file of the schema is missing or broken. The text names the file, the line and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(pub(super) String);

/// What [`Schema::load_in_full`] gives.
#[derive(Debug)]
pub struct Loaded {
    /// The services.
    pub schema: Schema,
    /// About services that are left out.
    pub warnings: Vec<String>,
    /// Every file that was read, imports included.
    pub files: Vec<PathBuf>,
}

impl Schema {
    /// The schema of [`Self::load_in_full`].
    pub fn load(files: &[PathBuf], roots: &[PathBuf]) -> Result<Self, SchemaError> {
        Self::load_in_full(files, roots).map(|loaded| loaded.schema)
    }

    /// The services of `files` and of their imports.
    ///
    /// Each of `files` is a `.proto` file, a descriptor set, a folder of `.proto` files or a glob.
    /// Imports are looked up in `roots`, then beside the files, then among protobuf's own types.
    /// Fields marked `debug_redact` and numbers named like secrets are [dropped](super::Field::dropped).
    pub fn load_in_full(files: &[PathBuf], roots: &[PathBuf]) -> Result<Loaded, SchemaError> {
        let sources = Sources::find(files)?;
        let mut warnings = Vec::new();
        let finder = Finder::new(&sources, roots);
        let mut descriptors = compile(&sources, &finder, &mut warnings)?;
        for path in &sources.descriptor_sets {
            descriptors.extend(read_descriptor_set(path)?);
        }
        let (schema, losses) = Self::from_descriptors(&descriptors);
        let mut files = sources.descriptor_sets;
        files.extend(finder.paths.take().into_values());
        files.sort();
        Ok(Loaded { schema, warnings: [warnings, losses].concat(), files })
    }
}

/// The encoded descriptors of the `.proto` files and their imports.
fn compile(
    sources: &Sources,
    finder: &Finder,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<u8>>, SchemaError> {
    let mut compiler = Compiler::with_file_resolver(finder.clone());
    for file in &sources.protos {
        match compiler.open_file(finder.name(file)?) {
            Ok(_) => {}
            Err(error) if error.is_parse() && error.to_string().contains("'edition'") => {
                warnings.push(format!(
                    "{} or one of its imports is in editions syntax, so its methods are recorded by \
                     size only; list the output of `protoc --include_imports -o FILE` in its place",
                    file.display()
                ));
            }
            Err(error) => return Err(finder.explain(&error)),
        }
    }
    Ok(compiler.descriptor_pool().files().map(|file| file.encode_to_vec()).collect())
}

fn read_descriptor_set(path: &Path) -> Result<Vec<Vec<u8>>, SchemaError> {
    let refuse = |cause: &str| SchemaError(format!("cannot read {}: {cause}", path.display()));
    let bytes = fs::read(path).map_err(|cause| refuse(&cause.to_string()))?;
    let set = FileSet::decode(&bytes[..]).ok().filter(|set| !set.files.is_empty());
    set.map(|set| set.files).ok_or_else(|| {
        refuse("it is neither named *.proto nor a descriptor set from `protoc --include_imports -o FILE`")
    })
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
    fn new(sources: &Sources, roots: &[PathBuf]) -> Self {
        let folders = sources.protos.iter().filter_map(|file| file.parent().map(Path::to_owned));
        let mut roots = Vec::from_iter(roots.iter().chain(&sources.roots).cloned().chain(folders));
        roots.dedup();
        Self { roots, paths: Rc::default(), first_names: Rc::default() }
    }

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
