//! Records the file-sharing system through taps, which a config file sets up as for any service.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use seffer_agent::{Agent, Config, Options};
use seffer_proto::{Aspect, OperationId};
use seffer_trace::Recording;

use crate::Error;
use crate::fileshare::{Backend, Backends, Client, FileShare, PROTO, Socket, Upload};

/// Starts the system behind taps, sends `uploads` one after another, and stops it again.
///
/// The calls go to `trace`, and the config and schema go into the folder `scratch`. Earlier files
/// of those names are replaced.
pub async fn record(
    scratch: &Path,
    trace: &Path,
    uploads: impl Iterator<Item = Upload>,
) -> Result<(), Error> {
    let backends = Backends::start()?;
    // The business logic needs the addresses of the taps, and its own tap needs its address first.
    let socket = Socket::bind()?;
    let tap = |upstream, callee| {
        format!("[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '{upstream}'\ncallee = '{callee}'\n")
    };
    let mut config = "protos = ['fileshare.proto']\n".to_owned();
    config += &tap(socket.address, FileShare::NAME);
    for backend in Backend::ALL {
        config += &tap(backends.address(backend), backend.name());
        config += &format!("caller = '{}'\n", FileShare::NAME);
    }
    for (name, text) in [("fileshare.proto", PROTO), ("seffer.toml", &config)] {
        let path = scratch.join(name);
        fs::write(&path, text).map_err(|cause| Error::cannot("write", path.display(), cause))?;
    }
    let config = Config::load(&scratch.join("seffer.toml"))?;
    let agent = Agent::start(config, trace, Options::default().overwrite(true)).await?;
    let taps = agent.addresses();
    let _logic = FileShare::serve(socket, FileShare::LARGE, |backend| taps[1 + backend as usize]);

    let client = Client::new(taps[0]);
    for upload in uploads {
        backends.register_copyrights(&upload);
        client.upload(&upload).await?;
    }
    agent.stop().await?;
    Ok(())
}

/// What the uploads of a recording caused, for comparison with a prediction.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// The total response time of the uploads.
    pub seconds: f64,
    /// For each backend's operation, the number of calls and the bytes of their requests.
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
