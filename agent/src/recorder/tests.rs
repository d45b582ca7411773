use std::io::{self, Write};
use std::sync::{Arc, mpsc};

use seffer_proto::wire::Digest;
use seffer_proto::{Side, Status};
use seffer_trace::Recording;

use super::*;
use crate::Error;

/// A file on a disk with room for `capacity` bytes.
#[derive(Clone, Default)]
struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

impl Disk {
    fn resize(&self, capacity: usize) {
        self.0.lock().unwrap().1 = capacity;
    }

    fn read(&self) -> Recording {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.0.lock().unwrap().0).unwrap();
        Recording::read(file.path()).unwrap()
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (content, capacity) = &mut *self.0.lock().unwrap();
        match bytes.len().min(*capacity - content.len()) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            count => content.write(&bytes[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn recorder() -> Arc<Recorder> {
    let recorder = Recorder::new(&Config::single("a:1", "b:1", "B").unwrap(), &Options::default());
    recorder.declare_route(Route::new(0, "t.S/Call".into()));
    Arc::new(recorder)
}

fn start(recorder: &Recorder) -> CallRecorder<'_> {
    recorder.start(CallInfo::default())
}

/// Records ten calls, of which the last ones do not fit on the disk.
fn full_disk() -> (Arc<Recorder>, Disk, Writer) {
    let recorder = recorder();
    let disk = Disk::default();
    for _call in 0..10 {
        start(&recorder).end(Status::OK);
    }
    disk.resize(recorder.lock().encoder.backlog() - 30);
    let (warn, warnings) = mpsc::channel();
    let warn = Arc::new(move |text: &str| drop(warn.send(text.to_owned())));
    let output =
        Output { file: Box::new(disk.clone()), path: "calls.trace".into(), queue: None, warn };
    let writer = Writer::spawn(recorder.clone(), output);
    assert!(warnings.recv().unwrap().starts_with("cannot write calls.trace"));
    (recorder, disk, writer)
}

#[test]
fn calls_that_find_no_room_are_counted_in_a_gap() {
    let (recorder, disk, mut writer) = full_disk();
    let mut talkative = start(&recorder);
    let quiet = start(&recorder);
    while talkative.is_kept() {
        talkative.message(Side::Request, Digest { size: 0, compressed_size: None, fields: None });
    }
    assert_eq!(recorder.counts()[0].lost, 1);
    start(&recorder).end(Status::OK);
    quiet.end(Status::OK);
    talkative.end(Status::OK);
    disk.resize(usize::MAX);
    writer.finish().unwrap();

    let Recording { calls, gaps, problems, .. } = disk.read();
    assert_eq!((calls.len(), gaps.len(), gaps[0].lost, problems.len()), (11, 1, 2, 0));
    assert!(calls[9].end <= gaps[0].start && gaps[0].start <= calls[10].start);
    assert!(calls[10].end <= gaps[0].end);
}

#[test]
fn a_disk_that_stays_full_leaves_a_readable_trace() {
    let (_, disk, mut writer) = full_disk();
    assert!(matches!(writer.finish(), Err(Error::Write { missing: 10, .. })));
    let recording = disk.read();
    assert!((5..10).contains(&recording.calls.len()));
    assert!(recording.problems[0].contains("is cut off"));
}

#[test]
fn two_runs_use_different_ids() {
    assert_ne!(start(&recorder()).id(), start(&recorder()).id());
}
