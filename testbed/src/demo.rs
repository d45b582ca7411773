//! Records the file-sharing system through taps, which a config file sets up as for any service.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use seffer_agent::{Agent, Config, Options};
use seffer_proto::{Aspect, OperationId};
use seffer_trace::Recording;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Error;
use crate::drive::Spacing;
use crate::fileshare::{Backend, Backends, Client, FileShare, PROTO, Socket, Upload};

/// An open loop holds further uploads back while this many are open, so as not to swamp a slow
/// machine.
const MAX_OPEN: usize = 10;

/// When uploads are sent.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// So many a second, at random times that this seed gives.
    Rate(f64, u64),
    /// Each of so many users sends an upload as soon as the last one is answered.
    Users(usize),
}

/// Starts the system behind taps, sends `uploads`, and stops it again.
///
/// The calls go to `trace`, and the config and schema go into the folder `scratch`. Earlier files
/// of those names are replaced.
pub async fn record(
    scratch: &Path,
    trace: &Path,
    uploads: impl Iterator<Item = Upload>,
    pace: Pace,
) -> Result<(), Error> {
    let backends = Backends::start()?.with_disks();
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

    send(Client::new(taps[0]), uploads.inspect(|it| backends.register_copyrights(it)), pace)
        .await?;
    agent.stop().await?;
    Ok(())
}

async fn send(
    client: Client,
    uploads: impl Iterator<Item = Upload>,
    pace: Pace,
) -> Result<(), Error> {
    let (rate, seed, most) = match pace {
        Pace::Rate(rate, seed) => (rate, seed, MAX_OPEN),
        Pace::Users(users) => (f64::INFINITY, 0, users),
    };
    let (client, start) = (Arc::new(client), Instant::now());
    let mut open = JoinSet::new();
    for (upload, due) in uploads.zip(Spacing::Poisson.arrivals(rate, seed)) {
        sleep_until(start + Duration::from_secs_f64(due)).await;
        while open.len() >= most
            && let Some(ended) = open.join_next().await
        {
            ended.map_err(|cause| Error::Other(cause.to_string()))??;
        }
        let client = client.clone();
        open.spawn(async move { client.upload(&upload).await });
    }
    open.join_all().await.into_iter().collect()
}

/// What the uploads of a recording caused, for comparison with a prediction.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// The total response time of the uploads.
    pub seconds: f64,
    /// The uploads that ended per second, without the first and the last tenth.
    pub rate: f64,
    /// For each backend's operation, the number of calls and the bytes of their requests.
    pub operations: BTreeMap<OperationId, (u64, f64)>,
}

impl From<&Recording> for Measured {
    fn from(recording: &Recording) -> Self {
        let mut measured = Self::default();
        let mut ends = Vec::new();
        for call in &recording.calls {
            if call.caller.is_none() {
                ends.push(call.end);
                measured.seconds += call.end.saturating_sub(call.start) as f64 / 1e9;
            } else {
                let (calls, bytes) = measured.operations.entry(call.operation.clone()).or_default();
                *calls += 1;
                *bytes += call.request.aspect(Aspect::Size).number();
            }
        }
        ends.sort_unstable();
        let tenth = ends.len() / 10;
        if let middle @ [first, .., last] = &ends[tenth..ends.len() - tenth] {
            measured.rate = (middle.len() - 1) as f64 / ((last - first) as f64 / 1e9);
        }
        measured
    }
}
