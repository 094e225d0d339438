//! What a run's files held after some round, worked out from versions of them that exist today.
//!
//! A version is carried to that round by applying or undoing the edits in between, and is believed
//! only if it agrees with what the run read there.

use std::collections::BTreeMap;

use loopscope_trace::Event;
use loopscope_trace::effect::{Change, Edit};

use super::apply::{Content, Obstacle, apply, undo};
use super::excerpt::{self, Excerpt};
use super::text::Text;
use crate::Analysis;
use crate::effects::paths::{covers, is_pattern};
use crate::effects::{CallReading, Shows, ToolAnswer};

/// Of the whole texts that the run itself shows, only this many of the nearest are tried.
const MOST_SHOWN_VERSIONS: usize = 4;

/// Every edit and read of a run, by file.
#[derive(Default)]
pub struct FileHistory {
    /// By their paths in the run's folder, or absolute outside it.
    files: BTreeMap<String, File>,
    /// The calls that changed files without naming them, each with its round.
    pub unnamed_edits: Vec<(u32, String)>,
}

/// A file as it is believed to have been after some round.
#[derive(Clone, Debug)]
pub struct FileVersion {
    /// `None` if it did not exist.
    pub content: Option<String>,
    pub round: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RebuiltFile {
    pub content: Option<String>,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It agrees with what the run read or wrote.
    Agrees,
    /// The run shows nothing to check it against.
    Unchecked,
    /// No version that was given leads to it, but the run shows all of it.
    FromRun,
    /// The run read something else.
    Differs,
    /// An edit stands in the way that can be neither applied nor undone.
    Unknown,
}

/// A file's *state* is the number of edits that it has had.
#[derive(Default)]
struct File {
    edits: Vec<(u32, Edit)>,
    views: Vec<View>,
}

struct View {
    state: usize,
    round: u32,
    excerpt: Excerpt,
}

impl Analysis {
    pub fn file_history(&self, events: &[Event]) -> FileHistory {
        let mut history = FileHistory::default();
        for (index, _) in self.in_order(events.into()) {
            let Some((call, reading)) = self.call(events, index) else { continue };
            let round = self.round_of(index);
            let edited = reading.edits().find_map(|edit| edit.path.as_ref());
            if let Some((path, content)) = edited.zip(call.file_before.as_deref()) {
                let lines = content.split_inclusive('\n').map(str::to_owned).collect();
                history.see(path, round, Excerpt { first: 1, lines, reaches_end: true });
            }
            reading.applied_edits().for_each(|edit| history.edit(round, edit, reading));
            if let (Shows::Lines { first, most }, false) = (reading.shows, reading.failed) {
                let mut paths = reading.effects.iter().filter_map(|it| it.as_read()?.paths.first());
                let excerpt = excerpt::of(&ToolAnswer::of(call), &reading.program, first, most);
                let seen = paths.next_back().filter(|path| !is_pattern(path)).zip(excerpt);
                seen.into_iter().for_each(|(path, excerpt)| history.see(path, round, excerpt));
            }
        }
        history.unnamed_edits.dedup();
        history
    }
}

impl FileHistory {
    /// The files that the run read or edited, and whether it edited each.
    pub fn paths(&self) -> impl Iterator<Item = (&str, bool)> {
        self.files.iter().map(|(path, file)| (path.as_str(), !file.edits.is_empty()))
    }

    /// Whether the run shows that the file was there before it began.
    pub fn existed(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|file| {
            let is_replace = |it: &(u32, Edit)| matches!(it.1.change, Change::Replace { .. });
            file.views.first().is_some_and(|it| it.state == 0)
                || file.edits.first().is_some_and(is_replace)
        })
    }

    /// The file after round `at`. `versions_of` gives a file's versions, the likeliest first.
    pub fn rebuild(
        &self,
        path: &str,
        at: u32,
        versions_of: &dyn Fn(&str) -> Vec<FileVersion>,
    ) -> Option<RebuiltFile> {
        let file = self.files.get(path)?;
        let resolved = |(round, edit): &(u32, Edit)| match &edit.change {
            Change::Copy { from } if *round <= at => {
                let source = self.source_of_copy(from, *round, versions_of);
                source.map_or(Change::Unknown, |content| Change::Write { content })
            }
            change => change.clone(),
        };
        let changes = file.edits.iter().map(resolved).collect();
        Some(Rebuilding { history: self, file, changes, at }.run(&versions_of(path)))
    }

    fn source_of_copy(
        &self,
        path: &str,
        round: u32,
        versions_of: &dyn Fn(&str) -> Vec<FileVersion>,
    ) -> Option<String> {
        let Some(file) = self.files.get(path) else {
            return versions_of(path).into_iter().next()?.content;
        };
        // The order of one round's edits to two files is not kept. A move deletes its source.
        let is_changed_then = |it: &(u32, Edit)| it.0 == round && it.1.change != Change::Delete;
        let before = round.checked_sub(1).filter(|_| !file.edits.iter().any(is_changed_then))?;
        let RebuiltFile { content, evidence } = self.rebuild(path, before, versions_of)?;
        content.filter(|_| !matches!(evidence, Evidence::Differs | Evidence::Unknown))
    }

    fn see(&mut self, path: &str, round: u32, excerpt: Excerpt) {
        let file = self.files.entry(path.into()).or_default();
        file.views.push(View { state: file.edits.len(), round, excerpt });
    }

    fn edit(&mut self, round: u32, edit: &Edit, reading: &CallReading) {
        let Some(target) = &edit.path else {
            return self.unnamed_edits.push((round, reading.name.clone()));
        };
        let members = self.files.iter_mut().filter(|(path, _)| covers(target, path));
        let edited = members.map(|(_, file)| file.edits.push((round, edit.clone()))).count();
        if is_pattern(target) {
            self.unnamed_edits.push((round, reading.name.clone()));
        } else if edited == 0 {
            self.files.entry(target.clone()).or_default().edits.push((round, edit.clone()));
        }
    }
}

struct Rebuilding<'a> {
    history: &'a FileHistory,
    file: &'a File,
    /// The file's edits, with the texts that copies gave it.
    changes: Vec<Change>,
    at: u32,
}

impl Rebuilding<'_> {
    fn run(&self, versions: &[FileVersion]) -> RebuiltFile {
        let rebuilt = |content, evidence| RebuiltFile { content, evidence };
        let carried: Vec<_> = versions
            .iter()
            .map(|it| self.carry(it.content.clone(), self.state_at(it.round)))
            .collect();
        let mut fitting = carried.iter().flatten().filter(|content| self.fits(content));
        if let Some(shown) = self.shown_by_run() {
            // A viewer loses line ends and trailing spaces, which a real version has.
            return match fitting.find(|content| is_same(content, &shown)) {
                Some(content) => rebuilt(content.clone(), Evidence::Agrees),
                None => rebuilt(shown, Evidence::FromRun),
            };
        }
        let is_seen = self.views().next().is_some();
        if let Some(content) = fitting.next() {
            let is_likeliest = carried.first().is_some_and(|it| it.as_ref() == Ok(content));
            let is_edited_next =
                matches!(self.changes.get(self.state()), Some(Change::Replace { .. }));
            let evidence = match is_likeliest {
                _ if is_seen || is_edited_next => Evidence::Agrees,
                true => Evidence::Unchecked,
                false => Evidence::Unknown,
            };
            return rebuilt(content.clone(), evidence);
        }
        let likeliest = versions.first().and_then(|it| it.content.clone());
        match carried.into_iter().next() {
            Some(Ok(content)) => rebuilt(content, Evidence::Differs),
            Some(Err(Obstacle::Conflict)) => rebuilt(likeliest, Evidence::Differs),
            _ if is_seen && self.fits(&likeliest) => rebuilt(likeliest, Evidence::Unknown),
            // A file that is first met when it is written is most often new.
            _ if self.state() == 0 && !is_seen && self.begins_whole() => {
                rebuilt(None, Evidence::Unknown)
            }
            _ => rebuilt(likeliest, Evidence::Unknown),
        }
    }

    fn state(&self) -> usize {
        self.state_at(self.at)
    }

    fn state_at(&self, round: u32) -> usize {
        self.file.edits.partition_point(|(edited, _)| *edited <= round)
    }

    fn begins_whole(&self) -> bool {
        matches!(
            self.changes.first(),
            Some(Change::Write { .. } | Change::Copy { .. } | Change::Output)
        )
    }

    /// The content that follows from the nearest place where the run shows the whole file.
    fn shown_by_run(&self) -> Option<Content> {
        let mut shown: Vec<(usize, u32, Content)> = Vec::new();
        for view in &self.file.views {
            if view.excerpt.first == 1 && view.excerpt.reaches_end {
                shown.push((view.state, view.round, Some(view.excerpt.lines.concat())));
            }
        }
        for (state, ((round, edit), change)) in
            self.file.edits.iter().zip(&self.changes).enumerate()
        {
            shown.extend((edit.created == Some(true)).then_some((state, *round, None)));
            if matches!(change, Change::Write { .. } | Change::Delete) {
                shown.extend(apply(change, None).map(|content| (state + 1, *round, content)));
            }
        }
        // A formatter may have changed the file between there and here.
        shown.sort_by_key(|&(state, round, _)| {
            let between = round.min(self.at)..=round.max(self.at);
            let is_stale = self.history.unnamed_edits.iter().any(|it| between.contains(&it.0));
            (is_stale, state.abs_diff(self.state()), round.abs_diff(self.at))
        });
        let nearest = shown.into_iter().take(MOST_SHOWN_VERSIONS);
        nearest.flat_map(|(state, _, content)| self.carry(content, state)).find(|it| self.fits(it))
    }

    /// `content`, which the file had in `state`, as it was after our round.
    fn carry(&self, content: Content, state: usize) -> Result<Content, Obstacle> {
        let target = self.state();
        let overwrites =
            |&it: &usize| matches!(self.changes[it], Change::Write { .. } | Change::Delete);
        if state <= target {
            let start = (state..target).rfind(overwrites).unwrap_or(state);
            return (start..target).try_fold(content, |content, it| self.apply(it, content));
        }
        (target..state).rev().try_fold(content, |content, position| {
            let change = &self.changes[position];
            // A script that is run again finds nothing left to replace.
            let is_repeat = position > 0 && self.changes[position - 1] == *change;
            match change {
                Change::Script { .. } if is_repeat => Ok(content),
                change => undo(change, content),
            }
        })
    }

    fn apply(&self, position: usize, content: Content) -> Result<Content, Obstacle> {
        let may_have_failed = self.file.edits[position].1.took.is_none();
        match apply(&self.changes[position], content.clone()) {
            Err(Obstacle::Conflict) if may_have_failed => Ok(content),
            applied => applied,
        }
    }

    /// The reads on either side of our round, with no edit in between.
    fn views(&self) -> impl Iterator<Item = &View> {
        let state = self.state();
        let views = || self.file.views.iter().filter(move |view| view.state == state);
        views()
            .rfind(|it| it.round <= self.at)
            .into_iter()
            .chain(views().find(|it| it.round > self.at))
    }

    fn fits(&self, content: &Content) -> bool {
        let agrees = |view: &View| {
            content.as_ref().is_some_and(|text| Text::whole(text).see(&view.excerpt, None))
        };
        let takes_next_edit = || {
            self.state() == self.changes.len()
                || self.apply(self.state(), content.clone()) != Err(Obstacle::Conflict)
        };
        self.views().all(agrees) && takes_next_edit()
    }
}

fn is_same(one: &Content, other: &Content) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one
            .trim_end()
            .lines()
            .map(str::trim_end)
            .eq(other.trim_end().lines().map(str::trim_end)),
        _ => one == other,
    }
}
