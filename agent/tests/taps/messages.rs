//! Any bytes pass as they are, and are recorded as far as they can be read.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use seffer_proto::Value;

use crate::rig::*;

/// The content of [`MESSAGE`].
const PLAIN: &[u8] = b"\x0a\x03abc";

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// Sends `body` each way in frames of `chunk` bytes, and returns the recorded messages.
async fn pass(headers: &[(&str, &str)], body: &[u8], chunk: usize) -> Vec<Value> {
    let mut rig = Rig::new("").await;
    let send = |stream: &mut h2::SendStream<Bytes>| {
        for chunk in body.chunks(chunk) {
            stream.send_data(Bytes::copy_from_slice(chunk), false).unwrap();
        }
    };
    let mut call = rig.client(FRONT).await.open("t.S/Chat", headers);
    send(&mut call.body);
    call.body.send_data(Bytes::new(), true).unwrap();

    let mut incoming = rig.service.next().await;
    assert!(read_all(incoming.request.body_mut()).await == body);
    let mut replies = incoming.respond.send_response(head(200, headers), false).unwrap();
    send(&mut replies);
    replies.send_trailers(trailers(Status::OK)).unwrap();
    assert!(call.outcome().await == (body.to_vec(), Status::OK));

    let call = rig.recording().await.calls.remove(0);
    assert_eq!(call.request, call.reply);
    call.request.as_message().unwrap().field("messages").unwrap().as_list().unwrap().items.clone()
}

#[tokio::test]
async fn messages_are_found_wherever_frames_end() {
    let body = [&MESSAGE[..], &framed(0, b""), &framed(0, b"\x0a\x7f"), &MESSAGE, &MESSAGE[..8]];
    let expected = [decoded(5, "abc"), decoded(0, ""), opaque(2), decoded(5, "abc"), opaque(3)];
    for chunk in [1, 3, 11, 100] {
        assert_eq!(pass(&[], &body.concat(), chunk).await, expected, "in chunks of {chunk}");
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
        assert_eq!(
            recorded,
            [decoded(5, "abc"), decoded(5, "abc"), opaque(8), decoded(5, "abc")],
            "{codec}"
        );
    }
}

#[tokio::test]
async fn each_direction_names_its_own_codec() {
    let mut rig = Rig::new("").await;
    let call = rig.client(FRONT).await.call("t.S/Call", &[("grpc-encoding", "zstd")]);
    let head = head(200, &[("grpc-encoding", "gzip")]);
    let mut replies = rig.service.next().await.respond.send_response(head, false).unwrap();
    replies.send_data(framed(1, &gzip(PLAIN)).into(), false).unwrap();
    replies.send_trailers(trailers(Status::OK)).unwrap();
    call.outcome().await;
    assert_eq!(rig.recording().await.calls[0].reply, decoded(5, "abc"));
}

#[tokio::test]
async fn unknown_codecs_and_content_types_pass_and_are_measured() {
    let body = [framed(1, b"snappy"), framed(0, PLAIN)].concat();
    assert_eq!(
        pass(&[("grpc-encoding", "snappy")], &body, 100).await,
        [opaque(6), decoded(5, "abc")]
    );
    assert_eq!(pass(&[], &body, 100).await, [opaque(6), decoded(5, "abc")]);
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
    assert_eq!(recorded, [opaque(packed.len()), decoded(5, "abc")]);
}

#[tokio::test]
async fn a_message_of_many_windows_is_decoded_as_it_passes() {
    let body = framed(0, &[&b"\x0a\x80\x80\x80\x04"[..], &vec![b'a'; 8 << 20]].concat());
    assert_eq!(pass(&[], &body, 1 << 20).await, [decoded((8 << 20) + 5, &"a".repeat(8 << 20))]);
}
