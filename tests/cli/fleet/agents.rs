use std::net::SocketAddr;

use seffer_testbed::fileshare::{Backend, Backends, Client, FileShare, PROTO, Workload};

use super::rig::{calls, http};
use crate::common::{Folder, Running};

const UPLOADS: usize = 40;

/// An agent, and the addresses of its taps. Each is given by its caller, callee and upstream.
fn agent(
    folder: &Folder,
    taps: &[(Option<&str>, &str, SocketAddr)],
    flags: &[&str],
) -> (Running, Vec<SocketAddr>) {
    let tap = |(caller, callee, upstream): &(Option<&str>, &str, SocketAddr)| {
        let caller = caller.map(|name| format!("caller = '{name}'")).unwrap_or_default();
        format!(
            "[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '{upstream}'\ncallee = '{callee}'\n{caller}\n"
        )
    };
    folder.write("fileshare.proto", PROTO);
    folder.write(
        "seffer.toml",
        format!("protos = ['fileshare.proto']\n{}", String::from_iter(taps.iter().map(tap))),
    );
    let agent = Running::of(
        folder.command(&[&["record", "seffer.toml"], flags].concat()).env("TOKEN", "right"),
    );
    let addresses = agent
        .said
        .split("listening on ")
        .skip(1)
        .map(|rest| rest.split(' ').next().unwrap().parse().unwrap());
    let addresses = addresses.collect();
    (agent, addresses)
}

/// Runs the case study with an agent beside the service, and with `far` one before the backends.
fn record(
    folder: &Folder,
    near: &[&str],
    far: Option<&[&str]>,
    mut before_upload: impl FnMut(usize, &Running),
) -> Vec<String> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let backends = Backends::start().unwrap();
    // The service and its agent each need the other's address, so a relay stands between them.
    let relay = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let mut upstreams = Backend::ALL.map(|backend| backends.address(backend)).to_vec();
    let taps = |caller, upstreams: &[SocketAddr]| {
        Vec::from_iter(
            Backend::ALL.iter().zip(upstreams).map(|(backend, at)| (caller, backend.name(), *at)),
        )
    };
    let far = far.map(|flags| {
        let far;
        (far, upstreams) = agent(folder, &taps(None, &upstreams), flags);
        far
    });
    let taps = [
        vec![(None, FileShare::NAME, relay.local_addr().unwrap())],
        taps(Some(FileShare::NAME), &upstreams),
    ]
    .concat();
    let (near, addresses) = agent(folder, &taps, near);
    let logic = FileShare::start(|wanted| {
        addresses[1 + Backend::ALL.iter().position(|backend| *backend == wanted).unwrap()]
    });
    let logic = logic.unwrap();
    let service = logic.address();
    runtime.spawn(async move {
        let (mut from, mut to) =
            (relay.accept().await?.0, tokio::net::TcpStream::connect(service).await?);
        from.set_nodelay(true).and(to.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut from, &mut to).await
    });
    let (client, mut workload) = (Client::new(addresses[0]), Workload::new(1));
    for nth in 0..UPLOADS {
        before_upload(nth, &near);
        let upload = workload.upload();
        backends.register_copyrights(&upload);
        runtime.block_on(client.upload(&upload)).unwrap();
    }
    [near].into_iter().chain(far).map(|agent| agent.stop("INT").succeeds().stderr).collect()
}

/// All that a model of these traces says, but for times.
fn formulas(folder: &Folder, traces: &[&str]) -> Vec<String> {
    folder.run(&[&["learn", "-o", "model.json"], traces].concat()).succeeds();
    let shown = folder.run(&["show", "model.json"]).succeeds().stdout;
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
    page.lines()
        .find(|line| line.starts_with(name))
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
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
        let flags = [
            "collect",
            "-o",
            "both.trace",
            "--tls-cert",
            "cert.pem",
            "--tls-key",
            "key.pem",
            "--token-env",
            "TOKEN",
            "--listen",
            address,
        ];
        Running::of(folder.command(&flags).env("TOKEN", "right"))
    };
    let mut collector = Some(collect("127.0.0.1:0"));
    let address = collector.as_ref().unwrap().address().to_owned();
    let [by_grpc, by_http] = ["", "/v1/traces"].map(|path| format!("https://{address}{path}"));
    let secure = ["--otlp-ca", "cert.pem", "--otlp-token-env", "TOKEN", "--otlp"];
    let near = [&secure[..], &[&by_grpc, "--metrics", "127.0.0.1:0", "-o", "near.trace"]].concat();
    let far = [&secure[..], &[&by_http, "-o", "far.trace"]].concat();
    let until = |agent: &Running, name: &str| {
        let is_counted = |_| {
            metric(agent, name) > 0 || {
                std::thread::sleep(std::time::Duration::from_millis(20));
                false
            }
        };
        assert!((0..1000).any(is_counted), "{name}");
    };
    let said = record(&folder, &near, Some(&far), |nth, agent| match nth {
        15 => {
            until(agent, "seffer_otlp_sent_calls_total");
            collector = None;
        }
        30 => {
            until(agent, "seffer_otlp_waiting_calls");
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
    let flags = ["collect", "-o", "calls.trace", "--token-env", "TOKEN", "--listen", "127.0.0.1:0"];
    let collector = Running::of(folder.command(&flags).env("TOKEN", "another"));
    let said = record(
        &folder,
        &["--otlp", collector.address(), "--otlp-token-env", "TOKEN"],
        None,
        |_, _| {},
    )
    .remove(0);
    assert!(
        said.contains("UNAUTHENTICATED") && said.contains("calls did not reach the OTLP receiver"),
        "{said}"
    );
    assert_eq!(calls(&folder, "calls.trace"), 0);
}
