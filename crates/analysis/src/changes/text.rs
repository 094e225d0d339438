//! A file's text, of which only some lines may be known.

use std::sync::Arc;

use loopscope_trace::effect::Replacement;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::excerpt::Excerpt;

const CONTEXT_LINES: usize = 3;
/// A read that goes beyond this line is ignored, since each line before it takes memory.
const MOST_LINES: usize = 500_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum FileLine {
    /// With its line end.
    Known(Arc<str>),
    /// A line that was never read, with its position in the original file.
    Unread(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Text {
    lines: Vec<FileLine>,
    /// Whether the file ends after these lines.
    is_ended: bool,
}

impl FileLine {
    fn text(&self) -> Option<&str> {
        if let Self::Known(text) = self { Some(text) } else { None }
    }
}

fn known(text: &str) -> impl Iterator<Item = FileLine> {
    text.split_inclusive('\n').map(|line| FileLine::Known(line.into()))
}

impl Text {
    pub fn whole(content: &str) -> Self {
        Self { lines: known(content).collect(), is_ended: true }
    }

    pub fn content(&self) -> Option<String> {
        self.is_ended.then(|| self.lines.iter().map(FileLine::text).collect())?
    }

    /// Fills in what a read shows, here and in the version that this one was edited from. Returns
    /// whether the read agrees with what was known.
    pub fn see(&mut self, excerpt: &Excerpt, mut original: Option<&mut Self>) -> bool {
        let end = (excerpt.first - 1).saturating_add(excerpt.lines.len());
        // A command's output may have lost the file's last empty lines.
        let ends_blank = self
            .lines
            .iter()
            .skip(end)
            .all(|line| line.text().is_some_and(|it| it.trim().is_empty()));
        let fits = if self.is_ended { end <= self.lines.len() } else { end <= MOST_LINES };
        let shown = || self.lines.iter().skip(excerpt.first - 1).zip(&excerpt.lines);
        let agrees = |(line, seen): (&FileLine, &String)| {
            line.text().is_none_or(|it| it.trim_end() == seen.trim_end())
        };
        if !fits || excerpt.reaches_end && !ends_blank || !shown().all(agrees) {
            return false;
        }
        while self.lines.len() < end {
            let line = FileLine::Unread(original.as_ref().map_or(usize::MAX, |it| it.lines.len()));
            original.iter_mut().for_each(|original| original.lines.push(line.clone()));
            self.lines.push(line);
        }
        for (line, seen) in self.lines.iter_mut().skip(excerpt.first - 1).zip(&excerpt.lines) {
            if let FileLine::Unread(position) = *line {
                *line = FileLine::Known(seen.as_str().into());
                let earlier =
                    original.as_mut().and_then(|original| original.lines.get_mut(position));
                earlier.into_iter().for_each(|earlier| *earlier = line.clone());
            }
        }
        if excerpt.reaches_end && !self.is_ended {
            self.is_ended = true;
            original.into_iter().for_each(|original| original.is_ended = true);
        }
        true
    }

    /// Applies a replacement, if its old text occurs exactly once in the known lines.
    pub fn replace(&mut self, Replacement { old, new, all }: &Replacement) -> Option<()> {
        if *all {
            let content =
                self.content().filter(|content| !old.is_empty() && content.contains(old))?;
            *self = Self::whole(&content.replace(old, new));
            return Some(());
        }
        let (mut start, mut found) = (0, None);
        for stretch in self.lines.split(|line| line.text().is_none()) {
            let text: String = stretch.iter().filter_map(FileLine::text).collect();
            match (text.matches(old.as_str()).take(2).count(), &found) {
                (0, _) => {}
                (1, None) => {
                    found = Some((start..start + stretch.len(), text.replacen(old, new, 1)))
                }
                _ => return None,
            }
            start += stretch.len() + 1;
        }
        let (range, text) = found.filter(|_| !old.is_empty())?;
        // Without a final newline, the new text would merge with a line that is not known.
        let is_last = self.is_ended && range.end == self.lines.len();
        (is_last || text.is_empty() || text.ends_with('\n'))
            .then(|| _ = self.lines.splice(range, known(&text)))
    }

    pub fn replace_lines(&mut self, first: usize, removed: usize, content: &str) -> Option<()> {
        let start = first.checked_sub(1).filter(|&start| start <= self.lines.len())?;
        let end = Some(start.saturating_add(removed))
            .filter(|&end| self.is_ended || end <= self.lines.len())?;
        self.lines.splice(start..end.min(self.lines.len()), known(content));
        Some(())
    }

    /// The hunks that lead from this text to `after`, if every line that they need is known.
    pub fn hunks_to(&self, after: &Self) -> Option<String> {
        let (old, new) = (&self.lines, &after.lines);
        let operations = (self.is_ended == after.is_ended)
            .then(|| similar::capture_diff_slices(Algorithm::Myers, old, new))?;
        // Each line of the diff: its sign, and its positions in the two texts.
        let mut rows: Vec<(char, &FileLine, usize, usize)> = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for operation in operations {
            let (tag, removed, added) = operation.as_tag_tuple();
            let is_same = tag == DiffTag::Equal;
            for line in &old[removed] {
                rows.push((if is_same { ' ' } else { '-' }, line, old_at, new_at));
                (old_at, new_at) = (old_at + 1, new_at + usize::from(is_same));
            }
            for line in new[added].iter().filter(|_| !is_same) {
                rows.push(('+', line, old_at, new_at));
                new_at += 1;
            }
        }
        let is_known = |at: &usize| rows[*at].1.text().is_some();
        let changed: Vec<usize> = (0..rows.len()).filter(|&at| rows[at].0 != ' ').collect();
        let are_near = |&one: &usize, &next: &usize| {
            next - one <= 2 * CONTEXT_LINES + 1 && (one..next).all(|at| is_known(&at))
        };
        let mut hunks = String::new();
        for group in changed.chunk_by(are_near) {
            let (first, last) = (*group.first()?, *group.last()?);
            let before = (0..first).rev().take(CONTEXT_LINES).take_while(is_known).count();
            let after = (last + 1..rows.len()).take(CONTEXT_LINES).take_while(is_known).count();
            // Git takes a hunk with nothing after it for the end of the file.
            if after == 0 && !(self.is_ended && last + 1 == rows.len()) {
                return None;
            }
            let rows = &rows[first - before..=last + after];
            let range = |start: usize, absent: char| {
                let count = rows.iter().filter(|row| row.0 != absent).count();
                format!("{},{count}", start + usize::from(count > 0))
            };
            hunks += &format!("@@ -{} +{} @@\n", range(rows[0].2, '+'), range(rows[0].3, '-'));
            for (sign, line, ..) in rows {
                let text = line.text()?;
                let mark =
                    if text.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                hunks += &format!("{sign}{text}{mark}");
            }
        }
        Some(hunks)
    }
}
