//! Calls that are exported by OTLP.

use std::convert::Infallible;

use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use seffer_agent::{Destination, ExportCounts, Options};

use crate::rig::*;

#[tokio::test]
async fn a_receiver_may_close_the_connection_after_each_request() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/traces", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let accept = hyper::service::service_fn(|request: http::Request<_>| async {
            hyper::body::Incoming::collect(request.into_body()).await.unwrap();
            Ok::<_, Infallible>(http::Response::new(String::new()))
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server.keep_alive(false);
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(server.serve_connection(TokioIo::new(socket), accept));
        }
    });
    let options = Options::default().send_to(Destination::new(&url, None).ok());
    let mut rig = Rig::with("", options, None).await;
    rig.service.complete(rig.call().await).await;
    assert_eq!(rig.stop().await.1.sending, Some(ExportCounts { sent: 1, waiting: 0, lost: 0 }));
}
