//! A Bloom filter of a segment's words, by which search skips most segments unread.
//!
//! It holds the beginnings of each word, and each word with the beginning of the next. Filters are
//! stored, so the hash and the constants here are part of the store's format.

use loopscope_trace::words;

use super::words::{Phrase, fold};

/// The lengths in bytes of the beginnings that are held.
const BEGINNINGS: [usize; 8] = [3, 4, 5, 6, 8, 12, 16, 24];
/// An entry sets this many bits in one block. With `BITS_PER_ENTRY`, one absent entry in 40 passes.
const BITS: u32 = 5;
const BITS_PER_ENTRY: usize = 9;
const BLOCK_BYTES: usize = 8;

/// The first 24 bytes of a word in lower case, eight to a number, and its length.
#[derive(Clone, Copy)]
struct Word([u64; 3], usize);

impl Word {
    fn of(folded: &str) -> Self {
        Self([0, 8, 16].map(|at| eight_bytes(folded.as_bytes(), at)), folded.len())
    }

    fn hash_of_first(self, len: usize) -> u64 {
        let Self([first, second, third], _) = self;
        match len {
            0..=8 => mix(first & low_bytes(len)),
            9..=16 => mix(mix(first) ^ second & low_bytes(len - 8)),
            _ => mix(mix(mix(first) ^ second) ^ third),
        }
    }

    fn hash(self) -> u64 {
        self.hash_of_first(self.1)
    }

    fn beginnings(self) -> impl Iterator<Item = u64> {
        let held = BEGINNINGS.into_iter().take_while(move |&len| len <= self.1);
        held.map(move |len| self.hash_of_first(len))
    }

    fn after(self, previous: u64) -> Option<u64> {
        (self.1 >= BEGINNINGS[0]).then(|| mix(previous ^ self.0[0] & low_bytes(BEGINNINGS[0])))
    }
}

/// Repeats are dropped by two tables that remember one value in each place. A repeat that they
/// miss only makes the filter a little larger.
pub(crate) struct FilterWriter {
    seen_words: Vec<u64>,
    seen_entries: Vec<u32>,
    entries: Vec<u32>,
    folded: String,
}

impl FilterWriter {
    /// A writer with room for the words that about this much text usually has.
    pub fn for_bytes(bytes: usize) -> Self {
        let places = (bytes / 4).next_power_of_two().clamp(256, 1 << 16);
        let (seen_words, seen_entries) = (vec![0; places / 4], vec![0; places]);
        Self { seen_words, seen_entries, entries: Vec::new(), folded: String::new() }
    }

    /// Every byte of every import passes through here. Most words are short and ASCII, and those
    /// are found, folded and hashed as one number. The rest go through the tokeniser.
    pub fn add(&mut self, text: &str) {
        let (bytes, mut at, mut previous) = (text.as_bytes(), 0, None);
        while at < bytes.len() {
            let next = eight_bytes(bytes, at);
            let len = (!word_bytes(next) & HIGH_BITS).trailing_zeros() as usize / 8;
            if len == 0 {
                at += word_bytes(next).trailing_zeros() as usize / 8;
            } else if len < 8 && next & low_bytes(len) & HIGH_BITS == 0 {
                let lower = (next | each_byte(0x20)) & low_bytes(len);
                self.add_word(Word([lower, 0, 0], len), &mut previous);
                at += len + 1;
            } else {
                let ends = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
                let end = bytes[at..].iter().position(ends).map_or(bytes.len(), |len| at + len);
                let piece = &text[at..end];
                for place in words(piece) {
                    fold(&piece[place], &mut self.folded);
                    self.add_word(Word::of(&self.folded), &mut previous);
                }
                at = end + 1;
            }
        }
    }

    #[inline]
    fn add_word(&mut self, word: Word, previous: &mut Option<u64>) {
        let hash = word.hash();
        if let Some(pair) = previous.replace(hash).and_then(|previous| word.after(previous)) {
            self.add_entry(entry(pair));
        }
        let place = hash as usize & (self.seen_words.len() - 1);
        if std::mem::replace(&mut self.seen_words[place], hash) != hash {
            word.beginnings().for_each(|beginning| self.add_entry(entry(beginning)));
        }
    }

    #[inline]
    fn add_entry(&mut self, entry: u32) {
        let place = (entry >> 1) as usize & (self.seen_entries.len() - 1);
        let is_repeat = std::mem::replace(&mut self.seen_entries[place], entry) == entry;
        // Whether it is a repeat cannot be predicted, so there is no branch on it.
        self.entries.push(entry);
        self.entries.truncate(self.entries.len() - usize::from(is_repeat));
    }

    /// A filter that would hold `room` times as much as it does.
    pub fn finish(&self, room: usize) -> Vec<u8> {
        let blocks = room * self.entries.len() * BITS_PER_ENTRY / (8 * BLOCK_BYTES) + 1;
        let mut filter = vec![0; blocks * BLOCK_BYTES];
        self.mark(&mut filter);
        filter
    }

    /// `filter` with these words too, unless that leaves it fuller than a new one.
    pub fn added_to(&self, mut filter: Vec<u8>) -> Option<Vec<u8>> {
        if filter.len() < BLOCK_BYTES {
            return None;
        }
        self.mark(&mut filter);
        let set: usize = filter.iter().map(|byte| byte.count_ones() as usize).sum();
        (16 * set <= 7 * 8 * filter.len()).then_some(filter)
    }

    fn mark(&self, filter: &mut [u8]) {
        let blocks = filter.as_chunks_mut::<BLOCK_BYTES>().0;
        for &entry in &self.entries {
            let (block, bits) = bits(entry, blocks.len());
            blocks[block] = (u64::from_le_bytes(blocks[block]) | bits).to_le_bytes();
        }
    }
}

/// The entries that a filter must have if its segment holds a phrase.
pub(super) struct Probe(Vec<u32>);

impl Probe {
    pub fn new(Phrase(words): &Phrase) -> Self {
        let words = Vec::from_iter(words.iter().map(|word| Word::of(word)));
        let beginnings = words.iter().flat_map(|word| word.beginnings());
        let pairs = words.windows(2).filter_map(|two| two[1].after(two[0].hash()));
        Self(beginnings.chain(pairs).map(entry).collect())
    }

    pub fn may_be_in(&self, filter: &[u8]) -> bool {
        let blocks = filter.as_chunks::<BLOCK_BYTES>().0;
        self.0.iter().all(|&entry| {
            let (block, bits) = bits(entry, blocks.len());
            blocks.get(block).is_none_or(|&block| u64::from_le_bytes(block) & bits == bits)
        })
    }
}

const HIGH_BITS: u64 = each_byte(0x80);

const fn each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// `count` is from 1 to 8.
fn low_bytes(count: usize) -> u64 {
    u64::MAX >> (64 - 8 * count)
}

/// The bytes from `at` on, with zeros after the last.
#[inline]
fn eight_bytes(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => rest.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

/// Sets the high bit of each byte that is a letter, a digit, or not ASCII.
#[inline]
fn word_bytes(eight: u64) -> u64 {
    let within = |bytes: u64, first: u8, last: u8| {
        (bytes + each_byte(0x80 - first)) & !(bytes + each_byte(0x7f - last))
    };
    let ascii = eight & !HIGH_BITS;
    (within(ascii | each_byte(0x20), b'a', b'z') | within(ascii, b'0', b'9') | eight) & HIGH_BITS
}

/// It is the same on every machine, and no two numbers give the same.
fn mix(number: u64) -> u64 {
    let product = (number ^ number >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}

/// Never 0, which marks an empty place.
fn entry(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

/// The block of an entry, and its bits there.
fn bits(entry: u32, blocks: usize) -> (usize, u64) {
    let places = mix(entry.into());
    let bits = (0..BITS).fold(0, |bits, number| bits | 1 << (places >> (6 * number) & 63));
    (((u64::from(entry) * blocks as u64) >> 32) as usize, bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_of(text: &str) -> Vec<u8> {
        let mut writer = FilterWriter::for_bytes(text.len());
        writer.add(text);
        writer.finish(1)
    }

    fn passes(query: &str, filter: &[u8]) -> bool {
        Probe::new(&Phrase::new(query).unwrap()).may_be_in(filter)
    }

    #[test]
    fn whatever_a_text_holds_passes_its_filter() {
        let text = "The ΟΔΟΣ of a reviewer: FIPS-140 isn't 必须支持微信登录 in src/auth_provider.rs, \
                    @A[Z`a{z/0:9 Sevenly EightOfE NineOfThem—naïve        AWordOfMoreThanTwentyFourLetters end";
        let filter = filter_of(text);
        for start in words(text) {
            let rest = &text[start.start..];
            for (end, _) in rest.char_indices().skip(1) {
                assert!(passes(&rest[..end], &filter), "{}", &rest[..end]);
            }
        }
    }

    #[test]
    fn few_absent_words_pass() {
        let filter = filter_of(&(0..2000).map(|it| format!("w{:05} ", it * 2)).collect::<String>());
        let passed = (0..2000).filter(|it| passes(&format!("w{:05}", it * 2 + 1), &filter)).count();
        assert!(passed < 80, "{passed} of 2000");
    }

    #[test]
    fn the_stored_form_does_not_change() {
        assert_eq!(filter_of("loop 循环"), [202, 97, 116, 12, 132, 136, 198, 156]);
    }
}
