//! A Bloom filter of a segment's words, by which search skips most segments unread.
//!
//! It holds the beginnings of each word, and each word with the beginning of the next. Filters are
//! stored, so the hash and the constants here are part of the store's format.

use foldhash::HashSet;

use loopscope_trace::words;

use super::words::{Phrase, fold};

/// The lengths in bytes of the beginnings that are held.
const BEGINNINGS: [usize; 8] = [3, 4, 5, 6, 8, 12, 16, 24];
/// How many bits an entry sets, which lets one absent entry in 64 through.
const BITS: usize = 6;

#[derive(Default)]
pub(crate) struct FilterWriter {
    words: HashSet<u64>,
    entries: HashSet<u64>,
    folded: String,
}

impl FilterWriter {
    /// A writer with room for the words that about this much text usually has.
    pub fn for_bytes(bytes: usize) -> Self {
        let mut writer = Self::default();
        writer.words.reserve(bytes.min(1 << 20) / 32);
        writer.entries.reserve(bytes.min(1 << 20) / 6);
        writer
    }

    pub fn add(&mut self, text: &str) {
        let mut previous = None;
        for place in words(text) {
            fold(&text[place], &mut self.folded);
            let word = self.folded.as_bytes();
            if let Some(pair) = previous.and_then(|previous| pair(previous, word)) {
                self.entries.insert(pair);
            }
            if self.words.insert(*previous.insert(hash(SEED, word))) {
                beginnings(word).for_each(|beginning| _ = self.entries.insert(beginning));
            }
        }
    }

    /// A filter that would hold `room` times as much as it does.
    pub fn finish(&self, room: usize) -> Vec<u8> {
        let set = self.entries.len() * BITS;
        // Half as many bits again as are set leaves the filter half full, which is the optimum.
        let mut filter = vec![0; room * set * 3 / 2 / 8 + 8];
        self.mark(&mut filter);
        filter
    }

    /// `filter` with these words too, unless that leaves it more than half full.
    pub fn added_to(&self, mut filter: Vec<u8>) -> Option<Vec<u8>> {
        if filter.is_empty() {
            return None;
        }
        self.mark(&mut filter);
        let set: usize = filter.iter().map(|byte| byte.count_ones() as usize).sum();
        (set <= filter.len() * 4).then_some(filter)
    }

    fn mark(&self, filter: &mut [u8]) {
        for &entry in &self.entries {
            for bit in bits(entry, filter.len()) {
                filter[bit / 8] |= 1 << (bit % 8);
            }
        }
    }
}

/// The entries that a filter must have if its segment holds a phrase.
pub(super) struct Probe(Vec<u64>);

impl Probe {
    pub fn new(Phrase(words): &Phrase) -> Self {
        let beginnings = words.iter().flat_map(|word| beginnings(word.as_bytes()));
        let pairs = words
            .windows(2)
            .filter_map(|two| pair(hash(SEED, two[0].as_bytes()), two[1].as_bytes()));
        Self(beginnings.chain(pairs).collect())
    }

    pub fn may_be_in(&self, filter: &[u8]) -> bool {
        let is_set = |bit: usize| filter.get(bit / 8).is_none_or(|byte| byte & 1 << (bit % 8) != 0);
        self.0.iter().all(|&entry| bits(entry, filter.len()).all(is_set))
    }
}

fn beginnings(word: &[u8]) -> impl Iterator<Item = u64> {
    BEGINNINGS.into_iter().map_while(|len| Some(hash(SEED, word.get(..len)?)))
}

fn pair(previous: u64, word: &[u8]) -> Option<u64> {
    Some(hash(hash(previous, b" "), word.get(..BEGINNINGS[0])?))
}

const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a, which is quick on short words and the same on every machine.
fn hash(start: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(start, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn bits(mut entry: u64, filter_bytes: usize) -> impl Iterator<Item = usize> {
    (0..BITS).map(move |_| {
        entry = (entry ^ entry >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        ((u128::from(entry) * (filter_bytes as u128 * 8)) >> 64) as usize
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_of(text: &str) -> Vec<u8> {
        let mut writer = FilterWriter::default();
        writer.add(text);
        writer.finish(1)
    }

    fn passes(query: &str, filter: &[u8]) -> bool {
        Probe::new(&Phrase::new(query).unwrap()).may_be_in(filter)
    }

    #[test]
    fn whatever_a_text_holds_passes_its_filter() {
        let text =
            "The ΟΔΟΣ of a reviewer: FIPS-140 isn't 必须支持微信登录 in src/auth_provider.rs";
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
        assert!(passed < 60, "{passed} of 2000");
    }

    #[test]
    fn the_stored_form_does_not_change() {
        assert_eq!(
            filter_of("loop 循环"),
            [44, 72, 6, 65, 57, 160, 6, 128, 0, 132, 40, 97, 193, 141]
        );
    }
}
