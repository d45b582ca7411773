//! Splits a file of protobuf-JSON requests.

use anyhow::{Result, bail};
use serde_json::Value;

/// Each JSON value, with the line on which it starts. A value may span several lines.
pub(super) fn split(text: &str) -> Result<Vec<(usize, &str)>> {
    let mut requests = Vec::new();
    let mut rest = text;
    let mut line = 1;
    loop {
        let trimmed = rest.trim_start();
        line += rest[..rest.len() - trimmed.len()].matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(trimmed).into_iter::<Value>();
        match values.next() {
            None => return Ok(requests),
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                let text = error.to_string();
                let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
                let position =
                    format!("line {}, column {}", line + error.line() - 1, error.column());
                bail!("line {line}: the request is not JSON: {cause} at {position}");
            }
        }
        let (request, after) = trimmed.split_at(values.byte_offset());
        requests.push((line, request));
        line += request.matches('\n').count();
        rest = after;
    }
}
