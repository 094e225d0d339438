//! For each key, the sentences that have it.

use std::ops::Range;

use foldhash::HashMap;

use crate::markdown::Block;
use crate::passages::Passage;
use crate::scan::{self, Atom};
use crate::words::Key;

/// A sentence's number. A lower number came to exist earlier.
pub(crate) type At = u32;

#[derive(Clone, Debug)]
pub(crate) struct Sentence {
    pub passage: u32,
    pub span: Range<u32>,
    pub block: Block,
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub sentences: Vec<Sentence>,
    /// The first sentence of each passage, and then the number of sentences.
    starts: Vec<At>,
    slots: HashMap<Key, u32>,
    /// Where each slot's sentences start in `postings`, and then its length.
    offsets: Vec<u32>,
    postings: Vec<At>,
}

/// The index of some passages in a row, whose sentences are numbered from 0.
#[derive(Default)]
pub(crate) struct Shard {
    sentences: Vec<Sentence>,
    starts: Vec<At>,
    /// The key of each slot, and the last sentence that has it.
    keys: Vec<(Key, At)>,
    /// Each slot with each sentence that has it.
    entries: Vec<(u32, At)>,
}

impl Shard {
    /// Reads the passages with these numbers. `visit` sees each sentence's number, passage, text
    /// and atoms, and its block.
    pub fn read(
        passages: &[Passage],
        numbers: Range<usize>,
        mut visit: impl FnMut(At, &Passage, &str, &[Atom], Block),
    ) -> Self {
        let Self { mut sentences, mut starts, mut keys, mut entries } = Self::default();
        let (mut atoms, mut slots) = (Vec::new(), HashMap::default());
        for number in numbers {
            let passage = &passages[number];
            starts.push(sentences.len() as At);
            passage.text.for_each_sentence(passage.part.is_source(), |span, block| {
                let (at, text) = (sentences.len() as At, &passage.text.body[span.clone()]);
                scan::scan(text, &mut atoms);
                for atom in &atoms {
                    let slot = *slots.entry(atom.key).or_insert_with(|| {
                        keys.push((atom.key, At::MAX));
                        keys.len() as u32 - 1
                    });
                    if std::mem::replace(&mut keys[slot as usize].1, at) != at {
                        entries.push((slot, at));
                    }
                }
                visit(at, passage, text, &atoms, block);
                let span = span.start as u32..span.end as u32;
                sentences.push(Sentence { passage: number as u32, span, block });
            });
        }
        Self { sentences, starts, keys, entries }
    }

    pub fn sentence_count(&self) -> At {
        self.sentences.len() as At
    }
}

impl Index {
    /// Joins shards, which are in order.
    pub fn new(mut shards: Vec<Shard>) -> Self {
        let mut index = Self::default();
        for Shard { sentences, starts, keys, entries } in &mut shards {
            let first = index.sentences.len() as At;
            index.sentences.append(sentences);
            index.starts.extend(starts.iter().map(|start| first + start));
            let slots: Vec<_> = keys.iter().map(|&(key, _)| index.slot_of(key)).collect();
            for (slot, at) in entries {
                (*slot, *at) = (slots[*slot as usize], first + *at);
            }
        }
        index.starts.push(index.sentences.len() as At);
        index.group(shards.iter().flat_map(|shard| &shard.entries));
        index
    }

    fn slot_of(&mut self, key: Key) -> u32 {
        let next = self.slots.len() as u32;
        *self.slots.entry(key).or_insert(next)
    }

    /// A counting sort by slot, which keeps each slot's sentences in order.
    fn group<'a>(&mut self, entries: impl Iterator<Item = &'a (u32, At)> + Clone) {
        self.offsets = vec![0; self.slots.len() + 1];
        entries.clone().for_each(|&(slot, _)| self.offsets[slot as usize + 1] += 1);
        (1..self.offsets.len()).for_each(|slot| self.offsets[slot] += self.offsets[slot - 1]);
        let mut next = self.offsets.clone();
        self.postings = vec![0; self.offsets[self.slots.len()] as usize];
        entries.for_each(|&(slot, at)| {
            self.postings[next[slot as usize] as usize] = at;
            next[slot as usize] += 1;
        });
    }

    pub fn with(&self, key: Key) -> &[At] {
        self.slots.get(&key).map_or(&[], |&slot| {
            let slot = slot as usize;
            &self.postings[self.offsets[slot] as usize..self.offsets[slot + 1] as usize]
        })
    }

    /// Each key, with the first sentence that has it.
    pub fn firsts(&self) -> impl Iterator<Item = (Key, At)> {
        self.slots.keys().filter_map(|&key| Some((key, *self.with(key).first()?)))
    }

    pub fn before(&self, key: Key, end: At) -> &[At] {
        let all = self.with(key);
        &all[..all.partition_point(|&at| at < end)]
    }

    pub fn has(&self, key: Key, at: At) -> bool {
        self.with(key).binary_search(&at).is_ok()
    }

    /// The sentences that have all of the keys, oldest first.
    pub fn with_all<'a>(&'a self, keys: &[Key]) -> impl Iterator<Item = At> + use<'a> {
        let mut lists: Vec<_> = keys.iter().map(|&key| self.with(key)).collect();
        lists.sort_by_key(|list| list.len());
        let rarest = lists.first().copied().unwrap_or_default();
        let is_in_all = move |at: &At| lists[1..].iter().all(|it| it.binary_search(at).is_ok());
        rarest.iter().copied().filter(is_in_all)
    }

    pub fn of_passage(&self, passage: usize) -> Range<At> {
        self.starts[passage]..self.starts[passage + 1]
    }

    /// How much a key tells: the rarer, the more.
    pub fn weight(&self, key: Key) -> f64 {
        (1.0 + (self.sentences.len() as f64 + 10.0) / (self.with(key).len() as f64 + 2.0)).ln()
    }
}
