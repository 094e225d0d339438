//! Decodes records one at a time, so that positions stay offsets in the file.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use loopscope_trace::encoding_of;

use super::window::StreamBuffer;

/// The encoding of the part of a source that is being read. One record is too short to detect it
/// from, and the start of a large file may be all ASCII.
pub(super) struct Charset {
    encoding: &'static Encoding,
    /// The offset at which the stretch ends.
    end: u64,
}

impl Default for Charset {
    fn default() -> Self {
        Self { encoding: UTF_8, end: 0 }
    }
}

impl Charset {
    /// The text of a part of the window, and whether some of its bytes were damaged.
    pub fn decode<'a>(
        &mut self,
        window: &'a mut StreamBuffer,
        part: Range<usize>,
    ) -> (Cow<'a, str>, bool) {
        if window.offset + part.end as u64 > self.end && !window.bytes()[part.clone()].is_ascii() {
            let (stretch, end) = window.around(part.clone());
            *self = Self { encoding: encoding_of(stretch), end };
        }
        let bytes = &window.bytes()[part];
        match str::from_utf8(bytes) {
            // Several programs may write to one log, so valid UTF-8 wins. Only CJK encodings
            // produce it by chance.
            Ok(text) if self.encoding.is_single_byte() => (text.into(), false),
            _ => self.encoding.decode_without_bom_handling(bytes),
        }
    }
}
