//! The gRPC calls by which OpenTelemetry exporters send, for the recorder and the studio alike.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Request};
use axum::response::Response;
use bytes::{Buf, BufMut};
use futures_util::future::BoxFuture;
use tonic::Status;
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::{Grpc, UnaryService};

pub const TRACES: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
pub const LOGS: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
pub const METRICS: &str = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";

/// The signal that is sent to this path, by the name that OTLP over HTTP gives it.
pub fn signal(path: &str) -> Option<&'static str> {
    match path {
        TRACES => Some("traces"),
        LOGS => Some("logs"),
        METRICS => Some("metrics"),
        _ => None,
    }
}

/// Answers a call with what `handle` makes of its message, which may have up to `max_bytes`, also
/// after decompression. Both messages are encoded protobuf.
pub async fn answer<F>(
    headers: HeaderMap,
    body: Bytes,
    max_bytes: usize,
    handle: impl FnOnce(Bytes) -> F + Send,
) -> Response
where
    F: Future<Output = Result<Bytes, Status>> + Send + 'static,
{
    let mut request = Request::new(Body::from(body));
    *request.headers_mut() = headers;
    let grpc = Grpc::new(Encoded).accept_compressed(CompressionEncoding::Gzip);
    let mut grpc = grpc.max_decoding_message_size(max_bytes);
    grpc.unary(Once(Some(handle)), request).await.map(Body::new)
}

struct Once<H>(Option<H>);

impl<H, F> UnaryService<Bytes> for Once<H>
where
    H: FnOnce(Bytes) -> F,
    F: Future<Output = Result<Bytes, Status>> + Send + 'static,
{
    type Response = Bytes;
    type Future = BoxFuture<'static, Result<tonic::Response<Bytes>, Status>>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let handling = self.0.take().map(|handle| handle(request.into_inner()));
        Box::pin(async move {
            let handling = handling.ok_or_else(|| Status::internal("a call has one message"))?;
            handling.await.map(tonic::Response::new)
        })
    }
}

/// Leaves messages encoded, so that they are counted and decoded as those over HTTP are.
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, into: &mut EncodeBuf<'_>) -> Result<(), Status> {
        into.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(from.copy_to_bytes(from.remaining())))
    }
}
