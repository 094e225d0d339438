//! What surrounds an OTLP request over HTTP: its compression, and the response to it.

use std::io::{self, Read};

use opentelemetry_proto::tonic::collector::logs::v1 as logs;
use opentelemetry_proto::tonic::collector::trace::v1 as traces;
use prost::Message;
use serde_json::{Value, json};

use super::{Export, Signal};

/// The limit on a request, both as it is sent and after decompression.
pub const MAX_BODY_BYTES: usize = 64 << 20;

/// `None` if the result would be larger than [`MAX_BODY_BYTES`].
pub fn gunzip(body: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    let decoder = flate2::read::MultiGzDecoder::new(body);
    decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain)?;
    Ok((plain.len() <= MAX_BODY_BYTES).then_some(plain))
}

impl Export {
    /// The response that tells the sender what was rejected.
    pub fn protobuf_response(&self, signal: Signal) -> Vec<u8> {
        let (rejected, reason) = (self.rejected as i64, self.reason.map(String::from));
        match signal {
            Signal::Traces => traces::ExportTraceServiceResponse {
                partial_success: reason.map(|error_message| traces::ExportTracePartialSuccess {
                    rejected_spans: rejected,
                    error_message,
                }),
            }
            .encode_to_vec(),
            Signal::Logs => logs::ExportLogsServiceResponse {
                partial_success: reason.map(|error_message| logs::ExportLogsPartialSuccess {
                    rejected_log_records: rejected,
                    error_message,
                }),
            }
            .encode_to_vec(),
        }
    }

    /// The same in OTLP's JSON, which writes a 64-bit number as a string.
    pub fn json_response(&self, signal: Signal) -> Value {
        let count = match signal {
            Signal::Traces => "rejectedSpans",
            Signal::Logs => "rejectedLogRecords",
        };
        self.reason.map_or(json!({}), |reason| {
            json!({"partialSuccess": {count: self.rejected.to_string(), "errorMessage": reason}})
        })
    }
}
