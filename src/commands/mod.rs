//! One module per command, each with its `Args` and a `run`.

mod check;
mod demo;
mod export;
mod fit;
mod inspect;
mod learn;
mod predict;
mod record;
mod show;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the file-sharing case study: record it, learn it, and test a prediction
    Demo(demo::Args),
    /// Run the taps of a config, and record the calls that pass them
    Record(record::Args),
    /// Summarise the calls in a trace, or list them
    Inspect(inspect::Args),
    /// Learn a model from traces
    Learn(learn::Args),
    /// Print the behaviours of a model
    Show(show::Args),
    /// Predict the calls, bytes and time that a request causes
    Predict(predict::Args),
    /// Compare a model with fresh traces, and fail if behaviour has changed
    Check(check::Args),
    /// Write a model as a Palladio project
    Export(export::Args),
    /// Learn a formula for one column of a CSV table
    Fit(fit::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Record(args) => record::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Learn(args) => learn::run(args),
            Self::Show(args) => show::run(args),
            Self::Predict(args) => predict::run(args),
            Self::Check(args) => check::run(args),
            Self::Export(args) => export::run(args),
            Self::Fit(args) => fit::run(args),
        }
    }
}
