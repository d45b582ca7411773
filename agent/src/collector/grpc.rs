//! OTLP over gRPC.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use http_body_util::Full;
use hyper::body::Incoming;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use seffer_spans::Encoding;
use tonic::body::Body;
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder};
use tonic::server::Grpc;
use tonic::{Code, Request, Response, Status};
use tonic_prost::ProstEncoder;

use super::receiver::{MAX_REQUEST, Receiver, Refusal};
use crate::exporter::EXPORT_METHOD;

pub(super) async fn answer(
    receiver: Arc<Receiver>,
    request: http::Request<Incoming>,
) -> http::Response<Body> {
    if request.uri().path() != EXPORT_METHOD {
        return Status::unimplemented("seffer collects traces only").into_http();
    }
    let store = tower::service_fn(|request: Request<Bytes>| async {
        let received = receiver.clone().receive(request.into_inner(), Encoding::Protobuf, false);
        received.await.map(Response::new).map_err(|refusal| refuse(&receiver, &refusal))
    });
    let export = async {
        receiver.authenticate(request.headers())?;
        let mut grpc = Grpc::new(Undecoded)
            .accept_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(MAX_REQUEST);
        let (head, body) = request.into_parts();
        let (body, _permit) = receiver.read(body).await?;
        let response = grpc.unary(store, http::Request::from_parts(head, Full::new(body))).await;
        match Status::from_header_map(response.headers()) {
            Some(status) if status.code() == Code::OutOfRange => Err(Refusal::TooLarge),
            _ => Ok(response),
        }
    };
    export.await.unwrap_or_else(|refusal| refuse(&receiver, &refusal).into_http())
}

/// Counts a refusal, and returns its status. Senders retry only after `UNAVAILABLE`.
pub(super) fn refuse(receiver: &Receiver, refusal: &Refusal) -> Status {
    receiver.note_refusal(refusal);
    let code = match refusal {
        Refusal::Token => Code::Unauthenticated,
        Refusal::TooLarge => Code::ResourceExhausted,
        Refusal::Unsupported(_) | Refusal::Malformed(_) => Code::InvalidArgument,
        Refusal::Slow | Refusal::Unwritten(_) => Code::Unavailable,
    };
    Status::new(code, refusal.to_string())
}

/// A codec that leaves a request as bytes, to be read one span at a time. Decoding it whole would
/// take many times the memory.
struct Undecoded;

impl Codec for Undecoded {
    type Encode = ExportTraceServiceResponse;
    type Decode = Bytes;
    type Encoder = ProstEncoder<Self::Encode>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(source.copy_to_bytes(source.remaining())))
    }
}
