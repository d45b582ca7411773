//! Reads the files that users name, and replaces outputs atomically.

mod checksum;
mod kind;
mod output;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seffer_files::text;
use seffer_learner::Shard;
use seffer_model::Model;
use seffer_trace::Form;

use crate::console;

pub(crate) use self::kind::OutputKind;
pub(crate) use self::output::{Output, PendingOutput};

/// Reads a text file in any encoding. The path `-` is standard input.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = if path == "-" { text::read_from(std::io::stdin()) } else { text::read(path) };
    text.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_model(path: &Path) -> Result<Model> {
    let name = path.display();
    ensure!(
        !is_trace(path),
        "{name} is a trace; make a model of it with `seffer learn {name} -o model.json`"
    );
    let text = read_text(path)?;
    ensure!(
        !Shard::is_shard(&text),
        "{name} is one shard of a model; join all of them with `seffer merge`"
    );
    let _spinner = console::spinner("reading the model");
    Model::from_json(&text).with_context(|| format!("cannot read {name}"))
}

pub(crate) fn is_trace(path: &Path) -> bool {
    path.is_file() && Form::of(path).is_ok()
}

/// Quotes a path for the shell, for a command that a message suggests.
pub(crate) fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// The canonical form of a path, even if the file does not exist yet.
pub(crate) fn location(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        folder.canonicalize().unwrap_or_default().join(path.file_name().unwrap_or_default())
    })
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
}
