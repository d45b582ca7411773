//! Any bytes pass as they are, and are recorded as far as they can be read.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::{Request, Response};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use seffer_proto::{Message, Value};

use crate::rig::*;

/// The content of [`MESSAGE`].
const PLAIN: &[u8] = b"\x0a\x03abc";

fn framed(flag: u8, content: &[u8]) -> Vec<u8> {
    [&[flag][..], &(content.len() as u32).to_be_bytes(), content].concat()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn decoded(size: u64, text: u64) -> Value {
    Value::Message(Message::new(size, vec![("text".into(), Value::Length(text))]))
}

fn opaque(size: usize) -> Value {
    Value::Message(Message::opaque(size as u64))
}

/// Sends `body` each way in frames of `piece` bytes, and returns the messages recorded of it.
async fn pass(headers: &[(&str, &str)], body: &[u8], piece: usize) -> Vec<Value> {
    let mut rig = Rig::new("").await;
    let (mut request, mut response) = (Request::post("http://shop/t.S/Chat"), Response::builder());
    for (name, value) in headers.iter().chain(&[("content-type", "application/grpc")]) {
        (request, response) = (request.header(*name, *value), response.header(*name, *value));
    }
    let mut client = rig.client(FRONT).await.0;
    let (reply, mut requests) = client.send_request(request.body(()).unwrap(), false).unwrap();
    let pieces = || body.chunks(piece).map(Bytes::copy_from_slice);
    pieces().for_each(|piece| requests.send_data(piece, false).unwrap());
    requests.send_data(Bytes::new(), true).unwrap();

    let mut incoming = rig.service.next().await;
    assert!(read_all(incoming.request.body_mut()).await == body);
    let mut replies = incoming.respond.send_response(response.body(()).unwrap(), false).unwrap();
    pieces().for_each(|piece| replies.send_data(piece, false).unwrap());
    replies.send_trailers(status(0)).unwrap();
    assert!(Outgoing { response: reply, body: requests }.outcome().await == (body.to_vec(), 0));

    let call = rig.stop().await.0.calls.remove(0);
    assert_eq!(call.request, call.reply);
    call.request.as_message().unwrap().field("messages").unwrap().as_list().unwrap().items.clone()
}

#[tokio::test]
async fn messages_are_found_wherever_frames_end() {
    let body = [&MESSAGE[..], &framed(0, b""), &framed(0, b"\x0a\x7f"), &MESSAGE, &MESSAGE[..8]];
    let expected = [decoded(5, 3), decoded(0, 0), opaque(2), decoded(5, 3), opaque(3)];
    for piece in [1, 3, 11, 100] {
        assert_eq!(pass(&[], &body.concat(), piece).await, expected, "in pieces of {piece}");
    }
}

#[tokio::test]
async fn each_compressed_message_is_inflated_on_its_own() {
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflate.write_all(PLAIN).unwrap();
    for (codec, packed) in [
        ("gzip", gzip(PLAIN)),
        ("deflate", deflate.finish().unwrap()),
        ("zstd", compress_to_vec(PLAIN, CompressionLevel::Fastest)),
    ] {
        let body =
            [framed(1, &packed), framed(0, PLAIN), framed(1, b"damaged!"), framed(1, &packed)];
        let recorded = pass(&[("grpc-encoding", codec)], &body.concat(), 7).await;
        assert_eq!(recorded, [decoded(5, 3), decoded(5, 3), opaque(8), decoded(5, 3)], "{codec}");
    }
}

#[tokio::test]
async fn each_direction_names_its_own_codec() {
    let mut rig = Rig::new("").await;
    let call = rig.client(FRONT).await.call("t.S/Call", &[("grpc-encoding", "zstd")]);
    let head = Response::builder().header("grpc-encoding", "gzip").body(()).unwrap();
    let mut replies = rig.service.next().await.respond.send_response(head, false).unwrap();
    replies.send_data(framed(1, &gzip(PLAIN)).into(), false).unwrap();
    replies.send_trailers(status(0)).unwrap();
    call.outcome().await;
    assert_eq!(rig.stop().await.0.calls[0].reply, decoded(5, 3));
}

#[tokio::test]
async fn unknown_codecs_and_content_types_pass_and_are_measured() {
    let body = [framed(1, b"snappy"), framed(0, PLAIN)].concat();
    assert_eq!(pass(&[("grpc-encoding", "snappy")], &body, 100).await, [opaque(6), decoded(5, 3)]);
    assert_eq!(pass(&[], &body, 100).await, [opaque(6), decoded(5, 3)]);
    assert_eq!(
        pass(&[("content-type", "application/grpc+json")], &MESSAGE, 100).await,
        [opaque(5)]
    );
}

#[tokio::test]
async fn a_message_that_inflates_past_the_cap_is_recorded_by_its_size_on_the_wire() {
    // A text of 65 MiB. zstd's frames may follow each other, which keeps this quick.
    let pack = |plain: &[u8]| compress_to_vec(plain, CompressionLevel::Fastest);
    let packed = [pack(b"\x0a\x80\x80\xc0\x20"), pack(&[b'a'; 1 << 20]).repeat(65)].concat();
    let body = [framed(1, &packed), MESSAGE.to_vec()].concat();
    let recorded = pass(&[("grpc-encoding", "zstd")], &body, 1 << 14).await;
    assert_eq!(recorded, [opaque(packed.len()), decoded(5, 3)]);
}

#[tokio::test]
async fn a_message_of_many_windows_is_decoded_as_it_passes() {
    let body = framed(0, &[&b"\x0a\x80\x80\x80\x04"[..], &vec![b'a'; 8 << 20]].concat());
    assert_eq!(pass(&[], &body, 1 << 20).await, [decoded((8 << 20) + 5, 8 << 20)]);
}
