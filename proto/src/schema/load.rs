//! Compiles `.proto` files and reads descriptor sets.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use prost::Message as _;
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::descriptors::FileSet;
use super::sources::Sources;
use super::{Schema, SchemaError};

/// The parser recurses once per brace, so deeper files would exhaust the stack.
const MAX_BRACE_DEPTH: usize = 100;
/// The field `syntax` of a file's descriptor. Appended to one, it overrides what that says.
const PROTO3_SYNTAX: &[u8] = b"\x62\x06proto3";
const NOT_A_SCHEMA: &str =
    "it is neither named *.proto nor a descriptor set from `protoc --include_imports -o FILE`";

/// The result of [`Schema::load`].
#[derive(Debug)]
pub struct LoadedSchema {
    /// The services and their types.
    pub schema: Schema,
    /// Warnings about methods that had to be left out.
    pub warnings: Vec<String>,
    /// Every file that was read, imports included.
    pub files: Vec<PathBuf>,
}

impl Schema {
    /// Loads the services of `files` and of their imports.
    ///
    /// Each of `files` is a `.proto` file, a descriptor set, a folder of `.proto` files or a glob.
    /// Imports are looked up in `roots`, then beside the files, then among protobuf's own types.
    /// Fields marked `debug_redact` and numbers named like secrets are dropped.
    pub fn load(files: &[PathBuf], roots: &[PathBuf]) -> Result<LoadedSchema, SchemaError> {
        let sources = Sources::find(files)?;
        let mut warnings = Vec::new();
        let resolver = ImportResolver::new(&sources, roots);
        let mut descriptors = compile(&sources, &resolver, &mut warnings)?;
        for path in &sources.descriptor_sets {
            descriptors.extend(read_descriptor_set(path)?);
        }
        let (schema, link_warnings) = Self::from_descriptors(&descriptors);
        let mut files = sources.descriptor_sets;
        files.extend(resolver.paths.take().into_values());
        files.sort();
        Ok(LoadedSchema { schema, warnings: [warnings, link_warnings].concat(), files })
    }
}

/// Compiles the `.proto` files and their imports to encoded descriptors.
fn compile(
    sources: &Sources,
    resolver: &ImportResolver,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<u8>>, SchemaError> {
    let mut compiler = Compiler::with_file_resolver(resolver.clone());
    let mut descriptors = Vec::new();
    for file in &sources.protos {
        let name = resolver.register(file)?;
        match resolver.open(&mut compiler, &name) {
            Ok(()) => {}
            // protox lets a package hide a name even if the file does not import it; protoc does not.
            Err(error) if error.to_string().contains("' resolves to '") => {
                let mut alone = Compiler::with_file_resolver(resolver.clone());
                resolver.open(&mut alone, &name).map_err(|error| resolver.explain(&error))?;
                descriptors.extend(resolver.descriptors(&alone));
            }
            Err(error) if error.is_parse() && error.to_string().contains("'edition'") => {
                warnings.push(format!(
                    "{} or one of its imports is in editions syntax, so its methods are recorded by \
                     size only; list the output of `protoc --include_imports -o FILE` in its place",
                    file.display()
                ));
            }
            Err(error) => return Err(resolver.explain(&error)),
        }
    }
    descriptors.extend(resolver.descriptors(&compiler));
    Ok(descriptors)
}

fn read_descriptor_set(path: &Path) -> Result<Vec<Vec<u8>>, SchemaError> {
    let bytes = fs::read(path).map_err(|cause| unreadable(path, cause))?;
    match FileSet::decode(&bytes[..]) {
        Ok(set) if !set.files.is_empty() => Ok(set.files),
        _ => Err(unreadable(path, NOT_A_SCHEMA)),
    }
}

fn unreadable(path: &Path, cause: impl Display) -> SchemaError {
    SchemaError(format!("cannot read {}: {cause}", path.display()))
}

/// Maps import names, such as `shop/order.proto`, to files. Clones share their maps.
#[derive(Clone)]
struct ImportResolver {
    roots: Vec<PathBuf>,
    /// The path at which each import name was found.
    paths: Rc<RefCell<HashMap<String, PathBuf>>>,
    /// The name under which each canonical path was first opened.
    first_names: Rc<RefCell<HashMap<PathBuf, String>>>,
    /// The proto3 files that are compiled as proto2. protox takes `user_id` and `userid` for a clash
    /// in proto3, which protoc no longer does.
    relaxed: Rc<RefCell<HashSet<String>>>,
}

impl ImportResolver {
    fn new(sources: &Sources, roots: &[PathBuf]) -> Self {
        let folders = sources.protos.iter().filter_map(|file| file.parent().map(Path::to_owned));
        let mut roots: Vec<_> =
            roots.iter().chain(&sources.roots).cloned().chain(folders).collect();
        roots.dedup();
        Self { roots, paths: Rc::default(), first_names: Rc::default(), relaxed: Rc::default() }
    }

    /// Adds the file with this import name, and its imports, to `compiler`.
    fn open(&self, compiler: &mut Compiler, name: &str) -> Result<(), protox::Error> {
        loop {
            let Err(error) = compiler.open_file(name) else { return Ok(()) };
            let is_clash = error.to_string().starts_with("camel-case name");
            let relax = |file: &str| self.relaxed.borrow_mut().insert(file.to_owned());
            if !is_clash || !error.file().is_some_and(relax) {
                return Err(error);
            }
        }
    }

    /// The encoded descriptors of the files that `compiler` has opened.
    fn descriptors(&self, compiler: &Compiler) -> Vec<Vec<u8>> {
        let mut descriptors = Vec::new();
        for file in compiler.descriptor_pool().files() {
            let descriptor = descriptors.push_mut(file.encode_to_vec());
            if self.relaxed.borrow().contains(file.name()) {
                descriptor.extend(PROTO3_SYNTAX);
            }
        }
        descriptors
    }

    /// Registers the import name of `file`: its path relative to the first root under which that
    /// name resolves to this very file, or else its whole path.
    fn register(&self, file: &Path) -> Result<String, SchemaError> {
        let canonical = fs::canonicalize(file).map_err(|cause| unreadable(file, cause))?;
        let resolves_here = |name: &String| {
            self.find(name).and_then(|path| path.canonicalize().ok()).as_ref() == Some(&canonical)
        };
        let mut names = self.roots.iter().filter_map(|root| file.strip_prefix(root).ok());
        let name = names.find_map(|relative| Some(import_name(relative)).filter(resolves_here));
        let name = name.unwrap_or_else(|| import_name(&canonical));
        self.paths.borrow_mut().insert(name.clone(), file.to_owned());
        Ok(name)
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let known = self.paths.borrow().get(name).cloned();
        known.or_else(|| self.roots.iter().map(|root| root.join(name)).find(|path| path.is_file()))
    }

    fn explain(&self, error: &protox::Error) -> SchemaError {
        // Only the debug form has the line and column. It starts with the file's import name.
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

impl FileResolver for ImportResolver {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let Some(path) = self.find(name) else { return GoogleFileResolver::new().open_file(name) };
        self.paths.borrow_mut().insert(name.to_owned(), path.clone());
        let fail = |cause: String| protox::Error::new(unreadable(&path, cause));

        // A file that is compiled under two names would define everything twice, so the second
        // name gets a stub that imports the first.
        let canonical = path.canonicalize().map_err(|cause| fail(cause.to_string()))?;
        let first =
            self.first_names.borrow_mut().entry(canonical).or_insert(name.to_owned()).clone();
        if first != name {
            return File::from_source(name, &format!("import public {first:?};"));
        }

        let source = seffer_files::text::read(&path).map_err(|cause| fail(cause.to_string()))?;
        if brace_depth(&source) > MAX_BRACE_DEPTH {
            return Err(fail(format!("it nests more than {MAX_BRACE_DEPTH} levels deep")));
        }
        let file = File::from_source(name, &source)?;
        if !self.relaxed.borrow().contains(name) {
            return Ok(file);
        }
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.syntax = None;
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}

fn import_name(path: &Path) -> String {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn brace_depth(source: &str) -> usize {
    let depths = source.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'{' => *depth += 1,
            b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
