//! Opens traces of either form, alone or several as one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use seffer_proto::Name;
use seffer_trace::file::Scanner;
use seffer_trace::merge::{self, Outline};
use seffer_trace::{Form, Gap, Reader, TraceError};

use crate::assemble::TraceBuilder;
use crate::collected::{self, CollectedRecord};
use crate::pipeline::Store;

/// Why traces cannot be opened together.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum OpenError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(
        "cannot join the calls of {name} in {}: {cause}; set TMPDIR to a folder with room",
        std::env::temp_dir().display()
    )]
    Merge { name: String, cause: io::Error },
    #[error(
        "{} and {} hold spans of the same requests, which would count twice; name one of them, or import all spans with one command",
        paths[0].display(), paths[1].display()
    )]
    Overlap { paths: [PathBuf; 2] },
}

/// Divides `paths` into the groups that were recorded side by side, and that [`open`] reads as one.
pub fn groups<'a>(paths: &[&'a Path]) -> Result<Vec<Vec<&'a Path>>, OpenError> {
    if paths.len() == 1 {
        return Ok(vec![paths.to_vec()]);
    }
    let mut outlines = Vec::new();
    for path in paths {
        let outline = outline(Scanner::open(path)?).map_err(TraceError::io(path))?;
        if let Some(earlier) = outlines.iter().position(|earlier| outline.duplicates(earlier)) {
            return Err(OpenError::Overlap { paths: [paths[earlier].into(), path.into()] });
        }
        outlines.push(outline);
    }
    let paths_of = |group: Vec<usize>| group.into_iter().map(|at| paths[at]).collect();
    Ok(merge::groups(&outlines).into_iter().map(paths_of).collect())
}

fn outline(trace: Scanner) -> io::Result<Outline> {
    let form = trace.form();
    let mut outline = Outline::new(form);
    trace.scan(|records, _| {
        if form == Form::Calls {
            return Ok(outline.add_events(records).is_ok());
        }
        let Ok(records) = collected::read(records) else { return Ok(false) };
        for record in records {
            match record {
                CollectedRecord::Span(span) => outline.add_request(span.trace_id(), span.end),
                CollectedRecord::Batch(batch) => outline.add_batch(batch),
                CollectedRecord::Name(..) => {}
            }
        }
        Ok(true)
    })?;
    Ok(outline)
}

/// Opens one trace, or a [group](groups) of them as one. Unless that is a single trace of calls, it
/// is merged into a temporary file first. A call that two taps saw is then read once.
pub fn open(paths: &[&Path]) -> Result<Reader, OpenError> {
    open_all(paths.iter().map(|path| Scanner::open(path)).collect::<Result<_, _>>()?)
}

/// Opens a trace from a file that is open at its first byte. Messages call the file `path`.
pub fn open_file(file: File, path: &Path) -> Result<Reader, OpenError> {
    open_all(vec![Scanner::new(file, path)?])
}

fn open_all(mut traces: Vec<Scanner>) -> Result<Reader, OpenError> {
    if traces.len() == 1 && traces[0].form() == Form::Calls {
        return Ok(Reader::new(traces.remove(0), Vec::new(), Vec::new())?);
    }
    let names: Vec<_> = traces.iter().map(|trace| trace.path().display().to_string()).collect();
    let name = names.join(" + ");
    match merge_traces(traces) {
        Ok((file, problems, gaps)) => {
            Ok(Reader::new(Scanner::new(file, name.as_ref())?, problems, gaps)?)
        }
        Err(cause) => Err(OpenError::Merge { name, cause }),
    }
}

/// Returns the merged file, and the warnings and gaps that result from damage to `traces`.
fn merge_traces(traces: Vec<Scanner>) -> io::Result<(File, Vec<String>, Vec<Gap>)> {
    let mut builder = TraceBuilder::default();
    let mut problems = Vec::new();
    let mut losses = Vec::new();
    for trace in traces {
        problems.extend(match trace.form() {
            Form::Calls => builder.recordings.add_trace(trace)?,
            Form::Collected => add_collected(trace, &mut builder, &mut losses)?,
        });
    }
    let gap = |((service, namespace), time): Loss| {
        Gap::new(None, builder.names.component(&service, namespace.as_deref()), time, 0)
    };
    let gaps = losses.into_iter().map(gap).collect();
    let mut file = tempfile::tempfile()?;
    builder.write(&mut file)?;
    file.rewind()?;
    Ok((file, problems, gaps))
}

/// The name and the namespace of a service.
type ServiceKey = (Name, Option<Name>);
/// An interval, in nanoseconds since 1970, in which spans of a service may be missing.
type Loss = (ServiceKey, Range<u64>);

/// Adds what can be read of a collected trace, and returns warnings about any damage to it.
///
/// A service sends its spans roughly in the order of their ends. So those that were lost lie between
/// its last block before the damage and its first one after it. Record batches need no such guess,
/// because they are numbered.
fn add_collected(
    trace: Scanner,
    builder: &mut TraceBuilder,
    losses: &mut Vec<Loss>,
) -> io::Result<Vec<String>> {
    let mut damaged_places = 0;
    // For each service, the time that its latest block covers, and `damaged_places` at that block.
    let mut latest = BTreeMap::new();
    let scan = trace.scan(|records, follows_damage| {
        damaged_places += u64::from(follows_damage);
        let Ok(records) = collected::read(records) else { return Ok(false) };
        let mut times = BTreeMap::new();
        for record in records {
            match record {
                CollectedRecord::Span(span) => {
                    builder.add_span(&span)?;
                    let own = span.start..span.end;
                    let time = times.entry((span.service, span.namespace)).or_insert(own.clone());
                    *time = hull(time, &own);
                }
                CollectedRecord::Batch(batch) => builder.recordings.add_batch(batch)?,
                CollectedRecord::Name(number, name) => {
                    builder.names.final_names.insert(number, name);
                }
            }
        }
        for (service, time) in times {
            let previous = latest.insert(service.clone(), (time.clone(), damaged_places));
            let (previous_time, previous_places) = previous.unwrap_or_default();
            if previous_places < damaged_places {
                losses.push((service, hull(&previous_time, &time)));
            }
        }
        Ok(true)
    })?;
    Ok(scan.problems)
}

fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
