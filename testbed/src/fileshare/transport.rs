//! Unary gRPC on loopback, without tonic's default limit of 4 MiB for a message.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};

use prost::Message;
use tokio::task::JoinHandle;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{self, Channel, Endpoint};
use tonic::{Request, Response, Status, client, server};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::Error;

/// A free port that nothing serves yet.
#[derive(Debug)]
pub struct Socket {
    /// Where it will listen.
    pub address: SocketAddr,
    incoming: TcpIncoming,
}

/// A running server. It stops accepting connections when it is dropped.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) address: SocketAddr,
    task: JoinHandle<Result<(), transport::Error>>,
}

/// A connection to a service, or to a tap in front of it.
#[derive(Debug)]
pub struct Client {
    pub(super) address: SocketAddr,
    channel: Channel,
}

impl Socket {
    /// Takes any free port. This needs a tokio runtime.
    pub fn bind() -> Result<Self, Error> {
        let failed = |cause| Error::cannot("listen on", "a loopback port", cause);
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).map_err(failed)?;
        let address = incoming.local_addr().map_err(failed)?;
        Ok(Self { address, incoming: incoming.with_nodelay(Some(true)) })
    }

    /// Answers the calls of `method` with `handler`, and all others with `UNIMPLEMENTED`.
    pub(super) fn serve<In, Out, Handler, Reply>(self, method: &str, handler: Handler) -> Server
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
        Handler: Fn(Request<In>) -> Reply + Clone + Send + 'static,
        Reply: Future<Output = tonic::Result<Response<Out>>> + Send,
    {
        let path = format!("/{method}");
        let service = service_fn(move |call: http::Request<_>| {
            let is_served = call.uri().path() == path;
            let handler = service_fn(handler.clone());
            async move {
                if !is_served {
                    return Ok::<_, Infallible>(Status::unimplemented("").into_http());
                }
                let grpc = server::Grpc::new(ProstCodec::<Out, In>::default());
                Ok(grpc.max_decoding_message_size(usize::MAX).unary(handler, call).await)
            }
        });
        let server = transport::Server::builder().serve_with_incoming(service, self.incoming);
        Server { address: self.address, task: tokio::spawn(server) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Client {
    /// Connects at the first call, so nothing has to listen yet. This needs a tokio runtime.
    pub fn new(address: SocketAddr) -> Self {
        // A URI cannot hold an IPv6 scope, and loopback needs none.
        let uri = format!("http://{}", SocketAddr::new(address.ip(), address.port()));
        Self { address, channel: Endpoint::from_shared(uri).expect("a valid URI").connect_lazy() }
    }

    pub(super) async fn call<Out: Message + Default + 'static>(
        &self,
        method: &str,
        request: Request<impl Message + 'static>,
    ) -> tonic::Result<Out> {
        let path = format!("/{method}").parse().expect("a method's name is a valid path");
        let mut grpc = client::Grpc::new(self.channel.clone());
        grpc = grpc.max_decoding_message_size(usize::MAX);
        grpc.ready().await.map_err(|cause| Status::unknown(cause.to_string()))?;
        Ok(grpc.unary(request, path, ProstCodec::default()).await?.into_inner())
    }
}
