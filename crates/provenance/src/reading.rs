//! Reads every passage once, a long run's on all cores.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::index::{At, Index, Shard};
use crate::markdown::Block;
use crate::mentions::{Finder, Mention};
use crate::passages::Passage;
use crate::scan::Atom;
use crate::words::Key;
use crate::{ClaimKind, EventPart};

const PASSAGES_PER_SHARD: usize = 16_384;

/// What reading finds beside the index.
#[derive(Default)]
pub(crate) struct Extracted {
    /// The first mention of each checkable thing, and every mention of an action.
    pub mentions: Vec<Mention>,
    /// The numbers, dates and ids of the sources, oldest first.
    pub given_values: Vec<(At, Atom)>,
    seen: HashSet<Key>,
}

impl Extracted {
    fn add(&mut self, mentions: impl IntoIterator<Item = Mention>) {
        let is_new = |it: &Mention| it.kind == ClaimKind::Action || self.seen.insert(it.identity());
        self.mentions.extend(mentions.into_iter().filter(is_new));
    }
}

pub(crate) fn read(passages: &[Passage]) -> (Index, Extracted) {
    read_in(passages, PASSAGES_PER_SHARD)
}

fn read_in(passages: &[Passage], per_shard: usize) -> (Index, Extracted) {
    let read = shards(passages, per_shard).into_par_iter().map(|it| read_shard(passages, it));
    let (shards, each): (Vec<_>, Vec<_>) = read.unzip();
    let (mut extracted, mut first) = (Extracted::default(), 0);
    for (shard, Extracted { mentions, given_values, .. }) in shards.iter().zip(each) {
        extracted.add(mentions.into_iter().map(|it| Mention { at: first + it.at, ..it }));
        extracted
            .given_values
            .extend(given_values.into_iter().map(|(at, atom)| (first + at, atom)));
        first += shard.sentence_count();
    }
    (Index::new(shards), extracted)
}

/// An event's passages stay together, since a heading in one bears on the next.
fn shards(passages: &[Passage], per_shard: usize) -> Vec<Range<usize>> {
    let mut shards: Vec<Range<usize>> = Vec::new();
    for event in passages.chunk_by(|one, next| one.index == next.index) {
        let end = shards.last().map_or(0, |last| last.end);
        match shards.last_mut().filter(|last| last.len() < per_shard) {
            Some(last) => last.end += event.len(),
            None => shards.push(end..end + event.len()),
        }
    }
    shards
}

fn read_shard(passages: &[Passage], numbers: Range<usize>) -> (Shard, Extracted) {
    let (mut extracted, mut finder) = (Extracted::default(), Finder::default());
    let shard = Shard::read(passages, numbers, |at, passage, text, atoms, block| {
        if passage.part.is_source() {
            let values = atoms.iter().filter(|atom| atom.shape.is_value());
            extracted.given_values.extend(values.map(|atom| (at, atom.clone())));
        } else if passage.part.is_written()
            && passage.part != EventPart::Reasoning
            && block != Block::Code
        {
            extracted.add(finder.find(at, text, atoms, passage, block));
        }
    });
    (shard, extracted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Text;
    use crate::words::{number_key, word_key};

    #[test]
    fn how_a_run_is_cut_changes_nothing() {
        let passage = |index: usize| Passage {
            index,
            part: if index.is_multiple_of(3) { EventPart::ToolResult } else { EventPart::Reply },
            text: Text::of_str(
                format!("The fare is ${}. All tests pass.", 100 + index % 7).as_str(),
            ),
            input_incomplete: false,
        };
        let passages: Vec<_> = (0..40).map(passage).collect();
        let outline = |per_shard| {
            let (index, Extracted { mentions, given_values, .. }) = read_in(&passages, per_shard);
            let found = [word_key("fare"), number_key(103.0)].map(|key| index.with(key).to_vec());
            (found, index.of_passage(39), format!("{mentions:?} {given_values:?}"))
        };
        let whole = outline(usize::MAX);
        assert_eq!(whole.0[1], [6, 20, 34, 48, 62, 76]);
        assert_eq!(outline(6), whole);
    }
}
