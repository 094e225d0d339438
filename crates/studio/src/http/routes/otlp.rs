//! The OTLP/HTTP receiver, as its specification has it.

pub(super) mod grpc;

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use axum::{Extension, Router};
use futures_util::StreamExt;
use loopscope_import::spans::otlp::{self, Export, Signal};
use loopscope_ingest::{Sender, StoredSpans};
use prost::Message;
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, ErrorKind, Studio};

/// A sender that stalls must not hold its place in the queue.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// One permit for each mebibyte of the requests that wait or are being stored.
static QUEUE: Semaphore = Semaphore::const_new(192);
const NO_METRICS: &str =
    "Loopscope takes traces and logs, not metrics; set OTEL_METRICS_EXPORTER=none";

pub(super) fn receivers() -> Router<Studio> {
    let receiver = |signal| {
        post(move |State(studio), Extension(sender), headers, body| {
            receive(studio, signal, sender, headers, body)
        })
        .fallback(|headers| {
            refuse(headers, StatusCode::METHOD_NOT_ALLOWED, "OTLP is sent with POST")
        })
    };
    Router::new()
        .route("/traces", receiver(Signal::Traces))
        .route("/logs", receiver(Signal::Logs))
        .route("/metrics", any(move |headers| refuse(headers, StatusCode::NOT_FOUND, NO_METRICS)))
}

#[derive(Clone, Copy)]
enum Encoding {
    Protobuf,
    Json,
}

struct Refusal(StatusCode, String);

async fn refuse(headers: HeaderMap, status: StatusCode, message: &str) -> Response {
    Refusal(status, message.into()).answer(Encoding::of(&headers))
}

async fn receive(
    studio: Studio,
    signal: Signal,
    sender: Sender,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let encoding = Encoding::of(&headers);
    match store(&studio, signal, sender, &headers, body).await {
        Ok(export) => {
            encoded(encoding, export.protobuf_response(signal), export.json_response(signal))
        }
        Err(refusal) => refusal.answer(encoding),
    }
}

/// Returns what is left to say of the request once its spans are on disk.
async fn store(
    studio: &Studio,
    signal: Signal,
    sender: Sender,
    headers: &HeaderMap,
    body: Body,
) -> Result<Export, Refusal> {
    let unsupported = |message: &str| Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, message.into());
    let encoding = Encoding::of(headers).ok_or_else(|| {
        unsupported("the Content-Type must be application/x-protobuf or application/json")
    })?;
    let is_gzip = match text(headers, header::CONTENT_ENCODING).as_str() {
        "" | "identity" => false,
        "gzip" | "x-gzip" => true,
        _ => return Err(unsupported("the Content-Encoding must be gzip, or be left out")),
    };
    let announced = text(headers, header::CONTENT_LENGTH).parse::<usize>().ok();
    if announced.is_some_and(|len| len > otlp::MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let (body, _room) = read(body, announced).await?;
    accept(studio, sender, headers, move || decode(body, is_gzip, encoding, signal)).await
}

/// Stores what `decode` gives, whichever way it came.
async fn accept(
    studio: &Studio,
    sender: Sender,
    headers: &HeaderMap,
    decode: impl FnOnce() -> Result<Export, Refusal> + Send + 'static,
) -> Result<Export, Refusal> {
    // The recorder has counted the calls of a program that it runs.
    if headers.contains_key("x-loopscope-recorded") {
        return Ok(Export::default());
    }
    let decode = move || match decode() {
        Ok(mut export) => (std::mem::take(&mut export.spans), Ok(export)),
        Err(refusal) => (Vec::new(), Err(refusal)),
    };
    match studio.spans().receive(sender, decode).await.map_err(Error::from) {
        Ok((stored, Ok(mut export))) if stored.refused > 0 => {
            export.rejected += stored.refused as u64;
            export.reason = Some(StoredSpans::REFUSAL);
            Ok(export)
        }
        Ok((_, export)) => export,
        Err(error) if error.kind == ErrorKind::Busy => {
            Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, error.message))
        }
        Err(error) => Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.message)),
    }
}

/// One request's room in the queue.
#[derive(Default)]
struct Room(Vec<SemaphorePermit<'static>>);

impl Room {
    fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        while self.0.len() << 20 < bytes {
            self.0.push(QUEUE.try_acquire().map_err(|_| {
                Refusal(StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting".into())
            })?);
        }
        Ok(())
    }
}

/// Reads the body, taking room in the queue as it comes.
async fn read(body: Body, announced: Option<usize>) -> Result<(Bytes, Room), Refusal> {
    let bad = |message: String| Refusal(StatusCode::BAD_REQUEST, message);
    let mut pieces = body.into_data_stream();
    let (mut bytes, mut room) = (Vec::with_capacity(announced.unwrap_or(0)), Room::default());
    loop {
        let piece = tokio::time::timeout(LONGEST_PAUSE, pieces.next()).await;
        let Some(piece) = piece.map_err(|_| bad("the body stopped coming".into()))? else {
            return Ok((bytes.into(), room));
        };
        let piece = piece.map_err(|error| bad(format!("the body could not be read: {error}")))?;
        if bytes.len() + piece.len() > otlp::MAX_BODY_BYTES {
            return Err(too_large());
        }
        room.grow_to(bytes.len() + piece.len())?;
        bytes.extend_from_slice(&piece);
    }
}

fn decode(
    mut body: Bytes,
    is_gzip: bool,
    encoding: Encoding,
    signal: Signal,
) -> Result<Export, Refusal> {
    let bad = |message: String| Refusal(StatusCode::BAD_REQUEST, message);
    if is_gzip && !body.is_empty() {
        let plain = otlp::gunzip(&body);
        let plain = plain.map_err(|error| bad(format!("the body is not valid gzip: {error}")))?;
        body = plain.ok_or_else(too_large)?.into();
    }
    match encoding {
        Encoding::Protobuf => otlp::from_protobuf(signal, &body),
        Encoding::Json => otlp::from_json(&body),
    }
    .map_err(bad)
}

fn too_large() -> Refusal {
    let message = format!(
        "a request is limited to {} MiB, also after decompression; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
        otlp::MAX_BODY_BYTES >> 20
    );
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn text(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default().trim().to_ascii_lowercase()
}

impl Encoding {
    fn of(headers: &HeaderMap) -> Option<Self> {
        match text(headers, header::CONTENT_TYPE).split(';').next()?.trim() {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }
}

/// `google.rpc.Status`, whose code is optional. It is not among the OTLP types.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

impl Refusal {
    fn answer(self, encoding: Option<Encoding>) -> Response {
        let Self(status, message) = self;
        let retry =
            (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        let json = json!({ "message": message });
        (status, retry, encoded(encoding, Status { message }.encode_to_vec(), json)).into_response()
    }
}

/// An answer is in the encoding of its request.
fn encoded(encoding: Option<Encoding>, protobuf: Vec<u8>, json: serde_json::Value) -> Response {
    match encoding {
        Some(Encoding::Protobuf) => {
            ([(header::CONTENT_TYPE, "application/x-protobuf")], protobuf).into_response()
        }
        _ => axum::Json(json).into_response(),
    }
}
