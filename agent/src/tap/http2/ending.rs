//! The ways in which a call can end, and the gRPC status that its caller reads from each.

use h2::Reason;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use seffer_proto::Status;

use super::pump::LastFrame;
use crate::UPSTREAM_UNREACHABLE;

static GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
static GRPC_MESSAGE: HeaderName = HeaderName::from_static("grpc-message");

/// How a call ends. The caller has not been told yet.
pub(super) enum Ending {
    /// The whole reply is one frame of headers.
    TrailersOnly(Response<()>),
    /// The reply's body ends with this frame.
    Body(LastFrame),
    /// The service reset the stream, or went away without having begun the call.
    Reset(Reason),
    /// The service could not be reached, or its connection broke.
    Unavailable(String),
    /// The caller reset the stream, or its connection broke.
    Cancelled,
}

impl Ending {
    /// The status by the rules of gRPC over HTTP/2, given the reply's HTTP status.
    pub(super) fn status(&self, http_status: StatusCode) -> Status {
        let stated = match self {
            Self::TrailersOnly(head) => head.headers().get(&GRPC_STATUS),
            Self::Body(LastFrame::Trailers(trailers)) => trailers.get(&GRPC_STATUS),
            Self::Body(LastFrame::Data(_)) => None,
            Self::Cancelled | Self::Reset(Reason::CANCEL) => return Status::CANCELLED,
            Self::Unavailable(_) | Self::Reset(Reason::REFUSED_STREAM) => {
                return Status::UNAVAILABLE;
            }
            Self::Reset(Reason::ENHANCE_YOUR_CALM) => return Status::RESOURCE_EXHAUSTED,
            Self::Reset(Reason::INADEQUATE_SECURITY) => return Status::PERMISSION_DENIED,
            Self::Reset(_) => return Status::INTERNAL,
        };
        match stated.and_then(|code| code.to_str().ok()?.parse().ok()).map(Status) {
            Some(status) if status != Status::OK || http_status == StatusCode::OK => status,
            _ => Status::of_http(http_status.as_u16()),
        }
    }
}

/// The trailers of a call whose service could not be reached.
pub(super) fn unavailable_trailers(cause: &str) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert(&GRPC_STATUS, Status::UNAVAILABLE.0.into());
    // gRPC requires all other characters to be percent-encoded.
    let plain = cause.replace(|letter| !matches!(letter, ' '..='$' | '&'..='~'), "?");
    if let Ok(message) = HeaderValue::try_from(format!("{UPSTREAM_UNREACHABLE}: {plain}")) {
        trailers.insert(&GRPC_MESSAGE, message);
    }
    trailers
}
