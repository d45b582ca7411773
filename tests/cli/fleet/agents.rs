//! Several agents that send to a collector.

use std::net::SocketAddr;

use seffer_testbed::fileshare::{Backend, Backends, Client, FileShare, PROTO, Socket, Workload};

use super::rig::{calls, http};
use crate::common::{Folder, Running, tap, wait_until};

const UPLOADS: usize = 40;

/// Starts an agent, and returns the addresses of its taps. A tap is a caller, a callee and an
/// upstream.
fn agent(
    folder: &Folder,
    taps: &[(Option<&str>, &str, SocketAddr)],
    flags: &[&str],
) -> (Running, Vec<SocketAddr>) {
    let mut config = "protos = ['fileshare.proto']\n".to_owned();
    for (caller, callee, upstream) in taps {
        config += &tap("127.0.0.1:0", upstream, callee);
        config.extend(caller.map(|name| format!("caller = '{name}'\n")));
    }
    folder.write("fileshare.proto", PROTO);
    folder.write("seffer.toml", config);
    let args = [&["record", "seffer.toml"], flags].concat();
    let agent = Running::of(folder.command(&args).env("TOKEN", "right"));
    let addresses = agent.addresses().map(|address| address.parse().unwrap()).collect();
    (agent, addresses)
}

/// Runs the case study with an agent beside the service, which gets the flags `near`. With `far`, a
/// second agent stands before the backends. Returns what the agents printed.
fn record(
    folder: &Folder,
    near: &[&str],
    far: Option<&[&str]>,
    mut before_upload: impl FnMut(usize, &Running),
) -> Vec<String> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let backends = Backends::start().unwrap();
    let socket = Socket::bind().unwrap();
    let mut upstreams = Backend::ALL.map(|backend| backends.address(backend)).to_vec();
    let taps = |caller, upstreams: &[SocketAddr]| {
        let backends = Backend::ALL.iter().zip(upstreams);
        Vec::from_iter(backends.map(|(backend, at)| (caller, backend.name(), *at)))
    };
    let far = far.map(|flags| {
        let far;
        (far, upstreams) = agent(folder, &taps(None, &upstreams), flags);
        far
    });
    let mut taps = taps(Some(FileShare::NAME), &upstreams);
    taps.insert(0, (None, FileShare::NAME, socket.address));
    let (near, addresses) = agent(folder, &taps, near);
    let _logic = FileShare::serve(socket, FileShare::LARGE, |to| addresses[1 + to as usize]);
    let client = Client::new(addresses[0]);
    let mut workload = Workload::new(1);
    for nth in 0..UPLOADS {
        before_upload(nth, &near);
        let upload = workload.upload();
        backends.register_copyrights(&upload);
        runtime.block_on(client.upload(&upload)).unwrap();
    }
    [near].into_iter().chain(far).map(|agent| agent.stop("TERM").succeeds().stderr).collect()
}

/// Everything that a model of these traces says, except for times.
fn formulas(folder: &Folder, traces: &[&str]) -> Vec<String> {
    folder.run(&[&["learn", "-o", "model.json"], traces].concat()).succeeds();
    let shown = folder.outline("model.json", None);
    let lines = shown
        .lines()
        .filter(|line| !line.trim_start().starts_with('(') && !line.contains(" work "))
        .filter(|line| !line.contains("give back its response time"));
    // A warning about times also changes the verdict after the number of executions.
    let untimed = |line: &str| {
        let end = line.find("  transit").or(line.find(" executions, ")).unwrap_or(line.len());
        line[..end].trim_end().to_owned()
    };
    lines.map(untimed).collect()
}

fn metric(agent: &Running, name: &str) -> u64 {
    let address = agent.said.split("/metrics on ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(http(address, "GET /healthz", "", b"").0, 200);
    let page = http(address, "GET /metrics", "", b"").1;
    let line = page.lines().find(|line| line.starts_with(name)).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

/// Starts a collector that requires `token`.
fn collector(folder: &Folder, token: &str, flags: &[&str]) -> Running {
    let args = [&["collect", "--token-env", "TOKEN"], flags].concat();
    Running::of(folder.command(&args).env("TOKEN", token))
}

#[test]
fn two_agents_and_a_collector_that_is_killed_give_the_formulas_of_one_agent() {
    let folder = Folder::new();
    record(&folder, &["-o", "one.trace"], None, |_, _| {});
    let expected = formulas(&folder, &["one.trace"]);
    assert!(expected.iter().any(|line| line.contains("if size > 200000")), "{expected:#?}");

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    folder.write("cert.pem", identity.cert.pem());
    folder.write("key.pem", identity.signing_key.serialize_pem());
    let collect = |address: &str| {
        let tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
        collector(&folder, "right", &[["-o", "both.trace", "--listen", address], tls].concat())
    };
    let mut collector = Some(collect("127.0.0.1:0"));
    let address = collector.as_ref().unwrap().address().to_owned();
    let [by_grpc, by_http] = ["", "/v1/traces"].map(|path| format!("https://{address}{path}"));
    let secure = ["--otlp-ca", "cert.pem", "--otlp-token-env", "TOKEN", "--otlp"];
    let near = [&secure[..], &[&by_grpc, "--metrics", "127.0.0.1:0", "-o", "near.trace"]].concat();
    let far = [&secure[..], &[&by_http, "-o", "far.trace"]].concat();
    let said = record(&folder, &near, Some(&far), |nth, agent| match nth {
        15 => {
            wait_until(|| metric(agent, "seffer_otlp_sent_calls_total") > 0);
            collector = None;
        }
        30 => {
            wait_until(|| metric(agent, "seffer_otlp_waiting_calls") > 0);
            assert_eq!(metric(agent, "seffer_calls_total{caller=\"\""), 30);
            collector = Some(collect(&address));
        }
        _ => {}
    });
    assert!(!said.concat().contains("did not reach"), "{said:?}");

    for traces in [&["both.trace"][..], &["far.trace", "near.trace"], &["both.trace", "near.trace"]]
    {
        assert_eq!(formulas(&folder, traces), expected, "{traces:?}");
    }
    assert_eq!(calls(&folder, "both.trace"), calls(&folder, "one.trace"));
}

#[test]
fn calls_go_on_while_the_collector_refuses_and_the_loss_is_stated() {
    let folder = Folder::new();
    let collector =
        collector(&folder, "another", &["-o", "calls.trace", "--listen", "127.0.0.1:0"]);
    let flags = ["--otlp", collector.address(), "--otlp-token-env", "TOKEN"];
    let said = record(&folder, &flags, None, |_, _| {}).remove(0);
    assert!(said.contains("UNAUTHENTICATED"), "{said}");
    assert!(said.contains("calls did not reach the OTLP receiver"), "{said}");
    assert_eq!(calls(&folder, "calls.trace"), 0);
}
