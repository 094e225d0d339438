//! Splits text into tokens and shingles, without allocating.

use std::ops::Range;

use loopscope_trace::identifiers;

use super::fingerprint::mix;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// A token or a shingle: where it stands in its text, in bytes, and its hash in lower case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    pub span: Range<usize>,
    pub hash: u64,
}

/// Runs of letters, digits and `_`; single CJK characters; whole paths and URLs.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Piece> {
    let mut at = 0;
    // Each stretch without a slash, and the path that follows it.
    let stretches = std::iter::from_fn(move || {
        let (start, path) = (at, next_path(text, at));
        at = path.end;
        (start < text.len()).then_some((start, path))
    });
    let spans = stretches.flat_map(|(start, path)| {
        let words = identifiers(&text[start..path.start]);
        let words = words.map(move |word| start + word.start..start + word.end);
        words.chain(Some(path).filter(|path| !path.is_empty()))
    });
    spans.map(|span| Piece { hash: lower_case_hash(&text[span.clone()]), span })
}

/// The next run of visible ASCII that has a slash, or else the empty end of the text.
fn next_path(text: &str, from: usize) -> Range<usize> {
    let Some((before, after)) = text[from..].split_once('/') else { return text.len()..text.len() };
    let is_visible = |it: char| it.is_ascii_graphic();
    let start = from + before.trim_end_matches(is_visible).len();
    start..text.len() - after.trim_start_matches(is_visible).len()
}

fn lower_case_hash(token: &str) -> u64 {
    let add = |hash: u64, unit: u64| (hash ^ unit).wrapping_mul(FNV_PRIME);
    if token.is_ascii() {
        return token
            .bytes()
            .fold(FNV_OFFSET, |hash, it| add(hash, it.to_ascii_lowercase().into()));
    }
    token.chars().flat_map(char::to_lowercase).fold(FNV_OFFSET, |hash, it| add(hash, it.into()))
}

/// Visits every three tokens in a row. A text of one or two tokens is one shingle.
pub(crate) fn for_each_shingle(text: &str, mut visit: impl FnMut(Piece)) {
    let (mut first, mut second) = (Piece::default(), Piece::default());
    let mut count = 0_usize;
    for third in tokens(text) {
        count += 1;
        if count >= 3 {
            let hash = mix(mix(first.hash, second.hash), third.hash);
            visit(Piece { span: first.span.start..third.span.end, hash });
        }
        first = std::mem::replace(&mut second, third);
    }
    match count {
        1 => visit(second),
        2 => visit(Piece {
            span: first.span.start..second.span.end,
            hash: mix(first.hash, second.hash),
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<&str> {
        tokens(text).map(|token| &text[token.span]).collect()
    }

    #[test]
    fn splits_words_characters_and_paths() {
        assert_eq!(split("Run my_test, v1.2!"), ["Run", "my_test", "v1", "2"]);
        assert_eq!(split("加CSV表头。ok"), ["加", "CSV", "表", "头", "ok"]);
        assert_eq!(split("see (src/a.rs), a.b"), ["see", "(src/a.rs),", "a", "b"]);
        assert_eq!(split("打开https://a.b/c?d=1吧"), ["打", "开", "https://a.b/c?d=1", "吧"]);
        assert_eq!(split("Été 🙂 naïve"), ["Été", "naïve"]);
        assert!(split(" ,. ").is_empty());
    }

    #[test]
    fn ignores_case() {
        let hashes = |text| tokens(text).map(|token| token.hash).collect::<Vec<_>>();
        assert_eq!(hashes("ÉTÉ Src/A.rs Word"), hashes("été src/a.rs word"));
    }
}
