//! Reads a sentence into atoms: its words, numbers, dates, ids, paths and addresses.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashSet;
use loopscope_analysis::is_listed;
use loopscope_trace::{is_cjk, word_end};

use crate::dates::{self, Date};
use crate::numbers::{self, Unit};
use crate::words::{self, Key, mix, number_key, spelling_key, word_key};

const FILE_ENDINGS: &str = "py rs js jsx ts tsx mjs json jsonl yaml yml toml md txt rst csv tsv \
    html css scss go java kt rb php c h cc cpp hpp cs swift sh sql xml ini cfg conf env lock log \
    pdf docx xlsx pptx png jpg jpeg svg zip gz ipynb vue parquet db pem";

static SPELLED: LazyLock<HashSet<Key>> =
    LazyLock::new(|| numbers::spelled_words().map(word_key).collect());

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Word,
    /// Two Chinese, Japanese or Korean characters in a row.
    Pair,
    Number(f64, Unit),
    Date(Date),
    Id,
    Path,
    Url,
    /// Another key under which the text is found, such as a path's last part.
    Alias,
}

impl Shape {
    /// Whether it means one exact thing, as a word does not.
    pub fn is_value(self) -> bool {
        !matches!(self, Self::Word | Self::Pair | Self::Alias)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Atom {
    pub shape: Shape,
    pub key: Key,
    pub span: Range<usize>,
}

pub(crate) fn atoms(text: &str) -> Vec<Atom> {
    let mut atoms = Vec::new();
    scan(text, &mut atoms);
    atoms
}

/// Replaces `atoms` with those of `text`. A compound comes before the words inside it.
pub(crate) fn scan(text: &str, atoms: &mut Vec<Atom>) {
    atoms.clear();
    let mut scanner = Scanner { text, atoms };
    let mut at = line_number_length(text);
    while let Some(character) = text[at..].chars().next() {
        at = if character.is_ascii_digit() {
            scanner.figures(at)
        } else if !character.is_ascii() && is_cjk(character) {
            scanner.characters(at)
        } else if character.is_alphabetic() {
            scanner.letters(at)
        } else {
            at + character.len_utf8()
        };
    }
}

pub(crate) fn has_file_ending(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, ending)| {
        !stem.is_empty() && ending.len() <= 7 && is_listed(ending, FILE_ENDINGS)
    })
}

/// The number that a file viewer or a list puts before a line is no part of what the line says.
fn line_number_length(text: &str) -> usize {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let rest = &text[digits..];
    let is_marker = rest.starts_with(['→', '\t', '、']) || rest.starts_with(". ");
    if is_marker { digits } else { 0 }
}

/// Where the runs that are joined by `_`, `-`, `.`, `/` or `@` end.
fn compound_end(text: &str, mut end: usize) -> usize {
    loop {
        let rest = &text.as_bytes()[end..];
        let separator = match rest {
            [b'/' | b'\\', b'.' | b'_' | b'-', ..] | [b'_', b'_', ..] => {
                1 + rest[1..].iter().take_while(|it| matches!(it, b'.' | b'_' | b'-')).count()
            }
            [b'_' | b'-' | b'.' | b'/' | b'\\' | b'@', ..] => 1,
            _ => return end,
        };
        match word_end(text, end + separator) {
            next if next > end + separator => end = next,
            _ => return end,
        }
    }
}

struct Scanner<'a> {
    text: &'a str,
    atoms: &'a mut Vec<Atom>,
}

impl Scanner<'_> {
    fn push(&mut self, shape: Shape, key: Key, span: Range<usize>) {
        self.atoms.push(Atom { shape, key, span });
    }

    fn letters(&mut self, at: usize) -> usize {
        let rest = &self.text[at..];
        if ["https://", "http://", "www."].iter().any(|start| rest.starts_with(start)) {
            return self.address(at);
        }
        let first_end = word_end(self.text, at);
        let is_before_figure = matches!(
            self.text.as_bytes()[first_end..],
            [b' ', b'0'..=b'9', ..] | [b'.', b' ', b'0'..=b'9', ..] | [b' ', b't', b'h', b'e', ..]
        );
        if is_before_figure && let Some(end) = self.date(at) {
            return end;
        }
        let end = compound_end(self.text, first_end);
        let word = &self.text[at..first_end];
        let key = word_key(word);
        if SPELLED.contains(&key)
            && let Some((value, length)) = numbers::spelled_at(rest)
        {
            self.number(at..at + length, value);
            return at + length;
        }
        if end > first_end || word.bytes().any(|byte| byte.is_ascii_digit()) {
            return self.compound(at..end);
        }
        // "FIPS 140" is a spelling of "FIPS-140".
        if is_before_figure && word.len() > 1 && word.bytes().all(|it| it.is_ascii_uppercase()) {
            let joined = at..word_end(self.text, end + 1);
            self.push(Shape::Alias, spelling_key(&self.text[joined.clone()]), joined);
        }
        if !words::is_stop_word(key) {
            self.push(Shape::Word, key, at..end);
        }
        end
    }

    fn figures(&mut self, at: usize) -> usize {
        if let Some(end) = self.date(at) {
            return end;
        }
        self.time(at);
        let rest = &self.text[at..];
        let Some((value, length)) = numbers::digits_at(rest) else { return at + 1 };
        if length <= 2 && matches!(rest.as_bytes()[length..], [b':', b'0'..=b'9', b'0'..=b'9', ..])
        {
            return self.time_end(at);
        }
        let tail =
            &self.text[at + length..compound_end(self.text, word_end(self.text, at + length))];
        if matches!(tail, "st" | "nd" | "rd" | "th") || rest[length..].starts_with(['号', '日']) {
            self.push(Shape::Alias, dates::day_key(value as u32), at..at + length + tail.len());
        }
        // A unit, a range or a fraction may follow a number. Anything else makes it an id.
        let is_word = |text: &str| text.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-');
        let is_number = match tail.as_bytes() {
            [] => true,
            [b'-' | b'/' | b'.', ..]
                if !has_file_ending(&rest[..length + tail.len()]) && is_word(&tail[1..]) =>
            {
                true
            }
            [b'-' | b'/', ..] => {
                length <= 4
                    && numbers::digits_at(&tail[1..])
                        .is_some_and(|(_, it)| it <= 4 && is_word(&tail[1 + it..]))
            }
            _ => {
                is_word(tail) && (tail.len() <= 2 || tail.bytes().all(|it| it.is_ascii_lowercase()))
            }
        };
        let is_code = length >= 4 && tail.starts_with(|it: char| it.is_ascii_uppercase());
        if !is_number || is_code || length > 15 && value.fract() == 0.0 {
            return self.compound(at..at + length + tail.len());
        }
        self.number(at..at + length, value);
        at + length
    }

    /// A time of day is no claim by itself, but can be traced.
    fn time(&mut self, at: usize) {
        if let Some(time) = crate::times::time_at(self.text, at) {
            self.push(Shape::Alias, time.key(), time.span.clone());
            if time.minute_key() != time.key() {
                self.push(Shape::Alias, time.minute_key(), time.span);
            }
        }
    }

    /// Adds the versions inside a compound, such as the 1.2.3 of `lib-1.2.3.js`.
    fn versions(&mut self, span: Range<usize>) {
        let (text, mut at) = (&self.text[span.clone()], span.start);
        for run in text.as_bytes().split(|it| !it.is_ascii_digit() && *it != b'.') {
            if run.len() >= 3 && run.len() < text.len() && run[0] != b'.' {
                let version = self.text[at..at + run.len()].trim_end_matches('.');
                let key = version.parse().map_or_else(|_| spelling_key(version), number_key);
                if version.contains('.') {
                    self.push(Shape::Alias, key, at..at + version.len());
                }
            }
            at += run.len() + 1;
        }
    }

    fn time_end(&self, at: usize) -> usize {
        let rest = self.text[at..].bytes();
        at + rest.take_while(|it| it.is_ascii_digit() || matches!(it, b':' | b'.' | b'+')).count()
    }

    fn number(&mut self, span: Range<usize>, value: f64) {
        let (value, unit, span) = numbers::in_context(self.text, span, value);
        self.push(Shape::Number(value, unit), number_key(value), span);
    }

    fn date(&mut self, at: usize) -> Option<usize> {
        let (date, length) = dates::date_at(&self.text[at..])?;
        let end = at + length;
        self.push(Shape::Date(date), date.key(), at..end);
        if let Some(year) = date.year {
            self.push(Shape::Alias, number_key(year.into()), at..end);
        }
        let has_time = matches!(self.text.as_bytes()[end..], [b'T', b'0'..=b'9', ..]);
        if has_time {
            self.time(end + 1);
        }
        Some(if has_time { self.time_end(end + 1) } else { end })
    }

    fn address(&mut self, at: usize) -> usize {
        let rest = &self.text[at..];
        let ends = |it: char| !it.is_ascii_graphic() || "\"'<>`)]|\\".contains(it);
        let address = rest[..rest.find(ends).unwrap_or(rest.len())]
            .trim_end_matches(['.', ',', ';', ':', '!', '?', '*']);
        let span = at..at + address.len();
        let bare = address.split_once("://").map_or(address, |(_, bare)| bare);
        let bare = bare.strip_prefix("www.").unwrap_or(bare);
        let page = bare.split('#').next().unwrap_or(bare);
        self.push(Shape::Url, spelling_key(page), span.clone());
        // A site is known from any of its pages.
        for end in [page.find('/'), page.find('?')].into_iter().flatten() {
            self.push(Shape::Alias, spelling_key(&page[..end]), span.clone());
        }
        self.parts(span.end - bare.len()..span.end);
        span.end
    }

    fn compound(&mut self, span: Range<usize>) -> usize {
        let text = &self.text[span.clone()];
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        let slashes = text.matches(['/', '\\']).count();
        let is_rooted = slashes > 0 && self.text[..span.start].ends_with('/');
        if has_file_ending(text) || is_rooted {
            // Paths to one file differ in where they start.
            let tail = text.rmatch_indices(['/', '\\']).nth(1).map_or(0, |(at, _)| at);
            let start = self.text[..span.start].trim_end_matches(['/', '.', '~']).len();
            self.push(Shape::Path, spelling_key(&text[tail..]), start..span.end);
        } else if slashes == 0 && (has_digit || text.contains('@')) {
            self.push(Shape::Id, spelling_key(text), span.clone());
        } else {
            self.push(Shape::Alias, word_key(&text.replace(['-', '_'], "")), span.clone());
        }
        self.parts(span.clone());
        span.end
    }

    /// Adds the parts between slashes, and the words, of a compound.
    fn parts(&mut self, span: Range<usize>) {
        let text = &self.text[span.clone()];
        let mut at = span.start;
        for segment in text.split(['/', '\\']) {
            if segment.len() < text.len() && segment.contains(['.', '-', '_']) {
                self.push(Shape::Alias, spelling_key(segment), at..at + segment.len());
            }
            for word in segment.split(|it: char| it.is_ascii_punctuation()) {
                let key = word_key(word);
                if !word.is_empty() && word.len() < text.len() && !words::is_stop_word(key) {
                    self.push(Shape::Word, key, at..at + word.len());
                }
                at += word.len() + 1;
            }
        }
        self.versions(span);
    }

    /// Reads one stretch of Chinese, up to a stop word.
    fn characters(&mut self, start: usize) -> usize {
        let mut previous: Option<(usize, char)> = None;
        let (mut at, mut numeral_end, mut skipped) = (start, start, 0);
        while let Some(character) = self.text[at..].chars().next().filter(|&it| is_cjk(it)) {
            let (rest, end) = (&self.text[at..], at + character.len_utf8());
            if let Some(word) =
                words::CHINESE_STOP_WORDS.iter().find(|word| rest.starts_with(**word))
            {
                skipped = word.len();
            } else if words::CHINESE_STOP_CHARACTERS.contains(character) {
                skipped = character.len_utf8();
            }
            if skipped > 0 {
                break;
            }
            if at >= numeral_end
                && let Some((value, length)) = numbers::chinese_number(rest)
            {
                if let Some(end) = self.date(at) {
                    return end;
                }
                numeral_end = at + length;
                // A lone numeral is as often part of a word, as in 三级.
                let is_bare =
                    numbers::in_context(self.text, at..numeral_end, value).1 == Unit::Bare;
                if value > 1.0 && !(is_bare && numeral_end == end) {
                    self.number(at..numeral_end, value);
                }
            }
            if let Some((from, first)) = previous {
                self.push(Shape::Pair, mix(mix(4, first.into()), character.into()), from..end);
            }
            (previous, at) = (Some((at, character)), end);
        }
        at + skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hard(text: &str) -> Vec<(&str, Shape)> {
        let is_hard = |it: &Atom| it.shape.is_value();
        atoms(text).into_iter().filter(is_hard).map(|it| (&text[it.span], it.shape)).collect()
    }

    #[test]
    fn tells_the_shapes_apart() {
        assert_eq!(
            hard("Pay $1,200.50 for HAT072 at 09:30 in 5-7 days, see src/a.rs or https://a.io/b."),
            [
                ("$1,200.50", Shape::Number(1200.5, Unit::Money)),
                ("HAT072", Shape::Id),
                ("5", Shape::Number(5.0, Unit::Bare)),
                ("7 days", Shape::Number(7.0, Unit::Measure)),
                ("src/a.rs", Shape::Path),
                ("https://a.io/b", Shape::Url),
            ]
        );
        assert_eq!(
            hard("预算3.5万元，保温十二小时"),
            [
                ("3.5万元", Shape::Number(35000.0, Unit::Money)),
                ("十二小时", Shape::Number(12.0, Unit::Measure))
            ]
        );
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_read_without_a_panic(text in "[a-cMy0-9 .,:/_@$%é五十月日的万元-]{0,40}|\\PC{0,40}") {
            for atom in atoms(&text) {
                proptest::prop_assert!(text.get(atom.span).is_some());
            }
        }
    }
}
