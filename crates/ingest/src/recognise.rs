//! Recognising content that is already stored: the same again, or the same with more after it.

use std::collections::HashSet;
use std::path::PathBuf;

use loopscope_import::Item;
use loopscope_store::SourceContent;
use loopscope_trace::ContentHash;

use crate::input::Input;
use crate::walk::is_source;

/// The stored source that `input` repeats or extends, among `known`, which is longest first.
///
/// Two runs can begin alike, so content under another name counts as an extension only when the
/// file of that name no longer holds it, as after a move or a rotation. It then takes the name.
pub(crate) fn recognise(input: &Input, known: Vec<SourceContent>) -> Option<SourceContent> {
    let hashes = Prefixes::of(input, &known);
    let has_moved = |content: &SourceContent| {
        let old_path = PathBuf::from(&content.name);
        let holds_it = |path| {
            let hashes = Prefixes::of(&Input::of_file(path), std::slice::from_ref(content));
            hashes.matching.contains(&content.hash)
        };
        input.path().is_some()
            && old_path.is_absolute()
            && !(is_source(&old_path) && holds_it(old_path))
    };
    let mut known: Vec<_> =
        known.into_iter().filter(|content| hashes.matching.contains(&content.hash)).collect();
    known.sort_by_key(|content| content.name != input.name);
    known.into_iter().find_map(|content| {
        if content.name == input.name || has_moved(&content) {
            return Some(SourceContent { name: input.name.clone(), ..content });
        }
        (Some(content.hash) == hashes.whole).then_some(content)
    })
}

struct Prefixes {
    /// The hashes, of those asked for, that the input begins with.
    matching: HashSet<ContentHash>,
    /// The hash of all of the input, unless it is longer than all that were asked for.
    whole: Option<ContentHash>,
}

impl Prefixes {
    fn of(input: &Input, known: &[SourceContent]) -> Self {
        let wanted: HashSet<_> = known.iter().map(|content| content.hash).collect();
        let longest = known.iter().map(|content| content.record_count).max().unwrap_or(0);
        let (mut hash, mut matching) = (ContentHash::default(), HashSet::new());
        let items = input.open().ok().flatten().into_iter().flatten();
        let records =
            items.filter_map(|it| if let Item::Record(it) = it { Some(it) } else { None });
        for (index, record) in (0..).zip(records) {
            if index == longest {
                return Self { matching, whole: None };
            }
            hash = hash.then(ContentHash::of(&record.text));
            matching.extend(wanted.get(&hash));
        }
        Self { matching, whole: Some(hash) }
    }
}
