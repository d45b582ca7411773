//! `seffer stub` answers in place of the services that a component needs.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use seffer_model::Behaviour;
use seffer_model::units::count;
use seffer_testbed::Setup;
use seffer_testbed::stub::{Placement, Stubs};

use crate::console::{note, warn};
use crate::{files, runtime, signals};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file in which some taps have `stub = true`
    config: PathBuf,
    /// Draw the replies, statuses and delays that the config does not give from this model
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// Seeds the replies
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let model = args.model.as_deref().map(files::read_model).transpose()?;
    runtime::block_on(async {
        let schema = model.as_ref().map(|model| &model.schema);
        let mut setup = Setup::load(&args.config, None, schema).await?;
        setup.warnings.iter().for_each(warn);
        let interruption = signals::interruption()?;
        let stubs =
            Stubs::start(&mut setup, Placement::InPlaceOfTaps, model.clone(), args.seed).await?;
        let advice = "add a [[tap]] with `listen`, `callee` and `stub = true`";
        ensure!(
            !stubs.addresses.is_empty(),
            "{}: there is no stub; {advice}",
            args.config.display()
        );
        for (component, address) in &stubs.addresses {
            note(format_args!("listening on {address} as {component}"));
            let is_other = |behaviour: &Behaviour| behaviour.operation.component != *component;
            if model.as_ref().is_some_and(|model| model.behaviours.iter().all(is_other)) {
                let effect = "methods that it lacks get made-up replies";
                warn(format_args!("the model has no component {component}; {effect}"));
            }
        }
        note("stop with Ctrl-C");
        interruption.await;
        note(format_args!("answered {}", count(stubs.calls(), "call")));
        Ok(())
    })
}
