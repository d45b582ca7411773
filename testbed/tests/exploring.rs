//! Explores the file-sharing system, with real backends and with stubs.

use std::fmt::Write;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use seffer_agent::Options;
use seffer_model::{Detail, Model};
use seffer_testbed::Setup;
use seffer_testbed::explore::{self, Limits};
use seffer_testbed::fileshare::{Backend, Backends, FileShare, PROTO, Socket};

const WORKLOAD: &str = r#"
[[workload]]
operation = "fileshare.FileShare/UploadFiles"
[workload.fields]
"len(files[])" = { min = 1, max = 400000 }
"len(types)" = "len(files)"
"#;

/// Explores with at most 150 uploads, and returns the model. Each test passes another `host`.
fn explored(host: u8, threshold: usize, has_stubs: bool) -> Model {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let folder = tempfile::tempdir().unwrap();
    // No other test listens at this loopback address, so the ports stay free for the taps.
    let host = [127, 0, 0, if cfg!(target_os = "linux") { host } else { 1 }];
    let sockets = Backend::ALL.map(|_| TcpListener::bind(SocketAddr::from((host, 0))).unwrap());
    let taps = sockets.map(|socket| socket.local_addr().unwrap());
    let tap_of = |backend: Backend| taps[backend as usize];
    let _context = runtime.enter();
    let backends = Backends::start().unwrap();
    let logic = FileShare::serve(Socket::bind().unwrap(), threshold, tap_of);

    let mut config = "protos = ['fileshare.proto']\n[[tap]]\nlisten = '127.0.0.1:0'\n".to_owned();
    writeln!(config, "upstream = '{}'\ncallee = 'FileShare'", logic.address()).unwrap();
    for backend in Backend::ALL {
        let real = format!("upstream = '{}'", backends.address(backend));
        let behind = if has_stubs { "stub = true" } else { &real };
        let names = format!("caller = 'FileShare'\ncallee = '{}'", backend.name());
        writeln!(config, "[[tap]]\nlisten = '{}'\n{behind}\n{names}", tap_of(backend)).unwrap();
    }
    let [schema, path, trace] =
        ["fileshare.proto", "seffer.toml", "calls.trace"].map(|name| folder.path().join(name));
    std::fs::write(schema, PROTO).unwrap();
    std::fs::write(&path, config + WORKLOAD).unwrap();

    let setup = runtime.block_on(Setup::load(&path, None, None)).unwrap();
    let limits = Limits { requests: 150, seed: 1, stop: Arc::default() };
    let outcome = explore::run(&runtime, setup, &trace, Options::default(), &limits, |_| {});
    outcome.unwrap().model.unwrap()
}

#[track_caller]
fn assert_threshold(model: &Model, bytes: usize) {
    let steps = model.behaviours.iter().flat_map(|behaviour| behaviour.walk());
    let mut gaps = steps
        .flat_map(|step| step.action.formulas())
        .flat_map(|formula| &formula.evidence.thresholds);
    let is_exact = gaps.any(|gap| (gap.below, gap.above) == (bytes as f64, bytes as f64 + 1.0));
    assert!(is_exact, "{}", model.show(Detail::Outline));
}

#[test]
#[ignore = "takes a minute, so `.ci/run --all` runs it"]
fn a_round_threshold_is_narrowed_to_one_byte() {
    assert_threshold(&explored(2, 200_000, false), 200_000);
}

#[test]
fn an_odd_threshold_is_narrowed_to_one_byte() {
    assert_threshold(&explored(3, 187_313, false), 187_313);
}

#[test]
#[ignore = "takes a minute, so `.ci/run --all` runs it"]
fn stubbed_backends_reveal_the_threshold_and_the_guards() {
    let model = explored(4, 187_313, true);
    assert_threshold(&model, 187_313);
    let shown = model.show(Detail::Outline);
    assert!(shown.contains("if not copyrighted_files.reply.found"), "{shown}");
}
