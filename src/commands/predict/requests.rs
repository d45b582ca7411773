//! Splits a file of protobuf-JSON requests.

use anyhow::{Result, bail};
use serde_json::Value;

/// Each JSON value with the line on which it starts; one may also span lines, as tools print it.
pub(super) fn split(text: &str) -> Result<Vec<(usize, &str)>> {
    let (mut requests, mut rest, mut line) = (Vec::new(), text, 1);
    loop {
        let trimmed = rest.trim_start();
        line += rest[..rest.len() - trimmed.len()].matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(trimmed).into_iter::<Value>();
        match values.next() {
            None => return Ok(requests),
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                let (cause, at) = (error.to_string(), line + error.line() - 1);
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
                bail!(
                    "line {line}: the request is not JSON: {cause} at line {at}, column {}",
                    error.column()
                );
            }
        }
        let (request, after) = trimmed.split_at(values.byte_offset());
        requests.push((line, request));
        (rest, line) = (after, line + request.matches('\n').count());
    }
}
