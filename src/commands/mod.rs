//! One module per command, each with its `Args` and a `run`.

mod check;
mod collect;
mod completions;
mod demo;
mod drive;
mod explore;
mod export;
mod findings;
mod fit;
mod import;
mod inspect;
mod learn;
mod measure;
mod merge;
mod predict;
mod record;
mod report;
mod show;
mod stub;

use crate::open_files;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the file-sharing case study: record it, learn it, and test a prediction
    #[command(after_help = examples(&["demo", "demo -o case-study --uploads 1000"]))]
    Demo(demo::Args),
    /// Record the calls between services, through proxies that are called taps
    #[command(after_help = examples(&[
        "record seffer.toml -o calls.trace -- ./load-test",
        "record --listen 127.0.0.1:7000 --upstream 127.0.0.1:5000 -o calls.trace --for 5m",
        "record seffer.toml --otlp http://127.0.0.1:4317 --metrics 127.0.0.1:9464",
    ]))]
    Record(record::Args),
    /// Convert files of OTLP, Jaeger or Zipkin spans to a trace
    #[command(after_help = examples(&[
        "import jaeger.json.gz -o calls.trace",
        "import spans.jsonl --attribute cart.items -o calls.trace",
    ]))]
    Import(import::Args),
    /// Receive spans and agents' calls by OTLP, and write a trace
    #[command(after_help = examples(&[
        "collect -o calls.trace --attribute cart.items",
        "collect -o calls.trace --listen 0.0.0.0:4317 --token-env TOKEN --tls-cert cert.pem --tls-key key.pem",
    ]))]
    Collect(collect::Args),
    /// Summarise the calls in a trace, or list them
    #[command(after_help = examples(&["inspect calls.trace", "inspect calls.trace --calls"]))]
    Inspect(inspect::Args),
    /// Learn a model from traces
    #[command(after_help = examples(&["learn calls.trace -o model.json", "learn calls.trace -o model.json --ignore 'GET /health'", "learn calls.trace --shard 0/4 -o shard-0.json"]))]
    Learn(learn::Args),
    /// Join the shards that `learn --shard` wrote into one model
    #[command(after_help = examples(&["merge shard-0.json shard-1.json -o model.json"]))]
    Merge(merge::Args),
    /// List what is slow or will not scale, the costliest first
    #[command(after_help = examples(&["findings model.json", "findings model.json --json"]))]
    Findings(findings::Args),
    /// Print the behaviours of a model, and where their time goes
    #[command(after_help = examples(&["show model.json", "show model.json FileShare/UploadFiles --all"]))]
    Show(show::Args),
    /// Write a model as one HTML page, with findings, diagrams and what-ifs, or serve it
    #[command(after_help = examples(&["report model.json -o report.html", "report model.json --serve"]))]
    Report(report::Args),
    /// Predict the calls, bytes and time that a request causes, and how much load can be taken
    #[command(after_help = examples(&[
        "predict model.json FileShare/UploadFiles --set 'len(files)=1..1000'",
        "predict model.json FileShare/UploadFiles --scale 'len(files[])=10' --rate 50",
        "predict model.json FileShare/UploadFiles --rate 10..100 --set 'workers(LargeStorage)=4'",
        "predict model.json FileShare/UploadFiles --requests uploads.jsonl --json",
    ]))]
    Predict(predict::Args),
    /// Compare a model with fresh traces, and fail if behaviour has changed
    #[command(after_help = examples(&["check model.json fresh.trace", "check model.json fresh.trace --allow-fewer --time-tolerance 30%"]))]
    Check(check::Args),
    /// Write a model as a Palladio project, or as diagrams
    #[command(after_help = examples(&["export model.json -o pcm", "export model.json --format mermaid -o diagrams"]))]
    Export(export::Args),
    /// Learn a formula for one column of a CSV table
    #[command(after_help = examples(&["fit times.csv --target seconds"]))]
    Fit(fit::Args),
    /// Serve stubs in place of the services that a component calls
    #[command(after_help = examples(&["stub seffer.toml", "stub seffer.toml --model model.json"]))]
    Stub(stub::Args),
    /// Send generated or given requests, and measure response times
    #[command(after_help = examples(&["drive seffer.toml", "drive seffer.toml --rate 200", "drive seffer.toml --rate 10..500"]))]
    Drive(drive::Args),
    /// Learn a model of a component by sending it generated requests
    #[command(after_help = examples(&["explore seffer.toml -o model.json --calls 300"]))]
    Explore(explore::Args),
    /// Run an experiment on a command or an operation, for a table that `fit` reads
    #[command(after_help = examples(&["measure experiment.toml -o times.csv"]))]
    Measure(measure::Args),
    /// Print a shell completion script
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/seffer"]))]
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        // An experiment opens few files, and the system under test must run under the user's own limit.
        if !matches!(self, Self::Measure(_)) {
            open_files::raise_limit();
        }
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Record(args) => record::run(args),
            Self::Import(args) => import::run(args),
            Self::Collect(args) => collect::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Learn(args) => learn::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Findings(args) => findings::run(args),
            Self::Show(args) => show::run(args),
            Self::Report(args) => report::run(args),
            Self::Predict(args) => predict::run(args),
            Self::Check(args) => check::run(args),
            Self::Export(args) => export::run(args),
            Self::Fit(args) => fit::run(args),
            Self::Stub(args) => stub::run(args),
            Self::Drive(args) => drive::run(args),
            Self::Explore(args) => explore::run(args),
            Self::Measure(args) => measure::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// The examples at the end of a help text. Each line is what follows `seffer`.
pub(crate) fn examples(lines: &[&str]) -> String {
    let heading = if lines.len() == 1 { "Example:" } else { "Examples:" };
    lines.iter().fold(heading.to_owned(), |text, line| format!("{text}\n  seffer {line}"))
}

#[test]
fn every_command_has_examples_that_parse() {
    use clap::{CommandFactory, Parser};

    for command in crate::Cli::command().get_subcommands() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.lines().count() > 1, "{command}");
        for line in help.lines().skip(1) {
            let words = shlex::split(line.split(" > ").next().unwrap()).unwrap();
            assert_eq!(words[1], command.get_name());
            crate::Cli::try_parse_from(words).expect(line);
        }
    }
}
