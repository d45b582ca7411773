//! One call to a reflection service, on which questions and answers take turns.

use std::fmt::Display;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::{HeaderMap, Request};
use prost::Message;
use seffer_proto::Status;

use super::Failure;
use super::messages::{Answer, Question};

/// All answers together; many times the largest schemas.
const MAX_BYTES: usize = 32 << 20;
/// A flag and a length.
const PREFIX_BYTES: usize = 5;

pub(super) struct Stream {
    questions: SendStream<Bytes>,
    response: ResponseFuture,
    /// There once the service has begun to answer.
    answers: Option<RecvStream>,
    unread: BytesMut,
    received: usize,
}

impl Stream {
    pub(super) async fn open(sender: SendRequest<Bytes>, uri: &str) -> Result<Self, Failure> {
        let request = Request::post(uri).header("content-type", "application/grpc");
        let request = request.header("te", "trailers").body(()).map_err(broken)?;
        let mut sender = sender.ready().await.map_err(broken)?;
        let (response, questions) = sender.send_request(request, false).map_err(broken)?;
        Ok(Self { questions, response, answers: None, unread: BytesMut::new(), received: 0 })
    }

    pub(super) async fn ask(&mut self, question: Question) -> Result<Answer, Failure> {
        let mut frame = vec![0];
        frame.put_u32(question.encoded_len() as u32);
        frame.extend(question.encode_to_vec());
        // If the service has ended the call, its reply tells why.
        let _ = self.questions.send_data(frame.into(), false);
        self.fill(PREFIX_BYTES).await?;
        let length = (&self.unread.split_to(PREFIX_BYTES)[1..]).get_u32() as usize;
        self.fill(length).await?;
        Answer::decode(self.unread.split_to(length)).map_err(broken)
    }

    /// Lets the call end well, so that the service logs no cancellation.
    pub(super) async fn close(mut self) {
        let _ = self.questions.send_data(Bytes::new(), true);
        let _ = self.fill(usize::MAX).await;
    }

    async fn fill(&mut self, bytes: usize) -> Result<(), Failure> {
        let answers = match &mut self.answers {
            Some(answers) => answers,
            None => {
                let (head, body) = (&mut self.response).await.map_err(broken)?.into_parts();
                if head.status.is_server_error() {
                    return Err(broken(head.status));
                }
                if body.is_end_stream() || head.status != 200 {
                    return Err(ended(&head.headers));
                }
                self.answers.insert(body)
            }
        };
        while self.unread.len() < bytes {
            let Some(data) = answers.data().await.transpose().map_err(broken)? else {
                return Err(ended(&answers.trailers().await.map_err(broken)?.unwrap_or_default()));
            };
            self.received += data.len();
            if self.received > MAX_BYTES {
                return Err(Failure::Refused(format!("more than {} MiB", MAX_BYTES >> 20)));
            }
            let _ = answers.flow_control().release_capacity(data.len());
            self.unread.put(data);
        }
        Ok(())
    }
}

/// Why a call has ended without an answer.
fn ended(trailers: &HeaderMap) -> Failure {
    let code = trailers.get("grpc-status").and_then(|code| code.to_str().ok()?.parse().ok());
    match code.map(Status) {
        Some(status @ Status::UNAVAILABLE) => broken(status),
        Some(Status::OK) | None => Failure::Refused("no answer".into()),
        Some(status) => Failure::Refused(status.to_string()),
    }
}

pub(super) fn broken(cause: impl Display) -> Failure {
    Failure::Broken(cause.to_string())
}
