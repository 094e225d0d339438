//! Sends the program its response: one whole body, or a stream.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use loopscope_wire::Framing;
use tokio::sync::{mpsc, oneshot};

pub(super) struct Responder {
    response: Option<oneshot::Sender<Response>>,
    framing: Framing,
    /// Unbounded, so that a slow program cannot delay storing the reply, whose size is limited.
    chunks: Option<mpsc::UnboundedSender<io::Result<Bytes>>>,
}

impl Responder {
    pub fn new(response: oneshot::Sender<Response>, framing: Framing) -> Self {
        Self { response: Some(response), framing, chunks: None }
    }

    /// Whether the program disconnected before it got anything.
    pub fn is_disconnected(&self) -> bool {
        self.response.as_ref().is_some_and(oneshot::Sender::is_closed)
    }

    pub fn respond(&mut self, response: impl IntoResponse) {
        if let Some(sender) = self.response.take() {
            let _ = sender.send(response.into_response());
        }
    }

    /// Starts a stream.
    pub fn open(&mut self, status: StatusCode, headers: HeaderMap) {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.chunks = Some(sender);
        let body = Body::from_stream(stream::poll_fn(move |cx| receiver.poll_recv(cx)));
        self.respond((status, headers, body));
    }

    /// Adds to the stream, and starts it if need be. Returns whether the program is still reading.
    pub fn write(&mut self, chunk: impl Into<Bytes>) -> bool {
        if self.chunks.is_none() {
            let content_type = HeaderValue::from_static(self.framing.content_type());
            self.open(StatusCode::OK, HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]));
        }
        self.chunks.as_ref().is_some_and(|chunks| chunks.send(Ok(chunk.into())).is_ok())
    }

    /// Breaks the stream's connection, so that the program does not take a part for the whole.
    pub fn abort(self) {
        if let Some(chunks) = self.chunks {
            let _ = chunks.send(Err(io::ErrorKind::UnexpectedEof.into()));
        }
    }
}
