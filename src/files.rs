//! Reads the files that users name, and writes results whole or not at all.

mod kind;
mod output;
mod seal;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seffer_files::text;
use seffer_learner::Shard;
use seffer_model::Model;
use seffer_trace::Form;

pub(crate) use self::kind::Kind;
pub(crate) use self::output::{Output, Staged};

/// The text of a file; `-` is standard input.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = if path == "-" { text::read_from(std::io::stdin()) } else { text::read(path) };
    text.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_model(path: &Path) -> Result<Model> {
    if is_trace(path) {
        bail!(
            "{0} is a trace; make a model of it with `seffer learn {0} -o model.json`",
            path.display()
        );
    }
    let text = read_text(path)?;
    ensure!(
        !Shard::is_shard(&text),
        "{} is one shard of a model; join all of them with `seffer merge`",
        path.display()
    );
    Model::from_json(&text).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn is_trace(path: &Path) -> bool {
    path.is_file() && Form::of(path).is_ok()
}

/// A path as a word of a command that is suggested to the user.
pub(crate) fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// The same for every spelling of a path, even if the file does not exist yet.
pub(crate) fn location(path: &Path) -> PathBuf {
    let folder = Path::new(".").join(path.parent().unwrap_or(path)).canonicalize();
    let unborn = |_| folder.unwrap_or_default().join(path.file_name().unwrap_or_default());
    path.canonicalize().unwrap_or_else(unborn)
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))
}
