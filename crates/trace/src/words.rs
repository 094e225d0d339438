//! The tokeniser that search, metrics, diffs and claims share.

use std::ops::Range;

use crate::is_cjk;

/// The place of each run of letters and digits. A Chinese, Japanese or Korean character is a word.
///
/// The store's search filters hold these words, so where a word ends is a stored format.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    split::<false>(text)
}

/// Like [`words`], but `_` counts as a letter, so that `user_id` is one.
pub fn identifiers(text: &str) -> impl Iterator<Item = Range<usize>> {
    split::<true>(text)
}

/// Where the run of letters and digits that starts at `at` ends. A CJK character ends it too.
pub fn word_end(text: &str, at: usize) -> usize {
    run_end::<false>(text, at)
}

fn split<const UNDERSCORE: bool>(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at = run_end::<UNDERSCORE>(text, start);
            if at > start {
                return Some(start..at);
            }
            let character = text[start..].chars().next()?;
            at += character.len_utf8();
            // Only a CJK character is a letter that starts no run.
            if !character.is_ascii() && character.is_alphanumeric() {
                return Some(start..at);
            }
        }
    })
}

fn run_end<const UNDERSCORE: bool>(text: &str, mut at: usize) -> usize {
    // Most text is ASCII, which need not be decoded.
    let bytes = text.as_bytes();
    while at < bytes.len() && (bytes[at].is_ascii_alphanumeric() || UNDERSCORE && bytes[at] == b'_')
    {
        at += 1;
    }
    if at == bytes.len() || bytes[at].is_ascii() {
        return at;
    }
    let joins = |it: char| it.is_alphanumeric() && !is_cjk(it) || UNDERSCORE && it == '_';
    text[at..].find(|it| !joins(it)).map_or(text.len(), |length| at + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_end_where_stored_search_filters_expect() {
        let text = "—Été_2 naïve,user_id 用OAuth登录。x²🙂";
        let words: Vec<_> = words(text).map(|it| &text[it]).collect();
        assert_eq!(words, ["Été", "2", "naïve", "user", "id", "用", "OAuth", "登", "录", "x²"]);
        let identifiers: Vec<_> = identifiers(text).map(|it| &text[it]).take(3).collect();
        assert_eq!(identifiers, ["Été_2", "naïve", "user_id"]);
    }
}
