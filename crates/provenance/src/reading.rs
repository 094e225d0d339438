//! Reads every passage once, a long run's on all cores.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::index::{At, Index, Stretch};
use crate::mentions::{Finder, Mention};
use crate::passages::Passage;
use crate::scan::Atom;
use crate::words::Key;
use crate::{ClaimKind, EventPart};

const PASSAGES_PER_STRETCH: usize = 16_384;

/// What reading finds beside the index.
#[derive(Default)]
pub(crate) struct Finds {
    /// The first mention of each checkable thing, and every mention of an action.
    pub mentions: Vec<Mention>,
    /// The numbers, dates and ids of the sources, oldest first.
    pub given_values: Vec<(At, Atom)>,
    seen: HashSet<Key>,
}

impl Finds {
    fn add(&mut self, mentions: impl IntoIterator<Item = Mention>) {
        let is_new = |it: &Mention| it.kind == ClaimKind::Action || self.seen.insert(it.identity());
        self.mentions.extend(mentions.into_iter().filter(is_new));
    }
}

pub(crate) fn read(passages: &[Passage]) -> (Index, Finds) {
    read_in(passages, PASSAGES_PER_STRETCH)
}

fn read_in(passages: &[Passage], per_stretch: usize) -> (Index, Finds) {
    let read =
        stretches(passages, per_stretch).into_par_iter().map(|it| read_stretch(passages, it));
    let (stretches, each): (Vec<_>, Vec<_>) = read.unzip();
    let (mut finds, mut first) = (Finds::default(), 0);
    for (stretch, Finds { mentions, given_values, .. }) in stretches.iter().zip(each) {
        finds.add(mentions.into_iter().map(|it| Mention { at: first + it.at, ..it }));
        finds.given_values.extend(given_values.into_iter().map(|(at, atom)| (first + at, atom)));
        first += stretch.sentence_count();
    }
    (Index::new(stretches), finds)
}

/// An event's passages stay together, since a heading in one bears on the next.
fn stretches(passages: &[Passage], per_stretch: usize) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for event in passages.chunk_by(|one, next| one.index == next.index) {
        let end = stretches.last().map_or(0, |last| last.end);
        match stretches.last_mut().filter(|last| last.len() < per_stretch) {
            Some(last) => last.end += event.len(),
            None => stretches.push(end..end + event.len()),
        }
    }
    stretches
}

fn read_stretch(passages: &[Passage], numbers: Range<usize>) -> (Stretch, Finds) {
    let (mut finds, mut finder) = (Finds::default(), Finder::default());
    let stretch = Stretch::read(passages, numbers, |at, passage, text, atoms, is_code| {
        if passage.part.is_source() {
            let values = atoms.iter().filter(|atom| atom.shape.is_value());
            finds.given_values.extend(values.map(|atom| (at, atom.clone())));
        } else if passage.part.is_written() && passage.part != EventPart::Reasoning && !is_code {
            finds.add(finder.find(at, text, atoms, passage));
        }
    });
    (stretch, finds)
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
            text: Text::of_str(format!("The fare is ${}. All tests pass.", 100 + index % 7).into()),
            blind: false,
        };
        let passages: Vec<_> = (0..40).map(passage).collect();
        let outline = |per_stretch| {
            let (index, Finds { mentions, given_values, .. }) = read_in(&passages, per_stretch);
            let found = [word_key("fare"), number_key(103.0)].map(|key| index.with(key).to_vec());
            (found, index.of_passage(39), format!("{mentions:?} {given_values:?}"))
        };
        let whole = outline(usize::MAX);
        assert_eq!(whole.0[1], [6, 20, 34, 48, 62, 76]);
        assert_eq!(outline(6), whole);
    }
}
