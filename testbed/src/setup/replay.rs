//! Reads requests to replay, and returns the body of a call for each.
//!
//! Each line of a text is a request in JSON. A `.bin` file is one body as it is.

use std::io;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use seffer_files::text;
use seffer_proto::{JsonEncoder, Schema};

use super::Workload;
use crate::{Error, grpc, http};

type Bodies = Result<Vec<Bytes>, Error>;

pub(super) fn read_stdin(name: &Path, schema: &Schema, workload: &Workload) -> Bodies {
    encode_lines(name, text::read_from(io::stdin()), schema, workload)
}

pub(super) fn read_file(path: &Path, schema: &Schema, workload: &Workload) -> Bodies {
    if path.extension().is_none_or(|extension| extension != "bin") {
        return encode_lines(path, text::read(path), schema, workload);
    }
    let body = std::fs::read(path).map_err(|cause| Error::cannot("read", path.display(), cause))?;
    let body = Bytes::from(body);
    let mut rest = BytesMut::from(&body[..]);
    while grpc::take_message(&mut rest).is_some() {}
    let cause = match workload.template() {
        Some(_) if http::Request::from_bytes(&body).is_none() => {
            "holds no request that `explore` has saved"
        }
        None if !rest.is_empty() => {
            "holds no whole gRPC messages, each behind its five-byte prefix"
        }
        _ => return Ok(vec![body]),
    };
    Err(Error::Other(format!("{} {cause}", path.display())))
}

fn encode_lines(
    path: &Path,
    text: io::Result<String>,
    schema: &Schema,
    workload: &Workload,
) -> Bodies {
    let name = path.display();
    let text = text.map_err(|cause| Error::cannot("read", &name, cause))?;
    let encoder = JsonEncoder::new(schema, &workload.space.message)
        .map_err(|cause| Error::Other(format!("{name}: {cause}")))?;
    let encode = |line| match workload.template() {
        Some(template) => template.read(line).map(|request| request.to_bytes()),
        None => {
            encoder.encode(line).map(|messages| grpc::join(&messages)).map_err(|it| it.to_string())
        }
    };
    let mut bodies = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        bodies
            .push(encode(line).map_err(|cause| Error::Other(format!("{name}:{number}: {cause}")))?);
    }
    if bodies.is_empty() {
        return Err(Error::Other(format!("{name} has no request; write one JSON object per line")));
    }
    Ok(bodies)
}
