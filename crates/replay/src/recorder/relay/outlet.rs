//! The way back to the program: one whole response, or a stream.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokio::sync::{mpsc, oneshot};

use super::EVENT_STREAM;

pub(super) struct Outlet {
    response: Option<oneshot::Sender<Response>>,
    /// Unbounded, because a model's reply is bounded and its reader must not hold up its storing.
    chunks: Option<mpsc::UnboundedSender<io::Result<Bytes>>>,
}

impl Outlet {
    pub fn new(response: oneshot::Sender<Response>) -> Self {
        Self { response: Some(response), chunks: None }
    }

    /// Whether the program went away before it got anything.
    pub fn has_hung_up(&self) -> bool {
        self.response.as_ref().is_some_and(oneshot::Sender::is_closed)
    }

    pub fn respond(&mut self, response: impl IntoResponse) {
        if let Some(sender) = self.response.take() {
            let _ = sender.send(response.into_response());
        }
    }

    pub fn open(&mut self, status: StatusCode, headers: HeaderMap) {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.chunks = Some(sender);
        self.respond((
            status,
            headers,
            Body::from_stream(stream::poll_fn(move |cx| receiver.poll_recv(cx))),
        ));
    }

    /// Says whether the program is still reading.
    pub fn write(&mut self, chunk: io::Result<Bytes>) -> bool {
        if self.chunks.is_none() {
            self.open(
                StatusCode::OK,
                HeaderMap::from_iter([(
                    header::CONTENT_TYPE,
                    header::HeaderValue::from_static(EVENT_STREAM),
                )]),
            );
        }
        self.chunks.as_ref().is_some_and(|chunks| chunks.send(chunk).is_ok())
    }
}
