use std::collections::HashSet;
use std::future::ready;
use std::sync::mpsc;

use prost::Message;
use seffer_proto::{JsonEncoder, Schema};
use tonic::{Code, Request, Response};

use super::backends::lzw;
use super::content::{TEXT_RATIO, content};
use super::messages::{Ack, Blob, Digest, FileType, Lookup};
use super::workload::{File, FileSpec};
use super::*;

const LARGE: usize = FileShare::LARGE;

fn file(kind: FileType, len: usize) -> File {
    File { kind, data: content(kind, len, 1), copyrighted: false }
}

/// Starts the business logic, and returns it with a client of it.
fn start(locate: impl FnMut(Backend) -> std::net::SocketAddr) -> (FileShare, Client) {
    let logic = FileShare::serve(Socket::bind().unwrap(), LARGE, locate);
    let client = Client::new(logic.address());
    (logic, client)
}

/// Uploads `files`, and counts the calls of each backend, in the order of [`Backend::ALL`].
async fn calls_for(files: Vec<File>) -> [u64; 6] {
    let backends = Backends::start().unwrap();
    let upload = Upload { files };
    let (_logic, client) = start(|backend| backends.address(backend));
    backends.register_copyrights(&upload);
    client.upload(&upload).await.unwrap();
    backends.state.lock().unwrap().calls
}

#[test]
fn the_methods_and_messages_are_those_of_the_proto_file() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/proto/fileshare.proto");
    let schema = Schema::load(&[path.into()], &[]).unwrap().schema;
    let mut methods = HashSet::from(Backend::ALL.map(Backend::method));
    methods.insert(FileShare::METHOD);
    assert_eq!(methods, schema.methods.keys().map(|method| &**method).collect());

    let types = vec![FileType::Compressed as i32, FileType::Text as i32];
    let upload = messages::Upload { files: vec!["a".into()], types }.encode_to_vec();
    for (name, json, encoded) in [
        ("Upload", r#"{"files": ["YQ=="], "types": ["COMPRESSED", "TEXT"]}"#, upload),
        ("Blob", r#"{"data": "YQ=="}"#, Blob { data: "a".into() }.encode_to_vec()),
        ("Digest", r#"{"digest": "YQ=="}"#, Digest { digest: "a".into() }.encode_to_vec()),
        ("Lookup", r#"{"found": true}"#, Lookup { found: true }.encode_to_vec()),
        ("Ack", "{}", Ack {}.encode_to_vec()),
    ] {
        let message = format!("fileshare.{name}");
        let encoder = JsonEncoder::new(&schema, &message).unwrap();
        assert_eq!(encoder.encode(json).unwrap(), [encoded]);
    }
}

#[tokio::test]
async fn the_size_after_compression_chooses_the_storage() {
    use FileType::{Compressed, Text};
    assert_eq!(calls_for(vec![file(Compressed, LARGE)]).await, [0, 1, 1, 1, 0, 1]);
    assert_eq!(calls_for(vec![file(Compressed, LARGE + 1)]).await, [0, 1, 1, 1, 1, 0]);
    assert_eq!(calls_for(vec![file(Text, 300_000)]).await, [1, 1, 1, 1, 0, 1]);
    assert_eq!(calls_for(vec![file(Text, 600_000)]).await, [1, 1, 1, 1, 1, 0]);
}

#[tokio::test]
async fn repeated_and_copyrighted_files_are_not_stored() {
    let [text, noise] = [FileType::Text, FileType::Compressed].map(|kind| file(kind, 900));
    assert_eq!(calls_for(vec![text.clone(), text.clone()]).await, [2, 2, 2, 1, 0, 1]);
    let protected = [text, noise].map(|file| File { copyrighted: true, ..file });
    assert_eq!(calls_for(protected.into()).await, [1, 2, 2, 2, 0, 0]);
}

#[tokio::test]
async fn messages_may_pass_four_megabytes() {
    let incompressible = File { kind: FileType::Text, ..file(FileType::Compressed, 4_300_000) };
    assert_eq!(calls_for(vec![incompressible]).await, [1, 1, 1, 1, 1, 0]);
}

#[tokio::test]
async fn baggage_is_handed_on() {
    let backends = Backends::start().unwrap();
    let (sender, received) = mpsc::channel();
    let hashing = Socket::bind().unwrap().serve(Backend::Hashing.method(), move |request| {
        sender.send(Request::<Blob>::metadata(&request).clone()).unwrap();
        ready(Ok(Response::new(Digest::default())))
    });
    let (_logic, client) = start(|backend| match backend {
        Backend::Hashing => hashing.address,
        other => backends.address(other),
    });
    let mut request = Request::new(Upload { files: vec![file(FileType::Text, 9)] }.request());
    for entry in ["user=1", "seffer=7"] {
        request.metadata_mut().append("baggage", entry.parse().unwrap());
    }
    client.call::<Ack>(FileShare::METHOD, request).await.unwrap();
    let metadata = received.try_recv().unwrap();
    assert_eq!(Vec::from_iter(metadata.get_all("baggage")), ["user=1", "seffer=7"]);
}

#[tokio::test]
async fn a_file_without_a_type_is_refused() {
    let backends = Backends::start().unwrap();
    let (_logic, client) = start(|backend| backends.address(backend));
    let request = Request::new(messages::Upload { files: vec!["text".into()], types: vec![] });
    let reply = client.call::<Ack>(FileShare::METHOD, request).await;
    assert_eq!(reply.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn a_failing_backend_fails_the_upload() {
    let backends = Backends::start().unwrap();
    let (_logic, client) = start(|_| backends.address(Backend::SmallStorage));
    let error = client.upload(&Workload::new(1).upload()).await.unwrap_err();
    assert!(error.to_string().contains("Unimplemented"), "{error}");
}

#[test]
fn text_shrinks_to_a_steady_ratio() {
    for len in [30_000, 100_000, 600_000] {
        let ratio = lzw(&file(FileType::Text, len).data).len() as f64 / len as f64;
        assert!((ratio / TEXT_RATIO - 1.0).abs() < 0.05, "{len} bytes shrink to {ratio}");
    }
}

#[test]
fn a_seed_fixes_the_uploads_and_their_encoding() {
    let [first, again, other] = [1, 1, 2].map(|seed| Workload::new(seed).upload_of(3));
    assert!(first == again && first != other);
    assert_eq!(first.files.len(), 3);
    assert!(messages::Upload::decode(&first.encode()[..]).unwrap() == first.request());
}

/// The distinct files in the first `uploads`, and the number of all their files.
fn fresh_files(seed: u64, uploads: usize) -> (Vec<FileSpec>, usize) {
    let mut workload = Workload::new(seed);
    let mut files = Vec::new();
    for _ in 0..uploads {
        files.extend((0..workload.file_count()).map(|_| workload.next_file()));
    }
    let all = files.len();
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.seed));
    (files, all)
}

#[test]
fn nineteen_uploads_show_every_path_and_confine_the_threshold() {
    for seed in 0..500 {
        let (fresh, all) = fresh_files(seed, 19);
        assert!(all - fresh.len() >= 3, "seed {seed}");
        assert!(fresh.iter().filter(|file| file.copyrighted).count() >= 2, "seed {seed}");
        for (kind, ratio) in [(FileType::Text, TEXT_RATIO), (FileType::Compressed, 1.0)] {
            let stored = fresh.iter().filter(|file| file.kind == kind && !file.copyrighted);
            let gaps: Vec<_> = stored.map(|file| file.len as f64 * ratio - LARGE as f64).collect();
            assert!(gaps.iter().any(|gap| (-45_000.0..0.0).contains(gap)), "seed {seed}");
            assert!(gaps.iter().any(|gap| (0.0..45_000.0).contains(gap)), "seed {seed}");
        }
    }
}

#[test]
fn one_file_in_eleven_is_a_repeat_and_few_are_copyrighted() {
    let (fresh, all) = fresh_files(1, 2000);
    let copyrighted = fresh.iter().filter(|file| file.copyrighted).count();
    assert!((1.0 - fresh.len() as f64 / all as f64 - 1.0 / 11.0).abs() < 0.001);
    assert!((copyrighted as f64 / fresh.len() as f64 - 0.0625).abs() < 0.001);
}
