//! One module per command, each with its `Args` and a `run`.

mod inspect;
mod record;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the taps of a config, and record the calls that pass them
    Record(record::Args),
    /// Summarise the calls in a trace, or list them
    Inspect(inspect::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Record(args) => record::run(args),
            Self::Inspect(args) => inspect::run(args),
        }
    }
}
