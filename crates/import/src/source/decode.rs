//! Undoes compression and UTF-16, which are known by a source's first bytes.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytes;

use super::{MAX_EXPANSION, OpenError};
use crate::formats::{Container, lookalikes};

pub(super) type Bytes = Box<dyn Read + Send>;

const HEAD_BYTES: u64 = 4096;
/// Small sources compress at any ratio and do no harm.
const UNCHECKED_BYTES: u64 = 64 << 20;
/// A compressed file may be compressed once more for a download.
const MAX_LAYERS: usize = 2;

/// `is_plain` says that the bytes are those of the file itself.
pub(super) enum Decoded {
    Text { text: Bytes, is_plain: bool },
    Container { container: &'static Container, bytes: Bytes, is_plain: bool },
}

pub(super) fn decode(raw: Bytes) -> Result<Decoded, OpenError> {
    let raw_bytes = Arc::new(AtomicU64::new(0));
    let (mut head, mut bytes) = peek(Box::new(Counted { inner: raw, count: raw_bytes.clone() }))?;
    let mut is_plain = true;
    for _ in 0..MAX_LAYERS {
        let inner: Bytes = match head[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::new(bytes)?)
            }
            _ => break,
        };
        is_plain = false;
        (head, bytes) = peek(Box::new(Expanded { inner, raw_bytes: raw_bytes.clone(), count: 0 }))?;
    }
    // The scanner looks for JSON's punctuation, and decodes every encoding in which that is ASCII.
    if Encoding::for_bom(&head).is_some_and(|(encoding, _)| !encoding.is_ascii_compatible()) {
        let text = DecodeReaderBytes::new(bytes);
        return Ok(Decoded::Text { text: Box::new(text), is_plain: false });
    }
    if let Some(container) = Container::detect(&head) {
        return Ok(Decoded::Container { container, bytes, is_plain });
    }
    if let Some(name) = lookalikes::of_text(&head) {
        return Err(OpenError::Lookalike(name));
    }
    if is_binary(&head) {
        let cause = "it is binary, or UTF-16 without a byte-order mark".into();
        return Err(OpenError::UnknownFormat { cause, line: None });
    }
    Ok(Decoded::Text { text: bytes, is_plain })
}

/// The first bytes, and a reader that still gives all of them.
fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    let read = bytes.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    // What precedes the damage in a stream is still worth having; the error will come again.
    if head.is_empty() {
        read?;
    }
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// A crash or a truncation can leave a few runs of zero bytes in a text file, so those are allowed.
fn is_binary(head: &[u8]) -> bool {
    let text = head.split(|&byte| byte == 0).filter(|piece| !piece.is_empty());
    let controls = head.iter().filter(|byte| matches!(byte, 1..=8 | 14..=25)).count();
    text.count() > 4 || controls > 4 + head.len() / 64
}

struct Counted {
    inner: Bytes,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Decompressed bytes, which end in an error once they exceed [`MAX_EXPANSION`] times the input.
struct Expanded {
    inner: Bytes,
    raw_bytes: Arc<AtomicU64>,
    count: u64,
}

impl Read for Expanded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let allowed = self.raw_bytes.load(Ordering::Relaxed).saturating_mul(MAX_EXPANSION);
        if self.count > allowed.max(UNCHECKED_BYTES) {
            return Err(io::Error::other(format!(
                "it expands to over {MAX_EXPANSION} times its compressed size, which is the \
                 limit; if it is a real trace, decompress it first"
            )));
        }
        let read = self.inner.read(buffer).map_err(|error| {
            io::Error::new(error.kind(), format!("it cannot be decompressed: {error}"))
        })?;
        self.count += read as u64;
        Ok(read)
    }
}
