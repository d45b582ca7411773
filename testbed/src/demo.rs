//! The case study behind taps, set up through a config file as any service would be.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use seffer_agent::{Agent, Config, ConfigError, Options};
use seffer_proto::{Aspect, OperationId};
use seffer_trace::Recording;

use crate::fileshare::{self, Backend, Backends, Client, FileShare, PROTO, Socket, Upload};

/// The demo could not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The config or the schema could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// A service failed.
    #[error(transparent)]
    Service(#[from] fileshare::Error),
    /// The config could not be read back.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The agent failed.
    #[error(transparent)]
    Agent(#[from] seffer_agent::Error),
}

/// Starts the application behind taps, makes `uploads` one after another, and stops it again.
///
/// The calls go to `trace`, and the config and schema into the folder `scratch`. Earlier files of
/// those names are replaced.
///
/// # Errors
/// If a file cannot be written, or loopback cannot be used.
pub async fn record(
    scratch: &Path,
    trace: &Path,
    uploads: impl Iterator<Item = Upload>,
) -> Result<(), Error> {
    let backends = Backends::start()?;
    let socket = Socket::bind()?;
    let tap = |upstream, callee| {
        format!(
            "\n[[tap]]\nlisten = \"127.0.0.1:0\"\nupstream = \"{upstream}\"\ncallee = \"{callee}\"\n"
        )
    };
    let mut config =
        format!("protos = [\"fileshare.proto\"]\n{}", tap(socket.address, FileShare::NAME));
    for backend in Backend::ALL {
        config += &format!(
            "{}caller = \"{}\"\n",
            tap(backends.address(backend), backend.name()),
            FileShare::NAME
        );
    }
    for (name, text) in [("fileshare.proto", PROTO), ("seffer.toml", &config)] {
        let path = scratch.join(name);
        fs::write(&path, text).map_err(|cause| Error::Write { path, cause })?;
    }
    let config = Config::load(&scratch.join("seffer.toml"))?;
    let agent = Agent::start(config, trace, Options::default().overwrite(true)).await?;
    let addresses = agent.addresses();
    let behind_tap = |wanted| {
        addresses[1 + Backend::ALL.iter().take_while(|backend| **backend != wanted).count()]
    };
    let _logic = FileShare::start_on(socket, behind_tap);

    let client = Client::new(addresses[0]);
    for upload in uploads {
        backends.register_copyrights(&upload);
        client.upload(&upload).await?;
    }
    agent.stop().await?;
    Ok(())
}

/// What the uploads of a recording caused, to set beside a prediction.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// The time that they took.
    pub seconds: f64,
    /// The calls of each backend's operation, and the bytes of their requests.
    pub operations: BTreeMap<OperationId, (u64, f64)>,
}

impl From<&Recording> for Measured {
    fn from(recording: &Recording) -> Self {
        let mut measured = Self::default();
        for call in &recording.calls {
            if call.caller.is_none() {
                measured.seconds += call.end.saturating_sub(call.start) as f64 / 1e9;
            } else {
                let (calls, bytes) = measured.operations.entry(call.operation.clone()).or_default();
                *calls += 1;
                *bytes += call.request.aspect(Aspect::Size).number();
            }
        }
        measured
    }
}
