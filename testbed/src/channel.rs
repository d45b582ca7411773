//! The way to a service, in gRPC or in HTTP.

use std::io;
use std::time::Duration;

use ::http::HeaderMap;
use bytes::Bytes;
use seffer_agent::Endpoint;
use seffer_proto::Status;
use tokio::time::timeout;

use crate::{Error, grpc, http};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The URI and the headers that all calls of one method share.
pub(crate) type RequestHead = ::http::Request<()>;

/// How a call ended.
#[derive(Clone, Debug)]
pub(crate) struct CallResult {
    pub(crate) status: Status,
    /// What the service said about an error, or what went wrong on the way.
    pub(crate) message: String,
    /// Whether the time was up before the service had answered.
    pub(crate) timed_out: bool,
    /// Whether an HTTP connection ended before the reply did.
    pub(crate) was_cut_off: bool,
}

pub(crate) struct Channel {
    pub(crate) endpoint: Endpoint,
    transport: Transport,
}

enum Transport {
    Grpc(grpc::Connection),
    Http(http::Pool),
}

impl CallResult {
    pub(crate) fn new(status: Status, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), timed_out: false, was_cut_off: false }
    }
}

impl Channel {
    /// Connects in the protocol of `method`.
    pub(crate) async fn connect(endpoint: &Endpoint, method: &str) -> Result<Self, Error> {
        let transport = reach(endpoint, async {
            Ok(match http::route(method) {
                Some(_) => Transport::Http(http::Pool::connect(endpoint).await?),
                None => Transport::Grpc(grpc::Connection::open(endpoint).await?),
            })
        });
        Ok(Self { transport: transport.await?, endpoint: endpoint.clone() })
    }

    pub(crate) fn head(&self, method: &str, metadata: &HeaderMap) -> Result<RequestHead, Error> {
        let mut head = match self.transport {
            Transport::Grpc(_) => grpc::head(&self.endpoint, method)?,
            Transport::Http(_) => RequestHead::default(),
        };
        head.headers_mut().extend(metadata.clone());
        Ok(head)
    }

    /// Sends a request and reads the reply to its end, within the time `limit`.
    pub(crate) async fn call(
        &self,
        head: &RequestHead,
        request: Bytes,
        limit: Duration,
    ) -> CallResult {
        let exchange = async {
            match &self.transport {
                Transport::Grpc(connection) => connection.exchange(head, request).await,
                Transport::Http(pool) => pool.exchange(head.headers(), request).await,
            }
        };
        let Ok(result) = timeout(limit, exchange).await else {
            let late = CallResult::new(Status::DEADLINE_EXCEEDED, "no answer in time");
            return CallResult { timed_out: true, ..late };
        };
        let was_cut_off = matches!(self.transport, Transport::Http(_));
        result.unwrap_or_else(|cause| CallResult {
            was_cut_off,
            ..CallResult::new(Status::UNAVAILABLE, cause)
        })
    }
}

/// Runs an `attempt` to connect to `endpoint`, within a time limit.
pub(crate) async fn reach<T>(
    endpoint: &Endpoint,
    attempt: impl Future<Output = io::Result<T>>,
) -> Result<T, Error> {
    let late = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "no answer in 10 s"));
    let result = timeout(CONNECT_TIMEOUT, attempt).await.unwrap_or_else(late);
    result.map_err(|cause| Error::Unreachable(endpoint.to_string(), cause))
}
