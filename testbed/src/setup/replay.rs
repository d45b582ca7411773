//! Reads requests to replay, and returns the body of a call for each.
//!
//! Each line of a text is a request in protobuf's JSON form. A `.bin` file is one body as it is.

use std::io;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use seffer_files::text;
use seffer_proto::{JsonEncoder, Schema};

use crate::{Error, grpc};

type Bodies = Result<Vec<Bytes>, Error>;

pub(super) fn read_stdin(name: &Path, schema: &Schema, message: &str) -> Bodies {
    encode_lines(name, text::read_from(io::stdin()), schema, message)
}

pub(super) fn read_file(path: &Path, schema: &Schema, message: &str) -> Bodies {
    if path.extension().is_none_or(|extension| extension != "bin") {
        return encode_lines(path, text::read(path), schema, message);
    }
    let body = std::fs::read(path).map_err(|cause| Error::cannot("read", path.display(), cause))?;
    let mut rest = BytesMut::from(&body[..]);
    while grpc::take_message(&mut rest).is_some() {}
    if !rest.is_empty() {
        let cause = "holds no whole gRPC messages, each behind its five-byte prefix";
        return Err(Error::Other(format!("{} {cause}", path.display())));
    }
    Ok(vec![body.into()])
}

fn encode_lines(path: &Path, text: io::Result<String>, schema: &Schema, message: &str) -> Bodies {
    let name = path.display();
    let text = text.map_err(|cause| Error::cannot("read", &name, cause))?;
    let encoder = JsonEncoder::new(schema, message)
        .map_err(|cause| Error::Other(format!("{name}: {cause}")))?;
    let mut bodies = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let blame = |cause| Error::Other(format!("{name}:{number}: {cause}"));
        bodies.push(grpc::join(&encoder.encode(line).map_err(blame)?));
    }
    if bodies.is_empty() {
        return Err(Error::Other(format!("{name} has no request; write one JSON object per line")));
    }
    Ok(bodies)
}
