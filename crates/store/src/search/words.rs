//! What search takes for a word, and finding a phrase of words in a text.

use std::ops::Range;

use loopscope_trace::is_cjk;

/// The place of each run of letters and digits. A Chinese, Japanese or Korean character is a word.
pub(super) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        // Most text is ASCII, which need not be decoded.
        let bytes = text.as_bytes();
        while !bytes.get(at)?.is_ascii_alphanumeric() && bytes[at].is_ascii() {
            at += 1;
        }
        let end = at + bytes[at..].iter().take_while(|it| it.is_ascii_alphanumeric()).count();
        if bytes.get(end).is_none_or(u8::is_ascii) {
            return Some(std::mem::replace(&mut at, end)..end);
        }
        let (skipped, first) = text[at..].char_indices().find(|(_, it)| it.is_alphanumeric())?;
        let start = at + skipped;
        let ends = |it: char| !it.is_alphanumeric() || (!it.is_ascii() && is_cjk(it));
        at = match ends(first) {
            true => start + first.len_utf8(),
            false => text[start..].find(ends).map_or(text.len(), |len| start + len),
        };
        Some(start..at)
    })
}

/// Puts `word` into `folded` in lower case. Each character is folded alone, so that the beginning
/// of a word folds as the whole word does.
pub(super) fn fold(word: &str, folded: &mut String) {
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        let lower = word.chars().flat_map(char::to_lowercase);
        folded.extend(lower.map(|letter| if letter == 'ς' { 'σ' } else { letter }));
    }
}

/// Words in a row, in any case and with any punctuation between. The last may be unfinished.
pub struct Phrase(pub(super) Vec<String>);

impl Phrase {
    /// `None` if `query` has no letter or digit.
    pub fn new(query: &str) -> Option<Self> {
        let folded = |place: Range<usize>| {
            let mut word = String::new();
            fold(&query[place], &mut word);
            word
        };
        Some(Self(words(query).map(folded).collect())).filter(|phrase| !phrase.0.is_empty())
    }

    /// Where the phrase first stands in `text`.
    pub(super) fn find(&self, text: &str) -> Option<Range<usize>> {
        let mut folded = String::new();
        let mut fits = |position: usize, word: &str| {
            fold(word, &mut folded);
            let wanted = &self.0[position];
            if position + 1 == self.0.len() {
                folded.starts_with(wanted)
            } else {
                folded == *wanted
            }
        };
        words(text).find_map(|first| {
            if !fits(0, &text[first.clone()]) {
                return None;
            }
            let rest = &text[first.end..];
            let mut following = words(rest);
            let mut end = 0;
            for position in 1..self.0.len() {
                end = following.next().filter(|word| fits(position, &rest[word.clone()]))?.end;
            }
            Some(first.start..first.end + end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Phrase;

    fn found<'a>(query: &str, text: &'a str) -> Option<&'a str> {
        Phrase::new(query).unwrap().find(text).map(|place| &text[place])
    }

    #[test]
    fn a_phrase_is_found_whatever_its_case_and_punctuation() {
        assert_eq!(found("fips 14", "needs FIPS-140 mode"), Some("FIPS-140"));
        assert_eq!(found("user id", "a user, a user_id"), Some("user_id"));
        assert_eq!(found("循环", "进入死循环了"), Some("循环"));
        assert_eq!(found("oauth登录", "用OAuth登录"), Some("OAuth登录"));
        assert_eq!(found("ÉTÉ", "un été"), Some("été"));
        assert_eq!(found("fund", "refund"), None);
        assert_eq!(found("fip 140", "FIPS-140"), None);
        assert!(Phrase::new(" => ").is_none());
    }
}
