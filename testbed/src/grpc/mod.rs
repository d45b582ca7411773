//! gRPC for any schema, directly on HTTP/2. Messages are plain bytes here.

mod client;
mod server;

use bytes::{Bytes, BytesMut};
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use seffer_proto::wire::frame::{self, PREFIX_BYTES};
use seffer_proto::{Schema, Value};

pub(crate) use client::{Connection, head};
pub(crate) use server::{Reply, Service, serve};

/// This window is wide enough that flow control does not slow a large message on a fast network.
const WINDOW: u32 = 8 << 20;

/// Joins `messages` into the body of a call, each behind its prefix.
pub(crate) fn join(messages: &[Vec<u8>]) -> Bytes {
    let size = messages.iter().map(|message| PREFIX_BYTES + message.len()).sum();
    let mut body = Vec::with_capacity(size);
    for message in messages {
        body.extend_from_slice(&frame::prefix(message.len() as u32));
        body.extend_from_slice(message);
    }
    body.into()
}

/// Takes the first message off `body`, if all of it is there.
pub(crate) fn take_message(body: &mut BytesMut) -> Option<Bytes> {
    let length = frame::message_length(body.first_chunk()?) as usize;
    let is_whole = body.len() - PREFIX_BYTES >= length;
    is_whole.then(|| body.split_to(PREFIX_BYTES + length).freeze().split_off(PREFIX_BYTES))
}

/// Makes the body of a call that has the characterisation `value` and random content.
pub(crate) fn encode(schema: &Schema, message: &str, value: &Value, rng: &mut Pcg64Mcg) -> Bytes {
    join(&schema.encode(message, value, &mut |content| rng.fill_bytes(content)))
}
