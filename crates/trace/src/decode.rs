//! Turns the bytes of users' files into text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// The text of a whole file, without its byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_of(bytes).decode(bytes).0
}

/// The encoding of a file, or of a stretch of one that cuts no character in two.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if let Some((marked, _)) = Encoding::for_bom(bytes) {
        return marked;
    }
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() || is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow)
}

/// The detector rules out UTF-8 at the first damaged byte, which would garble all the rest.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let damaged = bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
    let whole = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
    whole.filter(|character| !character.is_ascii()).take(damaged).count() == damaged
}
