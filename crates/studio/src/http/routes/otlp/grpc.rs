//! The OTLP/gRPC receiver. It shares its queue, limits and storing with the one for HTTP.

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::post;
use axum::{Extension, Router};
use loopscope_import::spans::otlp::{self, Signal};
use loopscope_ingest::Sender;
use loopscope_replay::grpc;
use tonic::{Code, Status};

use super::{NO_METRICS, Refusal, accept, read};
use crate::Studio;

pub(in crate::http) fn receivers() -> Router<Studio> {
    let receiver = |signal| {
        post(move |State(studio), Extension(sender), headers, body| {
            receive(studio, signal, sender, headers, body)
        })
    };
    Router::new()
        .route(grpc::TRACES, receiver(Signal::Traces))
        .route(grpc::LOGS, receiver(Signal::Logs))
        .route(grpc::METRICS, post(async || Status::unimplemented(NO_METRICS).into_http::<Body>()))
}

async fn receive(
    studio: Studio,
    signal: Signal,
    sender: Sender,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let (body, mut room) = match read(body, None).await {
        Ok(read) => read,
        Err(refusal) => return Status::from(refusal).into_http(),
    };
    let sent = headers.clone();
    let store = move |message: Bytes| async move {
        // It has been decompressed, and waits as it is now.
        room.grow_to(message.len())?;
        let bad = |cause| Refusal(StatusCode::BAD_REQUEST, cause);
        let decode = move || otlp::from_protobuf(signal, &message).map_err(bad);
        let export = accept(&studio, sender, &sent, decode).await?;
        Ok(export.protobuf_response(signal).into())
    };
    grpc::answer(headers, body, otlp::MAX_BODY_BYTES, store).await
}

/// Of these codes, exporters retry only `Unavailable`.
impl From<Refusal> for Status {
    fn from(Refusal(status, message): Refusal) -> Self {
        let code = match status {
            StatusCode::BAD_REQUEST => Code::InvalidArgument,
            StatusCode::PAYLOAD_TOO_LARGE => Code::ResourceExhausted,
            StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::Internal,
        };
        Self::new(code, message)
    }
}
